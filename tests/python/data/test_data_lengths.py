"""Samples that differ in size on a model's open axes, in every form that can hold them."""

import json
import wave

import numpy as np
import pytest
from PIL import Image

import hone
from commands import assert_error, succeeded, write
from nets import Net
from oracles import litert
from test_data_forms import write_hdf5, write_list

# Only the end of the longest sample reaches 51, so a sample that was cut to the first one's length would show.
RAGGED = [
    (np.linspace(0, top, size, dtype=np.float32), np.ones(size, np.int32)) for top, size in [(1, 3), (51, 9), (2, 5)]
]


@pytest.fixture
def masker(tmp_path):
    net = Net()
    x, mask = (
        net.input([1, 1], dtype, name=name, signature=[-1, -1])
        for name, dtype in [("x", np.float32), ("mask", np.int32)]
    )
    return write(tmp_path / "m.tflite", net.finish(net.binary("MUL", x, net.op("CAST", [mask], (np.float32, None)))))


def open_echo(path, shape, dtype=np.float32):
    net = Net()
    return write(path, net.finish(net.input([abs(size) for size in shape], dtype, name="x", signature=shape)))


def input_scale(path):
    return litert(path.read_bytes()).get_input_details()[0]["quantization"][0]


def write_folders(path, samples):
    for position in range(2):
        (path / str(position)).mkdir(parents=True)
        for number, sample in enumerate(samples):
            np.save(path / f"{position}/{number}.npy", sample[position])
    return [path / "0", path / "1"]


def write_archives(path, samples):
    path.mkdir()
    for number, (x, mask) in enumerate(samples):
        np.savez(path / f"{number}.npz", mask=mask[None], x=x[None])
    return [path]


def write_list_of_archives(path, samples):
    names = sorted(write_archives(path, samples)[0].iterdir())
    return [write(path.with_suffix(".txt"), "\n".join(map(str, names)).encode())]


def write_wav(path, frames, rate=16000):
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(frames.astype("<i2").tobytes())
    return path


FORMS = {
    "folders": write_folders,
    "folder of archives": write_archives,
    "list of archives": write_list_of_archives,
    "list of raw files": lambda path, samples: [write_list(path, samples)],
    "hdf5": lambda path, samples: [write_hdf5(path, samples)],
    "raw hdf5": lambda path, samples: [write_hdf5(path, samples, is_raw=True)],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_sample_has_its_own_length(hone_cli, masker, tmp_path, form):
    data, output = FORMS[form](tmp_path / "data", RAGGED), tmp_path / "q.tflite"
    flags = ["--type", "int8", "--ranges", "min-max", "--json", "--data", *data]
    assert json.loads(succeeded(hone_cli("quantize", masker, output, *flags)))["samples"] == 3
    assert input_scale(output) == pytest.approx(51 / 255)
    assert json.loads(succeeded(hone_cli("compare", masker, output, "--json", "--data", *data)))["samples"] == 3


@pytest.mark.parametrize(
    "data",
    [
        RAGGED,
        [{"mask": mask.tolist(), "x": x[None]} for x, mask in RAGGED],
        {"x": [x.tolist() for x, _ in RAGGED], "mask": np.array([mask for _, mask in RAGGED], object)},
    ],
    ids=["tuples", "dictionaries", "dictionary of lists"],
)
def test_python_takes_samples_of_different_lengths(masker, tmp_path, data):
    assert hone.quantize(masker, tmp_path / "q.tflite", data, type="int8", ranges="min-max")["samples"] == 3
    assert input_scale(tmp_path / "q.tflite") == pytest.approx(51 / 255)


def test_a_raw_file_must_tell_its_size(hone_cli, tmp_path):
    file = write(tmp_path / "x.bin", bytes(48))
    assert "[1, 3, 4]" in succeeded(hone_cli("run", open_echo(tmp_path / "m.tflite", [-1, -1, 4]), "--input", file))
    for shape in ([1, -1, -1], [1, -1, 5], [-1, 4]):
        assert_error(hone_cli("run", open_echo(tmp_path / "m.tflite", shape), "--input", file), "x.bin", "48 bytes")


@pytest.mark.parametrize(
    ("shape", "expected"), [([-1, 3, -1, -1], (1, 3, 6, 10)), ([1, 12, -1, 3], (1, 12, 20, 3)), ([3, -1, 5], (3, 3, 5))]
)
def test_a_picture_fills_open_sizes_by_its_own(hone_cli, tmp_path, shape, expected):
    Image.new("RGB", (10, 6)).save(tmp_path / "in.png")
    model = open_echo(tmp_path / "m.tflite", shape, np.uint8)
    succeeded(hone_cli("run", model, "--input", "in.png", "--output-dir", ".", cwd=tmp_path))
    assert np.load(tmp_path / "x.npy").shape == expected


@pytest.mark.parametrize(("shape", "dtype", "unit"), [([-1, -1], np.float32, 32768), ([1, 1, 3000], np.int16, 1)])
def test_a_recording_is_mixed_to_mono(hone_cli, tmp_path, shape, dtype, unit):
    frames = 2 * np.random.default_rng(0).integers(-16000, 16000, (3000, 2))
    model, file = open_echo(tmp_path / "m.tflite", shape, dtype), write_wav(tmp_path / "a.wav", frames)
    result = hone_cli("run", model, "--input", file, "--output-dir", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy").ravel(), frames.mean(1) / unit)


def test_recordings_are_never_resampled(hone_cli, tmp_path):
    model, folder = open_echo(tmp_path / "m.tflite", [1, -1]), tmp_path / "sounds"
    folder.mkdir()
    for number in range(2):
        write_wav(folder / f"{number}.wav", np.ones((10 + number, 1)), 44100)
    result = hone_cli("compare", model, model, "--data", folder)
    assert "agree on 2 samples" in succeeded(result)
    assert "top-1" not in result.stdout
    assert "44100 Hz, and is not resampled" in result.stderr
    fixed = open_echo(tmp_path / "fixed.tflite", [1, 16])
    assert_error(hone_cli("run", fixed, "--input", folder / "0.wav"), "0.wav", "10 frames", "[1, 16]")
    write_wav(folder / "2.wav", np.ones((5, 1)), 8000)
    assert_error(hone_cli("compare", model, model, "--data", folder), "2.wav", "8000 Hz")
    write(folder / "2.wav", b"RIFF and no more")
    assert_error(hone_cli("compare", model, model, "--data", folder), "2.wav", "cannot decode")
