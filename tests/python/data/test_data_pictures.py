"""From pictures to inputs: their scaling, framing and layout, and the normalisation that is folded into a model."""

import json

import numpy as np
import pytest
from PIL import Image

import hone
from commands import assert_error, config_text, echo_model, succeeded, write
from nets import Scale
from onnx_nets import OnnxNet, run_onnxruntime
from oracles import litert, run, run_real

RAW = ["--mean", "0", "--std", "1"]
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
IMAGENET = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)


@pytest.fixture
def feed(hone_cli, tmp_path):
    def attempt(*flags, picture=PIXELS, shape=(1, 5, 6, 3), form=(np.float32, None)):
        Image.fromarray(picture).save(tmp_path / "in.png")
        model = echo_model(tmp_path / "m.tflite", (shape, *form, "x"))
        return hone_cli("run", model, "--input", "in.png", "--output-dir", ".", *flags, cwd=tmp_path)

    return attempt


@pytest.fixture
def fed(feed, tmp_path):
    def result(*flags, **options):
        succeeded(feed(*flags, **options))
        return np.load(tmp_path / "x.npy")

    return result


def save_pictures(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number:02}.png")
    return folder


def test_no_command_guesses_what_pixels_stand_for(feed, hone_cli, example):
    choices = ["--mean 0 --std 255", "--mean 127.5 --std 127.5", "--mean 123.675,116.28,103.53", "--mean 0 --std 1"]
    assert_error(feed(), "in.png", *choices)
    assert_error(feed(form=(np.int16, Scale(1e-4))), *choices)
    model, folder = example / "shapes.tflite", save_pictures(example / "pictures", [PIXELS])
    for words in (["quantize", "q.tflite"], ["convert", "q.tflite"], ["compare", model], ["evaluate"]):
        assert_error(hone_cli(words[0], model, *words[1:], "--data", folder, cwd=example), *choices)
    keys = {"input_path": model, "output_path": "q.tflite", "input_data": folder}
    write(example / "q.cfg", config_text({"one-quantize": keys}).encode())
    assert_error(hone_cli("onecc", "-C", "q.cfg", cwd=example), *choices)
    for data in (folder, [Image.fromarray(PIXELS)], folder.iterdir()):
        with pytest.raises(ValueError, match=r"mean=.*std="):
            hone.quantize(model, example / "q.tflite", data)
    assert not (example / "q.tflite").exists()
    succeeded(hone_cli("build", "-C", "q.cfg", *RAW, cwd=example))


def test_a_key_does_what_its_flag_does(hone_cli, example):
    folder = save_pictures(example / "pictures", [PIXELS])
    own = {"mean": "1,2,3", "std": "2", "bgr": True, "resize": "crop", "crop_fraction": 0.9, "labels": "labels.txt"}
    flags = [f"--{key.replace('_', '-')}" + f"={value}" * (value is not True) for key, value in own.items()]
    succeeded(hone_cli("convert", "shapes.tflite", "a.tflite", "--no-optimize", *flags, cwd=example))
    keys = {"input_path": "shapes.tflite", "output_path": "b.tflite", **own}
    layers = {"input_path": "b.tflite", "output_path": "q.tflite", "input_data": folder, "quantized_dtype": "int8"}
    layers |= {"granularity": "channel", "layer": "*=int16 scores=float32"}
    write(example / "q.cfg", config_text({"one-import-tflite": keys, "one-quantize": layers}).encode())
    succeeded(hone_cli("build", "-C", "q.cfg", "--no-check", cwd=example))
    assert (example / "a.tflite").read_bytes() == (example / "b.tflite").read_bytes()
    types = {tensor["dtype"] for tensor in hone.Interpreter(example / "q.tflite").get_tensor_details()}
    assert {np.int16, np.float32} <= types


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--mean 0 --std 1", PIXELS),
        ("--mean 0 --std 255", PIXELS / 255),
        ("--mean 0.5 --std 0.5", PIXELS / 127.5 - 1),
        ("--std 0.5", PIXELS / 127.5),
        ("--mean 255 --std -255", 1 - PIXELS / 255),
        (" ".join(IMAGENET), (PIXELS / 255 - MEAN) / STD),
        ("--mean 104,117,123 --bgr", PIXELS[..., ::-1] - [104, 117, 123]),
    ],
)
def test_mean_and_std_may_be_on_either_scale(fed, flags, expected):
    np.testing.assert_allclose(fed(*flags.split())[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mean 0.485 --std 58", "mixes the scales"),
        ("--mean 0.485 --std 1", "mixes the scales"),
        ("--mean 0.5", "mixes the scales"),
        ("--mean 123 --std 0.229", "mixes the scales"),
        ("--std 0.2,0.2,57", "mixes the scales"),
        ("--std 0.0078125", "did you mean 128?"),
        ("--mean nan", "is not a number"),
        ("--std 1 --crop-fraction 256", "0.875"),
        ("--std 1 --crop-fraction 1e-9", "too large"),
        ("--std 1 --crop-fraction 0.9 --resize letterbox", "only with --resize crop"),
        ("--std 1 --resize fit", "'letterbox'"),
    ],
)
def test_flags_that_are_in_doubt_are_refused(feed, flags, message):
    assert_error(feed(*flags.split()), message)


def test_an_input_that_is_quantised_for_pixels_takes_them_as_real_values(fed):
    expected = np.minimum(np.floor(PIXELS / np.float32(0.875) + 0.5) - 128, 127)
    np.testing.assert_array_equal(fed(form=(np.int8, Scale(0.875, -128)))[0], expected)


@pytest.mark.parametrize(("height", "width"), [(50, 83), (83, 50), (20, 27)])
def test_pictures_are_cropped_and_letterboxed_as_with_pillow(fed, height, width):
    # The border is plain, since Pillow cuts its filter there where Hone repeats the edge.
    noise = np.random.default_rng(0).integers(0, 256, (height - 8, width - 8, 3), np.uint8)
    pixels = np.pad(noise, [(4, 4), (4, 4), (0, 0)])

    def resized(*size):
        return np.asarray(Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR))

    def framed(*flags):
        return fed(*RAW, *flags, picture=pixels, shape=(1, 28, 28, 3))[0]

    for side, flags in [(28, ["--resize", "crop"]), (32, ["--crop-fraction", "0.875"])]:
        whole = resized(*(side * size // min(height, width) for size in (height, width)))
        top, left = (round((size - 28) / 2) for size in whole.shape[:2])
        np.testing.assert_allclose(framed(*flags), whole[top : top + 28, left : left + 28], atol=2)
    whole = resized(*(round(28 * size / max(height, width)) for size in (height, width)))
    margins = [((28 - size) // 2, (29 - size) // 2) for size in whole.shape[:2]]
    expected = np.pad(whole, [*margins, (0, 0)], constant_values=114)
    np.testing.assert_allclose(framed("--resize", "letterbox"), expected, atol=2)


def test_an_input_needs_no_batch_axis(fed, feed):
    np.testing.assert_array_equal(fed(*RAW, shape=(3, 5, 6)), PIXELS.transpose(2, 0, 1))
    np.testing.assert_array_equal(fed(*RAW, picture=PIXELS[..., 0], shape=(1, 5, 6))[0], PIXELS[..., 0])
    assert_error(feed(*RAW, "--bgr", shape=(1, 5, 6)), "--bgr", "1 channel")


def test_python_takes_pictures_and_subfolders_as_the_command_does(hone_cli, example):
    pixels, model, folder = np.load(example / "calibration.npy")[:6, :20], example / "shapes.tflite", example / "set"
    folder.mkdir()
    write(folder / "README", b"")
    save_pictures(folder / "a", pixels[:2])
    save_pictures(folder / "a b", pixels[2:])
    (folder / "a/loop").symlink_to(folder)
    result = hone_cli("quantize", model, example / "q.tflite", "--data", folder, *RAW, "--bgr", "--resize=letterbox")
    assert "'README', 'a/loop'" in result.stderr
    pictures = map(Image.fromarray, pixels)
    assert (
        hone.quantize(model, example / "p.tflite", pictures, mean=0, std=1, bgr=True, resize="letterbox")["samples"]
        == 6
    )
    assert (example / "p.tflite").read_bytes() == (example / "q.tflite").read_bytes()


def test_scaling_that_no_picture_needs_is_warned_of(hone_cli, example):
    result = hone_cli("convert", "shapes.tflite", "c.tflite", "--data", "calibration.npy", "--std", "2", cwd=example)
    assert "arrays are taken as they are" in result.stderr


def padded_convolution(path, shape=(1, 3, 8, 8)):
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.input("x", shape)
    x = net.Unsqueeze(x, [0]) if len(shape) == 3 else x
    model = net.model(net.Conv(x, rng.normal(size=(4, 3, 3, 3)), rng.normal(size=4), pads=[1, 1, 1, 1]))
    write(path, model.SerializeToString())
    return model


def normalized(pixels):
    return np.float32((pixels / 255 - MEAN) / STD).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("shape", [(1, 3, 8, 8), (3, 8, 8), ("n", 3, "h", "w")])
def test_a_folded_model_takes_raw_pixels_and_still_pads_with_the_mean(tmp_path, shape):
    model, output = padded_convolution(tmp_path / "m.onnx", shape), tmp_path / "f.tflite"
    hone.convert(tmp_path / "m.onnx", output, mean=MEAN, std=STD, bgr=True, fold_normalization=True)
    pixels, sizes = np.random.default_rng(1).integers(0, 256, (1, 8, 8, 3)), (1, 3, 8, 8)[-len(shape) :]
    interpreter = litert(output.read_bytes())
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], sizes, strict=True)
    (actual,) = run(interpreter, [pixels.transpose(0, 3, 1, 2).reshape(sizes)])
    (expected,) = run_onnxruntime(model, [normalized(pixels[..., ::-1]).reshape(sizes)])
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.fixture
def folded(hone_cli, tmp_path):
    """Runs a command beside m.onnx, its dull pictures, and f.tflite, which is quantised on them with folding."""
    padded_convolution(tmp_path / "m.onnx")
    pixels = np.random.default_rng(1).integers(30, 200, (16, 8, 8, 3), np.uint8)
    save_pictures(tmp_path / "pictures", pixels)
    np.save(tmp_path / "normalized.npy", normalized(pixels))
    np.save(tmp_path / "raw.npy", pixels)

    def command(line, *flags):
        return hone_cli(*line.split(), *flags, cwd=tmp_path)

    succeeded(command("quantize m.onnx f.tflite --data pictures --nhwc-io --fold-normalization", *IMAGENET))
    return command


def test_a_folded_input_has_the_scale_1_and_costs_no_accuracy(folded, tmp_path):
    succeeded(folded("quantize m.onnx q.tflite --data pictures --nhwc-io", *IMAGENET))
    ours, plain = (litert((tmp_path / name).read_bytes()) for name in ("f.tflite", "q.tflite"))
    details = ours.get_input_details()[0]
    assert (details["dtype"], details["quantization"]) == (np.uint8, (1, 0))
    model, pixels = padded_convolution(tmp_path / "m.onnx"), np.load(tmp_path / "raw.npy")[:, None]
    expected = np.array([run_onnxruntime(model, [normalized(x)])[0].transpose(0, 2, 3, 1) for x in pixels])
    error = np.array([run_real(ours, [x])[0] for x in pixels]) - expected
    plain_error = np.array([run_real(plain, [normalized(x).transpose(0, 2, 3, 1)])[0] for x in pixels]) - expected
    assert error.std() < 1.1 * plain_error.std() < 0.02 * expected.std()


@pytest.mark.parametrize(
    ("flags", "dtype", "quantization"),
    [
        ("--type float32", np.uint8, (1, 0)),
        ("--type float32 --data raw.npy", np.uint8, (1, 0)),
        ("--input-type int8 --data raw.npy", np.int8, (1, -128)),
        ("--input-type float32 --data raw.npy", np.float32, (0, 0)),
    ],
)
def test_a_folded_input_takes_bytes_in_any_scheme(folded, tmp_path, flags, dtype, quantization):
    printed = succeeded(folded(f"quantize m.onnx q.tflite --nhwc-io --fold-normalization {flags}", *IMAGENET))
    details = litert((tmp_path / "q.tflite").read_bytes()).get_input_details()[0]
    assert (details["dtype"], details["quantization"]) == (dtype, quantization)
    assert f" {np.dtype(dtype)} inputs" in printed
    succeeded(folded("compare m.onnx q.tflite --data normalized.npy"))


@pytest.mark.parametrize("data", [["--data", "pictures", *IMAGENET], ["--data", "normalized.npy"]])
def test_a_folded_model_is_compared_with_its_original(folded, data):
    (output,) = json.loads(succeeded(folded("compare m.onnx f.tflite --json", *data)))["outputs"]
    assert output["sqnr_db"] > 30
    succeeded(folded("compare f.tflite m.onnx --data raw.npy"))
    succeeded(folded("convert m.onnx c.tflite --fold-normalization", *IMAGENET))
    succeeded(folded("compare m.onnx c.tflite"))


def test_pixels_are_not_normalised_twice(folded):
    line = "run f.tflite --input pictures/00.png"
    assert succeeded(folded(line)) == succeeded(folded(line, *IMAGENET)) == succeeded(folded(line, *RAW))
    assert_error(folded(line, "--std", "255"), "takes raw pixels")
    fold = ["--fold-normalization", *IMAGENET]
    assert_error(folded("quantize m.onnx x.tflite --data normalized.npy", *fold), "normalized.npy", "raw pixels")
    assert_error(folded("convert m.onnx x.tflite --fold-normalization"), "--mean 127.5 --std 127.5")
    succeeded(folded("convert m.onnx c.tflite", *fold))
    assert_error(folded("convert c.tflite x.tflite", *fold), "folded already")
    assert_error(folded("convert f.tflite x.tflite", *fold), "needs a float input")
