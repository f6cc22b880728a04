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
WINDOWS_TARGETS = {"win-amd64": "x86_64-windows-gnu", "win-arm64": "aarch64-windows-gnu"}


class Build(build_ext):
    def build_extension(self, ext: Any) -> None:
        if os.name == "nt":
            self.build_with_zig(ext)
        else:
            self.build_in_parallel(ext)

    def build_in_parallel(self, ext: Any) -> None:
        """Each backend takes a quarter of a minute, so those go first."""
        compile_all = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            order = sorted(sources, key=lambda source: "backends" not in source)
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
                made = pool.map(lambda source: compile_all([source], **options), order)
                return [each for objects in made for each in objects]

        self.compiler.compile = compile_each
        super().build_extension(ext)

    def build_with_zig(self, ext: Any) -> None:
        """Visual C++ lacks the engine's vector types, so pip fetches Zig's copy of Clang."""
        if (target := WINDOWS_TARGETS.get(sysconfig.get_platform())) is None:
            sys.exit("qlearn_c needs a 64-bit Python: install that, and try again")
        library = "python{}{}t".format(*sys.version_info) if FREE_THREADED else "python3"
        module = Path(self.get_ext_fullpath(ext.name))
        made = Path(self.build_temp, module.name)  # with by-products that no wheel should hold
        command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-shared", "-s"]
        command += ["-DPy_GIL_DISABLED" if FREE_THREADED else "-DPy_LIMITED_API=0x030A0000"]
        command += [f"-I{folder}" for folder in [*ext.include_dirs, *self.include_dirs]]
        command += [*ext.extra_compile_args, *ext.sources, "-o", str(made)]
        subprocess.check_call([*command, str(Path(sys.base_prefix, "libs", f"{library}.lib"))])
        module.parent.mkdir(parents=True, exist_ok=True)
        made.replace(module)


setup(
    cffi_modules=["csrc/build.py:builder"],
    cmdclass={"build_ext": Build},
    options={} if FREE_THREADED else {"bdist_wheel": {"py_limited_api": "cp310"}},
)
