"""Whole trained and full-size models against LiteRT's reference kernels, as read and after being rewritten."""

import numpy as np
import pytest

from nets import operators
from oracles import (
    MODEL_TOLERANCE,
    assert_agree,
    assert_sound_file,
    distance,
    litert,
    random_inputs,
    run,
    run_hone,
    run_onert,
    run_real,
)

ZOO_NETWORKS = [
    "mobilenet_v1_128",
    "mobilenet_v2_224",
    "mobilenet_v3_224",
    "efficientnet_b0_224",
    "inception_v3_299",
    "resnet50_224",
]
ZOO = [f"{network}_{kind}" for network in ZOO_NETWORKS for kind in ("f32", "int8")] + ["mobilenet_v2_224_f16"]
SHARED = [
    "resnet8_cifar_f32",
    "resnet8_cifar_int8",
    "wake_words_96_f32",
    "wake_words_96_int8",
    "keywords_int8",
    "anomaly_int8",
    "mobilenet_v1_025_128_uint8",
    "mobilenet_v2_224_uint8",
]
FLOAT_MODELS = [name for name in SHARED + ZOO if "int8" not in name]


def draw_inputs(model):
    """Floats lie in -1..1, for which the zoo is normalised; far outside it, its networks amplify rounding errors."""
    rng = np.random.default_rng(0)
    (values,) = random_inputs(model, rng)
    return [np.float32(rng.uniform(-1, 1, values.shape)) if values.dtype == np.float32 else values]


@pytest.fixture
def path(request, name):
    folder = request.getfixturevalue("zoo") if name in ZOO else request.getfixturevalue("shared") / "models/tflite"
    return folder / f"{name}.tflite"


@pytest.mark.parametrize("name", SHARED + ZOO)
def test_agrees_with_litert_also_after_a_trip_through_circle(name, path, convert):
    model = path.read_bytes()
    inputs = draw_inputs(model)
    expected = run(litert(model), inputs)
    tolerance = MODEL_TOLERANCE
    if name in FLOAT_MODELS:
        tolerance = max(tolerance, 3 * distance(run(litert(model, "xnnpack"), inputs)[0], expected[0]))
    assert_agree(run_hone(model, inputs), expected, tolerance, "as read")
    if name in SHARED:
        assert_agree(run_hone(model, inputs, "reference"), expected, tolerance, "reference backend")

    circle = convert(model, suffix=".circle")
    assert_sound_file(circle)
    assert_agree(run_hone(circle, inputs), expected, tolerance, "as .circle")
    back = convert(circle)
    assert_sound_file(back)
    assert len(back) <= len(model) * 1.01
    # Only the reference path has exact integers, but for floats the quick one will do.
    assert_agree(run(litert(back, "xnnpack" if name in FLOAT_MODELS else "reference"), inputs), expected, tolerance)


@pytest.mark.parametrize(
    "name", ["resnet8_cifar_f32", "wake_words_96_f32", "mobilenet_v1_128_f32", "mobilenet_v2_224_f32"]
)
def test_float_circle_runs_in_onert(path, convert, tmp_path):
    model = path.read_bytes()
    inputs = draw_inputs(model)
    actual = run_onert(convert(model, suffix=".circle"), inputs, tmp_path)
    assert_agree(actual, run(litert(model, "xnnpack"), inputs), MODEL_TOLERANCE)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_quantised_model_is_all_integer_and_runs_in_litert(path, quantize, dtype):
    model = path.read_bytes()
    inputs = draw_inputs(model)
    quantised = quantize(model, inputs[0], "--type", dtype, "--no-check")
    assert_sound_file(quantised)
    assert not {"QUANTIZE", "DEQUANTIZE"} & set(operators(quantised))
    (expected,) = run(litert(model, "xnnpack"), inputs)
    for kernels in ("xnnpack", "builtin"):
        (actual,) = run_real(litert(quantised, kernels), inputs)
        # The zoo's weights are random, and its own int8 files are off by a quarter.
        assert np.linalg.norm(actual - expected) < 0.5 * np.linalg.norm(expected), kernels


@pytest.mark.parametrize("name", ["resnet8_cifar_f32"])
def test_quantised_resnet8_keeps_its_accuracy(path, shared, quantize):
    images, labels = np.load(shared / "data/cifar10_test.npy"), np.load(shared / "data/cifar10_test_labels.npy")
    quantised = quantize(path.read_bytes(), np.load(shared / "data/cifar10_calibration.npy"))

    def accuracy(interpreter):
        return np.mean([run_real(interpreter, [image[None]])[0].argmax() for image in images] == labels.ravel())

    in_float = accuracy(litert(path.read_bytes(), "xnnpack"))
    for kernels in ("xnnpack", "builtin"):
        in_int8 = accuracy(litert(quantised, kernels))
        print(f"{kernels}: {in_int8:.1%} in int8, {in_float:.1%} in float")
        assert in_int8 >= in_float - 0.01
