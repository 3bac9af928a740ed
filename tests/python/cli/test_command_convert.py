"""hone convert and hone quantize."""

import json
import re

import numpy as np
import pytest

from commands import assert_error, succeeded, write
from nets import Net, operators
from oracles import assert_agree, litert, run, run_real


def test_convert_goes_by_extension_and_optimises_unless_told_not_to(hone_cli, example):
    source = (example / "shapes.tflite").read_bytes()
    succeeded(hone_cli("convert", "shapes.tflite", "plain.circle", "--no-optimize", cwd=example))
    succeeded(hone_cli("convert", "plain.circle", "back.tflite", cwd=example))
    plain, back = (example / "plain.circle").read_bytes(), (example / "back.tflite").read_bytes()
    assert (plain[4:8], back[4:8]) == (b"CIR0", b"TFL3")
    assert operators(plain) == operators(source)
    assert operators(back) == [name for name in operators(source) if name != "RELU"]
    inputs = [np.load(example / "calibration.npy")[:1]]
    assert_agree(run(litert(back), inputs), run(litert(source), inputs))


def test_a_model_can_be_converted_onto_itself(hone_cli, example):
    assert "unchanged" in succeeded(hone_cli("convert", "shapes.tflite", "shapes.tflite", cwd=example))
    assert "RELU" not in operators((example / "shapes.tflite").read_bytes())


def test_the_reported_drift_is_what_litert_measures(hone_cli, example):
    samples = np.load(example / "calibration.npy") // 3
    np.save(example / "dim.npy", samples)
    report = succeeded(hone_cli("quantize", "shapes.tflite", "q.tflite", "--data", "dim.npy", cwd=example))
    assert "int8, one scale a channel" in report
    before, after = (
        np.array([run_real(litert((example / name).read_bytes()), [sample[None]])[0] for sample in samples])
        for name in ("shapes.tflite", "q.tflite")
    )
    percent, sqnr = map(float, re.search(r"at most (\S+)%.*SQNR (\S+) dB", report).groups())
    assert percent == pytest.approx(100 * abs(after - before).max() / before.max(), rel=0.01)
    assert sqnr == pytest.approx(10 * np.log10((before**2).sum() / ((after - before) ** 2).sum()), abs=0.1)


def test_samples_are_cast_and_may_have_a_batch_axis(hone_cli, example):
    samples = np.load(example / "calibration.npy")
    results = set()
    for form in (samples, samples[:, None].astype(np.float32), np.asfortranarray(samples.astype(">f8"))):
        np.save(example / "x.npy", form)
        succeeded(hone_cli("quantize", "shapes.tflite", "q.tflite", "--data", "x.npy", cwd=example))
        results.add((example / "q.tflite").read_bytes())
    assert len(results) == 1


def test_types_can_be_chosen(hone_cli, example):
    flags = ["--type", "uint8", "--input-type", "float32", "--data", "random"]
    result = hone_cli("quantize", "shapes.tflite", "q.tflite", *flags, cwd=example)
    assert "for timing only" in result.stderr
    interpreter = litert((example / "q.tflite").read_bytes())
    assert interpreter.get_input_details()[0]["dtype"] is np.float32
    assert interpreter.get_output_details()[0]["dtype"] is np.uint8


def test_several_inputs_get_their_own_samples_by_name(hone_cli, tmp_path):
    net = Net()
    write(
        tmp_path / "m.tflite", net.finish(net.binary("ADD", net.input([1, 2], name="b"), net.input([1, 2], name="a")))
    )
    np.save(tmp_path / "a.npy", [[0, 1000]])
    np.save(tmp_path / "b.npy", [[0, 1]])
    command = ["quantize", "m.tflite", "q.tflite", "--data", "a=a.npy", "--data", "b=b.npy"]
    succeeded(hone_cli(*command, cwd=tmp_path))
    details = litert((tmp_path / "q.tflite").read_bytes()).get_input_details()
    assert [entry["quantization"][0] for entry in details] == pytest.approx([1 / 255, 1000 / 255])

    np.save(tmp_path / "a.npy", [[0, 1000]] * 3)
    assert_error(hone_cli(*command, cwd=tmp_path), "a.npy: it holds 3 samples, but b.npy holds 1")


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (
            np.zeros((2, 3, 32, 32)),
            "has shape [2, 3, 32, 32], but its first axis must count samples of input 'picture'",
        ),
        (np.zeros((0, 32, 32, 3)), "holds no samples"),
        (np.stack([np.zeros((32, 32, 3)), np.full((32, 32, 3), np.nan)]), "sample 1"),
    ],
)
def test_bad_samples_leave_the_output_unharmed(hone_cli, example, samples, message):
    np.save(example / "x.npy", samples)
    output = write(example / "q.tflite", b"earlier")
    assert_error(hone_cli("quantize", "shapes.tflite", output, "--data", "x.npy", cwd=example), message)
    assert output.read_bytes() == b"earlier"


@pytest.mark.parametrize(("flags", "check"), [([], "on 3 drawn inputs"), (["--no-check"], "unchecked")])
def test_convert_prints_its_figures_as_json(hone_cli, example, flags, check):
    report = json.loads(succeeded(hone_cli("convert", "shapes.tflite", "out.tflite", "--json", *flags, cwd=example)))
    written = (example / "out.tflite").read_bytes()
    assert (report["bytes"], report["operators"]) == (len(written), len(operators(written)))
    assert report["check"].endswith(check)
    assert "settings" not in report
