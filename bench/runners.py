"""Hone and its rivals behind one interface: load a model, hold its inputs, run, give the outputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import hone
from converting_rivals import load_mnn, load_ncnn
from runner import Arrays, Runner

HONE = "Hone"


def interpreter_runner(interpreter: Any, inputs: Arrays) -> Runner:
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(detail["index"], value.shape)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    indices = [detail["index"] for detail in interpreter.get_output_details()]

    def outputs() -> Arrays:
        # LiteRT may have reused the memory of its inputs.
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in indices]

    return Runner(interpreter.invoke, outputs)


def load_hone(model: Path, inputs: Arrays, threads: int) -> Runner:
    return interpreter_runner(hone.Interpreter(model_path=str(model), num_threads=threads), inputs)


def load_litert(model: Path, inputs: Arrays, threads: int) -> Runner:
    return interpreter_runner(Interpreter(model_path=str(model), num_threads=threads), inputs)


def load_reference(model: Path, inputs: Arrays) -> Runner:
    """LiteRT's reference kernels: the truth that every answer is checked against."""
    resolver = OpResolverType.BUILTIN_REF
    return interpreter_runner(Interpreter(model_path=str(model), experimental_op_resolver_type=resolver), inputs)


def open_session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def session_runner(session: Any, inputs: Arrays) -> Runner:
    feed = {port.name: value for port, value in zip(session.get_inputs(), inputs, strict=True)}

    def run() -> Arrays:
        return list(session.run(None, feed))

    return Runner(run, run)


def load_onnxruntime(model: Path, inputs: Arrays, threads: int) -> Runner:
    """Runs the .onnx twin that make_zoo.py writes beside the model."""
    return session_runner(open_session(model.with_suffix(".onnx").resolve(strict=True), threads), inputs)


def load_openvino(model: Path, inputs: Arrays, threads: int) -> Runner:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()

    def run() -> Arrays:
        return list(request.infer(inputs, share_inputs=True, share_outputs=True).values())

    return Runner(run, run)


RIVALS: dict[str, Callable[[Path, Arrays, int], Runner]] = {
    "LiteRT": load_litert,
    "ONNX Runtime": load_onnxruntime,
    "OpenVINO": load_openvino,
    "MNN": load_mnn,
    "ncnn": load_ncnn,
}


def draw_inputs(model: Path) -> Arrays:
    """Seeded: floats in -1..1, integers over their whole range."""
    generator = np.random.default_rng(0)
    inputs: Arrays = []
    for detail in hone.Interpreter(model_path=str(model)).get_input_details():
        dtype, shape = detail["dtype"], detail["shape"]
        if np.issubdtype(dtype, np.floating):
            inputs.append(generator.uniform(-1, 1, shape).astype(dtype))
        elif dtype == np.bool_:
            inputs.append(generator.integers(0, 2, shape).astype(dtype))
        else:
            inputs.append(generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return inputs
