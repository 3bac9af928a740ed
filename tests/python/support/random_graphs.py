"""Small float networks, drawn from the patterns that the passes look for and from their near misses."""

import numpy as np

from nets import NONE, SAME, VALID
from operator_cases import Draw


class GraphDraw(Draw):
    """Each step takes an image and its shape, and returns another."""

    def values(self, *shape):
        return self.rng.normal(0, 1, shape)

    def filters(self, count, *shape):
        return self.values(count, *shape) / np.sqrt(np.prod(shape))

    def convolution(self, x, shape):
        batch, height, width, depth = shape
        taps, stride, channels = self.between(1, 3), self.between(1, 2), self.between(1, 5)
        cells = [[self.between(0, 1), self.pick(0, 1, 1)]] * 2
        is_padded = self.pick(True, False) and min(height, width) + sum(cells[0]) >= taps
        if is_padded:
            x = self.op("PAD", [x, self.ints([[0, 0], *cells, [0, 0]])])
            height, width = (size + sum(cells[0]) - taps + 1 for size in (height, width))
        options = {"padding": VALID if is_padded else SAME, "strideH": stride, "strideW": stride}
        options["fusedActivationFunction"] = self.pick(NONE, self.activation())
        if self.pick(True, False):
            y = self.conv(x, self.filters(channels, taps, taps, depth), self.values(channels), **options)
        else:
            channels, weights = depth, self.filters(depth, taps, taps).transpose(1, 2, 0)[None]
            y = self.conv(x, weights, self.values(depth), "DEPTHWISE_CONV_2D", depthMultiplier=1, **options)
        return y, [batch, -(-height // stride), -(-width // stride), channels]

    def upsampling(self, x, shape):
        stride, channels = 2 if max(shape) < 8 else 1, self.between(1, 5)
        result = [shape[0], shape[1] * stride, shape[2] * stride, channels]
        inputs = [self.ints(result), self.constant(self.filters(channels, 2, 2, shape[3])), x]
        inputs += self.pick([], [self.constant(self.values(channels))])
        return self.op("TRANSPOSE_CONV", inputs, self.forms[x], strideH=stride, strideW=stride), result

    def projection(self, x, shape):
        units = self.between(1, 5)
        bias = self.pick(-1, self.constant(self.values(units)))
        y = self.op("FULLY_CONNECTED", [x, self.constant(self.filters(units, shape[3])), bias], keepNumDims=True)
        return y, [*shape[:3], units]

    def arithmetic(self, x, shape):
        sizes = self.pick([], shape[3:], shape[3:], [1, 1, 1, shape[3]], [shape[2], 1], shape)
        constant = self.constant(self.values(*sizes))
        if self.pick(True, False, False):
            constant = self.op("TANH", [constant])
        operands = self.pick([x, constant], [constant, x])
        activation = self.pick(NONE, self.activation())
        return self.binary(self.pick("ADD", "SUB", "MUL"), *operands, activation=activation), shape

    def nonlinearity(self, x, shape):
        return self.op(self.pick("RELU", "RELU", "RELU6", "RELU_N1_TO_1", "LOGISTIC", "HARD_SWISH"), [x]), shape

    def pooling(self, x, shape):
        return self.pool(self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x, (2, 2), padding=SAME), shape

    def reshaping(self, x, shape):
        if self.pick(True, False):
            return self.op("SQUEEZE", [self.op("EXPAND_DIMS", [x, self.ints(1)])], squeezeDims=[1]), shape
        result = self.pick(shape, [shape[0], shape[2], shape[1], shape[3]])
        return self.op("RESHAPE", [x, self.ints(result)]), result

    def transposing(self, x, shape):
        for _ in range(self.between(1, 2)):
            axes = self.pick([0, 1, 2, 3], [0, 2, 1, 3], [0, 3, 1, 2], [0, 2, 3, 1])
            x, shape = self.op("TRANSPOSE", [x, self.ints(axes)]), [shape[axis] for axis in axes]
        return x, shape

    def joining(self, x, shape):
        other = self.pick(*(image for image, sizes in self.images if sizes == shape))
        if self.pick(True, False):
            return self.binary(self.pick("ADD", "MUL"), x, other), shape
        parts = self.pick([x], [x, other])
        return self.op("CONCATENATION", parts, axis=3), [*shape[:3], shape[3] * len(parts)]

    def network(self):
        shape = [1, self.between(3, 8), self.between(3, 8), self.between(1, 4)]
        self.images = [(self.input(shape), shape)]
        layers = [self.convolution, self.convolution, self.upsampling, self.projection]
        others = [self.nonlinearity, self.pooling, self.reshaping, self.transposing, self.joining]
        for _ in range(self.between(4, 12)):
            source = self.pick(*[self.images[-1]] * 5, self.pick(*self.images))
            self.images.append(self.pick(*layers, *[self.arithmetic] * 4, self.nonlinearity, *others)(*source))
        inner = [self.pick(*self.images[1:])[0] for _ in range(self.between(0, 2))]
        return self.finish(*dict.fromkeys([self.images[-1][0], *inner]))


def draw_network(seed):
    return GraphDraw(np.random.default_rng(seed)).network()
