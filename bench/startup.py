#!/usr/bin/env python3
"""Measure the time from a model's file to its first answer, and the memory that takes, and print a Markdown table.

Each measurement has a fresh process, and the engines take turns. The clock starts when the libraries are imported and
the inputs drawn, with the file in the system's cache. "Cached" is Hone with its packed weights on disk; no rival has
such a cache here. Memory is the most that the resident set has grown since then. Figures are medians.
"""

import argparse
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import hone
from runner import Arrays
from runners import HONE, RIVALS, draw_inputs, interpreter_runner
from table import number, print_header, print_row

CACHED = "cached"
# The others read only files that they have converted.
RIVALS_BY_SUFFIX = {".tflite": ["LiteRT", "OpenVINO"], ".onnx": ["ONNX Runtime", "OpenVINO"]}
ENGINES = [HONE, CACHED, "LiteRT", "ONNX Runtime", "OpenVINO"]


def peak_mebibytes() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def start_up(engine: str, model: Path, inputs: Arrays, threads: int, cache: str) -> tuple[float, float]:
    """Milliseconds and mebibytes."""
    import onnxruntime  # noqa: F401
    import openvino  # noqa: F401

    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
    before = peak_mebibytes()
    start = time.perf_counter()
    if engine in RIVALS:
        runner = RIVALS[engine](model, inputs, threads)
    else:
        interpreter = hone.Interpreter(model, num_threads=threads, cache_folder=cache if engine == CACHED else None)
        runner = interpreter_runner(interpreter, inputs)
    runner.outputs()
    return 1000 * (time.perf_counter() - start), peak_mebibytes() - before


def inputs_of(model: Path) -> Arrays:
    example = model.with_suffix(".npz")
    if not example.exists():
        return draw_inputs(model)
    return [np.load(example)[port["name"]] for port in hone.Interpreter(model).get_input_details()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite or .onnx files; NAME.npz may have the inputs")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    settings = parser.parse_args()

    print_header(["model"], [*ENGINES, "ratio", "cached ratio", "Hone MiB", "least rival MiB"])
    for model in settings.models:
        inputs, rivals = inputs_of(model), RIVALS_BY_SUFFIX[model.suffix]
        samples: dict[str, list[tuple[float, float]]] = {engine: [] for engine in (HONE, CACHED, *rivals)}
        with tempfile.TemporaryDirectory() as cache:
            for engine in [CACHED, *list(samples) * settings.rounds]:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    samples[engine].append(
                        pool.submit(start_up, engine, model, inputs, settings.threads, cache).result()
                    )
        del samples[CACHED][0]  # It has filled the cache.
        times, sizes = (
            {name: statistics.median(x[at] for x in each) for name, each in samples.items()} for at in (0, 1)
        )
        ratios = [f"{min(times[name] for name in rivals) / times[own]:.2f}" for own in (HONE, CACHED)]
        memory = [f"{size:.0f}" for size in (sizes[HONE], min(sizes[name] for name in rivals))]
        print_row([model.stem, *(number(times.get(name), ".0f") for name in ENGINES), *ratios, *memory])


if __name__ == "__main__":
    main()
