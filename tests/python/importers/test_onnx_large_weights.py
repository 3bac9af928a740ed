"""Large matrices beside an ONNX file, which are transposed only when they are read."""

import numpy as np
import onnx
import pytest
from onnx import helper

import hone

WEIGHTS = np.random.default_rng(0).normal(size=(640, 512)).astype(np.float32)


def product(name, source="x", weights="w"):
    return helper.make_node("MatMul", [source, weights], [name])


def transpose(name, source):
    return helper.make_node("Transpose", [source], [name])


CASES = {
    "plain": ([product("y")], lambda x: x @ WEIGHTS),
    "scaled": ([product("p"), helper.make_node("Neg", ["p"], ["y"])], lambda x: -(x @ WEIGHTS)),
    "tied": ([product("p"), transpose("t", "w"), product("y", "p", "t")], lambda x: x @ WEIGHTS @ WEIGHTS.T),
    "stored both ways": ([product("p"), product("y", "p", "turned")], lambda x: x @ WEIGHTS @ WEIGHTS.T),
    "reshaped between": (
        [transpose("t", "w"), helper.make_node("Reshape", ["t", "sizes"], ["r"]), product("y", weights="r")],
        lambda x: x @ WEIGHTS.T.reshape(640, 512),
    ),
    "alike at the ends": (
        [product("p"), product("q", weights="other"), helper.make_node("Max", ["p", "q"], ["y"])],
        lambda x: np.maximum(x @ WEIGHTS, x @ WEIGHTS[[0, *range(638, 0, -1), 639]]),
    ),
}


@pytest.mark.parametrize("lead", [1024, 1025], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("case", CASES)
def test_they_run_and_convert(case, lead, tmp_path):
    nodes, formula = CASES[case]
    x = np.random.default_rng(1).normal(size=(9, 640)).astype(np.float32)
    arrays = {"w": WEIGHTS, "turned": WEIGHTS.T, "other": WEIGHTS[[0, *range(638, 0, -1), 639]], "sizes": [640, 512]}
    constants = [onnx.numpy_helper.from_array(np.ascontiguousarray(value), name) for name, value in arrays.items()]
    constants.insert(0, onnx.numpy_helper.from_array(np.zeros(lead, np.uint8), "lead"))
    truth = formula(x)
    ports = [[helper.make_tensor_value_info(name, 1, value.shape)] for name, value in (("x", x), ("y", truth))]
    graph = helper.make_graph(nodes, "large", *ports, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
    onnx.save(model, tmp_path / "large.onnx", save_as_external_data=True, location="weights")
    hone.convert(tmp_path / "large.onnx", tmp_path / "large.tflite")
    for name in ("large.onnx", "large.onnx", "large.tflite"):
        (got,) = hone.Interpreter(tmp_path / name, cache_folder=tmp_path).get_signature_runner()(x=x).values()
        np.testing.assert_allclose(got, truth, atol=1e-5 * np.abs(truth).max())
