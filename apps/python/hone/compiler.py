"""The commands as functions. Each returns what its `--json` prints, and takes its flags as keywords."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from hone.keywords import Report, run_command
from hone.model_source import ModelSource
from hone.samples import Data

ActivationType = Literal["float32", "int8", "uint8", "int16"]
Granularity = Literal["channel", "layer"]
InputShape = Sequence[int] | Mapping[str, Sequence[int]]
PerChannel = float | Sequence[float]
Resize = Literal["stretch", "crop", "letterbox"]


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    others = ("model", "output_path", "data", "progress", "options")
    return {key: value for key, value in arguments.items() if key not in others} | dict(arguments["options"])


def convert(
    model: ModelSource,
    output_path: str | PathLike[str],
    data: Data | None = None,
    *,
    optimize: bool = True,
    check: bool = True,
    mean: PerChannel = (),
    std: PerChannel = (),
    bgr: bool = False,
    resize: Resize | None = None,
    crop_fraction: float | None = None,
    fold_normalization: bool = False,
    labels: str | PathLike[str] | None = None,
    target: str | None = None,
    narrow_doubles: bool = False,
    input_shape: InputShape | None = None,
    nhwc_io: bool = False,
    threads: int = 0,
    **options: Any,
) -> Report:
    """Writes a model in the format that the extension of `output_path` names, once its answers are seen to be kept."""
    return run_command("convert", [model], [output_path], _keywords(locals()), data)


def quantize(
    model: ModelSource,
    output_path: str | PathLike[str],
    data: Data | None = None,
    *,
    type: ActivationType | None = None,
    weights: Literal["int8", "uint8", "int16", "int4", "float16"] | None = None,
    granularity: Granularity | None = None,
    input_type: ActivationType | None = None,
    output_type: ActivationType | None = None,
    layers: Mapping[str, ActivationType | tuple[ActivationType, Granularity]] | None = None,
    quant_config: str | PathLike[str] | None = None,
    min_sqnr: float | None = None,
    state: Mapping[str, str] | None = None,
    ranges: Literal["least-error", "min-max", "percentile", "moving-average"] | None = None,
    min_percentile: float | None = None,
    max_percentile: float | None = None,
    moving_average_batch: int | None = None,
    moving_average_constant: float | None = None,
    equalize: bool = True,
    correct_bias: bool = True,
    compensate_rounding: bool = True,
    mean: PerChannel = (),
    std: PerChannel = (),
    bgr: bool = False,
    resize: Resize | None = None,
    crop_fraction: float | None = None,
    fold_normalization: bool = False,
    labels: str | PathLike[str] | None = None,
    target: str | None = None,
    narrow_doubles: bool = False,
    input_shape: InputShape | None = None,
    nhwc_io: bool = False,
    optimize: bool = True,
    check: bool = True,
    threads: int = 0,
    report: str | PathLike[str] | None = None,
    progress: Callable[[str, int, int], object] | None = None,
    **options: Any,
) -> Report:
    """Writes a float model quantised. An option that is None has the command's default.

    `data` is what `--data` takes, but for HDF5; an array whose first axis counts samples; any iterable of samples, each
    an array, a tuple in the order of the inputs, or a dictionary by their names; or a dictionary of those by input.
    Samples may differ in size where the model is open.
    """
    return run_command("quantize", [model], [output_path], _keywords(locals()), data, progress)


def compare(a: ModelSource, b: ModelSource, data: Data | None = None, **options: Any) -> Report:
    """Runs both on the same inputs. The verdict is the report's "agree"; models that differ raise nothing."""
    return run_command("compare", [a, b], [], options, data)


def evaluate(*models: ModelSource, data: Data, **options: Any) -> Report:
    """The accuracy of classifiers, or the perplexity of language models. `truth` is a path, or the classes."""
    if options.get("truth") is None or isinstance(options["truth"], str | PathLike):
        return run_command("evaluate", models, [], options, data)
    with TemporaryDirectory(prefix="hone-") as folder:
        np.save(truth := Path(folder, "truth.npy"), np.asarray(options["truth"]), allow_pickle=False)
        return run_command("evaluate", models, [], options | {"truth": truth}, data)


def inspect(model: ModelSource, **options: Any) -> Report:
    """The model's operators, tensors and totals."""
    return run_command("inspect", [model], [], options)


def bench(model: ModelSource, **options: Any) -> Report:
    """Times the model on random inputs."""
    return run_command("bench", [model], [], options)


def codegen(model: ModelSource, folder: str | PathLike[str], **options: Any) -> Report:
    """Writes the model as C for a microcontroller."""
    return run_command("codegen", [model], [folder], options)


def pack(models: str | PathLike[str] | Sequence[str | PathLike[str]], package: str | PathLike[str]) -> Report:
    """Puts one model's file, or several, into an nnpackage."""
    return run_command("pack", [models] if isinstance(models, str | PathLike) else models, [package], {})
