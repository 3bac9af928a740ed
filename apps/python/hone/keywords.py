"""Runs a command on Python's values. A keyword is the command's flag, so each option is declared once, there."""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hone import _native
from hone.model_source import ModelSource
from hone.samples import Data, Spool

Report = dict[str, Any]
Progress = Callable[[str, int, int], object]

# The keywords that are True unless they are given.
_OFF_SWITCHES = {
    "optimize": "--no-optimize",
    "check": "--no-check",
    "equalize": "--no-equalize",
    "correct_bias": "--no-bias-correction",
    "compensate_rounding": "--no-compensation",
}
_FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]*(?![\w./])")


def _text(value: Any) -> str:
    if isinstance(value, str | PathLike):
        return os.fsdecode(value)
    return ",".join(map(str, np.ravel(value)))


def _flags(keyword: str, value: Any) -> Iterator[str]:
    flag = "--layer" if keyword == "layers" and isinstance(value, Mapping) else "--" + keyword.replace("_", "-")
    if keyword in _OFF_SWITCHES:
        yield from [] if value else [_OFF_SWITCHES[keyword]]
    elif isinstance(value, bool):
        yield from [flag] if value else []
    elif isinstance(value, Mapping) and keyword in ("pin", "exclude"):
        yield from (f"{flag}={backend}:{node}" for backend, nodes in value.items() for node in np.ravel(nodes))
    elif isinstance(value, Mapping):
        yield from (f"{flag}={name}={_text(entry)}" for name, entry in value.items())
    elif value is not None and _text(value):
        yield f"{flag}={_text(value)}"


def _in_keywords(message: str) -> str:
    switches = {flag: f"{keyword}=False" for keyword, flag in _OFF_SWITCHES.items()}
    message = re.sub(r"; see 'hone \w+ --help'$", "", message)
    return _FLAG.sub(lambda flag: switches.get(flag[0], flag[0][2:].replace("-", "_") + "="), message)


def run_command(
    name: str,
    models: Sequence[ModelSource],
    others: Sequence[str | PathLike[str]],
    keywords: Mapping[str, Any],
    data: Data | None = None,
    progress: Progress | None = None,
) -> Report:
    """Returns what --json prints. What the command would warn of becomes a warning in the caller's caller."""
    printed: list[str] = []
    messages: list[str] = []
    with TemporaryDirectory(prefix="hone-") as folder:
        paths = [Path(folder, f"{at}-model") for at in range(len(models))]
        for at, model in enumerate(models):
            if isinstance(model, str | PathLike):
                paths[at] = Path(model)
            else:
                paths[at].write_bytes(model)

        def count_inputs() -> int:
            reading = {key: keywords.get(key) for key in ("input_shape", "inputs", "outputs")}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return len(run_command("inspect", paths[:1], [], reading)["subgraphs"][0]["inputs"])

        def told(text: str) -> str:
            return re.sub(rf"{re.escape(folder)}/\d+-model", "model", spool.without_paths(text))

        spool = Spool(Path(folder), cache(count_inputs))
        # A name that starts with a dash is no flag.
        words = [name, *(re.sub("^-", "./-", os.fsdecode(path)) for path in [*paths, *others]), "--json"]
        words += [flag for keyword, value in keywords.items() for flag in _flags(keyword, value)]
        words += [f"--data={argument}" for argument in spool.arguments(data)]
        try:
            _native.run_command(list(map(os.fsencode, words)), printed.append, messages.append, progress)
        except (RuntimeError, ValueError) as error:
            # Models that differ are compare's answer, and no failure.
            if not (name == "compare" and printed):
                if error.args and isinstance(error.args[0], str):
                    error.args = (_in_keywords(told(error.args[0])), *error.args[1:])
                raise
    for message in messages:
        warnings.warn(_in_keywords(told(message)), stacklevel=3)
    report: Report = json.loads(re.sub(rf"{re.escape(folder)}/\d+-model", "model", "".join(printed)))
    return report
