"""What the keys of [one-quantize] do to a model."""

import json

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded, write
from nets import Net, operators, parse
from oracles import assert_agree, litert, random_inputs, run, run_hone, run_real
from test_data_forms import write_hdf5, write_list
from test_quantizer import assert_follows_the_specification, encoding, run_everywhere, tensor_named
from test_quantizer_schemes import TYPE_NAMES, sqnr, types_of

SAMPLES = np.float32(np.random.default_rng(0).normal(0, 1, (20, 4, 4, 3)))
IMAGE = [SAMPLES[:1] / 2]
INT8 = {"quantized_dtype": "int8", "granularity": "channel", "mode": "min_max", "input_data": "samples.npy"}


def float_model():
    net, rng = Net(), np.random.default_rng(1)
    x = net.conv(net.input([1, 4, 4, 3], name="x"), rng.normal(0.05, 0.2, (4, 3, 3, 3)), [1, 0, -1, 2], name="conv")
    x = net.pool("MAX_POOL_2D", x, (2, 2), (2, 2), name="pool")
    x = net.dense(x, rng.normal(0.03, 0.1, (5, 16)), [0.5] * 5, name="dense")
    return net.finish(net.op("LOGISTIC", [x], name="y"))


FLOAT = float_model()


@pytest.fixture
def attempt(hone_cli, tmp_path):
    np.save(tmp_path / "samples.npy", SAMPLES)

    def build(content, output="out.tflite", **keys):
        lines = [f"{key}={value}" for key, value in {"input_path": "in.tflite", "output_path": output, **keys}.items()]
        (tmp_path / "q.cfg").write_text("\n".join(["[onecc]", "one-quantize=True", "[one-quantize]", *lines]))
        write(tmp_path / "in.tflite", content)
        return hone_cli("build", "-C", "q.cfg", cwd=tmp_path)

    return build


@pytest.fixture
def stage(attempt, tmp_path):
    def build(content, output="out.tflite", **keys):
        succeeded(attempt(content, output, **keys))
        return (tmp_path / output).read_bytes()

    return build


def weights_of(content):
    """The type and the number of scales of each layer's weights."""
    graph = parse(content).subgraphs[0]
    weights = [graph.tensors[node.inputs[1]] for node in graph.operators if len(node.inputs) == 3]
    return [(TYPE_NAMES[tensor.type], len(tensor.quantization.scale)) for tensor in weights]


def assert_near_float(content, decibels=30):
    (actual,) = run_real(hone.Interpreter(model_content=content), IMAGE)
    assert sqnr(actual, run(litert(FLOAT), IMAGE)[0]) > decibels


def test_int16_means_int16_weights_with_a_scale_for_each_channel(stage):
    content = stage(FLOAT, "out.circle", quantized_dtype="int16", input_data="samples.npy")
    assert weights_of(content) == [("int16", 4), ("int16", 5)]
    assert_near_float(content, 60)


def test_an_int16_model_may_take_uint8(stage):
    keys = {"quantized_dtype": "int16", "granularity": "channel", "input_type": "uint8", "input_data": "samples.npy"}
    content = stage(FLOAT, "out.circle", **keys)
    graph = parse(content).subgraphs[0]
    assert [TYPE_NAMES[graph.tensors[edge].type] for edge in (*graph.inputs, *graph.outputs)] == ["uint8", "int16"]
    assert_near_float(content)


@pytest.mark.parametrize(
    ("data", "form"), [("samples.h5", ""), ("samples.h5", "h5"), ("samples.txt", "list"), ("raw", "directory")]
)
def test_each_of_one_s_forms_of_data_gives_the_same_model(stage, tmp_path, data, form):
    write_hdf5(tmp_path / "samples.h5", SAMPLES[:, None, None])
    (tmp_path / "raw").mkdir()
    for number, sample in enumerate(SAMPLES):
        sample.tofile(tmp_path / f"raw/{number:02}.data")
    write_list(tmp_path / "samples.txt", SAMPLES[:, None])
    assert stage(FLOAT, input_data=data, input_data_format=form) == stage(FLOAT, input_data="samples.npy")


def test_a_quant_config_gives_defaults_and_layers(stage, tmp_path):
    layers = [{"name": "conv", "dtype": "int16", "granularity": "layer"}]
    config = {"default_quantization_dtype": "uint8", "default_granularity": "channel", "layers": layers}
    (tmp_path / "q.json").write_text(json.dumps(config))
    content = stage(FLOAT, "out.circle", quant_config="q.json", input_data="samples.npy")
    assert weights_of(content) == [("int16", 1), ("uint8", 5)]
    assert_near_float(content)


def test_a_moving_average_follows_its_keys(stage):
    keys = {"mode": "moving_average", "moving_avg_batch": 10, "moving_avg_const": 0.25, "input_data": "samples.npy"}
    first, second = (np.ptp(half) for half in np.split(SAMPLES, 2))
    (scale,), _ = encoding(tensor_named(stage(FLOAT, **keys), "x"))
    assert scale * 255 == pytest.approx(0.75 * first + 0.25 * second)


def test_quantize_weights_needs_no_data_and_leaves_activations_in_float(attempt, tmp_path):
    done = attempt(FLOAT, quantize_weights=True, quantized_dtype="int8")
    assert (done.returncode, done.stderr) == (0, "")
    content = (tmp_path / "out.tflite").read_bytes()
    assert (weights_of(content), types_of(content, "x", "conv")) == ([("int8", 4), ("int8", 5)], ["float32"] * 2)
    assert_near_float(content)


@pytest.mark.parametrize("name", ["x", "conv", "pool", "y"])
def test_a_forced_scale_is_written_and_the_model_still_computes_the_same(stage, name):
    content = stage(stage(FLOAT, **INT8), force_quantparam=True, tensor_name=name, scale=2**-5, zero_point=-20)
    assert encoding(tensor_named(content, name)) == ([2**-5], [-20])
    assert_follows_the_specification(content)
    run_everywhere(content, IMAGE)
    assert_near_float(content, 28)


def test_scales_forced_on_both_sides_of_a_pool_need_no_further_node(stage):
    before = stage(FLOAT, **INT8)
    after = stage(before, force_quantparam=True, tensor_name="conv, pool", scale="0.05, 0.05", zero_point="1, 1")
    assert operators(after) == operators(before)


def test_a_scale_is_copied(stage):
    before = stage(FLOAT, **INT8)
    after = stage(before, copy_quantparam=True, src_tensor_name="conv", dst_tensor_name="x")
    assert encoding(tensor_named(after, "x")) == encoding(tensor_named(before, "conv"))
    assert encoding(tensor_named(after, "x")) != encoding(tensor_named(before, "x"))
    assert_near_float(after)


@pytest.mark.parametrize(
    ("name", "scale", "zero", "message"),
    [
        ("z", 1, 0, "in.tflite: there is no tensor 'z'"),
        ("x", 0, 0, "the scale 0 of 'x' is not above 0"),
        ("x", 1, 200, "'x' is INT8, which cannot have the zero point 200"),
        ("x", 1e-20, 0, "(CONV_2D): its bias overflows"),
    ],
)
def test_a_scale_that_cannot_be_forced_is_refused(stage, attempt, name, scale, zero, message):
    keys = {"tensor_name": name, "scale": scale, "zero_point": zero}
    assert_error(attempt(stage(FLOAT, **INT8), force_quantparam=True, **keys), message)


def test_int8_becomes_uint8_with_the_same_real_answers(stage):
    signed = stage(FLOAT, **INT8)
    unsigned = stage(signed, "out.circle", requantize=True, input_model_dtype="int8", quantized_dtype="uint8")
    assert weights_of(unsigned) == [("uint8", 4), ("uint8", 5)]
    (image,) = random_inputs(signed, np.random.default_rng(0))
    expected = np.int32(run(litert(signed), [image])[0]) + 128
    np.testing.assert_array_equal(run_hone(unsigned, [np.int32(image) + 128])[0], expected)


def test_uint8_becomes_int8_with_symmetric_weights(stage, attempt, tmp_path):
    keys = {"requantize": True, "input_model_dtype": "uint8", "quantized_dtype": "int8"}
    assert "2 of the layers were rounded anew" in attempt(stage(FLOAT, input_data="samples.npy"), **keys).stderr
    content = (tmp_path / "out.tflite").read_bytes()
    assert_follows_the_specification(content)
    run_everywhere(content, IMAGE)
    assert_near_float(content)
    assert_error(attempt(content, **keys), "the model has no computed UINT8 tensors")


def test_a_fake_quantised_model_computes_in_float_and_quantises_back_to_the_original(stage):
    integer = stage(FLOAT, **INT8)
    fake = stage(integer, fake_quantize=True)
    graph = parse(fake).subgraphs[0]
    for name, node in zip(operators(fake), graph.operators, strict=True):
        assert (TYPE_NAMES[graph.tensors[node.outputs[0]].type] == "int8") == (name == "QUANTIZE")
    assert types_of(fake, "x", "y") == ["float32"] * 2
    np.testing.assert_allclose(run_everywhere(fake, IMAGE), run_real(litert(integer), IMAGE), atol=2 / 256)

    again = stage(fake, quantized_dtype="int8", granularity="channel")
    assert operators(again) == operators(integer)
    inputs = random_inputs(integer, np.random.default_rng(0))
    assert_agree(run(litert(again), inputs), run(litert(integer), inputs))
