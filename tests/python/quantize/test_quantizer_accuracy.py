"""Each of the quantiser's steps for accuracy helps where it should, and the published models reach their figures."""

import numpy as np
import pytest
from PIL import Image

from nets import Net, Scale, operators
from onnx_nets import OnnxNet, to_tflite
from oracles import litert, run_real

INT8 = ["--type=int8", "--no-check"]
FLOAT_EDGES = ["--input-type=float32", "--output-type=float32"]


def answers(content, samples):
    interpreter = litert(content, "xnnpack")
    return np.array([run_real(interpreter, [sample[None]])[0] for sample in samples], np.float64)


def sqnr(content, quantised, samples):
    expected = answers(content, samples)
    return 10 * np.log10((expected**2).sum() / ((answers(quantised, samples) - expected) ** 2).sum())


@pytest.fixture
def gain(quantize, tmp_path):
    """The decibels that are lost without a step, on samples that calibration did not see."""

    def measure(net, output, samples, without, *options):
        content = to_tflite(net.model(output), tmp_path)
        seen, unseen = np.split(samples.astype(np.float32), 2)
        on, off = (quantize(content, seen, *options, *flags) for flags in ([], [without]))
        return sqnr(content, on, unseen) - sqnr(content, off, unseen)

    return measure


@pytest.mark.parametrize("activation", ["Relu", "Clip"])
@pytest.mark.parametrize("granularity", ["channel", "layer"])
def test_equalisation_lets_small_channels_fill_the_range(gain, activation, granularity):
    rng = np.random.default_rng(0)
    sizes = np.geomspace(1, 30, 16)
    net = OnnxNet()
    x = net.Gemm(net.input("x", [1, 8]), rng.standard_normal((8, 16)) / sizes)
    x = net.Relu(x) if activation == "Relu" else net.Clip(x, 0.0, 6.0)
    y = net.Gemm(x, rng.standard_normal((16, 8)) * sizes[:, None])
    assert gain(net, y, rng.standard_normal((600, 8)), "--no-equalize", *INT8, "--granularity", granularity) > 4


def test_equalisation_leaves_room_for_the_classes_that_the_samples_lack(gain):
    rng = np.random.default_rng(0)
    net = OnnxNet()
    y = net.Gemm(net.Relu(net.Gemm(net.input("x", [1, 64]), np.eye(64))), rng.standard_normal((64, 16)))
    # Each sample wakes a channel of its own.
    samples = np.eye(64) + rng.uniform(0, 0.1, (64, 64))
    assert gain(net, y, samples, "--no-equalize", *INT8) > -1


@pytest.mark.parametrize("options", [["--type=float32", "--granularity=layer"], ["--type=int16", *FLOAT_EDGES]])
def test_equalisation_leaves_a_relu6_alone_where_values_may_pass_the_samples(options, quantize, tmp_path):
    net = OnnxNet()
    y = net.Gemm(net.Clip(net.Gemm(net.input("x", [1, 2]), np.diag([3.0, 5.9])), 0.0, 6.0), np.eye(2))
    quantised = quantize(to_tflite(net.model(y), tmp_path), np.float32([[1, 1], [0.5, 0.2]]), *options)
    assert answers(quantised, np.float32([[1.9, 0]]))[0, 0, 0] == pytest.approx(5.7, abs=0.05)


def test_bias_correction_takes_out_the_error_in_the_mean(gain):
    rng = np.random.default_rng(0)
    net = OnnxNet()
    y = net.Gemm(net.input("x", [1, 64]), rng.standard_normal((64, 16)))
    samples = 3 + rng.standard_normal((400, 64))
    assert gain(net, y, samples, "--no-bias-correction", "--weights=int4", "--no-compensation") > 6


def test_rounding_makes_up_for_its_errors_where_inputs_are_correlated(gain):
    rng = np.random.default_rng(0)
    net = OnnxNet()
    y = net.Conv(net.input("x", [1, 16, 8, 8]), rng.standard_normal((8, 16, 3, 3)))
    samples = np.einsum("nkhw,kc->nchw", rng.standard_normal((200, 3, 8, 8)), rng.standard_normal((3, 16)))
    assert gain(net, y, samples, "--no-compensation", "--weights=int4") > 6


def test_a_range_leaves_out_what_the_next_function_flattens(gain):
    rng = np.random.default_rng(0)
    net = OnnxNet()
    y = net.Sigmoid(net.Gemm(net.input("x", [1, 1]), np.geomspace(1, 60, 32)[None]))
    assert gain(net, y, rng.integers(-127, 128, (2000, 1)) / 127, "--ranges=min-max", *INT8) > 6


def test_the_average_of_an_image_has_a_range_of_its_own(gain):
    net = OnnxNet()
    y = net.AveragePool(net.input("x", [1, 4, 16, 16]), kernel_shape=[16, 16])
    assert gain(net, y, np.random.default_rng(0).standard_normal((400, 4, 16, 16)), "--ranges=min-max", *INT8) > 6


def test_the_file_does_not_depend_on_the_threads(quantize, example):
    content, samples = (example / "shapes.tflite").read_bytes(), np.load(example / "calibration.npy")
    assert quantize(content, samples, "--threads=1") == quantize(content, samples, "--threads=3")


@pytest.fixture
def fragile(tmp_path):
    """A model whose layer 'sum' adds small values to large ones that are then taken away; and samples for it."""
    rng = np.random.default_rng(0)
    net = OnnxNet()
    x = net.Tanh(net.Gemm(net.input("x", [1, 64]), rng.standard_normal((64, 256)) / 8))
    x = net.Tanh(net.Gemm(x, rng.standard_normal((256, 8)) / 16))
    large = net.Mul(net.Sigmoid(x), 50.0)
    y = net.Sub(net.Add(x, large, outputs=["sum"]), large)
    return to_tflite(net.model(y), tmp_path), rng.standard_normal((200, 64)).astype(np.float32)


def test_min_sqnr_raises_the_layers_that_lose_and_leaves_the_costly_ones(fragile, quantize):
    content, samples = fragile
    assert sqnr(content, quantize(content, samples, *INT8, *FLOAT_EDGES), samples) < 22
    raised = quantize(content, samples, *INT8, *FLOAT_EDGES, "--min-sqnr=28")
    assert sqnr(content, raised, samples) > 27.5
    types = {tensor["name"]: tensor["dtype"] for tensor in litert(raised).get_tensor_details()}
    assert types["sum"] != np.int8
    assert types["t0_0"] == np.int8


def test_min_sqnr_says_when_nothing_reaches_it(fragile, hone_cli, tmp_path):
    np.save(tmp_path / "x.npy", fragile[1])
    done = hone_cli(
        "quantize",
        tmp_path / "model.tflite",
        tmp_path / "q.tflite",
        "--data",
        tmp_path / "x.npy",
        *INT8,
        "--min-sqnr=90",
    )
    assert done.returncode == 1
    assert "no choice of precisions reaches 90 dB" in done.stderr
    assert not (tmp_path / "q.tflite").exists()


def test_min_sqnr_ignores_a_scale_that_was_left_on_floats(quantize):
    rng = np.random.default_rng(0)
    net = Net()
    content = net.finish(net.dense(net.input([1, 8], np.float32, Scale(0.5)), rng.standard_normal((8, 8)), np.zeros(8)))
    samples = rng.standard_normal((64, 8)).astype(np.float32)
    assert operators(quantize(content, samples, *INT8, "--min-sqnr=20")) == ["FULLY_CONNECTED"]


def test_resnet8_agrees_with_its_float_model(shared, quantize):
    content = (shared / "models/tflite/resnet8_cifar_f32.tflite").read_bytes()
    seen, unseen = (np.load(shared / f"data/cifar10_{part}.npy").astype(np.float32) for part in ("calibration", "test"))
    quantised = quantize(content, seen)
    assert sqnr(content, quantised, unseen) >= 22
    assert np.mean(answers(quantised, unseen).argmax(-1) == answers(content, unseen).argmax(-1)) >= 0.97


def test_wake_words_loses_little_with_one_scale_a_layer(shared, quantize):
    rng = np.random.default_rng(0)
    photographs = [Image.open(shared / "data" / name).convert("RGB") for name in ("parrot.jpg", "cat.bmp")]
    crops = []
    for index in range(600):
        photograph = photographs[index % 2]
        side = min(photograph.size) * rng.uniform(0.3, 0.9)
        left, top = rng.uniform(0, np.array(photograph.size) - side)
        crops.append(photograph.resize((96, 96), box=(left, top, left + side, top + side)))
    seen, unseen = np.split(np.array(crops, np.float32) / 255, [200])
    content = (shared / "models/tflite/wake_words_96_f32.tflite").read_bytes()
    by_channel, by_layer = (
        sqnr(content, quantize(content, seen, f"--type={type}"), unseen) for type in ("int8", "uint8")
    )
    assert by_layer > by_channel - 3
