"""Models at the edges of what their formats can say. Most were found by scripts/fuzz."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from commands import write
from nets import Net
from oracles import run_at_sizes, run_hone


def test_a_reshape_by_an_empty_variable_does_not_read_past_its_input():
    net = Net()
    x, sizes = net.input([0], np.int32), net.input([0], np.int32)
    net.graph.tensors[sizes].isVariable = True
    with pytest.raises((ValueError, RuntimeError), match="must not be a variable"):
        run_hone(net.finish(net.op("RESHAPE", [x, sizes])), [np.zeros(0, np.int32)] * 2)


def converted(content, folder):
    hone.convert(write(folder / "in.tflite", content), folder / "out.tflite", check=False)
    return (folder / "out.tflite").read_bytes()


def test_a_constant_has_no_open_axis_whatever_its_file_says(tmp_path):
    net = Net()
    x = net.input([1, 3, 2, 2], signature=[-1, 3, -1, -1])
    factors = net.constant([1, 2, 3])
    net.graph.tensors[factors].shapeSignature = [-1]
    y = net.binary("MUL", net.op("TRANSPOSE", [x, net.ints([0, 2, 3, 1])]), factors)
    content = converted(net.finish(net.op("TRANSPOSE", [y, net.ints([0, 3, 1, 2])])), tmp_path)
    (result,) = run_hone(content, [np.ones((1, 3, 2, 2), np.float32)])
    np.testing.assert_array_equal(result[0, :, 0, 0], [1, 2, 3])


def test_an_open_axis_with_a_scale_for_each_channel_is_written_with_their_number(tmp_path):
    net = Net()
    result = net.op("QUANTIZE", [net.input([1, 2], signature=[-1, 2])], (np.int8, None))
    tensor = net.graph.tensors[result]
    tensor.shape, tensor.quantization = [3, 2], schema.QuantizationParametersT(scale=[1, 2, 4], zeroPoint=[0] * 3)
    content = converted(net.finish(result), tmp_path)
    (values,) = run_at_sizes(hone.Interpreter(model_content=content), [np.full((3, 2), 8, np.float32)])
    np.testing.assert_array_equal(values[:, 0], [8, 4, 2])
