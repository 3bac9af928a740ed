"""TensorFlow's operators, imported one at a time: held to NumPy, in Hone and in LiteRT."""

import itertools
import math

import numpy as np
import pytest

from commands import succeeded, write
from graph_defs import Graph
from oracles import assert_agree, litert, run, run_hone

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(-0.9, 0.9, shape).astype(np.float32)


X, Y, ROW, IMAGE, FILTER = floats(3, 4), floats(3, 4), floats(4), floats(2, 7, 6, 4), floats(3, 2, 4, 5)
POSITIVE, SOME_ZERO = abs(X) + 0.1, np.where(Y > 0, Y, 0).astype(np.float32)
INDICES, SIGNED, VOLUME = np.int32([2, 0, 2]), np.int32([-7, 7, -8, 5]), floats(1, 5, 4, 3, 2)
ONES, NCHW = [1, 1, 1, 1], (0, 3, 1, 2)


def windows(x, size, strides, cells, dilations=None, fill=0.0):
    """[batch, positions..., window..., channels]"""
    dilations = dilations or [1] * len(size)
    x = np.pad(x, [(0, 0), *cells, (0, 0)], constant_values=fill)
    reach = [(k - 1) * d + 1 for k, d in zip(size, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(1, x.ndim - 1)))
    steps = [slice(None, None, step) for step in (1, *strides, 1, *dilations)]
    return np.moveaxis(view[tuple(steps)], x.ndim - 1, -1)


def convolve(x, weights, strides, cells, dilations=None):
    return np.tensordot(windows(x, weights.shape[:-2], strides, cells, dilations), weights, weights.ndim - 1)


def convolve_back(y, weights, shape, *window):
    """The transpose of convolve(), from its matrix."""
    basis = np.eye(math.prod(shape), dtype=np.float32).reshape(-1, *shape[1:])
    return (convolve(basis, weights, *window).reshape(len(basis), -1) @ y.ravel()).reshape(shape)


def fake_quantized(x, low, high, least, most):
    scale = np.float32(high - low) / (most - least)
    zero = np.round(least - low / scale)
    return (np.clip(np.round(x / scale) + zero, least, most) - zero) * scale


def case(operator, inputs, expected, fed=1, **attributes):
    """The first `fed` inputs come in the run, and the others are constants."""
    return pytest.param(operator, inputs, expected, fed, attributes, id=operator)


UNARY = {
    "Acos": np.arccos, "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan, "Atanh": np.arctanh, "Cosh": np.cosh,
    "Expm1": np.expm1, "Log1p": np.log1p, "Reciprocal": np.reciprocal, "Sinh": np.sinh, "Tan": np.tan,
    "Softsign": lambda x: x / (1 + abs(x)), "Softplus": lambda x: np.logaddexp(x, 0), "OnesLike": np.ones_like,
    "Selu": lambda x: 1.050701 * np.where(x > 0, x, 1.6732632 * np.expm1(x)), "L2Loss": lambda x: (x * x).sum() / 2,
    "LeakyRelu": lambda x: np.maximum(x, x / 5), "Erfc": np.vectorize(math.erfc), "Size": lambda x: np.int32(x.size),
}  # fmt: skip
SPECIAL = np.float32([1, np.nan, -np.inf])
SAME_2 = [(1, 1), (0, 0)]
SMALL, BOXES = floats(1, 3, 3, 5), np.float32([[0, 0, 2, 2], [0, 0, 1, 2], [0, 0, 2, 1.5], [5, 5, 6, 6]])
CASES = [
    *(case(name, [X], function(X)) for name, function in UNARY.items()),
    case("Acosh", [POSITIVE + 1], np.arccosh(POSITIVE + 1)),
    case("IsNan", [SPECIAL], np.isnan(SPECIAL)),
    case("IsFinite", [SPECIAL], np.isfinite(SPECIAL)),
    case("Round", [np.float32([0.5, 1.5, -2.5])], [0.0, 2, -2]),
    case("Atan2", [X, ROW], np.arctan2(X, ROW), 2),
    case("DivNoNan", [X, SOME_ZERO], np.divide(X, SOME_ZERO, out=np.zeros_like(X), where=Y > 0), 2),
    case("Xlogy", [SOME_ZERO, SOME_ZERO], SOME_ZERO * np.log(abs(Y)), 2),
    case("Div", [SIGNED, 2], np.int32([-3, 3, -4, 2])),
    case("FloorDiv", [SIGNED, 2], SIGNED // 2),
    case("TruncateMod", [SIGNED, -3], np.fmod(SIGNED, -3)),
    case("AddN", [X, Y, X], 2 * X + Y, 2),
    case("Select", [X[:, 0] > 0, X, Y], np.where(X[:, :1] > 0, X, Y), 3),
    case("Mean", [IMAGE, [-2, 1]], IMAGE.mean((1, 2), keepdims=True), keep_dims=True),
    case("ArgMax", [X, -1], X.argmax(-1)),
    case("Cumsum", [X, 1], np.cumsum(X[:, ::-1], 1)[:, ::-1] - X, exclusive=True, reverse=True),
    case("MatMul", [X, Y], X.T @ Y, transpose_a=True),
    case("MatMul", [X, Y], X @ Y.T, transpose_b=True),
    case("BatchMatMulV2", [IMAGE, Y[None]], IMAGE @ Y.T, 2, adj_y=True),
    case("Einsum", [IMAGE, Y], np.einsum("abcd,ed->aeb", IMAGE, Y), equation="abcd,ed->aeb"),
    case("TopKV2", [X, 2], -np.sort(-X)[:, :2]),
    case("RFFT", [X, [8]], np.fft.rfft(X, 8).astype(np.complex64)),
    case(
        "StridedSlice",
        [IMAGE, [0, 5, 0, 0, -1], [0, 1, 0, 0, 0], [1, -2, 1, 1, 1]],
        IMAGE[:, 5:1:-2, None, ..., -1],
        begin_mask=1,
        end_mask=1,
        new_axis_mask=4,
        ellipsis_mask=8,
        shrink_axis_mask=16,
    ),
    case("StridedSlice", [X, np.int32([1]), [3], [1]], X[1:3], 2),
    case("Slice", [X, np.int32([1, 2]), [-1, 1]], X[1:, 2:3], 2),
    case("GatherV2", [X, INDICES[:, None], 1], X[range(3), INDICES][:, None], 2, batch_dims=-1),
    case("OneHot", [INDICES, 4, 5.0, 1.0], np.eye(4)[INDICES].T * 4 + 1, axis=0),
    case("Tile", [X, [2, 3]], np.tile(X, [2, 3])),
    case("PadV2", [X, [[1, 0], [0, 2]], 3.0], np.pad(X, [[1, 0], [0, 2]], constant_values=3)),
    case("MirrorPad", [X, [[1, 0], [0, 2]]], np.pad(X, [[1, 0], [0, 2]], "symmetric"), mode="SYMMETRIC"),
    case("Roll", [X, [1, -1], [0, 1]], np.roll(X, [1, -1], [0, 1])),
    case("MatrixBandPart", [X, 1, -1], np.triu(X, -1)),
    case("Squeeze", [X[None, :, None]], X),
    case("ConcatV2", [X, Y, -1], np.hstack([X, Y]), 2),
    case("SplitV", [X, [-1, 1], 1], X[:, :3]),
    case("Where", [X > 0], np.argwhere(X > 0)),
    case("TensorScatterUpdate", [X, INDICES[:, None], Y], np.stack([Y[1], X[1], Y[2]]), 3),
    case("TensorScatterAdd", [X, INDICES[:, None], Y], X + np.stack([Y[1], 0 * ROW, Y[0] + Y[2]]), 3),
    case("Conv2D", [IMAGE, FILTER], convolve(IMAGE, FILTER, (2, 2), SAME_2), strides=[1, 2, 2, 1], padding="SAME"),
    case(
        "Conv2D",
        [IMAGE.transpose(NCHW), FILTER],
        convolve(IMAGE, FILTER, (1, 1), [(2, 0), (1, 3)], (2, 1)).transpose(NCHW),
        strides=ONES,
        dilations=[1, 1, 2, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 0, 0, 2, 0, 1, 3],
        data_format="NCHW",
    ),
    case(
        "DepthwiseConv2dNative",
        [IMAGE, FILTER],
        np.einsum("nhwyxc,yxcm->nhwcm", windows(IMAGE, (3, 2), (1, 1), [(0, 0)] * 2), FILTER).reshape(2, 5, 5, 20),
        strides=ONES,
        padding="VALID",
    ),
    *(
        case(
            "Conv2DBackpropInput",
            [np.int32(shape), FILTER, SMALL],
            convolve_back(SMALL, FILTER, shape, strides, cells, dilations),
            3,
            strides=[1, *strides, 1],
            dilations=[1, *dilations, 1],
            **padding,
        )
        for shape, strides, cells, dilations, padding in [
            ((1, 6, 5, 4), (2, 2), [(0, 1), (0, 1)], (1, 1), {"padding": "SAME"}),
            ((1, 7, 6, 4), (1, 1), [(0, 0), (0, 0)], (2, 3), {"padding": "VALID"}),
            (
                (1, 5, 6, 4),
                (2, 2),
                [(2, 0), (0, 1)],
                (1, 1),
                {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]},
            ),
        ]
    ),
    case(
        "MaxPool",
        [IMAGE - 2],
        windows(IMAGE - 2, (2, 2), (2, 2), [(1, 0), (1, 1)], fill=-9).max((3, 4)),
        ksize=[1, 2, 2, 1],
        strides=[1, 2, 2, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 1, 1, 0, 0],
    ),
    case(
        "AvgPool3D",
        [VOLUME],
        np.nanmean(windows(VOLUME, (2, 3, 2), (2, 1, 2), [(0, 1), (1, 1), (0, 1)], fill=np.nan), (4, 5, 6)),
        ksize=[1, 2, 3, 2, 1],
        strides=[1, 2, 1, 2, 1],
        padding="SAME",
        data_format="NDHWC",
    ),
    case(
        "ExtractImagePatches",
        [IMAGE],
        windows(IMAGE, (3, 2), (2, 2), SAME_2).reshape(2, 4, 3, 24),
        ksizes=[1, 3, 2, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    case("BiasAdd", [IMAGE.transpose(NCHW), ROW], (IMAGE + ROW).transpose(NCHW), data_format="NCHW"),
    case(
        "FusedBatchNormV3",
        [IMAGE, *X, POSITIVE[0]],
        (IMAGE - X[2]) / np.sqrt(POSITIVE[0] + 0.1) * X[0] + X[1],
        epsilon=0.1,
        is_training=False,
    ),
    case(
        "FusedBatchNormV3",
        [IMAGE, *X, POSITIVE[0]],
        (IMAGE - IMAGE.mean((0, 1, 2))) / np.sqrt(IMAGE.var((0, 1, 2)) + 1e-4) * X[0] + X[1],
    ),
    case("ResizeBilinear", [np.uint8([[[[0], [12]]]]), [1, 4]], [[[[0.0], [3], [9], [12]]]], half_pixel_centers=True),
    case("FakeQuantWithMinMaxArgs", [X], fake_quantized(X, -0.5, 0.8, 0, 15), min=-0.5, max=0.8, num_bits=4),
    case(
        "FakeQuantWithMinMaxVarsPerChannel",
        [X, -POSITIVE[0], POSITIVE[1]],
        fake_quantized(X, -POSITIVE[0], POSITIVE[1], 1, 7),
        num_bits=3,
        narrow_range=True,
    ),
    # The second box overlaps the first by exactly the threshold.
    case("NonMaxSuppressionV3", [BOXES, np.float32([4, 3, 2, 1]), 4, 0.5, 0.0], np.int32([0, 1, 3]), 2),
]


@pytest.mark.parametrize(("operator", "inputs", "expected", "fed", "attributes"), CASES)
def test_an_operator_gives_what_numpy_does(hone_cli, tmp_path, operator, inputs, expected, fed, attributes):
    graph = Graph()
    feeds = inputs[:fed]
    edges = [graph.input(f"x{n}", x.shape, x.dtype.type) for n, x in zip(itertools.count(), feeds)]
    graph.op(operator, *edges, *inputs[fed:], **attributes)
    succeeded(hone_cli("convert", write(tmp_path / "m.pb", graph.finish()), tmp_path / "m.tflite"))
    content, expected = (tmp_path / "m.tflite").read_bytes(), np.asarray(expected)
    expected = [expected.astype(np.float32) if expected.dtype == np.float64 else expected]
    assert_agree(run_hone(content, feeds), expected)
    assert_agree(run(litert(content, "builtin"), feeds), expected)
