"""Lists of backends and plug-ins, as the command and the module offer them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from commands import assert_error, output_of, succeeded, write
from nets import RELU, RELU6, Net, parse
from oracles import DRAWS, MODEL_TOLERANCE, assert_agree, litert, random_inputs, run, run_at_sizes
from programs import Program
from random_graphs import draw_network

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def dense(prefix, tmp_path_factory):
    """The example, built out of tree as a vendor would."""
    build = tmp_path_factory.mktemp("dense")
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror"]
    output_of("cmake", "-G", "Ninja", "-S", ROOT / "examples/backend", "-B", build, *options)
    output_of("cmake", "--build", build)
    return build / "libhone_backend_dense.so"


@pytest.fixture
def recorder(tmp_path):
    def build(*macros):
        library, source = tmp_path / "libhone_backend_recorder.so", ROOT / "tests/plugin/recorder.c"
        output_of(
            "cc", "-shared", "-fPIC", f"-I{ROOT}/include", *(f"-D{macro}" for macro in macros), source, "-o", library
        )
        return library

    return build


def classifier():
    rng, net = np.random.default_rng(0), Net()
    x = net.input([1, 6], signature=[-1, 6])
    hidden = net.dense(x, rng.normal(size=(5, 6)), rng.normal(size=5), "hidden", RELU)
    x = net.dense(hidden, rng.normal(size=(4, 5)), rng.normal(size=4), "linear")
    x = net.dense(x, rng.normal(size=(3, 4)), rng.normal(size=3), "clipped", RELU6)
    return net.finish(net.op("SOFTMAX", [x], name="scores", beta=1.0), hidden)


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "model.tflite", classifier())


def backends_of(interpreter):
    return [node["backend"] for node in interpreter.get_placement()]


def test_a_plug_in_runs_its_nodes_at_every_size_and_returns_an_output_that_it_also_reads(dense):
    interpreter = hone.Interpreter(model_content=classifier(), backend=[str(dense), "cpu"])
    for rows in (1, 7):
        inputs = [np.random.default_rng(rows).normal(size=(rows, 6))]
        assert_agree(run_at_sizes(interpreter, inputs), run_at_sizes(litert(classifier()), inputs))
        assert backends_of(interpreter) == ["dense", "dense", "cpu", "cpu"]
    assert interpreter.get_placement()[2] == {
        "subgraph": 0,
        "node": 2,
        "operator": "FULLY_CONNECTED",
        "name": "clipped",
        "backend": "cpu",
        "partition": 1,
        "refusals": {"dense": "its only activation is RELU"},
    }


def test_a_plug_in_is_found_by_name_and_inspect_gives_the_reasons(hone_cli, dense, model):
    env = {**os.environ, "HONE_BACKEND_PATH": f"/nowhere:{dense.parent}"}
    assert "dense      an example" in succeeded(hone_cli("backends", env=env))
    printed = succeeded(hone_cli("inspect", model, "--backend", " Dense, CPU", "--exclude", "dense:hidden", env=env))
    assert printed.startswith(
        "Partition 0 on cpu: 1 node\n"
        "    #0    FULLY_CONNECTED 'hidden'\n"
        "          not on dense: it is excluded\n"
        "Partition 1 on dense: 1 node\n"
    )
    assert printed.endswith("cpu: 3 nodes in 2 partitions\ndense: 1 node in 1 partition\n")
    assert "plug-in" in succeeded(hone_cli("bench", model, "--backend", "dense,cpu", "--runs", 1, "--profile", env=env))
    assert_error(
        hone_cli("bench", model, "--backend", "dense", env=env), model, "'clipped'", "'scores' (SOFTMAX)", "'cpu'"
    )


def test_inspect_places_the_graphs_that_are_called(hone_cli, tmp_path):
    net = Program()
    turns = net.binary("ADD", net.input([1], np.int32), net.ints([2]))
    _, result = net.loop([turns, net.input([3])], [[1], [3]], lambda body, x: [body.op("TANH", [x])])
    path = write(tmp_path / "loop.tflite", net.finish(result))
    printed = succeeded(hone_cli("inspect", path, "--json", "--backend", "cpu,reference", "--pin", "reference:TANH"))
    assert [(node["subgraph"], node["operator"], node["backend"]) for node in json.loads(printed)["placement"]] == [
        (0, "ADD", "cpu"),
        (0, "WHILE", None),
        (1, "GREATER", "cpu"),
        (2, "SUB", "cpu"),
        (2, "TANH", "reference"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpu,cpu"], "there is no backend 'gpu'"),
        (["cpu,CPU"], "listed twice"),
        ([","], "empty"),
        (["./missing.so,cpu"], "there is no plug-in './missing.so'"),
        (["cpu", "--pin", "SOFTMAX"], "BACKEND:NODES"),
        (["cpu", "--pin", "reference:SOFTMAX"], "the backends of the list are 'cpu'"),
        (["cpu", "--pin", "cpu:softmax"], "spelled 'SOFTMAX'"),
        (["cpu", "--exclude", "cpu:#4"], "'#4' is no operator"),
        (["cpu", "--exclude", "cpu:#3"], "node 3 'scores' (SOFTMAX): cpu: it is excluded"),
    ],
)
def test_a_bad_list_or_rule_is_an_error(hone_cli, model, arguments, message):
    assert_error(hone_cli("bench", model, "--backend", *arguments), message)


@pytest.mark.parametrize(
    ("macro", "message"),
    [
        ("VERSION=2", "version 2 of the interface"),
        ("hone_backend_open=other", "does not export hone_backend_open"),
        ('OPEN_FAILURE="no device"', "no device"),
        ('PREPARE_FAILURE="no memory"', "no memory"),
    ],
)
def test_a_faulty_plug_in_falls_back_with_a_warning(hone_cli, recorder, model, macro, message):
    library = recorder(macro)
    interpreter, inputs = hone.Interpreter(model, backend=f"{library},cpu"), [np.ones((1, 6))]
    with pytest.warns(RuntimeWarning, match=message):
        assert_agree(run(interpreter, inputs), run(litert(classifier()), inputs))
    done = hone_cli("bench", model, "--runs", 1, "--backend", f"{library},cpu")
    assert done.returncode == 0
    assert done.stderr.count("warning: backend 'recorder'") == 1
    assert_error(hone_cli("bench", model, "--backend", library), message)
    assert_error(hone_cli("bench", model, "--backend", f"{library},cpu", "--pin", "recorder:#0"), message)


def test_a_failed_run_is_an_error_and_the_part_is_released(hone_cli, recorder, model):
    done = hone_cli("bench", model, "--backend", recorder())
    assert_error(done, "node 0 'hidden'", "it only records")
    assert done.stderr.count("released") == 1


def record(hone_cli, library, path):
    done = hone_cli("inspect", path, "--backend", f"{library},cpu")
    succeeded(done)
    return [line for line in done.stderr.splitlines() if line != "released"]


def test_float16_weights_of_every_layer_are_constants_to_a_backend(hone_cli, recorder, tmp_path):
    net, window = Net(), {"strideH": 1, "strideW": 1}

    def half(*shape):
        return net.op("DEQUANTIZE", [net.constant(np.ones(shape), np.float16)], (np.float32, None))

    x = net.op("CONV_2D", [net.input([1, 4, 4, 2]), half(2, 3, 3, 2), half(2)], **window)
    x = net.op("DEPTHWISE_CONV_2D", [x, half(1, 3, 3, 2), half(2)], depthMultiplier=1, **window)
    x = net.op("TRANSPOSE_CONV", [net.ints([1, 4, 4, 2]), half(2, 3, 3, 2), x, half(2)], net.forms[x], **window)
    path = write(tmp_path / "half.tflite", net.finish(net.op("FULLY_CONNECTED", [x, half(3, 32), half(3)])))
    layers = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]
    log = record(hone_cli, recorder(), path)
    assert log == [*(f"asked {layer}" for layer in layers), "prepared 4"]


def float32_twin(content):
    net = Net()
    net.model = parse(content)
    net.graph = net.model.subgraphs[0]
    for node in list(net.graph.operators):
        code = net.model.operatorCodes[node.opcodeIndex]
        if max(code.builtinCode, code.deprecatedBuiltinCode) == schema.BuiltinOperator.DEQUANTIZE:
            halves = net.model.buffers[net.graph.tensors[node.inputs[0]].buffer].data.view(np.float16)
            net.graph.tensors[node.outputs[0]].buffer = net.buffer(halves.astype(np.float32).tobytes())
            net.graph.operators.remove(node)
    return net.finish(*net.graph.outputs)


def test_blazeface_reaches_a_backend_as_its_float32_twin_does(hone_cli, recorder, shared, tmp_path):
    library, models = recorder(), shared / "models/tflite"
    twin = write(tmp_path / "twin.tflite", float32_twin((models / "blazeface_f16.tflite").read_bytes()))
    assert record(hone_cli, library, models / "blazeface_f16.tflite") == record(hone_cli, library, twin)
    for name in ("blazeface_f16", "blazeface_sparse_f16"):
        log = record(hone_cli, library, models / f"{name}.tflite")
        assert log[-1] == f"prepared {len(log) - 1}"
        assert not {"asked DEQUANTIZE", "asked DENSIFY"} & set(log)


@pytest.mark.parametrize("seed", range(2 * DRAWS))
def test_a_graph_that_is_split_at_random_gives_the_answers_of_the_whole(hone_cli, seed):
    content, rng = draw_network(seed), np.random.default_rng(seed)
    found = json.loads(succeeded(hone_cli("backends", "--json")))
    backends = [backend["name"] for backend in found if backend["available"]]
    inputs, whole = random_inputs(content, rng), hone.Interpreter(model_content=content, backend="reference")
    expected = run(whole, inputs)
    chosen = {node["node"]: str(rng.choice(backends)) for node in whole.get_placement()}
    pins = {backend: [f"#{node}" for node in chosen if chosen[node] == backend] for backend in backends}
    split = hone.Interpreter(model_content=content, backend=backends, pin=pins, num_threads=2)
    assert_agree(run(split, inputs), expected, MODEL_TOLERANCE)
    assert {node["node"]: node["backend"] for node in split.get_placement()} == chosen
