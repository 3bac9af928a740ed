"""Builds and reads .tflite files with LiteRT's own schema, so that no test input passes through Hone's writer."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = 0, 1, 2, 3

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
OPERATOR_NAMES |= {
    -2: "INSTANCE_NORM",
    -3: "BCQ_FULLY_CONNECTED",
    -4: "BCQ_GATHER",
    -5: "GRU",
    -6: "RMS_NORM",
    -7: "ROPE",
}

# The option tables whose names are not the operator's in camel case.
OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "BATCH_MATMUL": "BatchMatMul",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    **dict.fromkeys(["MEAN", "SUM", *(f"REDUCE_{name}" for name in ("MAX", "MIN", "PROD", "ANY", "ALL"))], "Reducer"),
}


@dataclass(frozen=True)
class Scale:
    """One scale and zero point, or a list of scales along `axis`."""

    scale: object
    zero_point: int = 0
    axis: int = 0


class Net:
    """A model of one graph. Tensors are their numbers. The shapes of results are left for the reader to infer."""

    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.model = schema.ModelT()
        self.model.version = 3
        self.model.subgraphs, self.model.operatorCodes, self.model.metadata = [self.graph], [], []
        self.model.buffers = [schema.BufferT()]
        self.forms = []

    def tensor(self, shape=(), dtype=np.float32, scale=None, name=None):
        tensor = schema.TensorT()
        tensor.name = name or f"t{len(self.forms)}"
        tensor.shape = [int(size) for size in shape]
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(np.float32(scale.scale))
            tensor.quantization.zeroPoint = np.full(np.size(scale.scale), scale.zero_point, np.int64)
            tensor.quantization.quantizedDimension = scale.axis
        self.graph.tensors.append(tensor)
        self.forms.append((dtype, scale))
        return len(self.forms) - 1

    def input(self, shape, dtype=np.float32, scale=None, name=None, signature=None):
        number = self.tensor(shape, dtype, scale, name)
        self.graph.tensors[number].shapeSignature = signature
        self.graph.inputs.append(number)
        return number

    def buffer(self, data):
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(data, np.uint8)
        return len(self.model.buffers) - 1

    def constant(self, values, dtype=np.float32, scale=None, name=None):
        values = np.asarray(values, dtype)
        number = self.tensor(values.shape, dtype, scale, name)
        self.graph.tensors[number].buffer = self.buffer(values.tobytes())
        return number

    def ints(self, values):
        return self.constant(values, np.int32)

    def op(self, operator, inputs, form=None, name=None, **options):
        """Adds a node. `form` is the type and Scale of its result, those of the first input unless given."""
        result = self.tensor((), *(form or self.forms[inputs[0]]), name)
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        node = schema.OperatorT()
        node.opcodeIndex, node.inputs, node.outputs = len(self.model.operatorCodes), inputs, [result]
        if options:
            table = OPTION_TABLES.get(operator, operator.title().replace("_", "")) + "Options"
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = getattr(schema, table + "T")(**options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return result

    def more_results(self, *forms):
        """Gives the newest node further results, and returns all of them."""
        node = self.graph.operators[-1]
        node.outputs += [self.tensor((), *form) for form in forms]
        return tuple(node.outputs)

    def conv(self, x, weights, bias, operator="CONV_2D", name=None, **options):
        """A float layer, with stride 1 and SAME padding unless the options say otherwise."""
        inputs = [x, self.constant(weights), self.constant(bias)]
        return self.op(operator, inputs, name=name, **{"strideH": 1, "strideW": 1, **options})

    def dense(self, x, weights, bias, name=None, activation=NONE):
        inputs = [x, self.constant(weights), self.constant(bias)]
        return self.op("FULLY_CONNECTED", inputs, name=name, fusedActivationFunction=activation)

    def binary(self, operator, x, y, form=None, name=None, activation=NONE):
        return self.op(operator, [x, y], form, name, fusedActivationFunction=activation)

    def pool(self, operator, x, window, stride=(1, 1), padding=VALID, **options):
        sizes = {"filterHeight": window[0], "filterWidth": window[1], "strideH": stride[0], "strideW": stride[1]}
        return self.op(operator, [x], padding=padding, **sizes, **options)

    def add_metadata(self, name, data):
        self.model.metadata.append(schema.MetadataT(name, self.buffer(data)))

    def add_signature(self, key, inputs, outputs):
        def ports(tensors):
            return [schema.TensorMapT(name, tensor) for name, tensor in tensors.items()]

        self.model.signatureDefs = [schema.SignatureDefT(ports(inputs), ports(outputs), key)]

    def finish(self, *outputs):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def parse(content):
    """The tables of a .tflite file; also of a .circle file, as far as the two schemas agree."""
    return schema.ModelT.InitFromPackedBuf(content, 0)


def operators(content):
    """The names of the main graph's operators, in the order of the file."""
    model = parse(content)
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes or []]
    return [OPERATOR_NAMES[codes[node.opcodeIndex]] for node in model.subgraphs[0].operators]


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.normal(0, 2, shape), dtype)
    if dtype.kind == "c":
        return np.asarray(rng.normal(0, 2, shape) + 1j * rng.normal(0, 2, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.integers(0, 2, shape), dtype)
    limits = np.iinfo(dtype if dtype.itemsize <= 2 else f"{dtype.kind}2")
    return np.asarray(rng.integers(limits.min, limits.max, shape, endpoint=True), dtype)
