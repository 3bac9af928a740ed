"""Small ONNX models in a few lines, and their comparison with ONNX Runtime."""

from collections import Counter

import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

import hone
from nets import parse
from oracles import MODEL_TOLERANCE, assert_agree, litert, run_at_sizes

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


class OnnxNet:
    """`net.Conv(x, weights, strides=[2])` adds a node and returns its output's name; arrays become initialisers."""

    def __init__(self, opset=18, prefix="t"):
        self.opset, self.prefix = opset, prefix
        self.nodes, self.inputs, self.initializers, self.functions = [], [], [], []

    def input(self, name, shape, dtype=np.float32):
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.initializers.append(numpy_helper.from_array(array, f"{self.prefix}_c{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            if isinstance(outputs, int):
                outputs = [f"{self.prefix}{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(op, list(map(self.constant, inputs)), outputs, **attributes))
            return outputs[0] if len(outputs) == 1 else outputs

        return add

    def graph(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, results, self.initializers)

    def model(self, *outputs):
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, functions=self.functions, ir_version=10)


def open_session(source):
    """With no rewrites, which would join quantised nodes into kernels that saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(source, options)


def run_onnxruntime(model, inputs):
    session = open_session(model.SerializeToString())
    return session.run(None, {port.name: value for port, value in zip(session.get_inputs(), inputs, strict=True)})


def run_onnx(model, *inputs):
    return run_at_sizes(hone.Interpreter(model_content=model.SerializeToString()), inputs)


def to_tflite(model, folder):
    hone.convert(model.SerializeToString(), folder / "model.tflite", check=False)
    return (folder / "model.tflite").read_bytes()


def count_operators(content):
    model = parse(content)
    codes = [code.builtinCode for code in model.operatorCodes]
    return Counter(OPERATOR_NAMES[codes[node.opcodeIndex]] for graph in model.subgraphs for node in graph.operators)


def assert_like_onnxruntime(model, folder, *feeds):
    """Run by Hone, and as the written file by LiteRT, on each list of inputs. Returns that file's operators."""
    content = to_tflite(model, folder)
    for inputs in feeds:
        expected = run_onnxruntime(model, inputs)
        assert_agree(run_onnx(model, *inputs), expected, MODEL_TOLERANCE, "Hone")
        assert_agree(run_at_sizes(litert(content, "builtin"), inputs), expected, MODEL_TOLERANCE, "LiteRT")
    return count_operators(content)
