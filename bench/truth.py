"""The right answer of a model, and how far from it Hone and a rival may be."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import numpy as np

from command import operands
from runner import Arrays
from runners import load_litert, load_reference

FLOAT_TOLERANCE = 5e-4
INTEGER_WEIGHTS_TOLERANCE = 3e-2
# Rivals round integers their own way. Below this cosine an answer is another answer, and its time does not count.
LEAST_RIVAL_COSINE = 0.9


def ask_tflite_micro(model: Path, inputs: Arrays) -> Arrays:
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(model.read_bytes())
    for position, value in enumerate(inputs):
        interpreter.set_input(value, position)
    interpreter.invoke()
    return [interpreter.get_output(0)]


def ask_oracle(model: Path, inputs: Arrays) -> Arrays:
    """LiteRT's reference kernels. Where they refuse, its default path for floats, and TFLite Micro for integers."""
    # They overrun the 8-bit state of an SVDF.
    if any(name == "SVDF" and types[-1] == "INT8" for name, types in operands(model)):
        return ask_tflite_micro(model, inputs)
    try:
        return load_reference(model, inputs).outputs()
    except (RuntimeError, ValueError):
        if np.issubdtype(inputs[0].dtype, np.floating):
            return load_litert(model, inputs, 1).outputs()
        return ask_tflite_micro(model, inputs)


def find_truth(model: Path, inputs: Arrays, cache: Path | None) -> Arrays:
    if cache is None:
        return ask_oracle(model, inputs)
    key = hashlib.sha256(b"".join([model.read_bytes(), *map(np.ndarray.tobytes, inputs)]))
    path = cache / f"{model.stem}-{version('ai-edge-litert')}-{key.hexdigest()[:16]}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, *ask_oracle(model, inputs))
        partial.replace(path)
    return list(np.load(path).values())


def distance(outputs: Arrays, truth: Arrays) -> float:
    """The largest difference, relative to the largest value of its tensor."""
    return max(
        float(np.abs(got.astype("f8").reshape(want.shape) - want).max() / max(np.abs(want.astype("f8")).max(), 1e-30))
        for got, want in zip(outputs, truth, strict=True)
    )


def cosine(outputs: Arrays, truth: Arrays) -> float:
    """About each tensor's mean, which for integers stands in for the zero point."""
    got, want = (np.concatenate([x.astype("f8").ravel() - x.mean() for x in side]) for side in (outputs, truth))
    if not want.any():  # A single score, or one class everywhere, has no direction.
        return 1 - distance(outputs, truth)
    return float(got @ want / max(float(np.linalg.norm(got) * np.linalg.norm(want)), 1e-30))


def is_exact_enough(model: Path, outputs: Arrays, truth: Arrays, litert: Arrays) -> bool:
    """`litert` is the answer of LiteRT's default path, or the truth if there is none."""
    if any(types[:1] == ["FLOAT32"] and {"INT8", "UINT8", "INT4"} & set(types[1:]) for _, types in operands(model)):
        tolerance = INTEGER_WEIGHTS_TOLERANCE
    else:
        tolerance = max(FLOAT_TOLERANCE, 3 * distance(litert, truth))
    return all(
        distance([got], [want]) <= (tolerance if np.issubdtype(want.dtype, np.floating) else 0)
        for got, want in zip(outputs, truth, strict=True)
    )
