"""Holds another system's answers to those of this machine's Hone."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import write
from nets import random_array
from oracles import MODEL_TOLERANCE, assert_agree, run_at_sizes
from random_graphs import draw_network

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/shapes"
PUBLISHED = sorted(ROOT.parent.glob("shared/models/tflite/*.tflite")) or [pytest.param(None, marks=pytest.mark.skip)]

each_published_model = pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path and path.stem)
each_random_graph = pytest.mark.parametrize(
    ("seed", "dtype"), list(product(range(12), [None, "int8", "uint8", "int16"]))
)


def write_random_graph(folder, seed, dtype):
    path = write(folder / "m.tflite", draw_network(seed))
    if dtype:
        with pytest.warns(UserWarning):
            hone.quantize(path, path, "random", type=dtype, check=False)
    return path


def assert_like_host(run, path, folder):
    """`run(path, folder, shapes)` reads the folder's files inputN, and writes outputN. Integers must be equal."""
    host, rng = hone.Interpreter(path), np.random.default_rng(0)
    batch = 2 if "resnet8" in path.stem else 1
    inputs = []
    for position, port in enumerate(host.get_input_details()):
        shape = np.where(port["shape_signature"] < 0, port["shape"] * batch, port["shape"])
        values = rng.uniform(-1, 1, shape) if port["dtype"] == np.float32 else random_array(rng, shape, port["dtype"])
        inputs.append(values.astype(port["dtype"]))
        inputs[-1].tofile(folder / f"input{position}")
    expected = run_at_sizes(host, inputs)
    run(path, folder, [x.shape for x in inputs])
    actual = [np.fromfile(folder / f"output{at}", y.dtype).reshape(y.shape) for at, y in enumerate(expected)]
    tolerance = MODEL_TOLERANCE * (4 if path in PUBLISHED else 1)
    assert_agree(actual, expected, 3e-2 if path.stem.endswith(("dynamic", "int4")) else tolerance)
