"""The neural layers and forms of weights against LiteRT's reference kernels, over several consecutive runs."""

import numpy as np
import pytest

import hone
from layer_cases import HYBRID, LAYER_CASES, draw_layer
from oracles import BACKENDS, DRAWS, OPERATOR_TOLERANCE, assert_agree, litert, random_inputs, run_in_turn

RUNS = 3
# One input that rounds the other way moves a result by a step of 8 bits.
HYBRID_TOLERANCE = 3e-2


def oracle(name, model):
    # The reference kernel's window lacks its last channel; the other kernel and TensorFlow agree.
    return litert(model, "builtin" if name == "LOCAL_RESPONSE_NORMALIZATION" else "reference")


def draw_case(name, types, seed):
    rng = np.random.default_rng(seed)
    model = draw_layer(name, types, rng)
    runs = [random_inputs(model, rng) for _ in range(RUNS)]
    tolerance = HYBRID_TOLERANCE if HYBRID in str(types) else OPERATOR_TOLERANCE
    return model, runs, run_in_turn(oracle(name, model), runs), tolerance


@pytest.mark.parametrize(("name", "types"), LAYER_CASES, ids=str)
def test_backends_agree_with_litert(name, types):
    for seed in range(DRAWS):
        model, runs, expected, tolerance = draw_case(name, types, seed)
        for backend in BACKENDS:
            actual = run_in_turn(hone.Interpreter(model_content=model, backend=backend), runs)
            assert_agree(actual, expected, tolerance, f"seed {seed}, backend {backend}")


@pytest.mark.parametrize(("name", "types"), LAYER_CASES, ids=str)
def test_written_layer_means_the_same(name, types, convert):
    for seed in range(DRAWS // 4):
        model, runs, expected, tolerance = draw_case(name, types, seed)
        written = convert(model)
        assert_agree(run_in_turn(oracle(name, written), runs), expected, tolerance, f"seed {seed}, LiteRT")
        assert_agree(run_in_turn(hone.Interpreter(model_content=written), runs), expected, tolerance, f"seed {seed}")
