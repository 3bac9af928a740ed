"""A file that is wrong gets an error that says what is wrong with it."""

import numpy as np
import pytest

import hone
from nets import Net, Scale


def small_net():
    net = Net()
    y = net.conv(net.input([1, 4, 4, 2], name="x"), np.ones((3, 1, 1, 2)), [0, 0, 0], name="conv")
    net.add_signature("serve", {"x": 0}, {"y": y})
    net.add_metadata("author", b"someone")
    return net, net.op("RELU", [y], name="relu")


def load(model):
    hone.Interpreter(model_content=model).allocate_tensors()


@pytest.mark.parametrize(
    ("table", "field", "value", "message"),
    [
        (lambda net: net.graph.operators[1], "inputs", [99], r"'relu'.*input index 99 is out of range"),
        (lambda net: net.graph.operators[1], "inputs", [-2], "input index -2 is out of range"),
        (lambda net: net.graph.operators[1], "inputs", [-1], r"'relu'.*input 0 is missing"),
        (lambda net: net.graph.operators[1], "outputs", [99], "output index 99 is out of range"),
        (lambda net: net.graph.operators[1], "opcodeIndex", 7, "operator code index 7 is out of range"),
        (lambda net: net.graph.operators[0], "inputs", [4, 1, 2], "is in a cycle"),
        (lambda net: net.graph.operators[1], "outputs", [3], "'conv' is written by both"),
        (lambda net: net.graph.operators[0].builtinOptions, "strideH", 0, r"'conv'.*stride 0"),
        (lambda net: net.graph.operators[0].builtinOptions, "padding", 9, "padding has the unknown value 9"),
        (lambda net: net.graph, "inputs", [99], "graph input index 99 is out of range"),
        (lambda net: net.graph, "inputs", [], "'x', which nothing writes"),
        (lambda net: net.graph.tensors[1], "buffer", 99, "buffer index 99 is out of range"),
        (lambda net: net.graph.tensors[1], "shape", [3, 1, 1, 4], r"holds 24 bytes.*needs 48"),
        (lambda net: net.graph.tensors[0], "shape", [1, 4, 4, 3], r"'conv'.*3 channels does not fit"),
        (lambda net: net.graph.tensors[0], "shape", [1, -4, 4, 2], r"'x'.*negative size"),
        (lambda net: net.graph.tensors[0], "shape", [1, 2**20, 2**20, 2], r"'x'.*past the limit"),
        (lambda net: net.model.metadata[0], "buffer", 99, r"'author'.*buffer index 99"),
        (lambda net: net.model.signatureDefs[0].outputs[0], "tensorIndex", 99, r"'serve'.*index 99"),
        (lambda net: net.model.operatorCodes[1], "builtinCode", 30, r"'relu'.*SKIP_GRAM is not supported"),
        (lambda net: net.model, "subgraphs", [], "has no graph"),
    ],
)
def test_a_wrong_field_is_named(table, field, value, message):
    net, y = small_net()
    load(net.finish(y))
    setattr(table(net), field, value)
    with pytest.raises((ValueError, RuntimeError), match=message):
        load(net.finish(y))


def test_a_foreign_file_is_refused():
    with pytest.raises(ValueError, match="not a TFLite, Circle, ONNX or TensorFlow model"):
        load(b"\x89PNG\r\n\x1a\n" + bytes(100))


def test_types_with_no_kernel_never_fall_through_to_another():
    net = Net()
    inputs = [net.input([1, 2], np.int8, Scale(1.0)), net.constant([[1, 2]], np.int8, Scale(1.0))]
    y = net.op("FULLY_CONNECTED", inputs, (np.uint8, Scale(1.0)))
    with pytest.raises(RuntimeError, match=r"FULLY_CONNECTED from \(INT8, INT8\) to \(UINT8\) is not supported"):
        load(net.finish(y))
