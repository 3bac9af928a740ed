"""A model runner with the interface of LiteRT's Interpreter, its exception types included."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hone import _native
from hone.details import TensorDetails, describe, with_storage
from hone.graph_runner import GraphRunner, Shared
from hone.model_source import load_model

NodeRules = Mapping[str, str | Sequence[str]]


def _pairs(rules: NodeRules | None) -> list[tuple[str, str]]:
    return [
        (backend, name)
        for backend, nodes in (rules or {}).items()
        for name in ([nodes] if isinstance(nodes, str) else nodes)
    ]


def _details(runner: GraphRunner, index: int) -> TensorDetails:
    return describe(runner.info(index), runner.shape(index))


class SignatureRunner:
    """Runs one signature: call it with an array for each input's name, of any shape that the model takes."""

    def __init__(self, shared: Shared, signature: _native.SignatureInfo) -> None:
        self._inputs = {port.name: port.index for port in signature.inputs}
        self._outputs = {port.name: port.index for port in signature.outputs}
        self._runner = GraphRunner(shared, signature.graph, [port.index for port in signature.inputs], signature.key)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes the inputs {list(self._inputs)}, not {list(inputs)}")
        for name, value in inputs.items():
            self._runner.resize(self._inputs[name], np.shape(value), strict=False)
        self._runner.allocate()
        for name, value in inputs.items():
            self._runner.set(self._inputs[name], value)
        self._runner.run()
        return {name: self._runner.view(index).copy() for name, index in sorted(self._outputs.items())}

    def get_input_details(self) -> dict[str, TensorDetails]:
        return {name: _details(self._runner, index) for name, index in sorted(self._inputs.items())}

    def get_output_details(self) -> dict[str, TensorDetails]:
        return {name: _details(self._runner, index) for name, index in sorted(self._outputs.items())}


class Interpreter:
    """Runs a model of any format. Tensors are named by their index, which for .tflite and .circle is the file's."""

    def __init__(
        self,
        model_path: str | PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        *,
        experimental_preserve_all_tensors: bool = False,
        backend: str | Sequence[str] = "cpu",
        precision: str = "exact",
        pin: NodeRules | None = None,
        exclude: NodeRules | None = None,
        state: Mapping[str, str] | None = None,
        cache_folder: str | PathLike[str] | None = None,
    ) -> None:
        """Loads the model from a path or from its bytes, and raises ValueError if that fails.

        `num_threads` is 1 by default. `backend` lists backends in order of preference, such as "opencl,cpu".
        `pin` ties nodes to one of them and `exclude` keeps nodes from it: {"cpu": ["SOFTMAX", "#12", "an/output"]}.
        With `precision` "fast", floats may be rounded to 16 bits.
        `state` maps the names of outputs to those of the inputs that they are for the next run.
        Packed weights are kept in `cache_folder`, which makes the next start quicker.
        """
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        if precision not in ("exact", "fast"):
            raise ValueError(f"precision must be 'exact' or 'fast', not {precision!r}")
        if experimental_delegates:
            raise ValueError("Hone takes no LiteRT delegates")
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give either `model_path` or `model_content`")
        model = load_model(source)
        self._shared = Shared(
            model,
            backend if isinstance(backend, str) else ",".join(backend),
            num_threads or 1,
            experimental_preserve_all_tensors,
            precision,
            _pairs(pin),
            _pairs(exclude),
            cache_folder,
        )
        self._inputs = [tensor.index for tensor in model.inputs()]
        self._outputs = [tensor.index for tensor in model.outputs()]
        self._main = GraphRunner(self._shared, 0, self._inputs, state=state)
        self._signatures = {signature.key: signature for signature in model.signatures()}
        self._signature_runners: dict[str, SignatureRunner] = {}

    def allocate_tensors(self) -> None:
        """Prepares the model to run. Raises RuntimeError, naming every operator that Hone lacks, if it cannot."""
        self._main.allocate()

    def get_input_details(self) -> list[TensorDetails]:
        return [_details(self._main, index) for index in self._inputs]

    def get_output_details(self) -> list[TensorDetails]:
        return [_details(self._main, index) for index in self._outputs]

    def get_placement(self) -> list[dict[str, Any]]:
        """The nodes that run, in order: the backend of each, and why the earlier ones of the list do not run it."""
        return self._main.placement()

    def num_subgraphs(self) -> int:
        return self._shared.model.graph_count()

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        if subgraph_index == 0:
            tensors = [_details(self._main, index) for index in range(self._main.tensor_count)]
        else:
            try:
                tensors = [describe(tensor, tensor.shape) for tensor in self._shared.model.tensors(subgraph_index)]
            except RuntimeError as error:
                raise ValueError(str(error)) from None
        return [with_storage(details, self._shared.model, subgraph_index) for details in tensors]

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | NDArray[Any], strict: bool = False
    ) -> None:
        """Takes effect with allocate_tensors(). With `strict`, only the axes that the model leaves open may change."""
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value` into an input. Raises ValueError unless it has the input's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        """Runs the model, and lets other Python threads run meanwhile."""
        self._main.run()

    def cancel(self) -> None:
        """From another thread, ends the run that is under way with a RuntimeError. Without one, it does nothing."""
        if (engine := self._shared.running) is not None:
            engine.cancel()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """Returns a copy. Raises ValueError for an inner tensor, whose memory is reused unless all are preserved."""
        if subgraph_index != 0:
            raise ValueError(f"only the tensors of subgraph 0 can be read, not those of {subgraph_index}")
        return self._main.view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Returns a function that gives a view of the tensor's present buffer; an input's can be written to."""
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        """Forgets the state that runs have left: in variable tensors, resource variables and the inputs of `state`."""
        self._main.reset()
        with self._shared.lock:
            if self._shared.engine is not None:
                self._shared.engine.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {
                "inputs": sorted(port.name for port in signature.inputs),
                "outputs": sorted(port.name for port in signature.outputs),
            }
            for key, signature in sorted(self._signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has one signature."""
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        if signature_key is None or signature_key not in self._signatures:
            raise ValueError(f"the signature key is {signature_key!r}, and must be one of {list(self._signatures)}")
        if signature_key not in self._signature_runners:
            self._signature_runners[signature_key] = SignatureRunner(self._shared, self._signatures[signature_key])
        return self._signature_runners[signature_key]
