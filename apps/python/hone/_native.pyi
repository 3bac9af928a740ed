from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

class TensorInfo:
    name: str
    index: int
    type: str
    shape: list[int]
    signature: list[int]
    scales: list[float]
    zero_points: list[int]
    axis: int
    size_depends_on_data: bool

class SignatureInfo:
    key: str
    graph: int
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]

class Model:
    @staticmethod
    def from_path(path: str | PathLike[str], /) -> Model: ...
    @staticmethod
    def from_bytes(file: bytes, /) -> Model: ...
    @staticmethod
    def from_onnx(file: bytes, inputs: list[tuple[str, str, list[int], bytes | None]], /) -> Model: ...
    def save(self, path: str | PathLike[str], /) -> None: ...
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def tensors(self, graph: int, /) -> list[TensorInfo]: ...
    def graph_count(self) -> int: ...
    def sparsity(self, graph: int, index: int, /) -> dict[str, Any]: ...
    def blocks(self, graph: int, index: int, /) -> tuple[int, NDArray[Any]] | None: ...
    def signatures(self) -> list[SignatureInfo]: ...

class Engine:
    def __init__(
        self,
        model: Model,
        backend: str,
        threads: int,
        signature: str,
        input_shapes: list[list[int]],
        keep_all_tensors: bool,
        sibling: Engine | None,
        is_fast: bool,
        /,
    ) -> None: ...
    def input(self, position: int, /) -> NDArray[np.uint8]: ...
    def tensor(self, index: int, /) -> NDArray[np.uint8]: ...
    def tensor_info(self, index: int, /) -> TensorInfo: ...
    def run(self) -> None: ...
    def reset(self) -> None: ...

def optimize(model: Model, /) -> tuple[Model, list[str]]: ...
def quantize(
    model: Model, sample: Callable[[int], list[bytes] | None], type: str, input_type: str, output_type: str, /
) -> tuple[Model, list[str]]: ...
