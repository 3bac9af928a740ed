"""Draws nodes that move, repeat or make elements."""

from functools import partial

import numpy as np

from operator_cases import ARITHMETIC, BOOL, F16, F32, I16, I32, I64, MOVED, U8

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


def tile(draw, dtype):
    shape = draw.shape()
    multiples = draw.parameter(draw.rng.integers(1, 4, len(shape)), draw.pick(I32, I64))
    return draw.op("TILE", [draw.data(shape, dtype), multiples])


def broadcast_to(draw, dtype):
    shapes = draw.broadcast_pair()
    sizes = draw.parameter(np.broadcast_shapes(*shapes), draw.pick(I32, I64))
    y = draw.op("BROADCAST_TO", [draw.data(shapes[0], dtype), sizes])
    draw.model.operatorCodes[-1].version = 2
    return y


def broadcast_args(draw, dtype):
    return draw.op("BROADCAST_ARGS", [draw.parameter(shape, dtype) for shape in draw.broadcast_pair()])


def reverse(draw, dtype):
    shape = draw.shape()
    first = draw.between(0, len(shape) - 1)
    axes = draw.parameter(range(first, draw.between(first + 1, len(shape))))
    return draw.op("REVERSE_V2", [draw.data(shape, dtype), axes])


def reverse_sequence(draw, dtype):
    shape = draw.shape(2, 4)
    steps, batch = draw.rng.permutation(len(shape))[:2]
    lengths = draw.parameter(draw.rng.integers(0, shape[steps] + 1, shape[batch]), draw.pick(I32, I64))
    return draw.op("REVERSE_SEQUENCE", [draw.data(shape, dtype), lengths], seqDim=steps, batchDim=batch)


def fill(draw, dtype):
    return draw.op(
        "FILL", [draw.parameter(draw.shape(0, 4), draw.pick(I32, I64)), draw.input([], dtype)], (dtype, None)
    )


def of_one_input(operator, draw, dtype):
    return draw.op(operator, [draw.input(draw.shape(1, 3), dtype)])


def count(draw, dtype):
    start, step = draw.rng.uniform(-9, 9), draw.rng.uniform(1, 4) * draw.pick(1, -1)
    return draw.op("RANGE", [draw.parameter(x, dtype) for x in (start, start + step * draw.rng.uniform(2, 30), step)])


def one_hot(draw, dtype):
    shape, depth = draw.shape(0, 3), draw.between(1, 6)
    indices = draw.feed(draw.rng.integers(-1, depth + 1, shape), draw.pick(I32, I64))
    inputs = [indices, draw.parameter(depth), draw.input([], dtype), draw.input([], dtype)]
    return draw.op("ONE_HOT", inputs, (dtype, None), axis=draw.between(-1, len(shape)))


def sparse_to_dense(draw, dtype):
    shape, rows, index = draw.shape(), draw.between(1, 5), draw.pick(I32, I64)
    indices = coordinates(draw, shape, rows)
    indices = draw.feed(indices.ravel() if len(shape) == 1 else indices, index)
    inputs = [indices, draw.parameter(shape, index), draw.input(draw.pick([], [rows]), dtype), draw.input([], dtype)]
    return draw.op("SPARSE_TO_DENSE", inputs, (dtype, None), validateIndices=False)


def update_slice(draw, dtype):
    shape, scale = draw.shape(), draw.scale(dtype)
    inputs = [draw.data(shape, dtype, scale), draw.data([draw.between(1, size) for size in shape], dtype, scale)]
    starts = draw.feed(draw.rng.integers(-2, 7, len(shape)), draw.pick(I32, I64))
    return draw.op("DYNAMIC_UPDATE_SLICE", [*inputs, starts])


def set_diagonal(draw, dtype):
    shape = draw.shape(2, 4)
    return draw.op("MATRIX_SET_DIAG", [draw.input(shape, dtype), draw.input([*shape[:-2], min(shape[-2:])], dtype)])


def dilate(draw, dtype):
    shape = draw.shape()
    steps = draw.parameter(draw.rng.integers(1, 4, len(shape)))
    return draw.op("DILATE", [draw.input(shape, dtype), steps, draw.input([], dtype)])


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
    "TILE": (tile, ALL),
    "BROADCAST_TO": (broadcast_to, ALL),
    "BROADCAST_ARGS": (broadcast_args, (I32, I64)),
    "REVERSE_V2": (reverse, ALL),
    "REVERSE_SEQUENCE": (reverse_sequence, (F32, U8, I16, I32, I64)),
    "FILL": (fill, ALL),
    "ZEROS_LIKE": (partial(of_one_input, "ZEROS_LIKE"), (F32, I32, I64)),
    "RANGE": (count, (F32, I32, I64)),
    "ONE_HOT": (one_hot, (*ARITHMETIC, I32, I64, BOOL)),
    "SPARSE_TO_DENSE": (sparse_to_dense, (*ARITHMETIC, I32, I64)),
    "DYNAMIC_UPDATE_SLICE": (update_slice, ALL),
    "MATRIX_DIAG": (partial(of_one_input, "MATRIX_DIAG"), (*ARITHMETIC, I32, I64)),
    "MATRIX_SET_DIAG": (set_diagonal, (*ARITHMETIC, I32, I64)),
    "DILATE": (dilate, MOVED),
    "RANK": (rank, (F32, I32)),
}
