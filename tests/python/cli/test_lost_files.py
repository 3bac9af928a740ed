"""No command replaces what is not its own, a kill leaves what can be used, and an overwritten model does not lie."""

import itertools
import json
import os
import shutil
import signal
import sys
import zipfile

import numpy as np
import onnx
import pytest

import hone
from commands import assert_error, run_command, succeeded, write
from nets import Net
from onnx_nets import OnnxNet
from oracles import run


def scaling(factor, width=4):
    """The product reads packed weights, and the sum those of the file."""
    net = Net()
    y = net.dense(net.input([1, width]), np.eye(width) * factor, np.zeros(width))
    return net.finish(net.binary("ADD", y, net.constant(np.full((1, width), factor))))


def answer(interpreter):
    return run(interpreter, [np.ones(interpreter.get_input_details()[0]["shape"])])[0].mean()


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("is_zip", [True, False])
def test_pack_does_not_replace_a_file_that_is_no_package(hone_cli, tmp_path, is_zip):
    target = write(tmp_path / "photos.zip", b"some text")
    if is_zip:
        with zipfile.ZipFile(target, "w") as archive:
            archive.writestr("cat.jpg", "a cat")
    before = target.read_bytes()
    assert_error(hone_cli("pack", write(tmp_path / "m.tflite", scaling(1)), target), target, "no package")
    assert target.read_bytes() == before


@pytest.mark.parametrize("name", ["p", "p.zip"])
def test_packing_again_keeps_configs_and_other_files(hone_cli, tmp_path, name):
    package = tmp_path / "p"
    succeeded(hone_cli("pack", write(tmp_path / "old.tflite", scaling(1)), package))
    own = {"configs": ["config.cfg"], "vendor": {"tier": 2}}
    manifest = package / "metadata/MANIFEST"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | own))
    (package / "metadata/config.cfg").write_text("BACKENDS=cpu")
    if name == "p.zip":
        shutil.make_archive(package, "zip", tmp_path, "p")
        shutil.rmtree(package)
    succeeded(hone_cli("pack", write(tmp_path / "new.tflite", scaling(2)), tmp_path / name))
    if name == "p.zip":
        shutil.unpack_archive(tmp_path / name, tmp_path)
    assert files_in(package) == ["metadata", "metadata/MANIFEST", "metadata/config.cfg", "new.tflite"]
    assert json.loads(manifest.read_text()).items() >= (own | {"models": ["new.tflite"]}).items()


@pytest.mark.parametrize("name", ["model.c", "model.h"])
def test_codegen_does_not_replace_a_file_of_the_user(hone_cli, tmp_path, name):
    model = write(tmp_path / "m.tflite", scaling(1))
    (tmp_path / name).write_text("int main;")
    assert_error(hone_cli("codegen", model, tmp_path), name, "did not write it")
    assert files_in(tmp_path) == ["m.tflite", name]
    assert (tmp_path / name).read_text() == "int main;"


def each_kill(program, *arguments):
    """Runs the command again and again, and kills it before each of its calls that gives or takes a name."""
    for call in ("rename", "renameat", "renameat2", "linkat", "unlink", "unlinkat"):
        for number in itertools.count(1):
            injection = f"inject=?{call}:signal=KILL:when={number}"
            done = run_command("strace", "-o", os.devnull, "-e", injection, program, *arguments)
            yield
            if done.returncode == 0:
                break
            assert done.returncode == -signal.SIGKILL, done.stderr


@pytest.mark.parametrize("name", ["p", "p.zip"])
def test_a_kill_leaves_the_old_package_or_the_new_and_the_next_run_clears_up(hone_cli, hone_program, tmp_path, name):
    old, new, package = (
        write(tmp_path / "a.tflite", scaling(1)),
        write(tmp_path / "b.tflite", scaling(2)),
        tmp_path / name,
    )
    succeeded(hone_cli("pack", old, package))
    before, seen = files_in(tmp_path), set()
    for _ in each_kill(hone_program, "pack", new, package):
        seen.add(answer(hone.Interpreter(package)))
        succeeded(hone_cli("pack", old, package))
        assert files_in(tmp_path) == before
    assert seen == {2, 4}


def test_a_kill_never_leaves_a_source_that_compiles_with_another_header(hone_cli, hone_program, tmp_path):
    small, large = write(tmp_path / "a.tflite", scaling(1)), write(tmp_path / "b.tflite", scaling(1, 8))

    def pair():
        return tuple((tmp_path / f"model.{kind}").read_text() for kind in "ch")

    whole, mixed = set(), 0
    for model in (large, small):
        succeeded(hone_cli("codegen", model, tmp_path))
        whole.add(pair())
    for _ in each_kill(hone_program, "codegen", large, tmp_path):
        compiled = run_command("gcc", "-fsyntax-only", tmp_path / "model.c")
        assert (compiled.returncode == 0) == (pair() in whole), compiled.stderr
        mixed += "run hone codegen again" in compiled.stderr
        succeeded(hone_cli("codegen", small, tmp_path))
    assert mixed > 0


def copy_keeping_the_time(path, content):
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


OVERWRITES = {
    "copy": write,
    "copy that keeps the time": copy_keeping_the_time,
    "shorter file": lambda path, _: path.write_bytes(b"short"),
}


def noisy(seed):
    net = Net()
    return net.finish(net.binary("ADD", net.input([1]), net.constant(np.random.default_rng(seed).random(1 << 19))))


@pytest.mark.parametrize("how", OVERWRITES)
def test_a_small_model_keeps_its_answers_when_its_file_is_overwritten(tmp_path, how):
    interpreter = hone.Interpreter(path := write(tmp_path / "m.tflite", scaling(1)))
    assert answer(interpreter) == 2
    OVERWRITES[how](path, scaling(5))
    assert answer(interpreter) == 2


@pytest.mark.parametrize("how", OVERWRITES)
def test_a_large_model_stops_with_an_error_when_its_file_is_overwritten(tmp_path, how):
    path = write(tmp_path / "m.tflite", noisy(0))
    ready, waiting = hone.Interpreter(path), hone.Interpreter(path)
    answer(ready)
    OVERWRITES[how](path, noisy(1))
    for call in (ready.invoke, waiting.allocate_tensors, lambda: ready.get_tensor(1)):
        with pytest.raises((RuntimeError, ValueError), match=r"m\.tflite was written to"):
            call()


def test_external_weights_are_watched_too(tmp_path):
    net = OnnxNet()
    model = net.model(net.Add(net.input("x", [1]), np.arange(1 << 19, dtype=np.float32)))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    answer(interpreter := hone.Interpreter(tmp_path / "m.onnx"))
    write(tmp_path / "m.data", bytes(1 << 21))
    with pytest.raises(RuntimeError, match=r"m\.data was written to"):
        interpreter.invoke()


def test_renaming_linking_replacing_and_deleting_do_no_harm(tmp_path):
    path = write(tmp_path / "m.tflite", noisy(0))
    expected = answer(interpreter := hone.Interpreter(path))
    for change in (
        lambda: path.chmod(0o400),
        lambda: os.link(path, tmp_path / "link"),
        lambda: write(tmp_path / "new", noisy(1)).replace(path),
        lambda: (tmp_path / "link").unlink(),
    ):
        change()
        assert answer(interpreter) == expected


def test_a_file_that_is_cut_in_the_middle_of_a_run_ends_it_with_an_error(tmp_path):
    net = Net()
    x, table = net.input([1]), net.constant(np.random.default_rng(0).random(1 << 19))
    for _ in range(400):
        x = net.op("SIN", [net.binary("ADD", x, table)])
    script = """
import os, sys, threading, hone
interpreter = hone.Interpreter(sys.argv[1])
interpreter.allocate_tensors()
threading.Timer(0.05, os.truncate, (sys.argv[1], 0)).start()
while True:
    interpreter.invoke()
"""
    done = run_command(sys.executable, "-c", script, write(tmp_path / "m.tflite", net.finish(x)))
    assert done.returncode == 1 and "was written to" in done.stderr
