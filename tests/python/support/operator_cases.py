"""For every operator and combination of types, a function that draws one node with random shapes and options."""

from functools import partial

import numpy as np

from nets import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Net, Scale, random_array

F16, F32, I8, U8, I16, I32, I64, BOOL = "float16", "float32", "int8", "uint8", "int16", "int32", "int64", "bool"
U16, U32, F64, C64 = "uint16", "uint32", "float64", "complex64"
ARITHMETIC = (F32, I8, U8)
MOVED = (F32, I8, U8, I16, I32, I64)


def one_digit(scale):
    return float(f"{scale:.0e}")


def power_of_two(scale):
    return 2.0 ** round(np.log2(scale))


class Draw(Net):
    def __init__(self, rng):
        super().__init__()
        self.rng = rng
        self.fed = {}
        # Powers of two make ties, which show how a kernel rounds. Scales of one decimal digit make near ties, which
        # show whether it worked out its multiplier in float or in double.
        self.snap = self.pick(float, one_digit, one_digit, power_of_two)

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, least_rank=1, most_rank=4):
        return [self.between(1, 6) for _ in range(self.between(least_rank, most_rank))]

    def channels(self):
        return self.pick(self.between(1, 4), self.between(5, 40), 16 * self.between(1, 5))

    def activation(self):
        return self.pick(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)

    def scale(self, dtype, near=0.05):
        if dtype not in (I8, U8, I16):
            return None
        limits = np.iinfo(dtype)
        zero_point = 0 if dtype == I16 else self.pick(limits.min, *[self.between(limits.min, limits.max)] * 2)
        return Scale(self.snap(near * 2 ** self.rng.uniform(-2, 2)), zero_point)

    def data(self, shape, dtype, scale=None):
        return self.input(shape, dtype, scale or self.scale(dtype))

    def operand(self, shape, dtype, scale=None):
        """An input or a constant."""
        if self.pick(True, False):
            return self.data(shape, dtype, scale)
        return self.constant(random_array(self.rng, shape, dtype), dtype, scale or self.scale(dtype))

    def feed(self, values, dtype, scale=None):
        """An input that must be given these values."""
        x = self.input(np.shape(values), dtype, scale)
        self.fed[x] = np.asarray(values, dtype)
        return x

    def parameter(self, values, dtype=I32, scale=None):
        """Mostly a constant, and sometimes known only at run time."""
        return self.pick(self.constant, self.constant, self.feed)(values, dtype, scale)

    def axis(self, shape):
        return self.between(-len(shape), len(shape) - 1)

    def broadcast_pair(self):
        shape = [*self.shape(0, 3), self.channels()]
        thinned = [self.pick(size, size, 1) for size in shape][self.between(0, len(shape)) :]
        pair = [shape, self.pick(shape, shape[-1:], thinned)]
        return self.pick(pair, pair[::-1])

    def layer(self, x, shape, channel_axis, needs_bias=False):
        """The weights, bias and output form of a layer that reads `x`."""
        dtype, input_scale = self.forms[x]
        channels = shape[channel_axis]
        has_bias = needs_bias or self.pick(True, True, False)
        values = random_array(self.rng, shape, dtype)
        if dtype == F32:
            bias = self.constant(random_array(self.rng, [channels], F32)) if has_bias else -1
            return self.constant(values / 4), bias, (F32, None)
        scale = self.scale(dtype, 0.01)
        if dtype == I8:
            values = np.maximum(values, -127)
            each = [self.scale(I8, 0.01).scale for _ in range(channels)]
            scale = self.pick(Scale(scale.scale), Scale(each, 0, channel_axis))
        product = np.float32(scale.scale) * np.float32(input_scale.scale)
        bias = self.constant(self.rng.integers(-9000, 9000, channels), I32, Scale(product)) if has_bias else -1
        spread = float(np.mean(product)) * 200 * np.sqrt(np.prod(shape) / channels)
        return self.constant(values, dtype, scale), bias, (dtype, self.scale(dtype, spread))

    def window(self):
        """An image size, a window size and the options of a convolution."""
        window = self.pick([1, 1], [3, 3], [self.between(1, 5), self.between(1, 5)])
        stride = self.pick([1, 1], [2, 2], [self.between(1, 3), self.between(1, 3)])
        dilation = self.pick([1, 1], [1, 1], [self.between(1, 3), self.between(1, 3)])
        padding = self.pick(SAME, VALID)
        least = [(taps - 1) * step + 1 if padding == VALID else 1 for taps, step in zip(window, dilation, strict=True)]
        options = {
            "padding": padding,
            "strideH": stride[0],
            "strideW": stride[1],
            "dilationHFactor": dilation[0],
            "dilationWFactor": dilation[1],
            "fusedActivationFunction": self.activation(),
        }
        return [self.pick(1, 1, 2), *(size + self.between(0, 10) for size in least)], window, options


def conv(draw, dtype):
    image, window, options = draw.window()
    groups, depth = draw.pick(1, 1, 1, 2, 3), draw.channels()
    x = draw.data([*image, groups * depth], dtype)
    weights, bias, form = draw.layer(x, [groups * draw.channels(), *window, depth], 0, needs_bias=True)
    return draw.op("CONV_2D", [x, weights, bias], form, **options)


def depthwise(draw, dtype):
    image, window, options = draw.window()
    depth, multiplier = draw.channels(), draw.pick(1, 1, 2, 3)
    x = draw.data([*image, depth], dtype)
    weights, bias, form = draw.layer(x, [1, *window, depth * multiplier], 3)
    inputs = [x, weights] if bias == -1 else [x, weights, bias]
    return draw.op("DEPTHWISE_CONV_2D", inputs, form, depthMultiplier=multiplier, **options)


def transposed_conv(draw, dtype):
    window, stride = [draw.between(1, 4), draw.between(1, 4)], [draw.between(1, 3), draw.between(1, 3)]
    padding, batch, depth, channels = draw.pick(SAME, VALID), draw.pick(1, 2), draw.channels(), draw.between(1, 20)
    output = [taps + draw.between(0, 7) for taps in window]
    spans = [size - (taps - 1 if padding == VALID else 0) for size, taps in zip(output, window, strict=True)]
    x = draw.data([batch, *(-(-span // step) for span, step in zip(spans, stride, strict=True)), depth], dtype)
    weights, bias, form = draw.layer(x, [channels, *window, depth], 0)
    inputs = [draw.ints([batch, *output, channels]), weights, x] + ([] if bias == -1 else [bias])
    options = {"strideH": stride[0], "strideW": stride[1], "fusedActivationFunction": draw.activation()}
    return draw.op("TRANSPOSE_CONV", inputs, form, padding=padding, **options)


def fully_connected(draw, dtype):
    depth = draw.channels()
    x = draw.data([*draw.shape(0, 3), depth], dtype)
    weights, bias, form = draw.layer(x, [draw.channels(), depth], 0)
    options = {"keepNumDims": draw.pick(True, False), "fusedActivationFunction": draw.activation()}
    return draw.op("FULLY_CONNECTED", [x, weights, bias], form, **options)


def pool(operator, draw, dtype):
    image, window, options = draw.window()
    x = draw.data([*image, draw.channels()], dtype)
    stride = options["strideH"], options["strideW"]
    return draw.pool(operator, x, window, stride, options["padding"], fusedActivationFunction=draw.activation())


def binary(operator, draw, dtype):
    shape = [*draw.shape(0, 4), draw.channels()]

    def broadcast():
        thinned = [draw.pick(size, size, 1) for size in shape]
        return draw.pick(shape, shape[-1:], thinned[draw.between(0, len(shape)) :])

    operands = [draw.data(draw.pick(shape, broadcast()), dtype), draw.operand(broadcast(), dtype)]
    form = dtype, draw.scale(dtype, 0.2)
    return draw.binary(operator, *draw.pick(operands, operands[::-1]), form, activation=draw.activation())


def unary(operator, draw, dtype):
    x = draw.data([*draw.shape(0, 2), 300], dtype)
    middle = 128 if dtype == U8 else 0
    fixed = {"LOGISTIC": Scale(1 / 256, middle - 128), "TANH": Scale(1 / 128, middle)}
    return draw.op(operator, [x], (dtype, None if dtype == F32 else fixed.get(operator, draw.scale(dtype))))


def softmax(draw, dtype):
    x = draw.data([*draw.shape(0, 3), draw.pick(draw.channels(), 300)], dtype)
    scale = None if dtype == F32 else Scale(1 / 256, np.iinfo(dtype).min)
    return draw.op("SOFTMAX", [x], (dtype, scale), beta=draw.pick(1.0, 0.3, 2.5))


def mean(draw, dtype):
    if draw.pick(True, False):
        shape, axes = [*draw.shape(3, 3), draw.channels()], [1, 2]
    else:
        shape = draw.shape(1, 5)
        axes = [draw.between(-len(shape), len(shape) - 1) for _ in range(draw.between(1, 3))]
    x = draw.data(shape, dtype)
    form = draw.pick(draw.forms[x], (dtype, draw.scale(dtype)))
    return draw.op("MEAN", [x, draw.ints(axes)], form, keepDims=draw.pick(True, False))


def quantize(draw, dtype, result):
    shape = [*draw.shape(0, 2), 100]
    wider = np.dtype(result).itemsize > np.dtype(dtype).itemsize
    x = draw.input(shape, dtype, draw.scale(dtype, 0.001 if dtype == I16 else 0.05))
    scale = draw.scale(I16 if result == I32 else result, 0.001 if wider else 0.05)
    if dtype == F32 and draw.pick(True, False, False):
        axis = draw.between(0, len(shape) - 1)
        scale = Scale([draw.scale(result).scale for _ in range(shape[axis])], scale.zero_point, axis)
    y = draw.op("QUANTIZE", [x], (result, scale))
    draw.graph.tensors[y].shape = shape
    return y


def dequantize(draw, dtype):
    shape, scale = draw.shape(), draw.scale(dtype)
    if dtype in (I8, U8) and draw.pick(True, False):
        axis = draw.between(0, len(shape) - 1)
        scale = Scale([draw.scale(dtype).scale for _ in range(shape[axis])], scale.zero_point, axis)
    return draw.op("DEQUANTIZE", [draw.operand(shape, dtype, scale)], (F32, None))


def concatenation(draw, dtype):
    shape, scale = draw.shape(), draw.scale(dtype)
    axis = draw.between(-len(shape), len(shape) - 1)
    parts = []
    for _ in range(draw.between(1, 4)):
        shape[axis] = draw.between(1, 20)
        parts.append(draw.operand(shape, dtype, draw.pick(scale, None) if dtype == U8 else scale))
    return draw.op("CONCATENATION", parts, (dtype, scale), axis=axis)


def pack(draw, dtype):
    shape, scale = draw.shape(0, 3), draw.scale(dtype)
    parts = [draw.operand(shape, dtype, scale) for _ in range(draw.between(1, 4))]
    return draw.op("PACK", parts, valuesCount=len(parts), axis=draw.between(-len(shape) - 1, len(shape)))


def pad(operator, draw, dtype):
    shape = draw.shape(1, 5)
    x = draw.data(shape, dtype)
    inputs = [x, draw.constant(draw.rng.integers(0, 3, (len(shape), 2)), draw.pick(I32, I64))]
    if operator == "PADV2":
        inputs.append(draw.operand([], dtype, draw.forms[x][1]))
    return draw.op(operator, inputs)


def reshape(draw, dtype):
    shape = draw.shape()
    sizes = [*draw.rng.permutation(shape).tolist(), 1]
    sizes[draw.between(0, len(shape))] = -1
    if draw.pick(True, False):
        return draw.op("RESHAPE", [draw.data(shape, dtype)], newShape=sizes)
    return draw.op("RESHAPE", [draw.data(shape, dtype), draw.ints(sizes)])


def squeeze(draw, dtype):
    shape = [draw.pick(1, size) for size in draw.shape()]
    axes = [draw.pick(axis, axis - len(shape)) for axis, size in enumerate(shape) if size == 1]
    return draw.op("SQUEEZE", [draw.data(shape, dtype)], squeezeDims=axes[: draw.between(0, len(axes))])


def expand_dims(draw, dtype):
    shape = draw.shape(0, 4)
    axis = draw.constant(draw.between(-len(shape) - 1, len(shape)), draw.pick(I32, I64))
    return draw.op("EXPAND_DIMS", [draw.data(shape, dtype), axis])


def transpose(draw, dtype):
    shape = draw.shape(1, 5)
    return draw.op("TRANSPOSE", [draw.data(shape, dtype), draw.ints(draw.rng.permutation(len(shape)))])


def shape_of(draw, dtype):
    result, number = draw.pick((I32, 2), (I64, 4))
    return draw.op("SHAPE", [draw.data(draw.shape(), dtype)], (result, None), outType=number)


def strided_slice(draw, dtype):
    shape = draw.shape(1, 4)
    count = draw.between(1, len(shape))
    # LiteRT misreads an ellipsis that stands for no axis.
    ellipsis = draw.pick(None, draw.between(0, count)) if count < len(shape) else None
    sizes = shape[:count] if ellipsis is None else [*shape[:ellipsis], ..., *shape[len(shape) - count + ellipsis :]]
    if ellipsis is None and draw.pick(True, False, False):
        sizes.insert(draw.between(0, count), None)
    masks = dict.fromkeys(["beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"], 0)
    bounds = []
    for entry, size in enumerate(sizes):
        if size is None or size is ...:
            chosen = ["newAxisMask" if size is None else "ellipsisMask"]
            bounds.append((0, 0, 1))
        elif draw.pick(True, False, False, False):
            chosen = ["shrinkAxisMask"]
            index = draw.between(-size, size - 1)
            bounds.append((index, index + 1, 1))
        else:
            chosen = [mask for mask in ("beginMask", "endMask") if draw.pick(True, False)]
            bounds.append(
                (draw.between(-size, size - 1), draw.between(-size - 1, size + 1), draw.pick(1, 1, 2, -1, -2))
            )
        for mask in chosen:
            masks[mask] |= 1 << entry
    return draw.op("STRIDED_SLICE", [draw.data(shape, dtype), *map(draw.ints, zip(*bounds, strict=True))], **masks)


ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1", "LOGISTIC", "TANH", "HARD_SWISH")
OPERATORS = {
    "CONV_2D": (conv, ARITHMETIC),
    "DEPTHWISE_CONV_2D": (depthwise, ARITHMETIC),
    "TRANSPOSE_CONV": (transposed_conv, ARITHMETIC),
    "FULLY_CONNECTED": (fully_connected, ARITHMETIC),
    **{name: (partial(pool, name), (*ARITHMETIC, I16)) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")},
    **{name: (partial(binary, name), (*ARITHMETIC, I32, I64)) for name in ("ADD", "SUB", "MUL")},
    **{name: (partial(unary, name), ARITHMETIC) for name in ACTIVATIONS},
    "SOFTMAX": (softmax, ARITHMETIC),
    "MEAN": (mean, (*ARITHMETIC, I16, I32, I64)),
    "QUANTIZE_to_int8": (partial(quantize, result=I8), (F32, I8, U8, I16)),
    "QUANTIZE_to_uint8": (partial(quantize, result=U8), (F32, I8, U8)),
    "QUANTIZE_to_int16": (partial(quantize, result=I16), (F32, I8, U8, I16)),
    "QUANTIZE_to_int32": (partial(quantize, result=I32), (I16,)),
    "DEQUANTIZE": (dequantize, (I8, U8, I16, F16)),
    "CONCATENATION": (concatenation, (*MOVED, BOOL, F16, U32)),
    "PACK": (pack, (*MOVED, U32)),
    **{name: (partial(pad, name), (*MOVED, BOOL, F16)) for name in ("PAD", "PADV2")},
    "RESHAPE": (reshape, (*MOVED, BOOL, F16)),
    "SQUEEZE": (squeeze, (*MOVED, BOOL, F16)),
    "EXPAND_DIMS": (expand_dims, (*MOVED, BOOL, F16)),
    "TRANSPOSE": (transpose, (*MOVED, BOOL, F16, C64)),
    "SHAPE": (shape_of, (*MOVED, BOOL, F16)),
    "STRIDED_SLICE": (strided_slice, (*MOVED, BOOL, F16, U32)),
}


def draw_node(function, dtype, rng):
    """A model of the node that `function` draws, and inputs for it."""
    draw = Draw(rng)
    results = function(draw, dtype)
    model = draw.finish(*np.atleast_1d(results).tolist())
    inputs = {x: random_array(rng, draw.graph.tensors[x].shape, draw.forms[x][0]) for x in draw.graph.inputs}
    return model, list((inputs | draw.fed).values())
