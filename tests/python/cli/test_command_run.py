"""hone run."""

import numpy as np
import pytest
from PIL import Image

from commands import assert_error, echo_model, succeeded, write
from nets import Scale

VALUES = np.arange(24).reshape(1, 2, 3, 4)
RAW = ["--mean", "0", "--std", "1"]
PIXELS = np.arange(0, 252, 14, dtype=np.uint8).reshape(2, 3, 3)


@pytest.fixture
def feed(hone_cli, tmp_path):
    """Runs a model whose output is its one input."""

    def run(file, shape, dtype=np.float32, scale=None, flags=()):
        model = echo_model(tmp_path / "m.tflite", (shape, dtype, scale, "x"))
        return hone_cli("run", model, "--input", file, "--output-dir", "new/out", *flags, cwd=tmp_path)

    return run


@pytest.fixture
def fed(feed, tmp_path):
    """What the model was given."""

    def run(*arguments, **options):
        succeeded(feed(*arguments, **options))
        return np.load(tmp_path / "new/out/x.npy")

    return run


@pytest.mark.parametrize("dtype", ["f2", "<f4", ">f4", "f8", "i1", ">i2", "i4", "i8", "u1", "u2", ">u4", "u8", "?"])
@pytest.mark.parametrize(("order", "version"), [("C", (1, 0)), ("F", (2, 0)), ("C", (3, 0))])
def test_every_kind_of_npy_is_read(fed, tmp_path, dtype, order, version):
    with (tmp_path / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, VALUES.astype(dtype, order), version)
    np.testing.assert_array_equal(fed("in.npy", VALUES.shape), VALUES.astype(dtype).astype(np.float32), strict=True)


@pytest.mark.parametrize("value", [np.array(2**62 + 1), np.array([True, False]), np.zeros((0, 2), np.float32)])
def test_outputs_keep_their_type_and_shape(fed, tmp_path, value):
    np.save(tmp_path / "in.npy", value)
    np.testing.assert_array_equal(fed("in.npy", value.shape, value.dtype), value, strict=True)


def test_an_array_resizes_the_open_axes_of_its_input(hone_cli, tmp_path):
    model = echo_model(tmp_path / "m.tflite", ([1, 1, 4], np.float32, None, "x", [-1, -1, 4]))

    def run(array):
        np.save(tmp_path / "in.npy", array)
        return hone_cli("run", model, "--input", "in.npy", "--output-dir", ".", cwd=tmp_path)

    for given, expected in ((VALUES[0], VALUES[0]), (VALUES[0, 0], VALUES[0, :1])):
        succeeded(run(given))
        assert np.load(tmp_path / "x.npy").tolist() == expected.tolist()
    assert_error(run(np.zeros((2, 3, 5))), "in.npy", "has shape")


def test_floats_are_quantised_and_the_input_s_own_type_is_not(fed, feed, tmp_path):
    form = ([1, 3], np.int8, Scale(0.5, 10))
    np.save(tmp_path / "in.npy", [1.25, -2, 1000])
    assert fed("in.npy", *form).tolist() == [[13, 6, 127]]
    np.save(tmp_path / "in.npy", np.int8([1, -2, 100]))
    assert fed("in.npy", *form).tolist() == [[1, -2, 100]]
    np.save(tmp_path / "in.npy", np.uint8([1, 2, 100]))
    assert_error(feed("in.npy", *form), "it holds UINT8, but input 'x' takes INT8")


def test_a_raw_file_is_taken_as_stored_if_its_size_is_right(fed, feed, tmp_path):
    write(tmp_path / "in.bin", np.float32([1.5, -2]).tobytes())
    assert fed("in.bin", [2]).tolist() == [1.5, -2]
    assert_error(feed("in.bin", [3]), "in.bin", "8 bytes", "12 bytes")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 2), np.int32), "in.npy: it has shape [3, 2], but input 'x' takes INT32 [2, 3]"),
        (np.full((2, 3), 0.5), "element 0 is 0.5, which INT32 cannot hold"),
        (np.full((2, 3), 2**31), "which INT32 cannot hold"),
        (np.full((2, 3), "a"), "'<U1' is not supported"),
        (np.zeros((2, 3), [("a", "i4")]), "records"),
    ],
)
def test_a_wrong_array_is_refused_and_nothing_is_written(feed, tmp_path, array, message):
    np.save(tmp_path / "in.npy", array)
    assert_error(feed("in.npy", [2, 3], np.int32), message)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("dtype", "scale", "flags", "expected"),
    [
        (np.uint8, Scale(0.1, 3), [], PIXELS),
        (np.int8, Scale(0.1, 3), [], PIXELS.astype(int) - 128),
        (np.float32, None, RAW, PIXELS),
        (np.float32, None, ["--mean", "-1", "--std", "2"], (PIXELS + 1.0) / 2),
        (np.float32, None, ["--mean", "1,2,3", "--std", "2,4,8"], (PIXELS - [1, 2, 3]) / [2, 4, 8]),
        (np.int8, Scale(0.5, -100), ["--std", "4"], PIXELS / 2 - 100),
    ],
)
def test_pixels_are_scaled_for_the_input(fed, tmp_path, dtype, scale, flags, expected):
    Image.fromarray(PIXELS).save(tmp_path / "in.PNG")
    np.testing.assert_array_equal(fed("in.PNG", [1, 2, 3, 3], dtype, scale, flags)[0], expected)


@pytest.mark.parametrize(
    ("stored", "wanted"), [("RGB", "RGB"), ("L", "RGB"), ("RGBA", "RGB"), ("RGB", "L"), ("RGB", "RGBA")]
)
def test_images_are_converted_and_resized_as_pillow_does(fed, example, tmp_path, stored, wanted):
    picture = Image.open(example / "triangle.png").convert(stored)
    picture.save(tmp_path / "in.png")
    expected = np.atleast_3d(picture.convert(wanted).resize((24, 16), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(fed("in.png", [1, *expected.shape], flags=RAW)[0], expected, atol=3)


def test_an_image_fills_an_input_whose_channels_come_first(fed, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "in.png")
    last, first = (fed("in.png", shape, flags=["--mean", "1,2,3"]) for shape in ([1, 5, 8, 3], [1, 3, 5, 8]))
    np.testing.assert_array_equal(first, last.transpose(0, 3, 1, 2))


def test_bad_images_and_scalings_are_refused(feed, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "in.png")
    write(tmp_path / "cut.png", (tmp_path / "in.png").read_bytes()[:40])
    write(tmp_path / "in.raw", bytes(4))
    assert_error(feed("cut.png", [1, 2, 3, 3], np.uint8), "cut.png: cannot decode")
    assert_error(feed("in.png", [1, 2, 8, 8]), "an image fills", "[1, 2, 8, 8]")
    assert_error(feed("in.png", [1, 2, 3, 3], flags=["--mean", "1,2"]), "--mean has 2 values")
    assert_error(feed("in.png", [1, 2, 3, 3], flags=["--std", "0"]), "--std 0")
    assert_error(feed("in.raw", [1], flags=["--mean", "1"]), "no input is one")


def test_inputs_go_by_name_and_outputs_get_safe_distinct_files(hone_cli, tmp_path):
    names = ["../a:0", "../a/0", "b=c"]
    model = echo_model(tmp_path / "m.tflite", *(([1], np.int32, None, name) for name in names))
    for number in range(3):
        np.save(tmp_path / f"n={number}.npy", np.int32([number]))

    def run(*inputs):
        return hone_cli("run", model, *(f"--input={text}" for text in inputs), "--output-dir", "out", cwd=tmp_path)

    succeeded(run("b=c=n=2.npy", "n=0.npy", "../a/0=n=1.npy"))
    written = {path.name: np.load(path).item() for path in (tmp_path / "out").iterdir()}
    assert written == {"_._a_0.npy": 0, "_._a_0_2.npy": 1, "b_c.npy": 2}
    assert_error(run("n=0.npy"), "got 1 input file, but the model has 3 inputs: '../a:0', '../a/0', 'b=c'")
    assert_error(run("d=n=0.npy"), "there is no input 'd'")
    assert_error(run("b=c=n=0.npy", "b=c=n=1.npy"), "'b=c' is given twice")


def test_labels_name_the_top_five_in_real_values(hone_cli, tmp_path):
    model = echo_model(tmp_path / "m.tflite", ([1, 6], np.int8, Scale(0.5, -2)))
    np.save(tmp_path / "in.npy", np.int8([8, -2, 0, 6, 4, 2]))
    write(tmp_path / "labels.txt", "\ufeffé\r\nb\r\nc\r\nd\x1b[0m\r\ne e\r\nf\r\n\r\n".encode())
    command = ["run", model, "--input", "in.npy", "--labels", "labels.txt"]
    result = hone_cli(*command, cwd=tmp_path)
    assert [line.split(maxsplit=2) for line in succeeded(result).splitlines()] == [
        ["5.0000", "0", "é"],
        ["4.0000", "3", "d\\x1b[0m"],
        ["3.0000", "4", "e e"],
        ["2.0000", "5", "f"],
        ["1.0000", "2", "c"],
    ]
    assert result.stderr == ""

    write(tmp_path / "labels.txt", b"a\nb\n")
    assert "holds 2 labels, but output 't0' has 6 scores" in hone_cli(*command, cwd=tmp_path).stderr


@pytest.mark.parametrize("flags", [["--threads", "2"], ["--backend", "reference"]])
def test_mobilenet_names_the_macaw(hone_cli, shared, flags):
    model = shared / "models/tflite/mobilenet_v2_224_uint8.tflite"
    files = ["--input", shared / "data/parrot.jpg", "--labels", shared / "data/imagenet_labels.txt"]
    assert succeeded(hone_cli("run", model, *files, *flags)).splitlines()[0].endswith("macaw")


@pytest.mark.parametrize("side", [1, 3, 40])
@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif", "ppm"])
def test_an_image_that_is_cut_short_is_refused(feed, tmp_path, suffix, side):
    path = tmp_path / f"x.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)).save(path)
    succeeded(feed(path, [1, 4, 4, 3], np.uint8))
    write(path, path.read_bytes()[: -max(5, side * side // 2)])
    assert_error(feed(path, [1, 4, 4, 3], np.uint8), path, "cannot decode the image")


def test_a_few_bytes_are_not_taken_for_a_huge_image(feed, tmp_path):
    path = write(tmp_path / "x.png", b"P5 16000 16000 255\n")
    assert_error(feed(path, [1, 4, 4, 3], np.uint8), path, "16000x16000 pixels are past the limit")
