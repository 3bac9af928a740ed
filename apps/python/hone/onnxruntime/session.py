import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hone import _native
from hone.onnxruntime import errors
from hone.onnxruntime.options import RunOptions, SessionOptions
from hone.onnxruntime.values import IOBinding, OrtValue, type_text

PROVIDER = "CPUExecutionProvider"
Sizes = list[int | str | None]
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
Shapes = tuple[tuple[int, ...], ...]


@dataclass
class NodeArg:
    name: str
    type: str
    shape: Sizes


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


class _Input:
    def __init__(self, name: str, dtype: str, sizes: Sizes | None) -> None:
        self.name, self.dtype, self.sizes = name, np.dtype(dtype), sizes
        self._accepted: tuple[int, ...] | None = None

    def take(self, value: Any) -> NDArray[Any]:
        if not isinstance(value, np.ndarray):
            value = value.numpy() if isinstance(value, OrtValue) else np.array(value, self.dtype)
        array: NDArray[Any] = value
        if array.dtype != self.dtype:
            wanted, given = type_text(self.dtype.name), type_text(array.dtype.name)
            raise errors.InvalidArgument(f"input {self.name!r} takes {wanted}, not {given}")
        if array.shape != self._accepted and self.sizes is not None:
            pairs = zip(self.sizes, array.shape, strict=False)
            if len(self.sizes) != array.ndim or any(isinstance(size, int) and size != given for size, given in pairs):
                raise errors.InvalidArgument(
                    f"input {self.name!r} takes the shape {self.sizes}, not {list(array.shape)}"
                )
            self._accepted = array.shape
        return array if array.flags.c_contiguous else array.copy()


class InferenceSession:
    """Threads may share one; their runs take turns."""

    # Of a model that Hone translates only for given shapes.
    _KEPT_SHAPES = 4

    def __init__(
        self,
        path_or_bytes: str | bytes | PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_options: Any,
    ) -> None:
        self._source = path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self.set_providers(providers)
        place = "the model" if isinstance(self._source, bytes) else str(self._source)
        if isinstance(self._source, Path) and not self._source.exists():
            raise errors.NoSuchFile(f"{place}: there is no such file")
        try:
            described = _native.describe_onnx(self._source)
        except RuntimeError as error:
            raise errors.InvalidProtobuf(f"{place}: {error}") from None
        self._ports = {side: described.pop(side) for side in ("inputs", "outputs")}
        for _, _, sizes in self._ports["inputs"] + self._ports["outputs"]:
            for axis, size in enumerate(sizes or []):
                sizes[axis] = self._options.fixed_sizes.get(size, size)
        self._metadata = ModelMetadata(**described)
        self._inputs = [_Input(*port) for port in self._ports["inputs"]]
        self._positions = {port[0]: position for position, port in enumerate(self._ports["outputs"])}
        self._lock = threading.Lock()
        self._engines: dict[Shapes, tuple[_native.Engine, list[np.dtype[Any]]]] = {}
        self._model: _native.Model | None = None
        try:
            self._model = self._translate({})
        except RuntimeError as error:
            if "the operator is not supported" in str(error):
                raise errors.NotImplemented(str(error)) from None
            if all(
                port.sizes is not None and all(isinstance(size, int) for size in port.sizes) for port in self._inputs
            ):
                raise errors.Fail(str(error)) from None

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[NDArray[Any]]:
        try:
            arrays = [port.take(input_feed[port.name]) for port in self._inputs]
        except KeyError:
            missing = [port.name for port in self._inputs if port.name not in input_feed]
            raise ValueError(f"the inputs {missing} are missing from the feed {list(input_feed)}") from None
        if len(input_feed) > len(arrays):
            names = [port.name for port in self._inputs]
            raise errors.InvalidArgument(f"the inputs are {names}, and not {sorted(input_feed.keys() - names)}")
        try:
            wanted = [self._positions[name] for name in output_names or self._positions]
        except KeyError as error:
            raise errors.InvalidArgument(f"the outputs are {list(self._positions)}, and not {error}") from None
        with self._lock:
            try:
                engine, dtypes = self._engine_for(arrays)
                results = (
                    engine.call(arrays, wanted) if run_options is None else _call(engine, arrays, wanted, run_options)
                )
            except RuntimeError as error:
                raise errors.Fail(str(error)) from None
        return [np.ndarray(shape, dtypes[at], data) for at, (shape, data) in zip(wanted, results, strict=True)]

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_feed, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        arrays = self.run(list(iobinding.outputs), iobinding.inputs, run_options)
        iobinding.results = []
        for bound, array in zip(iobinding.outputs.values(), arrays, strict=False):
            if bound is not None:
                bound.update_inplace(array)
            iobinding.results.append(bound or OrtValue(array))

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(name, type_text(dtype), list(sizes or [])) for name, dtype, sizes in self._ports["inputs"]]

    def get_outputs(self) -> list[NodeArg]:
        ports = self._ports["outputs"]
        known = [port.type for port in self._model.outputs()] if self._model else ["float32"] * len(ports)
        return [
            NodeArg(name, type_text(dtype or inferred), list(sizes or []))
            for (name, dtype, sizes), inferred in zip(ports, known, strict=True)
        ]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Hone makes constants of them."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Providers | None = None, provider_options: object = None) -> None:
        for name in (entry if isinstance(entry, str) else entry[0] for entry in providers or []):
            if name != PROVIDER:
                warnings.warn(f"provider {name!r} is not available; {PROVIDER!r} runs the model", stacklevel=3)

    def disable_fallback(self) -> None:
        """There is one provider."""

    enable_fallback = disable_fallback

    def _translate(self, shapes: dict[str, list[int]]) -> _native.Model:
        if isinstance(self._source, Path):
            return _native.Model.from_path(self._source, shapes)
        return _native.Model.from_onnx(self._source, [(name, "", shape, None) for name, shape in shapes.items()])

    def _engine_for(self, arrays: list[NDArray[Any]]) -> tuple[_native.Engine, list[np.dtype[Any]]]:
        key = () if self._model else tuple(array.shape for array in arrays)
        if key not in self._engines:
            shapes = {port.name: list(array.shape) for port, array in zip(self._inputs, arrays, strict=True)}
            model = self._model or self._translate(shapes)
            threads = self._options.intra_op_num_threads
            engine = _native.Engine(
                model, "cpu", threads, "", list(shapes.values()), False, None, False, [], [], [], None
            )
            if len(self._engines) == self._KEPT_SHAPES:
                del self._engines[next(iter(self._engines))]
            self._engines[key] = engine, [np.dtype(port.type) for port in model.outputs()]
        return self._engines[key]


def _call(
    engine: _native.Engine, arrays: list[NDArray[Any]], wanted: list[int], options: RunOptions
) -> list[tuple[list[int], bytearray]]:
    options.cancels.append(cancel := engine.cancel)
    try:
        if options.terminate:
            raise RuntimeError("the run was terminated")
        return engine.call(arrays, wanted)
    finally:
        options.cancels.remove(cancel)
