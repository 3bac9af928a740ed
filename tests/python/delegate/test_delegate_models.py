"""Whole models through the delegate. Other tests hold Hone's own engine to LiteRT's reference kernels on them."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import hone
import test_published_models as published
import test_real_models as real
from delegated import WHOLE, delegated, report
from oracles import MODEL_TOLERANCE, assert_agree, litert, run

ZOO = published.ZOO + real.ZOO
# What calls a graph or uses a resource stays with LiteRT.
HOSTED = {"WHILE", "IF", "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}


def load(request, name):
    folder = request.getfixturevalue("zoo") if name in ZOO else request.getfixturevalue("shared") / "models/tflite"
    return (folder / f"{name}.tflite").read_bytes()


def draw_runs(interpreter, count):
    rng = np.random.default_rng(0)
    return [[real.draw(details, rng) for details in interpreter.get_input_details()] for _ in range(count)]


@pytest.mark.parametrize("name", [*published.SHARED, *real.SHARED, "keyword_svdf_int8", *ZOO])
def test_gives_the_answers_of_hones_own_engine(name, request, capfd):
    model = load(request, name)
    own, ours = hone.Interpreter(model_content=model), delegated(model, OpResolverType.AUTO, num_threads=2)
    said = report(capfd)
    assert set(said.operators) <= HOSTED
    is_whole = said == WHOLE
    assert is_whole or not (name in ZOO or "blazeface" in name)
    # Other partitions mean other fusions, which round otherwise.
    tolerance = 0 if is_whole else real.HYBRID_TOLERANCE if "dynamic" in name else MODEL_TOLERANCE
    for inputs in draw_runs(own, 2):
        assert_agree(run(ours, inputs), run(own, inputs), tolerance)
    assert report(capfd).warnings == []


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
@pytest.mark.parametrize("resolver", [OpResolverType.BUILTIN_REF, OpResolverType.AUTO])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("blazeface_f16", {"exclude": "ADD"}),
        ("blazeface_f16", {"exclude": "CONV_2D", "max_partitions": 3}),
        ("blazeface_sparse_f16", {"exclude": "DEQUANTIZE"}),
        ("blazeface_sparse_f16", {"exclude": "DEPTHWISE_CONV_2D"}),
        ("face_landmark_f32", {"preserves": True}),
    ],
    ids=str,
)
def test_a_model_that_is_shared_with_litert_agrees_with_it(name, options, resolver, request, capfd):
    model = load(request, name)
    (inputs,) = draw_runs(litert(model), 1)
    assert_agree(run(delegated(model, resolver, **options), inputs), run(litert(model), inputs), MODEL_TOLERANCE)
    assert report(capfd).warnings == []
