"""The flags and the config stages that take models of other formats."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from commands import assert_error, config_text, succeeded, write
from graph_defs import Graph
from nets import operators
from oracles import assert_agree, litert, run, run_hone

RNG = np.random.default_rng(0)
NAME = "in:put/x=1"


@pytest.fixture
def command(hone_cli, tmp_path):
    """Runs in a folder that holds one convolution twice: m.onnx has channels first, and m.pb last."""
    weights = RNG.normal(size=(2, 3, 3, 3)).astype(np.float32)
    edges = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", channels, None, None])]
        for name, channels in ((NAME, 3), ("y", 2))
    ]
    nodes = [helper.make_node("Conv", [NAME, "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    graph = helper.make_graph(nodes, "m", *edges, [onnx.numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), tmp_path / "m.onnx")

    graph = Graph()
    x = graph.input("x", [None, 5, 6, 3])
    graph.op("Relu", graph.op("Conv2D", x, weights.transpose(2, 3, 1, 0), name="c", padding="VALID"), name="y")
    write(tmp_path / "m.pb", graph.finish())
    return lambda *arguments: hone_cli(*arguments, cwd=tmp_path)


@pytest.fixture
def build(command, tmp_path):
    def run_stages(stages, *flags):
        (tmp_path / "build.cfg").write_text(config_text(stages))
        return command("build", "-C", "build.cfg", *flags)

    return run_stages


def shapes(path):
    interpreter = litert(path.read_bytes())
    details = interpreter.get_input_details() + interpreter.get_output_details()
    return {entry["name"]: list(entry["shape_signature"]) for entry in details}


def test_models_of_two_formats_and_layouts_are_compared(command):
    report = json.loads(succeeded(command("compare", "m.onnx", "m.pb", "--layers", "--json")))
    assert [(layer["name_a"], layer["shape_a"], layer["shape_b"]) for layer in report["layers"]] == [
        (name, [2, 2, 3, 4], [2, 3, 4, 2]) for name in "cy"
    ]


@pytest.mark.parametrize("arguments", [["inspect"], ["bench", "--runs", "1", "--profile"]])
def test_commands_open_other_formats_at_a_given_shape(command, arguments):
    assert "[4, 3, 4, 2]" in succeeded(command(*arguments, "--input-shape", f"{NAME}=4,3,5,6", "m.onnx"))
    assert "[4, 3, 4, 2]" in succeeded(command(*arguments, "m.pb", "--input-shape", "4,5,6,3"))


def test_run_and_quantize_size_open_axes_from_their_data(command, tmp_path):
    np.save(tmp_path / "x.npy", RNG.normal(size=(4, 3, 7, 8)))
    assert "'y' FLOAT32 [4, 2, 5, 6]" in succeeded(command("run", "m.onnx", "--input", "x.npy"))
    assert "on 4 calibration samples" in succeeded(command("quantize", "m.onnx", "q.tflite", "--data", "x.npy"))
    assert shapes(tmp_path / "q.tflite")[NAME] == [-1, 3, -1, -1]


def test_only_nhwc_io_changes_the_layout_of_the_edges(command, tmp_path):
    succeeded(command("convert", "m.onnx", "first.tflite", "--input-shape", "1,3,5,6"))
    succeeded(command("convert", "m.onnx", "last.tflite", "--input-shape", "1,3,5,6", "--nhwc-io"))
    assert shapes(tmp_path / "first.tflite") == {NAME: [1, 3, 5, 6], "y": [1, 2, 3, 4]}
    assert shapes(tmp_path / "last.tflite") == {NAME: [1, 5, 6, 3], "y": [1, 3, 4, 2]}
    assert operators((tmp_path / "last.tflite").read_bytes()) == ["CONV_2D"]
    succeeded(command("compare", "m.pb", "last.tflite"))


def test_the_tensorflow_stage_cuts_sizes_and_optimises(build, tmp_path):
    keys = {"input_path": "m.pb", "output_path": "m.tflite", "converter_version": "v1", "model_format": "graph_def"}
    succeeded(build({"one-import-tf": {"input_shapes": "2,5,6,3", "input_arrays": "x", **keys}}))
    assert operators((tmp_path / "m.tflite").read_bytes()) == ["CONV_2D"]
    assert shapes(tmp_path / "m.tflite") == {"x": [2, 5, 6, 3], "y": [2, 3, 4, 2]}
    stage = {"one-import-tf": {"input_arrays": "x", "input_shapes": "2,5,6,3", "output_arrays": "y, c", **keys}}
    succeeded(build(stage, "--input-shape", "x=7,5,6,3"))
    assert list(shapes(tmp_path / "m.tflite").items()) == [
        ("x", [7, 5, 6, 3]),
        *((name, [7, 3, 4, 2]) for name in "yc"),
    ]


def test_the_onnx_stage_takes_one_s_keys(build, command):
    keys = {"input_path": "m.onnx", "output_path": "m.circle", "keep_io_order": True, "save_intermediate": True}
    succeeded(build({"one-import-onnx": {**keys, "input_arrays": NAME, "output_arrays": "y"}}))
    succeeded(command("compare", "m.pb", "m.circle"))
    assert_error(build({"one-import-onnx": {**keys, "output_arrays": "z"}}), "there is no output 'z'")


def test_an_lstm_is_unrolled_on_request(build, command, tmp_path):
    weights = [onnx.numpy_helper.from_array(RNG.normal(size=(1, 8, 2)).astype(np.float32), name) for name in "wr"]
    x, y = (helper.make_tensor_value_info(*edge) for edge in [("x", 1, ["steps", 1, 2]), ("y", 1, None)])
    graph = helper.make_graph([helper.make_node("LSTM", ["x", "w", "r"], ["y"], hidden_size=2)], "m", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), tmp_path / "lstm.onnx")
    keys = {"input_path": "lstm.onnx", "output_path": "m.tflite"}
    assert_error(build({"one-import-onnx": {**keys, "unroll_lstm": True}}), "number of steps is open")
    for unroll in False, True:
        succeeded(build({"one-import-onnx": {**keys, "unroll_lstm": unroll, "input_shapes": "20,1,2"}}))
        assert ("WHILE" in operators((tmp_path / "m.tflite").read_bytes())) != unroll
    succeeded(command("compare", "lstm.onnx", "m.tflite"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input_arrays": "x", "input_shapes": "1,2:3"}, "input_shapes: it has 2 shapes, but input_arrays has 1"),
        ({"input_shapes": "1;2"}, "'1;2' is not a list of sizes"),
        ({"model_format": "keras_model"}, "model.export("),
        ({"unroll_rnn": True}, "has no option 'unroll_rnn'"),
    ],
)
def test_bad_keys_of_an_import_stage_are_named(build, keys, message):
    assert_error(build({"one-import-tf": {"input_path": "m.pb", "output_path": "m.circle", **keys}}), message)


def add_coded_matrix(graph, name, rows, columns, as_stored):
    """Adds weights with their binary code, in two clusters of two and three bits. Returns them, [rows, columns]."""
    sizes, bits = [2, rows - 2], [2, 3]
    row_of_plane = np.repeat(np.arange(rows), np.repeat(bits, sizes))
    alpha = RNG.uniform(0.1, 1, len(row_of_plane)).astype(np.float32)
    signs = RNG.integers(0, 2, (len(row_of_plane), columns))
    matrix = np.zeros((rows, columns), np.float32)
    np.add.at(matrix, row_of_plane, alpha[:, None] * np.float32(2 * signs - 1))
    code = np.packbits(np.pad(signs, [(0, 0), (0, -columns % 32)]), axis=1, bitorder="little").view(np.int32)
    graph.constant(matrix if as_stored else matrix.T, name)
    parts = {"do_w_x": as_stored, "alpha": alpha, "packed_binary_code": code, "number_of_clusters": 2}
    for part, values in {**parts, "size_of_clusters": sizes, "qbits_of_clusters": bits}.items():
        graph.constant(values, f"{name}/bcqinfo_{part}")
    return matrix


def test_a_binary_coded_graph_becomes_bcq_operators(build, command, tmp_path):
    graph = Graph()
    table, weights = add_coded_matrix(graph, "table", 9, 40, True), add_coded_matrix(graph, "dense", 6, 40, False)
    bias, ids = RNG.normal(size=6).astype(np.float32), np.int32([8, 0, 3])
    rows = graph.op("GatherV2", graph.op("Identity", "table"), graph.input("ids", [3], np.int32), 0)
    graph.op("Relu", graph.op("BiasAdd", graph.op("MatMul", rows, graph.op("Identity", "dense")), bias), name="y")
    write(tmp_path / "bcq.pb", graph.finish())
    imported = {"input_path": "bcq.pb", "output_path": "bcq.circle", "input_arrays": "ids", "output_arrays": "y"}
    optimised = {"input_path": "bcq.circle", "output_path": "fused.circle", "fuse_bcq": True}
    succeeded(build({"one-import-bcq": imported, "one-optimize": optimised}))

    metadata, *others = run(litert((tmp_path / "bcq.circle").read_bytes().replace(b"CIR0", b"TFL3", 1)), [ids])
    assert (list(metadata), len(others)) == ([-1_999_999_973, 1, 1, 7, 1_999_999_973], 1 + 2 * 7)
    counts = json.loads(succeeded(command("inspect", "fused.circle", "--json")))["totals"]["operator_counts"]
    assert {"BCQ_FULLY_CONNECTED", "BCQ_GATHER"} <= set(counts)
    assert not {"FULLY_CONNECTED", "GATHER"} & set(counts)
    assert_agree(
        run_hone((tmp_path / "fused.circle").read_bytes(), [ids]), [np.maximum(table[ids] @ weights.T + bias, 0)]
    )
