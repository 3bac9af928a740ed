"""ONE's commands that make models: their flags, their groups of options, and onecc's configs and workflows."""

import json
import os
import re

import numpy as np
import pytest

from commands import assert_error, config_text, succeeded, write
from graph_defs import Graph
from nets import Net, operators, parse
from onnx_nets import OnnxNet
from oracles import assert_agree, cosine, litert, run, run_hone, run_onert_package, run_real
from test_tensorflow import B, W, saved_model

X = np.float32([[1, -2, 3, -4]])
UNFUSED = ["FULLY_CONNECTED", "ADD", "RELU"]


@pytest.fixture(autouse=True)
def models(tmp_path):
    """One function as m.tflite, m.pb and m.onnx, with samples for it."""
    weights, shift = np.float32([[1, 0, 2, 0], [0, 1, 0, 1]]), np.float32([1, 2])
    net = Net()
    y = net.binary("ADD", net.dense(net.input([1, 4], name="x"), weights, [0, 0]), net.constant(shift))
    write(tmp_path / "m.tflite", net.finish(net.op("RELU", [y], name="y")))
    graph = Graph()
    graph.op("Relu", graph.op("AddV2", graph.op("MatMul", graph.input("x", [None, 4]), weights.T), shift), name="y")
    write(tmp_path / "m.pb", graph.finish())
    net = OnnxNet()
    write(
        tmp_path / "m.onnx",
        net.model(net.Relu(net.Gemm(net.input("x", ["n", 4]), weights.T, shift))).SerializeToString(),
    )
    np.save(tmp_path / "samples.npy", np.float32([X[0], -X[0]]))


def paths(source, target, **keys):
    return {"input_path": source, "output_path": target, **keys}


def test_every_command_is_installed_and_has_an_example_and_a_version(one, one_prefix):
    listed = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", succeeded(one("onecc --help")).split("Commands:")[1], re.M)
    names = {"onecc", "one-build", "one-import"} | {"one-" + words.replace(" ", "-") for words in listed}
    assert names == {path.name for path in one_prefix.glob("bin/one*")}
    for name in names:
        assert f"Example:\n  {name} " in succeeded(one(f"{name} -h"))
        assert succeeded(one(f"{name} -v")).startswith(f"{name} (hone ")


@pytest.mark.parametrize(
    "line",
    [
        "one-import-tflite -i m.tflite -o out.circle -V",
        "one-import tflite --input_path=m.tflite --output_path wrong.circle --output_path out.circle",
        "one-import tf -i m.pb -o out.circle -I x -s 1,4 -O y --v2 --graph_def",
        "onecc import bcq -i m.pb -o out.circle --input_arrays x --input_shapes 1,4 --output_arrays y --v1",
        "onecc import onnx -i m.onnx -o out.circle --dynamic_batch_to_single_batch --save_intermediate",
        "one-import -C tf.cfg tf",
        "one-import tf -C tf.cfg",
        "one-build -C tf.cfg",
        "hone onecc --config tf.cfg",
        "one-import-tflite -C tf.cfg -S other",
        "one-import-tflite -i ~/m.tflite -o ~/out.circle",
    ],
)
def test_the_ways_to_import(one, tmp_path, line):
    keys = paths("m.pb # a comment", "out.circle ;another", input_arrays="x", input_shapes="1,4", output_arrays="y")
    other = {"other": paths("m.tflite", "out.circle")} if "-S" in line else {}
    (tmp_path / "tf.cfg").write_text(config_text({"one-import-tf": keys | {"converter_version": "v2"}}, **other))
    succeeded(one(line, env=os.environ | {"HOME": str(tmp_path)}))
    content = (tmp_path / "out.circle").read_bytes()
    assert content[4:8] == b"CIR0" and parse(content).subgraphs[0].tensors[0].shapeSignature is None
    assert run_hone(content, [X])[0].tolist() == [[8, 0]]
    assert not (tmp_path / "wrong.circle").exists()


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("tf", paths("m.pb", "out.circle", input_shapes="1,4", v2=True, save_intermediate=True)),
        ("bcq", paths("m.pb", "out.circle", input_arrays="x", output_arrays="y")),
        ("onnx", paths("m.onnx", "out.circle", save_intermediate=True)),
    ],
)
def test_a_command_needs_only_its_section_and_writes_only_its_output(one, tmp_path, kind, keys):
    (tmp_path / "c.cfg").write_text(config_text({}, **{f"one-import-{kind}": keys}).removeprefix("[onecc]"))
    before = set(tmp_path.iterdir())
    succeeded(one(f"onecc import {kind} -C c.cfg"))
    assert set(tmp_path.iterdir()) - before == {tmp_path / "out.circle"}
    assert run_hone((tmp_path / "out.circle").read_bytes(), [X])[0].tolist() == [[8, 0]]


def test_a_config_imports_a_saved_model_without_naming_its_edges(one, tmp_path):
    keys = paths(saved_model(tmp_path / "saved"), "out.tflite", model_format="saved_model")
    (tmp_path / "c.cfg").write_text(config_text({"one-import-tf": keys}))
    succeeded(one("one-import tf -C c.cfg"))
    assert_agree(run_hone((tmp_path / "out.tflite").read_bytes(), [X])[:1], [X @ W + B])


def test_a_flag_counts_for_more_than_the_config(one, tmp_path):
    keys = paths("m.tflite", "a.circle", fuse_add_with_fully_connected=True, fuse_activation_function=False)
    (tmp_path / "c.cfg").write_text(config_text({"one-optimize": keys}))
    succeeded(one("one-optimize -C c.cfg -o b.circle --fuse_activation_function"))
    assert operators((tmp_path / "b.circle").read_bytes()) == ["FULLY_CONNECTED"]
    assert not (tmp_path / "a.circle").exists()


@pytest.mark.parametrize(
    ("line", "switches", "keys", "expected"),
    [
        ("onecc -C c.cfg", "", {}, UNFUSED),
        ("onecc -C c.cfg", "", {"O1": True, "fuse_activation_function": False}, ["FULLY_CONNECTED", "RELU"]),
        ("onecc -C c.cfg -O1", "", {}, ["FULLY_CONNECTED"]),
        ("one-optimize -C c.cfg -O1", "", {}, ["FULLY_CONNECTED"]),
        ("onecc optimize -C c.cfg --O1", "", {}, ["FULLY_CONNECTED"]),
        ("onecc -C c.cfg", "include=O1", {"fuse_activation_function": "off"}, ["FULLY_CONNECTED", "RELU"]),
        ("onecc -C c.cfg", "include=O1", {"O1": False}, UNFUSED),
        ("one-build -C c.cfg -OMY_RELU", "", {}, ["FULLY_CONNECTED", "ADD"]),
        ("one-build -C c.cfg -OMY_RELU", "", {"fuse_activation_function": False}, UNFUSED),
        ("onecc -C c.cfg", "include=OMY_RELU  OMY_ADD", {}, ["FULLY_CONNECTED"]),
    ],
)
def test_groups_set_what_the_section_does_not(one, one_prefix, tmp_path, line, switches, keys, expected):
    (one_prefix / "optimization").mkdir(exist_ok=True)
    for name, option in {"OMY_RELU": "fuse_activation_function", "OMY_ADD": "fuse_add_with_fully_connected"}.items():
        (one_prefix / f"optimization/{name}.cfg").write_text(f"[one-optimize]\n{option}=True\n")
    (tmp_path / "c.cfg").write_text(config_text({"one-optimize": paths("m.tflite", "o.circle", **keys)}, switches))
    succeeded(one(line))
    assert operators((tmp_path / "o.circle").read_bytes()) == expected


@pytest.mark.parametrize(
    ("word", "is_on"), [("Yes", True), ("1", True), ("no", False), ("off", False), ("FALSE", False)]
)
def test_a_word_means_the_same_for_a_stage_a_pass_and_profiling(one, tmp_path, word, is_on):
    keys = paths("m.tflite", "o.circle", fuse_activation_function=word, generate_profile_data=word)
    sections = {"one-pack": paths("o.circle", "packages")}
    (tmp_path / "c.cfg").write_text(config_text({"one-optimize": keys}, f"one-pack={word}", **sections))
    succeeded(one("onecc -C c.cfg"))
    content = (tmp_path / "o.circle").read_bytes()
    assert [(tmp_path / "packages").exists(), "RELU" not in operators(content), b"ONE_op_table" in content] == [
        is_on
    ] * 3


def test_the_flags_of_one_quantize_are_its_keys(one, tmp_path):
    keys = {"input_data": "samples.npy", "quantized_dtype": "int16", "output_type": "float32", "max_percentile": 90}
    (tmp_path / "c.cfg").write_text(config_text({"one-quantize": paths("m.tflite", "a.circle", **keys)}))
    succeeded(one("onecc -C c.cfg"))
    flags = "-d samples.npy -f npy --quantized_dtype int16 --output_type float32 --max_percentile 90 --TF-style_maxpool"
    report = one(
        f"onecc quantize -i m.tflite -o b.circle {flags} --evaluate_result --test_data samples.npy --print_mae"
    )
    assert "MAE" in succeeded(report)
    assert (tmp_path / "a.circle").read_bytes() == (tmp_path / "b.circle").read_bytes()


def test_the_flags_that_force_scales_may_be_repeated(one, tmp_path):
    succeeded(one("one-quantize -i m.tflite -o q.circle --quantized_dtype int8"))
    tensors = "--tensor_name x --scale 0.5 --zero_point -3 --tensor_name y --scale 2 --zero_point 7"
    succeeded(one(f"one-quantize -i q.circle -o forced.circle --force_quantparam {tensors}"))
    found = {t.name: t.quantization for t in parse((tmp_path / "forced.circle").read_bytes()).subgraphs[0].tensors}
    assert [(found[name].scale[0], found[name].zeroPoint[0]) for name in (b"x", b"y")] == [(0.5, -3), (2, 7)]


def test_each_input_and_output_may_have_its_own_type(one, tmp_path):
    net = Net()
    a, b = net.input([1, 4]), net.input([1, 4])
    source = write(tmp_path / "two.tflite", net.finish(net.binary("ADD", a, b), net.binary("SUB", a, b))).read_bytes()
    line = "one-quantize -i two.tflite -o q.tflite --quantized_dtype int8 --output_type float32,int8 --input_type"
    assert "uint8,int16 inputs" in succeeded(one(line, "uint8, int16"))
    interpreter = litert((tmp_path / "q.tflite").read_bytes())
    edges = interpreter.get_input_details() + interpreter.get_output_details()
    assert [details["dtype"] for details in edges] == [np.uint8, np.int16, np.float32, np.int8]
    inputs = [np.float32([[0.5, 0.1, 0.3, 0.2]]), np.float32([[0.1, 0.4, 0.2, 0.1]])]
    assert min(map(cosine, run_real(interpreter, inputs), run(litert(source), inputs))) > 0.99
    assert_error(one(line, "uint8,int16,int8"), "input_type has 3 types, but the model has 2 inputs")


def test_one_resize(one, tmp_path):
    (tmp_path / "c.cfg").write_text(config_text({"one-resize": paths("m.tflite", "r.tflite", input_shapes="[2, 4]")}))
    succeeded(one("onecc -C c.cfg"))
    assert run(litert((tmp_path / "r.tflite").read_bytes()), [[X[0], -X[0]]])[0].tolist() == [[8, 0], [0, 8]]


STAGES = {
    "one-import-onnx": paths("m.onnx", "m.circle", dynamic_batch_to_single_batch="True"),
    "one-optimize": paths("m.circle", "m.opt.circle", O1="True"),
    "one-quantize": paths("m.opt.circle", "m.q.circle", input_data="samples.npy", quantized_dtype="int8"),
    "one-pack": paths("m.q.circle", "packages"),
    "one-codegen": {"backend": "c", "command": "-o firmware m.q.circle --prefix net"},
    "one-profile": {"backend": "hone", "command": "packages/m.q --runs 1"},
    "one-infer": {"driver": "hone", "command": "packages/m.q --input x.npy --output-dir results"},
}


def steps(stages):
    return {"steps": list(stages), **{name: {"one-cmd": name, "commands": keys} for name, keys in stages.items()}}


def workflows(**changes):
    names = list(STAGES)
    return {
        "workflows": ["ship", "compile"],
        "ship": {"run-after": ["compile"], **steps({name: STAGES[name] for name in names[3:]})},
        "compile": {"cfg-reference": {"path": "compile.cfg"}},
        "unused": steps({"one-pack": {}}),
        **changes,
    }


@pytest.fixture
def run_workflows(one, tmp_path):
    (tmp_path / "compile.cfg").write_text(config_text(dict(list(STAGES.items())[:3])))

    def run_file(content):
        write(tmp_path / "w.json", content if isinstance(content, bytes) else json.dumps(content).encode())
        return one("onecc -W w.json")

    return run_file


@pytest.mark.parametrize("form", ["config", "workflow", "workflow of Windows"])
def test_all_stages_run_in_their_order(one, run_workflows, tmp_path, form):
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "c.cfg").write_text(config_text(dict(reversed(STAGES.items()))))
    windows = ("\ufeff" + json.dumps(workflows(), indent=2).replace("\n", "\r\n")).encode()
    report = succeeded(
        one("onecc -C c.cfg") if form == "config" else run_workflows(workflows() if form == "workflow" else windows)
    )
    assert re.findall(r"^([a-z-]+): ", report, re.M)[:5] == [*list(STAGES)[:3], "pack", "codegen"]
    assert "FULLY_CONNECTED" in report and "net_run" in (tmp_path / "firmware/net.h").read_text()
    (result,) = (tmp_path / "results").iterdir()
    assert np.load(result).tolist() == [[127, -128]]


def test_one_s_runtime_loads_what_one_pack_writes(one, tmp_path):
    succeeded(one("one-import-tflite -i m.tflite -o m.v1.circle"))
    succeeded(one("one-pack -i m.v1.circle -o out"))
    assert_agree(run_onert_package(tmp_path / "out/m.v1", [X]), [np.float32([[8, 0]])])
    succeeded(one("onecc pack -i m.v1.circle -o m.zip"))
    assert "RELU" in succeeded(one("hone inspect m.zip"))


@pytest.mark.parametrize(
    ("stage", "keys", "message"),
    [
        ("one-pack", paths("other.circle", "packages"), "[one-pack] input_path: other.circle: cannot open"),
        ("one-pack", paths("m.q.circle", "m.pb"), "'m.pb' is a file"),
        ("one-pack", {"input_path": "m.q.circle"}, "[one-pack] needs the option 'output_path'"),
        ("one-codegen", {"backend": "c", "command": "other.circle out"}, "[one-codegen]: other.circle: cannot open"),
        ("one-codegen", {"backend": "c", "command": "m.q.circle out --prefix 1"}, "the prefix '1' must be"),
        ("one-codegen", {"backend": "c", "command": "m.q.circle out --max-rom 1"}, "--max-rom"),
        ("one-codegen", {"backend": "c"}, "no arguments for the backend 'c'"),
        ("one-profile", {"backend": "absent", "command": "a"}, "there is no program 'absent-profile'"),
        ("one-infer", {"drivers": "hone"}, "did you mean 'driver'?"),
        ("one-partition", {"input_file": "m.circle", "part_file": "m.part"}, "m.part: cannot open"),
        ("one-resize", paths("m.circle", "r.circle", input_shapes="[1,4"), "is not a list of shapes"),
    ],
)
def test_a_fault_of_a_late_stage_is_found_before_the_first_runs(one, run_workflows, tmp_path, stage, keys, message):
    (tmp_path / "c.cfg").write_text(config_text(STAGES | {stage: keys}))
    assert_error(one("onecc -C c.cfg"), "c.cfg:", message)
    ship = {"run-after": ["compile"], **steps({stage: keys})}
    assert_error(run_workflows(workflows(ship=ship)), f"w.json: ship: {stage}: ", message)
    assert not (tmp_path / "m.circle").exists()


PACK = steps({"one-pack": STAGES["one-pack"]})
BAD_WORKFLOWS = {
    "w.json: it is not JSON: parse error at line 1": b"{",
    "it lists no 'workflows'": {"ship": PACK},
    "'workflows' lists 'other', which is not there": workflows(workflows=["compile", "other"]),
    "lists 'compile' twice": workflows(workflows=["compile", "compile"]),
    "ship: it needs either 'steps' or 'cfg-reference'": workflows(ship={}),
    "either 'steps' or 'cfg-reference'": workflows(ship=PACK | {"cfg-reference": {"path": "compile.cfg"}}),
    "ship: there is no key 'run_after'; did you mean 'run-after'?": workflows(ship=PACK | {"run_after": ["compile"]}),
    "'run-after' lists 'unused'": workflows(ship=PACK | {"run-after": ["unused"]}),
    "cycle: 'ship' needs 'compile' needs 'ship'": workflows(compile=PACK | {"run-after": ["ship"]}),
    "'steps' lists 'a', which is not there": workflows(ship={"steps": ["a"]}),
    "ship: a: it needs the key 'commands'": workflows(ship={"steps": ["a"], "a": {"one-cmd": "one-pack"}}),
    "ship: a: there is no key 'one_cmd'": workflows(ship={"steps": ["a"], "a": {"one_cmd": "one-pack"}}),
    "there is no command 'one-pak'; did you mean 'one-pack'?": workflows(ship=steps({"one-pak": {}})),
    "input_path: it must be a string, not null": workflows(ship=steps({"one-pack": {"input_path": None}})),
    "missing.cfg: cannot open": workflows(ship={"cfg-reference": {"path": "missing.cfg"}}),
    "m.q.circle: cannot open": workflows(ship=PACK),
}


@pytest.mark.parametrize("message", BAD_WORKFLOWS)
def test_a_bad_workflow_is_refused_before_any_stage_runs(run_workflows, tmp_path, message):
    assert_error(run_workflows(BAD_WORKFLOWS[message]), message)
    assert not (tmp_path / "m.circle").exists()


def test_a_step_that_fails_ends_its_workflow(run_workflows, tmp_path):
    cut = paths("m.circle", "m.q.circle", change_outputs="absent")
    ship = {"run-after": ["compile"], **steps({"one-optimize": cut, "one-pack": STAGES["one-pack"]})}
    assert_error(run_workflows(workflows(ship=ship)), "no node writes a tensor 'absent'")
    assert (tmp_path / "m.circle").exists() and not (tmp_path / "packages").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("onecc", "-C or -W is needed"),
        ("onecc -C missing.cfg", "missing.cfg: cannot open"),
        ("onecc -C c.cfg -W w.json", "excludes"),
        ("onecc -C c.cfg -O2", "there is no group of options 'O2'"),
        ("onecc -C c.cfg -b c", "neither one-codegen nor one-profile is on"),
        ("onecc optimise", "did you mean 'one-optimize'?"),
        ("one-import", "format must come first"),
        ("one-import keras", "there is no command 'one-import-keras'"),
        ("one-import tf -i m.h5 -o o.circle --keras_model", "--keras_model: Keras files are not supported"),
        ("one-optimize -i m.tflite", "one-optimize needs the option 'output_path'"),
        ("one-optimize -i m.tflite -o", "--output_path"),
        ("one-optimize -i m.tflite -o o.circle --fuse_instnrom", "did you mean '--fuse_instnorm'?"),
        ("one-optimize -i m.tflite -o o.circle more", "'more' was not expected"),
        ("one-optimize -i m.tflite -o o.circle --fuse_instnorm=maybe", "maybe"),
        ("one-quantize -i m.tflite -o o.circle --granularity row", "--granularity: 'row' is not supported"),
        ("one-quantize -C c.cfg", "there is no [one-quantize] section"),
        ("one-resize -i m.tflite -o o.circle -s [1,4],[1]", "has 2 shapes, but the model has 1 input"),
    ],
)
def test_bad_arguments_are_explained(one, tmp_path, line, message):
    (tmp_path / "c.cfg").write_text(config_text({"one-import-tflite": paths("m.tflite", "o.circle")}))
    assert_error(one(line), message)
    assert not (tmp_path / "o.circle").exists()
