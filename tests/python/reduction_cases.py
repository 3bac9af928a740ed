"""Draws nodes that combine or search many elements."""

from functools import partial

from nets import Scale, schema
from operator_cases import ARITHMETIC, BOOL, F32, F64, I8, I16, I32, I64, MOVED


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
    return draw.parameter(draw.rng.integers(0 if dtype[0] in "ub" else -4, 5, shape), dtype, draw.scale(dtype))


def arg_extreme(operator, draw, dtype):
    shape, result = [*draw.shape(0, 3), draw.channels()], draw.pick(I32, I64)
    inputs = [with_ties(draw, shape, dtype), draw.parameter([draw.axis(shape)], draw.pick(I32, I64))]
    return draw.op(operator, inputs, (result, None), outputType=type_number(result))


def top(draw, dtype):
    shape = [*draw.shape(0, 2), draw.channels()]
    draw.op("TOPK_V2", [with_ties(draw, shape, dtype), draw.parameter(draw.between(1, shape[-1]), draw.pick(I32, I16))])
    return draw.more_results((draw.pick(I32, I16), None))


def where(draw, dtype):
    return draw.op("WHERE", [with_ties(draw, draw.shape(), dtype)], (I64, None))


def unique(draw, dtype):
    result = draw.pick(I32, I64)
    draw.op("UNIQUE", [with_ties(draw, [draw.channels()], dtype)], idxOutType=type_number(result))
    return draw.more_results((result, None))


def bucketize(draw, dtype):
    boundaries = sorted(draw.rng.integers(-8, 8, draw.between(1, 6)) / 2)
    return draw.op("BUCKETIZE", [with_ties(draw, draw.shape(), dtype)], (I32, None), boundaries=boundaries)


OPERATORS = {
    "SUM": (partial(reduce, "SUM"), MOVED),
    **{name: (partial(reduce, name), (*MOVED, BOOL)) for name in ("REDUCE_MAX", "REDUCE_MIN")},
    **{name: (partial(reduce, name), (BOOL,)) for name in ("REDUCE_ANY", "REDUCE_ALL")},
    "REDUCE_PROD": (product, (F32, I8, I16, I32, I64)),
    **{name: (partial(arg_extreme, name), (*ARITHMETIC, I32, BOOL)) for name in ("ARG_MAX", "ARG_MIN")},
    "TOPK_V2": (top, MOVED),
    "WHERE": (where, (*ARITHMETIC, I32, I64, BOOL)),
    "UNIQUE": (unique, MOVED),
    "BUCKETIZE": (bucketize, (F32, F64, I32, I64)),
}
