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

class Stage:
    def __init__(
        self, model: PathLike[str] | bytes, output: str | PathLike[str], optimize: bool, check: bool, /
    ) -> None: ...
    def count_inputs(self) -> int: ...
    def set_data(self, arguments: list[bytes], mean: list[float], std: list[float], /) -> None: ...
    def quantize(self, **options: object) -> None: ...
    def run(
        self, threads: int, warn: Callable[[str], object], progress: Callable[[str, int, int], object] | None, /
    ) -> None: ...
