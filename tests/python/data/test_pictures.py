"""A picture gives the pixels that a viewer shows, whatever its format, depth, orientation or name."""

import io
import warnings

import numpy as np
import pytest
from PIL import Image, ImageOps

import hone
from commands import assert_error, echo_model, succeeded, write
from nets import Net
from oracles import litert

ROWS, COLUMNS = np.mgrid[:16, :24]
PIXELS = np.stack([ROWS * 15, COLUMNS * 10, 255 - ROWS * 8 - COLUMNS * 5], 2).astype(np.uint8)


def encoded(picture, form, **options):
    picture.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


@pytest.fixture
def run_on(hone_cli, tmp_path):
    def run(name, content, channels=3, size=(16, 24)):
        echo_model(tmp_path / "m.tflite", ([1, *size, channels], np.uint8, None, "x"))
        write(tmp_path / name, content)
        return hone_cli("run", "m.tflite", "--input", name, "--output-dir", "out", cwd=tmp_path)

    return run


@pytest.fixture
def pixels_of(run_on, tmp_path):
    def read(*arguments, **options):
        succeeded(run_on(*arguments, **options))
        return np.load(tmp_path / "out/x.npy")[0].astype(int)

    return read


@pytest.mark.parametrize("largest", [1, 15, 255, 1023, 65535])
@pytest.mark.parametrize(("magic", "stored", "channels"), [("P5", 1, 1), ("P5", 1, 3), ("P6", 3, 3), ("P2", 1, 3)])
def test_a_netpbm_file_is_scaled_by_its_largest_value(pixels_of, largest, magic, stored, channels):
    samples = np.random.default_rng(0).integers(0, largest, (16, 24, stored), endpoint=True)
    binary = samples.astype(">u2" if largest > 255 else "u1").tobytes()
    body = " ".join(map(str, samples.ravel())).encode() + b"\n" if magic == "P2" else binary
    actual = pixels_of("a.pgm", f"{magic}\n# a comment\n24 16\n{largest}\n".encode() + body, channels)
    np.testing.assert_allclose(actual, np.broadcast_to(samples * 255 / largest, actual.shape), atol=0.51)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_are_scaled(pixels_of, form, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (16, 24), np.uint16)
    actual = pixels_of("deep", encoded(Image.fromarray(samples), form), channels)
    np.testing.assert_allclose(actual, np.broadcast_to(samples[..., None] / 257, actual.shape), atol=0.51)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["JPEG", "TIFF", "WEBP", "PNG"])
def test_a_picture_is_turned_as_its_exif_says(pixels_of, form, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(PIXELS), form, exif=exif, **({"lossless": True} if form == "WEBP" else {}))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    np.testing.assert_allclose(pixels_of("a.jpg", content, size=expected.shape[:2]), expected, atol=3)


@pytest.mark.parametrize(
    ("name", "form", "mode"),
    [
        ("a.webp", "WEBP", "RGB"),
        ("a.webp", "WEBP", "RGBA"),
        ("a.tiff", "TIFF", "RGB"),
        ("a.tif", "TIFF", "CMYK"),
        ("a.jfif", "JPEG", "RGB"),
        ("a.jpg", "JPEG", "CMYK"),
        ("a.jpg", "JPEG", "L"),
        ("a.jpg", "PNG", "P"),
        ("a.png", "PNG", "LA"),
        ("a.png", "PNG", "1"),
        ("a.bin", "BMP", "RGB"),
        ("download", "GIF", "P"),
    ],
)
@pytest.mark.parametrize("wanted", ["L", "RGB", "RGBA"])
def test_the_content_says_what_a_picture_is(pixels_of, name, form, mode, wanted):
    content = encoded(Image.fromarray(PIXELS).convert(mode), form)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert(wanted)).reshape(16, 24, -1)
    np.testing.assert_allclose(pixels_of(name, content, len(wanted)), expected, atol=3)


def test_raw_bytes_that_start_like_a_picture_stay_raw(pixels_of):
    content = b"\xff\xd8\xff\xe0" + PIXELS.tobytes()[4:]
    assert pixels_of("a.bin", content).astype(np.uint8).tobytes() == content


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"])
def test_a_picture_that_is_cut_short_is_an_error(run_on, form):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    content = encoded(Image.fromarray(noise), form)
    assert_error(run_on("a.png", content[: len(content) * 2 // 3]), "a.png", "cannot decode the image")


def test_a_drawing_is_no_picture(run_on):
    assert_error(run_on("a.png", b"<svg width='9' height='9'></svg>"), "a.png", "it is no PNG, JPEG")


@pytest.mark.parametrize("source", ["folder", "pillow"])
def test_calibration_reads_deep_pictures_without_an_extension(tmp_path, source):
    net = Net()
    model = net.finish(net.op("ABS", [net.input([1, 16, 24, 1])]))
    picture = Image.fromarray((ROWS * 257 * 4).astype(np.uint16))
    (tmp_path / "pictures").mkdir()
    write(tmp_path / "pictures/IMG_1", encoded(picture, "TIFF"))
    write(tmp_path / "pictures/notes.txt", b"taken at night")
    data = tmp_path / "pictures" if source == "folder" else [picture]
    with warnings.catch_warnings(action="ignore"):
        hone.quantize(model, tmp_path / "q.tflite", data, type="int8", mean=0, std=2)
    scale, _ = litert((tmp_path / "q.tflite").read_bytes()).get_input_details()[0]["quantization"]
    assert scale == pytest.approx(30 / 255)
