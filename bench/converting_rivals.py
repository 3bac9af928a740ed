"""MNN and ncnn, which run only files of their own. What their converters write is kept in build/rivals."""

import hashlib
import importlib.util
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from runner import Arrays, Runner

KEPT = Path(__file__).resolve().parents[1] / "build/rivals"
MOST_SECONDS = 300


def converted(model: Path, inputs: Arrays, rival: str, command: Callable[[Path], list[str]]) -> Path:
    """The folder in which the command has run, once."""
    key = repr((model.resolve(), model.stat().st_mtime_ns, [value.shape for value in inputs]))
    folder = KEPT / f"{model.stem}-{rival}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
    if not folder.exists():
        folder.mkdir(parents=True)
        subprocess.run(command(model.resolve()), cwd=folder, capture_output=True, timeout=MOST_SECONDS)
    return folder


def load_mnn(model: Path, inputs: Arrays, threads: int) -> Runner:
    import MNN

    import hone

    # Not through the command mnnconvert, which reports its use.
    converter = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)", "--MNNModel=model.mnn"]
    kind = model.suffix[1:].upper()
    folder = converted(model, inputs, "mnn", lambda path: [*converter, f"--framework={kind}", f"--modelFile={path}"])
    ports = hone.Interpreter(model)
    names = [[port["name"] for port in side] for side in (ports.get_input_details(), ports.get_output_details())]
    manager = MNN.nn.create_runtime_manager(({"backend": 0, "numThread": threads, "precision": "normal"},))
    file = str((folder / "model.mnn").resolve(strict=True))
    module = MNN.nn.load_module_from_file(file, *names, runtime_manager=manager, shape_mutable=False, rearrange=True)
    layout = MNN.expr.NHWC if kind == "TFLITE" else MNN.expr.NCHW
    types = {"float32": MNN.expr.float, "int32": MNN.expr.int, "uint8": MNN.expr.uint8}
    arrays = [value.astype(np.int32) if value.dtype == np.int64 else value for value in inputs]
    variables = [MNN.expr.const(value, list(value.shape), layout, types[value.dtype.name]) for value in arrays]
    return Runner(
        lambda: module.forward(variables),
        lambda: [np.array(MNN.expr.convert(result, layout).read()) for result in module.forward(variables)],
    )


def load_ncnn(model: Path, inputs: Arrays, threads: int) -> Runner:
    """Takes an .onnx file or twin, at the inputs' shapes. Its tensors have no axis for the batch."""
    import ncnn

    # The package's Python part would import PyTorch.
    package = importlib.util.find_spec("pnnx")
    assert package is not None and package.origin is not None
    types = {"float32": "f32", "int64": "i64"}
    shapes = ",".join(f"{list(value.shape)}{types[value.dtype.name]}" for value in inputs).replace(" ", "")
    files = {"pnnxparam": "p.param", "pnnxbin": "p.bin", "pnnxpy": "p.py", "pnnxonnx": "p.onnx", "ncnnpy": "n.py"}
    options = {"inputshape": shapes, "fp16": 0, "ncnnparam": "model.param", "ncnnbin": "model.bin", **files}
    program, words = str(Path(package.origin).with_name("pnnx")), [f"{key}={value}" for key, value in options.items()]
    source = model.with_suffix(".onnx").resolve(strict=True)
    # It reads no external data, and writes beside its input.
    join = "import onnx, subprocess, sys; onnx.save(onnx.load(sys.argv[1]), 'whole.onnx'); subprocess.run(sys.argv[2:])"
    command = [sys.executable, "-c", join, str(source), program, "whole.onnx", *words]
    folder = converted(source, inputs, "ncnn", lambda _: command)
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_bf16_storage = net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    if net.load_param(str(folder / "model.param")) != 0 or net.load_model(str(folder / "model.bin")) != 0:
        raise ValueError(f"ncnn cannot load {folder}")
    arrays = [value.astype(np.int32) if value.dtype == np.int64 else value for value in inputs]
    mats = [ncnn.Mat(value[0] if value.ndim > 1 else value).clone() for value in arrays]

    def run() -> Arrays:
        with net.create_extractor() as extractor:
            for position, mat in enumerate(mats):
                extractor.input(f"in{position}", mat)
            return [np.array(extractor.extract(f"out{at}")[1]) for at in range(len(net.output_names()))]

    return Runner(run, run)
