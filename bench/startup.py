#!/usr/bin/env python3
"""Measure the time from a model's file to its first answer, and the memory that takes, for Hone and LiteRT.

Each measurement has a fresh process, and the engines take turns. The clock starts when the libraries are imported and
the inputs drawn, with the file in the system's cache. Memory is the most that the process's resident set has grown
since then, so it counts the pages of the mapped model and of the library that were touched. Figures are medians.
"""

import argparse
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from runner import Arrays
from runners import HONE, draw_inputs, load_hone, load_litert
from table import print_header, print_row

ENGINES = {HONE: load_hone, "LiteRT": load_litert}


def peak_mebibytes() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def start_up(engine: str, model: Path, inputs: Arrays, threads: int) -> tuple[float, float]:
    """Milliseconds and mebibytes."""
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
    before = peak_mebibytes()
    start = time.perf_counter()
    runner = ENGINES[engine](model, inputs, threads)
    runner.outputs()
    return 1000 * (time.perf_counter() - start), peak_mebibytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    settings = parser.parse_args()

    print_header(["model"], [f"{engine} {unit}" for unit in ("ms", "MiB") for engine in ENGINES])
    for model in settings.models:
        model.read_bytes()
        inputs = draw_inputs(model)
        samples: dict[str, list[tuple[float, float]]] = {engine: [] for engine in ENGINES}
        for engine in list(ENGINES) * settings.rounds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                samples[engine].append(pool.submit(start_up, engine, model, inputs, settings.threads).result())
        medians = [statistics.median(x[unit] for x in samples[engine]) for unit in (0, 1) for engine in ENGINES]
        print_row([model.stem, *(f"{median:.1f}" for median in medians)])


if __name__ == "__main__":
    main()
