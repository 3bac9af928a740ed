"""Runs files in the real runtime of each target. Each gets a process, since these runtimes abort on what they lack.

As a program, `runtimes.py TARGET MODEL...` reads each MODEL.in.npz, and writes MODEL.out.npz or MODEL.log.
"""

import ctypes
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

OLD_TFLITE = Path(__file__).resolve().parents[3] / "build/tflite-2.14"
SECONDS = 60
ONERT_TYPES = ["float32", "int32", "uint8", "bool", "uint8", "int64", "int8", "int16"]


def in_tflite(module):
    def run(path, runs):
        interpreter = module.Interpreter(
            path, experimental_op_resolver_type=module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        for inputs in runs:
            for port, values in zip(interpreter.get_input_details(), inputs, strict=True):
                if tuple(port["shape"]) != values.shape:
                    interpreter.resize_tensor_input(port["index"], values.shape)
            interpreter.allocate_tensors()
            for port, values in zip(interpreter.get_input_details(), inputs, strict=True):
                interpreter.set_tensor(port["index"], values)
            interpreter.invoke()
            yield [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]

    return run


def in_onert(path, runs):
    """A file or a package, through the C interface: the Python module has no uint8, and crashes on connected models."""
    folder = Path(importlib.util.find_spec("onert").origin).parent
    library = ctypes.CDLL(str(folder / "native/libonert.so"))
    session, count, form = ctypes.c_void_p(), ctypes.c_uint32(), (ctypes.c_int32 * 8)()
    assert library.nnfw_create_session(ctypes.byref(session)) == 0

    def call(name, *arguments):
        assert getattr(library, f"nnfw_{name}")(session, *arguments) == 0, name

    def bind(kind, position, values=None):
        call(f"{kind}_tensorinfo", position, form)
        dtype, rank, *sizes = form
        values = np.zeros(sizes[:rank], ONERT_TYPES[dtype]) if values is None else values
        call(f"set_{kind}", position, dtype, ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes))
        return values

    call("load_model_from_file", os.fsencode(path))
    call("prepare")
    call("output_size", ctypes.byref(count))
    for inputs in runs:
        for position, values in enumerate(inputs):
            bind("input", position, values)
        outputs = [bind("output", position) for position in range(count.value)]
        call("run")
        yield outputs
    call("close_session")


def open_runtime(target):
    if target == "litert":
        from ai_edge_litert import interpreter

        return in_tflite(interpreter)
    if target == "tflite-2.14":
        from tflite_runtime import interpreter

        return in_tflite(interpreter)
    if target == "onert":
        return in_onert
    from tflite_micro.python.tflite_micro import runtime

    def in_micro(path, runs):
        interpreter = runtime.Interpreter.from_file(path, arena_size=1 << 28)
        for inputs in runs:
            for position, values in enumerate(inputs):
                interpreter.set_input(values, position)
            interpreter.invoke()
            yield [interpreter.get_output(position) for position in range(int(os.environ["OUTPUTS"]))]

    return in_micro


def serve(target, paths):
    run = open_runtime(target)
    for path in paths:
        if os.fork():
            os.wait()
            continue
        log = os.open(path + ".log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        for stream in (1, 2):
            os.dup2(log, stream)
        signal.alarm(SECONDS)
        try:
            runs, outputs, *inputs = np.load(path + ".in.npz").values()
            os.environ["OUTPUTS"], each = str(outputs), len(inputs) // runs
            results = run(path, [inputs[turn * each : (turn + 1) * each] for turn in range(runs)])
            np.savez(path + ".out.npz", *(values for result in results for values in result))
        except Exception as error:
            print(error, flush=True)
        os._exit(0)


def run_in(target, jobs):
    """A job is a path, the inputs of each run, and the number of outputs. Gives all its outputs, or what went wrong."""
    for path, runs, outputs in jobs:
        np.savez(f"{path}.in.npz", len(runs), outputs, *(values for inputs in runs for values in inputs))
        Path(f"{path}.out.npz").unlink(missing_ok=True)
    environment = os.environ | ({"PYTHONPATH": str(OLD_TFLITE)} if target == "tflite-2.14" else {})
    subprocess.run([sys.executable, __file__, target, *(job[0] for job in jobs)], env=environment, check=True)
    return [
        list(np.load(f"{path}.out.npz").values())
        if Path(f"{path}.out.npz").exists()
        else Path(f"{path}.log").read_text(errors="replace") or "it crashed"
        for path, *_ in jobs
    ]


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2:])
