"""hone inspect."""

import json

import numpy as np
import pytest

from commands import succeeded, write
from nets import RELU6, Net, parse

DUMP = """[#0 b'' (MAIN)]

#0 b'' (MAIN) input tensors: [0]
    Tensor    0 : buffer Empty |  Empty | FLOAT32 | Memory 588.0K | Shape [1, 224, 224, 3] (b'input')
#0 b'' (MAIN) output tensors: [3]
    Tensor    3 : buffer 3     |  Empty | FLOAT32 | Memory 1.5M   | Shape [1, 112, 112, 32] (b'conv')

Operator 0: CONV_2D
    Fused Activation: RELU6
    Input Tensors[0, 1, 2]
        Tensor    0 : buffer Empty |  Empty | FLOAT32 | Memory 588.0K | Shape [1, 224, 224, 3] (b'input')
        Tensor    1 : buffer 1     | Filled | FLOAT32 | Memory 3.4K   | Shape [32, 3, 3, 3] (b'weights')
        Tensor    2 : buffer 2     | Filled | FLOAT32 | Memory 128.0B | Shape [32] (b'bias')
    Output Tensors[3]
        Tensor    3 : buffer 3     |  Empty | FLOAT32 | Memory 1.5M   | Shape [1, 112, 112, 32] (b'conv')
    Options
        Stride W:H = 2:2, Dilation W:H = 1:1, Padding = SAME

Totals
    Operators: 1
        CONV_2D                         1
    Weights: 3.5K
    Multiply-adds: 10838016
    Arena: """


@pytest.fixture
def inspect(hone_cli, tmp_path):
    """Gives the dump and the parsed JSON."""

    def run(content):
        path = write(tmp_path / "m.tflite", content)
        return succeeded(hone_cli("inspect", path)), json.loads(succeeded(hone_cli("inspect", path, "--json")))

    return run


def test_the_dump_has_one_s_layout_and_the_file_s_numbers(inspect):
    net = Net()
    inputs = [
        net.input([1, 224, 224, 3], name="input"),
        net.constant(np.ones((32, 3, 3, 3)), name="weights"),
        net.constant(np.ones(32), name="bias"),
    ]
    result = net.op("CONV_2D", inputs, name="conv", strideH=2, strideW=2, fusedActivationFunction=RELU6)
    net.graph.tensors[result].shape = [1, 112, 112, 32]
    net.graph.tensors[result].buffer = net.buffer(b"")
    dump, facts = inspect(net.finish(result))
    assert dump.startswith(DUMP)
    assert facts["totals"]["multiply_adds"] == 112 * 112 * 32 * 27
    assert facts["totals"]["weight_bytes"] == 4 * (32 * 27 + 32)
    assert facts["totals"]["arena_bytes"] >= 4 * (224 * 224 * 3 + 112 * 112 * 32)
    options = facts["subgraphs"][0]["operators"][0]["options"]
    assert (options["padding"], options["stride_w"], options["fused_activation_function"]) == ("SAME", 2, "RELU6")


def test_pools_and_depthwise_convolutions_have_one_s_option_lines(inspect):
    net = Net()
    x = net.pool("MAX_POOL_2D", net.input([1, 9, 9, 1]), (2, 3), (1, 2))
    x = net.conv(x, np.ones((1, 1, 1, 2)), [0, 0], "DEPTHWISE_CONV_2D", depthMultiplier=2, dilationHFactor=3)
    dump, _ = inspect(net.finish(x))
    assert "        Filter W:H = 3:2, Stride W:H = 2:1, Padding = VALID\n" in dump
    assert "        Stride W:H = 1:1, Dilation W:H = 1:3, Padding = SAME, DepthMultiplier = 2\n" in dump


@pytest.mark.parametrize("name", [b"it's", b"\"'", b"a\\b\n\t\x1b[0m\x7f", "é".encode(), b"\xff\x00\xc3"])
def test_names_stay_text(inspect, name):
    net = Net()
    dump, facts = inspect(net.finish(net.input([1], name=name)))
    assert f"({name!r})\n" in dump
    assert facts["subgraphs"][0]["tensors"][0]["name"] == name.decode(errors="replace")


def test_a_model_that_cannot_run_is_shown_with_the_reason(inspect):
    net = Net()
    dump, facts = inspect(net.finish(net.op("STABLEHLO_CBRT", [net.input([4]), -1])))
    assert "Operator 0: STABLEHLO_CBRT\n" in dump
    assert "        Tensor   -1\n" in dump
    assert "Arena: unknown (node 0" in dump
    assert facts["totals"]["arena_bytes"] is None
    assert "STABLEHLO_CBRT is not supported" in facts["totals"]["why_unknown"]["arena_bytes"]


@pytest.mark.parametrize(
    "name", ["tflite/traffic_ssd_uint8.tflite", "tflite/mnist_lstm_int8.tflite", "circle/while.circle"]
)
def test_json_has_what_litert_s_schema_reads(inspect, shared, name):
    content = (shared / "models" / name).read_bytes()
    for ours, theirs in zip(inspect(content)[1]["subgraphs"], parse(content).subgraphs, strict=True):
        assert [node["inputs"] for node in ours["operators"]] == [list(node.inputs) for node in theirs.operators]
        assert [(t["name"], t["buffer"]) for t in ours["tensors"]] == [
            (t.name.decode(), t.buffer) for t in theirs.tensors
        ]
