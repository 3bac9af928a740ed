"""Trained float models, each with real inputs to calibrate on and others to judge by."""

import wave
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from tokenizers import Tokenizer

# Samples for each input, in the model's order.
Samples = list[np.ndarray]

TOKENS = 64
MINILM = "Xenova/all-MiniLM-L6-v2"
IMAGENET_MEAN, IMAGENET_STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


@dataclass
class Folders:
    shared: Path
    # The models of tools/export_modern.py.
    exported: Path


@dataclass
class Trained:
    path: Path
    calibration: Samples
    test: Samples
    # The class of each test sample.
    truth: np.ndarray | None = None
    is_transformer: bool = field(default=False, kw_only=True)


def photographs(folder: Path, width: int, height: int) -> np.ndarray:
    """The middle of each."""
    fitted = (ImageOps.fit(Image.open(path).convert("RGB"), (width, height)) for path in sorted(folder.iterdir()))
    return np.array(list(fitted), np.float32)


def on_photographs(
    path: Path, folders: Folders, size: tuple[int, int], scale: Callable[[np.ndarray], np.ndarray]
) -> Trained:
    seen, unseen = (photographs(folders.shared / f"data/imagenet_{part}", *size) for part in ("calibration", "test"))
    seen, unseen = (np.ascontiguousarray(scale(pixels), np.float32) for pixels in (seen, unseen))
    return Trained(path, [seen], [unseen])


def published(
    path: str, size: tuple[int, int], scale: Callable[[np.ndarray], np.ndarray]
) -> Callable[[Folders], Trained]:
    return lambda folders: on_photographs(folders.shared / "models" / path, folders, size, scale)


def imagenet(name: str, mean: np.ndarray | float, std: np.ndarray | float) -> Callable[[Folders], Trained]:
    def load(folders: Folders) -> Trained:
        path = folders.exported / f"{name}.onnx"
        trained = on_photographs(path, folders, (224, 224), lambda x: np.moveaxis((x - mean) / std, 3, 1))
        trained.truth = np.array([int(file.stem) for file in sorted((folders.shared / "data/imagenet_test").iterdir())])
        trained.is_transformer = name.startswith("vit")
        return trained

    return load


def resnet8(folders: Folders) -> Trained:
    seen, unseen, truth = (
        np.load(folders.shared / f"data/cifar10_{part}.npy") for part in ("calibration", "test", "test_labels")
    )
    path = folders.shared / "models/tflite/resnet8_cifar_f32.tflite"
    return Trained(path, [seen.astype(np.float32)], [unseen.astype(np.float32)], truth)


def on_sentences(path: Path, folders: Folders, inputs: int) -> Trained:
    """The first 128 sentences of SST-2 calibrate, and the last 500 judge. Both models have BERT's uncased tokens."""
    rows = [line.split("\t") for line in (folders.shared / "data/sst2_dev.tsv").read_text().splitlines()]
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    ids = np.zeros((len(rows), TOKENS), np.int64)
    for row, (sentence, _) in zip(ids, rows, strict=True):
        tokens = tokenizer.encode(sentence).ids[:TOKENS]
        row[: len(tokens)] = tokens
    columns = [ids, (ids != 0).astype(np.int64), np.zeros_like(ids)][:inputs]
    truth = np.array([int(label) for _, label in rows[-500:]]) if inputs == 2 else None
    return Trained(path, [x[:128] for x in columns], [x[-500:] for x in columns], truth, is_transformer=True)


def log_mel(path: Path) -> np.ndarray:
    """Whisper's features of a recording at 16 kHz: 80 bands on Slaney's scale, for 3,000 frames."""
    with wave.open(str(path)) as recording:
        sound = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 32768
    padded = np.pad(np.pad(sound, (0, 480_000 - len(sound))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:3000]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    triangles = (corners[band : band + 3] for band in range(80))
    bands = np.array([np.interp(np.arange(201) * 40, at, [0, 2 / (at[2] - at[0]), 0]) for at in triangles])
    logs = np.log10(np.maximum(bands @ power.T, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - 8) + 4) / 4, np.float32)


def whisper(folders: Folders) -> Trained:
    features = np.stack([log_mel(path) for path in sorted((folders.shared / "data/speech").glob("*.wav"))])
    return Trained(folders.exported / "whisper_encoder.onnx", [features[:3]], [features[3:]], is_transformer=True)


MODELS: dict[str, Callable[[Folders], Trained]] = {
    "resnet8_cifar": resnet8,
    "resnet18": imagenet("resnet18", IMAGENET_MEAN, IMAGENET_STD),
    "vit_base": imagenet("vit_base", 127.5, 127.5),
    "distilbert_sst2": lambda folders: on_sentences(folders.exported / "distilbert_sst2.onnx", folders, 2),
    "minilm": lambda folders: on_sentences(folders.exported / "minilm.onnx", folders, 3),
    "whisper_encoder": whisper,
    "wake_words_96": published("tflite/wake_words_96_f32.tflite", (96, 96), lambda x: x / 255),
    "blazeface": published("tflite/blazeface_f16.tflite", (128, 128), lambda x: x / 127.5 - 1),
    "face_landmark": published("tflite/face_landmark_f32.tflite", (192, 192), lambda x: x / 255),
    "ultraface": published("onnx/ultraface_rfb_320.onnx", (320, 240), lambda x: np.moveaxis(x - 127, 3, 1) / 128),
}
