"""Operator versions and `min_runtime_version`, as TFLite's converter would state them."""

import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from commands import succeeded
from nets import Net, Scale, parse
from oracles import litert

TABLE = Path(__file__).parents[3] / "src/ops/schema/versions.cc"


def metadata(content):
    model = parse(content)
    return [(entry.name, model.buffers[entry.buffer].data.tobytes().rstrip(b"\0")) for entry in model.metadata or []]


def transposing(rank):
    net = Net()
    return net, net.op("TRANSPOSE", [net.input([2] * rank), net.ints(np.arange(rank)[::-1])])


def dense(dtype, weights_type=None, has_bias=True):
    net, scale = Net(), None if dtype == np.float32 else Scale(0.5)
    weights = net.constant(np.ones((2, 4)), np.int8 if scale else dtype, scale)
    if weights_type:
        net.graph.tensors[weights].type = weights_type
        net.model.buffers[-1].data = np.ones(4, np.uint8)
    return net, net.op("FULLY_CONNECTED", [net.input([1, 4], dtype, scale), weights, *([-1] if has_bias else [])])


def binary(name, first, second, dtype=np.float32, scale=None):
    net = Net()
    return net, net.op(name, [net.input(first, dtype, scale), net.input(second, dtype, scale)])


@pytest.mark.parametrize(
    ("made", "version", "release"),
    [
        (transposing(2), 1, b"1.6.0"),
        (transposing(6), 6, b"2.12.0"),
        (transposing(7), 8, b"2.14.4"),
        (binary("SUB", [2] * 5, [2] * 5), 1, b"1.6.0"),
        (binary("SUB", [2] * 5, [2]), 3, b"2.3.0"),
        (binary("DIV", [2] * 5, [2]), 2, b"2.3.0"),
        (binary("MAXIMUM", [2] * 5, [2]), 3, b"2.3.0"),
        (binary("MUL", [2], [2], np.int8, Scale(0.5)), 2, b"1.14.0"),
        (binary("MUL", [2], [2], np.int8, Scale(2.0)), 3, b"1.15.0"),
        (binary("CONCATENATION", [2], [2], np.float16), 6, b"2.21.0"),
        (dense(np.int8), 4, b"1.14.0"),
        (dense(np.float32, has_bias=False), 6, b"2.1.0"),
        (dense(np.int16, schema.TensorType.INT4), 13, b"2.18.0"),
    ],
)
@pytest.mark.parametrize("stated", [1, 2])
def test_a_file_states_what_its_operators_need(convert, made, version, release, stated):
    net, y = made
    net.model.operatorCodes[0].version, net.model.metadata = stated, []
    net.add_metadata("min_runtime_version", b"9.9.9")
    content = convert(net.finish(y), "--no-optimize")
    assert [code.version for code in parse(content).operatorCodes] == [version]
    assert metadata(content) == [(b"min_runtime_version", release)]
    litert(content, "builtin").allocate_tensors()


def test_a_circle_file_gives_a_layer_without_a_bias_three_inputs(convert):
    net, y = dense(np.float32, has_bias=False)
    content = convert(net.finish(y), suffix=".circle")
    assert parse(content).subgraphs[0].operators[0].inputs[2:].tolist() == [-1]


def test_a_version_that_hone_does_not_know_is_refused():
    net, y = transposing(2)
    net.model.operatorCodes[0].version = 10
    with pytest.raises(ValueError, match=r"\(TRANSPOSE\).*version 10 is newer than Hone"):
        hone.Interpreter(model_content=net.finish(y))


def test_an_option_that_hone_does_not_know_is_refused():
    net = Net()
    y = net.op("FULLY_CONNECTED", [net.input([1, 1]), net.constant([[1]])], quantSpec=[1, 2])
    with pytest.raises(ValueError, match=r"\(FULLY_CONNECTED\).*newer than Hone"):
        hone.Interpreter(model_content=net.finish(y))


def loads_in_litert(name, version):
    net = Net()
    x = net.input([1])
    code = schema.OperatorCodeT(builtinCode=getattr(schema.BuiltinOperator, name), version=version)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    net.model.operatorCodes.append(code)
    model = net.finish(x)
    try:
        litert(model, "builtin")
    except ValueError as error:
        assert "Didn't find op" in str(error)
        return False
    return True


def test_hone_knows_the_versions_that_litert_has(hone_cli):
    known = {name: len(text.split()) for name, text in re.findall(r'\{(\w+), "([^"]*)"\}', TABLE.read_text())}
    names = [
        name
        for name in re.findall(r"^\| (\w+) ", succeeded(hone_cli("ops")), re.M)
        if hasattr(schema.BuiltinOperator, name)
    ]
    assert len(names) > 150
    # No published converter says what the latest version of these two is for.
    unknown = [name for name in names if name not in known or loads_in_litert(name, known[name] + 1)]
    assert unknown == ["EMBEDDING_LOOKUP", "FULLY_CONNECTED"]
