"""Conventions that are easy to get wrong, on inputs small enough to work out on paper. LiteRT must give the same."""

import numpy as np

from nets import SAME, Net, Scale
from oracles import BACKENDS, litert, run, run_hone


def assert_gives(model, inputs, expected):
    np.testing.assert_array_equal(run(litert(model), inputs)[0].ravel(), expected, "LiteRT")
    for backend in BACKENDS:
        np.testing.assert_array_equal(run_hone(model, inputs, backend)[0].ravel(), expected, backend)


def row(*values):
    return np.reshape(values, (1, 1, -1, 1))


def test_same_padding_puts_the_odd_cell_at_the_end():
    net = Net()
    y = net.conv(net.input([1, 1, 4, 1]), row(1, 1, 1), [0], strideW=2)
    assert_gives(net.finish(y), [row(1, 2, 3, 4)], [6, 7])


def test_average_pool_divides_by_the_real_cells():
    net = Net()
    y = net.pool("AVERAGE_POOL_2D", net.input([1, 1, 3, 1]), (1, 2), (1, 2), SAME)
    assert_gives(net.finish(y), [row(1, 2, 3)], [1.5, 3])


def test_int8_average_rounds_halves_away_from_zero():
    net = Net()
    y = net.pool("AVERAGE_POOL_2D", net.input([1, 1, 4, 1], np.int8, Scale(1.0)), (1, 2), (1, 2))
    assert_gives(net.finish(y), [row(-1, -2, 1, 2)], [-2, 2])


def five_times_a_quarter(operator, shape, **options):
    net = Net()
    x = net.input(shape, np.int8, Scale(1.0))
    inputs = [x, net.constant(np.ones(shape), np.int8, Scale(1.0)), net.constant([0], np.int32, Scale(1.0))]
    return net.finish(net.op(operator, inputs, (np.int8, Scale(4.0)), **options)), [np.full(shape, 5)]


def test_a_convolution_rounds_twice():
    assert_gives(*five_times_a_quarter("CONV_2D", [1, 1, 1, 1], strideH=1, strideW=1), [2])


def test_a_fully_connected_layer_rounds_once():
    assert_gives(*five_times_a_quarter("FULLY_CONNECTED", [1, 1]), [1])


def test_quantize_rounds_ties_away_from_zero():
    net = Net()
    y = net.op("QUANTIZE", [net.input([32])], (np.int8, Scale(1.0)))
    assert_gives(net.finish(y), [[2.5, -2.5, 0.5, 300] * 8], [3, -3, 1, 127] * 8)


def test_each_row_of_a_fully_connected_layer_has_its_own_scale():
    net = Net()
    inputs = [net.input([1, 1], np.int8, Scale(1.0)), net.constant([[4], [4]], np.int8, Scale([1.0, 0.5]))]
    assert_gives(net.finish(net.op("FULLY_CONNECTED", [*inputs, -1])), [[[3]]], [12, 6])


def test_an_ellipsis_may_stand_for_no_axis():
    """As in NumPy and TensorFlow. LiteRT alone lets it take an axis."""
    net = Net()
    inputs = [net.input([3]), net.ints([0, 1]), net.ints([0, 3]), net.ints([1, 1])]
    model, x = net.finish(net.op("STRIDED_SLICE", inputs, ellipsisMask=1)), np.float32([4, 5, 6])
    np.testing.assert_array_equal(run_hone(model, [x])[0], x[..., 1:3])


def test_a_byte_that_never_occurs_cannot_fail_a_chain():
    net = Net()
    wide = net.op("CAST", [net.input([2], np.uint8)], (np.int32, None))
    y = net.op("CAST", [net.binary("DIV", net.ints([100]), wide)], (np.uint8, None))
    assert_gives(net.finish(y), [[4, 50]], [25, 2])


def test_a_product_with_a_zero_range_keeps_its_zeros():
    net = Net()
    x, zeros = net.input([2], np.uint8, Scale(0.1)), net.input([2], np.uint8, Scale(0.1))
    assert_gives(net.finish(net.binary("MUL", x, zeros, (np.uint8, Scale(1e-33, 7)))), [[3, 200], [0, 0]], [7, 7])
