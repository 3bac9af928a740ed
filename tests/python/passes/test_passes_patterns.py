"""What the default passes make of each pattern, and of its near misses."""

import math

import numpy as np
import pytest

import hone
import pattern_cases as cases
from nets import VALID, Scale, operators
from oracles import assert_agree, litert, run, run_hone, run_real
from pattern_cases import model_of, norm, norm_by_moments, on, rounded, widened
from test_passes_layout import optimize  # noqa: F401

LAYER_NORM = "MEAN SUB SQUARE MEAN ADD RSQRT MUL MUL ADD"
EDGES = np.int32([[0, 0], [1, 0], [1, 0], [0, 0]])


def twice(net):
    x = net.x(4)
    return (x * [1, 2, 3, 4])("TANH") - (x * [1, 2, 3, 4])("TANH")("EXP")


def with_wanted_gate(x):
    gate = (x + 3)("RELU6")
    return [x * gate / 6, gate]


def padded_pool(net, fill):
    y = net.x(1, 4, 4, 1)("PADV2", EDGES[:, ::-1], fill)
    return cases.Value(net, net.pool("MAX_POOL_2D", y.tensor, (2, 2)))


PATTERNS = {
    "equal nodes": (twice, "MUL TANH EXP SUB"),
    "equal nodes that are both outputs": (on(4, then=lambda x: [x("TANH"), x("TANH")]), "TANH TANH"),
    "other options": (on(4, then=lambda x: x("SOFTMAX", beta=1.0) - x("SOFTMAX", beta=2.0)), "SOFTMAX SOFTMAX SUB"),
    "neutral constants": (on(4, then=lambda x: ((x("TANH") * 1 + 0) / 1 - 0) ** 1), "TANH"),
    "a one that broadcasts": (on(-1, 1, then=lambda x: x("TANH") * np.ones(3)), "TANH MUL"),
    "scales and shifts": (on(2, 3, then=lambda x: -(2 - (x - [1, 2, 3]) / 4 * [5, 6, 7]) + 1), "MUL ADD"),
    "shifts that round": (on(40, then=lambda x: x + 12582912 - 12582912), "ADD SUB"),
    "scales before a floor": (on(40, then=lambda x: (x("ROUND") * 41 / 41)("FLOOR")), "ROUND MUL DIV FLOOR"),
    "a quotient after a layer": (lambda net: -(net.layer() / [2, 3, 4]), "CONV_2D"),
    "a layer in a denominator": (lambda net: 2 / net.layer(), "CONV_2D DIV"),
    "a clamp after a layer": (lambda net: net.layer()("MAXIMUM", 0)("MINIMUM", 6), "CONV_2D"),
    "a clamp to 1": (on(40, then=lambda x: x("MINIMUM", 1)("MAXIMUM", -1)), "RELU_N1_TO_1"),
    "a clamp to 5": (on(40, then=lambda x: x("MAXIMUM", 0)("MINIMUM", 5)), "RELU MINIMUM"),
    "hard-swish": (on(-1, 40, then=lambda x: x * (x + 3)("RELU6") / 6), "HARD_SWISH"),
    "hard-swish by a clamp": (on(40, then=lambda x: (x / 6 + 0.5)("MINIMUM", 1)("MAXIMUM", 0) * x), "HARD_SWISH"),
    "hard-swish with a wanted gate": (on(40, then=with_wanted_gate), "ADD HARD_SWISH"),
    "another gate": (on(40, then=lambda x: (x * 0.2 + 0.5)("RELU_0_TO_1") * x), "MUL ADD RELU_0_TO_1 MUL"),
    "PReLU": (on(-1, -1, 3, then=cases.prelu), "PRELU"),
    "PReLU of Keras": (on(2, 4, 3, then=lambda x: x("RELU") + (-x)("RELU") * x.net.draw(4, 1)), "PRELU"),
    "a leaky ReLU": (on(40, then=lambda x: x("MAXIMUM", x * 0.1)), "LEAKY_RELU"),
    "GELU by tanh": (on(-1, 40, then=cases.tanh_gelu), "GELU"),
    "an inverse root": (on(9, then=lambda x: 1 / (x**2 + 1) ** 0.5), "SQUARE ADD RSQRT"),
    "softmax": (on(-1, 5, then=cases.softmax_in_steps), "SOFTMAX"),
    "softmax of columns": (on(5, 5, then=lambda x: cases.softmax_in_steps(x, 0)), "REDUCE_MAX SUB EXP SUM DIV"),
    "a layer norm": (on(-1, 6, then=cases.norm_by_sums), LAYER_NORM),
    "a one-hot layer": (cases.one_hot_layer, "FLOOR_MOD SUB MAXIMUM MINIMUM ADD SQUEEZE GATHER"),
    "a broadcast": (lambda net: net.x(2, 3) - net.x(3)("BROADCAST_TO", np.int32([2, 3])), "SUB"),
    "a broadcast that counts": (lambda net: net.x(3) - net.x(3)("BROADCAST_TO", np.int32([2, 3])), "BROADCAST_TO SUB"),
    "a cast and back": (
        lambda net: (-net.x(3, dtype=np.int32))("CAST", form=(np.int64, None))("CAST", form=(np.int32, None)),
        "NEG",
    ),
    "a cast that cuts": (on(9, then=lambda x: x("CAST", form=(np.int32, None))("CAST", form=cases.F32)), "CAST CAST"),
    "requantising alike": (on(40, then=lambda x: rounded(widened(rounded(x)))), "QUANTIZE"),
    "requantising otherwise": (on(40, then=lambda x: rounded(rounded(x, step=0.3))), "QUANTIZE QUANTIZE"),
    "an open slice of all": (on(-1, 3, then=lambda x: (-x)("SLICE", np.int32([0, 0]), np.int32([-1, 3]))), "NEG"),
    "an open slice of some": (on(-1, 3, then=lambda x: (-x)("SLICE", np.int32([0, 0]), np.int32([2, 3]))), "NEG SLICE"),
    "two paddings": (
        lambda net: net.layer(x=net.x(1, -1, -1, 3)("PAD", EDGES)("PADV2", EDGES[:, ::-1], 0), padding=VALID),
        "CONV_2D",
    ),
    "padding below all": (lambda net: padded_pool(net, -np.inf), "MAX_POOL_2D"),
    "padding below some": (lambda net: padded_pool(net, -1), "PADV2 MAX_POOL_2D"),
    "a dilation that is SAME": (lambda net: cases.dilated(net, [2, 4], [0, 2]), "CONV_2D"),
    "a dilation that is VALID": (lambda net: cases.dilated(net, [0, 2], [0, 2]), "CONV_2D"),
    "a dilation that is neither": (lambda net: cases.dilated(net, [3, 1], [0, 1]), "PAD CONV_2D"),
    "a causal dilation": (cases.dilated_sequence, "EXPAND_DIMS PAD CONV_2D SQUEEZE"),
    "a constant matrix": (
        on(-1, 2, 3, then=lambda x: x("BATCH_MATMUL", x.net.draw(3, 4), adjY=False) + 1),
        "FULLY_CONNECTED",
    ),
    "a transpose of ones": (on(-1, 3, 1, then=lambda x: x.transpose(0, 2, 1)), "RESHAPE"),
    "a transpose of a stand-in": (
        lambda net: cases.Value(net, net.input([1, 3], signature=[-1, 3])).transpose(1, 0),
        "TRANSPOSE",
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_the_default_passes_leave(optimize, name):  # noqa: F811
    build, expected = PATTERNS[name]
    assert sorted(operators(optimize(model_of(build)))) == sorted(expected.split())


NORMS = {
    "an image": (on(-1, -1, -1, 3, then=lambda x: norm(x, [1, 2], [3])), "INSTANCE_NORM"),
    "moments and a ReLU": (on(2, 4, 5, 3, then=lambda x: norm_by_moments(x, [1, 2], [3])), "INSTANCE_NORM"),
    "a sequence": (on(-1, 3, 7, then=lambda x: norm(x, [2], [3, 1])), "INSTANCE_NORM"),
    "NCHW": (
        on(1, 4, 5, 3, then=lambda x: norm(x.transpose(0, 3, 1, 2), [2, 3], [3, 1, 1]).transpose(0, 2, 3, 1)),
        "INSTANCE_NORM",
    ),
    "RMS": (on(-1, -1, 6, then=lambda x: norm(x, [-1], [6], centres=False)), "RMS_NORM"),
    "a layer norm": (on(2, 3, 3, then=lambda x: norm(x, [2], [3])), LAYER_NORM),
    "rows of an image": (on(2, 3, 3, 3, then=lambda x: norm(x, [1], [3])), LAYER_NORM),
    "the batch too": (on(-1, 3, 3, 3, then=lambda x: norm(x, [0, 1, 2], [3])), LAYER_NORM),
}


@pytest.mark.parametrize("name", NORMS)
def test_a_circle_file_gets_the_operator_of_a_norm(optimize, tmp_path, name):  # noqa: F811
    build, expected = NORMS[name]
    model = model_of(build)
    assert len(operators(optimize(model))) <= len(operators(model))
    hone.convert(model, tmp_path / "norm.circle")
    written = (tmp_path / "norm.circle").read_bytes()
    assert operators(written) == expected.split()
    inputs = [np.random.default_rng(0).normal(size=litert(model).get_input_details()[0]["shape"])]
    assert_agree(run_hone(written, inputs), run(litert(model), inputs))


def test_a_recognised_norm_stays_in_float_when_the_rest_is_quantised(quantize):
    model = model_of(lambda net: norm(net.layer(), [1, 2], [3]))
    samples = np.random.default_rng(0).normal(size=[1, 1, 4, 4, 3]).astype(np.float32)
    written = quantize(model, samples)
    assert operators(written) == ["CONV_2D", "DEQUANTIZE", *LAYER_NORM.split(), "QUANTIZE"]
    assert_agree(run_real(litert(written), samples), run(litert(model), samples), tolerance=0.05)


def exact_erf(x):
    return np.vectorize(math.erf)(x.astype(np.float64))


def erf_model():
    return model_of(on(1, -1, then=lambda x: x.custom("Erf")))


def test_erf_is_written_with_builtins_and_stays_accurate(convert):
    x = np.concatenate([np.linspace(-6, 6, 20001), np.geomspace(1e-30, 1, 100), [np.inf, -np.inf]]).astype(np.float32)[
        None
    ]
    for interpreter in (litert(convert(erf_model(), "--no-optimize")), hone.Interpreter(model_content=erf_model())):
        interpreter.resize_tensor_input(0, x.shape)
        np.testing.assert_allclose(run(interpreter, [x])[0], exact_erf(x), rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("formula", "is_gelu"),
    [
        (lambda x, erf: x * (erf(x / 1.4142135) + 1) * 0.5, True),
        (lambda x, erf: (0.5 * x) * (1 + erf(x * 0.70710678)), True),
        (lambda x, erf: x * (0.5 + erf(x * 0.70710678) / 2), True),
        (lambda x, erf: x * (erf(x / 1.5) + 1) * 0.5, False),
    ],
)
def test_gelu_is_recognised_in_any_association(convert, formula, is_gelu):
    written = convert(model_of(on(50, then=lambda x: formula(x, lambda y: y.custom("Erf")))))
    assert (operators(written) == ["GELU"]) == is_gelu
    x = np.linspace(-4, 4, 50, dtype=np.float32)
    assert_agree(run(litert(written), [x]), [formula(x, exact_erf).astype(np.float32)])


def test_integer_scales_are_not_merged(optimize):  # noqa: F811
    def build(net):
        x, factor = net.x(50, dtype=np.int8, scale=Scale(0.1)), net.fixed([7], np.int8, Scale(0.1))
        return x * factor * factor

    assert operators(optimize(model_of(build))) == ["MUL", "MUL"]
