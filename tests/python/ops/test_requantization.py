"""Sweeps whole ranges of sums and operands past the rounding steps, where random inputs would rarely land on one."""

import numpy as np
import pytest

from nets import Net, Scale
from oracles import BACKENDS, DRAWS, assert_agree, litert, run, run_hone

# Scales for which MUL gives other integers if its multiplier is worked out in float.
PRODUCT_THAT_NEEDS_DOUBLE = 0.9260648, 0.66450465, 4.64089738574585


def assert_backends_agree(model, inputs):
    expected = run(litert(model), inputs)
    for backend in BACKENDS:
        assert_agree(run_hone(model, inputs, backend), expected, context=backend)


def near_ties(seed):
    """Three scales of one digit, whose ratios put many results next to a half."""
    return (np.random.default_rng(seed).integers(1, 10, 3) / 10).tolist()


@pytest.mark.parametrize(("dtype", "per_channel"), [(np.int8, False), (np.int8, True), (np.uint8, False)])
@pytest.mark.parametrize("layer", ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"])
def test_layers_round_as_litert_does(layer, dtype, per_channel):
    middle = np.iinfo(dtype).min + 128
    for seed in range(DRAWS):
        # At the smallest multipliers, an error in the last bit of a float moves a step by several sums.
        input_scale, weight_scale, output_scale = np.random.default_rng(seed).uniform(0.5, 1, 3)
        weight_scale *= 10.0 ** -(seed % 7)
        steps = (np.arange(-128, 128) + 0.5) * output_scale / (input_scale * weight_scale)
        sums = np.add.outer(np.round(steps), np.arange(-16, 16)).ravel()
        shape = {"DEPTHWISE_CONV_2D": (1, 1, 1, -1), "FULLY_CONNECTED": (-1, 1)}.get(layer, (-1, 1, 1, 1))
        weight_scales = np.full(sums.size if per_channel else 1, weight_scale)
        net = Net()
        x = net.input([1, 1, 1, 1], dtype, Scale(input_scale))
        weights = net.constant(np.zeros(sums.size).reshape(shape), dtype, Scale(weight_scales, axis=shape.index(-1)))
        inputs = [x, weights, net.constant(sums, np.int32, Scale(input_scale * weight_scales))]
        if layer == "TRANSPOSE_CONV":
            inputs = [net.ints([1, 1, 1, sums.size]), weights, x, inputs[2]]
        options = {} if layer == "FULLY_CONNECTED" else {"strideH": 1, "strideW": 1}
        y = net.op(layer, inputs, (dtype, Scale(output_scale, middle)), **options)
        assert_backends_agree(net.finish(y), [np.zeros((1, 1, 1, 1))])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
def test_arithmetic_rounds_every_pair_as_litert_does(operator, dtype):
    lowest = np.iinfo(dtype).min
    for left, right, output in [*map(near_ties, range(DRAWS)), PRODUCT_THAT_NEEDS_DOUBLE]:
        net = Net()
        x, y = (net.input([256, 256], dtype, Scale(scale, lowest + 120)) for scale in (left, right))
        form = dtype, Scale(output * (10 if operator == "MUL" else 1), lowest + 128)
        assert_backends_agree(net.finish(net.binary(operator, x, y, form)), np.indices((256, 256)) + lowest)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_mean_rounds_as_litert_does(dtype, keep_dims):
    lowest = np.iinfo(dtype).min
    for seed in range(DRAWS):
        input_scale, output_scale, _ = near_ties(seed)
        shape = [1, 1 + seed % 3, 1 + seed % 4, 2000]
        net = Net()
        x = net.input(shape, dtype, Scale(input_scale, lowest + 120))
        y = net.op("MEAN", [x, net.ints([1, 2])], (dtype, Scale(output_scale, lowest + 128)), keepDims=keep_dims)
        assert_backends_agree(net.finish(y), [np.random.default_rng(seed).integers(256, size=shape) + lowest])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("operator", ["RELU", "HARD_SWISH", "QUANTIZE"])
def test_rescaling_rounds_every_value_as_litert_does(operator, dtype):
    lowest = np.iinfo(dtype).min
    for seed in range(5 * DRAWS):
        input_scale, output_scale, _ = near_ties(seed)
        net = Net()
        x = net.input([256], dtype, Scale(input_scale / 10, lowest + 100))
        y = net.op(operator, [x], (dtype, Scale(output_scale / 10, lowest + 20)))
        assert_backends_agree(net.finish(y), [np.arange(256) + lowest])
