from os import PathLike

from hone import _native

ModelSource = str | PathLike[str] | bytes | bytearray | memoryview


def load_model(source: ModelSource) -> _native.Model:
    """From a path, or from a file's bytes. Raises ValueError if it is missing or damaged."""
    try:
        if isinstance(source, str | PathLike):
            return _native.Model.from_path(source, {})
        return _native.Model.from_bytes(bytes(source))
    except RuntimeError as error:
        raise ValueError(str(error)) from None
