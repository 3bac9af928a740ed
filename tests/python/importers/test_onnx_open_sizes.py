"""Warping, signals, sequences and wide arithmetic on open sizes, in Hone and as written; ONNX's suite fixes them."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import hone
from onnx_nets import OnnxNet, assert_like_onnxruntime, run_onnx, run_onnxruntime, to_tflite
from oracles import assert_agree, litert, run_at_sizes

RNG = np.random.default_rng(0)
IMAGES = [[np.float32(RNG.normal(size=(1, 2, *sides)))] for sides in [(6, 8), (11, 7), (3, 13)]]
OPEN_IMAGE = [1, 2, "height", "width"]


def normal(*shape):
    return np.float32(RNG.normal(size=shape))


@pytest.mark.parametrize("scale", [0.6, 2.0, 1.7])
@pytest.mark.parametrize("places", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(mode, places, scale, tmp_path):
    net = OnnxNet(19)
    y = net.Resize(
        net.input("x", OPEN_IMAGE), "", [1, 1, scale, scale], mode=mode, coordinate_transformation_mode=places
    )
    assert_like_onnxruntime(net.model(y), tmp_path, *IMAGES[:2])


def test_pytorchs_resize_to_a_single_cell_takes_the_first(tmp_path):
    net = OnnxNet(19)
    x, sizes = net.input("x", OPEN_IMAGE), net.Concat([1, 2], net.input("sides", [2], np.int64), axis=0)
    y = net.Resize(x, "", "", sizes, mode="linear", coordinate_transformation_mode="pytorch_half_pixel")
    assert_like_onnxruntime(net.model(y), tmp_path, *([*IMAGES[0], np.int64(sides)] for sides in [(3, 1), (4, 5)]))


def test_both_directions_of_an_lstm_whose_length_depends_on_data(tmp_path):
    net = OnnxNet()
    rows = net.Compress(net.input("x", ["length", 1, 3]), net.input("wanted", ["length"], bool), axis=0)
    y = net.LSTM(rows, normal(2, 16, 3), normal(2, 16, 4), hidden_size=4, direction="bidirectional")
    assert_like_onnxruntime(net.model(y), tmp_path, [normal(5, 1, 3), np.array([1, 0, 1, 1, 0], bool)])


def test_a_scatter_may_have_nothing_to_write(tmp_path):
    net = OnnxNet()
    x = net.input("x", ["rows", 3])
    places = net.Transpose(net.NonZero(net.Greater(x, 5.0)))
    y = net.ScatterND(x, places, net.Neg(net.GatherND(x, places)))
    assert_like_onnxruntime(net.model(y), tmp_path, [normal(4, 3) * 9], [normal(2, 3)])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_with_antialiasing(mode, tmp_path):
    net = OnnxNet(19)
    y = net.Resize(net.input("x", OPEN_IMAGE), "", "", [1, 2, 3, 4], mode=mode, antialias=1)
    assert_like_onnxruntime(net.model(y), tmp_path, *IMAGES)


@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(mode, border, tmp_path):
    net = OnnxNet(20)
    grid = np.float32(RNG.uniform(-1, 1, (1, 4, 5, 2)) * (1 if mode == "cubic" else 1.6))
    y = net.GridSample(net.input("x", OPEN_IMAGE), grid, mode=mode, padding_mode=border)
    assert_like_onnxruntime(net.model(y), tmp_path, *IMAGES)


@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_of_any_number_of_boxes(ratio, tmp_path):
    net = OnnxNet()
    inputs = net.input("x", OPEN_IMAGE), net.input("boxes", ["count", 4]), net.input("of", ["count"], np.int64)
    y = net.RoiAlign(*inputs, output_height=2, output_width=3, sampling_ratio=ratio, spatial_scale=0.5)
    feeds = [
        [*image, np.float32(np.sort(RNG.uniform(-2, 18, (count, 2, 2)), 1).reshape(-1, 4)), np.zeros(count, np.int64)]
        for image, count in zip(IMAGES, [1, 5, 3], strict=True)
    ]
    assert_like_onnxruntime(net.model(y), tmp_path, *feeds)


def test_unpooling_by_a_pools_indices(tmp_path):
    net, window = OnnxNet(), {"kernel_shape": [2, 2], "strides": [2, 2]}
    values, places = net.MaxPool(net.input("x", OPEN_IMAGE), outputs=2, **window)
    y = net.MaxUnpool(values, places, **window)
    assert_like_onnxruntime(net.model(y, places), tmp_path, [normal(1, 2, 6, 8)], [normal(1, 2, 2, 4)])


@pytest.mark.parametrize("length", [30, 400, 1200, 2048, 1031])
def test_a_spectrum_and_its_inverse(length, tmp_path):
    net = OnnxNet(20)
    spectrum = net.STFT(net.input("x", [1, "samples", 1]), np.int64(100), np.hanning(length), np.int64(length))
    back = net.DFT(spectrum, np.int64(length), np.int64(2), inverse=1, onesided=1)
    content = to_tflite(net.model(spectrum, back), tmp_path)
    for samples in (length, length + 350):
        x = normal(1, samples, 1)
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::100] * np.hanning(length)
        bins = np.fft.rfft(frames)
        expected = [np.float32(np.stack([bins.real, bins.imag], -1)), np.float32(frames[..., None])]
        for interpreter in hone.Interpreter(model_content=content), litert(content, "builtin"):
            assert_agree(run_at_sizes(interpreter, [x]), expected)


def test_a_negative_real_bin_has_the_phase_that_pytorch_gives():
    net = OnnxNet(20)
    model = net.model(net.STFT(net.input("x", [1, "samples", 1]), np.int64(5), np.hanning(20), np.int64(20)))
    real, imaginary = run_onnx(model, normal(1, 200, 1))[0][0, :, [0, 10]].T
    np.testing.assert_array_equal(imaginary > 0, real < 0)


def test_a_sequence_grows_in_a_loop(tmp_path):
    body = OnnxNet(prefix="body")
    step, going = body.input("step", [], np.int64), body.input("going", [], bool)
    body.inputs.append(helper.make_tensor_sequence_value_info("rows", TensorProto.FLOAT, [3]))
    longer = body.SequenceInsert("rows", body.Mul(body.Gather("x", step), 2.0))
    net = OnnxNet()
    count = net.Gather(net.Shape(net.input("x", ["count", 3])), 0)
    rows = net.Loop(count, np.array(True), net.SequenceEmpty(), body=body.graph(body.Identity(going), longer))
    outputs = net.ConcatFromSequence(rows, axis=1, new_axis=1), net.SequenceAt(rows, -1), net.SequenceLength(rows)
    assert_like_onnxruntime(net.model(*outputs), tmp_path, [normal(1, 3)], [normal(4, 3)])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint32, np.int64])
def test_bitwise_operators(dtype, tmp_path):
    net, limits = OnnxNet(), np.iinfo(dtype)
    x, y = (net.input(name, ["count"], dtype) for name in "xy")
    model = net.model(net.BitwiseAnd(x, y), net.BitwiseOr(x, y), net.BitwiseXor(x, y), net.BitwiseNot(x))
    assert_like_onnxruntime(model, tmp_path, list(RNG.integers(limits.min, limits.max, (2, 50), dtype, True)))


def test_int64_arithmetic_keeps_all_its_bits():
    net = OnnxNet()
    x, y = (net.input(name, ["count"], np.int64) for name in "xy")
    model = net.model(net.Div(x, y), net.Mod(x, y), net.Abs(x), net.ArgMax(x), net.CumSum(y, 0), net.Max(x, y))
    feed = [RNG.integers(-(2**62), 2**62, 40), RNG.integers(1, 2**40, 40)]
    assert_agree(run_onnx(model, *feed), run_onnxruntime(model, feed))


def test_doubles_keep_their_digits_or_are_narrowed_on_request(tmp_path):
    net = OnnxNet()
    gap = net.Sub(net.input("now", [2], np.float64), net.input("then", [2], np.float64))
    model = net.model(net.Cast(net.Sqrt(gap), to=TensorProto.FLOAT))
    assert run_onnx(model, np.array([1.7e9 + 4, 25]), np.array([1.7e9, 16]))[0].tolist() == [2, 3]
    with pytest.raises(RuntimeError, match=r"SUB.*FLOAT64.*narrow_doubles="):
        to_tflite(model, tmp_path)
    hone.convert(model.SerializeToString(), tmp_path / "narrow.tflite", narrow_doubles=True)
    narrow = litert((tmp_path / "narrow.tflite").read_bytes())
    assert run_at_sizes(narrow, [np.array([5.0, 25]), np.array([1.0, 16])])[0].tolist() == [2, 3]
