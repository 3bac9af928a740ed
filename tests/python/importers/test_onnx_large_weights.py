"""Large weights beside an ONNX file, which are transposed only when they are read."""

import numpy as np
import onnx
import pytest
from onnx import helper

import hone
from onnx_nets import OnnxNet, run_onnxruntime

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


def matrix(rng, net, rows):
    return net.MatMul(net.input("x", [rows, 301]), rng.normal(size=(301, 107)))


def filters(rng, net, window):
    return net.Conv(net.input("x", [1, 40, 20, 20]), rng.normal(size=(410, 40, window, window)))


def filters_read_as_a_matrix(rng, net, _):
    """Its second transpose has the first one's rows as columns, and yet does not undo it."""
    moved = net.Transpose(rng.normal(size=(50, 40, 3, 3)), perm=[0, 2, 3, 1])
    return net.MatMul(net.input("x", [9, 450]), net.Reshape(moved, np.array([450, 40])))


@pytest.mark.parametrize(
    ("layer", "size"),
    [(matrix, 1), (matrix, 9), (filters, 1), (filters, 2), (filters, 3), (filters_read_as_a_matrix, 0)],
)
def test_they_are_packed_from_the_order_in_which_they_are_stored(layer, size, tmp_path):
    net, rng = OnnxNet(20), np.random.default_rng(0)
    model = net.model(layer(rng, net, size))
    x = rng.normal(size=[axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim]).astype(np.float32)
    # Winograd's tiles read the plain filters only around such a value.
    x.flat[7] = 1000
    (truth,) = run_onnxruntime(model, [x])
    onnx.save(model, tmp_path / "large.onnx")
    for _ in range(2):
        (got,) = hone.Interpreter(tmp_path / "large.onnx", cache_folder=tmp_path).get_signature_runner()(x=x).values()
        np.testing.assert_allclose(got, truth, atol=1e-5 * np.abs(truth).max())
