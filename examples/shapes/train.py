"""Trains the example's classifier, and writes it here with its labels, calibration samples and a picture.

Needs the packages of requirements/test.txt, and takes less than a minute.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from drawing import LABELS, SIZE, draw, draw_set
from export import to_tflite
from network import Array, Layer, forward, gradients, make_layers

STEPS = 2000
BATCH = 32
LEARNING_RATE = 0.01


def train(layers: list[Layer], pictures: Array, classes: Array, random: np.random.Generator) -> None:
    """Adam, with a learning rate that falls to zero."""
    parameters = [array for layer in layers for array in (layer.weights, layer.bias)]
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in parameters]
    for step in range(1, STEPS + 1):
        batch = random.integers(len(pictures), size=BATCH)
        rate = LEARNING_RATE * (1 - step / STEPS) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        slopes = gradients(layers, pictures[batch], classes[batch])
        for array, slope, (mean, square) in zip(parameters, slopes, moments, strict=True):
            mean[...] += 0.1 * (slope - mean)
            square[...] += 0.001 * (slope**2 - square)
            array[...] -= rate * mean / (np.sqrt(square) + 1e-8)


def main() -> None:
    random = np.random.default_rng(0)
    layers = make_layers(len(LABELS), random)
    pictures, classes = draw_set(4800, random)
    train(layers, pictures.astype(np.float32) / 127.5 - 1, classes, random)
    # The model takes plain pixels: the scaling above becomes a part of its first layer.
    layers[0].bias -= layers[0].matrix.sum(1)
    layers[0].weights /= 127.5

    unseen, truth = draw_set(600, random)
    right = forward(layers, unseen.astype(np.float32))[-1].argmax(1) == truth
    print(f"{right.mean():.1%} of {len(right)} unseen pictures are named rightly")

    folder = Path(__file__).parent
    (folder / "shapes.tflite").write_bytes(to_tflite(layers, SIZE))
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    np.save(folder / "calibration.npy", pictures[:24])
    Image.fromarray(draw("triangle", random, 2 * SIZE)).save(folder / "triangle.png")


if __name__ == "__main__":
    main()
