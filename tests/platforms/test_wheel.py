"""The wheel that scripts/test-platforms has built with Python 3.12, under a later Python in a bare root file system."""

import json
import re
import shutil
import wave
import zipfile
from pathlib import Path

import numpy as np
import pytest
from like_host import EXAMPLE, ROOT

from commands import echo_model, output_of

WHEEL = next(ROOT.glob("build/wheel/*.whl"))
PYTHON = ROOT / "build/python-3.13"
RUNTIMES = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libgcc_s.so.1",
    "libstdc++.so.6",
]
PROGRAM = """
import hone, hone.onnxruntime, numpy, pathlib, ssl
pictures = [pathlib.Path("/shapes/triangle.png")]
hone.quantize("/shapes/shapes.tflite", "/tmp/q.tflite", pictures, mean=0, std=1, type="int8")
hone.pack("/tmp/q.tflite", "/tmp/q.zip")
print(hone.Interpreter("/tmp/q.zip").get_input_details()[0]["dtype"].__name__)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The C and C++ runtimes, Python and the wheel: no shell, and no other library on the loader's path."""
    folder = tmp_path_factory.mktemp("root")
    output_of(PYTHON / "bin/python", "-m", "pip", "install", "--force-reinstall", WHEEL)
    shutil.copytree(PYTHON, folder / PYTHON.relative_to("/"), symlinks=True)
    shutil.copytree(EXAMPLE, folder / "shapes")
    for file in [Path("/lib64/ld-linux-x86-64.so.2"), *(Path("/lib/x86_64-linux-gnu", name) for name in RUNTIMES)]:
        (folder / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file.relative_to("/"))
    for name in ("proc", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    return folder


def inside(root, program, *words):
    jail = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", f"--root={root}"]
    return output_of(*jail, PYTHON / "bin" / program, *words)


def test_auditwheel_agrees_with_its_tag():
    (minor,) = re.findall(r"-cp312-abi3-manylinux_2_(\d+)_x86_64", WHEEL.name)
    audit = json.loads(output_of("auditwheel", "show", "--json", WHEEL))
    assert int(audit["sym_tag"].split("_")[2]) <= int(minor)
    # It cannot tell where the command will be installed, and so does not find that one's libraries.
    bundled = {name.removeprefix("hone/lib/bundled/") for name in zipfile.ZipFile(WHEEL).namelist()}
    assert set(audit["external_libs"]) <= bundled


def test_the_command_quantises_and_classifies_a_picture(root):
    inside(root, "hone", "one-import-tflite", "-i", "/shapes/shapes.tflite", "-o", "/tmp/m.circle")
    inside(root, "hone", "quantize", "/tmp/m.circle", "/tmp/small.tflite", "--data=/shapes/calibration.npy")
    picture = ["--input=/shapes/triangle.png", "--mean=0", "--std=1", "--labels=/shapes/labels.txt"]
    assert "triangle" in inside(root, "hone", "run", "/tmp/small.tflite", *picture).splitlines()[0]


def test_the_command_reads_a_recording(root):
    echo_model(root / "tmp/echo.tflite", [[1, 4]])
    with wave.open(str(root / "tmp/tone.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.full(4, 1 << 14, "<i2").tobytes())
    inside(root, "hone", "run", "/tmp/echo.tflite", "--input=/tmp/tone.wav", "--output-dir=/tmp/heard")
    assert (np.load(next(root.glob("tmp/heard/*.npy"))) == 0.5).all()


def test_the_module_reads_a_picture_and_writes_a_package(root):
    assert inside(root, "python", "-W", "ignore", "-c", PROGRAM) == "int8\n"
