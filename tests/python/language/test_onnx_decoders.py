"""ONNX decoders, and ONNX Runtime's own operators for them, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import hone
import token_files
from commands import succeeded
from decoders import IDS
from onnx_nets import OnnxNet, assert_like_onnxruntime, run_onnx, run_onnxruntime, to_tflite
from oracles import assert_agree, cosine, litert, run_at_sizes

MS = {"domain": "com.microsoft"}
HEADS, KEY_HEADS, DEPTH = 4, 2, 16


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def tables(pairs=DEPTH // 2):
    angles = np.arange(200)[:, None] * 100.0 ** -np.linspace(0, 1, pairs)
    return np.cos(angles), np.sin(angles)


@pytest.mark.parametrize(
    "options", [{}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3, "scale": 0.4}]
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_group_query_attention(options, is_packed, tmp_path):
    net = OnnxNet()
    widths = [(HEADS + 2 * KEY_HEADS) * DEPTH] if is_packed else [HEADS * DEPTH, KEY_HEADS * DEPTH, KEY_HEADS * DEPTH]
    fresh = [net.input(f"x{at}", ["batch", "tokens", width]) for at, width in enumerate(widths)] + [""] * (
        3 - len(widths)
    )
    past = [net.input(name, ["batch", KEY_HEADS, "past", "depth"]) for name in ("keys", "values")]
    lengths = net.input("lengths", ["batch"], np.int32), net.input("total", [], np.int32)
    results = net.GroupQueryAttention(
        *fresh,
        *past,
        *lengths,
        *(tables() if options else ()),
        outputs=3,
        num_heads=HEADS,
        kv_num_heads=KEY_HEADS,
        **options,
        **MS,
    )

    def feed(tokens, filled, room):
        caches = [draw(len(filled), KEY_HEADS, room, DEPTH, seed=seed) for seed in (1, 2)]
        for cache in caches:
            for entry, count in enumerate(filled):
                cache[entry, :, count:] = 0
        news = [draw(len(filled), tokens, width, seed=at) for at, width in enumerate(widths)]
        return [*news, *caches, np.int32(filled) + tokens - 1, np.array(max(filled) + tokens, np.int32)]

    # A prompt, a token, more of a prompt, a buffer with room, and a batch whose entries differ.
    feeds = feed(20, [0], 24), feed(1, [9], 9), feed(5, [9], 9), feed(1, [9], 30), feed(1, [4, 9], 12)
    assert assert_like_onnxruntime(net.model(*results), tmp_path, *feeds)["STABLEHLO_COMPOSITE"] == 1


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("shape", "places"), [((2, 5, 32), [[0, 1, 2, 3, 4], [9, 8, 7, 6, 5]]), ((2, 3, 5, 16), [7])])
def test_rotary_embedding(shape, places, interleaved, tmp_path):
    net = OnnxNet()
    inputs = net.input("x", shape), net.input("places", np.shape(places), np.int64)
    model = net.model(net.RotaryEmbedding(*inputs, *tables(), interleaved=interleaved, **MS))
    assert_like_onnxruntime(model, tmp_path, [draw(*shape), np.int64(places)])


def test_skip_simplified_layer_normalization(tmp_path):
    net = OnnxNet()
    inputs = net.input("x", [1, 3, 8]), net.input("skip", [1, 3, 8]), draw(8), draw(8, seed=1)
    net.SkipSimplifiedLayerNormalization(*inputs, outputs=["y", "", "", "sum"], epsilon=0.1, **MS)
    assert_like_onnxruntime(net.model("y", "sum"), tmp_path, [draw(1, 3, 8), draw(1, 3, 8, seed=1)])


@pytest.mark.parametrize(("bits", "block", "depth"), [(4, 32, 96), (4, 16, 64), (4, 128, 200), (8, 32, 96)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_matmul_n_bits(bits, block, depth, has_zeros, tmp_path):
    net, rng, blocks = OnnxNet(), np.random.default_rng(0), -(-depth // block)
    codes = rng.integers(0, 256, (21, blocks, block * bits // 8), np.uint8)
    zeros = rng.integers(0, 256, (21, -(-blocks * bits // 8)), np.uint8) if has_zeros else ""
    inputs = net.input("x", [1, "rows", depth]), codes, draw(21, blocks), zeros, "", draw(21)
    model = net.model(net.MatMulNBits(*inputs, K=depth, N=21, bits=bits, block_size=block, **MS))
    for x in (draw(1, 1, depth), draw(1, 9, depth)):
        expected = run_onnxruntime(model, [x])
        assert_agree(run_onnx(model, x), expected, 2e-2)
        assert_agree(run_at_sizes(litert(to_tflite(model, tmp_path), "xnnpack"), [x]), expected)


@pytest.mark.parametrize("kind", ["bytes", "nibbles", "int4"])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_block_quantized(kind, has_zeros, tmp_path):
    net, rng, bits = OnnxNet(21), np.random.default_rng(0), 8 if kind == "bytes" else 4

    def codes(name, count):
        if kind != "int4":
            return rng.integers(0, 256, (9, count * bits // 8), np.uint8)
        net.initializers.append(helper.make_tensor(name, TensorProto.INT4, (9, count), rng.integers(-8, 8, 9 * count)))
        return name

    inputs = (
        codes("table", 64),
        net.input("ids", [1, "tokens"], np.int64),
        draw(9, 2),
        codes("zeros", 2) if has_zeros else "",
    )
    model = net.model(net.GatherBlockQuantized(*inputs, bits=bits, block_size=32, quantize_axis=1, **MS))
    assert_like_onnxruntime(model, tmp_path, [np.int64([[8, 0, 3]])])


def grouped_attention(net, x, past, mask):
    lengths = net.Cast(net.Sub(net.ReduceSum(mask, np.int64([1]), keepdims=0), np.int64(1)), to=TensorProto.INT32)
    total = net.Cast(net.Gather(net.Shape(mask), np.int64(1)), to=TensorProto.INT32)
    names = ["mixed", "present.0.key", "present.0.value"]
    options = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1}
    return net.GroupQueryAttention(
        net.MatMul(x, draw(64, 128) / 8), "", "", *past, lengths, total, *tables(), outputs=names, **options, **MS
    )


def spelled_out_attention(net, x, past, mask):
    """With position_ids, and with outputs that have no names of their own."""
    places = net.input("position_ids", ["batch", "tokens"], np.int64)
    x = net.Add(x, net.Gather(draw(200, 64), places))
    q, k, v = (
        net.Transpose(
            net.Reshape(net.MatMul(x, draw(64, 32, seed=seed) / 8), np.int64([0, 0, 2, 16])), perm=[0, 2, 1, 3]
        )
        for seed in range(3)
    )
    keys, values = net.Concat(past[0], k, axis=2), net.Concat(past[1], v, axis=2)
    is_seen = net.LessOrEqual(net.Sub(net.CumSum(mask, np.int64(1)), np.int64(1)), net.Transpose(places, perm=[1, 0]))
    scores = net.Add(net.MatMul(q, net.Transpose(keys, perm=[0, 1, 3, 2])), net.Where(is_seen, 0.0, -1e30))
    mixed = net.Transpose(net.MatMul(net.Softmax(scores, axis=-1), values), perm=[0, 2, 1, 3])
    return net.MatMul(net.Reshape(mixed, np.int64([0, 0, 32])), draw(32, 64) / 6), keys, values


@pytest.fixture(params=[grouped_attention, spelled_out_attention])
def decoder(request, tmp_path):
    """As a hub has it: the text files, and the graph in a folder onnx."""
    net = OnnxNet()
    x = net.Gather(draw(420, 64), net.input("input_ids", ["batch", "tokens"], np.int64))
    mask = net.input("attention_mask", ["batch", "total"], np.int64)
    past = [net.input(f"past_key_values.0.{name}", ["batch", KEY_HEADS, "past", DEPTH]) for name in ("key", "value")]
    mixed, *present = request.param(net, x, past, mask)
    (tmp_path / "onnx").mkdir()
    onnx.save(
        net.model(net.MatMul(net.Add(x, mixed), draw(64, 420) / 8, outputs=["logits"]), *present),
        tmp_path / "onnx/model.onnx",
    )
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "other", "max_position_embeddings": 200}))
    token_files.save("smollm", tmp_path)
    return tmp_path / "onnx/model.onnx"


def expected_logits(path):
    model, ids = onnx.load(path), np.int64([IDS])
    inputs = [ids, np.ones_like(ids), *[np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32)] * 2, np.arange(len(IDS))[None]]
    return run_onnxruntime(model, inputs[: len(model.graph.input)])[0][0]


def test_a_decoder_is_a_language_model(decoder):
    expected = expected_logits(decoder)
    for path in (decoder, decoder.parents[1]):
        model = hone.LanguageModel(path)
        assert (model.context_length, model.decode(model.encode("the end"))) == (200, "the end")
        for start, end in ((0, 30), (30, 31), (31, 32), (32, 70), (10, 12), (0, 1), (1, 70)):
            model.truncate(start)
            assert_agree([model.feed(IDS[start:end], all_logits=True)], [expected[start:end]])


def test_a_decoder_gets_blockwise_weights(decoder, hone_cli, tmp_path):
    assert "blockwise int4" in succeeded(hone_cli("quantize", decoder, tmp_path / "small.tflite", "--weights", "int4"))
    assert (tmp_path / "small.tflite").stat().st_size < 0.55 * decoder.stat().st_size
    assert cosine(hone.LanguageModel(tmp_path / "small.tflite").feed(IDS, True), expected_logits(decoder)) > 0.93
