"""For each neural layer and form of weights, a function that draws one node. It returns the node's outputs."""

from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from nets import NONE, RELU, RELU6, SAME, VALID, Scale, random_array
from operator_cases import F16, F32, I8, I16, I32, I64, U8, Draw

I4, TANH = "int4", 4
# Weights of 8 or 4 bits with float activations.
HYBRID, HYBRID4 = "hybrid", "hybrid4"


class Layers(Draw):
    def node(self, operator, inputs, forms, table=None, **options):
        """Adds a node with a result for each of `forms`."""
        self.op(operator, inputs, forms[0])
        node = self.graph.operators[-1]
        if table:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table + "Options")
            node.builtinOptions = getattr(schema, table + "OptionsT")(**options)
        return self.more_results(*forms[1:])

    def flag(self):
        return self.pick(False, True)

    def floats(self, shape, spread=0.5):
        return self.constant(self.rng.normal(0, spread, shape))

    def integers(self, values, dtype, scale):
        if dtype != I4:
            return self.constant(values, dtype, scale)
        nibbles = np.append(np.ravel(values), [0] * (np.size(values) % 2)).astype(np.uint8) & 15
        number = self.tensor(np.shape(values), I8, scale)
        self.graph.tensors[number].type = schema.TensorType.INT4
        self.graph.tensors[number].buffer = self.buffer((nibbles[::2] | nibbles[1::2] << 4).tobytes())
        return number

    def weights(self, shape, dtype, axis=None, spread=0.5):
        """Floats, or symmetric integers with one scale, or perhaps one for each index of `axis`."""
        dtype = {HYBRID: I8, HYBRID4: I4}.get(dtype, dtype)
        if dtype == F32:
            return self.floats(shape, spread)
        most = 7 if dtype == I4 else np.iinfo(dtype).max
        count = 1 if axis is None else self.pick(1, shape[axis])
        scales = [self.scale(I8, spread / most).scale for _ in range(count)]
        values = self.rng.integers(-most, most, shape, endpoint=True)
        return self.integers(values, dtype, Scale(scales, 0, axis or 0))

    def variable(self, shape, dtype=F32, scale=None):
        number = self.tensor(shape, dtype, scale)
        self.graph.tensors[number].isVariable = True
        return number

    def activations(self, shape, dtype):
        return self.data(shape, dtype, self.scale(dtype, 2e-4) if dtype == I16 else None)

    def linear(self, x, shape, axis, types, by_channel=False):
        """The weights, bias and output form of a layer. `types` are those of its input, weights, bias and output."""
        _, weight_type, bias_type, output_type = types
        weights = self.weights(shape, weight_type, axis)
        while by_channel and np.size(self.forms[weights][1].scale) != shape[axis]:
            weights = self.weights(shape, weight_type, axis)
        if output_type == F32:
            return weights, self.floats([shape[axis]]), (F32, None)
        product = np.float32(self.forms[weights][1].scale) * np.float32(self.forms[x][1].scale)
        bias = self.constant(self.rng.integers(-9000, 9000, shape[axis]), bias_type, Scale(product))
        spread = 8 * np.sqrt(np.prod(shape) / shape[axis]) / np.iinfo(output_type).max
        return weights, bias, (output_type, self.scale(output_type, spread))

    def sparse(self, shape, dtype, scale=None, block=None):
        """A constant whose last axis is compressed, in blocks of `block` along that axis if given."""
        cells = [*shape[:-1], shape[-1] // (block or 1)]
        kept = self.rng.random(cells).reshape(-1, cells[-1]) < 0.5
        kept[0, 0] = True
        number = self.constant(random_array(self.rng, [kept.sum() * (block or 1)], dtype), dtype, scale)
        kinds = ["Int32Vector", "Uint16Vector"] + ["Uint8Vector"] * int(kept.size < 256)

        def vector(values):
            kind = self.pick(*kinds)
            return getattr(schema.SparseIndexVector, kind), getattr(schema, kind + "T")([int(v) for v in values])

        axes = [schema.DimensionMetadataT(0, size) for size in shape[:-1]]
        axes += [schema.DimensionMetadataT(1, 0, *vector([0, *np.cumsum(kept.sum(1))]), *vector(np.nonzero(kept)[1]))]
        axes += [schema.DimensionMetadataT(0, block)] if block else []
        tensor = self.graph.tensors[number]
        tensor.shape = shape
        tensor.sparsity = schema.SparsityParametersT(list(range(len(axes))), [len(shape) - 1] if block else None, axes)
        return number


def bias_option(types):
    return {"quantizedBiasType": schema.TensorType.INT32} if types[0] == I16 and types[2] == I32 else {}


def conv(draw, types):
    image, window, options = draw.window()
    depth = draw.channels()
    x = draw.activations([*image, depth], types[0])
    weights, bias, form = draw.linear(x, [draw.channels(), *window, depth], 0, types)
    return draw.node("CONV_2D", [x, weights, bias], [form], "Conv2D", **options, **bias_option(types))


def depthwise(draw, types):
    image, window, options = draw.window()
    depth, multiplier = draw.channels(), draw.pick(1, 1, 2)
    x = draw.activations([*image, depth], types[0])
    weights, bias, form = draw.linear(x, [1, *window, depth * multiplier], 3, types, types[0] == F32)
    inputs = [x, weights, bias]
    return draw.node("DEPTHWISE_CONV_2D", inputs, [form], "DepthwiseConv2D", depthMultiplier=multiplier, **options)


def transposed_conv(draw, types):
    size, stride, depth, channels = draw.between(1, 5), draw.between(1, 2), draw.channels(), draw.between(1, 9)
    x = draw.activations([2, size, size, depth], types[0])
    weights, bias, form = draw.linear(x, [channels, 3, 2, depth], 0, types, types[0] == F32)
    inputs = [draw.ints([2, size * stride, size * stride, channels]), weights, x, bias]
    options = {"strideH": stride, "strideW": stride, **bias_option(types)}
    return draw.node("TRANSPOSE_CONV", inputs, [form], "TransposeConv", **options)


def fully_connected(draw, types):
    depth = 2 * draw.channels()
    x = draw.activations([*draw.shape(1, 2), depth], types[0])
    weights, bias, form = draw.linear(x, [draw.channels(), depth], 0, types)
    options = {"fusedActivationFunction": draw.activation(), "asymmetricQuantizeInputs": draw.flag()}
    inputs = [x, weights, draw.pick(bias, bias, -1)]
    return draw.node("FULLY_CONNECTED", inputs, [form], "FullyConnected", **options, **bias_option(types))


def unsigned_fully_connected(draw, dtype):
    depth = draw.channels()
    x = draw.data([3, depth], U8)
    weights, bias, (_, scale) = draw.layer(x, [draw.channels(), depth], 0, needs_bias=True)
    return [draw.op("FULLY_CONNECTED", [x, weights, bias], (dtype, Scale(scale.scale / 256)))]


def shuffled_fully_connected(draw, _):
    # LiteRT computes nothing for other numbers of rows.
    rows, depth, units = draw.pick(1, 4), 16 * draw.between(1, 5), 4 * draw.between(1, 5)
    x_scale, weight_scale = (Scale(draw.scale(U8, 0.01).scale, 128) for _ in range(2))
    product = np.float32(x_scale.scale) * np.float32(weight_scale.scale)
    inputs = [draw.input([rows, depth], U8, x_scale)]
    inputs += [draw.constant(random_array(draw.rng, [units, depth], U8), U8, weight_scale)]
    inputs += [draw.constant(draw.rng.integers(-9000, 9000, units), I32, Scale(product))]
    forms = [(I16, draw.scale(I16, 4 * float(product))), (U8, x_scale)]
    options = {"weightsFormat": 1, "fusedActivationFunction": draw.activation()}
    outputs = draw.node("FULLY_CONNECTED", inputs, forms, "FullyConnected", **options)
    draw.graph.tensors[outputs[1]].shape = [rows, depth]
    return outputs[: draw.between(1, 2)]


def sparse_fully_connected(draw, _):
    depth, units = 4 * draw.between(1, 8), draw.channels()
    inputs = [draw.data([3, depth], F32), draw.sparse([units, depth], F32, block=draw.pick(None, 4))]
    return [draw.op("FULLY_CONNECTED", [*inputs, draw.floats([units])], fusedActivationFunction=NONE)]


def densify(draw, dtype):
    block = draw.pick(None, 2, 4)
    shape = [*draw.shape(1, 3), 4 * draw.between(1, 4)]
    dense = draw.op("DENSIFY", [draw.sparse(shape, dtype, Scale(0.5) if dtype == I8 else None, block)])
    real = dense if dtype == F32 else draw.op("DEQUANTIZE", [dense], (F32, None))
    return [draw.binary("ADD", draw.data(shape, F32), real)]


def dequantize_int4(draw, _):
    shape = draw.shape(2, 3)
    real = draw.op("DEQUANTIZE", [draw.weights(shape, I4, 0)], (F32, None))
    return [draw.binary("ADD", draw.data(shape, F32), real)]


def cast_int4(draw, _):
    shape = draw.shape(1, 3)
    real = draw.op("CAST", [draw.integers(draw.rng.integers(-8, 8, shape), I4, None)], (F32, None))
    return [draw.binary("ADD", draw.data(shape, F32), real)]


def cast_bfloat16(draw, dtype):
    """There and back, since NumPy has no such type."""
    short = draw.op("CAST", [draw.input(draw.shape(), dtype)], (F16, None))
    draw.graph.tensors[short].type = schema.TensorType.BFLOAT16
    return [draw.op("CAST", [short], (draw.pick(F32, dtype), None))]


def gather_int4(draw, _):
    shape = [*draw.shape(1, 2), 2 * draw.between(1, 5)]
    axis = draw.between(0, len(shape) - 2)
    table = draw.integers(draw.rng.integers(-8, 8, shape), I4, None)
    rows = draw.op("GATHER", [table, draw.ints(draw.rng.integers(0, shape[axis], 5))], axis=axis)
    draw.graph.tensors[rows].type = schema.TensorType.INT4
    return [draw.op("CAST", [rows], (F32, None))]


def requantize_int32(draw, dtype):
    x = draw.input(draw.shape(), I32, Scale(draw.scale(I8, 1e-3).scale))
    return [draw.op("QUANTIZE", [x], (dtype, draw.scale(dtype, 0.2)))]


def batch_matmul(draw, types):
    left_type, right_type, output_type = types
    rows, columns, depth = draw.between(1, 9), draw.between(1, 9), draw.channels()
    adjoint = {"adjX": draw.flag(), "adjY": draw.flag()}
    # LiteRT scales the wrong rows where a hybrid product has several batch axes.
    batch = draw.shape(0, 1 if right_type == HYBRID else 3)
    left, right = ([draw.pick(size, size, 1) for size in batch[draw.between(0, len(batch)) :]] for _ in range(2))
    left += [depth, rows] if adjoint["adjX"] else [rows, depth]
    right += [columns, depth] if adjoint["adjY"] else [depth, columns]
    x = draw.activations(left, left_type)
    y = draw.activations(right, right_type) if right_type == left_type else draw.weights(right[-2:], right_type)
    scale = draw.scale(output_type, 50 * np.sqrt(depth) / np.iinfo(left_type).max) if left_type != F32 else None
    form = (output_type, scale or (Scale(1.0) if output_type == I32 else None))
    return draw.node("BATCH_MATMUL", [x, y], [form], "BatchMatMul", asymmetricQuantizeInputs=draw.flag(), **adjoint)


def softmax(draw, types):
    x = draw.activations([*draw.shape(0, 2), draw.channels()], types[0])
    scale = Scale(2.0**-15) if types[0] == I16 else Scale(2.0**-16, -32768)
    return [draw.op("SOFTMAX", [x], (I16, scale), beta=draw.pick(1.0, 0.7))]


def log_softmax(draw, dtype):
    scale = None if dtype == F32 else Scale(1 / 16, np.iinfo(dtype).max)
    return [draw.op("LOG_SOFTMAX", [draw.data([*draw.shape(0, 3), draw.channels()], dtype)], (dtype, scale))]


def l2_normalization(draw, dtype):
    form = (dtype, None if dtype == F32 else Scale(1 / 128, 128 if dtype == U8 else 0))
    return draw.node("L2_NORMALIZATION", [draw.data([*draw.shape(0, 3), draw.channels()], dtype)], [form], "L2Norm")


def l2_pool(draw, dtype):
    image, window, options = draw.window()
    options = {key: value for key, value in options.items() if "dilation" not in key}
    x = draw.data([*image, draw.channels()], dtype)
    return draw.node(
        "L2_POOL_2D", [x], [(F32, None)], "Pool2D", filterHeight=window[0], filterWidth=window[1], **options
    )


def local_response(draw, dtype):
    options = {"radius": draw.between(0, 7), "bias": draw.pick(1.0, 2.5), "alpha": 0.3, "beta": draw.pick(0.5, 0.75)}
    return [draw.op("LOCAL_RESPONSE_NORMALIZATION", [draw.data(draw.shape(4, 4), dtype)], **options)]


def conv_3d(name, draw, _):
    taps, strides, dilations = ([draw.between(1, most) for _ in range(3)] for most in (3, 2, 2))
    padding, depth, channels = draw.pick(SAME, VALID), draw.between(1, 5), draw.between(1, 5)
    extents = [(count - 1) * step + 1 for count, step in zip(taps, dilations, strict=True)]
    large = [extent + draw.between(0, 3) for extent in extents]
    options = {"padding": padding, "fusedActivationFunction": draw.activation()}
    for axis, stride, dilation in zip("DHW", strides, dilations, strict=True):
        options |= {f"stride{axis}": stride, f"dilation{axis}Factor": dilation}
    if name == "CONV_3D":
        inputs = [draw.data([2, *large, depth], F32), draw.floats([*taps, depth, channels])]
    else:
        small = -(-(np.array(large) - (np.array(extents) - 1) * (padding == VALID)) // strides)
        inputs = [draw.ints([2, *large, channels]), draw.floats([*taps, channels, depth])]
        inputs += [draw.data([2, *small, depth], F32)]
    return draw.node(name, inputs + [draw.floats([channels])] * draw.flag(), [(F32, None)], "Conv3D", **options)


def embedding_lookup(draw, dtype):
    shape = [draw.between(2, 9), *draw.shape(0, 1), 2 * draw.between(1, 9)]
    table = draw.weights(shape, dtype, 0 if dtype in (HYBRID, HYBRID4) else None)
    form = draw.forms[table] if dtype == I8 else (F32, None)
    return [draw.op("EMBEDDING_LOOKUP", [draw.ints(draw.rng.integers(0, shape[0], 5)), table], form)]


def sparse_lookup(draw, _):
    rows, count = draw.between(1, 5), draw.between(1, 9)
    places = np.stack([np.sort(draw.rng.integers(0, rows, count)), np.arange(count)], 1)
    inputs = [draw.ints(draw.rng.integers(0, 7, count)), draw.ints(places), draw.ints([rows, count])]
    inputs += [draw.constant(draw.rng.uniform(0.1, 2, count)), draw.data([7, *draw.shape(1, 2)], F32)]
    return [draw.op("EMBEDDING_LOOKUP_SPARSE", inputs, (F32, None), combiner=draw.between(0, 2))]


def hashtable_lookup(draw, dtype):
    keys = np.sort(draw.rng.choice(12, 6, replace=False)) - 3
    inputs = [draw.ints(draw.rng.integers(-4, 10, 9)), draw.ints(keys), draw.input([6, *draw.shape(0, 2)], dtype)]
    return draw.node("HASHTABLE_LOOKUP", inputs, [(dtype, None), (U8, None)])


def lsh_projection(draw, dtype):
    is_sparse, bits = draw.flag(), draw.pick(draw.between(1, 30), 32)
    functions = 1 if is_sparse and bits == 32 else draw.between(1, 4)
    # The hash has a path of its own for keys of up to 7, 16, 32 and 64 bytes, and one for longer keys.
    row = draw.pick([], [draw.between(1, 12)], [draw.between(13, 70)], [draw.between(2, 5), 31])
    rows = draw.between(1, 6)
    inputs = [draw.floats([functions, bits]), draw.input([rows, *row], dtype)]
    inputs += [draw.data([rows], F32)] if draw.flag() else []
    return draw.node("LSH_PROJECTION", inputs, [(I32, None)], "LSHProjection", type=1 if is_sparse else 2)


def random(name, draw, dtype):
    inputs = [draw.ints(draw.shape())]
    if name == "MULTINOMIAL":
        inputs = [draw.data(draw.shape(2, 2), F32), draw.ints(draw.between(1, 9))]
    seeds = {"seed": draw.between(1, 2**40), "seed2": draw.between(-(2**40), 2**40)}
    return draw.node(name, inputs, [(dtype, None)], "Random", **seeds)


def sequence(draw, is_single_step=False, may_be_time_major=True):
    """The sizes of a sequence but for its depth, its number of batches, and its layout as an option."""
    batches, steps, time_major = draw.between(1, 3), draw.between(1, 4), draw.flag() and may_be_time_major
    if is_single_step:
        return [batches], batches, {}
    return [steps, batches] if time_major else [batches, steps], batches, {"timeMajor": time_major}


def recurrent_options(draw, dtype):
    return {
        "fusedActivationFunction": draw.pick(TANH, TANH, RELU6, NONE),
        "asymmetricQuantizeInputs": dtype == HYBRID and draw.flag(),
    }


def rnn_cell(draw, dtype, batches, depth, units):
    weights = [draw.weights([units, size], dtype, spread=0.2) for size in (depth, units)]
    return [*weights, draw.floats([units]), draw.variable([batches, units])]


def rnn(name, draw, dtype):
    rows, batches, layout = sequence(draw, name == "RNN")
    depth = draw.between(1, 40)
    inputs = [draw.data([*rows, depth], F32), *rnn_cell(draw, dtype, batches, depth, draw.between(1, 12))]
    table = "RNN" if name == "RNN" else "SequenceRNN"
    return draw.node(name, inputs, [(F32, None)], table, **layout, **recurrent_options(draw, dtype))


def bidirectional_rnn(draw, dtype):
    # LiteRT's hybrid kernel goes wrong where time comes first.
    rows, batches, layout = sequence(draw, may_be_time_major=dtype == F32)
    depth, units, merged = draw.between(1, 12), [draw.between(1, 9), draw.between(1, 9)], draw.flag()
    inputs = [draw.data([*rows, depth], F32)]
    for count in units:
        inputs += rnn_cell(draw, dtype, batches, depth, count)
    # Unless time comes first, LiteRT's backward direction reads the wrong sequence.
    second = draw.pick("none", "weighted", "backward" if layout["timeMajor"] else "none")
    inputs += [-1 if second == "none" else draw.data([*rows, depth], F32)]
    inputs += [draw.weights([count, depth], dtype) if second == "weighted" else -1 for count in units]
    options = {"mergeOutputs": merged, **layout, **recurrent_options(draw, dtype)}
    forms = [(F32, None)] * (2 - merged)
    return draw.node("BIDIRECTIONAL_SEQUENCE_RNN", inputs, forms, "BidirectionalSequenceRNN", **options)


class Cell:
    """The operands of one direction of an LSTM. It has a projection unless `results` is None."""

    def __init__(self, draw, dtype, depth, cells, coupled, results):
        self.coupled = coupled
        projects, peeps, is_integer = results is not None, draw.flag(), dtype == I8
        # LiteRT gives an integer peephole the size of the results, not that of the cells.
        self.cells, self.results = cells, cells if is_integer and peeps else results or cells

        def bias(size):
            return draw.constant(draw.rng.integers(-3000, 3000, size), I32) if is_integer else draw.floats([size])

        def peephole():
            return draw.weights([cells], I16 if is_integer else dtype) if peeps else -1

        self.operands = self.gates(lambda: draw.weights([cells, depth], dtype, spread=0.2))
        self.operands += self.gates(lambda: draw.weights([cells, self.results], dtype, spread=0.3))
        self.operands += self.gates(peephole)[:3] + self.gates(lambda: bias(cells))
        self.operands += [draw.weights([self.results, cells], dtype) if projects else -1]
        self.operands += [bias(self.results) if projects and draw.flag() else -1]

    def gates(self, make):
        return [-1 if self.coupled else make(), make(), make(), make()]


def lstm_options(draw, dtype):
    # With no activation, LiteRT reads a buffer that it has not written.
    options = recurrent_options(draw, dtype) | {"fusedActivationFunction": draw.pick(TANH, TANH, RELU6)}
    return {"cellClip": draw.pick(0.0, 0.8, 10.0), "projClip": draw.pick(0.0, 0.4), **options}


def lstm(name, draw, dtype):
    rows, batches, layout = sequence(draw, name == "LSTM")
    depth, is_normalized = draw.between(1, 40), draw.flag()
    cell = Cell(draw, dtype, depth, draw.between(4, 12), draw.flag(), draw.pick(None, draw.between(1, 9)))
    form, cell_form = (F32, None), (F32, None)
    if dtype == I8:
        form = (I8, Scale(draw.scale(I8, 0.008).scale, draw.between(-20, 20)))
        cell_form = (I16, Scale(2.0 ** draw.between(-15, -9)))
    inputs = [draw.data([*rows, depth], form[0], draw.scale(form[0], 0.02)), *cell.operands]
    inputs += [draw.variable([batches, cell.results], *form), draw.variable([batches, cell.cells], *cell_form)]
    inputs += cell.gates(lambda: draw.weights([cell.cells], cell_form[0], spread=1) if is_normalized else -1)
    table = "LSTM" if name == "LSTM" else "UnidirectionalSequenceLSTM"
    outputs = draw.node(name, inputs, [form], table, **layout, **lstm_options(draw, dtype))
    if dtype == I8:
        inner = [draw.tensor([0], I16, draw.scale(I16, 3e-4)) for _ in range(4)]
        draw.graph.operators[-1].intermediates = [*inner, draw.tensor([0], I8, Scale(0.007, draw.between(-9, 9)))]
    return outputs


def narrow_lstm(draw, dtype):
    """LiteRT computes this form only with coupled gates, normalisation and a biased projection, and no peepholes."""
    batches, depth = draw.between(1, 3), draw.between(1, 40)
    cell = Cell(draw, dtype, depth, draw.between(4, 40), True, draw.between(1, 9))
    cell.operands[8:11] = [-1] * 3
    cell.operands[-1] = draw.ints(draw.rng.integers(-90000, 90000, cell.results))
    form = (I8, Scale(draw.scale(I8, 0.008).scale, draw.between(-20, 20)))
    inputs = [draw.data([batches, depth], I8, draw.scale(I8, 0.02)), *cell.operands]
    inputs += [draw.variable([batches, cell.results], *form), draw.variable([batches, cell.cells], I16, Scale(2**-15))]
    inputs += cell.gates(lambda: draw.weights([cell.cells], I16, spread=1))
    outputs = draw.node("LSTM", inputs, [form], "LSTM", **lstm_options(draw, dtype))
    scales = [Scale(draw.scale(I8, near).scale, draw.between(-30, 30)) for near in (1e-3, 0.03, 0.01) * 4]
    draw.graph.operators[-1].intermediates = [draw.tensor([0], I8, scale) for scale in scales]
    return outputs


def basic_lstm(draw, dtype):
    batches, depth, cells = draw.between(1, 3), draw.between(1, 20), draw.between(1, 9)
    shape = [4 * cells, depth + cells]
    if dtype == F32:
        value = inner = (F32, None)
        weights = [draw.floats(shape), draw.floats(shape[:1])]
    else:
        value, inner, scale = (U8, Scale(1 / 128, 128)), (I16, Scale(2.0**-11)), draw.scale(U8, 0.01)
        weights = [draw.constant(random_array(draw.rng, shape, U8), U8, scale)]
        weights += [draw.constant(draw.rng.integers(-9000, 9000, shape[:1]), I32, Scale(scale.scale / 128))]
    state = draw.pick(draw.variable, draw.input)
    inputs = [draw.input([batches, depth], *value), draw.input([batches, cells], *value), *weights]
    inputs += [state([batches, cells], *inner)]
    return draw.node("LSTM", inputs, [value, inner] * 2, "LSTM", fusedActivationFunction=TANH, kernelType=1)[:2]


def diagonal_lstm(draw, dtype):
    rows, batches, layout = sequence(draw)
    depth = draw.between(1, 12)
    cell = Cell(draw, dtype, depth, draw.between(2, 9), draw.flag(), None)
    cell.operands[4:8] = cell.gates(lambda: draw.floats([cell.cells]))
    inputs = [draw.data([*rows, depth], F32), *cell.operands, *(draw.variable([batches, cell.cells]) for _ in range(2))]
    options = {"diagonalRecurrentTensors": True, **layout, **lstm_options(draw, dtype)}
    return draw.node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [(F32, None)], "UnidirectionalSequenceLSTM", **options)


def bidirectional_lstm(draw, dtype):
    rows, batches, layout = sequence(draw)
    depth, count, coupled = draw.between(1, 12), draw.between(2, 9), draw.flag()
    # Unless time comes first, LiteRT steps through the states by the size of a merged result.
    merged = draw.flag() and (layout["timeMajor"] or batches == 1)
    results = draw.pick(None, draw.between(1, 9))
    cells = [Cell(draw, dtype, depth, count, coupled, results) for _ in range(2)]
    inputs = [draw.data([*rows, depth], F32), *cells[0].operands, *cells[1].operands]
    inputs += [draw.variable([batches, size]) for cell in cells for size in (cell.results, cell.cells)]
    second = draw.pick("none", "weighted", "backward")
    inputs += [-1 if second == "none" else draw.data([*rows, depth], F32)]
    for cell in cells:
        inputs += cell.gates(lambda: draw.weights([count, depth], dtype) if second == "weighted" else -1)
    options = {"mergeOutputs": merged, **layout, **lstm_options(draw, dtype)}
    forms = [(F32, None)] * (2 - merged)
    return draw.node("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, forms, "BidirectionalSequenceLSTM", **options)


def svdf(draw, dtype):
    batches, depth, units, rank, memory = (draw.between(1, most) for most in (3, 40, 9, 3, 5))
    filters, options = units * rank, recurrent_options(draw, dtype)
    x = draw.data([batches, depth], I8 if dtype == I8 else F32)
    inputs = [x, draw.weights([filters, depth], dtype), draw.weights([filters, memory], I16 if dtype == I8 else dtype)]
    if dtype == I8:
        inputs += [draw.constant(draw.rng.integers(-9000, 9000, units), I32)]
        inputs += [draw.variable([batches, filters * memory], I16, draw.scale(I16, 0.02))]
        options["fusedActivationFunction"] = RELU
    else:
        inputs += [draw.pick(draw.floats([units]), -1), draw.variable([batches, filters * memory])]
    form = (I8, draw.scale(I8, 0.3)) if dtype == I8 else (F32, None)
    return draw.node("SVDF", inputs, [form], "SVDF", rank=rank, **options)


def suppression(name, draw, _):
    count, is_soft = draw.between(1, 40), name.endswith("5")
    inputs = [draw.data([count, 4], F32), draw.data([count], F32), draw.ints(draw.between(1, 20))]
    inputs += [draw.constant(draw.pick(0.1, 0.3, 0.6)), draw.constant(draw.pick(0.0, 0.5))]
    inputs += [draw.constant(draw.pick(0.0, 0.5))] * is_soft
    return draw.node(name, inputs, [(I32, None), *[(F32, None)] * is_soft, (I32, None)])


def detector(draw, dtype, **changes):
    """Has so many boxes that every result is used: LiteRT leaves the others unset."""
    count, classes, is_regular = 300, draw.between(2, 4), draw.flag()
    options = {
        "max_detections": draw.between(1, 8),
        "max_classes_per_detection": 1 if is_regular or dtype == U8 else draw.between(1, 2),
        "detections_per_class": draw.between(4, 9),
        "use_regular_nms": is_regular,
        "num_classes": classes,
        "nms_score_threshold": 0.25,
        "nms_iou_threshold": draw.pick(0.2, 0.6),
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
        **changes,
    }
    anchors, is_float = draw.rng.integers(20, 255, [count, 4]), dtype == F32
    inputs = [
        draw.data([1, count, draw.pick(4, 6)], dtype, None if is_float else Scale(0.03, 117)),
        draw.data([1, count, classes + draw.flag()], dtype, None if is_float else Scale(1 / 256)),
        draw.constant(anchors / 255) if is_float else draw.constant(anchors, U8, Scale(1 / 255)),
    ]
    outputs = draw.node("CUSTOM", inputs, [(F32, None)] * 4)
    draw.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
    draw.graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    return outputs


# The types of the input, weights, bias and output.
WIDE, NARROW, NIBBLES = (I16, I8, I64, I16), (I16, I8, I32, I16), (I8, I4, I32, I8)
WIDE_NIBBLES, FLOAT_BYTES, FLOAT_NIBBLES = (I16, I4, I64, I16), (F32, HYBRID, F32, F32), (F32, HYBRID4, F32, F32)
LAYERS = {
    "CONV_2D": (conv, [WIDE, NARROW, NIBBLES, WIDE_NIBBLES, FLOAT_BYTES, FLOAT_NIBBLES]),
    "DEPTHWISE_CONV_2D": (depthwise, [WIDE, NIBBLES, FLOAT_BYTES]),
    "TRANSPOSE_CONV": (transposed_conv, [WIDE, NARROW, FLOAT_BYTES]),
    "FULLY_CONNECTED": (
        fully_connected,
        [WIDE, NARROW, NIBBLES, WIDE_NIBBLES, FLOAT_BYTES, FLOAT_NIBBLES, (I16, I16, I64, I16)],
    ),
    "UINT8 FULLY_CONNECTED": (unsigned_fully_connected, [I16]),
    "shuffled FULLY_CONNECTED": (shuffled_fully_connected, [U8]),
    "narrow LSTM": (narrow_lstm, [I8]),
    "basic LSTM": (basic_lstm, [F32, U8]),
    "diagonal LSTM": (diagonal_lstm, [F32, HYBRID]),
    "sparse FULLY_CONNECTED": (sparse_fully_connected, [F32]),
    "DENSIFY": (densify, [F32, F16, I8]),
    "DEQUANTIZE": (dequantize_int4, [I4]),
    "CAST": (cast_int4, [I4]),
    "bfloat16 CAST": (cast_bfloat16, [F32, I32]),
    "GATHER": (gather_int4, [I4]),
    "QUANTIZE": (requantize_int32, [I8, I16]),
    "BATCH_MATMUL": (batch_matmul, [(F32,) * 3, (I8,) * 3, (I16,) * 3, (I8, I8, I32), (F32, HYBRID, F32)]),
    "SOFTMAX": (softmax, [(I8, I16), (U8, I16), (I16, I16)]),
    "LOG_SOFTMAX": (log_softmax, [F32, I8, U8]),
    "L2_NORMALIZATION": (l2_normalization, [F32, I8, U8]),
    "L2_POOL_2D": (l2_pool, [F32]),
    "LOCAL_RESPONSE_NORMALIZATION": (local_response, [F32]),
    **{name: (partial(conv_3d, name), [F32]) for name in ("CONV_3D", "CONV_3D_TRANSPOSE")},
    "EMBEDDING_LOOKUP": (embedding_lookup, [F32, I8, HYBRID, HYBRID4]),
    **{name: (partial(rnn, name), [F32, HYBRID]) for name in ("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")},
    "BIDIRECTIONAL_SEQUENCE_RNN": (bidirectional_rnn, [F32, HYBRID]),
    **{name: (partial(lstm, name), [F32, HYBRID, I8]) for name in ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")},
    "BIDIRECTIONAL_SEQUENCE_LSTM": (bidirectional_lstm, [F32, HYBRID]),
    "EMBEDDING_LOOKUP_SPARSE": (sparse_lookup, [F32]),
    "LSH_PROJECTION": (lsh_projection, [U8, I16, I32, F32, I64]),
    "HASHTABLE_LOOKUP": (hashtable_lookup, [F32, I32]),
    **{name: (partial(random, name), [F32]) for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")},
    "MULTINOMIAL": (partial(random, "MULTINOMIAL"), [I32, I64]),
    "SVDF": (svdf, [F32, HYBRID, I8]),
    **{name: (partial(suppression, name), [F32]) for name in ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")},
    "TFLite_Detection_PostProcess": (detector, [F32, U8]),
}
LAYER_CASES = [(name, types) for name, (_, forms) in LAYERS.items() for types in forms]


def draw_layer(name, types, rng):
    draw = Layers(rng)
    return draw.finish(*LAYERS[name][0](draw, types))
