"""Where the tests find the command, and the models that are not part of the repository."""

import os
import shutil
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import output_of, run_command
from decoders import FAMILIES, write_folder

ROOT = Path(__file__).resolve().parents[2]

# OpenCL's caches stay out of the home folder, and PoCL compiles a kernel once, not for each size of work-group.
os.environ.setdefault("HONE_CACHE_DIR", str(ROOT / "build/cache/hone"))
os.environ.setdefault("POCL_CACHE_DIR", str(ROOT / "build/cache/pocl"))
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture(scope="session")
def build_folder():
    """The CMake build that made the imported module."""
    folder = Path(os.environ.get("HONE_BUILD_DIR", Path(hone.__file__).parents[2])).resolve()
    if not (folder / "CMakeCache.txt").exists():
        pytest.skip("the module is an installed one; set HONE_BUILD_DIR to the folder that it was built in")
    return folder


@pytest.fixture(scope="session")
def prefix(build_folder, tmp_path_factory):
    """Where `cmake --install` has put that build."""
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build_folder, "--prefix", folder, "--component", "native")
    return folder


@pytest.fixture
def example(tmp_path):
    """A scratch copy of examples/shapes."""
    return shutil.copytree(ROOT / "examples/shapes", tmp_path / "examples/shapes")


@pytest.fixture(scope="session")
def hone_program():
    """The `hone` that was built with the imported module."""
    places = os.pathsep.join([str(Path(hone.__file__).parents[2]), sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = os.environ.get("HONE_COMMAND") or shutil.which("hone", path=places)
    assert command, "the hone command is not built; set HONE_COMMAND if it is elsewhere"
    return Path(command).resolve()


@pytest.fixture(scope="session")
def hone_cli(hone_program):
    """Runs it, and returns its CompletedProcess."""
    return lambda *arguments, **options: run_command(hone_program, *arguments, **options)


@pytest.fixture(scope="session")
def one_prefix(hone_program, tmp_path_factory):
    """An installation of the commands alone, to which tests add groups, targets and vendors' programs."""
    folder = tmp_path_factory.mktemp("one")
    (folder / "bin").mkdir()
    # A wheel's command finds its libraries from its own place.
    (folder / "hone").symlink_to(hone.cmake_prefix_path())
    for program in (hone_program, *hone_program.parent.glob("one[-c]*")):
        shutil.copy(program, folder / "bin", follow_symlinks=False)
    return folder


@pytest.fixture
def one(one_prefix, tmp_path):
    """Runs a line that starts with one of ONE's commands in a scratch folder. Further words may hold spaces."""

    def run(line, *words, **options):
        name, *arguments = line.split()
        return run_command(one_prefix / "bin" / name, *arguments, *words, cwd=tmp_path, **options)

    return run


@pytest.fixture(scope="session")
def shared():
    """Published models and data, in a folder beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "models").is_dir():
        pytest.skip(f"no published models in {folder}")
    return folder


@pytest.fixture(scope="session")
def small_decoder(tmp_path_factory):
    """The folder of a Llama with random weights, a byte-level tokenizer and ChatML."""
    return write_folder(tmp_path_factory.mktemp("language") / "small", FAMILIES["llama"], tokenizer="smollm")


@pytest.fixture(scope="session")
def zoo():
    """The full-size benchmark models."""
    folder = Path(os.environ.get("HONE_ZOO", ROOT / "build" / "zoo")).resolve()
    if not any(folder.glob("*.tflite")):
        pytest.skip(f"no zoo in {folder}; set HONE_ZOO if it is elsewhere")
    return folder


@pytest.fixture
def convert(hone_cli, tmp_path):
    """Passes a model's bytes through `hone convert`, and returns those of the result."""

    def run(content, *options, suffix=".tflite"):
        source, target = tmp_path / "source.tflite", tmp_path / f"converted{suffix}"
        source.write_bytes(content)
        done = hone_cli("convert", source, target, *options)
        assert done.returncode == 0, done.stderr
        return target.read_bytes()

    return run


@pytest.fixture
def quantize(hone_cli, tmp_path):
    """Passes a model's bytes through `hone quantize`, with an array of samples, and returns those of the result."""

    def run(content, samples, *options, suffix=".tflite"):
        source, target, data = tmp_path / "source.tflite", tmp_path / f"quantised{suffix}", tmp_path / "samples.npy"
        source.write_bytes(content)
        np.save(data, samples)
        done = hone_cli("quantize", source, target, "--data", data, *options)
        assert done.returncode == 0, done.stderr
        return target.read_bytes()

    return run
