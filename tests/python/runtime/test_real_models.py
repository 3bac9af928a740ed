"""Detectors, speech models and transformers against LiteRT, over consecutive runs, before and after `hone convert`."""

import numpy as np
import pytest
from tflite_micro.python.tflite_micro import runtime as micro

import hone
import test_published_models as published
from nets import parse
from oracles import MODEL_TOLERANCE, assert_agree, distance, litert, run, run_hone, run_in_turn, run_onert

HYBRID_TOLERANCE = 3e-2
RUNS = 3
SHARED = [
    "basic_pitch_f32",
    "blazeface_f16",
    "blazeface_sparse_f16",
    "conformer_f32",
    "deeplab_v3_uint8",
    "denoise_lstm_dynamic",
    "denoise_lstm_f32",
    "dense_blockwise_int4",
    "face_landmark_f32",
    "keywords_dynamic",
    "micro_speech_int8",
    "mnist_lstm_int8",
    "movenet_int8",
    "streaming_wake_word_int8",
    "traffic_ssd_uint8",
]
MICRO = ["keyword_svdf_int8", "person_detect_int8"]
ZOO = ["encoder_l6_128_f32", "encoder_l6_128_dynamic"]


def draw(details, rng):
    dtype = np.dtype(details["dtype"])
    if dtype.kind == "f":
        return rng.uniform(-1, 1, details["shape"])
    if dtype.kind == "b":
        return rng.integers(0, 2, details["shape"])
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, details["shape"], endpoint=True)


@pytest.mark.parametrize("name", SHARED + ZOO)
def test_agrees_with_litert(name, request, convert):
    folder = request.getfixturevalue("zoo") if name in ZOO else request.getfixturevalue("shared") / "models/tflite"
    model = (folder / f"{name}.tflite").read_bytes()
    written = convert(model)

    # Its reference kernels refuse blockwise weights.
    kernels = "xnnpack" if "blockwise" in name else "reference"

    rng = np.random.default_rng(0)
    inputs = hone.Interpreter(model_content=model).get_input_details()
    sequence = [[draw(details, rng) for details in inputs] for _ in range(RUNS)]
    expected = run_in_turn(litert(model, kernels), sequence)
    tolerance = HYBRID_TOLERANCE if "dynamic" in name or "int4" in name else MODEL_TOLERANCE
    if name.endswith(("f32", "f16")):
        default = run_in_turn(litert(model, "xnnpack"), sequence)
        tolerance = max(tolerance, *(3 * distance(a, b) for a, b in zip(default, expected, strict=True)))

    contestants = {
        "as read": hone.Interpreter(model_content=model, num_threads=2),
        "as written": hone.Interpreter(model_content=written),
        "as written, in LiteRT": litert(written, kernels),
    }
    for context, interpreter in contestants.items():
        assert_agree(run_in_turn(interpreter, sequence), expected, tolerance, context)


@pytest.mark.parametrize("name", MICRO)
def test_agrees_with_tflite_micro(name, shared, convert):
    """LiteRT refuses the axis of a bias's scales in one, and overruns the 8-bit state of the other."""
    model = (shared / f"models/tflite/{name}.tflite").read_bytes()
    written, rng = convert(model), np.random.default_rng(0)
    oracles = [micro.Interpreter.from_bytes(content) for content in (model, written)]
    ours = [hone.Interpreter(model_content=content) for content in (model, written)]
    for _ in range(20):
        (details,) = ours[0].get_input_details()
        values = draw(details, rng).astype(details["dtype"])
        for oracle, interpreter in zip(oracles, ours, strict=True):
            oracle.set_input(values, 0)
            oracle.invoke()
            assert_agree(run(interpreter, [values]), [oracle.get_output(0)])


def test_a_circle_file_that_one_wrote_agrees_with_onert(shared, convert, tmp_path):
    model = (shared / "models/circle/from_onnx.circle").read_bytes()
    rng = np.random.default_rng(0)
    inputs = [np.float32(draw(details, rng)) for details in hone.Interpreter(model_content=model).get_input_details()]
    expected = run_onert(model, inputs, tmp_path)
    assert_agree(run_hone(model, inputs), expected)
    assert_agree(run(litert(convert(model)), inputs), expected)


def test_the_loop_that_one_wrote_runs_its_tensorflow_product(shared, convert):
    """No other runtime has its BatchMatMulV2. If the counter is 10, the body adds 1 to it, and gives x' times twos."""
    model = (shared / "models/circle/while.circle").read_bytes()
    written = convert(model)
    assert b"BatchMatMulV2" in [code.customCode for code in parse(written).operatorCodes]
    matrix = np.float32([[1, 2, 3], [4, 5, 7]])
    for content in (model, written):
        interpreter = hone.Interpreter(model_content=content, experimental_preserve_all_tensors=True)
        assert interpreter.num_subgraphs() == 3
        result = parse(content).subgraphs[0].operators[0].outputs[1]
        for counter, last, product in [(3, 3, matrix), (10, 11, matrix.T @ np.full((2, 3), 2)), (11, 11, matrix)]:
            assert run(interpreter, [counter, matrix]) == [last]
            np.testing.assert_array_equal(interpreter.get_tensor(result), product)


def test_every_shared_model_has_a_test(shared):
    assert {path.stem for path in (shared / "models/tflite").iterdir()} == {*SHARED, *MICRO, *published.SHARED}
    assert {path.stem for path in (shared / "models/circle").iterdir()} == {"from_onnx", "while"}
