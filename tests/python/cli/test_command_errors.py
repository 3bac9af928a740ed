"""What the commands say to bad models and bad arguments."""

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded, write
from nets import Net


def model(operator="RELU", first_input=0):
    net = Net()
    result = net.op("RELU", [net.op(operator, [net.input([4])])])
    net.graph.tensors[1].shape = [4]
    net.graph.operators[0].inputs = [first_input]
    return net.finish(result)


BAD_MODELS = {
    "truncated": (model()[:-60], "truncated"),
    "foreign": (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a TFLite, Circle, ONNX or TensorFlow model"),
    "empty": (b"", "empty"),
    "index": (model(first_input=77), "77"),
    "cycle": (model(first_input=2), "cycle"),
}
COMMANDS = {
    "build": ["-C", "build.cfg"],
    "convert": ["bad.tflite", "out.circle"],
    "quantize": ["bad.tflite", "out.circle"],
    "inspect": ["bad.tflite"],
    "run": ["bad.tflite", "--input", "t2.npy", "--output-dir", "."],
    "bench": ["bad.tflite"],
    "pack": ["bad.tflite", "package"],
}


@pytest.fixture
def refuses(hone_cli, tmp_path):
    """Checks that a command fails on a model, and leaves its folder as it was."""
    config = "[onecc]\none-import-tflite=True\n[one-import-tflite]\ninput_path=bad.tflite\noutput_path=out.circle\n"
    write(tmp_path / "build.cfg", config.encode())
    write(tmp_path / "out.circle", b"earlier")
    np.save(tmp_path / "t2.npy", np.float32([-1, 0, 1, 2]))

    def check(command, content, message):
        write(tmp_path / "bad.tflite", content)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert_error(hone_cli(command, *COMMANDS[command], cwd=tmp_path), "error: bad.tflite: ", message)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    return check


@pytest.mark.parametrize("damage", BAD_MODELS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_bad_model_is_named_and_no_file_is_harmed(refuses, command, damage):
    content, message = BAD_MODELS[damage]
    if command == "pack" and damage in ("foreign", "empty"):
        message = "not a TFLite or Circle model"
    refuses(command, content, message)


@pytest.mark.parametrize("command", ["convert", "quantize", "run", "bench"])
def test_an_unsupported_operator_is_named_and_no_file_is_harmed(refuses, command):
    refuses(command, model("STABLEHLO_CBRT"), "STABLEHLO_CBRT")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no command is given"),
        (["quantise"], "did you mean 'quantize'?"),
        (["convert", "shapes.tflite"], "OUT"),
        (["convert", "shapes.tflite", "out.onnx"], "must end in .tflite or .circle"),
        (["convert", "shapes.tflite", "out.circle", "--backend", "gpu"], "there is no backend 'gpu'"),
        (["bench", "shapes.tflite", "--threads", "-1"], "--threads"),
        (["inspect", "missing\x1b.tflite"], "missing\\x1b.tflite: cannot open"),
        (["inspect", "."], "is a folder"),
    ],
)
def test_bad_arguments_are_explained(hone_cli, example, arguments, message):
    assert_error(hone_cli(*arguments, cwd=example), message)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(hone_cli, command):
    assert f"Example:\n  hone {command} " in succeeded(hone_cli(command, "--help"))


def test_the_command_and_the_module_have_one_version(hone_cli):
    assert succeeded(hone_cli("--version")) == f"hone {hone.__version__}\n"
