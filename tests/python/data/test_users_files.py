"""Label files, lists, and files that are not what they seem: each gives the right result, or says what it is."""

import io
import json
import zipfile

import numpy as np
import onnx
import pytest

import hone
from commands import assert_error, echo_model, succeeded, write
from nets import Net
from onnx_nets import OnnxNet

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 90387606\n"


@pytest.fixture
def with_labels(hone_cli, tmp_path):
    """Runs a model whose four scores rise."""
    echo_model(tmp_path / "m.tflite", ([1, 4],))
    np.save(tmp_path / "x.npy", np.float32([[1, 2, 3, 4]]))

    def run(text):
        (tmp_path / "labels.txt").write_text(text)
        return hone_cli("run", "m.tflite", "--input=x.npy", "--labels=labels.txt", cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 background\n1 person\n2 hot dog\n3 car\n", "background|person|hot dog|car"),
        ("0  person\r\n1  bicycle\r\n3  car\r\n", "person|bicycle|(no label)|car"),
        ("3: car\n\n1: person\n", "(no label)|person|(no label)|car"),
        ("1 a\n2 b\n3 c\n4 d\n", "a|b|c|d"),
        ("0\ta\n1\tb\n2\tc\n3\td\n", "a|b|c|d"),
        ('index,name\n0,a\n1,"b, c"\n2,d\n3,e\n', "a|b, c|d|e"),
        ("{0: 'tench, Tinca',\n 1: \"jack's\",\n 2: 'c',\n 3: 'd'}\n", "tench, Tinca|jack's|c|d"),
        ('{\n "0": "a",\n "1": "b",\n "2": "c",\n "3": "d"\n}\n', "a|b|c|d"),
        ("20 km/h\n30 km/h\n50 km/h\n70 km/h\n", "20 km/h|30 km/h|50 km/h|70 km/h"),
        ("1 dollar\n5 dollars\n10 dollars\n20 dollars\n", "1 dollar|5 dollars|10 dollars|20 dollars"),
        ("7\n8\n9\n0\n", "7|8|9|0"),
        ("bus\n3 wheeler\ncar\n4x4\n", "bus|3 wheeler|car|4x4"),
    ],
)
def test_numbers_in_a_label_file_are_classes(with_labels, text, expected):
    done = with_labels(text)
    assert "|".join(line.split(maxsplit=2)[2] for line in reversed(succeeded(done).splitlines())) == expected
    assert done.stderr == ""


def test_a_class_with_two_labels_is_an_error(with_labels):
    assert_error(with_labels("0: a\n1: b\n1: c\n"), "labels.txt:3", "class 1")


def test_evaluate_looks_names_up_in_numbered_labels(hone_cli, tmp_path):
    echo_model(tmp_path / "m.tflite", ([1, 4],))
    np.save(tmp_path / "x.npy", np.eye(4, dtype=np.float32)[[3, 0]])
    (tmp_path / "labels.txt").write_text("0 person\n1 bicycle\n3 car\n")
    (tmp_path / "truth.txt").write_text("car\nperson\n")
    flags = ["--data=x.npy", "--truth=truth.txt", "--labels=labels.txt", "--json"]
    assert json.loads(succeeded(hone_cli("evaluate", "m.tflite", *flags, cwd=tmp_path)))["models"][0]["top1"] == 1


def test_paths_in_a_list_may_be_quoted(hone_cli, tmp_path):
    net = Net()
    write(tmp_path / "m.tflite", net.finish(net.binary("ADD", net.input([1, 1]), net.input([1, 1]))))
    for name, value in (("my a.npy", 2.55), ("jo's b.npy", 5.1), ("it's.npy", 0)):
        np.save(tmp_path / name, np.float32([[value]]))

    def quantize(text):
        (tmp_path / "list.txt").write_text(text)
        return hone_cli("quantize", "m.tflite", "q.tflite", "--data=list.txt", "--type=int8", cwd=tmp_path)

    succeeded(quantize("\"my a.npy\" 'jo's b.npy'\nit's.npy\t\"it's.npy\"\n"))
    scales = [port["quantization"][0] for port in hone.Interpreter(tmp_path / "q.tflite").get_input_details()]
    assert scales == pytest.approx([0.01, 0.02])
    assert_error(quantize("\"my a.npy it's.npy\n"), "list.txt:1", "a quote is not closed")
    assert_error(quantize("my a.npy it's.npy\n"), "list.txt:1", "put quotes round a path")


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "pt2")
    return file.getvalue()


FOREIGN = {
    "lfs": (LFS_POINTER, "git lfs pull"),
    "pt2": (zipped("m/data/weights/weight_0", "m/archive_format", "m/byteorder"), r"\(\.pt2\).*torch\.onnx\.export"),
    "early pt2": (zipped("serialized_exported_program.json"), r"\(\.pt2\).*torch\.onnx\.export"),
    "checkpoint": (zipped("m/data.pkl", "m/data/0"), "PyTorch checkpoint.*torch.onnx.export"),
    "safetensors": (b'\x10\0\0\0\0\0\0\0{"w":{"a":[1]}} ', "safetensors"),
    "page": (b"\n<!DOCTYPE html>\n<html></html>", "web page"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_file_that_is_no_model_is_named_with_the_next_step(hone_cli, tmp_path, kind):
    content, message = FOREIGN[kind]
    path = write(tmp_path / "model.onnx", content)
    for source in ({"model_path": path}, {"model_content": content}):
        with pytest.raises(ValueError, match=message):
            hone.Interpreter(**source)
    for words in (["inspect", path], ["convert", path, tmp_path / "m.tflite"], ["pack", path, tmp_path / "p"]):
        assert_error(hone_cli(*words), path, message.split(".*")[-1].replace("\\", ""))


def test_a_pointer_in_place_of_the_weights_is_named(hone_cli, tmp_path):
    net = OnnxNet()
    model = net.model(net.MatMul(net.input("x", [1, 4]), np.ones((4, 4))))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    write(tmp_path / "m.data", LFS_POINTER)
    assert_error(hone_cli("bench", tmp_path / "m.onnx"), "m.data", "git lfs pull")


@pytest.mark.parametrize(
    ("identifier", "number", "name"),
    [(b"TFL3", 19, "INT2"), (b"TFL3", 21, "FLOAT8_E4M3FN"), (b"CIR0", -6, "MXFP4"), (b"TFL3", 99, "newer")],
)
def test_an_unknown_type_is_named(identifier, number, name):
    net = Net()
    x = net.input([1], name="weights")
    net.graph.tensors[x].type = number
    with pytest.raises(ValueError, match=f"'weights'.*{name}.*start from the float model"):
        hone.Interpreter(model_content=net.finish(x).replace(b"TFL3", identifier))
