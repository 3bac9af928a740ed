"""Draws nodes whose results are functions of the elements at one position."""

from functools import partial

import numpy as np

from nets import Scale, random_array
from operator_cases import ARITHMETIC, BOOL, C64, F16, F32, F64, I8, I16, I32, I64, MOVED, U8, U16, U32

CASTABLE = (*MOVED, BOOL, F16, F64, U16, U32, C64)


def scale_near(draw, dtype, near=0.05):
    """INT16 covers the same real values as 8 bits do."""
    return draw.scale(dtype, near / 256 if dtype == I16 else near)


def unary(operator, draw, dtype, **options):
    x = draw.input([*draw.shape(0, 1), 300], dtype, scale_near(draw, dtype, 0.01 if operator == "EXP" else 0.05))
    options = {key: draw.pick(*choices) for key, choices in options.items()}
    return draw.op(operator, [x], (dtype, scale_near(draw, dtype)), **options)


def squash_int16(operator, draw, dtype):
    scale = draw.pick(scale_near(draw, dtype), Scale(2 ** (draw.between(-13, -10) + draw.pick(0, 5e-4, -5e-4))))
    return draw.op(operator, [draw.input([2000], dtype, scale)], (dtype, Scale(1 / 32768)))


def of_positives(operator, draw, dtype):
    scale = scale_near(draw, dtype)
    if scale:
        values = draw.rng.integers(scale.zero_point, np.iinfo(dtype).max, 300, endpoint=True)
    else:
        values = draw.rng.uniform(0.01, 9, 300)
    return draw.op(operator, [draw.feed(values, dtype, scale)], (dtype, scale_near(draw, dtype, 0.02)))


def rounding(operator, draw, dtype):
    return draw.op(operator, [draw.feed(draw.rng.integers(-20, 20, draw.shape(0, 3)) / 4, dtype)])


def binary(operator, draw, dtype):
    left, right = draw.broadcast_pair()
    if operator != "SQUARED_DIFFERENCE":
        left = np.broadcast_shapes(left, right)
        right = left if operator == "ATAN2" else right
    other = I8 if dtype == I16 else dtype
    inputs = [
        draw.input(left, dtype, scale_near(draw, dtype)),
        draw.operand(right, other, scale_near(draw, other, 0.01)),
    ]
    return draw.op(operator, inputs, (dtype, scale_near(draw, dtype, 0.1)))


def fused(operator, draw, dtype):
    inputs = [draw.input(shape, dtype, scale_near(draw, dtype)) for shape in draw.broadcast_pair()]
    options = {"fusedActivationFunction": 0 if dtype == C64 else draw.activation()}
    if operator != "MUL":
        options["potScaleInt16"] = False
    return draw.op(operator, inputs, (dtype, scale_near(draw, dtype, 0.2)), **options)


def shifted_sum(operator, draw, dtype):
    shape, scales = draw.shape(), [Scale(2.0**-12), Scale(2.0 ** -draw.between(12, 15))]
    inputs = [draw.input(shape, dtype, scale) for scale in draw.pick(scales, scales[::-1])]
    return draw.op(operator, inputs, (dtype, scales[0]), fusedActivationFunction=draw.activation())


def same_scale(operator, draw, dtype):
    scale = draw.scale(dtype)
    left, right = draw.broadcast_pair()
    return draw.op(operator, [draw.input(left, dtype, scale), draw.operand(right, dtype, scale)])


def plain(operator, draw, dtype):
    return draw.op(operator, [draw.input(shape, dtype) for shape in draw.broadcast_pair()])


def divide(operator, draw, dtype):
    left, right = draw.broadcast_pair()
    divisors = random_array(draw.rng, right, dtype)
    if dtype in (I32, I64):
        divisors = divisors // 1000
    # The lowest integer over -1 overflows.
    inputs = [draw.input(left, dtype), draw.parameter(np.where(np.isin(divisors, [0, -1]), 3, divisors), dtype)]
    return draw.op(operator, inputs, **({"fusedActivationFunction": draw.activation()} if operator == "DIV" else {}))


def quantized_divide(draw, dtype):
    """Stays clear of tiny quotients, for which LiteRT shifts by more than 31 bits."""
    limits, inputs = np.iinfo(dtype), []
    stored = np.arange(limits.min, limits.max + 1)
    for shape, least in zip(draw.broadcast_pair(), (len(stored) // 16, 1), strict=True):
        scale = scale_near(draw, dtype)
        allowed = stored[(abs(stored - scale.zero_point) >= least) & (stored != 0)]
        inputs.append(draw.feed(draw.rng.choice(allowed, shape), dtype, scale))
    ratio = draw.forms[inputs[0]][1].scale / draw.forms[inputs[1]][1].scale
    scale = Scale(draw.snap(ratio / draw.rng.uniform(8, limits.max / 4)), draw.scale(dtype).zero_point)
    return draw.op("DIV", inputs, (dtype, scale), fusedActivationFunction=draw.activation())


def power(draw, dtype):
    left, right = draw.broadcast_pair()
    bases = draw.rng.uniform(0.1 if dtype == F32 else -9, 9, left)
    return draw.op("POW", [draw.feed(bases, dtype), draw.parameter(draw.rng.uniform(1, 6, right), dtype)])


def shift(draw, dtype):
    left, right = draw.broadcast_pair()
    bits = draw.rng.integers(0 if dtype[0] == "u" else -2, 40, right)
    return draw.op("RIGHT_SHIFT", [draw.input(left, dtype), draw.parameter(bits, dtype)])


def compare(operator, draw, dtype):
    scale = draw.scale(dtype)
    inputs = [draw.feed(draw.rng.integers(0, 4, shape), dtype, scale) for shape in draw.broadcast_pair()]
    return draw.op(operator, inputs, (BOOL, None))


def compare_scales(operator, draw, dtype):
    return draw.op(operator, [draw.data([40, 1], dtype), draw.data([50], dtype)], (BOOL, None))


def select(operator, draw, dtype):
    scale = draw.scale(dtype)
    shape, other = draw.broadcast_pair()
    if operator == "SELECT":
        condition, other = draw.pick(shape, shape[:1], []), shape
    else:
        condition = draw.pick(shape, other, [])
    inputs = [draw.data(condition, BOOL), draw.data(shape, dtype, scale), draw.operand(other, dtype, scale)]
    y = draw.op(operator, inputs, (dtype, scale))
    # Where all inputs have one element, LiteRT keeps the shape that the file states.
    draw.graph.tensors[y].shape = list(np.broadcast_shapes(shape, other))
    return y


def cast(draw, dtype):
    values = np.where(draw.rng.integers(0, 4, 300), draw.rng.uniform(0, 127, 300), 0)
    result = draw.pick(*CASTABLE)
    if dtype[0] != "u" and result[0] != "u":
        values *= draw.rng.choice([-1, 1], 300)
    return draw.op("CAST", [draw.feed(values, dtype)], (result, None))


def bitcast(draw, dtype):
    result = draw.pick(I8, U8, I16, I32, U32, I64)
    parts = np.dtype(result).itemsize // np.dtype(dtype).itemsize
    return draw.op("BITCAST", [draw.input(draw.shape(1, 3) + [parts] * (parts > 1), dtype)], (result, None))


def unquantized(operator, draw, dtype):
    return draw.binary(operator, *(draw.input(shape, dtype) for shape in draw.broadcast_pair()))


def add_n(draw, dtype):
    shape = draw.shape()
    return draw.op("ADD_N", [draw.data(shape, dtype) for _ in range(draw.between(2, 4))])


def complex_part(operator, draw, dtype):
    return draw.op(operator, [draw.data(draw.shape(), dtype)], (F32 if dtype == C64 else F64, None))


def each(function, types_by_operator, suffix=""):
    return {name + suffix: (partial(function, name), dtypes) for name, dtypes in types_by_operator.items()}


ORDERINGS = ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
BITWISE = (I8, U8, I16, U16, I32, U32)
OPERATORS = {
    **each(unary, {"NEG": (F32, F16, I8, I16, I32, I64), "ABS": (F32, I8, I16, I32), "EXP": (F32, I8, I16)}),
    **each(unary, {"SQUARE": (F32,), "SIN": (F32, F16), "COS": (F32, F16), "SIGN": (F32, F64, I32)}),
    **each(unary, {"ELU": (F32, I8), "RELU_0_TO_1": ARITHMETIC, "LOGICAL_NOT": (BOOL,)}),
    **each(unary, {"RELU": (I16,), "RELU6": (I16,), "TANH": (F16,), "LOGISTIC": (F16,)}, "_wide"),
    **each(squash_int16, {"TANH": (I16,), "LOGISTIC": (I16,)}, "_fixed"),
    "GELU": (partial(unary, "GELU", approximate=(False, True)), (*ARITHMETIC, I16, F16)),
    "LEAKY_RELU": (partial(unary, "LEAKY_RELU", alpha=(0.2, 0.01, 0.0, 1.5, -0.3)), (*ARITHMETIC, I16)),
    **each(of_positives, dict.fromkeys(["SQRT", "RSQRT", "LOG"], (F32, I8, I16))),
    **each(rounding, {"FLOOR": (F32, F16), "CEIL": (F32,), "ROUND": (F32, F16)}),
    **each(binary, {"PRELU": (*ARITHMETIC, I16), "SQUARED_DIFFERENCE": (F32, I8, I32), "ATAN2": (F32, F16, F64)}),
    **each(fused, {"ADD": (I16, F16), "SUB": (I16,), "MUL": (I16, F16, U32, C64)}, "_wide"),
    # Without scales, LiteRT aborts on an INT16 SUB and has no working kernel for INT8.
    **each(unquantized, {"ADD": (I16,), "MUL": (I16,)}, "_unquantized"),
    **each(shifted_sum, {"ADD": (I16,), "SUB": (I16,)}, "_shifted"),
    **each(same_scale, dict.fromkeys(["MAXIMUM", "MINIMUM"], (*MOVED, F16))),
    **each(plain, {"LOGICAL_AND": (BOOL,), "LOGICAL_OR": (BOOL,), "BITWISE_XOR": BITWISE}),
    **each(divide, {"DIV": (F32, I32), "FLOOR_DIV": (F32, I8, I16, I32), "FLOOR_MOD": (F32, I8, I16, I32, I64)}),
    **each(compare, dict.fromkeys(ORDERINGS, (*MOVED, F16))),
    **each(compare, dict.fromkeys(["EQUAL", "NOT_EQUAL"], (*MOVED, F16, BOOL))),
    **each(compare_scales, dict.fromkeys([*ORDERINGS, "EQUAL", "NOT_EQUAL"], (I8, U8)), "_unlike_scales"),
    **each(select, dict.fromkeys(["SELECT", "SELECT_V2"], (*MOVED, BOOL, F16, U32))),
    "DIV_quantized": (quantized_divide, (I8, U8, I16)),
    **each(complex_part, dict.fromkeys(["REAL", "IMAG", "COMPLEX_ABS"], (C64, "complex128"))),
    "FAKE_QUANT": (partial(unary, "FAKE_QUANT", min=(-3.0, -0.7, 0.0), max=(0.9, 6.0), numBits=(4, 8, 16)), (F32,)),
    "POW": (power, (F32, I32)),
    "RIGHT_SHIFT": (shift, BITWISE),
    "CAST": (cast, CASTABLE),
    "BITCAST": (bitcast, MOVED),
    "ADD_N": (add_n, (F32, I32)),
}
