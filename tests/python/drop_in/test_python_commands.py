"""Each function gives what its command prints with --json."""

import json

import numpy as np
import pytest

import hone
from commands import succeeded, write
from onnx_nets import OnnxNet
from oracles import litert


@pytest.fixture
def printed(hone_cli, example, monkeypatch):
    monkeypatch.chdir(example)
    return lambda line: json.loads(succeeded(hone_cli(*line.split(), "--json")))


def test_reports_are_those_of_the_commands(printed):
    np.save("truth.npy", truth := np.arange(len(np.load("calibration.npy"))) % 6)
    model, data = "shapes.tflite", np.load("calibration.npy")
    assert hone.quantize(model, "q.tflite", data, type="int8", layers={"scores": ("int16", "channel")}) == printed(
        f"quantize {model} q.tflite --data calibration.npy --type int8 --layer scores=int16,channel"
    )
    assert hone.inspect(model, target="onert") == printed(f"inspect {model} --target onert")
    assert hone.compare(model, "q.tflite", data, layers=True) == printed(
        f"compare {model} q.tflite --data calibration.npy --layers"
    )
    assert hone.evaluate(model, "q.tflite", data=data, truth=truth) == printed(
        f"evaluate {model} q.tflite --data calibration.npy --truth truth.npy"
    )
    assert hone.codegen(model, "c", prefix="net", max_ram="1M") == printed(
        f"codegen {model} c --prefix net --max-ram 1M"
    )
    assert hone.pack(model, "p.zip") == printed(f"pack {model} p.zip") == {"package": "p.zip", "models": [model]}
    timed = hone.bench(model, runs=3, profile=True, backend=["reference", "cpu"], pin={"cpu": "CONV_2D"})
    assert (timed["runs"], timed.keys()) == (
        3,
        printed(f"bench {model} --runs 1 --profile --backend reference,cpu").keys(),
    )


def test_models_that_differ_are_an_answer():
    def scaled(factor):
        net = OnnxNet()
        return net.model(net.Mul(net.input("x", [4]), factor)).SerializeToString()

    assert [hone.compare(scaled(2.0), scaled(factor))["agree"] for factor in (2.0, 3.0)] == [True, False]


def test_shapes_layout_and_the_signature_of_an_onnx_model(tmp_path, monkeypatch):
    net = OnnxNet()
    y = net.Conv(net.input("picture", ["n", 3, "h", "w"]), np.ones((2, 3, 1, 1)), outputs=["planes"])
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "-m.onnx", net.model(y).SerializeToString())
    assert hone.Interpreter("-m.onnx").get_signature_list() == {
        "serving_default": {"inputs": ["picture"], "outputs": ["planes"]}
    }
    for shape in [(1, 3, 4, 5), {"picture": [1, 3, 4, 5]}]:
        hone.convert("-m.onnx", "m.tflite", input_shape=shape, nhwc_io=True)
        runner = litert((tmp_path / "m.tflite").read_bytes()).get_signature_runner()
        np.testing.assert_array_equal(
            runner(picture=np.ones((1, 4, 5, 3), np.float32))["planes"], np.full((1, 4, 5, 2), 3)
        )


def test_errors_speak_of_keywords(example):
    with pytest.raises(ValueError, match=r"target=: there is no target 'none'"):
        hone.inspect(example / "shapes.tflite", target="none")
    with pytest.raises(ValueError, match="colour="):
        hone.inspect(example / "shapes.tflite", colour="red")
    with pytest.raises((RuntimeError, ValueError), match=r"^model: it is not"):
        hone.inspect(b"no model at all")
