#!/usr/bin/env python3
"""Set Hone's quantiser beside ai-edge-quantizer on trained models, and print a Markdown table.

Both get the same float file and the same samples, and write int8 with their defaults. LiteRT runs the results on inputs
that calibration did not see. An SQNR is that of the model's worst output.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import hone
from command import run_hone
from table import print_header, print_row
from trained_models import MODELS, Samples, Trained

RIVAL = "ai-edge-quantizer"


def make_plain(path: Path) -> list[str]:
    """Gives the file what the rival needs, float32 weights and a signature, and returns the names of its inputs."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    for node in list(graph.operators):
        if model.operatorCodes[node.opcodeIndex].builtinCode == schema.BuiltinOperator.DEQUANTIZE:
            half, whole = (model.buffers[graph.tensors[ids[0]].buffer] for ids in (node.inputs, node.outputs))
            whole.data = half.data.view(np.float16).astype(np.float32).view(np.uint8)
            graph.operators.remove(node)
    inputs, outputs = (
        [schema.TensorMapT(graph.tensors[i].name, i) for i in ids] for ids in (graph.inputs, graph.outputs)
    )
    model.signatureDefs = [schema.SignatureDefT(inputs, outputs, b"serving_default")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return [port.name.decode() for port in inputs]


def answers(path: Path, samples: Samples) -> list[np.ndarray]:
    """Real values in and out."""
    interpreter = Interpreter(str(path), num_threads=2)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    results: list[list[np.ndarray]] = [[] for _ in outputs]
    for values in zip(*samples, strict=True):
        for port, value in zip(inputs, values, strict=True):
            scale, zero = port["quantization"]
            if scale:
                value = np.clip(
                    np.round(value / scale) + zero, np.iinfo(port["dtype"]).min, np.iinfo(port["dtype"]).max
                )
            interpreter.set_tensor(port["index"], value[None].astype(port["dtype"]))
        interpreter.invoke()
        for port, result in zip(outputs, results, strict=True):
            scale, zero = port["quantization"]
            result.append((interpreter.get_tensor(port["index"]).astype(np.float64) - zero) * (scale or 1))
    return [np.concatenate(result) for result in results]


def judge(actual: list[np.ndarray], expected: list[np.ndarray]) -> list[str]:
    """The SQNR, and for a classifier the share of samples with the same top class."""
    sqnr = min(10 * np.log10((e**2).sum() / ((a - e) ** 2).sum()) for a, e in zip(actual, expected, strict=True))
    classifies = len(expected) == 1 and expected[0].ndim == 2
    return [f"{sqnr:.1f}", f"{np.mean(actual[0].argmax(1) == expected[0].argmax(1)):.1%}" if classifies else ""]


def contest(trained: Trained, folder: Path, settings: argparse.Namespace) -> list[str]:
    plain, data, output = folder / "float.tflite", folder / "samples.npz", folder / "int8.tflite"
    shapes = []
    if trained.path.suffix == ".onnx":
        for port, values in zip(hone.Interpreter(trained.path).get_input_details(), trained.test, strict=True):
            shapes.append(f"--input-shape={port['name']}={','.join(map(str, (1, *values.shape[1:])))}")
    run_hone("convert", trained.path, plain, *shapes)
    np.savez(data, **dict(zip(make_plain(plain), trained.calibration, strict=True)))  # type: ignore[arg-type]
    expected = answers(plain, trained.test)

    run_hone("quantize", plain, output, "--data", data, *settings.flags)
    row = judge(answers(output, trained.test), expected)
    if settings.rival_python:
        script = Path(__file__).with_name("rival_quantizer.py")
        subprocess.run([settings.rival_python, script, plain, data, output], check=True, stdout=sys.stderr)
        row += judge(answers(output, trained.test), expected)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with the published models and data")
    parser.add_argument("--model", action="append", choices=list(MODELS), help="all of them by default")
    parser.add_argument("--rival-python", type=Path, metavar="PATH", help=f"a Python that has {RIVAL}")
    parser.add_argument("--flags", type=str.split, default=[], help="for `hone quantize`, as --flags='--type uint8'")
    settings = parser.parse_args()

    names = ["Hone", RIVAL] if settings.rival_python else ["Hone"]
    print_header(["model"], [column for name in names for column in (f"{name}: SQNR, dB", "top-1")])
    for name in settings.model or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            print_row([name, *contest(MODELS[name](settings.shared), Path(folder), settings)])


if __name__ == "__main__":
    main()
