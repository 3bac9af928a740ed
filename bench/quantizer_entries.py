"""Each quantiser with its defaults, and the runtime that its users would run the result on."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import hone
from command import run_hone
from trained_models import Samples, Trained

THREADS = 2
PER_CHANNEL_OPSET = 13


@dataclass
class Result:
    file_bytes: int
    # For each output, on the test samples.
    answers: list[np.ndarray]


def each_sample(samples: Samples) -> Iterator[list[np.ndarray]]:
    return ([value[None] for value in values] for values in zip(*samples, strict=True))


def gathered(runs: list[Any]) -> list[np.ndarray]:
    return [np.concatenate(outputs).astype(np.float64) for outputs in zip(*runs, strict=True)]


def litert_result(path: Path, samples: Samples) -> Result:
    """Real values in and out."""
    interpreter = Interpreter(str(path), num_threads=THREADS)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    runs = []
    for values in each_sample(samples):
        for port, value in zip(inputs, values, strict=True):
            scale, zero = port["quantization"]
            if scale:
                limits = np.iinfo(port["dtype"])
                value = np.clip(np.round(value / scale) + zero, limits.min, limits.max)
            interpreter.set_tensor(port["index"], value.astype(port["dtype"]))
        interpreter.invoke()
        stored = ((interpreter.get_tensor(port["index"]), *port["quantization"]) for port in outputs)
        runs.append([(values.astype(np.float32) - zero) * (scale or 1) for values, scale, zero in stored])
    return Result(path.stat().st_size, gathered(runs))


def make_plain(path: Path) -> list[str]:
    """Gives the file what the rivals need, float32 weights and a signature, and returns the names of its inputs."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    for node in list(graph.operators):
        if model.operatorCodes[node.opcodeIndex].builtinCode == schema.BuiltinOperator.DEQUANTIZE:
            half, whole = (model.buffers[graph.tensors[ids[0]].buffer] for ids in (node.inputs, node.outputs))
            whole.data = half.data.view(np.float16).astype(np.float32).view(np.uint8)
            half.data = None
            graph.operators.remove(node)
    inputs, outputs = (
        [schema.TensorMapT(graph.tensors[i].name, i) for i in ids] for ids in (graph.inputs, graph.outputs)
    )
    model.signatureDefs = [schema.SignatureDefT(inputs, outputs, b"serving_default")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return [port.name.decode() for port in inputs]


class Contest:
    """One model, as a float .tflite file of fixed shapes in a scratch folder."""

    def __init__(self, trained: Trained, folder: Path) -> None:
        self.trained, self.folder = trained, folder
        self.plain, self.data, self.output = folder / "float.tflite", folder / "samples.npz", folder / "small.tflite"
        shapes = []
        if trained.path.suffix == ".onnx":
            for port, values in zip(hone.Interpreter(trained.path).get_input_details(), trained.test, strict=True):
                shapes.append(f"--input-shape={port['name']}={','.join(map(str, (1, *values.shape[1:])))}")
        run_hone("convert", trained.path, self.plain, *shapes)
        self.names = make_plain(self.plain)
        np.savez(self.data, **dict(zip(self.names, trained.calibration, strict=True)))  # type: ignore[arg-type]

    def feeds(self, samples: Samples) -> Iterator[dict[str, np.ndarray]]:
        return (dict(zip(self.names, values, strict=True)) for values in each_sample(samples))

    def by_hone(self, flags: list[str]) -> None:
        run_hone("quantize", self.plain, self.output, "--data", self.data, *flags)

    def by_ai_edge_quantizer(self, python: Path) -> Result | None:
        """None where it fails, as it does on some models."""
        script = Path(__file__).with_name("rival_quantizer.py")
        done = subprocess.run([python, script, self.plain, self.data, self.output], check=False, stdout=sys.stderr)
        return litert_result(self.output, self.trained.test) if done.returncode == 0 else None

    def by_onnxruntime(self) -> Result:
        """Static QDQ with per-channel weights. Seven bits of them, since its sums saturate without VNNI."""
        import onnx
        import onnxruntime
        from onnxruntime import quantization

        feeds = self.feeds(self.trained.calibration)

        class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
            def get_next(self) -> dict[str, np.ndarray] | None:
                return next(feeds, None)

        path = self.folder / "small.onnx"
        model = onnx.load(self.trained.path)
        if model.opset_import[0].version < PER_CHANNEL_OPSET:
            model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
        quantization.quantize_static(model, path, Reader(), per_channel=True, reduce_range=True)
        session = onnxruntime.InferenceSession(path)
        return Result(
            path.stat().st_size, gathered([session.run(None, feed) for feed in self.feeds(self.trained.test)])
        )

    def by_nncf(self) -> Result:
        import nncf
        import openvino

        core = openvino.Core()
        model = core.read_model(self.trained.path if self.trained.path.suffix == ".onnx" else self.plain)
        kind = nncf.ModelType.TRANSFORMER if self.trained.is_transformer else None
        small = nncf.quantize(model, nncf.Dataset(list(self.feeds(self.trained.calibration))), model_type=kind)
        openvino.save_model(small, self.folder / "small.xml", compress_to_fp16=False)
        compiled = core.compile_model(small, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        runs = [list(compiled(feed).values()) for feed in self.feeds(self.trained.test)]
        return Result((self.folder / "small.bin").stat().st_size, gathered(runs))
