"""One graph of a model with its engine, under both the Interpreter and its signature runners."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hone import _native
from hone.details import numpy_type


@dataclass
class Shared:
    """What the graphs of one interpreter have in common."""

    model: _native.Model
    backend: str
    threads: int
    keep_all_tensors: bool
    precision: str
    pins: list[tuple[str, str]] = field(default_factory=list)
    exclusions: list[tuple[str, str]] = field(default_factory=list)
    # The latest engine; all share its resource variables.
    engine: _native.Engine | None = None
    # The one whose run is under way.
    running: _native.Engine | None = None
    # An engine serves one thread at a time, and a run does not hold the GIL.
    lock: threading.Lock = field(default_factory=threading.Lock)


class GraphRunner:
    """A resize makes a new engine, so that views of the old buffers, which keep theirs alive, never dangle."""

    def __init__(self, shared: Shared, graph: int, inputs: list[int], signature: str = "") -> None:
        self._shared = shared
        self._signature = signature
        self._inputs = inputs
        self._stated = shared.model.tensors(graph)
        self._tensors = self._stated
        self._shapes = {index: self._stated[index].shape for index in inputs}
        self._engine: _native.Engine | None = None
        self._planned_shapes: dict[int, list[int]] | None = None
        self._input_views: dict[int, NDArray[Any]] = {}

    @property
    def tensor_count(self) -> int:
        return len(self._stated)

    def info(self, index: int) -> _native.TensorInfo:
        if not 0 <= index < self.tensor_count:
            raise ValueError(f"there is no tensor {index}: the graph has {self.tensor_count}")
        if self._engine is not None and self._tensors[index].size_depends_on_data:
            with self._shared.lock:
                return self._engine.tensor_info(index)
        return self._tensors[index]

    def shape(self, index: int) -> list[int]:
        """An input has its new shape as soon as it is resized."""
        return self._shapes.get(index, self.info(index).shape)

    def resize(self, index: int, shape: Sequence[int] | NDArray[Any], strict: bool) -> None:
        info = self._input(index)
        sizes = [int(size) for size in shape]
        if any(not 0 <= size < 2**31 for size in sizes):
            raise ValueError(f"input {index} {info.name!r} cannot have the shape {sizes}")
        if strict and (
            len(sizes) != len(info.signature)
            or any(allowed not in (-1, size) for size, allowed in zip(sizes, info.signature, strict=True))
        ):
            raise RuntimeError(f"input {index} {info.name!r} has the signature {info.signature}, which {sizes} breaks")
        self._shapes[index] = sizes

    def allocate(self) -> None:
        """If the model does not take the new shapes, the old ones come back."""
        if self._planned_shapes == self._shapes:
            return
        shared = self._shared
        shapes = [self._shapes[index] for index in self._inputs]
        with shared.lock:
            try:
                engine = _native.Engine(
                    shared.model,
                    shared.backend,
                    shared.threads,
                    self._signature,
                    shapes,
                    shared.keep_all_tensors,
                    shared.engine,
                    shared.precision == "fast",
                    shared.pins,
                    shared.exclusions,
                )
            except RuntimeError:
                self._shapes = dict(self._planned_shapes or self._shapes)
                raise
            self._engine = shared.engine = engine
            self._planned_shapes = dict(self._shapes)
            self._tensors = [engine.tensor_info(index) for index in range(self.tensor_count)]
            self._input_views = {
                index: np.ndarray(shapes[position], numpy_type(self._stated[index]), engine.input(position))
                for position, index in enumerate(self._inputs)
            }

    def placement(self) -> list[dict[str, Any]]:
        engine = self._ready(RuntimeError)
        with self._shared.lock:
            return engine.placement()

    def set(self, index: int, value: ArrayLike) -> None:
        self._ready(ValueError)
        info, array = self._input(index), np.asarray(value)
        target = self._input_views[index]
        if array.dtype.name != target.dtype.name or array.shape != target.shape:
            raise ValueError(
                f"input {index} {info.name!r} takes {target.dtype} {list(target.shape)}, "
                f"not {array.dtype} {list(array.shape)}"
            )
        np.copyto(target, array)

    def view(self, index: int) -> NDArray[Any]:
        """Writable for an input. A tensor whose size depends on data moves, so it is copied."""
        engine = self._ready(ValueError)
        if index in self._input_views:
            return self._input_views[index][...]
        moves = self.info(index).size_depends_on_data
        with self._shared.lock:
            try:
                info, buffer = engine.tensor_info(index), engine.tensor(index)
            except RuntimeError as error:
                raise ValueError(f"{error}; pass experimental_preserve_all_tensors=True") from None
            array: NDArray[Any] = np.ndarray(info.shape, numpy_type(info), buffer)
            return array.copy() if moves else array

    def run(self) -> None:
        engine = self._ready(RuntimeError)
        with self._shared.lock:
            self._shared.running = engine
            try:
                engine.run()
            finally:
                self._shared.running = None

    def _input(self, index: int) -> _native.TensorInfo:
        if index not in self._shapes:
            raise ValueError(f"tensor {index} is not an input; those are {self._inputs}")
        return self._stated[index]

    def _ready(self, error: Callable[[str], Exception]) -> _native.Engine:
        if self._engine is None or self._planned_shapes != self._shapes:
            raise error("the tensors have no memory yet: call allocate_tensors() first")
        return self._engine
