"""Small graphs for the passes. Each function builds on a Pattern, and returns the outputs."""

import numpy as np
from flatbuffers import flexbuffers

from nets import RELU, VALID, Net, Scale

F32 = (np.float32, None)


class Value:
    """A tensor, with Python's arithmetic. Other operands become constants."""

    def __init__(self, net, tensor):
        self.net, self.tensor = net, tensor

    def __call__(self, operator, *others, form=None, **options):
        return self.net.apply(operator, self, *others, form=form, **options)

    def reduce(self, axes, operator="MEAN", keeps=True):
        return self(operator, np.int32(axes), keepDims=keeps)

    def reshape(self, *sizes):
        return self("RESHAPE", np.int32(sizes))

    def transpose(self, *axes):
        return self("TRANSPOSE", np.int32(axes))

    def custom(self, name, *others, shape=None, **options):
        return self.net.custom(name, self, *others, shape=shape, **options)

    def __neg__(self):
        return self("NEG")


for method, name in {"add": "ADD", "sub": "SUB", "mul": "MUL", "truediv": "DIV", "pow": "POW"}.items():
    setattr(Value, f"__{method}__", lambda x, y, name=name: x.net.arithmetic(name, x, y))
    setattr(Value, f"__r{method}__", lambda x, y, name=name: x.net.arithmetic(name, y, x))


class Pattern(Net):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def x(self, *shape, dtype=np.float32, scale=None):
        """An input, on which -1 is an open size."""
        signature = list(shape) if -1 in shape else None
        return Value(self, self.input([2 if size < 0 else size for size in shape], dtype, scale, signature=signature))

    def draw(self, *shape):
        return self.rng.normal(size=shape)

    def fixed(self, values, dtype=np.float32, scale=None):
        return Value(self, self.constant(values, dtype, scale))

    def place(self, operand):
        if operand is None or isinstance(operand, Value):
            return operand.tensor if operand else -1
        is_integer = isinstance(operand, np.ndarray | np.generic) and operand.dtype.kind == "i"
        return self.constant(operand, operand.dtype if is_integer else np.float32)

    def apply(self, operator, *operands, form=None, **options):
        y = self.op(operator, list(map(self.place, operands)), form, **options)
        self.model.operatorCodes[-1].version = 2 if operator == "BROADCAST_TO" else 1
        return Value(self, y)

    def arithmetic(self, operator, x, y):
        return self.apply(operator, x, y, **({} if operator == "POW" else {"fusedActivationFunction": 0}))

    def custom(self, name, *operands, shape=None, **options):
        y = self.apply("CUSTOM", *operands)
        self.model.operatorCodes[-1].customCode = name
        self.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
        self.graph.tensors[y.tensor].shape = shape or []
        return y

    def results(self, *forms):
        return [Value(self, tensor) for tensor in self.more_results(*forms)]

    def layer(self, operator="CONV_2D", x=None, **options):
        """Of three channels in and out."""
        x = x or self.x(1, 4, 4, 3)
        if operator == "FULLY_CONNECTED":
            return x(operator, self.draw(3, 3), self.draw(3), keepNumDims=True)
        weights = self.draw(1 if operator == "DEPTHWISE_CONV_2D" else 3, 3, 3, 3)
        if operator == "TRANSPOSE_CONV":
            return self.apply(
                operator, np.int32([1, 9, 9, 3]), weights, x, form=F32, padding=VALID, strideH=2, strideW=2
            )
        return x(operator, weights, self.draw(3), **{"strideH": 1, "strideW": 1, **options})

    def model_of(self, build):
        outputs = build(self)
        return self.finish(*(y.tensor for y in (outputs if isinstance(outputs, list) else [outputs])))


def model_of(build):
    return Pattern().model_of(build)


def on(*shape, then):
    """A formula of one input."""
    return lambda net: then(net.x(*shape))


def rounded(x, dtype=np.int8, step=0.1):
    return x("QUANTIZE", form=(dtype, Scale(step)))


def widened(x):
    return x("DEQUANTIZE", form=F32)


def norm(x, axes, shape, centres=True):
    """As PyTorch spells it."""
    y = x - x.reduce(axes) if centres else x
    y = y / ((y**2).reduce(axes) + 1e-3)("SQRT") * x.net.draw(*shape)
    return y + x.net.draw(*shape) if centres else y


def norm_by_moments(x, axes, shape):
    """As TensorFlow spells it."""
    mean = x.reduce(axes)
    factor = (x("SQUARED_DIFFERENCE", mean).reduce(axes) + 1e-3)("RSQRT") * x.net.draw(*shape)
    return (x * factor)("ADD", x.net.fixed(x.net.draw(*shape)) - mean * factor, fusedActivationFunction=RELU)


def norm_by_sums(x):
    """As Flax spells it."""
    mean = x.reduce([1], "SUM", keeps=False) / 6
    variance = ((x * x).reduce([1], "SUM", keeps=False) / 6 - mean * mean)("MAXIMUM", 0)
    return (x - mean.reshape(-1, 1)) * ((variance.reshape(-1, 1) + 1e-3)("RSQRT") * x.net.draw(6)) + x.net.draw(6)


def tanh_gelu(x):
    return 0.5 * x * (1 + (0.7978846 * (x + 0.044715 * x**3))("TANH"))


def prelu(x):
    return x("RELU") + (x - x("ABS")) * x.net.draw(3) * 0.5


def dilated(net, cells, crops):
    y = net.x(1, 6, 6, 3)("SPACE_TO_BATCH_ND", np.int32([2, 2]), np.int32([cells, cells]))
    y = net.layer(x=y, padding=VALID)("BATCH_TO_SPACE_ND", np.int32([2, 2]), np.int32([crops, crops]))
    return y * net.draw(3) + net.draw(3)


def dilated_sequence(net):
    y = net.x(1, 8, 3)("SPACE_TO_BATCH_ND", np.int32([2]), np.int32([[4, 0]]))("EXPAND_DIMS", np.int32(1))
    y = y("CONV_2D", net.draw(2, 1, 3, 3), net.draw(2), padding=VALID, strideH=1, strideW=1)
    return y("SQUEEZE", squeezeDims=[1])("BATCH_TO_SPACE_ND", np.int32([2]), np.int32([[0, 0]]))


def softmax_in_steps(x, axis=-1):
    powers = (x - x.reduce([axis], "REDUCE_MAX"))("EXP")
    return powers / powers.reduce([axis], "SUM")


def one_hot_layer(net):
    """Its indices are from -2 to 5, so some match no class."""
    indices = net.x(-1, 40, 1, dtype=np.int32)("FLOOR_MOD", np.int32(8)) - np.int32(2)
    hot = indices("EQUAL", np.arange(3, dtype=np.int32), form=(bool, None))("CAST", form=F32)
    return net.layer("FULLY_CONNECTED", hot) + net.draw(3)


def rotary(x):
    first, second = (x("SLICE", np.int32([0, 0, 0, begin]), np.int32([-1, -1, -1, 2])) for begin in (0, 2))
    return x * x.net.draw(1, 1, 1, 4) + (-second)("CONCATENATION", first, axis=3) * x.net.draw(1, 1, 1, 4)


def lstm(net):
    operands = [net.draw(4, 3) for _ in range(4)] + [net.draw(2, 4).T for _ in range(4)]
    operands += [net.draw(4) for _ in range(7)] + [net.draw(2, 4), net.draw(2)]
    states = [Value(net, net.tensor([2, size])) for size in (2, 4)]
    for state in states:
        net.graph.tensors[state.tensor].isVariable = True
    return net.x(2, 3, 3)("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, *states, fusedActivationFunction=4, cellClip=0.8)
