"""Small files that ask for more than docs/limits.md allows are refused, within 2 GiB and a few seconds."""

import resource

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper

from commands import assert_error, succeeded, write
from graph_defs import Graph, Raw, field, shape_message
from nets import Net
from onnx_nets import OnnxNet
from programs import Program

FLOAT = (np.float32, None)


@pytest.fixture
def capped(hone_cli, tmp_path):
    """Runs a command on a model. To pass the cap on processor time is to be killed."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    def run(command, model, *arguments):
        content = model if isinstance(model, bytes) else model.SerializeToString()
        return hone_cli(command, write(tmp_path / "model", content), *arguments, preexec_fn=cap, cwd=tmp_path)

    return run


def relu(*shape):
    net = Net()
    return net.finish(net.op("RELU", [net.input(shape)]))


def tiled(*factors):
    net = Net()
    return net.finish(net.op("TILE", [net.input([2] * len(factors)), net.ints(factors)]))


def large_inner_tensors():
    net = Net()
    tiles = net.op("TILE", [net.input([2]), net.ints([2**30 - 1])])
    return net.finish(net.op("SUM", [net.op("REVERSE_V2", [tiles, net.ints([0])]), net.ints([0])]))


def wide_window():
    net = Net()
    return net.finish(net.pool("MAX_POOL_2D", net.input([1, 1, 1, 1]), (2**28 + 1, 1), padding=0))


def many_outputs():
    net = Net()
    x = net.input([1])
    return net.finish(*(net.op("TILE", [x, net.ints([2**29 + extra])]) for extra in range(5)))


def nested_calls(depth):
    net = graph = Program()
    for _ in range(depth):
        inner = net.subgraph()
        graph.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(inner.number))
        graph = inner
    return net.finish(net.op("RELU", [net.input([1])]))


def nested_branches(depth):
    """As bytes, since protobuf's own writer refuses to nest so deep."""
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, "If") + field(5, field(1, "then_branch") + field(6, graph)))
    return field(1, 10) + field(7, graph) + field(8, field(2, 18))


def doubling_functions(depth):
    net = OnnxNet()
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1)]
    for level in range(depth):
        operator, domain = (f"F{level - 1}", "mine") if level else ("Identity", "")
        nodes = [helper.make_node(operator, [a], [b], domain=domain) for a, b in ("ab", "bc")]
        net.functions.append(helper.make_function("mine", f"F{level}", ["a"], ["c"], nodes, opsets))
    return net.model(getattr(net, f"F{depth - 1}")(net.input("x", [1]), domain="mine"))


def repeated_value():
    graph = Graph()
    value = Raw(field(8, field(1, 1) + field(2, shape_message([2**29])) + field(5, 1.0)))
    graph.op("Add", graph.input("x", [1]), graph.op("Const", value=value))
    return graph.finish()


def many_fills():
    net = Net()
    parts = [net.op("FILL", [net.ints([2**24]), net.constant(value)], FLOAT) for value in range(70)]
    return net.finish(net.op("CONCATENATION", [net.input([1]), *parts], axis=0))


def doubled_constant():
    net = Net()
    x = net.constant([1, 2])
    for _ in range(29):
        x = net.op("CONCATENATION", [x, x], axis=0)
    return net.finish(net.binary("ADD", x, net.input([1])))


def doubled_onnx_constant():
    net = OnnxNet()
    x = net.constant([1.0, 2.0])
    for _ in range(29):
        x = net.Concat(x, x, axis=0)
    return net.model(net.Add(x, net.input("x", [1])))


def huge_constant_product():
    net = Net()
    square = net.op("FILL", [net.ints([4096, 4096]), net.constant(1)], FLOAT)
    return net.finish(net.binary("ADD", net.op("BATCH_MATMUL", [square, square]), net.input([1])))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (relu, [1] * 9, "has rank 9; the limit is 8"),
        (relu, [2**16, 2**15], "past the limit of 2147483647 elements"),
        (tiled, [2**15, 2**15], "past the limit of 2147483647 elements"),
        (large_inner_tensors, [], "the limit is 8192 MiB"),
        (many_outputs, [], "the limit is 8192 MiB"),
        (relu, [2**29], "out of memory: cannot allocate"),
        (wide_window, [], "limit of 268435456 cells"),
        (nested_calls, [33], "more than 32 calls deep"),
        (nested_branches, [1000], "nested more than 32 deep"),
        (doubling_functions, [40], "more than 1000000 nodes"),
        (repeated_value, [], "repeat one value are too large"),
        (many_fills, [], "the limit is 8192 MiB"),
        (doubled_constant, [], "the limit is 8192 MiB"),
        (doubled_onnx_constant, [], "the limit is 8192 MiB"),
    ],
)
def test_a_model_past_a_limit_is_refused(capped, make, arguments, message):
    assert_error(capped("bench", make(*arguments), "--runs", 1), message)


@pytest.mark.parametrize(("make", "arguments"), [(relu, [1] * 8), (nested_calls, [32]), (doubling_functions, [10])])
def test_a_model_at_a_limit_runs(capped, make, arguments):
    succeeded(capped("bench", make(*arguments), "--runs", 1))


@pytest.mark.parametrize("make", [many_fills, doubled_constant, doubled_onnx_constant, huge_constant_product])
def test_constants_that_would_take_too_much_are_not_folded(capped, make, tmp_path):
    succeeded(capped("convert", make(), "out.tflite", "--no-check"))
    assert (tmp_path / "out.tflite").stat().st_size < 16 << 20
    succeeded(capped("inspect", make()))
