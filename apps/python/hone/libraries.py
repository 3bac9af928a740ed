"""The libraries that other programs load."""

from pathlib import Path

from hone import _native


def delegate_path() -> str:
    """The library to pass to LiteRT's `load_delegate()`."""
    return str(Path(_native.__file__).with_name("libhone_delegate.so"))


def cmake_prefix_path() -> str:
    """The folder in which `find_package(Hone)` finds the libraries and their headers."""
    return str(Path(_native.__file__).parent)


def tflite_c_path() -> str:
    """The library that takes the place of TensorFlow Lite's `libtensorflowlite_c`."""
    return str(Path(_native.__file__).with_name("libtensorflowlite_c.so"))
