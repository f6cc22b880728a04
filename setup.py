"""Has cffi build the native module, in one wheel for Python 3.10 and newer."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from setuptools import setup
from setuptools.command.build_ext import build_ext


class ParallelBuild(build_ext):
    """Compiles the files side by side, since each backend takes a quarter of a minute."""

    def build_extension(self, ext: Any) -> None:
        compile_all = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            order = sorted(sources, key=lambda source: "backends" not in source)
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
                made = pool.map(lambda source: compile_all([source], **options), order)
                return [each for objects in made for each in objects]

        self.compiler.compile = compile_each
        super().build_extension(ext)


setup(
    cffi_modules=["csrc/build.py:builder"],
    cmdclass={"build_ext": ParallelBuild},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
