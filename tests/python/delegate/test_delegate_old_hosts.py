"""The delegate inside the `tflite-runtime` that boards still install, whose option structs are shorter."""

import ctypes
import itertools
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import run_command, succeeded, write
from oracles import DRAWS, MODEL_TOLERANCE, assert_agree, random_inputs, run_hone
from test_operators import draw_case

ROOT = Path(__file__).resolve().parents[3]
LAYER_NAMES = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]
HOST = """
import sys, numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType, load_delegate
for path in sys.argv[2:]:
    delegate = load_delegate(sys.argv[1], {"verbose": "true"})
    options = {"experimental_delegates": [delegate], "experimental_op_resolver_type": OpResolverType.BUILTIN_REF}
    interpreter = Interpreter(path, **options)
    interpreter.allocate_tensors()
    for port, values in zip(interpreter.get_input_details(), np.load(path + ".in.npz").values()):
        interpreter.set_tensor(port["index"], values)
    interpreter.invoke()
    np.savez(path + ".out.npz", *(interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()))
"""


def run_in_host(models, folder):
    packages = ROOT / "build/tflite-2.14"
    if not packages.is_dir():
        pytest.skip(f"scripts/test has not installed {packages}")
    paths = [write(folder / f"{number}.tflite", model) for number, model in enumerate(models)]
    for path, model in zip(paths, models, strict=True):
        np.savez(f"{path}.in.npz", *random_inputs(model, np.random.default_rng(0)))
    # What lies past the end of a struct is then never 0.
    variables = os.environ | {"PYTHONPATH": str(packages), "MALLOC_PERTURB_": "165"}
    return run_command(sys.executable, "-c", HOST, hone.delegate_path(), *paths, env=variables), paths


def assert_taken_whole(models, folder):
    done, paths = run_in_host(models, folder)
    succeeded(done)
    assert "stays with LiteRT" not in done.stderr
    assert re.findall(r"in (\d+) partition", done.stderr) == ["1"] * len(models)
    for path, model in zip(paths, models, strict=True):
        expected = run_hone(model, list(np.load(f"{path}.in.npz").values()))
        assert_agree(list(np.load(f"{path}.out.npz").values()), expected, MODEL_TOLERANCE)


def test_layers_are_taken_whole_by_the_delegate_inside_2_14(tmp_path):
    cases = itertools.product(LAYER_NAMES, ["float32", "int8", "uint8"], range(DRAWS // 2))
    assert_taken_whole([draw_case(*case)[0] for case in cases], tmp_path)


def test_published_models_are_taken_whole_inside_2_14(shared, tmp_path):
    names = ["mobilenet_v2_224_uint8", "movenet_int8", "blazeface_f16", "face_landmark_f32", "resnet8_cifar_int8"]
    assert_taken_whole([(shared / f"models/tflite/{name}.tflite").read_bytes() for name in names], tmp_path)


def test_a_host_whose_context_ends_before_the_calls_for_subgraphs_is_refused():
    """Such a host has other data in their place. PyPI has none for this Python."""
    library, messages = ctypes.CDLL(hone.delegate_path()), []
    library.tflite_plugin_create_delegate.restype = ctypes.POINTER(ctypes.c_void_p)
    delegate = library.tflite_plugin_create_delegate(None, None, ctypes.c_size_t(0), None)
    report = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(
        lambda *given: messages.append(given[2])
    )
    context = (ctypes.c_void_p * 25)()
    context[5], context[8] = (ctypes.cast(function, ctypes.c_void_p) for function in (report, ctypes.CDLL(None).abort))
    context[23] = context[24] = ctypes.addressof(context)
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(delegate[1])(context, delegate) == 1
    assert messages == [b"the delegate needs LiteRT, or TensorFlow Lite 2.14 or later"]
    library.tflite_plugin_destroy_delegate(delegate)
