"""A model runner with the interface of LiteRT's Interpreter, its exception types included."""

import threading
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hone import _native
from hone.details import TensorDetails, describe, numpy_type


def _typed_view(buffer: NDArray[np.uint8], tensor: _native.TensorInfo) -> NDArray[Any]:
    return np.ndarray(tensor.shape, numpy_type(tensor), buffer)


class Interpreter:
    """Runs a .tflite or .circle model. Tensors are named by their index in the file."""

    def __init__(
        self,
        model_path: str | PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        *,
        num_threads: int | None = None,
        backend: str = "cpu",
    ) -> None:
        """Loads the model from a path or from its bytes, and raises ValueError if that fails.

        `num_threads` is 1 by default. `backend` is "cpu" for the tuned kernels, or "reference" for the plain ones.
        """
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        try:
            if model_path and not model_content:
                self._model = _native.Model.from_path(model_path)
            elif model_content and not model_path:
                self._model = _native.Model.from_bytes(bytes(model_content))
            else:
                raise ValueError("give either `model_path` or `model_content`")
        except RuntimeError as error:
            raise ValueError(str(error)) from None
        self._backend = backend
        self._threads = num_threads or 1
        self._engine: _native.Engine | None = None
        self._inputs: dict[int, NDArray[Any]] = {}
        self._outputs: dict[int, NDArray[Any]] = {}
        # An engine serves one thread at a time, and a run does not hold the GIL.
        self._running = threading.Lock()

    def allocate_tensors(self) -> None:
        """Prepares the model to run. Raises RuntimeError, naming every operator that Hone lacks, if it cannot."""
        if self._engine is not None:
            return
        engine = _native.Engine(self._model, self._backend, self._threads)
        self._inputs = {t.index: _typed_view(engine.input(i), t) for i, t in enumerate(self._model.inputs())}
        self._outputs = {t.index: _typed_view(engine.output(i), t) for i, t in enumerate(self._model.outputs())}
        self._engine = engine

    def get_input_details(self) -> list[TensorDetails]:
        return [describe(tensor) for tensor in self._model.inputs()]

    def get_output_details(self) -> list[TensorDetails]:
        return [describe(tensor) for tensor in self._model.outputs()]

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value` into an input. Raises ValueError unless it has the input's type and shape."""
        target = self._find(self._inputs, tensor_index, "an input")
        array = np.asarray(value)
        if array.dtype.name != target.dtype.name or array.shape != target.shape:
            name = next(tensor.name for tensor in self._model.inputs() if tensor.index == tensor_index)
            raise ValueError(
                f"input {tensor_index} {name!r} takes {target.dtype} {list(target.shape)}, "
                f"not {array.dtype} {list(array.shape)}"
            )
        np.copyto(target, array)

    def invoke(self) -> None:
        """Runs the model, and lets other Python threads run meanwhile."""
        if self._engine is None:
            raise RuntimeError("the model is not ready: call allocate_tensors() first")
        with self._running:
            self._engine.run()

    def get_tensor(self, tensor_index: int) -> NDArray[Any]:
        """Returns a copy of an input or an output. Raises ValueError for an inner tensor, whose memory is reused."""
        return self._find(self._inputs | self._outputs, tensor_index, "an input or an output").copy()

    def _find(self, buffers: dict[int, NDArray[Any]], tensor_index: int, role: str) -> NDArray[Any]:
        if self._engine is None:
            raise ValueError("the tensors have no memory yet: call allocate_tensors() first")
        if tensor_index not in buffers:
            raise ValueError(f"tensor {tensor_index} is not {role}; those are {list(buffers)}")
        return buffers[tensor_index]
