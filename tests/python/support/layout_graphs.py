"""Networks in NCHW as an importer leaves them: each layer stands between two transposes."""

import numpy as np

from nets import SAME, Scale
from operator_cases import F32, I32, Draw

NHWC, NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


class Imported(Draw):
    """Knows the shape of each tensor that it makes, with the batch as it is stated."""

    def __init__(self, seed=0, dtype=F32):
        super().__init__(np.random.default_rng(seed))
        self.dtype, self.shapes = dtype, {}

    def made(self, tensor, shape):
        self.shapes[tensor] = [int(size) for size in shape]
        return tensor

    def image(self, *shape, signature=None):
        return self.made(self.input(shape, self.dtype, self.scale(self.dtype), signature=signature), shape)

    def weights(self, *shape):
        if self.dtype == F32:
            return self.constant(self.rng.normal(0, 1, shape) / np.sqrt(np.prod(shape[1:])))
        return self.constant(self.rng.integers(-20, 20, shape), self.dtype, Scale(0.02))

    def own_form(self):
        return self.dtype, self.scale(self.dtype, 0.1)

    def transpose(self, x, axes):
        return self.made(self.op("TRANSPOSE", [x, self.ints(axes)]), [self.shapes[x][axis] for axis in axes])

    def reshape(self, x, *sizes):
        """The batch stays."""
        return self.made(self.op("RESHAPE", [x, self.ints([-1, *sizes])]), [self.shapes[x][0], *sizes])

    def unary(self, operator, x, **options):
        return self.made(self.op(operator, [x], **options), self.shapes[x])

    def join(self, operator, x, y):
        form = self.own_form() if operator != "MAXIMUM" else None
        options = {"fusedActivationFunction": 0} if operator in ("ADD", "SUB", "MUL") else {}
        return self.made(
            self.op(operator, [x, y], form, **options), np.broadcast_shapes(self.shapes[x], self.shapes[y])
        )

    def with_constant(self, operator, x, *shape):
        return self.join(operator, x, self.made(self.weights(*shape), shape))

    def layer(self, x, channels, taps=3):
        """A convolution of an image or of a sequence."""
        batch, depth, *sizes = self.shapes[x]
        y = self.transpose(x, NHWC if len(sizes) == 2 else [0, 2, 1])
        if len(sizes) == 1:
            y = self.op("EXPAND_DIMS", [y, self.ints(1)])
        weights = self.weights(channels, taps if len(sizes) == 2 else 1, taps, depth)
        scale = self.dtype != F32 and Scale(np.float32(self.forms[x][1].scale) * np.float32(0.02))
        bias = self.constant(self.rng.normal(0, 2, channels), I32 if scale else F32, scale)
        y = self.op("CONV_2D", [y, weights, bias], self.own_form(), padding=SAME, strideH=1, strideW=1)
        if len(sizes) == 1:
            y = self.op("SQUEEZE", [y], squeezeDims=[1])
        return self.transpose(self.made(y, [batch, *sizes, channels]), NCHW if len(sizes) == 2 else [0, 2, 1])

    def by_channel(self, operator, x):
        return self.with_constant(operator, x, self.shapes[x][1], *[1] * (len(self.shapes[x]) - 2))

    def block(self, x, channels, activation="RELU"):
        return self.unary(activation, self.by_channel("ADD", self.by_channel("MUL", self.layer(x, channels))))

    def reduce(self, operator, x, axes, keeps=True):
        shape = [1 if axis in axes else size for axis, size in enumerate(self.shapes[x]) if keeps or axis not in axes]
        return self.made(self.op(operator, [x, self.ints(axes)], keepDims=keeps), shape)

    def concat(self, parts, axis=1):
        shape = list(self.shapes[parts[0]])
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        return self.made(self.op("CONCATENATION", parts, axis=axis), shape)

    def split(self, x, axis=1):
        shape = [size // 2 if index == axis else size for index, size in enumerate(self.shapes[x])]
        self.op("SPLIT", [self.ints(axis), x], self.forms[x], numSplits=2)
        return [self.made(part, shape) for part in self.more_results(self.forms[x])]

    def shuffle(self, x, groups=2):
        _, channels, *sizes = self.shapes[x]
        y = self.transpose(self.reshape(x, groups, channels // groups, *sizes), [0, 2, 1, *range(3, len(sizes) + 3)])
        return self.reshape(y, channels, *sizes)

    def classify(self, x, units=3):
        depth = int(np.prod(self.shapes[x][1:]))
        y = self.op("FULLY_CONNECTED", [self.reshape(x, depth), self.weights(units, depth), -1], self.own_form())
        return self.made(y, [self.shapes[x][0], units])


class LayoutDraw(Imported):
    """Each step takes a tensor of rank 2 or more, and returns another. The batch stays the first axis."""

    def inner_axis(self, x):
        return self.between(1, len(self.shapes[x]) - 1)

    def convolution(self, x):
        if len(self.shapes[x]) not in (3, 4):
            return self.reshape(x, int(np.prod(self.shapes[x][1:])), *[1] * self.between(1, 2))
        return self.pick(self.layer, self.block)(x, self.pick(1, 2, 4, 4, self.shapes[x][1]))

    def arithmetic(self, x):
        shape = [self.pick(size, 1, 1) for size in self.shapes[x][self.between(1, len(self.shapes[x])) :]]
        operators = ["ADD", "SUB", "MUL"] + (
            ["MAXIMUM", "PRELU"] if self.dtype == F32 and len(self.shapes[x]) < 5 else []
        )
        return self.with_constant(self.pick(*operators), x, *shape)

    def nonlinearity(self, x):
        if self.dtype != F32:
            return self.unary(self.pick("RELU", "RELU6"), x)
        y = self.unary(self.pick("RELU", "RELU6", "LOGISTIC", "TANH", "NEG", "ABS"), x)
        return self.pick(y, y, self.join(self.pick("MUL", "ADD"), x, y))

    def merging(self, x):
        shape = self.shapes[x]
        fitting = [
            y
            for y in self.drawn
            if len(self.shapes[y]) == len(shape)
            and all(np.isin(a, [1, b]) for a, b in zip(self.shapes[y], shape, strict=True))
        ]
        return self.join(self.pick("ADD", "MUL", "SUB"), *self.rng.permutation([x, self.pick(*fitting)]).tolist())

    def concatenating(self, x):
        twins = [y for y in self.drawn if (self.shapes[y], self.forms[y]) == (self.shapes[x], self.forms[x])]
        return self.concat([x, self.pick(*twins)], self.inner_axis(x))

    def splitting(self, x):
        axis = self.inner_axis(x)
        if self.shapes[x][axis] % 2:
            return self.padding(x)
        self.drawn += self.split(x, axis)
        return self.drawn[-1]

    def padding(self, x):
        cells = [[0, 0]] + [[min(self.pick(0, 1), size - 1) for _ in range(2)] for size in self.shapes[x][1:]]
        options = self.pick({}, {"mode": 0})
        y = self.op("MIRROR_PAD" if options else "PAD", [x, self.ints(cells)], **options)
        return self.made(y, np.sum(cells, 1) + self.shapes[x])

    def slicing(self, x):
        shape, axis = list(self.shapes[x]), self.inner_axis(x)
        begins = [self.between(0, size - 1) if index == axis else 0 for index, size in enumerate(shape)]
        shape[axis] -= begins[axis]
        if self.pick(True, False):
            return self.made(self.op("SLICE", [x, self.ints(begins), self.ints([-1] * len(shape))]), shape)
        drops = len(shape) > 2 and self.pick(True, False)
        masks = {"endMask": 255 - drops * 2**axis, "shrinkAxisMask": drops * 2**axis}
        y = self.op("STRIDED_SLICE", [x, *map(self.ints, (begins, np.add(begins, 1), [1] * len(shape)))], **masks)
        return self.made(y, np.delete(shape, axis) if drops else shape)

    def gathering(self, x):
        shape, axis = list(self.shapes[x]), self.inner_axis(x)
        indices = self.rng.integers(0, shape[axis], self.pick(3, 3, None if len(shape) > 2 else 1))
        shape[axis : axis + 1] = np.shape(indices)
        return self.made(self.op("GATHER", [x, self.ints(indices)], axis=axis), shape)

    def tiling(self, x):
        times = [1] + [self.pick(1, 1, 2) for _ in self.shapes[x][1:]]
        return self.made(self.op("TILE", [x, self.ints(times)]), np.multiply(times, self.shapes[x]))

    def reduction(self, x):
        axes = sorted({self.inner_axis(x) for _ in range(2)})
        keeps = len(axes) + 2 > len(self.shapes[x]) or self.pick(True, False)
        return self.reduce(self.pick("MEAN", "REDUCE_MAX", "SUM"), x, axes, keeps)

    def transposing(self, x):
        return self.transpose(x, [0, *(1 + self.rng.permutation(len(self.shapes[x]) - 1))])

    def reshaping(self, x):
        sizes, axis = self.shapes[x][1:], self.inner_axis(x) - 1
        choices = [[*sizes[:axis], int(np.prod(sizes[axis : axis + 2])), *sizes[axis + 2 :]], sizes[::-1]]
        if len(sizes) < 4:
            part = self.pick(*(size for size in (1, 2, 3) if sizes[axis] % size == 0))
            choices += [[*sizes[:axis], part, sizes[axis] // part, *sizes[axis + 1 :]]] * 2
        return self.reshape(x, *self.pick(*choices))

    def shuffling(self, x):
        return self.shuffle(x) if self.shapes[x][1] % 2 == 0 and len(self.shapes[x]) < 5 else self.classify(x)

    def network(self, is_open):
        shape = [1, *(self.pick(1, 2, 3, 4, 4, 6) for _ in range(self.pick(2, 3, 3)))]
        self.drawn = [self.image(*shape, signature=[-1, *shape[1:]] if is_open else None)]
        steps = [self.convolution] * 4 + [self.arithmetic, self.nonlinearity, self.merging, self.transposing] * 2
        steps += [self.concatenating, self.splitting, self.padding, self.slicing, self.gathering, self.tiling]
        steps += [self.reduction, self.reshaping, self.reshaping, self.shuffling]
        for _ in range(self.between(4, 16)):
            small = [x for x in self.drawn if np.prod(self.shapes[x]) < 1000]
            result = self.pick(*steps)(self.pick(*[small[-1]] * 4, self.pick(*small)))
            self.drawn.append(result)
        inner = [self.pick(*self.drawn[1:]) for _ in range(self.between(0, 2))]
        return self.finish(*dict.fromkeys([self.drawn[-1], *inner]))
