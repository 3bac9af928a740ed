from os import PathLike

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

class Model:
    @staticmethod
    def from_path(path: str | PathLike[str], /) -> Model: ...
    @staticmethod
    def from_bytes(file: bytes, /) -> Model: ...
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...

class Engine:
    def __init__(self, model: Model, backend: str, threads: int, /) -> None: ...
    def input(self, position: int, /) -> NDArray[np.uint8]: ...
    def output(self, position: int, /) -> NDArray[np.uint8]: ...
    def run(self) -> None: ...
