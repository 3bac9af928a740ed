"""Models of several graphs, and nodes with any number of outputs."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nets import Net


class Program(Net):
    def subgraph(self):
        """A further graph of the same model. `number` is its index."""
        other = Program()
        other.model, other.number = self.model, len(self.model.subgraphs)
        self.model.subgraphs.append(other.graph)
        return other

    def returns(self, *outputs):
        self.graph.outputs = list(outputs)
        return self.number

    def node(self, operator, inputs, outputs, options=None, custom=None):
        code = schema.OperatorCodeT(customCode=custom, builtinCode=getattr(schema.BuiltinOperator, operator))
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        node = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        table = type(options).__name__[:-1]
        if hasattr(schema.BuiltinOptions, table):
            node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, table), options
        elif options:
            node.builtinOptions2Type, node.builtinOptions2 = getattr(schema.BuiltinOptions2, table), options
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return outputs

    def variable(self, name):
        handle = self.tensor()
        self.graph.tensors[handle].type = schema.TensorType.RESOURCE
        return self.node("VAR_HANDLE", [], [handle], schema.VarHandleOptionsT("", name))[0]

    def read(self, handle, shape):
        return self.node("READ_VARIABLE", [handle], [self.tensor(shape)])[0]

    def assign(self, handle, value):
        self.node("ASSIGN_VARIABLE", [handle, value], [])

    def loop(self, initial, shapes, step):
        """WHILE over a counter and further values: `step(graph, *values)` runs `initial[0]` times."""
        types = [self.forms[tensor][0] for tensor in initial]
        condition, body = self.subgraph(), self.subgraph()
        left, *_ = (condition.input(shape, dtype) for shape, dtype in zip(shapes, types, strict=True))
        condition.returns(condition.op("GREATER", [left, condition.ints([0])], (np.bool_, None)))
        left, *values = (body.input(shape, dtype) for shape, dtype in zip(shapes, types, strict=True))
        body.returns(body.binary("SUB", left, body.ints([1])), *step(body, *values))
        results = [self.tensor(shape, dtype) for shape, dtype in zip(shapes, types, strict=True)]
        return self.node("WHILE", initial, results, schema.WhileOptionsT(condition.number, body.number))

    def sign(self, key, inputs, outputs, graph=0):
        ports = [[schema.TensorMapT(name, tensor) for name, tensor in side.items()] for side in (inputs, outputs)]
        self.model.signatureDefs = [*(self.model.signatureDefs or []), schema.SignatureDefT(*ports, key, graph)]
