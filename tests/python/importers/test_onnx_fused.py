"""The operators that ONNX Runtime's optimiser and quantiser write, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from onnx_nets import OnnxNet, assert_like_onnxruntime, run_onnx, run_onnxruntime, to_tflite
from oracles import assert_agree, litert, run

MICROSOFT = {"domain": "com.microsoft"}
RNG = np.random.default_rng(0)
WIDTH, HEADS = 12, 3


def normal(*shape):
    return np.float32(RNG.normal(size=shape))


def small_integers(dtype, *shape):
    """ONNX Runtime's products saturate on some processors if both sides use all 8 bits."""
    return RNG.integers(0, 60, shape).astype(dtype)


MASKS = {
    "ends": (["batch"], lambda batch, length: np.arange(batch) + length - batch + 1),
    "ends and starts": (["twice"], lambda batch, length: np.repeat([length - 1, 1], batch)),
    "keys": (["batch", "keys"], lambda batch, length: np.arange(length) < np.arange(batch)[:, None] + 2),
    "pairs": (["batch", "length", "keys"], lambda batch, length: np.tile(np.tri(length), (batch, 1, 1))),
}


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("mask", [None, *MASKS])
def test_attention(mask, unidirectional, tmp_path):
    net = OnnxNet()
    inputs = [net.input("x", ["batch", "length", WIDTH]), normal(WIDTH, 3 * WIDTH) / 3, normal(3 * WIDTH)]
    inputs += [net.input("mask", MASKS[mask][0], np.int32)] if mask else []
    y = net.Attention(*inputs, num_heads=HEADS, unidirectional=unidirectional, **MICROSOFT)
    if mask == "ends and starts" and unidirectional:
        # The first query sees no key.
        y = net.Slice(y, [1], [99], [1])
    feeds = [
        [normal(batch, length, WIDTH), *([np.int32(MASKS[mask][1](batch, length))] if mask else [])]
        for batch, length in [(1, 4), (2, 7)]
    ]
    assert_like_onnxruntime(net.model(y), tmp_path, *feeds)


def test_attention_with_a_past_and_with_narrower_keys(tmp_path):
    net = OnnxNet()
    x, past = net.input("x", [2, 3, WIDTH]), net.input("past", [2, 2, HEADS, "before", 4])
    weights = normal(WIDTH, 3 * WIDTH) / 3, normal(3 * WIDTH)
    results = net.Attention(x, *weights, "", past, num_heads=HEADS, unidirectional=1, outputs=2, **MICROSOFT)
    narrow = {"qkv_hidden_sizes": [6, 6, 12], "num_heads": HEADS, "scale": 0.3}
    other = net.Attention(x, normal(WIDTH, 24) / 3, normal(24), "", "", normal(1, HEADS, 3, 3), **narrow, **MICROSOFT)
    assert_like_onnxruntime(net.model(*results, other), tmp_path, [normal(2, 3, WIDTH), normal(2, 2, HEADS, 5, 4)])


def test_quantised_attention(tmp_path):
    net = OnnxNet()
    x, mask = net.input("x", [2, 5, WIDTH], np.uint8), net.input("mask", [2], np.int32)
    weights, scales = small_integers(np.int8, WIDTH, 3 * WIDTH) - 30, np.float32(RNG.uniform(0.01, 0.02, 3 * WIDTH))
    y = net.QAttention(x, weights, normal(3 * WIDTH), 0.03, scales, mask, np.uint8(30), num_heads=HEADS, **MICROSOFT)
    assert_like_onnxruntime(net.model(y), tmp_path, [small_integers(np.uint8, 2, 5, WIDTH), np.int32([5, 3])])


@pytest.mark.parametrize("form", ["cross", "cached", "keys as heads"])
def test_multi_head_attention(form, tmp_path):
    net, outputs = OnnxNet(), 3 if form == "cached" else 1
    shape = [2, HEADS, 6, 4] if form == "keys as heads" else [2, 6 if form == "cross" else 3, WIDTH]
    feed = [normal(2, 3, WIDTH), normal(*shape), normal(*shape)]
    inputs = [*(net.input(name, values.shape) for name, values in zip("qkv", feed, strict=True)), normal(3 * WIDTH)]
    if form == "cross":
        inputs += [np.int32([[1] * 6, [1, 1, 1, 0, 0, 0]]), normal(1, HEADS, 3, 6)]
    if form == "cached":
        inputs += ["", "", normal(2, HEADS, 4, 4), normal(2, HEADS, 4, 4)]
    y = net.MultiHeadAttention(*inputs, num_heads=HEADS, unidirectional=int(outputs > 1), outputs=outputs, **MICROSOFT)
    assert_like_onnxruntime(net.model(*np.atleast_1d(y).tolist()), tmp_path, feed)


def test_embedding_with_its_norm(tmp_path):
    net = OnnxNet()
    ids, kinds, mask = (net.input(name, ["batch", "length"], np.int32) for name in ("ids", "kinds", "mask"))
    tables = [normal(rows, WIDTH) for rows in (60, 16, 2)]
    results = net.EmbedLayerNormalization(
        ids, kinds, *tables, normal(WIDTH), normal(WIDTH), mask, outputs=3, **MICROSOFT
    )
    feed = [small_integers(np.int32, 2, 5), small_integers(np.int32, 2, 5) % 2, np.int32([[1] * 5, [1, 1, 0, 0, 0]])]
    assert_like_onnxruntime(net.model(*results), tmp_path, feed)


FUSED = {
    "FusedGemm": lambda x: (x, normal(WIDTH, 5), normal(5), {"activation": "LeakyRelu", "activation_alpha": 0.2}),
    "BiasGelu": lambda x: (x, normal(WIDTH), {}),
    "QuickGelu": lambda x: (x, {}),
}


@pytest.mark.parametrize("name", FUSED)
def test_a_layer_with_its_activation(name, tmp_path):
    net = OnnxNet()
    *inputs, attributes = FUSED[name](net.input("x", [4, WIDTH]))
    assert_like_onnxruntime(
        net.model(getattr(net, name)(*inputs, **attributes, **MICROSOFT)), tmp_path, [normal(4, WIDTH)]
    )


@pytest.mark.parametrize(("activation", "parameters"), [("Clip", [-0.5, 2.0]), ("HardSigmoid", [0.3, 0.4])])
def test_a_convolution_with_its_activation(activation, parameters, tmp_path):
    net = OnnxNet()
    attributes = {"activation": activation, "activation_params": parameters, "pads": [1] * 4}
    y = net.FusedConv(net.input("x", [1, 2, 5, 5]), normal(3, 2, 3, 3), normal(3), **attributes, **MICROSOFT)
    assert_like_onnxruntime(net.model(y), tmp_path, [normal(1, 2, 5, 5)])


def test_a_product_of_integers_as_floats(tmp_path):
    net = OnnxNet()
    x, weights = net.input("x", [2, 3, WIDTH], np.uint8), small_integers(np.int8, WIDTH, 5) - 30
    y = net.MatMulIntegerToFloat(x, weights, 0.1, np.abs(normal(5)), np.uint8(9), "", normal(5), **MICROSOFT)
    assert_like_onnxruntime(net.model(y), tmp_path, [small_integers(np.uint8, 2, 3, WIDTH)])


def test_a_dynamic_convolution_whose_bias_joins_its_sums_keeps_its_bytes(tmp_path):
    net, x = OnnxNet(), normal(1, WIDTH, 9)
    steps, scale, zero = net.DynamicQuantizeLinear(net.input("x", x.shape), outputs=3)
    scales = net.Mul(scale, 0.01)
    bias = net.Reshape(net.Cast(net.Floor(net.Div(normal(200), scales)), to=TensorProto.INT32), [1, -1, 1])
    sums = net.Add(net.ConvInteger(steps, small_integers(np.uint8, 200, WIDTH, 3), zero, np.uint8(30)), bias)
    model = net.model(net.Mul(net.Cast(sums, to=TensorProto.FLOAT), scales))
    content = to_tflite(model, tmp_path)
    assert len(content) < 2 * 200 * WIDTH * 3
    assert_agree(run(litert(content), [x]), run_onnxruntime(model, [x]), 1e-2)


def test_weights_with_one_scale_meet_an_input_with_all_its_256_steps(tmp_path):
    net, x = OnnxNet(), np.abs(normal(5, WIDTH))
    weights = small_integers(np.int8, WIDTH, 7) - 30
    model = net.model(net.DynamicQuantizeMatMul(net.input("x", x.shape), weights, 0.01, **MICROSOFT))
    assert_like_onnxruntime(model, tmp_path, [x])


def test_the_operators_that_only_its_gpu_providers_run_are_their_formulas():
    x, bias, gain, weights = normal(2, 3, 4, WIDTH), normal(WIDTH), normal(WIDTH), normal(WIDTH, WIDTH)
    fused, plain = OnnxNet(21), OnnxNet(21)
    for net in fused, plain:
        net.input("x", x.shape)
    ours = [
        fused.BiasAdd("x", bias, "x", **MICROSOFT),
        fused.BiasSplitGelu("x", bias, **MICROSOFT),
        fused.GemmFastGelu("x", weights, bias, **MICROSOFT),
        fused.GroupNorm("x", gain, bias, groups=3, activation=1, **MICROSOFT),
    ]
    left, right = plain.Split(plain.Add("x", bias), axis=-1, num_outputs=2, outputs=2)
    normed = plain.GroupNormalization(plain.Transpose("x", perm=[0, 3, 1, 2]), gain, bias, num_groups=3)
    theirs = [
        plain.Add(plain.Add("x", bias), "x"),
        plain.Mul(left, plain.Gelu(right)),
        plain.Gelu(plain.Add(plain.MatMul("x", weights), bias), approximate="tanh"),
        plain.Transpose(plain.Mul(normed, plain.Sigmoid(normed)), perm=[0, 2, 3, 1]),
    ]
    assert_agree(run_onnx(fused.model(*ours), x), run_onnxruntime(plain.model(*theirs), [x]))
