"""Every operator case through the delegate, against LiteRT's reference kernels."""

import math

import numpy as np
import pytest

import test_layers
import test_operators
from delegated import WHOLE, delegated, report
from layer_cases import LAYER_CASES
from oracles import DRAWS, assert_agree, litert, random_inputs, run
from pattern_cases import model_of
from test_passes_patterns import NORMS, PATTERNS


@pytest.mark.parametrize(("name", "dtype"), test_operators.CASES)
def test_operator_is_delegated_and_agrees(name, dtype, capfd):
    for seed in range(DRAWS // 2):
        model, inputs, expected = test_operators.draw_case(name, dtype, seed)
        assert_agree(run(delegated(model), inputs), expected, context=f"seed {seed}")
        assert report(capfd) == WHOLE, f"seed {seed}"


@pytest.mark.parametrize("name", test_operators.OPERATORS)
def test_axes_and_sizes_may_arrive_as_data(name, capfd):
    for seed in range(DRAWS // 4):
        model, inputs, expected = test_operators.draw_case(name, test_operators.OPERATORS[name][1][0], seed)
        opened, values = test_operators.with_integers_as_inputs(model)
        assert_agree(run(delegated(opened), [*inputs, *values]), expected, context=f"seed {seed}")
        assert report(capfd) == WHOLE, f"seed {seed}"


@pytest.mark.parametrize(("name", "types"), LAYER_CASES, ids=str)
def test_layer_is_delegated_and_agrees_over_several_runs(name, types, capfd):
    for seed in range(DRAWS // 2):
        model, runs, expected, tolerance = test_layers.draw_case(name, types, seed)
        assert_agree(test_layers.run_in_turn(delegated(model), runs), expected, tolerance, f"seed {seed}")
        assert report(capfd) == WHOLE, f"seed {seed}"


def test_a_basic_lstm_keeps_state_in_its_inputs_as_litert_does():
    model, runs, *_ = test_layers.draw_case("basic LSTM", "float32", 0)
    results = []
    for interpreter in (delegated(model), litert(model)):
        run(interpreter, runs[0])
        interpreter.invoke()
        results.append([interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()])
    assert_agree(*results)


GRAPHS = PATTERNS | {f"norm of {name}": case for name, case in NORMS.items()}


@pytest.mark.parametrize("name", GRAPHS)
def test_pattern_agrees_whole_and_without_each_node(name, capfd):
    model = model_of(GRAPHS[name][0])
    inputs = random_inputs(model, np.random.default_rng(0))
    expected = run(litert(model), inputs)
    assert_agree(run(delegated(model), inputs), expected)
    assert report(capfd) == WHOLE
    for node in litert(model)._get_ops_details():
        assert_agree(run(delegated(model, exclude=f"#{node['index']}"), inputs), expected, context=node["op_name"])
        said = report(capfd)
        assert node["op_name"] in said.operators
        assert said.warnings == []


def test_a_custom_operator_that_only_hone_has_runs(capfd):
    model = model_of(lambda net: net.x(3).custom("Erf"))
    assert_agree(run(delegated(model), [[-1, 0.5, 2]]), [np.float32([math.erf(x) for x in (-1, 0.5, 2)])])
    assert report(capfd) == WHOLE
