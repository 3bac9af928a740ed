"""ONNX's own node tests, through its backend interface: each passes or is refused by name."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from hone import onnx_backend

PASSING = Path(__file__).with_name("onnx_suite_passes.txt")
RANDOM = re.compile("bernoulli|training_dropout")
# Sums of floats do not keep all the digits that a few ask for, such as log(1 + 3e-8) to a thousandth.
LEAST_ABSOLUTE = 1e-5
LEAST_RELATIVE_UNDER_32_BITS = 1e-2


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_right(case, actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if "float" not in actual.dtype.name:
        return np.array_equal(actual, expected)
    relative = max(case.rtol, LEAST_RELATIVE_UNDER_32_BITS if actual.itemsize < 4 else 0)
    return np.allclose(np.float64(actual), np.float64(expected), relative, max(case.atol, LEAST_ABSOLUTE), True)


def test_each_node_test_passes_or_is_refused_by_name(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases(None) if not RANDOM.search(case.name)]
    passes, wrong, unnamed = [], [], []
    for case in cases:
        inputs, expected = ([as_array(value) for value in values] for values in case.data_sets[0])
        try:
            outputs = onnx_backend.prepare(case.model).run(inputs)
        except RuntimeError as error:
            if not re.search(r"'.+'", str(error)):
                unnamed.append((case.name, str(error)))
            continue
        if not all(is_right(case, ours, np.asarray(theirs)) for ours, theirs in zip(outputs, expected, strict=True)):
            wrong.append(case.name)
        else:
            passes.append(case.name.removeprefix("test_"))
    print(f"{len(passes)} of {len(cases)} pass")
    assert (wrong, unnamed) == ([], [])
    (tmp_path / PASSING.name).write_text("".join(f"{name}\n" for name in sorted(passes)))
    assert sorted(set(PASSING.read_text().split()) - set(passes)) == [], "these passed before"
    assert sorted(passes) == PASSING.read_text().split(), f"more pass now: copy {tmp_path / PASSING.name} to {PASSING}"


def test_outputs_are_indexed_by_position_and_by_name():
    node = onnx.helper.make_node("Split", ["x"], ["left", "right/half"], num_outputs=2)
    outputs = onnx_backend.run_node(node, [np.arange(4, dtype=np.float32)])
    assert outputs[0].tolist() == outputs["left"].tolist() == [0, 1]
    assert outputs["right/half"].tolist() == [2, 3]


def test_inputs_that_became_constants_are_read_again_on_each_run():
    node = onnx.helper.make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)
    inputs = [onnx.helper.make_tensor_value_info(*port) for port in [("x", 1, [2, 2]), ("axes", 7, [1])]]
    graph = onnx.helper.make_graph([node], "sum", inputs, [onnx.helper.make_empty_tensor_value_info("y")])
    prepared = onnx_backend.prepare(onnx.helper.make_model(graph))
    x = np.float32([[1, 2], [3, 4]])
    assert prepared.run([x, np.int64([0])])[0].tolist() == [4, 6]
    assert prepared.run({"axes": np.int64([1]), "x": x})[0].tolist() == [3, 7]
    with pytest.raises(ValueError, match="takes the inputs"):
        prepared.run([x])
