"""Draws the pictures that the example's classifier learns from."""

import numpy as np
from numpy.typing import NDArray

SIZE = 32
LABELS = ["circle", "ring", "square", "diamond", "triangle", "cross"]


def draw(label: str, random: np.random.Generator, size: int = SIZE) -> NDArray[np.uint8]:
    """One bright shape on a dark, noisy ground, at a random place and size and slightly turned."""
    rows, columns = (np.mgrid[:size, :size] + 0.5) / size - random.uniform(0.4, 0.6, (2, 1, 1))
    radius, angle = random.uniform(0.24, 0.38), random.uniform(-0.2, 0.2)
    x = (columns * np.cos(angle) + rows * np.sin(angle)) / radius
    y = (rows * np.cos(angle) - columns * np.sin(angle)) / radius
    # Negative inside the shape.
    distance = {
        "circle": np.hypot(x, y) - 1,
        "ring": abs(np.hypot(x, y) - 0.8) - 0.2,
        "square": np.maximum(abs(x), abs(y)) - 0.85,
        "diamond": abs(x) + abs(y) - 1,
        "triangle": np.maximum(y, 0.87 * abs(x) - 0.5 * y) - 0.55,
        "cross": np.maximum(np.minimum(abs(x), abs(y)) - 0.25, np.maximum(abs(x), abs(y)) - 1),
    }[label]
    cover = np.clip(0.5 - distance * radius * size, 0, 1)[..., None]
    pixels = cover * random.uniform(130, 255, 3) + (1 - cover) * random.uniform(0, 80, 3)
    picture: NDArray[np.uint8] = np.clip(pixels + random.normal(0, 3, pixels.shape), 0, 255).astype(np.uint8)
    return picture


def draw_set(count: int, random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """Pictures of each shape in turn, and their class numbers."""
    classes = np.arange(count) % len(LABELS)
    return np.stack([draw(LABELS[number], random) for number in classes]), classes
