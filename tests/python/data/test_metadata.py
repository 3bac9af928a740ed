"""TFLite's metadata: scaling and labels are recorded, stay true, and stand in for the flags."""

import io
import json
import zipfile

import numpy as np
import pytest
from flatbuffers import number_types, table
from PIL import Image

from commands import assert_error, succeeded, write
from nets import Net, parse
from oracles import litert, run

COLOURS = {"red": (200, 40, 30), "grün": (20, 210, 60), "blue, deep": (30, 20, 190)}
SCALING = ["--mean", "127.5", "--std", "127.5"]
IMAGENET = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model whose scores are the means of its channels, labels for those, and a picture of each class."""
    net = Net()
    means = net.op("MEAN", [net.input([1, 4, 4, 3], name="picture"), net.ints([1, 2])], keepDims=False)
    write(tmp_path / "plain.tflite", net.finish(net.dense(means, np.eye(3), np.zeros(3), name="scores")))
    (tmp_path / "labels.txt").write_text("\r\n".join(COLOURS), "utf-8-sig")
    for name, colour in COLOURS.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (4, 4), colour).save(tmp_path / "photos" / name / "1.png")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def follow(data, *path):
    """Reads the metadata by the slots of metadata_schema.fbs. A pair is a vector's slot and a position in it."""
    found = table.Table(data, int.from_bytes(data[:4], "little"))
    for step in path:
        slot, position = step if isinstance(step, tuple) else (step, None)
        offset = found.Offset(4 + 2 * slot)
        assert offset, step
        found = table.Table(
            data, found.Indirect(found.Pos + offset if position is None else found.Vector(offset) + 4 * position)
        )
    return found


def recorded(content):
    """The first input's means and deviations, and the first output's labels."""
    model = parse(content)
    data = bytes(model.buffers[next(m.buffer for m in model.metadata if m.name == b"TFLITE_METADATA")].data)
    assert data[4:8] == b"M001"
    scaling, file = follow(data, (3, 0), (2, 0), (4, 0), 1), follow(data, (3, 0), (3, 0), (6, 0))
    means, deviations = (scaling.GetVectorAsNumpy(number_types.Float32Flags, scaling.Offset(at)) for at in (4, 6))
    labels = zipfile.ZipFile(io.BytesIO(content)).read(file.String(file.Pos + file.Offset(4)).decode())
    return means.tolist(), deviations.tolist(), labels.decode().splitlines()


def best(hone_cli, model, *flags):
    score, _, label = succeeded(hone_cli("run", model, "--input", "photos/grün/1.png", *flags)).splitlines()[0].split()
    return pytest.approx(float(score), abs=0.02), label


def test_flags_are_recorded_and_then_not_needed(hone_cli, folder):
    succeeded(hone_cli("convert", "plain.tflite", "told.tflite", *SCALING, "--labels", "labels.txt"))
    content = (folder / "told.tflite").read_bytes()
    assert recorded(content) == ([127.5], [127.5], list(COLOURS))
    assert run(litert(content), [np.ones((1, 4, 4, 3))])[0].tolist() == [[1, 1, 1]]
    assert best(hone_cli, "told.tflite") == (210 / 127.5 - 1, "grün")
    assert best(hone_cli, "told.tflite", "--mean", "0", "--std", "255") == (210 / 255, "grün")
    report = json.loads(succeeded(hone_cli("evaluate", "told.tflite", "--data", "photos", "--json")))
    assert report["models"][0]["top1"] == 1


@pytest.mark.parametrize("scheme", ["", "--type int8", "--type uint8", "--type int16", "--fold-normalization"])
@pytest.mark.parametrize("flags", [SCALING, IMAGENET, [*IMAGENET, "--bgr"]], ids=["even", "imagenet", "bgr"])
def test_they_stay_true_through_quantisation(flags, scheme, hone_cli, folder):
    succeeded(hone_cli("convert", "plain.tflite", "told.tflite", *flags, "--labels", "labels.txt"))
    succeeded(
        hone_cli("quantize", "told.tflite", "small.tflite", "--data", "photos", "--ranges", "min-max", *scheme.split())
    )
    for name in COLOURS:
        answers = []
        for command in (["plain.tflite", *flags, "--labels", "labels.txt"], ["small.tflite"]):
            lines = succeeded(hone_cli("run", *command, "--input", f"photos/{name}/1.png")).splitlines()
            answers.append({line.split(maxsplit=2)[2]: float(line.split()[0]) for line in lines})
        assert answers[1] == pytest.approx(answers[0], abs=0.05)
    if "fold" in scheme:
        assert recorded((folder / "small.tflite").read_bytes())[:2] == ([0], [1])


def test_a_uint8_input_takes_the_pixels_themselves(hone_cli, folder):
    succeeded(hone_cli("quantize", "plain.tflite", "small.tflite", "--data", "photos", "--type", "uint8", *SCALING))
    (port,) = litert((folder / "small.tflite").read_bytes()).get_input_details()
    assert port["quantization"] == pytest.approx((1 / 127.5, 127.5), rel=0.005)


def test_other_appended_files_are_kept(hone_cli, folder):
    with zipfile.ZipFile("plain.tflite", "a") as archive:
        archive.writestr("labels.txt", "something else")
    succeeded(hone_cli("convert", "plain.tflite", "told.tflite", *SCALING, "--labels", "labels.txt"))
    assert zipfile.ZipFile("told.tflite").read("labels.txt") == b"something else"
    assert recorded((folder / "told.tflite").read_bytes())[2] == list(COLOURS)


def test_labels_that_fit_no_output_are_refused(hone_cli, folder):
    (folder / "five.txt").write_text("a\nb\nc\nd\ne\n")
    assert_error(
        hone_cli("convert", "plain.tflite", "told.tflite", "--labels", "five.txt"), "five.txt", "5 labels", "scores"
    )
    assert not (folder / "told.tflite").exists()


def test_a_published_model_needs_no_flags(hone_cli, shared, tmp_path):
    source = shared / "models/tflite/mobilenet_v2_224_uint8.tflite"
    succeeded(hone_cli("convert", source, tmp_path / "again.tflite"))
    for model in source, tmp_path / "again.tflite":
        assert "macaw" in succeeded(hone_cli("run", model, "--input", shared / "data/parrot.jpg")).splitlines()[0]
