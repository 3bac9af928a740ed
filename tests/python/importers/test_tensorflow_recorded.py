"""Graphs that TensorFlow traced, against its own answers, which record_tensorflow.py stores."""

from pathlib import Path

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded, write
from oracles import MODEL_TOLERANCE, assert_agree, litert, run_at_sizes

RECORDED = dict(np.load(Path(__file__).with_name("tensorflow.npz")))
NAMES = [key.removesuffix("/graph") for key in RECORDED if key.endswith("/graph")]


def arrays(name, kind):
    return [values for key, values in RECORDED.items() if key.startswith(f"{name}/{kind}")]


def convert_command(name, folder):
    source = write(folder / "model.pb", RECORDED[f"{name}/graph"].tobytes())
    inputs = ",".join(f"x{position}" for position in range(len(arrays(name, "input"))))
    outputs = ",".join(RECORDED[f"{name}/outputs"])
    return "convert", source, folder / "model.tflite", "--inputs", inputs, "--outputs", outputs


@pytest.mark.parametrize("name", [name for name in NAMES if name != "wide_doubles"])
def test_a_written_graph_gives_tensorflows_answers(name, hone_cli, tmp_path):
    succeeded(hone_cli(*convert_command(name, tmp_path)))
    content = (tmp_path / "model.tflite").read_bytes()
    for interpreter in (hone.Interpreter(model_content=content), litert(content, "builtin")):
        actual = run_at_sizes(interpreter, arrays(name, "input"))
        assert_agree(actual, arrays(name, "answer"), MODEL_TOLERANCE, type(interpreter).__module__)


def test_doubles_run_whole_and_are_narrowed_only_on_request(hone_cli, tmp_path):
    command = convert_command("wide_doubles", tmp_path)
    assert_error(hone_cli(*command), "FLOAT64", "--narrow-doubles")
    assert not (tmp_path / "model.tflite").exists()
    actual = run_at_sizes(hone.Interpreter(str(command[1])), arrays("wide_doubles", "input"))
    assert_agree(actual, arrays("wide_doubles", "answer"))
    succeeded(hone_cli(*command, "--narrow-doubles"))
