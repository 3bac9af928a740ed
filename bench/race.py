#!/usr/bin/env python3
"""Race Hone against LiteRT, ONNX Runtime and OpenVINO, and print a Markdown table.

All engines of a model are loaded at once and take turns, round after round, so that a change in the machine's speed
meets them all. A ratio is a rival's median time over Hone's: above 1, Hone is faster. Exits with 1 if an answer of
Hone's is wrong.
"""

import argparse
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from runners import RIVALS, Arrays, Runner, draw_inputs, load_hone, load_reference

HONE = "Hone"
TURN_SECONDS = 0.05
# Long enough for the threads of the engine before to stop spinning.
REST_SECONDS = 0.1
FLOAT_TOLERANCE = 5e-4
# Rivals round integers their own way. Below this cosine an answer is another answer, and its time does not count.
LEAST_RIVAL_COSINE = 0.9


@dataclass
class Result:
    model: str
    milliseconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    correct: bool = True

    def ratio(self, rivals: list[str]) -> float | None:
        """Against the fastest of `rivals` that ran."""
        times = [self.milliseconds[name] for name in rivals if name in self.milliseconds]
        return min(times) / self.milliseconds[HONE] if times else None


def distance(outputs: Arrays, truth: Arrays) -> float:
    """The largest difference, relative to the largest value of its tensor."""
    return max(
        float(np.abs(got.astype("f8") - want).max() / max(np.abs(want.astype("f8")).max(), 1e-30))
        for got, want in zip(outputs, truth, strict=True)
    )


def cosine(outputs: Arrays, truth: Arrays) -> float:
    """About each tensor's mean, which for integers stands in for the zero point."""
    got, want = (np.concatenate([x.astype("f8").ravel() - x.mean() for x in side]) for side in (outputs, truth))
    if not want.any():  # A single score, or one class everywhere, has no direction.
        return 1 - distance(outputs, truth)
    return float(got @ want / max(float(np.linalg.norm(got) * np.linalg.norm(want)), 1e-30))


def is_exact_enough(outputs: Arrays, truth: Arrays, litert: Arrays) -> bool:
    tolerance = max(FLOAT_TOLERANCE, 3 * distance(litert, truth))
    return all(
        distance([got], [want]) <= (tolerance if np.issubdtype(want.dtype, np.floating) else 0)
        for got, want in zip(outputs, truth, strict=True)
    )


def take_turn(runner: Runner) -> list[float]:
    runner.run()  # Brings the weights back into the cache.
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        runner.run()
        times.append(time.perf_counter() - start)
    return times


def race(model: Path, rivals: list[str], threads: int, rounds: int) -> Result:
    result = Result(model.stem)
    inputs = draw_inputs(model)
    truth = load_reference(model, inputs).outputs()
    runners = {HONE: load_hone(model, inputs, threads)}
    litert = truth
    for name in rivals:
        try:
            runner = RIVALS[name](model, inputs, threads)
            outputs = runner.outputs()
            agreement = cosine(outputs, truth)
        except Exception as error:  # Each rival has its own kinds.
            result.notes.append(f"{name} cannot run it: {str(error).strip().splitlines()[0]}")
            continue
        if name == "LiteRT":
            litert = outputs
        if agreement >= LEAST_RIVAL_COSINE:
            runners[name] = runner
        else:
            result.notes.append(f"{name} does not count: its answer has a cosine of {agreement:.2f} with the truth")

    # Before the timed runs, which would move the state of a model that has any.
    answer = runners[HONE].outputs()
    result.correct = is_exact_enough(answer, truth, litert)
    if not result.correct:
        result.notes.append(f"Hone is WRONG: it is {distance(answer, truth):.2g} of the largest value off")

    times: dict[str, list[float]] = {name: [] for name in runners}
    for index in range(rounds):
        for name in list(runners)[:: 1 if index % 2 == 0 else -1]:
            time.sleep(REST_SECONDS if threads > 1 else 0)
            times[name] += take_turn(runners[name])
    result.milliseconds = {name: 1000 * statistics.median(values) for name, values in times.items()}
    return result


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def number(value: float | None, digits: str) -> str:
    return "–" if value is None else format(value, digits)  # noqa: RUF001


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--rival", action="append", choices=list(RIVALS), help="all of them by default")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8)
    arguments = parser.parse_args()

    chosen = arguments.rival or list(RIVALS)
    engines = [HONE, *chosen]
    contests = {f"{chosen[0]} / Hone": chosen[:1]}
    if len(chosen) > 1:
        contests["fastest rival / Hone"] = chosen
    print_row(["model", *(f"{name} ms" for name in engines), *contests])
    print_row(["---"] + ["---:"] * (len(engines) + len(contests)))
    results: list[Result] = []
    for model in arguments.models:
        result = race(model, chosen, arguments.threads, arguments.rounds)
        results.append(result)
        times = [number(result.milliseconds.get(name), ".3g") for name in engines]
        print_row([result.model, *times, *(number(result.ratio(rivals), ".2f") for rivals in contests.values())])

    means = []
    for rivals in contests.values():
        ratios = [ratio for result in results if (ratio := result.ratio(rivals)) is not None]
        means.append(f"**{statistics.geometric_mean(ratios):.2f}** ({len(ratios)} files)" if ratios else "")
    print_row(["geometric mean", *[""] * len(engines), *means])
    print()
    for result in results:
        for note in result.notes:
            print(f"- {result.model}: {note}")
    return 0 if all(result.correct for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
