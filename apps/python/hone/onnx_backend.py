"""ONNX's backend interface. This module is the backend: `onnx.backend.test.BackendTest(hone.onnx_backend)`.

A model is translated when it runs, for the shapes that it is given. If an operator needs a constant that arrives as
an input, such as axes or weights, inputs are taken as constants, and it is translated again on each run.
"""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hone import _native
from hone.graph_runner import GraphRunner, Shared

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike] | NDArray[Any]
Arrays = dict[str, NDArray[Any]]
# Hone would not round each step to it, and NumPy lacks it.
_BFLOAT16 = 16


class BackendRep:
    """What prepare() returns."""

    def __init__(self, model: Any, threads: int) -> None:
        self._file = model.SerializeToString()
        self._threads = threads
        constants = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [value.name for value in model.graph.input if value.name not in constants]
        self._outputs = [value.name for value in model.graph.output]
        for value in [*model.graph.input, *model.graph.output]:
            if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
                raise RuntimeError(f"{value.name!r} has a {kind}, which is not supported")
            if value.type.tensor_type.elem_type == _BFLOAT16:
                raise RuntimeError(f"{value.name!r} has type BFLOAT16, which is not supported")
        self._kept: tuple[list[tuple[int, ...]], _native.Model, GraphRunner] | None = None

    def run(self, inputs: Inputs, **_options: Any) -> tuple[NDArray[Any], ...]:
        """Takes the inputs in order or by name. The outputs can be indexed by position and by name.

        Raises RuntimeError, naming the node or input, for what Hone does not support.
        """
        arrays = self._by_name(inputs)
        shapes = [array.shape for array in arrays.values()]
        if self._kept is not None and self._kept[0] == shapes:
            _, model, runner = self._kept
        else:
            model = self._translate(arrays)
            indices = [tensor.index for tensor in model.inputs()]
            runner = GraphRunner(Shared(model, "cpu", self._threads, False, "exact"), 0, indices)
            runner.allocate()
            self._kept = (shapes, model, runner) if len(indices) == len(arrays) else None
        for tensor in model.inputs():
            runner.set(tensor.index, arrays[tensor.name])
        runner.run()
        return _named_tuple(self._outputs, [runner.view(tensor.index).copy() for tensor in model.outputs()])

    def _by_name(self, inputs: Inputs) -> Arrays:
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        given = list(inputs)
        if len(given) != len(self._inputs) or (isinstance(inputs, Mapping) and set(inputs) != set(self._inputs)):
            raise ValueError(f"the model takes the inputs {self._inputs}")
        values = [inputs[name] for name in self._inputs] if isinstance(inputs, Mapping) else list(inputs)
        return {name: np.asarray(value) for name, value in zip(self._inputs, values, strict=True)}

    def _translate(self, arrays: Arrays) -> _native.Model:
        """With as many of the first inputs left variable as the model allows: all, one or none."""

        def attempt(variable: int) -> _native.Model:
            inputs = [
                (name, array.dtype.name, list(array.shape), None if position < variable else array.tobytes())
                for position, (name, array) in enumerate(arrays.items())
            ]
            return _native.Model.from_onnx(self._file, inputs)

        failure = RuntimeError()
        for variable in sorted({len(arrays), min(1, len(arrays)), 0}, reverse=True):
            try:
                return attempt(variable)
            except RuntimeError as error:
                failure = error
        raise failure


def _named_tuple(names: list[str], arrays: list[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    class Outputs(namedtuple("Outputs", names, rename=True)):  # type: ignore[misc]
        def __getitem__(self, key: Any) -> Any:
            return super().__getitem__(names.index(key) if isinstance(key, str) else key)

    return Outputs(*arrays)


def supports_device(device: str) -> bool:
    return device.split(":")[0] == "CPU"


def is_compatible(model: Any, device: str = "CPU", **_options: Any) -> bool:
    """Whether the device is one; only a run tells whether each node is supported."""
    return supports_device(device)


def prepare(model: Any, device: str = "CPU", *, num_threads: int = 1, **_options: Any) -> BackendRep:
    """`model` is an onnx.ModelProto that holds its weights."""
    if not supports_device(device):
        raise ValueError(f"the device must be 'CPU', not {device!r}")
    return BackendRep(model, num_threads)


def run_model(model: Any, inputs: Inputs, device: str = "CPU", **options: Any) -> tuple[NDArray[Any], ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: Any, inputs: Sequence[ArrayLike], device: str = "CPU", outputs_info: object = None, **options: Any
) -> tuple[NDArray[Any], ...]:
    """Runs one onnx.NodeProto, in the opset `opset_version` or else the newest that onnx knows."""
    from onnx import defs, helper  # Whoever has a node has the package.

    arrays = dict(zip([name for name in node.input if name], map(np.asarray, inputs), strict=True))
    stated = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", options.pop("opset_version", defs.onnx_opset_version()))
    model = helper.make_model(helper.make_graph([node], "node", stated, outputs), opset_imports=[opset])
    return run_model(model, arrays, device, **options)
