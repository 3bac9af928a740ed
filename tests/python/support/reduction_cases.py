"""Draws nodes that combine or search many elements."""

from functools import partial

import numpy as np

from movement_cases import coordinates
from nets import Scale, schema
from operator_cases import ARITHMETIC, BOOL, C64, F32, F64, I8, I16, I32, I64, MOVED


def type_number(dtype):
    return getattr(schema.TensorType, dtype.upper())


def reduce(operator, draw, dtype):
    shape = draw.shape(1, 5)
    x = draw.data(shape, dtype)
    axes = draw.parameter([draw.axis(shape) for _ in range(draw.between(1, 3))])
    form = (dtype, draw.pick(draw.forms[x][1], draw.scale(dtype, 0.3))) if operator == "SUM" else None
    return draw.op(operator, [x, axes], form, keepDims=draw.pick(True, False))


def product(draw, dtype):
    shape = draw.shape(1, 3)
    scale = {I8: Scale(draw.snap(0.011), draw.between(-20, 20)), I16: Scale(draw.snap(5e-5))}.get(dtype)
    x = draw.input(shape, dtype, scale) if scale else draw.feed(draw.rng.uniform(-4, 4, shape), dtype)
    return draw.op("REDUCE_PROD", [x, draw.parameter([draw.axis(shape)])], keepDims=draw.pick(True, False))


def with_ties(draw, shape, dtype):
    return draw.feed(draw.rng.integers(0 if dtype[0] in "ub" else -4, 5, shape), dtype, draw.scale(dtype))


def arg_extreme(operator, draw, dtype):
    shape, result = [*draw.shape(0, 3), draw.channels()], draw.pick(I32, I64)
    inputs = [with_ties(draw, shape, dtype), draw.parameter([draw.axis(shape)], draw.pick(I32, I64))]
    return draw.op(operator, inputs, (result, None), outputType=type_number(result))


def top(draw, dtype):
    shape = [*draw.shape(0, 2), draw.channels()]
    draw.op("TOPK_V2", [with_ties(draw, shape, dtype), draw.parameter(draw.between(1, shape[-1]), draw.pick(I32, I16))])
    return draw.more_results((draw.pick(I32, I16), None))


def where(draw, dtype):
    x = with_ties(draw, draw.shape(), dtype)
    # LiteRT's Python interface cannot return an empty result.
    draw.fed[x].flat[-1] = 1
    return draw.op("WHERE", [x], (I64, None))


def unique(draw, dtype):
    result = draw.pick(I32, I64)
    draw.op("UNIQUE", [with_ties(draw, [draw.channels()], dtype)], idxOutType=type_number(result))
    return draw.more_results((result, None))


def bucketize(draw, dtype):
    boundaries = sorted(draw.rng.integers(-8, 8, draw.between(1, 6)) / 2)
    return draw.op("BUCKETIZE", [with_ties(draw, draw.shape(), dtype)], (I32, None), boundaries=boundaries)


def running_sum(draw, dtype):
    shape = draw.shape()
    options = {key: draw.pick(True, False) for key in ("exclusive", "reverse")}
    return draw.op("CUMSUM", [draw.data(shape, dtype), draw.parameter(draw.axis(shape))], **options)


def segment_sum(draw, dtype):
    shape = draw.shape()
    ids = np.cumsum([0, *draw.rng.integers(0, 2, shape[0] - 1)])
    return draw.op("SEGMENT_SUM", [draw.data(shape, dtype), draw.parameter(ids)])


def unsorted_segments(operator, draw, dtype):
    shape, count = draw.shape(), draw.between(1, 4)
    ids = draw.parameter(draw.rng.integers(-1, count, shape[: draw.between(1, min(2, len(shape)))]))
    return draw.op(operator, [draw.feed(draw.rng.uniform(-2.5, 2.5, shape), dtype), ids, draw.parameter(count)])


def scatter(draw, dtype):
    shape, rows = draw.shape(), draw.shape(1, 2)
    depth = draw.between(1, len(shape))
    indices = draw.feed(coordinates(draw, shape[:depth], rows), I32)
    return draw.op(
        "SCATTER_ND", [indices, draw.input(rows + shape[depth:], dtype), draw.parameter(shape)], (dtype, None)
    )


def reduce_window(draw, dtype):
    shape = draw.shape(1, 3)
    window = [draw.constant(draw.rng.integers(1, 3, len(shape)), I64) for _ in ("sizes", "strides", "dilations")]
    y = draw.op("REDUCE_WINDOW", [draw.input(np.add(shape, 1), dtype), draw.input([], dtype), *window])
    node = draw.graph.operators[-1]
    node.builtinOptions2Type = schema.BuiltinOptions2.ReduceWindowOptions
    node.builtinOptions2 = schema.ReduceWindowOptionsT(draw.between(3 if dtype == BOOL else 1, 6))
    return y


def fourier(draw, dtype):
    x = draw.data([*draw.shape(1, 3), draw.channels()], dtype)
    return draw.op("RFFT2D", [x, draw.parameter([2 ** draw.between(0, 3), 2 ** draw.between(1, 6)])], (C64, None))


OPERATORS = {
    "SUM": (partial(reduce, "SUM"), MOVED),
    **{name: (partial(reduce, name), (*MOVED, BOOL)) for name in ("REDUCE_MAX", "REDUCE_MIN")},
    **{name: (partial(reduce, name), (BOOL,)) for name in ("REDUCE_ANY", "REDUCE_ALL")},
    "REDUCE_PROD": (product, (F32, I8, I16, I32, I64)),
    **{name: (partial(arg_extreme, name), (*ARITHMETIC, I32, BOOL)) for name in ("ARG_MAX", "ARG_MIN")},
    "CUMSUM": (running_sum, (F32, I32, I64)),
    "SEGMENT_SUM": (segment_sum, (F32, I32)),
    **{
        name: (partial(unsorted_segments, name), (F32, I32))
        for name in (f"UNSORTED_SEGMENT_{kind}" for kind in ("SUM", "PROD", "MAX", "MIN"))
    },
    "SCATTER_ND": (scatter, (*ARITHMETIC, I32, I64, BOOL)),
    "REDUCE_WINDOW": (reduce_window, (*MOVED, F64, BOOL)),
    "RFFT2D": (fourier, (F32,)),
    "TOPK_V2": (top, MOVED),
    "WHERE": (where, (*ARITHMETIC, I32, I64, BOOL)),
    "UNIQUE": (unique, MOVED),
    "BUCKETIZE": (bucketize, (F32, F64, I32, I64)),
}
