"""Sizes, ids, angles, grids, boxes and masks are never rounded: not by Hone's choice, and not by a named scheme."""

import numpy as np
import pytest
from onnx import TensorProto

from onnx_nets import OnnxNet
from quantizer_cases import try_quantizing

RNG = np.random.default_rng(0)
DENSE, TABLE, FILTER = RNG.normal(0, 0.25, (16, 16)), RNG.normal(0, 1, (3000, 16)), RNG.normal(0, 0.2, (3, 3, 3, 3))
SCHEMES = {
    "chosen": {},
    "int8": {"type": "int8"},
    "int16": {"type": "int16"},
    "uint8 edges": {"input_type": "uint8", "output_type": "float32"},
    "no data": {"count": 0},
    "float16": {"weights": "float16"},
}


@pytest.fixture(params=SCHEMES)
def attempt(request, tmp_path):
    return lambda model, draw, **options: try_quantizing(model, draw, tmp_path, **SCHEMES[request.param], **options)


def features(rng):
    return rng.normal(0, 1, (1, 8, 16))


def padding(rng):
    return np.arange(8)[None] >= rng.integers(2, 9)


def test_a_size_that_is_computed_in_floats_holds_at_other_sizes(attempt):
    net = OnnxNet()
    x = net.Conv(net.input("x", [1, 3, "h", "w"]), FILTER, pads=[1] * 4)
    end = net.Floor(net.Mul(net.Cast(net.Shape(x, start=3), to=TensorProto.FLOAT), 0.75))
    y = net.Slice(x, np.array([0]), net.Cast(end, to=TensorProto.INT64), np.array([3]))
    outcome = attempt(
        net.model(y),
        lambda rng: [rng.normal(0, 1, (1, 3, 8, 8))],
        draw_unseen=lambda rng: [rng.normal(0, 1, (1, 3, 22, 38))],
    )
    assert outcome.actual[0].shape[-2:] == (22, 28)
    assert outcome.decibels() > 25


def test_ids_in_a_float_input_pick_their_rows(attempt):
    net = OnnxNet()
    rows = net.Gather(TABLE, net.Cast(net.input("ids", [1, 8]), to=TensorProto.INT64))
    outcome = attempt(net.model(net.MatMul(rows, DENSE)), lambda rng: [rng.integers(0, 3000, (1, 8)) * 1.0])
    assert outcome.decibels() > 25


@pytest.mark.parametrize("source", ["cast", "table"])
def test_class_numbers_beside_scores_stay_whole(attempt, source):
    net = OnnxNet()
    scores = net.Sigmoid(net.MatMul(net.input("x", [1, 8, 16]), DENSE))
    ids = net.input("ids", [1, 8, 1], np.int64)
    numbers = net.Cast(ids, to=TensorProto.FLOAT) if source == "cast" else net.Gather(np.arange(3000.0) * 7, ids)
    y = net.Concat(scores, net.Add(numbers, 1.0), axis=2)
    outcome = attempt(net.model(y), lambda rng: [features(rng), rng.integers(0, 3000, (1, 8, 1))])
    np.testing.assert_array_equal(outcome.actual[0][..., 16], outcome.expected[0][..., 16])
    assert outcome.decibels(part=np.s_[..., :16]) > 25


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
@pytest.mark.parametrize("spelling", ["Mul", "MatMul"])
def test_angles_hold_at_positions_past_the_samples(attempt, dtype, spelling):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 8, 16]), np.tile(DENSE, 4))
    positions = net.Cast(net.input("positions", [1, 8, 1], dtype), to=TensorProto.FLOAT)
    angles = getattr(net, spelling)(positions, 1e4 ** -np.linspace(0.01, 1, 64)[None])
    model = net.model(net.Mul(x, net.Cos(angles)))

    def draw(last):
        return lambda rng: [features(rng), rng.integers(0, last, (1, 8, 1)).astype(dtype)]

    assert attempt(model, draw(100), draw_unseen=draw(8000)).decibels() > 25


def test_a_sampling_grid_keeps_its_fractions(attempt):
    net = OnnxNet()
    image = net.Conv(net.input("x", [1, 3, 64, 64]), FILTER, pads=[1] * 4)
    y = net.GridSample(image, net.Mul(net.input("grid", [1, 8, 8, 2]), 0.9))
    outcome = attempt(net.model(y), lambda rng: [rng.normal(0, 1, (1, 3, 64, 64)), rng.uniform(-1, 1, (1, 8, 8, 2))])
    assert outcome.decibels() > 25


def test_boxes_that_are_moved_apart_by_class_are_suppressed_as_in_float(attempt):
    net = OnnxNet()
    boxes = net.Add(net.input("boxes", [1, 12, 4]), net.Mul(net.input("classes", [1, 12, 1]), 7680.0))
    kept = net.NonMaxSuppression(boxes, np.linspace(1, 0.1, 12)[None, None], np.array([4]), np.array([0.3]))

    def draw(rng):
        corners = rng.uniform(0, 12, (1, 12, 2))
        return [np.concatenate([corners, corners + 10], 2), rng.integers(0, 4, (1, 12, 1)) * 1.0]

    outcome = attempt(net.model(kept), draw)
    np.testing.assert_array_equal(outcome.actual[0], outcome.expected[0])


@pytest.mark.parametrize("fill", [-1e4, -1e9, -np.inf])
@pytest.mark.parametrize("reader", ["ReduceMax", "ReduceMin", "ReduceLogSumExp", "Sigmoid", "Softmax"])
def test_a_mask_leaves_the_values_beside_it_their_steps(attempt, fill, reader):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 8, 16]), DENSE)
    hidden = net.Unsqueeze(net.input("padding", [1, 8], bool), np.array([2]))
    masked = net.Transpose(net.Where(hidden, -fill if reader == "ReduceMin" else fill, x), perm=[0, 2, 1])
    y = getattr(net, reader)(masked, *([np.array([2])] if "Reduce" in reader else []))
    assert attempt(net.model(y), lambda rng: [features(rng), padding(rng)]).decibels() > 22


def test_a_mask_works_even_if_no_sample_had_padding(attempt):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 8, 16]), DENSE)
    y = net.ReduceMax(net.Add(x, net.Mul(net.input("padding", [1, 8, 1]), -1e4)), np.array([1]))
    outcome = attempt(
        net.model(y),
        lambda rng: [features(rng), np.zeros((1, 8, 1))],
        draw_unseen=lambda rng: [features(rng), padding(rng)[..., None] * 1.0],
    )
    assert outcome.decibels() > 20


@pytest.mark.parametrize("spelling", ["subtracted", "logarithm", "input"])
def test_an_attention_mask_works_even_if_no_sample_had_padding(attempt, spelling):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 8, 16]), DENSE / 2)
    scores, mask = net.MatMul(x, net.Transpose(x, perm=[0, 2, 1])), net.input("mask", [1, 1, 8])
    if spelling == "subtracted":
        scores, kept, hidden = net.Sub(scores, net.Mul(mask, 1e4)), 0.0, 1.0
    elif spelling == "logarithm":
        scores, kept, hidden = net.Add(scores, net.Log(mask)), 1.0, 0.0
    else:
        scores, kept, hidden = net.Add(scores, mask), 0.0, -1e4
    outcome = attempt(
        net.model(net.MatMul(net.Softmax(scores), x)),
        lambda rng: [features(rng), np.full((1, 1, 8), kept)],
        draw_unseen=lambda rng: [features(rng), np.where(padding(rng), hidden, kept)[None]],
    )
    assert outcome.decibels() > 20


def test_boxes_that_are_scaled_by_the_picture_hold_for_a_larger_one(tmp_path):
    net = OnnxNet()
    x = net.Conv(net.input("x", [1, 3, "h", "w"]), FILTER, pads=[1] * 4)
    boxes = net.Sigmoid(net.Flatten(net.GlobalMaxPool(x)))
    model = net.model(net.Mul(boxes, net.Cast(net.Shape(x, start=3), to=TensorProto.FLOAT)))
    outcome = try_quantizing(
        model,
        lambda rng: [rng.normal(0, 1, (1, 3, 16, 16))],
        tmp_path,
        draw_unseen=lambda rng: [rng.normal(0, 1, (1, 3, 16, 64))],
    )
    assert outcome.decibels() > 25


def test_a_mean_over_a_sentence_holds_for_a_longer_one(tmp_path):
    net = OnnxNet()
    x = net.Sigmoid(net.MatMul(net.input("x", [1, 64, 16]), DENSE))
    kept = net.Cast(net.input("kept", [1, 64, 1], np.int64), to=TensorProto.FLOAT)
    model = net.model(net.Div(net.ReduceSum(net.Mul(x, kept), np.array([1])), net.ReduceSum(kept, np.array([1]))))

    def draw(length):
        return lambda rng: [rng.normal(0, 1, (1, 64, 16)), (np.arange(64) < length).astype(np.int64)[None, :, None]]

    assert try_quantizing(model, draw(8), tmp_path, draw_unseen=draw(60)).decibels() > 25


def test_ids_that_an_input_passes_on_to_an_output_stay_whole(tmp_path):
    net = OnnxNet()
    y = net.Concat(net.Mul(net.MatMul(net.input("x", [1, 8, 16]), DENSE), 60.0), net.input("ids", [1, 8, 1]), axis=2)
    outcome = try_quantizing(net.model(y), lambda rng: [features(rng), rng.integers(0, 300, (1, 8, 1)) * 1.0], tmp_path)
    np.testing.assert_array_equal(outcome.actual[0][..., 16], outcome.expected[0][..., 16])


def test_the_faint_bins_of_a_spectrum_reach_its_logarithm(tmp_path):
    net, turns = OnnxNet(), np.outer(np.arange(64), np.arange(1, 17)) * 2 * np.pi / 64
    sound = net.input("sound", [1, 8, 64])
    real, imaginary = net.MatMul(sound, np.cos(turns)), net.MatMul(sound, np.sin(turns))
    levels = net.Log(net.Add(net.Add(net.Mul(real, real), net.Mul(imaginary, imaginary)), 1e-9))

    def draw(loudness):
        return lambda rng: [loudness * (np.cos(turns[:, 3]) + rng.normal(0, 1e-3, (1, 8, 64)))]

    model = net.model(net.MatMul(levels, DENSE))
    assert try_quantizing(model, draw(1), tmp_path, draw_unseen=draw(0.3)).decibels() > 25


def test_angles_of_a_wide_fourier_layer_keep_their_weights(attempt):
    net = OnnxNet()
    model = net.model(net.Sin(net.MatMul(net.input("x", [1, 8, 16]), np.tile(DENSE, 4) * 200)))
    assert attempt(model, lambda rng: [features(rng)]).decibels() > 25


def test_an_infinity_in_an_output_stays_one(attempt):
    net = OnnxNet()
    y = net.Where(net.input("banned", [1, 8, 1], bool), -np.inf, net.MatMul(net.input("x", [1, 8, 16]), DENSE))
    outcome = attempt(net.model(y), lambda rng: [padding(rng)[..., None], features(rng)])
    is_banned = np.isinf(outcome.expected[0])
    assert is_banned.any() and (outcome.actual[0][is_banned] == -np.inf).all()
    assert outcome.decibels(part=~is_banned) > 25


def test_an_input_may_be_a_mask_of_infinities(attempt):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 8, 16]), DENSE / 2)
    shares = net.Softmax(net.Add(net.MatMul(x, net.Transpose(x, perm=[0, 2, 1])), net.input("mask", [1, 1, 8])))
    model = net.model(net.MatMul(shares, x))
    assert attempt(model, lambda rng: [features(rng), np.where(padding(rng), -np.inf, 0)[None]]).decibels() > 22


def test_a_position_is_compared_with_a_length_as_it_is(attempt):
    net = OnnxNet()
    x = net.MatMul(net.input("x", [1, 600, 1]), DENSE[:1])
    y = net.Where(net.Less(np.arange(600.0)[:, None], net.input("length", [1])), x, 0.0)
    outcome = attempt(net.model(y), lambda rng: [rng.uniform(1, 2, (1, 600, 1)), rng.integers(1, 600, 1) * 1.0])
    np.testing.assert_array_equal(outcome.actual[0].any(-1), outcome.expected[0].any(-1))


def test_a_count_in_floats_holds_inside_a_loop(attempt):
    body = OnnxNet(prefix="body")
    body.input("step", [], np.int64)
    going, count = body.Identity(body.input("going", [], bool)), body.Add(body.input("count", [1]), 7.0)
    net = OnnxNet()
    last = net.Loop(net.input("steps", [], np.int64), np.array(True), np.zeros(1), body=body.graph(going, count))
    model = net.model(net.MatMul(net.Gather(TABLE, net.Cast(last, to=TensorProto.INT64)), DENSE))
    assert attempt(model, lambda rng: [np.array(rng.integers(1, 400))]).decibels() > 20
