"""Packed weights on disk: they are used, they change no bit, and nothing that happens to their file does."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import hone
from commands import succeeded

STORED = Path(__file__).parents[2] / "surface/stored/0.2.0/shapes.honepack"
HEADER_BYTES = 40


def layer(seed, channels=640):
    weights = np.random.default_rng(seed).normal(size=(512, channels)).astype(np.float32)
    ports = [[helper.make_tensor_value_info(name, 1, ["rows", size])] for name, size in (("x", 512), ("y", channels))]
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "layer", *ports, [onnx.numpy_helper.from_array(weights, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()


def opened(model, folder):
    source = {"model_content" if isinstance(model, bytes) else "model_path": model}
    interpreter = hone.Interpreter(**source, cache_folder=folder)
    interpreter.allocate_tensors()
    return interpreter


def answer(model, folder=None):
    interpreter = opened(model, folder)
    (port,) = interpreter.get_input_details()
    interpreter.set_tensor(port["index"], np.random.default_rng(0).uniform(0, 99, port["shape"]).astype(port["dtype"]))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tobytes()


@pytest.mark.parametrize("options", [None, {"type": "int8"}, {"weights": "int8"}, {"weights": "float16"}])
def test_a_second_start_writes_nothing_and_gives_the_same_bits(example, tmp_path, options):
    model, folder = example / "shapes.tflite", tmp_path / "new/folder"
    if options:
        data = example / "calibration.npy" if "type" in options else None
        hone.quantize(model, model := tmp_path / "small.tflite", data, **options)
    assert answer(model, folder) == answer(model)
    (file,) = folder.iterdir()
    before = file.stat()
    assert answer(shutil.copy(model, tmp_path / "renamed.tflite"), folder) == answer(model)
    assert [(each.stat().st_ino, each.stat().st_mtime_ns) for each in folder.iterdir()] == [
        (before.st_ino, before.st_mtime_ns)
    ]


def test_other_weights_and_other_kernels_do_not_meet(tmp_path, monkeypatch):
    for cap in ("portable", "", "portable"):
        monkeypatch.setenv("HONE_MAX_ISA", cap)
        for model in map(layer, (0, 1)):
            assert answer(model, tmp_path) == answer(model)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("place", [0, 8, 16, 24, 32, HEADER_BYTES + 8, 300_000, -100, "empty", "cut"])
def test_a_damaged_file_is_made_anew(tmp_path, place):
    model = layer(0)
    truth = answer(model, tmp_path)
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    damaged = bytearray({"empty": b"", "cut": whole[: len(whole) // 2]}.get(place, whole))
    if isinstance(place, int):
        damaged[place] ^= 0x40
    file.write_bytes(damaged)
    assert answer(model, tmp_path) == truth
    assert file.read_bytes() == whole


def test_the_file_of_another_release_is_made_anew(example, tmp_path):
    truth = answer(example / "shapes.tflite", tmp_path / "cache")
    (file,) = (tmp_path / "cache").iterdir()
    whole = file.read_bytes()
    assert whole[:16] == STORED.read_bytes()[:16]
    shutil.copy(STORED, file)
    assert answer(example / "shapes.tflite", file.parent) == truth
    assert file.read_bytes() == whole


def test_a_file_that_is_written_to_while_in_use_stops_the_run(tmp_path):
    answer(layer(0), tmp_path)
    gc.collect()
    interpreter = opened(layer(0), tmp_path)
    (file,) = tmp_path.iterdir()
    os.truncate(file, 100)
    with pytest.raises(RuntimeError, match=file.name):
        interpreter.invoke()


def test_a_folder_that_cannot_be_written_costs_a_warning(example, tmp_path, hone_cli):
    (tmp_path / "file").write_text("mine")
    with pytest.warns(RuntimeWarning, match="packed weights are not kept.*file/"):
        assert answer(example / "shapes.tflite", tmp_path / "file") == answer(example / "shapes.tflite")
    assert (tmp_path / "file").read_text() == "mine"
    succeeded(hone_cli("bench", example / "shapes.tflite", "--runs=1", "--cache-folder", tmp_path / "cache"))
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".honepack"]
