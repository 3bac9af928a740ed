"""What an ONNX model keeps on its way in, the conventions that are easy to get wrong, and what is refused."""

import numpy as np
import onnx
import pytest
from onnx import helper

import hone
from onnx_nets import OnnxNet, assert_like_onnxruntime, count_operators, run_onnx, to_tflite
from oracles import litert, run_at_sizes


def line(values):
    return np.float32(values).reshape(1, 1, -1)


def run_node(op, x, *operands, opset=18, **attributes):
    net = OnnxNet(opset)
    return (
        run_onnx(net.model(getattr(net, op)(net.input("x", x.shape), *operands, **attributes)), x)[0].ravel().tolist()
    )


def test_explicit_pads_are_not_same_padding():
    assert run_node("Conv", line([1, 2, 3, 4]), line([1, 1, 1]), strides=[2], pads=[1, 1]) == [3, 9]
    assert run_node("Conv", line([1, 2, 3, 4]), line([1, 1, 1]), strides=[2], auto_pad="SAME_UPPER") == [6, 7]


def test_ceil_mode_drops_a_window_that_starts_in_the_padding():
    pool = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    assert run_node("MaxPool", line([1, 2, 3, 4, 5]), **pool) == [2, 4, 5]
    assert run_node("MaxPool", line([1, 2, 3]), pads=[1, 1], **pool) == [1, 3]


def test_the_pads_of_a_transposed_convolution_crop():
    attributes = {"strides": [2], "pads": [1, 1], "output_padding": [1]}
    assert run_node("ConvTranspose", line([1, 2]), line([1, 2, 3]), **attributes) == [2, 5, 4, 6]


def test_nearest_resize_prefers_the_floor():
    assert run_node("Resize", line([10, 20, 30, 40]), "", [1, 1, 0.5]) == [10, 30]


@pytest.mark.parametrize(("opset", "share"), [(12, 0.25), (13, 0.5)])
def test_softmax_depends_on_the_opset(opset, share):
    assert run_node("Softmax", np.zeros((1, 2, 2), np.float32), opset=opset, axis=1) == [share] * 4


@pytest.mark.parametrize(("resets_late", "expected"), [(0, 0.482), (1, 0.381)])
def test_gru_has_two_formulas(resets_late, expected):
    zeros, bias = np.zeros((1, 3, 1)), np.float32([[0, 0, 0, 0, 0, 2]])
    result = run_node("GRU", line([0]), zeros, zeros, bias, hidden_size=1, linear_before_reset=resets_late)
    assert result == pytest.approx([expected], abs=1e-3)


def test_quantize_linear_rounds_ties_to_even():
    assert run_node("QuantizeLinear", np.float32([2.5, 3.5, -2.5]), 1.0, np.int8(0)) == [2, 4, -2]


def test_integer_division_cuts_toward_zero_and_keeps_64_bits():
    net = OnnxNet()
    model = net.model(net.Div(net.input("x", [1], np.int64), [2]))
    assert run_onnx(model, np.int64([-7]))[0].tolist() == [-3]
    assert run_onnx(model, np.int64([-(2**60) - 3]))[0].tolist() == [-(2**59) - 1]


def test_a_negative_index_that_arrives_in_the_run_wraps(tmp_path):
    net = OnnxNet()
    model = net.model(net.Gather([10.0, 20.0, 30.0], net.input("index", [1], np.int64)))
    assert run_at_sizes(litert(to_tflite(model, tmp_path)), [np.int64([-1])])[0].tolist() == [30]


def test_equal_sizes_keep_their_order_and_an_input_its_layout(tmp_path):
    rng = np.random.default_rng(0)
    net = OnnxNet()
    image = net.Transpose(net.input("x", [1, 2, 2, 3]), perm=[0, 3, 1, 2])
    model = net.model(net.Reshape(net.Conv(image, rng.random((2, 3, 1, 1))), [1, 4, 2]))
    assert assert_like_onnxruntime(model, tmp_path, [rng.random((1, 2, 2, 3), np.float32)])["TRANSPOSE"] <= 1


def test_inputs_and_outputs_keep_their_names_order_and_types(tmp_path):
    net = OnnxNet()
    unused, half, count = net.input("u", [1], bool), net.input("h", [2], np.float16), net.input("c", ["n"], np.int64)
    weights = net.input(net.constant(np.float16([1, 2])), [2], np.float16)
    outputs = [net.Mul(half, weights, outputs=["z"]), net.Identity(count, outputs=["a"])]
    outputs += [net.Identity("z", outputs=["m"]), net.Constant(value_floats=[3.0], outputs=["k"])]
    model = net.model(*outputs)
    model.graph.output[0].type.tensor_type.elem_type = model.graph.output[2].type.tensor_type.elem_type = 10
    assert_like_onnxruntime(model, tmp_path, [np.array([True]), np.float16([3, 4]), np.int64([5, 6])])
    written = litert(to_tflite(model, tmp_path))
    assert [port["name"] for port in written.get_input_details()] == [unused, half, count]
    assert [port["name"] for port in written.get_output_details()] == outputs
    assert written.get_output_details()[1]["shape_signature"].tolist() == [-1]


def test_arithmetic_on_known_sizes_leaves_no_node_beside_an_open_batch(tmp_path):
    net = OnnxNet()
    x = net.input("x", ["n", 3, 4])
    sizes = net.Shape(net.Relu(x))
    batch, rest = net.Gather(sizes, [0]), net.Mul(net.Gather(sizes, [1]), net.Gather(sizes, [2]))
    model = net.model(net.Reshape(x, net.Concat(batch, rest, axis=0)))
    assert assert_like_onnxruntime(model, tmp_path, [np.ones((5, 3, 4), np.float32)]) == {"RESHAPE": 1}


def test_a_branch_of_another_rank_takes_in_the_rest_of_the_graph():
    net, squeezed, kept = OnnxNet(), OnnxNet(prefix="s"), OnnxNet(prefix="k")
    x = net.input("x", [2, "n"])
    branches = {"then_branch": squeezed.graph(squeezed.Squeeze(x, [1])), "else_branch": kept.graph(kept.Identity(x))}
    chosen = net.If(net.Equal(net.Shape(x, start=1), [1]), **branches)
    model = net.model(net.Reshape(net.Softmax(chosen, axis=-1), [-1]))
    assert run_onnx(model, np.zeros((2, 1), np.float32))[0].tolist() == [0.5] * 2
    assert run_onnx(model, np.zeros((2, 4), np.float32))[0].tolist() == [0.25] * 8


def test_functions_are_inlined_with_their_attributes(tmp_path):
    node = helper.make_node("LeakyRelu", ["a"], ["b"])
    node.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT, ref_attr_name="slope"))
    net = OnnxNet()
    defaults = {"attribute_protos": [helper.make_attribute("slope", 0.5)]}
    net.functions.append(
        helper.make_function("mine", "Leak", ["a"], ["b"], [node], [helper.make_opsetid("", 18)], **defaults)
    )
    model = net.model(net.Leak(net.Leak(net.input("x", [2]), domain="mine"), domain="mine", slope=0.25))
    assert run_onnx(model, np.float32([-8, 1]))[0].tolist() == [-1, 1]


@pytest.fixture
def external(tmp_path):
    net = OnnxNet()
    model = net.model(net.MatMul(net.input("x", ["n", 2]), np.float32([[1, 2], [3, 4]])))
    (tmp_path / "m").mkdir()
    onnx.save(model, tmp_path / "m/model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    return tmp_path / "m/model.onnx"


def test_external_data_is_read_and_shapes_can_be_fixed(external, hone_cli, tmp_path):
    assert run_at_sizes(hone.Interpreter(external), [np.float32([[1, 1]])])[0].tolist() == [[4, 6]]
    assert hone_cli("convert", external, tmp_path / "out.tflite", "--input-shape", "x=3,2").returncode == 0
    content = (tmp_path / "out.tflite").read_bytes()
    assert litert(content).get_output_details()[0]["shape_signature"].tolist() == [3, 2]
    assert count_operators(content) == {"FULLY_CONNECTED": 1}
    assert "does not fit" in hone_cli("inspect", external, "--input-shape", "x=3,3").stderr
    assert "the inputs are 'x'" in hone_cli("inspect", external, "--input-shape", "y=3,2").stderr


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../weights", "outside the model's folder"),
        ("location", "{folder}/weights", "outside the model's folder"),
        ("location", "missing", "missing"),
        ("offset", "8", "runs past the end"),
        ("length", "-1", "not a number"),
        ("length", "12", "needs 16"),
    ],
)
def test_bad_external_data_is_refused(external, key, value, message):
    (external.parents[1] / "weights").write_bytes(bytes(16))
    model = onnx.load(external, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value.format(
        folder=external.parents[1]
    )
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=message):
        hone.Interpreter(external)


def test_one_error_lists_every_node_that_is_not_supported(hone_cli, tmp_path):
    net, branch = OnnxNet(), OnnxNet(prefix="b")
    x = net.input("x", [1, 1, 4, 4])
    first = net.ImageDecoder(net.ImageDecoder(x, name="one"), name="two")
    graph = branch.graph(branch.Mystery(x, name="three", domain="vendor"))
    second = net.If(net.input("flag", [], bool), then_branch=graph, else_branch=graph)
    onnx.save(net.model(first, second, net.Pad(x, [0] * 8, mode="spiral", name="four")), tmp_path / "bad.onnx")
    done = hone_cli("convert", tmp_path / "bad.onnx", tmp_path / "out.tflite")
    assert done.returncode == 1
    for part in ["bad.onnx", "'one', 'two' (ImageDecoder)", "'three' (vendor.Mystery)", "'four' (Pad): mode 'spiral'"]:
        assert part in done.stderr
    assert not (tmp_path / "out.tflite").exists()


def test_a_function_that_calls_itself_is_refused():
    net = OnnxNet()
    body = [
        helper.make_node("Again", ["a"], ["c"], domain="mine"),
        helper.make_node("Again", ["a"], ["b"], domain="mine"),
    ]
    net.functions.append(helper.make_function("mine", "Again", ["a"], ["b"], body, [helper.make_opsetid("", 18)]))
    with pytest.raises(ValueError, match="nested more than"):
        run_onnx(net.model(net.Again(net.input("x", [1]), domain="mine")))


def test_a_split_into_no_parts_is_refused():
    """Only in a function is such a node not dropped as dead."""
    net = OnnxNet()
    body = [helper.make_node("Split", ["a"], [], num_outputs=2), helper.make_node("Relu", ["a"], ["b"])]
    net.functions.append(helper.make_function("mine", "Cut", ["a"], ["b"], body, [helper.make_opsetid("", 18)]))
    with pytest.raises(ValueError, match="has no outputs"):
        run_onnx(net.model(net.Cut(net.input("x", [2]), domain="mine")))


def test_a_split_into_as_many_parts_as_a_huge_input_declares_is_refused():
    net = OnnxNet()
    with pytest.raises(ValueError, match="the limit is 100000"):
        run_onnx(net.model(net.Split(net.input("x", [4]), net.input("sizes", [2**31 - 1], np.int64))))


def test_a_scalar_mask_of_attention_is_refused():
    net = OnnxNet(opset=23)
    x = net.input("x", [1, 1, 2, 2])
    with pytest.raises(ValueError, match="its mask is a scalar"):
        run_onnx(net.model(net.Attention(x, x, x, net.input("mask", []))))


def test_damaged_files_give_an_error_or_a_model():
    rng = np.random.default_rng(0)
    net = OnnxNet()
    x = net.Conv(net.input("x", [1, 2, 5, 5]), np.ones((2, 2, 1, 1)), strides=[2, 1], pads=[1, 0, 1, 0])
    x = net.Resize(net.MaxPool(x, kernel_shape=[2, 2]), "", [1, 1, 2, 2.0])
    x = net.Reshape(net.Slice(x, [0], [3], [2], [1]), [0, 6, -1])
    whole = net.model(net.LSTM(x, np.ones((1, 4, 8)), np.ones((1, 4, 1)), hidden_size=1)).SerializeToString()
    refused = 0
    for _ in range(2000):
        damaged = bytearray(whole[: rng.integers(len(whole)) + 1] if rng.random() < 0.1 else whole)
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 3, 7, 127, 255, rng.integers(256)])
        try:
            hone.Interpreter(model_content=damaged).allocate_tensors()
        except (ValueError, RuntimeError):
            refused += 1
    assert 500 < refused < 2000
