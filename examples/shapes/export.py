"""Writes the trained layers as a TFLite file. Each ReLU stays an operator, for Hone's optimiser to fuse."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from network import Array, Layer, forward


class Writer:
    def __init__(self) -> None:
        self.graph = schema.SubGraphT(name="shapes", tensors=[], operators=[])
        self.model = schema.ModelT(version=3, subgraphs=[self.graph], buffers=[schema.BufferT()], operatorCodes=[])

    def tensor(self, name: str, shape: Sequence[int], data: Array | None = None) -> int:
        is_index = data is not None and data.dtype == np.int32
        kind = schema.TensorType.INT32 if is_index else schema.TensorType.FLOAT32
        self.graph.tensors.append(schema.TensorT(name=name, shape=shape, type=kind, buffer=len(self.model.buffers)))
        self.model.buffers.append(schema.BufferT(data=None if data is None else data.ravel().view(np.uint8)))
        return len(self.graph.tensors) - 1

    def parameters(self, name: str, layer: Layer) -> list[int]:
        parts = {"weights": layer.weights, "bias": layer.bias}
        return [self.tensor(f"{name}/{part}", data.shape, data) for part, data in parts.items()]

    def operator(self, kind: str, inputs: list[int], name: str, shape: Sequence[int], options: Any = None) -> int:
        code = getattr(schema.BuiltinOperator, kind)
        self.model.operatorCodes.append(schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=code))
        output = self.tensor(name, shape)
        node = schema.OperatorT(opcodeIndex=len(self.graph.operators), inputs=inputs, outputs=[output])
        if options is not None:
            node.builtinOptions = options
            node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.graph.operators.append(node)
        return output


def to_tflite(layers: list[Layer], size: int) -> bytes:
    shapes = [value.shape for value in forward(layers, np.zeros((1, size, size, 3), np.float32))]
    writer = Writer()
    last = writer.tensor("picture", shapes[0])
    writer.graph.inputs = [last]
    for number, layer in enumerate(layers[:-1], 1):
        name = f"conv{number}"
        options = schema.Conv2DOptionsT(padding=schema.Padding.VALID, strideW=layer.stride, strideH=layer.stride)
        last = writer.operator("CONV_2D", [last, *writer.parameters(name, layer)], name, shapes[number], options)
        last = writer.operator("RELU", [last], f"{name}/relu", shapes[number])
    axes = writer.tensor("mean/axes", [2], np.array([1, 2], np.int32))
    last = writer.operator("MEAN", [last, axes], "mean", [1, shapes[-2][3]], schema.ReducerOptionsT())
    dense = [last, *writer.parameters("dense", layers[-1])]
    last = writer.operator("FULLY_CONNECTED", dense, "dense", shapes[-1], schema.FullyConnectedOptionsT())
    writer.graph.outputs = [writer.operator("SOFTMAX", [last], "scores", shapes[-1], schema.SoftmaxOptionsT(beta=1))]

    builder = flatbuffers.Builder()
    builder.Finish(writer.model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
