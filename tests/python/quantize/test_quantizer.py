"""The quantiser: the parameters that it writes, and the answers that LiteRT then gives."""

import numpy as np
import pytest

from nets import RELU, Net, Scale, operators, parse
from oracles import DRAWS, assert_agree, assert_sound_file, litert, random_inputs, run, run_hone, run_real
from random_graphs import draw_network

UNIT_SAMPLES = np.float32([[0], [1]])
LAYERS = {"CONV_2D": (0, 0), "DEPTHWISE_CONV_2D": (0, 3), "TRANSPOSE_CONV": (2, 0), "FULLY_CONNECTED": (0, 0)}


def encoding(tensor):
    return tensor.quantization.scale.tolist(), tensor.quantization.zeroPoint.tolist()


def tensor_named(content, name):
    (tensor,) = (tensor for tensor in parse(content).subgraphs[0].tensors if tensor.name == name.encode())
    return tensor


def assert_follows_the_specification(content):
    model = parse(content)
    tensors = model.subgraphs[0].tensors
    for name, node in zip(operators(content), model.subgraphs[0].operators, strict=True):
        inputs, output = [tensors[index] for index in node.inputs if index >= 0], tensors[node.outputs[0]]
        if name in LAYERS:
            data, axis = LAYERS[name]
            weights, bias = inputs[1], inputs[max(data, 1) + 1 :]
            assert weights.quantization.quantizedDimension == axis
            assert encoding(weights)[1] == [0] * weights.shape[axis]
            assert model.buffers[weights.buffer].data.view(np.int8).min() >= -127
            for tensor in bias:
                product = inputs[data].quantization.scale * weights.quantization.scale
                assert encoding(tensor) == (product.tolist(), [0] * len(product))
        elif name in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "CONCATENATION", "RESHAPE", "TRANSPOSE", "PAD", "PADV2"):
            assert all(encoding(tensor) == encoding(output) for tensor in inputs if tensor.type == output.type)


def run_everywhere(content, inputs):
    """The real outputs of LiteRT's reference kernels, after its other paths have shown that they take the file."""
    assert_sound_file(content)
    for kernels in ("xnnpack", "builtin"):
        run_real(litert(content, kernels), inputs)
    return run_real(litert(content), inputs)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("seed", range(2 * DRAWS))
def test_a_random_network_stays_close_and_runs_alike_in_litert_and_hone(quantize, seed, dtype):
    model = draw_network(seed)
    inputs = random_inputs(model, np.random.default_rng(seed))
    quantised = quantize(model, inputs[0], "--type", dtype, "--no-check")
    if dtype == "int8":
        assert_follows_the_specification(quantised)
    for actual, expected in zip(run_everywhere(quantised, inputs), run(litert(model), inputs), strict=True):
        assert np.linalg.norm(actual - expected) <= 0.15 * np.linalg.norm(expected) + 1e-6
    integers = random_inputs(quantised, np.random.default_rng(seed))
    assert_agree(run_hone(quantised, integers), run(litert(quantised), integers))


@pytest.mark.parametrize("output_type", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("input_type", ["float32", "int8", "uint8"])
def test_inputs_and_outputs_get_the_asked_types_and_keep_their_names(quantize, input_type, output_type):
    net = Net()
    x = net.input([1, 1], name="x")
    y, constant = net.dense(x, [[2]], [1], name="y"), net.constant([4], name="four")
    net.add_signature("serve", {"x": x}, {"y": y})
    quantised = quantize(
        net.finish(y, x, constant), UNIT_SAMPLES, "--input-type", input_type, "--output-type", output_type
    )
    interpreter = litert(quantised)
    ports = interpreter.get_input_details() + interpreter.get_output_details()
    assert [(port["name"], np.dtype(port["dtype"]).name) for port in ports] == [
        ("x", input_type),
        *((name, output_type) for name in ("y", "x", "four")),
    ]
    assert litert(quantised).get_signature_runner().get_output_details()["y"]["index"] == ports[1]["index"]
    outputs = run_real(interpreter, [[[0.6]]])
    np.testing.assert_allclose([output.item() for output in outputs], [2.2, 0.6, 4], atol=0.02)


def test_unlike_ranges_in_a_concatenation_are_reported(hone_cli, tmp_path):
    def warnings(factor):
        net = Net()
        x = net.input([1, 1])
        parts = [net.dense(x, [[factor]], [0], name="boxes"), net.dense(x, [[1]], [0], name="scores")]
        (tmp_path / "m.tflite").write_bytes(net.finish(net.op("CONCATENATION", parts, name="both", axis=1)))
        np.save(tmp_path / "x.npy", UNIT_SAMPLES)
        flags = ["--data", "x.npy", "--type=int8", "--no-check"]
        return hone_cli("quantize", "m.tflite", "q.tflite", *flags, cwd=tmp_path, check=True).stderr

    assert "'both' (CONCATENATION) joins unlike ranges: 'scores' in 0..1 gets the step 2.51" in warnings(640)
    assert "unlike" not in warnings(4)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_large_bias_on_tiny_weights_does_not_overflow(quantize, dtype):
    net = Net()
    model = net.finish(net.dense(net.input([1, 1]), [[1e-8], [1e-8]], [1, -1e6], activation=RELU))
    (y,) = run_everywhere(quantize(model, UNIT_SAMPLES, "--type", dtype), [[[1]]])
    np.testing.assert_allclose(y, [[1, 0]], atol=0.01)


def test_a_bias_follows_a_scale_that_a_concatenation_changed(quantize):
    net = Net()
    x = net.input([1, 1])
    a, wide = net.dense(x, [[1]], [0], name="a"), net.dense(x, [[4]], [0])
    quantised = quantize(
        net.finish(net.dense(a, [[1]], [2]), net.op("CONCATENATION", [a, wide], axis=1)), UNIT_SAMPLES, "--type=int8"
    )
    assert encoding(tensor_named(quantised, "a"))[0] == pytest.approx([4 / 255])
    assert_follows_the_specification(quantised)
    assert run_everywhere(quantised, [[[0.5]]])[0].item() == pytest.approx(2.5, abs=0.02)


def test_each_use_of_a_shared_constant_gets_its_own_type_and_scale(quantize):
    net = Net()
    x, shared = net.input([1, 1]), net.constant([0.5])
    outputs = [net.op("FULLY_CONNECTED", [x, net.constant([[weight]]), shared]) for weight in (1, 3)]
    quantised = quantize(net.finish(*outputs, net.binary("ADD", x, shared)), UNIT_SAMPLES)
    assert_follows_the_specification(quantised)
    np.testing.assert_allclose(np.ravel(run_everywhere(quantised, [[[1]]])), [1.5, 3.5, 1.5], atol=0.02)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_an_empty_range_gets_a_scale_and_stays_exactly_zero(quantize, dtype):
    net = Net()
    x = net.input([1, 1])
    dead = net.dense(x, [[-1], [-1]], [0, 0], activation=RELU)
    outputs = [net.dense(x, [[0], [1]], [0, 0]), net.dense(dead, [[0, 0]], [0]), net.op("SOFTMAX", [dead], beta=0.01)]
    outputs += [net.op("HARD_SWISH", [dead]), net.binary("ADD", dead, x), net.binary("MUL", dead, x)]
    quantised = quantize(net.finish(*outputs), UNIT_SAMPLES, "--type", dtype)
    assert all((tensor.quantization.scale > 0).all() for tensor in parse(quantised).subgraphs[0].tensors)
    actual = np.concatenate(run_everywhere(quantised, [[[1]]]), axis=None)
    np.testing.assert_allclose(actual, [0, 1, 0, 0.5, 0.5, 0, 0, 1, 1, 0, 0], rtol=0.01)


def test_every_range_includes_zero(quantize):
    net = Net()
    quantised = quantize(net.finish(net.op("RELU", [net.input([1, 1], name="x")])), np.float32([[2], [6]]))
    assert encoding(tensor_named(quantised, "x")) == (pytest.approx([6 / 255]), [-128])


@pytest.mark.parametrize("fill", [-3.4e38, -np.inf, -100])
def test_a_huge_fill_value_stays_out_of_the_range(quantize, fill):
    net = Net()
    cells = net.ints([[0, 0], [0, 0], [1, 0], [0, 0]])
    padded = net.op("PADV2", [net.input([1, 1, 2, 1]), cells, net.constant(fill)])
    x = np.float32([[[[-1], [1]]]])
    (y,) = run_everywhere(quantize(net.finish(net.pool("MAX_POOL_2D", padded, (1, 2))), x), [x])
    np.testing.assert_allclose(y.ravel(), [-1, 1], atol=0.01)


def test_a_padv2_without_a_fill_pads_with_zeros(quantize):
    net = Net()
    padded = net.op("PADV2", [net.input([1, 1, 2, 1]), net.ints([[0, 0], [0, 0], [1, 0], [0, 0]])])
    x = np.float32([[[[-1], [1]]]])
    (y,) = run_real(litert(quantize(net.finish(padded), x, "--no-optimize")), [x])
    np.testing.assert_allclose(y.ravel(), [0, -1, 1], atol=0.01)


def test_each_input_has_its_own_range(hone_cli, tmp_path):
    net = Net()
    b, a = net.input([1, 1], name="b"), net.input([1, 1], name="a")
    (tmp_path / "m.tflite").write_bytes(net.finish(net.op("CONCATENATION", [a, b], axis=1)))
    np.save(tmp_path / "a.npy", 1000 * UNIT_SAMPLES)
    np.save(tmp_path / "b.npy", UNIT_SAMPLES)
    flags = ["--data", "a=a.npy", "--data", "b=b.npy", "--type=int8", "--no-check"]
    hone_cli("quantize", "m.tflite", "q.tflite", *flags, cwd=tmp_path, check=True)
    ports = litert((tmp_path / "q.tflite").read_bytes()).get_input_details()
    assert [port["quantization"][0] * 255 for port in ports] == pytest.approx([1, 1000])


@pytest.mark.parametrize(("value", "message"), [(np.nan, r"sample 2.*'x'"), (1e30, r"sample 2.*'square'")])
def test_a_value_that_is_not_finite_is_traced_to_its_sample_and_tensor(quantize, value, message):
    net = Net()
    x = net.input([1, 1], name="x")
    with pytest.raises(AssertionError, match=message):
        quantize(net.finish(net.binary("MUL", x, x, name="square")), np.float32([[0], [1], [value]]))


@pytest.mark.parametrize(
    ("operator", "options", "expected"),
    [
        ("SOFTMAX", {"beta": 1}, ([1 / 256], [-128])),
        ("LOGISTIC", {}, ([1 / 256], [-128])),
        ("TANH", {}, ([1 / 128], [0])),
    ],
)
def test_a_fixed_output_is_requantised_where_it_is_joined_to_another_range(quantize, operator, options, expected):
    net = Net()
    x = net.input([1, 1])
    parts = [net.op(operator, [x], name="fixed", **options), net.dense(x, [[4]], [0])]
    model = net.finish(net.op("CONCATENATION", parts, axis=1))
    quantised = quantize(model, UNIT_SAMPLES, "--type=int8")
    assert encoding(tensor_named(quantised, "fixed")) == expected
    assert operators(quantised).count("QUANTIZE") == 1
    assert_follows_the_specification(quantised)
    np.testing.assert_allclose(run_everywhere(quantised, [[[1]]]), run(litert(model), [[[1]]]), atol=0.02)


def test_a_node_with_no_integer_form_stays_in_float_and_is_listed(hone_cli, tmp_path):
    net = Net()
    x = net.op("RELU", [net.input([1, 1])])
    (tmp_path / "m.tflite").write_bytes(
        net.finish(net.op("TANH", [net.op("FULLY_CONNECTED", [x, x, -1], name="square")]))
    )
    np.save(tmp_path / "x.npy", UNIT_SAMPLES)
    done = hone_cli("quantize", "m.tflite", "q.tflite", "--data", "x.npy", cwd=tmp_path, check=True)
    assert "'square' (FULLY_CONNECTED) stays in float: its weights are not constant" in done.stderr
    quantised = (tmp_path / "q.tflite").read_bytes()
    assert operators(quantised) == ["RELU", "DEQUANTIZE", "FULLY_CONNECTED", "QUANTIZE", "TANH"]
    assert run_everywhere(quantised, [[[0.8]]])[0].item() == pytest.approx(np.tanh(0.64), abs=0.01)


def test_shape_arithmetic_and_an_unknown_batch_survive(quantize):
    net = Net()
    x = net.input([1, 1], signature=[-1, 1])
    sizes = net.op("SHAPE", [x], (np.int32, None), outType=2)
    interpreter = litert(quantize(net.finish(net.op("RESHAPE", [net.op("RELU", [x]), sizes])), UNIT_SAMPLES))
    interpreter.resize_tensor_input(0, [3, 1], strict=True)
    np.testing.assert_allclose(run_real(interpreter, [[[0], [0.4], [1]]])[0].ravel(), [0, 0.4, 1], atol=0.01)


def test_a_quantised_model_is_refused(quantize):
    net = Net()
    model = net.finish(net.op("RELU", [net.input([1, 1], np.int8, Scale(0.5), name="x")]))
    with pytest.raises(AssertionError, match="already quantised: tensor 0 'x' is INT8"):
        quantize(model, UNIT_SAMPLES)
