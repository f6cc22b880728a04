"""Has cffi build the native module, in one wheel for Python 3.10 and newer."""

from setuptools import setup

setup(
    cffi_modules=["csrc/build.py:builder"],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
