"""Published ONNX models against ONNX Runtime: run by Hone, and as the written file by LiteRT."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import hone
from onnx_inputs import draw_feed
from onnx_nets import count_operators, open_session
from oracles import MODEL_TOLERANCE, assert_agree, cosine, litert, run_at_sizes


def answers(path, hone_cli, folder, *options):
    """ONNX Runtime's, and then Hone's and LiteRT's; and the written file."""
    session = open_session(path)
    feed = draw_feed(session)
    done = hone_cli("convert", path, folder / "out.tflite", *options)
    assert done.returncode == 0, done.stderr
    content = (folder / "out.tflite").read_bytes()
    interpreters = [hone.Interpreter(path), litert(content, "xnnpack")]
    for interpreter in interpreters:
        assert [port["name"] for port in interpreter.get_input_details()] == list(feed)
        assert [port["name"] for port in interpreter.get_output_details()] == [o.name for o in session.get_outputs()]
    return session.run(None, feed), [run_at_sizes(each, list(feed.values())) for each in interpreters], content


@pytest.mark.parametrize("name", ["basic_pitch", "denoise_lstm", "magika", "silero_vad", "ultraface_rfb_320"])
def test_shared_models(name, shared, hone_cli, tmp_path):
    expected, results, content = answers(shared / f"models/onnx/{name}.onnx", hone_cli, tmp_path)
    for result in results:
        assert_agree(result, expected, MODEL_TOLERANCE)
    operators = count_operators(content)
    if name == "basic_pitch":
        assert (
            operators.total() <= count_operators((shared / "models/tflite/basic_pitch_f32.tflite").read_bytes()).total()
        )
    if name == "ultraface_rfb_320":
        assert operators["TRANSPOSE"] == 1


def test_silero_with_fixed_shapes_and_at_8_khz(shared, hone_cli, tmp_path):
    path = shared / "models/onnx/silero_vad.onnx"
    open_sizes = answers(path, hone_cli, tmp_path)[2]
    expected, results, _ = answers(path, hone_cli, tmp_path, "--input-shape=input=1,576", "--input-shape=state=2,1,128")
    assert_agree(results[1], expected, MODEL_TOLERANCE)
    rng = np.random.default_rng(0)
    feed = {
        "input": rng.random((3, 288), np.float32),
        "state": rng.random((2, 3, 128), np.float32),
        "sr": np.array(8000),
    }
    for interpreter in (hone.Interpreter(path), litert(open_sizes, "xnnpack")):
        assert_agree(
            run_at_sizes(interpreter, list(feed.values())), open_session(path).run(None, feed), MODEL_TOLERANCE
        )


@pytest.mark.parametrize("name", ["model", "model_quantized"])
def test_minilm(name, hone_cli, tmp_path):
    try:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
    except OSError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    expected, results, content = answers(path, hone_cli, tmp_path)
    assert count_operators(content)["GELU"] == 6
    if name == "model":
        for result in results:
            assert_agree(result, expected, MODEL_TOLERANCE)
        return
    # One rounding that goes the other way sets off many, also between two settings of ONNX Runtime.
    session = open_session(path)
    feeds = [draw_feed(session, seed) for seed in range(8)]
    expected = [session.run(None, feed)[0] for feed in feeds]
    for interpreter in (hone.Interpreter(path), litert(content, "xnnpack")):
        assert cosine([run_at_sizes(interpreter, list(feed.values()))[0] for feed in feeds], expected) >= 0.99
