"""What `cmake --install` and the wheel give to a C++ project."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import hone
from commands import output_of
from oracles import run

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(User CXX)
find_package(Hone REQUIRED)
add_executable(user user.cc)
target_link_libraries(user Hone::hone)
"""
PROGRAM = """#include <hone/builder.h>
#include <hone/compiler.h>
#include <hone/engine.h>
#include <cstdio>
int main(int, char** argv) {
  hone::Engine engine(hone::optimize(hone::Model::load(argv[1])).model);
  engine.run();
  std::puts(engine.outputs()[0].name.c_str());
  try {
    engine.output(1);
  } catch (const hone::Error& error) {
    std::puts(error.what());
  }
}
"""


@pytest.fixture
def wheel():
    folder = Path(hone.cmake_prefix_path())
    if not (folder / "include").exists():
        pytest.skip("the module is that of a build folder")
    return folder


def test_the_wheel_needs_only_the_c_and_cpp_runtimes(wheel, hone_program):
    binaries = [hone_program, *wheel.rglob("*.so*")]
    loaded = {Path(file).resolve() for file in re.findall(r"=> (/.*) \(", output_of("ldd", *binaries))}
    outside = {file.name.split(".")[0] for file in loaded if not file.is_relative_to(wheel.resolve())}
    assert outside == {"libc", "libm", "libgcc_s", "libstdc++"}
    assert "not found" not in output_of("ldd", *binaries)


@pytest.mark.parametrize("installation", ["prefix", "wheel"])
def test_a_cmake_project_links_the_installed_library(installation, request, example, tmp_path):
    prefix = request.getfixturevalue(installation)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "user.cc").write_text(PROGRAM)
    output_of("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    printed = output_of(tmp_path / "build/user", example / "shapes.tflite")
    assert printed == "scores\nthere is no output 1: the model has 1\n"


def test_the_installed_command_runs(prefix, example):
    assert "CONV_2D" in output_of(prefix / "bin/hone", "inspect", example / "shapes.tflite")


def test_one_s_commands_are_installed_as_links(prefix, example):
    output_of(prefix / "bin/one-pack", "-i", example / "shapes.tflite", "-o", example)
    assert (example / "shapes/metadata/MANIFEST").exists()
    assert {str(link.readlink()) for link in prefix.glob("bin/one*")} == {"hone"}


@pytest.mark.parametrize("library", ["hone", "hone_runtime"])
def test_a_c_program_builds_with_pkg_config(library, prefix, example, tmp_path):
    folder = next(prefix.glob("lib*/pkgconfig"))
    flags = output_of("pkg-config", "--with-path", folder, "--cflags", "--libs", library).split()
    source = Path(__file__).parents[3] / "examples/run/classify.c"
    output_of("cc", source, *flags, f"-Wl,-rpath,{folder.parent}", "-o", tmp_path / "classify")
    np.load(example / "calibration.npy")[3].astype(np.float32).tofile(tmp_path / "picture.raw")
    assert output_of(tmp_path / "classify", example / "shapes.tflite", tmp_path / "picture.raw") == "scores: 3\n"


def test_the_runtime_library_is_small(prefix, tmp_path):
    output_of("strip", next(prefix.glob("lib*/libhone_runtime.so")), "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size < 4_000_000


@pytest.mark.parametrize("order", [1, -1])
def test_the_module_imports_beside_its_peers(order, example, tmp_path):
    modules = ", ".join(["hone", "ai_edge_litert.interpreter", "onnxruntime", "h5py"][::order])
    model, data = str(example / "shapes.tflite"), str(tmp_path / "data.h5")
    program = f"""import {modules}
for module in (hone, ai_edge_litert.interpreter):
    interpreter = module.Interpreter({model!r})
    interpreter.allocate_tensors()
    interpreter.invoke()
h5py.File({data!r}, "w")["x"] = [1]
print(onnxruntime.get_device())"""
    assert output_of(sys.executable, "-c", program) == "CPU\n"


def test_the_installed_delegate_exports_two_functions_and_runs_in_litert(prefix, example):
    library = next(prefix.glob("lib*/libhone_delegate.so"))
    symbols = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert symbols == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]
    interpreter = Interpreter(str(example / "shapes.tflite"), experimental_delegates=[load_delegate(str(library))])
    assert interpreter._get_ops_details()[-1]["op_name"] == "DELEGATE"
    assert run(interpreter, [np.load(example / "calibration.npy")[3:4]])[0].argmax() == 3


def test_the_examples_in_c_cpp_and_python_classify_a_picture(prefix, example, tmp_path):
    sources, build = Path(__file__).parents[3] / "examples/run", tmp_path / "build"
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -pedantic -Werror" for language in ("C", "CXX")]
    output_of("cmake", "-G", "Ninja", "-S", sources, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *strict)
    output_of("cmake", "--build", build)
    np.load(example / "calibration.npy")[3].astype(np.float32).tofile(tmp_path / "picture.raw")
    for command in ([build / "classify_c"], [build / "classify_cpp"], [sys.executable, sources / "classify.py"]):
        assert output_of(*command, example / "shapes.tflite", tmp_path / "picture.raw") == "scores: 3\n"


@pytest.mark.parametrize(("compiler", "source"), [("cc", "chat.c"), ("c++", "chat.cc")])
def test_a_chat_links_the_text_library_beside_the_runtime(compiler, source, prefix, small_decoder, tmp_path):
    folder = next(prefix.glob("lib*/pkgconfig"))
    flags = output_of("pkg-config", "--with-path", folder, "--cflags", "--libs", "hone_text", "hone_runtime").split()
    flags += ["-std=c++20"] if compiler == "c++" else []
    source = Path(__file__).parents[3] / "examples/run" / source
    output_of(compiler, source, *flags, f"-Wl,-rpath,{folder.parent}", "-o", tmp_path / "chat")
    hone.quantize(small_decoder, tmp_path / "small.tflite")
    expected = hone.LanguageModel(tmp_path / "small.tflite").generate([{"role": "user", "content": "the"}], 200)
    printed = subprocess.run([tmp_path / "chat", tmp_path / "small.tflite", "the"], capture_output=True, check=True)
    assert printed.stdout.decode() == "".join(expected) + "\n"
