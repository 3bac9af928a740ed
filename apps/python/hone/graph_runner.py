"""One graph of a model with its engine, under both the Interpreter and its signature runners."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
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
    cache_folder: str | PathLike[str] | None = None
    # The latest engine; all share its resource variables.
    engine: _native.Engine | None = None
    # The one whose run is under way.
    running: _native.Engine | None = None
    # An engine serves one thread at a time, and a run does not hold the GIL.
    lock: threading.Lock = field(default_factory=threading.Lock)


class GraphRunner:
    """Views keep their buffers alive, and a resize leaves those to them."""

    def __init__(
        self, shared: Shared, graph: int, inputs: list[int], signature: str = "", state: Mapping[str, str] | None = None
    ) -> None:
        self._shared = shared
        self._signature = signature
        self._state = list((state or {}).items())
        self._stated = shared.model.tensors(graph)
        self._inputs = inputs
        # Of the inputs: as the engine has them, and what is to change.
        self._shapes = {index: self._stated[index].shape for index in inputs}
        self._new_shapes: dict[int, list[int]] = {}
        self._state_inputs: list[int] = []
        self._engine: _native.Engine | None = None
        self._input_views: dict[int, NDArray[Any]] = {}

    @property
    def tensor_count(self) -> int:
        return len(self._stated)

    def info(self, index: int) -> _native.TensorInfo:
        if not 0 <= index < self.tensor_count:
            raise ValueError(f"there is no tensor {index}: the graph has {self.tensor_count}")
        if self._engine is None:
            return self._stated[index]
        with self._shared.lock:
            return self._engine.tensor_info(index)

    def shape(self, index: int) -> list[int]:
        """An input has its new shape as soon as it is resized."""
        return self._new_shapes[index] if index in self._new_shapes else self.info(index).shape

    def resize(self, index: int, shape: Sequence[int] | NDArray[Any], strict: bool) -> None:
        sizes = list(map(int, shape))
        if sizes == self._shapes.get(index) and not strict:
            self._new_shapes.pop(index, None)
            return
        info = self._input(index)
        if sizes and not 0 <= min(sizes) <= max(sizes) < 2**31:
            raise ValueError(f"input {index} {info.name!r} cannot have the shape {sizes}")
        if strict and (
            len(sizes) != len(info.signature)
            or any(allowed not in (-1, size) for size, allowed in zip(sizes, info.signature, strict=True))
        ):
            raise RuntimeError(f"input {index} {info.name!r} has the signature {info.signature}, which {sizes} breaks")
        self._new_shapes[index] = sizes
        if sizes == self._shapes[index]:
            del self._new_shapes[index]

    def allocate(self) -> None:
        """If the model does not take the new shapes, the old ones come back."""
        if self._engine is not None and not self._new_shapes:
            return
        shapes = self._shapes | self._new_shapes
        with self._shared.lock:
            self._input_views.clear()
            if self._engine is None:
                self._engine = self._shared.engine = self._new_engine([shapes[index] for index in self._inputs])
                infos = map(self._engine.tensor_info, self._inputs)
                self._state_inputs = [info.index for info in infos if info.size_depends_on_data]
                self._new_shapes.clear()
            else:
                self._new_shapes.clear()
                self._engine.resize([shapes[index] for index in self._inputs])
            self._shapes = shapes

    def _new_engine(self, shapes: list[list[int]]) -> _native.Engine:
        shared = self._shared
        return _native.Engine(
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
            self._state,
            shared.cache_folder,
        )

    def placement(self) -> list[dict[str, Any]]:
        engine = self._ready(RuntimeError)
        with self._shared.lock:
            return engine.placement()

    def set(self, index: int, value: ArrayLike) -> None:
        self._ready(ValueError)
        info, array = self._input(index), np.asarray(value)
        dtype, shape = np.dtype(numpy_type(self._stated[index])), self._shapes[index]
        if (array.dtype != dtype and array.dtype.name != dtype.name) or list(array.shape) != shape:
            raise ValueError(
                f"input {index} {info.name!r} takes {dtype} {shape}, not {array.dtype} {list(array.shape)}"
            )
        np.copyto(self._input_view(index, will_fill=True), array)

    def view(self, index: int) -> NDArray[Any]:
        """Writable for an input. A tensor whose size depends on data moves, so it is copied."""
        engine = self._ready(ValueError)
        if index in self._shapes and index not in self._state_inputs:
            return self._input_view(index, will_fill=False)[...]
        info = self.info(index)
        with self._shared.lock:
            try:
                info, buffer = engine.tensor_info(index), engine.tensor(index)
            except RuntimeError as error:
                raise ValueError(f"{error}; pass experimental_preserve_all_tensors=True") from None
            array: NDArray[Any] = np.ndarray(info.shape, numpy_type(info), buffer)
            return array.copy() if info.size_depends_on_data else array

    def run(self) -> None:
        engine = self._ready(RuntimeError)
        with self._shared.lock:
            self._shared.running = engine
            try:
                engine.run()
            finally:
                self._shared.running = None
                self._follow_state(engine)

    def reset(self) -> None:
        with self._shared.lock:
            if self._engine is not None:
                self._engine.reset()
                self._follow_state(self._engine)

    def _follow_state(self, engine: _native.Engine) -> None:
        for index in self._state_inputs:
            self._shapes[index] = engine.tensor_info(index).shape
            self._input_views.pop(index, None)

    def _input_view(self, index: int, will_fill: bool) -> NDArray[Any]:
        if index not in self._input_views:
            with self._shared.lock:
                buffer = self._ready(ValueError).input(index, will_fill)
            self._input_views[index] = np.ndarray(self._shapes[index], numpy_type(self._stated[index]), buffer)
        return self._input_views[index]

    def _input(self, index: int) -> _native.TensorInfo:
        if index not in self._shapes:
            raise ValueError(f"tensor {index} is not an input; those are {self._inputs}")
        return self._stated[index]

    def _ready(self, error: Callable[[str], Exception]) -> _native.Engine:
        if self._engine is None or self._new_shapes:
            raise error("the tensors have no memory yet: call allocate_tensors() first")
        return self._engine
