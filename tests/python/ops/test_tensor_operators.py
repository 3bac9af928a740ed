"""Tensor operators on literal values: conventions, bad indices, and the places where LiteRT is itself wrong."""

import numpy as np
import pytest

from nets import Net, Scale
from oracles import BACKENDS, run_hone
from test_conventions import assert_gives, row


def node(operator, *operands, form=None, **options):
    """A model of one node, and its inputs. Arrays and (array, Scale) are inputs; lists and ints are INT32 constants."""
    net, tensors, inputs = Net(), [], []
    for operand in operands:
        if isinstance(operand, list | int):
            tensors.append(net.ints(operand))
            continue
        values, scale = operand if isinstance(operand, tuple) else (operand, None)
        tensors.append(net.input(values.shape, values.dtype, scale))
        inputs.append(values)
    return net.finish(net.op(operator, tensors, form, **options)), inputs


def assert_hone_gives(model, inputs, expected):
    for backend in BACKENDS:
        np.testing.assert_array_equal(run_hone(model, inputs, backend)[0].ravel(), expected, backend)


@pytest.mark.parametrize(
    ("flags", "nearest", "bilinear"),
    [
        ({"alignCorners": False}, [10, 30], [0, 6, 12, 12]),
        ({"halfPixelCenters": True}, [20, 40], [0, 3, 9, 12]),
        ({"alignCorners": True}, [10, 40], [0, 4, 8, 12]),
    ],
)
def test_resizing_reads_both_flags(flags, nearest, bilinear):
    assert_gives(*node("RESIZE_NEAREST_NEIGHBOR", np.float32(row(10, 20, 30, 40)), [1, 2], **flags), nearest)
    assert_gives(*node("RESIZE_BILINEAR", np.float32(row(0, 12)), [1, 4], **flags), bilinear)


@pytest.mark.parametrize(("operator", "expected"), [("FLOOR_DIV", -4), ("DIV", -3), ("FLOOR_MOD", 1)])
def test_integer_division_of_a_negative_number(operator, expected):
    assert_gives(*node(operator, np.int32([-7]), [2]), [expected])


@pytest.mark.parametrize(("operator", "expected"), [("FLOOR_DIV", -(2**31)), ("DIV", -(2**31)), ("FLOOR_MOD", 0)])
def test_the_lowest_integer_over_minus_one_wraps(operator, expected):
    assert_hone_gives(*node(operator, np.int32([-(2**31)]), [-1]), [expected])


def test_a_tiny_quantised_quotient_is_zero():
    """LiteRT shifts by more than 31 bits, and gives any value."""
    operands = (np.int8([0, 1, 3]), Scale(1.0)), (np.int8([113, 89, 127]), Scale(1.0))
    assert_hone_gives(*node("DIV", *operands), [0, 0, 0])


def test_a_quantised_division_by_zero_saturates():
    assert_hone_gives(*node("DIV", (np.int8([5, -5]), Scale(1.0)), (np.int8([0, 0]), Scale(1.0))), [127, -128])


def test_int16_comparisons_read_the_scales():
    """LiteRT compares the stored integers."""
    operands = (np.int16([3, 3]), Scale(1.0)), (np.int16([4, 8]), Scale(0.5))
    assert_hone_gives(*node("LESS", *operands, form=(bool, None)), [False, True])


def test_a_quantised_diagonal_matrix_has_real_zeros():
    """LiteRT stores 0, whatever the zero point."""
    assert_hone_gives(*node("MATRIX_DIAG", (np.int8([1, 2]), Scale(1.0, -5))), [1, -5, -5, 2])


def test_a_cast_of_floats_saturates():
    values = np.float32([1e30, -1e30, np.nan, -2.9])
    assert_hone_gives(*node("CAST", values, form=(np.int32, None)), [2**31 - 1, -(2**31), 0, -2])


def test_a_cast_to_float16_rounds_to_even():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    middles = (halves + np.append(halves[1:], np.float32(65536))) / 2
    values = np.concatenate([halves, middles, -np.nextafter(middles, 0), np.float32([1e9, np.inf, np.nan])])
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16)
    assert_hone_gives(*node("CAST", values, form=(np.float16, None)), expected)


def test_where_may_find_nothing():
    assert run_hone(*node("WHERE", np.float32([[0, -0.0]]), form=(np.int64, None)))[0].shape == (0, 2)


EMPTY = np.zeros((2, 0, 3), np.float32)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("SUM", EMPTY, [1]), np.zeros((2, 3))),
        (node("REDUCE_PROD", EMPTY, [1]), np.ones((2, 3))),
        (node("REDUCE_MAX", EMPTY, [1]), np.full((2, 3), -np.inf)),
        (node("TILE", EMPTY, [2, 2, 1]), np.zeros((4, 0, 3))),
        (node("GATHER", EMPTY, [1, 0, 1], axis=0), np.zeros((3, 0, 3))),
        (node("CUMSUM", EMPTY, 0), EMPTY),
        (node("MAXIMUM", EMPTY, np.float32([1, 2, 3])), EMPTY),
    ],
    ids=["SUM", "REDUCE_PROD", "REDUCE_MAX", "TILE", "GATHER", "CUMSUM", "MAXIMUM"],
)
def test_empty_input(case, expected):
    np.testing.assert_array_equal(run_hone(*case)[0], np.float32(expected), strict=True)


THREE, IMAGE, FLOAT = np.float32([1, 2, 3]), np.zeros((1, 3, 3, 3), np.float32), (np.float32, None)
REFUSALS = {
    "index 3 is outside an axis of 3": node("GATHER", THREE, np.int32([0, 3])),
    "index -1 is outside an axis of 3": node("GATHER_ND", THREE, np.int64([[-1]])),
    "index 4 is outside an axis of 4": node("SCATTER_ND", np.int32([[0], [1], [4]]), THREE, [4], form=FLOAT),
    "index 9 is outside an axis of 4": node("SPARSE_TO_DENSE", np.int32([0, 9, 1]), [4], THREE, THREE[0], form=FLOAT),
    "index 2 is outside an axis of 2": node("UNSORTED_SEGMENT_SUM", THREE, np.int32([0, 1, 2]), 2),
    "segment ids must be sorted": node("SEGMENT_SUM", THREE, [1, 0, 0]),
    "a length of 4 is outside 0..3": node("REVERSE_SEQUENCE", THREE[None], np.int32([4]), seqDim=1),
    "divides by zero": node("FLOOR_MOD", np.int32([1]), np.int32([0])),
    "negative power -1": node("POW", np.int32([2]), np.int32([-1])),
    "cannot take 2 elements from index 2": node("SLICE", THREE, [2], [2]),
    "cannot mirror 3 cells": node("MIRROR_PAD", THREE, [[3, 0]], mode=0),
    "sizes add up to 4": node("SPLIT_V", THREE, [4], 0, numSplits=1),
    "cannot divide an axis of 3 by 0": node("SPACE_TO_DEPTH", IMAGE, blockSize=0),
    "cannot divide an axis of 1 by 2": node("BATCH_TO_SPACE_ND", IMAGE, [2, 2], [[0, 0], [0, 0]]),
    "new size 0 by 2": node("RESIZE_BILINEAR", IMAGE, [0, 2]),
    "cannot broadcast": node("BROADCAST_TO", THREE, [4]),
    "sizes 2 and 3 do not broadcast": node("BROADCAST_ARGS", np.int32([2]), np.int32([3])),
    "cannot count from 0 to 5 in steps of 0": node("RANGE", 0, 5, 0),
    "an update of 3 does not fit": node("DYNAMIC_UPDATE_SLICE", THREE[:2], THREE, [0]),
    "length 3 is not a power of two": node("RFFT2D", IMAGE, [3, 4], form=(np.complex64, None)),
    "has no elements to choose from": node("ARG_MAX", EMPTY, 1, form=(np.int32, None), outputType=2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_operands_are_refused(message):
    for backend in BACKENDS:
        with pytest.raises((RuntimeError, ValueError), match=message):
            run_hone(*REFUSALS[message], backend)
