"""A file that is written for a target runs right in that real runtime; any other was refused with the reason."""

import numpy as np
import pytest
from PIL import Image

import hone
from layer_cases import HYBRID, LAYER_CASES, draw_layer
from operator_cases import draw_node
from oracles import DRAWS, random_inputs
from random_graphs import draw_network
from targeting import FINE, RUNTIMES, Tolerance, Trial
from tensor_graphs import draw_tensor_graph
from test_operators import CASES, OPERATORS

# Runtimes quantise the input of a dynamic-range layer in their own ways, or not at all.
COARSE = Tolerance(5e-2)
# No two runs agree on the first three, and no two kernels on the order of equal scores. LiteRT's quick kernel of the
# last departs from its own reference on x86.
UNSETTLED = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL", "TFLite_Detection", "shuffled")


@pytest.fixture(params=RUNTIMES)
def trial(request, tmp_path):
    return Trial(request.param, tmp_path)


def assert_right(trial, least_share):
    trial.assert_right()
    written, refused = len(trial.jobs), len(trial.refused)
    print(f"{trial.target} runs {written} of {written + refused}")
    assert written >= least_share * (written + refused)


def test_drawn_nodes(trial):
    for name, dtype in CASES:
        # That binding takes no uint16, and that runtime no input of a type that it has no kernel for.
        if (trial.target, dtype) == ("tflite-2.14", "uint16") or (
            trial.target == "onert" and name in ("SHAPE", "RANK")
        ):
            continue
        for seed in range(DRAWS // 10):
            model, inputs = draw_node(OPERATORS[name][0], dtype, np.random.default_rng(seed))
            trial.convert((name, dtype, seed), model, [inputs])
    assert_right(trial, 0.45)


def test_drawn_layers(trial):
    for name, types in LAYER_CASES:
        for seed in range(0 if name.startswith(UNSETTLED) else DRAWS // 5):
            model = draw_layer(name, types, rng := np.random.default_rng(seed))
            runs = [random_inputs(model, rng) for _ in range(2)]
            trial.convert((name, types, seed), model, runs, COARSE if HYBRID in str(types) else FINE)
    assert_right(trial, 0.3)


def test_random_graphs(trial):
    for seed in range(DRAWS):
        graphs = {"network": draw_network(seed)} | {
            dtype: draw_tensor_graph(seed, dtype) for dtype in ("float32", "int8")
        }
        for kind, model in graphs.items():
            runs = [random_inputs(model, np.random.default_rng(seed))]
            trial.convert((kind, seed), model, runs, COARSE if kind == "int8" else FINE)
    assert_right(trial, 0.6)


@pytest.mark.parametrize("scheme", [{}, {"type": "int8"}, {"type": "uint8"}, {"type": "int16"}], ids=str)
def test_quantised_random_graphs(trial, scheme):
    for seed in range(DRAWS // 2):
        model = draw_network(seed)
        samples = np.stack([random_inputs(model, np.random.default_rng(draw))[0] for draw in range(4)])
        try:
            hone.quantize(model, trial.path(), samples, target=trial.target, check=False, **scheme)
        except RuntimeError as error:
            trial.refused[seed] = str(error)
            continue
        written = trial.path().read_bytes()
        (port,) = hone.Interpreter(model_content=written).get_input_details()
        scale, zero_point = port["quantization"]
        if scale:
            limits = np.iinfo(port["dtype"])
            samples = np.clip(np.round(samples / scale) + zero_point, limits.min, limits.max)
        trial.add(seed, written, [[samples[0]]], COARSE)
    lacks_type = (trial.target, scheme.get("type")) in [("tflite-micro", "uint8"), ("onert", "int16")]
    assert all(trial.target in reason for reason in trial.refused.values())
    assert_right(trial, 0 if lacks_type else 0.8)


def sample(port, rng, shared):
    """Noise would leave a detector to choose among equal scores."""
    if port["dtype"] == np.uint8 and len(port["shape"]) == 4 and port["shape"][3] == 3:
        return np.asarray(Image.open(shared / "data/cat.bmp").resize(tuple(port["shape"][2:0:-1])))[None]
    return rng.uniform(0, 1 if port["dtype"] == np.float32 else 100, port["shape"])


def test_published_models(trial, shared):
    for path in sorted((shared / "models").glob("*/*.*")):
        model, rng = path.read_bytes(), np.random.default_rng(0)
        ports = hone.Interpreter(model_content=model).get_input_details()
        if any(min(port["shape_signature"][1:], default=0) < 0 for port in ports):
            continue
        inputs = [sample(port, rng, shared) for port in ports]
        chooses = path.name.startswith(("deeplab", "movenet", "traffic"))
        trial.convert(path.name, model, [inputs], Tolerance(1e-3 if "f32" in path.name else 5e-2, chooses))
    assert_right(trial, 0.6)
