"""`hone convert` and `hone quantize` as functions. What the commands would warn of becomes a Python warning."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hone import _native
from hone.details import numpy_type
from hone.model_source import ModelSource, load_model

Samples = str | PathLike[str] | ArrayLike
EdgeType = Literal["float32", "int8", "uint8"]


def _report(result: tuple[_native.Model, list[str]]) -> _native.Model:
    for warning in result[1]:
        warnings.warn(warning, stacklevel=3)
    return result[0]


def _open_samples(samples: Samples, tensor: _native.TensorInfo) -> NDArray[Any]:
    array = np.load(samples, mmap_mode="r") if isinstance(samples, str | PathLike) else np.asarray(samples)
    shape = list(array.shape[1:])
    if array.ndim == 0 or tensor.shape not in (shape, [1, *shape]):
        raise ValueError(
            f"the data has shape {list(array.shape)}, but its first axis must count samples of "
            f"input {tensor.name!r}, which takes {tensor.shape}"
        )
    return array


def _match_samples(data: Samples | Mapping[str, Samples], inputs: Sequence[_native.TensorInfo]) -> list[NDArray[Any]]:
    names = [tensor.name for tensor in inputs]
    if not isinstance(data, Mapping):
        if len(names) != 1:
            raise ValueError(f"the model has the inputs {names}; give a dictionary of samples by those names")
        data = {names[0]: data}
    if set(data) != set(names):
        raise ValueError(f"the data is for {list(data)}, but the model's inputs are {names}")
    arrays = [_open_samples(data[tensor.name], tensor) for tensor in inputs]
    if len({len(array) for array in arrays}) > 1:
        raise ValueError(f"the inputs {names} have {[len(array) for array in arrays]} samples, which must be equal")
    return arrays


def convert(model: ModelSource, output_path: str | PathLike[str], *, optimize: bool = True) -> None:
    """Writes a model in the format that the extension of `output_path` names."""
    loaded = load_model(model)
    (_report(_native.optimize(loaded)) if optimize else loaded).save(output_path)


def quantize(
    model: ModelSource,
    output_path: str | PathLike[str],
    data: Samples | Mapping[str, Samples],
    *,
    type: Literal["int8", "uint8"] = "int8",
    input_type: EdgeType | None = None,
    output_type: EdgeType | None = None,
    optimize: bool = True,
) -> None:
    """Writes a float model in 8 bits.

    `data` is an array or a .npy file whose first axis counts samples, or a dictionary of those by input name.
    """
    loaded = load_model(model)
    inputs = loaded.inputs()
    arrays = _match_samples(data, inputs)

    def sample(number: int) -> list[bytes] | None:
        if not arrays or number >= len(arrays[0]):
            return None
        return [
            np.asarray(array[number], numpy_type(tensor)).tobytes()
            for array, tensor in zip(arrays, inputs, strict=True)
        ]

    if optimize:
        loaded = _report(_native.optimize(loaded))
    _report(_native.quantize(loaded, sample, type, input_type or type, output_type or type)).save(output_path)
