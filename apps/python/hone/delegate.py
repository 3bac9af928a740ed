"""Where LiteRT finds Hone."""

from pathlib import Path

from hone import _native


def delegate_path() -> str:
    """The library to pass to LiteRT's `load_delegate()`."""
    return str(Path(_native.__file__).with_name("libhone_delegate.so"))
