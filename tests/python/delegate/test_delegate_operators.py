"""Every operator case through the delegate, against LiteRT's reference kernels."""

import math

import numpy as np
import pytest

import test_layers
import test_operators
from delegated import WHOLE, delegated, report
from layer_cases import LAYER_CASES
from nets import Net, operators, parse
from oracles import DRAWS, MODEL_TOLERANCE, assert_agree, litert, random_inputs, run, run_in_turn
from pattern_cases import model_of
from random_graphs import draw_network
from tensor_graphs import draw_tensor_graph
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
        assert_agree(run_in_turn(delegated(model), runs), expected, tolerance, f"seed {seed}")
        assert report(capfd) == WHOLE, f"seed {seed}"


def test_a_basic_lstm_keeps_state_in_its_inputs_as_litert_does():
    model, runs, *_ = test_layers.draw_case("basic LSTM", "float32", 0)
    results = []
    for interpreter in (delegated(model), litert(model)):
        run(interpreter, runs[0])
        interpreter.invoke()
        results.append([interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()])
    assert_agree(*results)


TOO_DEEP = np.zeros([1] * 9, np.float32)


def refused_after_a_resize(content):
    """An interpreter whose partition has one more node, input and output, at a rank that is past Hone's limit."""
    net = Net()
    net.model = parse(content)
    net.graph = net.model.subgraphs[0]
    net.graph.inputs, net.forms = list(net.graph.inputs), [None] * len(net.graph.tensors)
    extra = net.input([1])
    interpreter = delegated(net.finish(*net.graph.outputs, net.op("NEG", [extra])))
    interpreter.resize_tensor_input(extra, TOO_DEEP.shape)
    return interpreter


@pytest.mark.parametrize("name", test_operators.OPERATORS)
def test_operator_falls_back_to_litert(name, capfd):
    model, inputs, expected = test_operators.draw_case(name, test_operators.OPERATORS[name][1][0], 0)
    assert_agree(run(refused_after_a_resize(model), [*inputs, TOO_DEEP])[:-1], expected, 0)
    assert len(report(capfd).warnings) == 1


@pytest.mark.parametrize(("name", "types"), LAYER_CASES, ids=str)
def test_layer_falls_back_to_litert(name, types, capfd):
    model, runs, *_ = test_layers.draw_case(name, types, 0)
    ours, theirs = refused_after_a_resize(model), litert(model)
    for inputs in runs:
        assert_agree(run(ours, [*inputs, TOO_DEEP])[:-1], run(theirs, inputs), 0)
    assert len(report(capfd).warnings) == 1


@pytest.mark.parametrize("draw", [draw_network, lambda seed: draw_tensor_graph(seed, "float32")], ids=["image", "any"])
def test_a_random_graph_agrees_however_it_is_cut(draw, capfd):
    for seed in range(5 * DRAWS):
        model, rng = draw(seed), np.random.default_rng(seed)
        inputs, limit = random_inputs(model, rng), rng.integers(3)
        excluded = ",".join(f"#{index}" for index in range(len(operators(model))) if rng.random() < 0.3)
        interpreter = delegated(model, exclude=excluded, max_partitions=limit)
        assert_agree(run(interpreter, inputs), run(litert(model), inputs), MODEL_TOLERANCE, f"seed {seed}")
        said = report(capfd)
        assert said.warnings == []
        assert limit == 0 or said.partitions[0] <= limit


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
