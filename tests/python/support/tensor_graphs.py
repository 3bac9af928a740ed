"""Small graphs of the common operators other than convolutions, in floats or in bytes, on tensors of any rank."""

import numpy as np

from nets import Scale
from operator_cases import F32, I8, Draw


class TensorGraphDraw(Draw):
    """Each step takes a tensor and its shape, and returns another. Bytes keep their scale where they only move."""

    def own_form(self, near=0.05):
        return self.dtype, self.scale(self.dtype, near)

    def arithmetic(self, x, shape):
        other = [self.pick(size, 1) if size > 1 else self.pick(1, 1, 3) for size in shape]
        other = other[self.between(0, len(shape) - 1) :]
        twins = [tensor for tensor, sizes in self.tensors if sizes == shape]
        y, other = self.pick((self.operand(other, self.dtype), other), (self.pick(*twins), shape))
        result = list(np.broadcast_shapes(shape, other))
        operands = self.pick([x, y], [y, x])
        if self.dtype == F32 and self.pick(True, False, False):
            return self.op(self.pick("MAXIMUM", "MINIMUM"), operands), result
        operator = self.pick("ADD", "SUB", "MUL")
        form = self.own_form(0.4)
        return self.binary(operator, *operands, form, activation=self.activation()), result

    def nonlinearity(self, x, shape):
        if self.dtype != F32:
            return self.op(self.pick("RELU", "RELU6", "LEAKY_RELU"), [x], self.own_form()), shape
        return self.op(self.pick("RELU", "TANH", "LOGISTIC", "GELU", "ABS", "NEG"), [x]), shape

    def reduction(self, x, shape):
        axes = {self.between(0, len(shape) - 1) for _ in range(self.between(1, 2))}
        keeps = len(axes) == len(shape) or self.pick(True, False)
        operator = self.pick("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
        form = self.own_form() if operator in ("MEAN", "SUM") else None
        result = [1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes]
        return self.op(operator, [x, self.ints(sorted(axes))], form, keepDims=keeps), result

    def transposing(self, x, shape):
        axes = self.rng.permutation(len(shape))
        return self.op("TRANSPOSE", [x, self.ints(axes)]), [shape[axis] for axis in axes]

    def reshaping(self, x, shape):
        rest, result = int(np.prod(shape)), []
        for _ in range(self.between(0, 3)):
            result.append(self.pick(*(size for size in range(1, 9) if rest % size == 0)))
            rest //= result[-1]
        result.insert(self.between(0, len(result)), rest)
        return self.op("RESHAPE", [x, self.ints(result)]), result

    def slicing(self, x, shape):
        begins = [self.pick(0, self.between(0, size - 1)) for size in shape]
        if self.pick(True, False):
            sizes = [self.between(1, size - begin) for size, begin in zip(shape, begins, strict=True)]
            return self.op("SLICE", [x, self.ints(begins), self.ints(sizes)]), sizes
        steps = [self.pick(1, 1, 2) for _ in shape]
        result = [len(range(*bounds)) for bounds in zip(begins, shape, steps, strict=True)]
        return self.op("STRIDED_SLICE", [x, *map(self.ints, (begins, shape, steps))], beginMask=0), result

    def splitting(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        count = self.pick(*(count for count in (1, 2, 3) if shape[axis] % count == 0))
        self.op("SPLIT", [self.ints(axis), x], self.forms[x], numSplits=count)
        parts = self.more_results(*[self.forms[x]] * (count - 1))
        result = [*shape[:axis], shape[axis] // count, *shape[axis + 1 :]]
        self.tensors += [(part, result) for part in parts]
        return self.pick(*parts), result

    def joining(self, x, shape):
        twins = [tensor for tensor, sizes in self.tensors if sizes == shape and self.forms[tensor] == self.forms[x]]
        parts, axis = [x, self.pick(*twins)], self.between(0, len(shape) - 1)
        if len(shape) < 4 and self.pick(True, False):
            return self.op("PACK", parts, valuesCount=2, axis=axis + 1), [*shape[: axis + 1], 2, *shape[axis + 1 :]]
        return self.op("CONCATENATION", parts, axis=axis), [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]]

    def padding(self, x, shape):
        cells = [[self.pick(0, 0, 1, 2) for _ in range(2)] for _ in shape]
        return self.op("PAD", [x, self.ints(cells)]), [n + sum(ends) for n, ends in zip(shape, cells, strict=True)]

    def resizing(self, x, shape):
        image = [*[1] * (4 - len(shape)), *shape]
        sizes = [self.between(1, 9), self.between(1, 9)]
        options = self.pick({"alignCorners": True}, {"halfPixelCenters": True}, {"alignCorners": False})
        operator = self.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        y = self.op(operator, [self.op("RESHAPE", [x, self.ints(image)]), self.ints(sizes)], **options)
        return y, [image[0], *sizes, image[3]]

    def product(self, x, shape):
        if len(shape) < 2 or self.dtype not in (F32, I8):
            return self.transposing(x, shape)
        columns = self.between(1, 20)
        right = [*self.pick([], shape[:-2]), shape[-1], columns]
        y = self.op("BATCH_MATMUL", [x, self.operand(right, self.dtype)], self.own_form(2))
        return y, [*shape[:-1], columns]

    def softmax(self, x, shape):
        # LiteRT aborts on a row of bytes whose exponentials add up to 512 or more.
        if shape[-1] >= 512:
            return self.slicing(x, shape)
        scale = None if self.dtype == F32 else Scale(1 / 256, np.iinfo(self.dtype).min)
        return self.op("SOFTMAX", [x], (self.dtype, scale), beta=0.1), shape

    def gathering(self, x, shape):
        axis, count = self.between(0, len(shape) - 1), self.between(1, 6)
        y = self.op("GATHER", [x, self.ints(self.rng.integers(0, shape[axis], count))], axis=axis)
        return y, [*shape[:axis], count, *shape[axis + 1 :]]

    def network(self, dtype):
        self.dtype = dtype
        shape = [*self.shape(1, 3), self.pick(self.between(1, 6), self.between(7, 20))]
        self.tensors = [(self.data(shape, dtype), shape)]
        moves = [self.transposing, self.reshaping, self.slicing, self.splitting, self.joining, self.padding]
        others = [self.nonlinearity, self.reduction, self.resizing, self.product, self.softmax, self.gathering]
        for _ in range(self.between(3, 10)):
            small = [entry for entry in self.tensors if np.prod(entry[1]) < 5000]
            source = self.pick(*[small[-1]] * 5, self.pick(*small))
            self.tensors.append(self.pick(*[self.arithmetic] * 3, *moves, *moves[:2], *others)(*source))
        inner = [self.pick(*self.tensors[1:])[0] for _ in range(self.between(0, 2))]
        return self.finish(*dict.fromkeys([self.tensors[-1][0], *inner]))


def draw_tensor_graph(seed, dtype):
    return TensorGraphDraw(np.random.default_rng(seed)).network(dtype)
