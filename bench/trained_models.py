"""Trained float models, each with real inputs to calibrate on and others to judge by."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer

# Samples for each input, in the model's order.
Samples = list[np.ndarray]

COUNT = 200
TOKENS = 64
MINILM = "Xenova/all-MiniLM-L6-v2"
# From scikit-image. No photograph is on both sides, and each side has a face.
CALIBRATION_PHOTOGRAPHS = ["camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "hubble_deep_field.jpg"]
TEST_PHOTOGRAPHS = ["astronaut.png", "rocket.jpg", "coins.png"]
# From Debian's base-files.
CALIBRATION_TEXTS = ["GPL-3"]
TEST_TEXTS = ["Apache-2.0", "MPL-2.0"]


@dataclass
class Trained:
    path: Path
    calibration: Samples
    test: Samples


def crops(paths: list[Path], width: int, height: int) -> np.ndarray:
    """Seeded, of a third of a photograph's side or more."""
    generator = np.random.default_rng(0)
    photographs = [Image.open(path).convert("RGB") for path in paths]
    images = []
    for index in range(COUNT):
        photograph = photographs[index % len(photographs)]
        size = np.array(photograph.size)
        sides = np.array([width, height]) * (size / [width, height]).min() * generator.uniform(1 / 3, 1)
        left, top = generator.uniform(0, size - sides)
        images.append(photograph.resize((width, height), box=(left, top, left + sides[0], top + sides[1])))
    return np.array(images, np.float32)


def on_photographs(
    path: str, width: int, height: int, scale: Callable[[np.ndarray], np.ndarray]
) -> Callable[[Path], Trained]:
    def load(shared: Path) -> Trained:
        folder = Path(skimage.__file__).with_name("data")
        seen = [*(folder / name for name in CALIBRATION_PHOTOGRAPHS), shared / "data/parrot.jpg"]
        unseen = [*(folder / name for name in TEST_PHOTOGRAPHS), shared / "data/cat.bmp"]
        return Trained(shared / "models" / path, *([scale(crops(paths, width, height))] for paths in (seen, unseen)))

    return load


def resnet8(shared: Path) -> Trained:
    seen, unseen = (np.load(shared / f"data/cifar10_{part}.npy") for part in ("calibration", "test"))
    return Trained(
        shared / "models/tflite/resnet8_cifar_f32.tflite", [seen.astype(np.float32)], [unseen.astype(np.float32)]
    )


def sentences(names: list[str]) -> Samples:
    text = " ".join(Path("/usr/share/common-licenses", name).read_text() for name in names)
    found = [sentence for sentence in re.split(r"(?<=[a-z][.;])\s", " ".join(text.split())) if len(sentence) > 30]
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    ids = np.zeros((len(found[:COUNT]), TOKENS), np.int64)
    for row, sentence in zip(ids, found, strict=False):
        tokens = tokenizer.encode(sentence).ids[:TOKENS]
        row[: len(tokens)] = tokens
    return [ids, (ids != 0).astype(np.int64), np.zeros_like(ids)]


def minilm(_shared: Path) -> Trained:
    return Trained(
        Path(hf_hub_download(MINILM, "onnx/model.onnx")), sentences(CALIBRATION_TEXTS), sentences(TEST_TEXTS)
    )


MODELS: dict[str, Callable[[Path], Trained]] = {
    "resnet8_cifar": resnet8,
    "wake_words_96": on_photographs("tflite/wake_words_96_f32.tflite", 96, 96, lambda x: x / 255),
    "blazeface": on_photographs("tflite/blazeface_f16.tflite", 128, 128, lambda x: x / 127.5 - 1),
    "face_landmark": on_photographs("tflite/face_landmark_f32.tflite", 192, 192, lambda x: x / 255),
    "ultraface": on_photographs("onnx/ultraface_rfb_320.onnx", 320, 240, lambda x: np.moveaxis(x - 127, 3, 1) / 128),
    "minilm": minilm,
}
