"""The DLLs under Wine, against this machine's Hone. scripts/test-platforms builds and runs it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from like_host import EXAMPLE, ROOT, assert_like_host, each_published_model, each_random_graph, write_random_graph

import hone
from commands import assert_error, output_of, run_command, succeeded, write
from nets import Net

WINE = {"WINEPREFIX": str(ROOT / "build/wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
# No code page holds all of these.
FOREIGN = "Modèle 模型 Ж 🙂"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows") / FOREIGN
    output_of("cmake", "--install", ROOT / "build/windows", "--prefix", folder)
    compile_in(folder, Path(__file__).with_name("run_model_windows.c"), "run_model.exe", "-municode", "-lhone_runtime")
    # Wine's own services would keep the first program's pipes open.
    (ROOT / "build/wine").mkdir(exist_ok=True)
    for command in (["wineserver", "-p"], ["wine", "wineboot"]):
        subprocess.run(command, env=os.environ | WINE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    yield folder
    subprocess.run(["wineserver", "-k"], env=os.environ | WINE)


def compile_in(prefix, source, name, *flags):
    places = ["-I", prefix / "include", "-L", prefix / "lib", "-o", prefix / "bin" / name]
    output_of("x86_64-w64-mingw32-gcc-posix", "-Wall", "-Werror", source, *places, *flags)
    return prefix / "bin" / name


@pytest.fixture
def start(prefix, tmp_path):
    def run(path, backends="cpu", **variables):
        command = ["wine", prefix / "bin/run_model.exe", windows_path(path), backends]
        return run_command(*command, cwd=tmp_path, env=os.environ | WINE | variables)

    return run


@pytest.fixture
def compare(start, tmp_path):
    def run_model(path, *arguments, **variables):
        printed = []

        def run(path, folder, shapes):
            np.array([[len(shape), *shape, *[0] * (8 - len(shape))] for shape in shapes], "i4").tofile(
                folder / "shapes"
            )
            printed.extend(succeeded(start(path, *arguments, **variables)).split())

        assert_like_host(run, path, tmp_path)
        return printed

    return run_model


@pytest.mark.parametrize("cap", ["avx2", "avx512", ""])
@each_published_model
def test_published_models_give_the_same_integers_and_close_floats(compare, path, cap):
    compare(path, HONE_MAX_ISA=cap)


@each_random_graph
def test_random_graphs(compare, seed, dtype, tmp_path):
    compare(write_random_graph(tmp_path, seed, dtype))


@pytest.mark.parametrize("depth", [1, 30])
@pytest.mark.parametrize("size", [8, 1 << 19], ids=["read", "mapped"])
def test_a_path_is_utf8_and_may_be_long(compare, size, depth, tmp_path):
    folder = tmp_path.joinpath(*[FOREIGN] * depth)
    folder.mkdir(parents=True)
    net = Net()
    model = net.finish(net.op("ADD", [net.input([size]), net.constant(np.arange(size, dtype=np.float32))]))
    compare(write(folder / f"{FOREIGN}.tflite", model))


def test_an_error_names_the_file(start, tmp_path):
    assert_error(start(tmp_path / FOREIGN), FOREIGN, "cannot open", "not found")
    assert_error(start(tmp_path), "is a folder")
    for content in (b"", b"not a model" * 9):
        assert_error(start(write(tmp_path / FOREIGN, content)), FOREIGN)


def test_a_plug_in_is_found_on_its_path(compare, prefix):
    compile_in(prefix, ROOT / "examples/backend/dense.c", "libhone_backend_dense.dll", "-shared")
    folders = f"C:\\;{windows_path(prefix / 'bin')}"
    assert set(compare(EXAMPLE / "shapes.tflite", "dense,cpu", HONE_BACKEND_PATH=folders)) == {"dense", "cpu"}


@pytest.mark.parametrize("name", ["hone_runtime", "tensorflowlite_c"])
def test_a_dll_needs_only_the_system(prefix, name):
    headers = output_of("x86_64-w64-mingw32-objdump", "-p", prefix / f"bin/{name}.dll")
    assert set(re.findall(r"DLL Name: (\S+)", headers)) == {"KERNEL32.dll", "msvcrt.dll"}


def test_tflite_s_interface_says_what_it_says_on_linux(prefix, tmp_path):
    source, library = ROOT / "tests/python/drop_in/tflite_c_tour.c", hone.tflite_c_path()
    net = Net()
    model = write(tmp_path / "m.tflite", net.finish(net.op("ABS", [net.input([1, 4])])))
    output_of(
        "cc",
        source,
        "-I",
        ROOT / "include",
        shutil.copy(library, tmp_path),
        f"-Wl,-rpath,{tmp_path}",
        "-o",
        tmp_path / "tour",
    )
    program = compile_in(prefix, source, "tour.exe", "-D__USE_MINGW_ANSI_STDIO", "-ltensorflowlite_c")
    assert succeeded(run_command("wine", program, model, env=os.environ | WINE)) == output_of(tmp_path / "tour", model)
