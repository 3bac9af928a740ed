"""What the `hone` command knows of a model."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hone


def run_hone(*arguments: object) -> bytes:
    """Runs the command that was built with the imported module."""
    places = [str(Path(hone.__file__).parents[2]), sysconfig.get_path("scripts"), os.environ["PATH"]]
    command = shutil.which("hone", path=os.pathsep.join(places)) or "hone"
    return subprocess.check_output([command, *map(str, arguments)], stderr=subprocess.PIPE)


def ask(*arguments: object) -> Any:
    return json.loads(run_hone(*arguments, "--json"))


def operands(model: Path) -> list[tuple[str, list[str]]]:
    """Each operator's name, and the types of its inputs."""
    return [
        (node["name"], [graph["tensors"][index]["type"] for index in node["inputs"] if index >= 0])
        for graph in ask("inspect", model)["subgraphs"]
        for node in graph["operators"]
    ]


def milliseconds_at_peak(model: Path, threads: int, feed: dict[str, np.ndarray] | None = None) -> float | None:
    """The time of the model's multiply-adds alone, at the speed of the matrix kernel on data in the first cache."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            files = {name: Path(folder, f"{at}.npy") for at, name in enumerate(feed or {})}
            for name, values in (feed or {}).items():
                np.save(files[name], values)
            inputs = [f"--input={name}={path}" for name, path in files.items()]
            steps = ask("bench", model, "--profile", "--runs", 1, "--threads", threads, *inputs)["steps"]
    except subprocess.CalledProcessError:  # A model whose steps change from run to run has no profile.
        return None
    return sum(step["median_ms"] * (step["share_of_peak"] or 0) for step in steps) or None
