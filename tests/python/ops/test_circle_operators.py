"""The operators that only Circle has, against their formulas."""

import flatbuffers
import numpy as np
import pytest

import hone
from nets import RELU, Net, operators
from oracles import BACKENDS, DRAWS, assert_agree, litert, run, run_hone, run_onert, run_resized

INSTANCE_NORM, BCQ_FULLY_CONNECTED, BCQ_GATHER, GRU, RMS_NORM, ROPE = range(-2, -8, -1)


class Options:
    """A table of scalars, given as pairs of a FlatBuffers type and a value."""

    def __init__(self, *fields):
        self.fields = fields

    def Pack(self, builder):
        builder.StartObject(len(self.fields))
        for slot, (kind, value) in enumerate(self.fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()


def circle(code, x, constants, options, place=0, signature=None):
    """`x` is input `place` of the node."""
    net = Net()
    inputs = [net.constant(values, np.int32 if values.dtype == np.int32 else np.float32) for values in constants]
    shape = np.abs(signature or x.shape)
    inputs.insert(place, net.input(shape, np.int32 if x.dtype == np.int32 else np.float32, signature=signature))
    net.graph.outputs = [net.op("CUSTOM", inputs, (np.float32, None))]
    net.model.operatorCodes[0].builtinCode = net.model.operatorCodes[0].deprecatedBuiltinCode = code
    net.graph.operators[0].builtinOptionsType, net.graph.operators[0].builtinOptions = 256 + code, options
    builder = flatbuffers.Builder(1024)
    builder.Finish(net.model.Pack(builder), b"CIR0")
    return bytes(builder.Output())


def instance_norm(rng):
    x = rng.normal(3, 2, rng.integers(2, 6, rng.choice([3, 4])))
    axes, size = ((1, 2), x.shape[3]) if x.ndim == 4 else (2, x.shape[1])
    scale, offset = rng.normal(size=size), rng.normal(size=rng.choice([1, size]))
    along = [-1] if x.ndim == 4 else [-1, 1]
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)
    y = np.maximum(normal * scale.reshape(along) + offset.reshape(along), 0)
    return circle(INSTANCE_NORM, x, [scale, offset], Options(("Float32", 0.1), ("Int8", RELU))), x, y


def rms_norm(rng):
    x = rng.normal(size=rng.integers(1, 20, 3))
    scale = rng.normal(size=rng.choice([1, x.shape[-1]]))
    y = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * scale
    return circle(RMS_NORM, x, [scale], Options(("Float32", 0.1))), x, y


def rope(rng):
    x, mode = rng.normal(size=[2, 3, 4, 2 * rng.integers(1, 9)]), int(rng.integers(2))
    sines, cosines = rng.normal(size=[2, 1, 1, rng.choice([1, 4]), x.shape[-1]])
    first, second = np.split(x, 2, -1)
    turned = np.stack([-x[..., 1::2], x[..., ::2]], -1) if mode else np.concatenate([-second, first], -1)
    return circle(ROPE, x, [sines, cosines], Options(("Int32", mode))), x, x * cosines + turned.reshape(x.shape) * sines


def gru(rng, is_open=False):
    steps, batches, depth, units = rng.integers(1, 6, 4)
    every_step, time_major = bool(rng.integers(2)), bool(rng.integers(2)) or steps == 1
    x = rng.normal(size=[steps, batches, depth])
    shapes = [[3 * units, units], [3 * units], [3 * units, depth], [3 * units], [batches, units]]
    constants = [rng.normal(size=shape) for shape in shapes]
    recurrent, recurrent_bias, weights, bias, state = constants
    states = []
    for row in x:
        old, new = np.split(state @ recurrent.T + recurrent_bias, 3, 1), np.split(row @ weights.T + bias, 3, 1)
        update, reset = (1 / (1 + np.exp(-old[gate] - new[gate])) for gate in range(2))
        state = update * state + (1 - update) * np.tanh(reset * old[2] + new[2])
        states.append(state)
    y = np.stack(states if every_step else states[-1:])
    if not time_major:
        x, y = x.swapaxes(0, 1), y.swapaxes(0, 1)
    signature = ([-1, batches, depth] if time_major else [batches, -1, depth]) if is_open else None
    options = Options(("Int8", 0), ("Bool", every_step), ("Bool", bool(time_major)))
    return circle(GRU, x, constants, options, signature=signature), x, y


def binary_codes(rng, hidden):
    """Scales, signs as booleans, clusters of (bits, rows), and the matrix that they stand for."""
    clusters = np.stack([rng.integers(1, 4, 3), rng.integers(2, 5, 3)], 1).astype(np.int32)
    bits = np.repeat(clusters[:, 0], clusters[:, 1])
    scales, signs = rng.uniform(0.1, 1, bits.sum()), rng.random([bits.sum(), hidden]) < 0.5
    matrix = np.add.reduceat(np.where(signs, 1, -1) * scales[:, None], np.cumsum(bits) - bits)
    return scales, signs, clusters, matrix


def pack(signs):
    return np.packbits(np.pad(signs, [(0, 0), (0, -signs.shape[1] % 32)]), 1, "little").view(np.int32)


def bcq_fully_connected(rng):
    x = rng.normal(size=[rng.integers(1, 70), rng.integers(1, 4)])
    scales, signs, clusters, matrix = binary_codes(rng, len(x))
    bias, options = rng.normal(size=len(matrix)), Options(("Int32", len(x)), ("Int8", RELU))
    y = np.maximum(matrix @ x + bias[:, None], 0)
    return circle(BCQ_FULLY_CONNECTED, x, [scales, pack(signs), bias, clusters], options), x, y


def bcq_gather(rng):
    hidden, axis = int(rng.integers(1, 70)), int(rng.integers(2))
    scales, signs, clusters, matrix = binary_codes(rng, hidden)
    x = rng.integers(0, matrix.shape[axis], [2, 3], np.int32)
    options = Options(("Int32", hidden), ("Int32", axis))
    return circle(BCQ_GATHER, x, [scales, pack(signs), clusters], options, place=2), x, matrix.take(x, axis)


FORMULAS = [instance_norm, rms_norm, rope, gru, bcq_fully_connected, bcq_gather]


@pytest.mark.parametrize("draw", FORMULAS)
def test_it_follows_its_formula(draw, convert):
    for seed in range(DRAWS):
        model, x, y = draw(np.random.default_rng(seed))
        for content in [model, convert(model, suffix=".circle")] if seed < DRAWS // 4 else [model]:
            for backend in BACKENDS:
                results = run_hone(content, [np.ascontiguousarray(x)], backend)
                assert_agree(results, [y.astype(np.float32)], context=f"seed {seed}")


@pytest.mark.parametrize("draw", FORMULAS)
def test_a_tflite_file_gets_builtins_in_its_place(draw, tmp_path):
    for seed in range(DRAWS // 2):
        model, x, y = draw(np.random.default_rng(seed))
        hone.convert(model, tmp_path / "lowered.tflite", optimize=seed % 2 == 0, check=False)
        results = run(litert((tmp_path / "lowered.tflite").read_bytes()), [x])
        assert_agree(results, [y.astype(np.float32)], context=f"seed {seed}")


def test_a_circle_file_keeps_only_the_rope_that_one_s_kernel_computes(convert, tmp_path):
    kept = []
    for seed in range(DRAWS):
        model, x, y = rope(np.random.default_rng(seed))
        written = convert(model, "--no-optimize", suffix=".circle")
        kept.append(operators(written) == ["ROPE"])
        assert_agree(run_onert(written, [np.float32(x)], tmp_path), [np.float32(y)], context=f"seed {seed}")
    assert any(kept) and not all(kept)


def test_a_gru_of_any_length_becomes_a_loop(convert):
    for seed in range(DRAWS // 4):
        model, x, y = gru(np.random.default_rng(seed), is_open=True)
        written = convert(model, "--no-optimize")
        assert "WHILE" in operators(written)
        assert_agree(run_resized(written, [x]), [y.astype(np.float32)], context=f"seed {seed}")


@pytest.mark.parametrize(
    ("clusters", "message"),
    [([[2, 4]], "its clusters need 8 scales, and it has 6"), ([[0, 6]], "a cluster has 0 bits")],
)
def test_binary_codes_that_do_not_fit_their_clusters_are_refused(clusters, message):
    operands = [np.ones(6), np.ones([6, 1], np.int32), np.zeros(3), np.array(clusters, np.int32)]
    with pytest.raises((ValueError, RuntimeError), match=message):
        run_hone(circle(BCQ_FULLY_CONNECTED, np.ones([5, 1]), operands, Options(("Int32", 5))), [np.ones([5, 1])])
