"""A small convolutional classifier and its gradients, in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
KERNEL = 3


@dataclass
class Layer:
    """Weights are [outputs, height, width, inputs], as in TFLite; those of the last layer are [outputs, inputs]."""

    weights: Array
    bias: Array
    stride: int = 1

    @property
    def matrix(self) -> Array:
        return self.weights.reshape(len(self.bias), -1)


def make_layers(classes: int, random: np.random.Generator) -> list[Layer]:
    """Three unpadded convolutions with ReLU, then a mean over the picture and a dense layer."""

    def layer(shape: tuple[int, ...], stride: int = 1) -> Layer:
        weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        return Layer(weights.astype(np.float32), np.zeros(shape[0], np.float32), stride)

    sizes = [(3, 16, 2), (16, 24, 2), (24, 32, 1)]
    return [*(layer((out, KERNEL, KERNEL, inputs), stride) for inputs, out, stride in sizes), layer((classes, 32))]


def patches(maps: Array, stride: int) -> Array:
    windows = sliding_window_view(maps, (KERNEL, KERNEL), (1, 2))[:, ::stride, ::stride]
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, KERNEL * KERNEL * maps.shape[3])


def forward(layers: list[Layer], pictures: Array) -> list[Array]:
    """The input of each layer, then the probabilities."""
    values = [pictures]
    for layer in layers[:-1]:
        side = (values[-1].shape[1] - KERNEL) // layer.stride + 1
        sums = patches(values[-1], layer.stride) @ layer.matrix.T + layer.bias
        values.append(np.maximum(sums, 0).reshape(len(pictures), side, side, -1))
    logits = values[-1].mean((1, 2)) @ layers[-1].matrix.T + layers[-1].bias
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return [*values, powers / powers.sum(1, keepdims=True)]


def gradients(layers: list[Layer], pictures: Array, classes: Array) -> list[Array]:
    """Of the mean cross-entropy, for the weights and the bias of each layer in turn."""
    *values, probabilities = forward(layers, pictures)
    error = (probabilities - np.eye(probabilities.shape[1], dtype=np.float32)[classes]) / len(classes)
    result = [error.T @ values[-1].mean((1, 2)), error.sum(0)]
    error = (error @ layers[-1].matrix)[:, None, None] / values[-1].shape[1] ** 2
    for layer, maps, output in reversed(list(zip(layers[:-1], values[:-1], values[1:], strict=True))):
        rows = (error * (output > 0)).reshape(-1, len(layer.bias))
        result = [(rows.T @ patches(maps, layer.stride)).reshape(layer.weights.shape), rows.sum(0), *result]
        spread = (rows @ layer.matrix).reshape(*output.shape[:3], KERNEL, KERNEL, -1)
        error, span = np.zeros_like(maps), output.shape[1] * layer.stride
        for y, x in np.ndindex(KERNEL, KERNEL):
            error[:, y : y + span : layer.stride, x : x + span : layer.stride] += spread[:, :, :, y, x]
    return result
