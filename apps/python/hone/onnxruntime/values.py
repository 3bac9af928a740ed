"""Arrays as ONNX Runtime wraps them, on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def type_text(dtype: str) -> str:
    return "tensor({})".format({"float32": "float", "float64": "double"}.get(dtype, dtype))


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"there is no device {device_type!r}; there is 'cpu'")


class OrtValue:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        _require_cpu(device_type)
        return cls(numpy_obj)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: DTypeLike, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type, device_id)

    def numpy(self) -> NDArray[Any]:
        return self._array

    def update_inplace(self, array: NDArray[Any]) -> None:
        np.copyto(self._array, array, "no")

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_text(self._array.dtype.name)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    """The inputs and outputs of a run, by name."""

    def __init__(self, session: object = None) -> None:
        self.inputs: dict[str, OrtValue] = {}
        # None where the run makes the array.
        self.outputs: dict[str, OrtValue | None] = {}
        self.results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.inputs[name] = ortvalue

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        _require_cpu(device_type)
        self.outputs[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return self.results

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self.results]

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.outputs.clear()
        self.results = []

    def synchronize_inputs(self) -> None:
        """A run on the CPU has ended when it returns."""

    synchronize_outputs = synchronize_inputs
