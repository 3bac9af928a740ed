"""one-partition: its parts, run one after another in LiteRT or as a package, give the answers of the whole."""

import configparser
import json

import numpy as np
import pytest

import hone
from commands import assert_error, config_text, succeeded, write
from nets import Net, operators
from oracles import (
    DRAWS,
    MODEL_TOLERANCE,
    assert_agree,
    assert_sound_file,
    litert,
    random_inputs,
    run,
    run_onert_package,
)
from programs import Program
from random_graphs import draw_network

HEAD = "[partition]\nbackends=cpu,npu\ndefault=cpu\n"
BY_CODE = HEAD + "comply=opcode\n[OPCODE]\n"


def chain():
    net = Net()
    x = net.input([1, 4], name="x")
    scaled = net.binary("MUL", net.op("RELU", [x], name="a"), net.constant([3]), name="call:0;b")
    return net.finish(net.binary("SUB", scaled, x, name="y"), scaled)


@pytest.fixture
def partition(one, tmp_path):
    def cut(model, rules, *flags):
        write(tmp_path / "m.tflite", model)
        write(tmp_path / "m.part", rules.encode())
        return one("one-partition --input_file m.tflite --part_file m.part", *flags)

    return cut


def parts_in(folder):
    return {path.name: operators(path.read_bytes()) for path in sorted(folder.glob("m.0*"))}


def run_parts(folder, inputs):
    """In LiteRT, which takes a Circle file of these operators once it is labelled as its own."""
    connections = json.loads((folder / "m.conn.json").read_text())
    values = dict(zip(connections["source"]["inputs"], inputs, strict=True))
    for part in connections["parts"]:
        content = (folder / part["file"]).read_bytes()
        assert_sound_file(content)
        outputs = run(litert(content[:4] + b"TFL3" + content[8:]), [values[name] for name in part["inputs"]])
        values.update(zip(part["outputs"], outputs, strict=True))
    return [values[name] for name in connections["source"]["outputs"]]


def packed(one, folder):
    succeeded(one("hone pack m.conn.json m.zip"))
    return hone.Interpreter(str(folder / "m.zip"))


@pytest.mark.parametrize(
    ("rules", "flags"),
    [
        (BY_CODE + "MUL=npu\nDIV=npu", []),
        ("\ufeff" + (BY_CODE + "MUL = npu ; comment\n").replace("\n", "\r\n"), []),
        (HEAD + "comply=opname\n[OPNAME]\ncall:0;b = npu", []),
        (BY_CODE + "_=npu\nRELU=cpu\nSUB=cpu", []),
        (
            "[partition]\nbackends=a\ndefault=a\n[OPCODE]\nRELU=cpu\nSUB=cpu",
            ["--backends", "npu,cpu", "--default", "npu"],
        ),
    ],
)
def test_the_parts_and_their_connections_are_named_as_in_one(partition, tmp_path, rules, flags):
    succeeded(partition(chain(), rules, *flags))
    names = ["m.00001_cpu.circle", "m.00002_npu.circle", "m.00003_cpu.circle"]
    assert parts_in(tmp_path) == dict(zip(names, [["RELU"], ["MUL"], ["SUB"]], strict=True))
    assert [output.tolist() for output in run_parts(tmp_path, [[[1, -2, 3, -4]]])] == [[[2, 2, 6, 4]], [[3, 0, 9, 0]]]
    ini = configparser.ConfigParser()
    ini.read(tmp_path / "m.conn.ini")
    assert dict(ini["source"]) == {"file": "m.tflite", "i1": "x", "o1": "y", "o2": "call:0;b"}
    assert list(ini["models"].values()) == names
    assert dict(ini[names[2]]) == {"file": names[2], "i1": "call:0;b", "i2": "x", "o1": "y"}


def test_a_config_cuts_a_model_into_a_package_for_one_s_runtime(one, example, tmp_path):
    (example / "shapes.part").write_text(BY_CODE + "CONV_2D=npu")
    stages = {
        "one-import-tflite": {"input_path": example / "shapes.tflite", "output_path": example / "shapes.circle"},
        "one-partition": {"input_file": "shapes.circle", "part_file": "shapes.part", "work_path": example},
        "one-pack": {"input_path": example / "shapes.conn.json", "output_path": "out"},
    }
    (tmp_path / "c.cfg").write_text(config_text(stages))
    succeeded(one("onecc -C c.cfg"))
    assert len(list(tmp_path.glob("out/shapes/*.circle"))) > 1
    inputs = [np.load(example / "calibration.npy")[:1].astype(np.float32)]
    expected = run(litert((example / "shapes.tflite").read_bytes()), inputs)
    assert_agree(run_onert_package(tmp_path / "out/shapes", inputs), expected, MODEL_TOLERANCE)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_random_cuts_keep_the_answers(partition, one, tmp_path, seed):
    model, rng = draw_network(seed), np.random.default_rng(seed)
    rules = "".join(f"{name}={rng.choice(['cpu', 'npu', 'dsp'])}\n" for name in sorted(set(operators(model))))
    succeeded(partition(model, BY_CODE + rules, "--backends", "cpu,npu,dsp"))
    inputs = random_inputs(model, rng)
    expected = run(litert(model), inputs)
    assert_agree(run_parts(tmp_path, inputs), expected)
    assert_agree(run(packed(one, tmp_path), inputs), expected, MODEL_TOLERANCE)


def test_unusual_inputs_and_outputs_keep_their_order(partition, one, tmp_path):
    net = Net()
    _, passed, x = (net.input([1], name=name) for name in "cba")
    y = net.binary("MUL", net.op("RELU", [net.op("NEG", [x], name="same")], name="same"), passed, name="z")
    succeeded(partition(net.finish(y, passed, net.constant([7], name="k"), y), BY_CODE + "RELU=npu"))
    interpreter = packed(one, tmp_path)
    assert [output.item() for output in run(interpreter, [[1], [2], [-3]])] == [6, 2, 7, 6]
    assert [details["name"] for details in interpreter.get_input_details()] == ["c", "b", "a"]


def test_loops_go_with_their_parts(partition, one, tmp_path):
    net = Program()
    count, x = net.input([1], np.int32), net.input([1])
    _, doubled = net.loop([count, x], [[1], [1]], lambda body, v: [body.binary("ADD", v, v)])
    _, y = net.loop([count, net.op("NEG", [doubled])], [[1], [1]], lambda body, v: [body.binary("MUL", v, v)])
    succeeded(partition(net.finish(y), BY_CODE + "NEG=npu"))
    assert run(packed(one, tmp_path), [[2], [0.75]])[0].tolist() == [81]


def accumulator():
    net = Program()
    handle = net.variable("sum")
    total = net.binary("ADD", net.read(handle, [1]), net.input([1]))
    net.assign(handle, total)
    return net.finish(total)


@pytest.mark.parametrize(
    ("model", "rules", "message"),
    [
        (chain, BY_CODE + "Mul=npu", "m.part:6: [OPCODE] Mul: there is no such operator; did you mean 'MUL'?"),
        (chain, BY_CODE + "MUL=gpu", "'gpu' is none of the backends, which are cpu, npu"),
        (chain, HEAD + "[OPNAME]\na=npu", "[OPNAME] needs comply=opname"),
        (chain, HEAD + "comply=opname\n[OPNAME]\nb=npu", "m.part:6: no node has an output 'b'"),
        (chain, HEAD + "[opcode]\nMUL=npu", "did you mean [OPCODE]?"),
        (chain, HEAD.replace("default=cpu", "default=gpu"), "the default: 'gpu' is none of the backends"),
        (chain, HEAD.replace("npu", "../npu"), "cannot be part of a file's name"),
        (chain, "", "there is no [partition] section"),
        (accumulator, BY_CODE + "ADD=npu", "would be in several parts"),
    ],
)
def test_a_cut_that_cannot_be_made_writes_nothing(partition, tmp_path, model, rules, message):
    assert_error(partition(model(), rules), message)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.part", "m.tflite"]
