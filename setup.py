"""Has cffi build the native module, in one wheel for Python 3.10 and newer."""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import setup
from setuptools.command.build_ext import build_ext

# Free-threaded Python has no stable ABI, and so needs a wheel for each version.
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


class Build(build_ext):
    def build_extension(self, ext: Any) -> None:
        if sysconfig.get_platform().startswith("win"):
            self.build_with_zig(ext)
        else:
            self.build_in_parallel(ext)

    def build_in_parallel(self, ext: Any) -> None:
        """The drivers take longest, so they go first."""
        compile_all = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            order = sorted(sources, key=lambda source: "drivers" not in source)
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
                made = pool.map(lambda source: compile_all([source], **options), order)
                return [each for objects in made for each in objects]

        self.compiler.compile = compile_each
        super().build_extension(ext)

    def build_with_zig(self, ext: Any) -> None:
        """Visual C++ lacks the engine's vector types, so pip fetches Zig's copy of Clang."""
        if sysconfig.get_platform() != "win-amd64":
            sys.exit("on Windows, qlearn_c needs a Python for x86-64: install that, and try again")
        name = "python{}{}t.lib".format(*sys.version_info) if FREE_THREADED else "python3.lib"
        libraries = [path for each in self.library_dirs if (path := Path(each, name)).exists()]
        module = Path(self.get_ext_fullpath(ext.name))
        made = Path(self.build_temp, module.name)  # with by-products that no wheel should hold
        command: list[Any] = [
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            "--target=x86_64-windows-gnu",
            "-shared",
        ]
        command += ["-DPy_GIL_DISABLED" if FREE_THREADED else "-DPy_LIMITED_API=0x030A0000"]
        command += [f"-I{folder}" for folder in [*ext.include_dirs, *self.include_dirs]]
        command += [*ext.extra_compile_args, *ext.sources, *libraries[:1], "-s", "-o", made]
        subprocess.check_call(command)
        module.parent.mkdir(parents=True, exist_ok=True)
        made.replace(module)


setup(
    cffi_modules=["csrc/build.py:builder"],
    cmdclass={"build_ext": Build},
    options={} if FREE_THREADED else {"bdist_wheel": {"py_limited_api": "cp310"}},
)
