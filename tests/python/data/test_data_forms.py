"""Every form of calibration data gives the file that the same samples give as one .npy array."""

import contextlib
import json
import os
import pty
import re
import subprocess

import h5py
import numpy as np
import onnx
import pytest
from PIL import Image

import hone
from commands import assert_error, succeeded, write
from nets import Net
from onnx_nets import OnnxNet
from oracles import litert, run_real
from programs import Program

PAIRS = np.random.default_rng(0).normal(size=(5, 2, 1, 4)).astype(np.float32) * np.float32([[[1]], [[1000]]])


def write_hdf5(path, samples, is_raw=False):
    with h5py.File(path, "w") as file:
        root = file.create_group("value")
        if is_raw:
            root.attrs["rawData"] = "1"
        for number, sample in enumerate(samples):
            for position, array in enumerate(sample):
                root[f"{number}/{position}"] = np.frombuffer(array.tobytes(), np.uint8) if is_raw else array
    return path


def write_list(path, samples):
    lines = []
    for number, sample in enumerate(samples):
        names = [f"{number}_{position}.bin" for position in range(len(sample))]
        for name, array in zip(names, sample, strict=True):
            array.tofile(path.parent / name)
        lines.append(" ".join(names))
    return write(path, ("\ufeff" + "\r\n\r\n".join(lines)).encode())


def write_npz(path, samples, save=np.savez):
    save(path.with_suffix(".npz"), a=samples[:, 1], b=samples[:, 0], labels=np.arange(3))
    return path.with_suffix(".npz")


WRITERS = {
    "hdf5": write_hdf5,
    "raw hdf5": lambda path, samples: write_hdf5(path, samples, is_raw=True),
    "list": write_list,
    "npz": write_npz,
    "deflated npz": lambda path, samples: write_npz(path, samples, np.savez_compressed),
}


@pytest.fixture
def adder(tmp_path):
    net = Net()
    return write(
        tmp_path / "m.tflite", net.finish(net.binary("ADD", net.input([1, 4], name="b"), net.input([1, 4], name="a")))
    )


@pytest.fixture
def quantized(hone_cli, tmp_path):
    def run(model, *flags):
        succeeded(hone_cli("quantize", model, tmp_path / "q.tflite", *flags))
        return (tmp_path / "q.tflite").read_bytes()

    return run


@pytest.fixture
def expected(quantized, adder, tmp_path):
    np.save(tmp_path / "b.npy", PAIRS[:, 0])
    np.save(tmp_path / "a.npy", PAIRS[:, 1])
    return quantized(adder, "--data", tmp_path / "b.npy", tmp_path / "a.npy")


@pytest.mark.parametrize("form", WRITERS)
def test_one_file_serves_all_inputs(quantized, adder, expected, tmp_path, form):
    assert quantized(adder, "--data", WRITERS[form](tmp_path / "data", PAIRS)) == expected


@pytest.mark.parametrize("form", WRITERS)
def test_bad_data_is_named(hone_cli, adder, tmp_path, form):
    def attempt(samples):
        return hone_cli("quantize", adder, tmp_path / "q.tflite", "--data", WRITERS[form](tmp_path / "data", samples))

    spoilt = PAIRS.copy()
    spoilt[3, 1, 0, 2] = np.inf
    assert_error(attempt(spoilt), "sample 3", "input 'a'", "3_1.bin" if form == "list" else "data")
    assert_error(attempt(PAIRS[:0]), "holds no samples")
    assert_error(attempt(PAIRS[..., :3]), "[5, 1, 3]" if "npz" in form else "sample 0")
    assert not (tmp_path / "q.tflite").exists()


@pytest.mark.parametrize("form", ["hdf5", "deflated npz"])
def test_a_truncated_file_is_an_error(hone_cli, adder, tmp_path, form):
    path = WRITERS[form](tmp_path / "data", PAIRS)
    write(path, path.read_bytes()[:-100])
    assert_error(hone_cli("quantize", adder, tmp_path / "q.tflite", "--data", path), path)


def test_a_changed_byte_in_an_archive_fails_its_checksum(hone_cli, example):
    np.savez(example / "x.npz", picture=np.load(example / "calibration.npy"))
    content = bytearray((example / "x.npz").read_bytes())
    content[5000] ^= 1
    write(example / "x.npz", content)
    assert_error(hone_cli("quantize", "shapes.tflite", "q.tflite", "--data", "x.npz", cwd=example), "x.npz", "CRC")


def test_a_folder_of_images_is_scaled_and_other_files_are_skipped(hone_cli, quantized, example):
    pixels, model, folder = np.load(example / "calibration.npy")[:6], example / "shapes.tflite", example / "pictures"
    folder.mkdir()
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / f"{number}.{'PNG' if number % 2 else 'bmp'}")
    write(folder / "notes.txt", b"notes")
    write(folder / "._0.png", b"")
    np.save(example / "x.npy", (pixels - np.array([1, 2, 3])) / 2)
    scaling = "--mean", "1,2,3", "--std", "2"
    result = hone_cli("quantize", model, example / "q.tflite", "--data", folder, *scaling)
    assert "'._0.png', 'notes.txt'" in result.stderr
    assert (example / "q.tflite").read_bytes() == quantized(model, "--data", example / "x.npy", *scaling)
    write(folder / "6.png", b"no picture")
    assert_error(hone_cli("quantize", model, example / "q.tflite", "--data", folder, "--std", "1"), "sample 6", "6.png")


def test_a_config_evaluates_its_result_on_a_directory(hone_cli, example):
    samples = np.load(example / "calibration.npy").astype(np.float32)
    (example / "raw").mkdir()
    for number, sample in enumerate(samples):
        sample.tofile(example / f"raw/{number:02}.data")
    keys = (
        "input_data=raw\ninput_data_format=dir\nevaluate_result=True\ntest_data=raw\nprint_mae=True\nprint_mpeir=True"
    )
    config = "[onecc]\none-quantize=True\n[one-quantize]\ninput_path=shapes.tflite\noutput_path=q.tflite\n"
    write(example / "q.cfg", f"{config}quantized_dtype=int8\n{keys}".encode())
    printed = succeeded(hone_cli("build", "-C", "q.cfg", cwd=example))
    before, after = (
        np.array([run_real(litert((example / name).read_bytes()), [sample[None]])[0][0] for sample in samples])
        for name in ("shapes.tflite", "q.tflite")
    )
    figures = {name: float(value) for name, value in re.findall(r"(\w+) for scores is (\S+)", printed)}
    error = abs(after - before)
    assert figures == pytest.approx(
        {"MAE": error.mean(), "MPEIR": (error.max(1) / np.ptp(before, axis=1)).mean()}, 0.02
    )


def test_progress_is_shown_only_on_a_terminal(hone_cli, example):
    plain = hone_cli("quantize", "shapes.tflite", "q.tflite", "--data", "calibration.npy", cwd=example)
    assert plain.stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run(plain.args, cwd=example, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert b"/24" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_python_takes_iterables_and_paths(adder, expected, tmp_path):
    forms = [
        ((b, a) for b, a in PAIRS),
        [{"a": a, "b": b} for b, a in PAIRS],
        [[b.tolist(), a.tolist()] for b, a in PAIRS],
        {"a": iter(PAIRS[:, 1]), "b": tmp_path / "b.npy"},
        write_npz(tmp_path / "data", PAIRS),
    ]
    for data in forms:
        hone.quantize(adder, tmp_path / "p.tflite", data)
        assert (tmp_path / "p.tflite").read_bytes() == expected


def test_python_keywords_are_the_flags(quantized, example):
    model, data, output = example / "shapes.tflite", example / "calibration.npy", example / "p.tflite"
    hone.quantize(
        model, output, ([sample] for sample in np.load(data)), type="uint8", max_percentile=90, equalize=False
    )
    assert output.read_bytes() == quantized(
        model, "--data", data, "--type=uint8", "--max-percentile=90", "--no-equalize"
    )
    hone.quantize(model, output, weights="float16")
    assert output.read_bytes() == quantized(model, "--weights=float16")
    with pytest.raises(ValueError, match="ranges=: best not in"):
        hone.quantize(model, output, data, ranges="best")


def test_python_returns_the_report_that_json_prints(hone_cli, example):
    words = [example / "shapes.tflite", example / "q.tflite"]
    for name in ("convert", "quantize"):
        printed = json.loads(succeeded(hone_cli(name, *words, "--data", example / "calibration.npy", "--json")))
        assert getattr(hone, name)(*words, example / "calibration.npy") == printed
    assert printed["outputs"][0]["sqnr_db"] > 20


def test_the_size_before_includes_external_data(tmp_path):
    net = OnnxNet()
    model = net.model(net.MatMul(net.MatMul(net.input("x", [1, 64]), np.eye(64)), np.ones((64, 64))))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    on_disk = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert hone.convert(tmp_path / "m.onnx", tmp_path / "m.tflite")["bytes_before"] == on_disk > 2 * 64 * 64 * 4


def test_python_names_a_bad_sample(adder, tmp_path):
    good = (np.zeros(4), np.ones(4))
    with pytest.raises(ValueError, match=r"input 1: sample 2 has shape \[3\]"):
        hone.quantize(adder, tmp_path / "p.tflite", [good, good, (np.zeros(4), np.ones(3))])
    with pytest.raises(RuntimeError, match="the data for input 0: sample 1: input 'b' has NaN"):
        hone.quantize(adder, tmp_path / "p.tflite", [good, (np.full(4, np.nan), np.ones(4))])
    with pytest.raises(ValueError, match="no samples"):
        hone.quantize(adder, tmp_path / "p.tflite", iter([]))


def test_images_fill_an_input_whose_channels_come_first(quantized, tmp_path):
    net = Net()
    model = write(tmp_path / "m.tflite", net.finish(net.op("GATHER", [net.input([1, 3, 5, 5]), net.ints([0])], axis=1)))
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (9, 7), (10, 20, 30)).save(tmp_path / "pictures/0.png")
    scale = litert(
        quantized(model, "--data", tmp_path / "pictures", "--std", "2,2,1", "--type=int8")
    ).get_input_details()[0]
    assert scale["quantization"][0] == pytest.approx(30 / 255, 0.01)


def test_another_signature_gets_samples_of_its_own(quantized, tmp_path):
    net = Program()
    other = net.subgraph()
    x, z = net.input([1, 4]), other.input([1, 4])
    y, w = net.binary("ADD", x, x), other.binary("MUL", z, z)
    other.returns(w)
    net.sign("first", {"x": x}, {"y": y})
    net.sign("second", {"x": z}, {"y": w}, other.number)
    model = write(tmp_path / "m.tflite", net.finish(y))
    np.savez(tmp_path / "all.npz", **{"first/x": [[0.0, 1, 1, 1]], "second/x": [[0.0, 51, 51, 51]] * 2})
    np.save(tmp_path / "second.npy", [[0.0, 51, 51, 51]] * 2)
    np.save(tmp_path / "first.npy", [[0.0, 1, 1, 1]])
    written = quantized(model, "--data", tmp_path / "all.npz")
    assert written == quantized(model, "--data", f"second/x={tmp_path}/second.npy", tmp_path / "first.npy")
    scale, _ = litert(written).get_signature_runner("second").get_input_details()["x"]["quantization"]
    assert scale == pytest.approx(0.2, 0.01)
