"""The dictionaries by which LiteRT describes a tensor."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from hone import _native

_STAND_INS: dict[str, type[Any]] = {
    "string": np.bytes_,
    "resource": np.object_,
    "variant": np.object_,
    "int4": np.int8,
    "bfloat16": np.uint16,
}


class QuantizationParameters(TypedDict):
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    quantized_dimension: int
    block_size: int


class TensorDetails(TypedDict):
    name: str
    index: int
    shape: NDArray[np.int32]
    shape_signature: NDArray[np.int32]
    dtype: type[Any]
    quantization: tuple[float, int]
    quantization_parameters: QuantizationParameters
    sparsity_parameters: dict[str, Any]


def _is_ggml(name: str) -> bool:
    return name.startswith("q")


def numpy_type(tensor: _native.TensorInfo) -> type[Any]:
    if tensor.type == "bfloat16" and "bfloat16" in np.sctypeDict:  # Importing ml_dtypes adds it.
        return np.dtype(tensor.type).type
    if tensor.type in _STAND_INS or _is_ggml(tensor.type):
        raise ValueError(f"tensor {tensor.index} {tensor.name!r} has type {tensor.type}, which is not supported")
    return np.dtype(tensor.type).type


def _listed_type(tensor: _native.TensorInfo) -> type[Any]:
    """What LiteRT lists, also for the types that no array can have."""
    if _is_ggml(tensor.type):
        return np.uint8
    return _STAND_INS[tensor.type] if tensor.type in _STAND_INS else numpy_type(tensor)


def describe(tensor: _native.TensorInfo, shape: list[int]) -> TensorDetails:
    return {
        "name": tensor.name,
        "index": tensor.index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(tensor.signature, np.int32),
        "dtype": _listed_type(tensor),
        "quantization": (tensor.scales[0], tensor.zero_points[0]) if len(tensor.scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(tensor.scales, np.float32),
            "zero_points": np.array(tensor.zero_points, np.int32),
            "quantized_dimension": tensor.axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


def with_storage(details: TensorDetails, model: _native.Model, graph: int) -> TensorDetails:
    """Adds what only constants have: sparsity, and scales by the block."""
    details["sparsity_parameters"] = model.sparsity(graph, details["index"])
    if blocks := model.blocks(graph, details["index"]):
        details["quantization_parameters"]["block_size"], details["quantization_parameters"]["scales"] = blocks
    return details
