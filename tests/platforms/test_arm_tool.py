"""The command for 64-bit Arm under QEMU, against this machine's. scripts/test-platforms builds and runs it."""

import numpy as np
import pytest
from like_host import EXAMPLE, ROOT

import hone
from commands import output_of
from decoders import FAMILIES, write_folder

QEMU = ["qemu-aarch64", "-L", ROOT / "build/aarch64-root", "-cpu", "cortex-a76"]
PICTURE = ["--input", EXAMPLE / "triangle.png", "--mean=0", "--std=1", "--labels", EXAMPLE / "labels.txt"]


def on_arm(*words):
    return output_of(*QEMU, ROOT / "build/aarch64-tool/hone", *words)


def test_it_quantises_packs_and_classifies_a_picture(tmp_path):
    model = tmp_path / "small.tflite"
    on_arm("quantize", EXAMPLE / "shapes.tflite", model, "--data", EXAMPLE / "calibration.npy", "--type=int8")
    on_arm("pack", model, tmp_path / "small.zip")
    printed = on_arm("run", tmp_path / "small.zip", *PICTURE)
    assert "triangle" in printed.splitlines()[0]
    assert printed == output_of("hone", "run", model, *PICTURE)


@pytest.mark.parametrize("name", ["magika", "ultraface_rfb_320"])
def test_it_converts_a_published_onnx_model(name, tmp_path):
    source = ROOT.parent / f"shared/models/onnx/{name}.onnx"
    if not source.exists():
        pytest.skip(f"no published models in {source.parent}")
    on_arm("convert", source, tmp_path / "arm.tflite")
    hone.convert(source, tmp_path / "here.tflite")
    output_of("hone", "compare", tmp_path / "here.tflite", tmp_path / "arm.tflite")


def test_it_quantises_a_language_model_and_generates(tmp_path):
    folder, model = write_folder(tmp_path / "small", FAMILIES["llama"], tokenizer="smollm"), tmp_path / "small.tflite"
    on_arm("quantize", folder, model, "--weights=int8")
    logits = [hone.LanguageModel(path).feed([5, 6, 7]) for path in (folder, model)]
    assert np.corrcoef(*map(np.ravel, logits))[0, 1] > 0.99
    words = ["generate", model, "--prompt=the", "--max-tokens=4", "--temperature=0"]
    assert on_arm(*words) == output_of("hone", *words)
