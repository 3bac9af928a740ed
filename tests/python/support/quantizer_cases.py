"""Quantises a small ONNX model from Python, and runs the file on inputs that calibration did not see."""

import warnings
from dataclasses import dataclass

import numpy as np

import hone
from onnx_nets import run_onnxruntime
from oracles import litert, run_real


def decibels(actual, expected):
    expected = np.asarray(expected, np.float64)
    return 10 * np.log10((expected**2).sum() / max(((actual - expected) ** 2).sum(), 1e-300))


def as_float32(values):
    return [value.astype(np.float32) if value.dtype == np.float64 else value for value in map(np.asarray, values)]


@dataclass
class Outcome:
    report: dict
    content: bytes
    # For each output, with a first axis that counts the unseen inputs.
    expected: list
    actual: list

    def decibels(self, output=0, part=np.s_[...]):
        return decibels(self.actual[output][part], self.expected[output][part])

    def port_types(self):
        interpreter = litert(self.content)
        return [port["dtype"] for port in interpreter.get_input_details() + interpreter.get_output_details()]


def run_file(interpreter, inputs):
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(details["index"], values.shape)
    return run_real(interpreter, inputs)


def try_quantizing(model, draw, folder, count=32, unseen=16, draw_unseen=None, **options):
    """`draw(rng)` gives a list of inputs. ONNX Runtime gives the right answers, and LiteRT the file's."""
    rng = np.random.default_rng(1)
    data = [tuple(as_float32(draw(rng))) for _ in range(count)] or None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        report = hone.quantize(model.SerializeToString(), folder / "q.tflite", data, threads=1, **options)
    content = (folder / "q.tflite").read_bytes()
    feeds = [as_float32((draw_unseen or draw)(rng)) for _ in range(unseen)]
    expected = [run_onnxruntime(model, inputs) for inputs in feeds]
    actual = [run_file(litert(content, "builtin"), inputs) for inputs in feeds]
    for ours, theirs in zip(run_file(hone.Interpreter(model_content=content), feeds[0]), actual[0], strict=True):
        assert ours.shape == theirs.shape
    return Outcome(
        report, content, *([np.stack(runs) for runs in zip(*side, strict=True)] for side in (expected, actual))
    )
