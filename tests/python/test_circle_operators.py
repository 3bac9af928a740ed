"""The operators that only Circle has, against their formulas."""

import flatbuffers
import numpy as np
import pytest

from nets import RELU, Net
from oracles import DRAWS, assert_agree, run_hone

INSTANCE_NORM, GRU, RMS_NORM, ROPE = -2, -5, -6, -7


class Options:
    """A table of scalars, given as pairs of a FlatBuffers type and a value."""

    def __init__(self, *fields):
        self.fields = fields

    def Pack(self, builder):
        builder.StartObject(len(self.fields))
        for slot, (kind, value) in enumerate(self.fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()


def circle(code, x, constants, options):
    net = Net()
    net.graph.outputs = [net.op("CUSTOM", [net.input(x.shape), *map(net.constant, constants)])]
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


def gru(rng):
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
    return circle(GRU, x, constants, Options(("Int8", 0), ("Bool", every_step), ("Bool", bool(time_major)))), x, y


FORMULAS = [instance_norm, rms_norm, rope, gru]


@pytest.mark.parametrize("draw", FORMULAS)
def test_it_follows_its_formula(draw, convert):
    for seed in range(DRAWS):
        model, x, y = draw(np.random.default_rng(seed))
        for content in [model, convert(model, suffix=".circle")] if seed < DRAWS // 4 else [model]:
            assert_agree(run_hone(content, [np.ascontiguousarray(x)]), [y.astype(np.float32)], context=f"seed {seed}")


def test_it_cannot_be_written_to_tflite(hone_cli, tmp_path):
    source, target = tmp_path / "norm.circle", tmp_path / "norm.tflite"
    source.write_bytes(rms_norm(np.random.default_rng(0))[0])
    assert "(RMS_NORM): only Circle has this operator" in hone_cli("convert", source, target).stderr
    assert not target.exists()
