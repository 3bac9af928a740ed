"""Frozen graphs and SavedModels: their structure, their cuts, and what is refused."""

import json
import math
import zipfile

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded, write
from graph_defs import Graph, Raw, field, shape_message, write_checkpoint, write_saved_model
from nets import operators
from oracles import MODEL_TOLERANCE, assert_agree, litert, run, run_hone, run_in_turn

RNG = np.random.default_rng(0)
X, W, B = (RNG.normal(size=shape).astype(np.float32) for shape in [(3, 4), (4, 4), (4,)])


@pytest.fixture
def attempt(hone_cli, tmp_path):
    def convert(model, *flags):
        if isinstance(model, Graph):
            model = write(tmp_path / "m.pb", model.finish())
        return hone_cli("convert", model, tmp_path / "m.tflite", *flags)

    return convert


@pytest.fixture
def imported(attempt, tmp_path):
    def convert(model, *flags):
        succeeded(attempt(model, *flags))
        return (tmp_path / "m.tflite").read_bytes()

    return convert


def assert_gives(content, inputs, expected, tolerance=MODEL_TOLERANCE):
    """In Hone and in LiteRT, with open axes resized to the inputs."""
    for interpreter in hone.Interpreter(model_content=content), litert(content, "builtin"):
        for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.resize_tensor_input(details["index"], np.shape(values), strict=True)
        assert_agree(run(interpreter, inputs), expected, tolerance)


def edges(content):
    interpreter = litert(content)
    inputs = {entry["name"]: list(entry["shape_signature"]) for entry in interpreter.get_input_details()}
    return list(inputs.items()), [entry["name"] for entry in interpreter.get_output_details()]


def two_inputs():
    graph = Graph()
    z, a = graph.input("z", [None, 4]), graph.input("scope/a", [None, 4])
    hidden = graph.op("Relu", graph.op("MatMul", graph.op("Sub", a, z), W, name="product"), name="hidden")
    graph.op("Split", 1, hidden, name="halves", num_split=2)
    graph.op("Neg", "halves:1", "^" + graph.op("Assert", graph.op("Unknown", z)), name="y")
    graph.op("Abs", hidden, name="b")
    return graph


def test_edges_keep_their_names_order_and_open_sizes(imported):
    content, hidden = imported(two_inputs()), np.maximum(X @ W, 0)
    assert edges(content) == ([("z", [-1, 4]), ("scope/a", [-1, 4])], ["y", "b"])
    assert_gives(content, [X, 2 * X], [-hidden[:, 2:], hidden])


def test_a_graph_is_cut_anywhere_whatever_the_order_of_its_nodes(imported):
    graph = two_inputs()
    graph.nodes.reverse()
    content = imported(graph, "--inputs", "product:0", "--outputs", "halves:1,hidden", "--input-shape", "product=3,4")
    assert edges(content) == ([("product:0", [3, 4])], ["halves:1", "hidden"])
    assert_gives(content, [X], [np.maximum(X[:, 2:], 0), np.maximum(X, 0)])


def test_what_is_unsupported_can_be_cut_off(imported, attempt):
    graph = Graph()
    graph.op("Neg", graph.op("Cast", graph.op("DecodeJpeg", graph.constant("file")), name="x", DstT=np.float32))
    assert_error(attempt(graph, "--inputs", "x"), "input 'x': its shape is not known", "--input-shape")
    assert_gives(imported(graph, "--inputs", "x", "--input-shape", "3,4"), [X], [-X])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--outputs", "nothing"], "output 'nothing': there is no node"),
        (["--outputs", "halves:2"], "it has no output 2"),
        (["--inputs", "z"], "'scope/a' (Placeholder): the outputs need it"),
        (["--input-shape", "hidden=1,4"], "'hidden' has a shape, but is no input"),
        (["--input-shape", "1,4"], "needs its input's name"),
        (["--input-shape", "z=1,x"], "'1,x' is not a list of sizes"),
    ],
)
def test_bad_cuts_are_refused(attempt, flags, message):
    assert_error(attempt(two_inputs(), *flags), message)


def test_one_error_lists_every_unsupported_node(attempt):
    graph = Graph()
    inner = graph.function(["x"], lambda f, x: [f.op("Lgamma", x, name="inner")])
    first = graph.op("Cholesky", graph.input("x", [4, 4]), name="first")
    graph.op("Cholesky", graph.op("Neg", graph.op("PartitionedCall", first, f=inner)), name="last")
    result = attempt(graph)
    assert_error(result, "m.pb", "'first', 'last' (Cholesky)", "'inner' (Lgamma)")
    assert "Neg" not in result.stderr


def test_gelu_as_keras_writes_it_is_one_operator(imported):
    graph = Graph()
    x = graph.input("x", [None, 4])
    graph.op("Mul", graph.op("Mul", 0.5, x), graph.op("Erfc", graph.op("Mul", graph.op("Neg", x), 0.5**0.5)))
    content = imported(graph)
    assert operators(content) == ["GELU"]
    assert_gives(content, [X], [np.float32(X / 2 * np.vectorize(math.erfc)(-X * 0.5**0.5))])


def test_a_constant_may_list_fewer_values_than_it_has(imported):
    graph = Graph()
    tensor = field(1, 1) + field(2, shape_message([4])) + field(5, [1.0, 2.0])
    graph.op("Mul", graph.input("x", [3, 4]), graph.op("Const", value=Raw(field(8, tensor))))
    assert_gives(imported(graph), [X], [X * np.float32([1, 2, 2, 2])])


def test_a_deep_graph_needs_no_deep_stack(imported):
    graph = Graph()
    x = graph.input("x", [3, 4])
    for _ in range(100_000):
        x = graph.op("Identity", x)
    graph.op("Neg", x)
    assert operators(imported(graph)) == ["NEG"]


def test_branches_are_taken_in_the_run(imported):
    graph = Graph()
    branches = [graph.function(["x"], lambda f, x, op=op: [f.op(op, x)]) for op in ("Neg", "Abs", "Square")]
    x, n = graph.input("x", [None, 4]), graph.input("n", [], np.int32)
    graph.op("StatelessIf", n, x, then_branch=branches[0], else_branch=branches[1])
    graph.op("StatelessCase", n, x, branches=branches)
    content = imported(graph)
    for index, expected in [(0, [abs(X), -X]), (1, [-X, abs(X)]), (-5, [-X, X * X])]:
        assert_gives(content, [X, np.int32(index)], expected)


def test_a_switch_on_a_constant_leaves_one_side(imported):
    graph = Graph()
    training = graph.op("PlaceholderWithDefault", False, name="training")
    graph.op("Switch", graph.input("x", [3, 4]), training, name="x_sides")
    graph.op("Switch", training, training, name="sides")
    in_training = graph.op("Unknown", "^" + graph.op("Identity", "sides:1"))
    graph.op("Merge", in_training, graph.op("Neg", "x_sides:0"))
    assert_gives(imported(graph), [X], [-X])


def recurrence(x):
    states = [np.zeros_like(x[0])]
    for item in x:
        states.append(np.tanh(states[-1] @ W + item))
    return np.stack(states[1:])


def recurrent_step(graph, step, state, results, items, weights):
    item = graph.op("TensorListGetItem", items, step, [-1, 4], element_dtype=np.float32)
    state = graph.op("Tanh", graph.op("AddV2", graph.op("MatMul", state, weights), item))
    return graph.op("AddV2", step, 1), state, graph.op("TensorListSetItem", results, step, state)


def recurrent_start(graph):
    """The values that change, those that do not, and the number of steps."""
    x = graph.input("x", [None, None, 4])
    count = graph.op("StridedSlice", graph.op("Shape", x), [0], [1], [1], shrink_axis_mask=1)
    state = graph.op("ZerosLike", graph.op("GatherV2", x, 0, 0))
    changing = [graph.constant(0), state, graph.op("TensorListReserve", -1, count)]
    return changing, [graph.op("TensorListFromTensor", x, -1), graph.constant(W)], count


def test_a_loop_over_lists_runs_for_any_length_and_batch(imported):
    graph = Graph()
    changing, fixed, count = recurrent_start(graph)
    names = ["step", "state", "results", "items", "weights", "count"]
    body = graph.function(names, lambda f, *values: [*recurrent_step(f, *values[:5]), *values[3:]])
    condition = graph.function(names, lambda f, *values: [f.op("Less", values[0], values[5])])
    graph.op("While", *changing, *fixed, count, name="loop", cond=condition, body=body)
    graph.op("TensorListStack", "loop:2", -1, element_dtype=np.float32)
    x = RNG.normal(size=(5, 2, 4)).astype(np.float32)
    assert_gives(imported(graph), [x], [recurrence(x)])


def test_a_loop_of_tensorflow_1_becomes_a_while(imported):
    graph = Graph()
    x = graph.input("x", [None, 2, 4])
    count = graph.op("StridedSlice", graph.op("Shape", x), [0], [1], [1], shrink_axis_mask=1)
    steps = graph.op("Range", 0, count, 1)
    source, target = graph.op("TensorArrayV3", count), graph.op("TensorArrayV3", count)
    filled = graph.op("TensorArrayScatterV3", source, steps, x, f"{source}:1")
    limit, items, results, weights = (
        graph.op("Enter", edge, frame_name="loop", is_constant=True) for edge in (count, filled, target, W)
    )
    for n, start in enumerate([0, np.zeros((2, 4), np.float32), f"{target}:1"]):
        graph.op("Merge", graph.op("Enter", start, frame_name="loop"), f"next{n}", name=f"merge{n}")
        graph.op("Exit", graph.op("Switch", f"merge{n}", "more", name=f"gate{n}"), name=f"exit{n}")
    graph.op("LoopCond", graph.op("Less", "merge0", limit), name="more")
    step = graph.op("Identity", "gate0:1")
    item = graph.op("TensorArrayReadV3", items, step, items)
    state = graph.op("Tanh", graph.op("Add", graph.op("MatMul", "gate1:1", weights), item))
    one = graph.op("Const", "^" + step, value=np.array(1, np.int32))
    written = graph.op("TensorArrayWriteV3", results, step, state, "gate2:1")
    for n, value in enumerate([graph.op("Add", step, one), state, written]):
        graph.op("NextIteration", value, name=f"next{n}")
    graph.op("TensorArrayGatherV3", target, steps, "exit2")
    x = RNG.normal(size=(5, 2, 4)).astype(np.float32)
    assert_gives(imported(graph), [x], [recurrence(x)])


def saved_model(folder, updates=False):
    """As TensorFlow 2 writes one, with the weights in two slices."""
    graph = Graph()
    handles = [graph.op("VarHandleOp", name=name, shared_name="shared") for name in "wb"]

    def restore(f, *variables):
        f.op("RestoreV2", ["file"], ["layer/w", "layer/b"], ["", ""], name="read")
        for index, handle in enumerate(variables):
            f.op("AssignVariableOp", handle, f.op("Identity", f"read:tensors:{index}"))
        return []

    def layer(f, x, w, b):
        first = ["^update"] if updates and f.op("AssignAddVariableOp", b, B, name="update") else []
        y = f.op("BiasAdd", f.op("MatMul", x, f.op("ReadVariableOp", w)), f.op("ReadVariableOp", b, *first))
        f.op("TopKV2", y, 1, name="best")
        return [y, "best:indices:0"]

    graph.op("StatefulPartitionedCall", *handles, name="restore", f=graph.function(["w", "b"], restore))
    layer, signatures = graph.function(["x", "w", "b"], layer), {}
    for key in "serve", "serving_default":
        x = graph.input(f"{key}_x", [None, 4])
        call = graph.op("StatefulPartitionedCall", x, *handles, f=layer)
        signatures[key] = {"x": (x, [None, 4], np.float32)}, {"best": f"{call}:1", "scores": f"{call}:0"}
    row = graph.input("row", [], np.int32)
    signatures["look_up"] = {"row": (row, [], np.int32)}, {"weights": graph.op("ResourceGather", "w", row)}
    signatures["classify"] = {"examples": (graph.input("text", [], object), [], object)}, {"same": "text"}
    write_checkpoint(folder / "variables", {"layer/w": [W[:, :1], W[:, 1:]], "layer/b": B})
    return write_saved_model(folder, graph, signatures, "restore")


def test_each_signature_of_a_saved_model_runs_with_its_variables(attempt, hone_cli, tmp_path):
    folder = saved_model(tmp_path / "saved")
    result = attempt(folder)
    succeeded(result)
    assert "left out signature 'classify': input 'examples': strings are not supported" in result.stderr
    content, scores = (tmp_path / "m.tflite").read_bytes(), X @ W + B
    assert edges(content) == ([("x", [-1, 4])], ["scores", "best"])
    assert_gives(content, [X], [scores, np.int32(scores.argmax(1)[:, None])])
    interpreter = litert(content)
    np.testing.assert_array_equal(interpreter.get_signature_runner("look_up")(row=np.array(2, "i4"))["weights"], W[2])

    report = json.loads(succeeded(hone_cli("inspect", folder / "saved_model.pb", "--json", "--input-shape", "x=5,4")))
    graphs = {signature["key"]: signature["subgraph"] for signature in report["signatures"]}
    assert graphs == {"serving_default": 0, "serve": 0, "look_up": 1}
    main = report["subgraphs"][0]
    assert main["tensors"][main["inputs"][0]]["shape_signature"] == [5, 4]


def test_the_variables_of_tensorflow_1_may_be_parts_of_one(imported, tmp_path):
    graph = Graph()
    graph.op("RestoreV2", ["file"], ["w", "w"], ["4 4 0,1:-", "4 4 1,3:-"], name="read")
    parts = [graph.op("VariableV2") for _ in range(2)]
    graph.op("NoOp", *("^" + graph.op("Assign", part, f"read:{n}") for n, part in enumerate(parts)), name="restore")
    y = graph.op("MatMul", graph.input("x", [3, 4]), graph.op("ConcatV2", *parts[::-1], 0))
    write_checkpoint(tmp_path / "saved/variables", {"w": W})
    signature = {"x": ("x", [3, 4], np.float32)}, {"y": y}
    content = imported(write_saved_model(tmp_path / "saved", graph, {"predict": signature}, "restore"))
    assert_gives(content, [X], [X @ np.roll(W, -1, 0)])


def test_a_variable_that_the_model_writes_is_state(imported, tmp_path):
    content = imported(saved_model(tmp_path / "saved", updates=True), "--input-shape", "x=3,4")
    for interpreter in hone.Interpreter(model_content=content), litert(content, "builtin"):
        scores = run_in_turn(interpreter, [[X]] * 3)[::2]
        assert_agree(scores, [X @ W + B * times for times in (2, 3, 4)])


def test_a_hash_table_is_searched_by_whole_64_bit_keys(imported, tmp_path):
    graph, keys = Graph(), np.int64([2**40 + 1, -7, 2**40, 3])
    table = graph.op("HashTableV2", shared_name="words")
    graph.op("LookupTableImportV2", table, keys, np.int64([10, 11, 12, 13]), name="fill")
    y = graph.op("LookupTableFindV2", table, graph.input("x", [None], np.int64), np.int64(-1))
    (tmp_path / "saved").mkdir()
    signatures = {"find": ({"x": ("x", [None], np.int64)}, {"y": y}), "__saved_model_init_op": ({}, {"op": "fill"})}
    content = imported(write_saved_model(tmp_path / "saved", graph, signatures, ""))
    assert_gives(content, [np.int64([3, 2**40, 1, 2**40 + 1, -7])], [np.int64([13, 12, -1, 10, 11])])


def test_damaged_checkpoints_are_refused(attempt, tmp_path):
    folder = saved_model(tmp_path / "saved")
    for path in sorted((folder / "variables").iterdir()):
        content = path.read_bytes()
        for damaged in content[:-1], content[:5] + bytes([content[5] ^ 1]) + content[6:]:
            write(path, damaged)
            assert_error(attempt(folder), path.name, "damaged")
        path.unlink()
        assert_error(attempt(folder), path.name)
        write(path, content)


def test_damaged_graphs_give_an_error_or_a_model(attempt, tmp_path):
    rng = np.random.default_rng(0)
    for path in write(tmp_path / "m.pb", two_inputs().finish()), saved_model(tmp_path / "saved") / "saved_model.pb":
        content = path.read_bytes()
        for _ in range(60):
            damaged = bytearray(content)
            damaged[rng.integers(len(content))] = rng.integers(256)
            assert attempt(write(path, damaged)).returncode in (0, 1)


def test_graphs_that_would_never_end_are_refused(attempt):
    graph = Graph()
    graph.op("Neg", graph.op("Abs", graph.op("Neg", "again", name="round"), name="again"))
    assert_error(attempt(graph), "depends on itself")

    graph = Graph()
    endless = graph.function(["x"], lambda f, x: [f.op("PartitionedCall", x, f=f)])
    graph.op("PartitionedCall", graph.input("x", [1]), f=endless)
    assert_error(attempt(graph), "call each other")

    graph = Graph()
    level = graph.function(["x"], lambda _, x: [x])
    for _ in range(50):
        call = {"f": level}
        level = graph.function(
            ["x"], lambda f, x, call=call: [f.op("PartitionedCall", f.op("PartitionedCall", x, **call), **call)]
        )
    graph.op("PartitionedCall", graph.input("x", [1]), f=level)
    assert_error(attempt(graph), "too many nodes")


def test_other_forms_are_told_how_to_export(attempt, tmp_path):
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", "{}")
    assert_error(attempt(tmp_path / "m.keras"), "m.keras", ".export(")
    assert_error(attempt(write(tmp_path / "m.h5", b"\x89HDF\r\n\x1a\n")), "m.h5", ".export(")
    assert_error(attempt(write(tmp_path / "m.pbtxt", b'node {\n  name: "x"\n  op: "Const"\n}')), "as_text=False")


@pytest.mark.parametrize("form", [".pb", "_saved_model"])
@pytest.mark.parametrize("network", ["mobilenet_v1_128", "inception_v3_299"])
def test_the_zoo_agrees_with_tensorflow(imported, zoo, network, form):
    if not (zoo / f"{network}.npz").exists():
        pytest.skip(f"{zoo} has no TensorFlow models; run scripts/make-zoo again")
    recorded = np.load(zoo / f"{network}.npz")
    content = imported(zoo / f"{network}{form}", "--no-check")
    assert_agree(run_hone(content, [recorded["input"]]), [recorded["output"]], MODEL_TOLERANCE)
    assert_agree(run(litert(content, "xnnpack"), [recorded["input"]]), [recorded["output"]], MODEL_TOLERANCE)
    assert not {"MUL", "ADD", "TRANSPOSE", "RELU", "RELU6"} & set(operators(content))


def test_basic_pitch_agrees_with_tensorflow_s_own_conversion(imported, shared):
    content = imported(shared / "models/tf/basic_pitch")
    theirs = litert((shared / "models/tflite/basic_pitch_f32.tflite").read_bytes(), "builtin").get_signature_runner()
    x = np.random.default_rng(0).normal(size=(1, 43844, 1)).astype(np.float32)
    expected = theirs(input_2=x)
    assert_gives(content, [x], [expected[name] for name in edges(content)[1]])


def test_a_saved_model_is_compared_by_the_names_that_other_converters_give(hone_cli, shared):
    succeeded(hone_cli("compare", shared / "models/onnx/basic_pitch.onnx", shared / "models/tf/basic_pitch"))


def test_keywords_gives_what_tensorflow_2_22_did(imported, shared):
    x = np.random.default_rng(0).uniform(-1, 1, (1, 49, 10, 1)).astype(np.float32)
    expected = [0.033285, 0.066363, 0.026980, 0.011738, 0.034373, 0.087376]
    expected += [0.036152, 0.021422, 0.032700, 0.012365, 0.002989, 0.634257]
    assert_gives(imported(shared / "models/tf/keywords"), [x], [np.float32([expected])])


@pytest.mark.parametrize("form", ["narrow", "by channel", "batch norm", "asymmetric"])
def test_fake_quantised_weights_keep_their_integers(hone_cli, tmp_path, form):
    rng, graph = np.random.default_rng(0), Graph()
    # They do not reach the ends of their range, so new scales would differ.
    integers = rng.integers(-60 if form == "asymmetric" else -100, 101, (3, 3, 4, 6))
    steps = np.float32(rng.uniform(0.005, 0.02, 6) if form == "by channel" else 0.01)
    low, high = (-70, 185) if form == "asymmetric" else (-127, 127)
    operator = "FakeQuantWithMinMaxVars" + ("PerChannel" if form == "by channel" else "")
    trained = (integers + rng.uniform(-0.4, 0.4, integers.shape)) * steps
    weights = graph.op(operator, np.float32(trained), low * steps, high * steps, narrow_range=form != "asymmetric")
    x = graph.op("FakeQuantWithMinMaxArgs", graph.input("x", [1, 5, 5, 4]), min=-1.0, max=1.0)
    y = graph.op("Conv2D", x, weights, strides=[1, 1, 1, 1], padding="VALID")
    factors = np.float32(rng.uniform(0.5, 2, 6) if form == "batch norm" else 1)
    graph.op("FakeQuantWithMinMaxArgs", graph.op("Mul", y, factors), min=-8.0, max=8.0)
    flags = ["--type=uint8"] if form == "asymmetric" else []
    succeeded(hone_cli("quantize", write(tmp_path / "m.pb", graph.finish()), tmp_path / "q.tflite", *flags))
    interpreter = litert((tmp_path / "q.tflite").read_bytes())
    (stored,) = (tensor for tensor in interpreter.get_tensor_details() if tuple(tensor["shape"]) == (6, 3, 3, 4))
    grid = stored["quantization_parameters"]
    np.testing.assert_allclose(grid["scales"], steps * factors, rtol=1e-5)
    actual = interpreter.get_tensor(stored["index"]).astype(int) - grid["zero_points"][0]
    np.testing.assert_array_equal(actual, np.moveaxis(integers, 3, 0))
