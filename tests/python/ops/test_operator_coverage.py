"""Every operator that `hone ops` lists is in a model that a test compares with an oracle."""

import numpy as np

import test_circle_operators as circle
import test_control_flow as control
from commands import succeeded
from layer_cases import LAYERS, draw_layer
from nets import OPERATOR_NAMES, parse
from operator_cases import draw_node
from test_operators import OPERATORS
from test_passes_patterns import erf_model


def names_in(model):
    for code in parse(model).operatorCodes:
        yield code.customCode.decode() if code.customCode else OPERATOR_NAMES[code.builtinCode]


def tabled_models():
    for function, dtypes in OPERATORS.values():
        yield draw_node(function, dtypes[0], np.random.default_rng(0))[0]
    for name, (_, forms) in LAYERS.items():
        yield draw_layer(name, forms[0], np.random.default_rng(0))


def models_of_other_files():
    """For operators that need several graphs, or that LiteRT lacks."""
    models = [draw(np.random.default_rng(0))[0] for draw in circle.FORMULAS]
    models.append(erf_model())
    for test in (
        control.test_if_runs_one_branch,
        control.test_while_passes_its_values_on_all_at_once,
        control.test_a_composite_runs_its_decomposition,
        control.test_a_resource_variable_lasts_over_runs_and_is_initialised_once,
    ):
        test(gives=lambda model, _: models.append(model))
    return models


def test_every_operator_is_compared_with_an_oracle(hone_cli):
    listed = {row.split("|")[1].strip() for row in succeeded(hone_cli("ops")).splitlines()[2:]}
    tested = {name for model in [*tabled_models(), *models_of_other_files()] for name in names_in(model)}
    assert listed == tested
