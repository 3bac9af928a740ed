"""`hone convert` and `hone quantize` as functions. What the commands would warn of becomes a Python warning."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from hone import _native
from hone.model_source import ModelSource
from hone.samples import Data, Spool

ActivationType = Literal["float32", "int8", "uint8", "int16"]
Granularity = Literal["channel", "layer"]
PerChannel = float | Sequence[float]
Resize = Literal["stretch", "crop", "letterbox"]
Report = dict[str, Any]


def _stage(keywords: dict[str, Any]) -> _native.Stage:
    """`keywords` are all of a function's arguments. The native side takes those that it knows."""
    model = keywords["model"]
    source = Path(model) if isinstance(model, str | PathLike) else bytes(model)
    stage = _native.Stage(
        source,
        keywords["output_path"],
        keywords["optimize"],
        keywords["check"],
        keywords["target"] or "",
        keywords["narrow_doubles"],
    )
    per_channel = {key: np.atleast_1d(keywords[key]).astype(float).tolist() for key in ("mean", "std")}
    stage.set_images(**(keywords | per_channel))
    return stage


def _run(
    stage: _native.Stage,
    data: Data | None,
    threads: int,
    progress: Callable[[str, int, int], object] | None = None,
) -> Report:
    with TemporaryDirectory(prefix="hone-") as folder:
        spool = Spool(Path(folder), cache(stage.count_inputs))
        stage.set_data([os.fsencode(argument) for argument in spool.arguments(data)])
        messages: list[str] = []
        try:
            report: Report = json.loads(stage.run(threads, messages.append, progress))
        except (RuntimeError, ValueError) as error:
            if error.args and isinstance(error.args[0], str):
                error.args = (spool.without_paths(error.args[0]), *error.args[1:])
            raise
    for message in messages:
        warnings.warn(message, stacklevel=3)
    return report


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
    threads: int = 0,
) -> Report:
    """Writes a model in the format that the extension of `output_path` names, once its answers are seen to be kept.

    Returns the report that `hone convert --json` prints.
    """
    return _run(_stage(dict(locals())), data, threads)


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
    optimize: bool = True,
    check: bool = True,
    threads: int = 0,
    report: str | PathLike[str] | None = None,
    progress: Callable[[str, int, int], object] | None = None,
) -> Report:
    """Writes a float model quantised. An option that is None has the command's default.

    `data` is what `--data` takes, but for HDF5; an array whose first axis counts samples; any iterable of samples, each
    an array, a tuple in the order of the inputs, or a dictionary by their names; or a dictionary of those by input.
    Samples may differ in size where the model is open. Returns the report that `hone quantize --json` prints.
    """
    keywords = dict(locals())
    stage = _stage(keywords)
    keywords["layers"] = [
        (key, value, None) if isinstance(value, str) else (key, *value) for key, value in (layers or {}).items()
    ]
    keywords["state"] = list((state or {}).items())
    stage.quantize(**keywords)
    return _run(stage, data, threads, progress)
