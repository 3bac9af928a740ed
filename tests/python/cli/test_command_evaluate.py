"""hone evaluate."""

import json

import numpy as np
import pytest
from PIL import Image

from commands import assert_error, echo_model, succeeded, write
from nets import Net, Scale
from oracles import litert, run_real

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(0, 10, 50)
# Whole numbers, so that many scores tie.
SCORES = np.float32(RNG.integers(0, 4, (50, 10)) + np.eye(10)[CLASSES])
RANKING = np.argsort(-SCORES, kind="stable")
NAMES = list("jihgfedcba")


@pytest.fixture
def evaluate(hone_cli, tmp_path):
    """In a folder with SCORES as x.npy, CLASSES as y.npy, and m.tflite, whose scores are its input."""
    echo_model(tmp_path / "m.tflite", ([1, 10],))
    np.save(tmp_path / "x.npy", SCORES)
    np.save(tmp_path / "y.npy", CLASSES)
    write(tmp_path / "labels.txt", "".join(f"{name} more words\n" for name in NAMES).encode())
    return lambda line: hone_cli("evaluate", *line.split(), cwd=tmp_path)


def models_of(result):
    return json.loads(succeeded(result))["models"]


def assert_right(model):
    hits = CLASSES[:, None] == RANKING
    assert (model["top1"], model["top5"]) == (hits[:, 0].mean(), hits[:, :5].any(1).mean())


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.save(file, CLASSES.astype(np.uint8)[:, None]),
        lambda file: np.save(file, np.eye(10)[CLASSES]),
        lambda file: np.savetxt(file, CLASSES),
        lambda file: file.write(("\ufeff" + " \r\n".join(map(str, CLASSES)) + "\r\n\r\n").encode()),
        lambda file: file.write("\n".join(NAMES[number] for number in CLASSES).encode()),
    ],
    ids=["column", "one-hot", "savetxt", "notepad", "names"],
)
def test_the_figures_are_those_of_numpy(evaluate, tmp_path, save):
    with (tmp_path / "truth").open("wb") as file:
        save(file)
    assert_right(*models_of(evaluate("m.tflite --data x.npy --truth truth --labels labels.txt --json")))


@pytest.mark.parametrize(
    ("names", "flags"), [(range(10), ""), (sorted(NAMES), "--truth set"), (NAMES, "--labels labels.txt")]
)
def test_subfolders_are_classes(evaluate, tmp_path, names, flags):
    for name in names:
        (tmp_path / f"set/{name}").mkdir(parents=True)
    for number, scores in enumerate(SCORES):
        np.save(tmp_path / f"set/{names[CLASSES[number]]}/{number}.npy", scores)
    assert_right(*models_of(evaluate(f"m.tflite --data set --json {flags}")))


def test_subfolders_are_numbered_by_their_order_only_if_all_are_there(evaluate, tmp_path):
    for name in ("7", "b"):
        (tmp_path / f"set/{name}").mkdir(parents=True)
        np.save(tmp_path / f"set/{name}/x.npy", np.eye(10)[7])
    assert_error(evaluate("m.tflite --data set"), "set: it has 2 classes", "10 scores")
    assert_error(evaluate("m.tflite --data set --labels labels.txt"), "'7' is not among the labels")
    assert_error(evaluate("m.tflite --data set/7"), "--truth")
    (tmp_path / "set/b").rename(tmp_path / "set/003")
    assert models_of(evaluate("m.tflite --data set --json"))[0]["top1"] == 0.5


def test_models_stand_side_by_side_with_the_sampling_error(evaluate, tmp_path):
    echo_model(tmp_path / "coarse.tflite", ([1, 10], np.int8, Scale(3.0)))
    line = "coarse.tflite m.tflite --data x.npy --truth y.npy"
    coarse, exact = models_of(evaluate(f"{line} --json"))
    choices = np.round(SCORES / 3).argmax(1)
    assert_right(exact)
    assert (coarse["top1"], coarse["top1_agreement"]) == ((choices == CLASSES).mean(), None)
    assert exact["top1_agreement"] == (choices == RANKING[:, 0]).mean() < 1
    # Wilson's interval holds the rates from which the measured one is at most 1.96 standard errors away.
    rates = np.linspace(0, 1, 100_001)
    distances = abs(rates - exact["top1"])
    assert exact["top1_margin"] == pytest.approx(
        distances[distances**2 <= 1.96**2 * rates * (1 - rates) / 50].max(), abs=1e-4
    )
    assert f"{exact['top1']:.1%} +-{100 * exact['top1_margin']:.1f}" in succeeded(evaluate(line)).splitlines()[2]


def test_twins_take_arrays_in_either_layout_and_pictures_in_their_own_size(evaluate, tmp_path):
    for name, shape, axes in [
        ("first", [1, 3, 4, 5], [2, 3]),
        ("last", [1, 4, 5, 3], [1, 2]),
        ("open", [1, -1, -1, 3], [1, 2]),
    ]:
        net = Net()
        x = net.input(np.abs(shape), signature=shape if -1 in shape else None)
        write(tmp_path / f"{name}.tflite", net.finish(net.op("MEAN", [x, net.ints(axes)])))
    colours = np.eye(3, dtype=np.uint8)[[2, 0, 1, 1]] * 9
    np.save(tmp_path / "x.npy", np.broadcast_to(colours[:, None, None], (4, 4, 5, 3)))
    np.save(tmp_path / "y.npy", [2, 0, 1, 0])
    (tmp_path / "pictures").mkdir()
    for number, colour in enumerate(colours):
        Image.new("RGB", (7 + number, 9), tuple(colour)).save(tmp_path / f"pictures/{number}.png")
    for data in ("x.npy", "pictures --std 255"):
        models = models_of(evaluate(f"first.tflite last.tflite open.tflite --truth y.npy --json --data {data}"))
        assert [model["top1"] for model in models] == [0.75] * 3


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (CLASSES[1:], "classes of 49 samples, but the data has 50"),
        (CLASSES + 1, "has class 10, but output"),
        (CLASSES - 1, "is -1, which is no class number"),
        (CLASSES + 0.5, "no class number"),
        (SCORES, "row 0 is not one-hot"),
        (b"1\n\n2\n", "y.npy.txt:2"),
        ("1\n2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(evaluate, tmp_path, truth, message):
    is_text = isinstance(truth, bytes)
    write(tmp_path / "y.npy.txt", truth) if is_text else np.save(tmp_path / "y.npy", truth)
    assert_error(evaluate("m.tflite --data x.npy --truth y.npy" + ".txt" * is_text), "y.npy", message)


def test_a_model_without_class_scores_is_refused(evaluate, tmp_path):
    echo_model(tmp_path / "ids.tflite", ([1, 10], np.int32))
    assert_error(evaluate("m.tflite ids.tflite --data x.npy --truth y.npy"), "ids.tflite", "class scores", "INT32")


def test_a_quantised_model_takes_the_pixels_that_it_was_calibrated_on(hone_cli, example):
    succeeded(hone_cli("quantize", "shapes.tflite", "q.tflite", "--data", "calibration.npy", cwd=example))
    interpreter = litert((example / "q.tflite").read_bytes())
    choices = [run_real(interpreter, [x[None]])[0].argmax() for x in np.load(example / "calibration.npy")]
    np.save(example / "y.npy", choices)
    result = hone_cli("evaluate", "q.tflite", "--data", "calibration.npy", "--truth", "y.npy", "--json", cwd=example)
    assert models_of(result)[0]["top1"] == 1
