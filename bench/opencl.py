#!/usr/bin/env python3
"""Time the OpenCL backend's tiled kernels against its plain ones, which have one output for each work-item.

Both run the whole model on the device, with the same fusions and with tuned work-groups, and a run includes its upload
and download. They take turns, and figures are medians. The error is the tiled kernels' distance from the CPU backend,
relative to each output's largest value.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import numpy as np

import hone
from runner import Arrays, Runner
from runners import interpreter_runner
from table import print_header, print_row


def load(model: Path, inputs: Arrays, backend: str, kernels: str = "") -> Runner:
    os.environ["HONE_OPENCL_KERNELS"] = kernels
    return interpreter_runner(hone.Interpreter(model_path=model, backend=backend), inputs)


def milliseconds(runner: Runner, seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < 1000 * seconds:
        start = time.perf_counter()
        runner.run()
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="float models of any format")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each turn, which is at least one run")
    settings = parser.parse_args()

    print_header(["model"], ["plain ms", "tiled ms", "speed-up", "error"])
    for model in settings.models:
        rng = np.random.default_rng(0)
        details = hone.Interpreter(model_path=model).get_input_details()
        inputs = [rng.uniform(-1, 1, detail["shape"]).astype(detail["dtype"]) for detail in details]
        runners = [load(model, inputs, "opencl", kernels) for kernels in ("plain", "")]
        pairs = zip(runners[1].outputs(), load(model, inputs, "cpu").outputs(), strict=True)
        error = max(np.abs(ours - truth).max() / np.abs(truth).max() for ours, truth in pairs)
        runners[0].run()  # A driver may compile in the first run.
        times: list[list[float]] = [[], []]
        for _ in range(settings.rounds):
            for runner, taken in zip(runners, times, strict=True):
                taken += milliseconds(runner, settings.seconds)
        plain, tiled = map(statistics.median, times)
        print_row([model.name, f"{plain:.1f}", f"{tiled:.2f}", f"{plain / tiled:.1f}", f"{error:.0e}"])


if __name__ == "__main__":
    main()
