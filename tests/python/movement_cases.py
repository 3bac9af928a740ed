"""Draws nodes that move, repeat or make elements."""

from functools import partial

import numpy as np

from operator_cases import ARITHMETIC, BOOL, F16, F32, I16, I32, I64, MOVED

ALL = (*MOVED, BOOL, F16)


def plain_slice(draw, dtype):
    shape, index = draw.shape(1, 5), draw.pick(I32, I64)
    begins = [draw.between(0, size - 1) for size in shape]
    sizes = [draw.pick(-1, draw.between(1, size - begin)) for size, begin in zip(shape, begins, strict=True)]
    return draw.op("SLICE", [draw.data(shape, dtype), draw.parameter(begins, index), draw.parameter(sizes, index)])


def split(operator, draw, dtype):
    shape, count = draw.shape(), draw.between(1, 4)
    axis = draw.axis(shape)
    sizes = draw.rng.integers(1, 5, count) if operator == "SPLIT_V" else np.full(count, draw.between(1, 4))
    shape[axis] = count if operator == "UNPACK" else sizes.sum()
    x = draw.data(shape, dtype)
    if operator == "UNPACK":
        draw.op(operator, [x], num=count, axis=axis)
    elif operator == "SPLIT":
        draw.op(operator, [draw.parameter(axis), x], draw.forms[x], numSplits=count)
    else:
        sizes[-1] = draw.pick(sizes[-1], -1)
        draw.op(operator, [x, draw.parameter(sizes, draw.pick(I32, I64)), draw.ints(axis)], numSplits=count)
    return draw.more_results(*[draw.forms[x]] * (count - 1))


def mirror_pad(draw, dtype):
    shape, mode = draw.shape(), draw.pick(0, 1)
    cells = [draw.rng.integers(0, size + mode, 2) for size in shape]
    return draw.op("MIRROR_PAD", [draw.data(shape, dtype), draw.parameter(cells, draw.pick(I32, I64))], mode=mode)


def gather(draw, dtype):
    shape = draw.shape()
    axis = draw.axis(shape)
    batch = draw.between(0, axis % len(shape))
    indices = draw.rng.integers(0, shape[axis], shape[:batch] + draw.shape(0, 2))
    inputs = [draw.operand(shape, dtype), draw.parameter(indices, draw.pick(I16, I32, I64))]
    return draw.op("GATHER", inputs, axis=axis, batchDims=batch)


def coordinates(draw, sizes, rows):
    return np.stack([draw.rng.integers(0, size, rows) for size in sizes], -1)


def gather_nd(draw, dtype):
    shape = draw.shape()
    indices = coordinates(draw, shape[: draw.between(1, len(shape))], draw.shape(0, 2))
    return draw.op("GATHER_ND", [draw.data(shape, dtype), draw.parameter(indices, draw.pick(I16, I32, I64))])


def with_depth(operator, draw, dtype):
    block = draw.between(1, 3)
    factors = [1, 1, 1, block**2] if operator == "DEPTH_TO_SPACE" else [1, block, block, 1]
    return draw.op(operator, [draw.data(np.multiply(draw.shape(4, 4), factors), dtype)], blockSize=block)


def with_batch(operator, draw, dtype):
    shape = np.array(draw.shape(3, 4))
    blocks = draw.rng.integers(1, 4, len(shape) - 2)
    margins = draw.rng.integers(0, 3, (len(blocks), 2))
    if operator == "SPACE_TO_BATCH_ND":
        margins[:, 1] += -(shape[1:-1] + margins.sum(1)) % blocks
    else:
        shape[0] *= blocks.prod()
        shape[1:-1] += 4
    return draw.op(operator, [draw.data(shape, dtype), draw.ints(blocks), draw.parameter(margins)])


def resize(operator, draw, dtype):
    x = draw.data([*draw.shape(3, 3), draw.channels()], dtype)
    flags = draw.pick({"alignCorners": False}, {"alignCorners": True}, {"halfPixelCenters": True})
    return draw.op(operator, [x, draw.parameter(draw.rng.integers(1, 20, 2))], **flags)


def rank(draw, dtype):
    return draw.op("RANK", [draw.data(draw.shape(0, 4), dtype)], (I32, None))


OPERATORS = {
    "SLICE": (plain_slice, ALL),
    **{name: (partial(split, name), MOVED) for name in ("SPLIT", "SPLIT_V")},
    "UNPACK": (partial(split, "UNPACK"), (*ARITHMETIC, I16, I32, BOOL, F16)),
    "MIRROR_PAD": (mirror_pad, ALL),
    "GATHER": (gather, ALL),
    "GATHER_ND": (gather_nd, ALL),
    **{name: (partial(with_depth, name), (*ARITHMETIC, I32, I64)) for name in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")},
    **{name: (partial(with_batch, name), ALL) for name in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")},
    **{name: (partial(resize, name), (*ARITHMETIC, I16)) for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")},
    "RANK": (rank, (F32, I32)),
}
