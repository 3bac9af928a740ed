"""Seeded ONNX layers, with fixed and with open sizes, against ONNX Runtime: in Hone, and as written in LiteRT."""

import numpy as np
import pytest

from onnx_nets import OnnxNet, assert_like_onnxruntime
from oracles import DRAWS


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def window(rng, axes, dilates=True):
    taps = rng.integers(1, 4, axes)
    attributes = {"kernel_shape": taps.tolist(), "strides": rng.integers(1, 4, axes).tolist()}
    if rng.random() < 0.25:
        attributes["strides"] = np.minimum(attributes["strides"], taps).tolist()
        return {**attributes, "auto_pad": str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))}
    if dilates and rng.random() < 0.3:
        attributes["dilations"] = rng.integers(1, 3, axes).tolist()
    return {**attributes, "pads": rng.integers(0, np.tile(taps, 2)).tolist()}


def convolution(net, rng, x, axes):
    attributes, group = window(rng, axes), int(rng.choice([1, 2, 4]))
    weights = floats(rng, 8, 4 // group, *attributes["kernel_shape"])
    return net.Conv(x, weights, *[floats(rng, 8)][: rng.integers(2)], group=group, **attributes)


def transposed_convolution(net, rng, x, axes):
    attributes, group = window(rng, axes), int(rng.choice([1, 1, 2]))
    if "pads" in attributes:
        attributes["output_padding"] = rng.integers(0, attributes["strides"]).tolist()
    weights = floats(rng, 4, 3, *attributes["kernel_shape"])
    return net.ConvTranspose(x, weights, floats(rng, 3 * group), group=group, **attributes)


def max_pool(net, rng, x, axes):
    attributes = window(rng, axes)
    return net.MaxPool(x, ceil_mode=int("pads" in attributes and rng.integers(2)), **attributes)


def average_pool(net, rng, x, axes):
    attributes = window(rng, axes, dilates=False)
    ceil_mode = int("pads" in attributes and rng.integers(2))
    return net.AveragePool(x, ceil_mode=ceil_mode, count_include_pad=int(rng.integers(2)), **attributes)


def resize(net, rng, x, axes):
    scales = [1, 1, *rng.choice([2, 2, 2, 3, 0.5, 1.5], axes)]
    return net.Resize(
        x,
        "",
        np.float32(scales),
        mode=str(rng.choice(["nearest", "linear"])),
        coordinate_transformation_mode=str(rng.choice(["half_pixel", "asymmetric", "pytorch_half_pixel"])),
        nearest_mode=str(rng.choice(["floor", "round_prefer_floor", "round_prefer_ceil"])),
    )


def pad(net, rng, x, axes):
    cells = [0, 0, *rng.integers(0, 4, axes), 0, 0, *rng.integers(0, 4, axes)]
    return net.Pad(x, np.int64(cells), np.float32(0.5), mode=str(rng.choice(["constant", "reflect", "edge"])))


def normalization(net, rng, x, axes):
    if rng.integers(2):
        return net.InstanceNormalization(x, floats(rng, 4), floats(rng, 4))
    return net.Softmax(net.BatchNormalization(x, *floats(rng, 3, 4), floats(rng, 4) ** 2 + 0.1), axis=1)


def reshaping(net, rng, x, axes):
    flat = net.Flatten(net.Slice(x, [1], [-1], [-1], [int(rng.integers(1, 3))]), axis=int(rng.integers(axes + 2)))
    return net.Reshape(flat, net.Concat(net.Shape(x, end=1), [-1], axis=0))


LAYERS = [convolution, transposed_convolution, max_pool, average_pool, resize, pad, normalization, reshaping]


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_with_fixed_and_open_sizes(layer, axes, tmp_path):
    opened = 0
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        is_open = seed % 2 == 1
        inputs = [floats(rng, rng.integers(1, 3), 4, *rng.integers(6, 11, axes)) for _ in range(2 if is_open else 1)]
        net = OnnxNet(19)
        x = net.input("x", ["n", 4, *"dhw"[:axes]] if is_open else inputs[0].shape)
        try:
            assert_like_onnxruntime(net.model(layer(net, rng, x, axes)), tmp_path, *([x] for x in inputs))
            opened += is_open
        except ValueError as error:
            assert is_open and "fixed input shapes" in str(error), seed
    assert opened > 0 or layer is resize


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_recurrent_layers(kind, tmp_path):
    gates, states = {"LSTM": (4, 2), "GRU": (3, 1), "RNN": (1, 1)}[kind]
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
        sides, steps, batch = 1 + (direction == "bidirectional"), int(rng.choice([1, 3, 12])), 2
        attributes = {"linear_before_reset": int(rng.integers(2))} if kind == "GRU" else {}
        if rng.random() < 0.3:
            attributes["clip"] = 0.7
        net = OnnxNet()
        is_open = seed % 2 == 1
        operands = [net.input("x", ["t", "n", 3] if is_open else [steps, batch, 3])]
        operands += [floats(rng, sides, 5 * gates, depth) / 2 for depth in (3, 5)]
        operands += [floats(rng, sides, 10 * gates) if rng.integers(2) else "", ""]
        inputs = [floats(rng, steps, batch, 3)]
        if rng.integers(2):
            operands[-1] = net.input("lengths", ["n" if is_open else batch], np.int32)
            inputs.append(rng.integers(1, steps + 1, batch, np.int32))
        for state in range(states * rng.integers(2)):
            operands.append(net.input(f"state{state}", [sides, "n" if is_open else batch, 5]))
            inputs.append(floats(rng, sides, batch, 5))
        if len(operands) == 7 and rng.integers(2):
            operands.append(floats(rng, sides, 15))
        outputs = getattr(net, kind)(*operands, outputs=1 + states, hidden_size=5, direction=direction, **attributes)
        operators = assert_like_onnxruntime(net.model(*outputs), tmp_path, inputs)
        assert ("WHILE" in operators) == (is_open or steps == 12)


def width_of(net, x):
    return net.Shape(x, start=2, end=3)


ON_OPEN_SIZES = {
    "resize_channels_last": lambda net, x: net.Resize(x, "", "", [1, 8, 8, 3], mode="linear"),
    "resize_by_sizes": lambda net, x: net.Resize(x, "", "", net.Mul(net.Shape(x), [1, 2, 2, 1]), mode="linear"),
    "slice_to_the_largest_end": lambda net, x: net.Slice(
        x, [0], net.Where(net.Less([5], width_of(net, x)), [2**63 - 1], [2]), [2]
    ),
    "slice_backwards": lambda net, x: net.Slice(x, [-4], [1 - 2**63], [2], [-1]),
    "range_that_may_be_empty": lambda net, x: net.Concat(
        [7], net.Range(0, net.Squeeze(net.Sub(width_of(net, x), [3])), 1), axis=0
    ),
    "pad_or_crop": lambda net, x: net.Pad(x, net.Concat([0] * 6, net.Sub([5], width_of(net, x)), [0], axis=0)),
    "unsigned_abs_and_fmod": lambda net, x: net.Mod(net.Abs(net.Cast(net.Mul(x, 250.0), to=2)), np.uint8(7), fmod=1),
}


@pytest.mark.parametrize("name", ON_OPEN_SIZES)
def test_arithmetic_on_open_sizes(name, tmp_path):
    net = OnnxNet()
    model = net.model(ON_OPEN_SIZES[name](net, net.input("x", [1, "h", "w", 3])))
    rng = np.random.default_rng(0)
    assert_like_onnxruntime(model, tmp_path, *([rng.random((1, 4, width, 3), np.float32)] for width in (2, 7)))


def test_if_reads_values_of_the_graphs_around_it(tmp_path):
    net = OnnxNet()
    x, first, second = net.input("x", ["n", 3]), net.input("first", [], bool), net.input("second", [1], bool)
    doubled = net.Mul(x, 2.0)
    outer, squares, same, other = (OnnxNet(prefix=prefix) for prefix in "abcd")
    inner = outer.If(
        second, then_branch=squares.graph(squares.Mul(doubled, x)), else_branch=same.graph(same.Identity(x))
    )
    result = net.If(first, then_branch=outer.graph(inner), else_branch=other.graph(other.Concat(x, doubled, axis=0)))
    x = floats(np.random.default_rng(0), 2, 3)
    feeds = [[x, np.array(a), np.array([b])] for a in (True, False) for b in (True, False)]
    assert assert_like_onnxruntime(net.model(net.Neg(result)), tmp_path, *feeds)["IF"] == 2


@pytest.mark.parametrize("turns", [0, 3, 20, "open"])
@pytest.mark.parametrize("stops_early", [False, True])
def test_loop_carries_and_collects(turns, stops_early, tmp_path):
    net, body = OnnxNet(), OnnxNet(prefix="b")
    x, count = net.input("x", [2]), net.input("count", [], np.int64)
    turn, goes_on, total = body.input("i", [], np.int64), body.input("go", [], bool), body.input("total", [2])
    grown = body.Add(total, body.Mul(x, body.Cast(turn, to=1)))
    condition = body.Less(body.ReduceSum(grown, keepdims=0), 40.0) if stops_early else body.Identity(goes_on)
    graph = body.graph(condition, grown, body.Neg(grown))
    outputs = net.Loop(count if turns == "open" else np.int64(turns), np.array(True), x, body=graph, outputs=2)
    feeds = [[np.float32([1, 2]), np.array(count)] for count in (1, 11)]
    assert_like_onnxruntime(net.model(*outputs[: 1 if turns == 0 else 2]), tmp_path, *feeds)


@pytest.mark.parametrize(
    "equation",
    [
        "bqd,bkd->bqk",
        "bqd,bkd",
        "bii->b",
        "...qd,...kd->...kq",
        "abc,abd,abe->ace",
        "abc->ca",
        "abc,abc->",
        "abc,def->af",
    ],
)
def test_einsum(equation, tmp_path):
    net = OnnxNet()
    names = [net.input(f"x{index}", ["n", 3, 3]) for index in range(equation.count(",") + 1)]
    inputs = list(floats(np.random.default_rng(0), len(names), 2, 3, 3))
    assert_like_onnxruntime(net.model(net.Einsum(*names, equation=equation)), tmp_path, inputs)
