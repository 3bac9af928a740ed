"""Seeded inputs that an ONNX model accepts."""

from typing import Any

import numpy as np

TOKENS = 128
# Inputs whose sizes or values no file states, by their usual names.
_SAMPLE_RATE, _SAMPLES = 16000, 576
_VOCABULARY = (1000, 30000)


def draw_feed(session: Any, seed: int = 0) -> dict[str, np.ndarray]:
    """For a session of ONNX Runtime. Open sizes are 1, but for a text's tokens and a sound's samples."""
    generator = np.random.default_rng(seed)
    names = [port.name for port in session.get_inputs()]
    feed = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else TOKENS if "sequence" in str(size) else 1 for size in port.shape]
        if "sr" in names and len(shape) == 2:
            shape = [1, _SAMPLES]
        dtype = np.dtype(port.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32"))
        values: np.ndarray
        if dtype.kind == "f":
            values = generator.uniform(-1, 1, shape)
        else:
            fixed = {"sr": _SAMPLE_RATE, "attention_mask": 1, "token_type_ids": 0}
            bounds = _VOCABULARY if port.name == "input_ids" else (0, 128)
            values = np.full(shape, fixed[port.name]) if port.name in fixed else generator.integers(*bounds, shape)
        feed[port.name] = values.astype(dtype)
    return feed
