"""The dictionaries by which LiteRT describes a tensor."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from hone import _native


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


def numpy_type(tensor: _native.TensorInfo) -> type[Any]:
    if tensor.type in {"string", "resource", "variant", "int4", "bfloat16"}:
        raise ValueError(f"tensor {tensor.index} {tensor.name!r} has type {tensor.type}, which is not supported")
    return np.dtype(tensor.type).type


def describe(tensor: _native.TensorInfo) -> TensorDetails:
    return {
        "name": tensor.name,
        "index": tensor.index,
        "shape": np.array(tensor.shape, np.int32),
        "shape_signature": np.array(tensor.signature, np.int32),
        "dtype": numpy_type(tensor),
        "quantization": (tensor.scales[0], tensor.zero_points[0]) if len(tensor.scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(tensor.scales, np.float32),
            "zero_points": np.array(tensor.zero_points, np.int32),
            "quantized_dimension": tensor.axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }
