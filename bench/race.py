#!/usr/bin/env python3
"""Race Hone against LiteRT, ONNX Runtime, OpenVINO, MNN and ncnn, and print a Markdown table of milliseconds.

All engines of a model are loaded at once and take turns, round after round, so that a change in the machine's speed
meets them all. The ratio is the fastest rival's median time over Hone's: above 1, Hone is faster. "Of peak" is the
model's multiply-adds a second over those of Hone's matrix kernel in the first cache; a method that needs fewer can pass
100%. Exits with 1 if an answer of Hone's is wrong.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from pathlib import Path

from command import milliseconds_at_peak
from runner import Arrays, Runner
from runners import HONE, RIVALS, draw_inputs, load_hone
from table import number, print_header, print_row
from truth import LEAST_RIVAL_COSINE, cosine, distance, find_truth, is_exact_enough

TURN_SECONDS = 0.05
# Long enough for the threads of the engine before to stop spinning.
REST_SECONDS = 0.1

PROCESSES = multiprocessing.get_context("fork")
# The engine that a race's process is in, so that a crash can be laid at its door.
ACTIVE = PROCESSES.Array("c", 32, lock=False)


@dataclass
class Result:
    model: str
    milliseconds: dict[str, float] = field(default_factory=dict)
    share_of_peak: float | None = None
    notes: list[str] = field(default_factory=list)
    correct: bool = True

    def ratio(self, rivals: list[str]) -> float | None:
        """Against the fastest of `rivals` that ran."""
        times = [self.milliseconds[name] for name in rivals if name in self.milliseconds]
        return min(times) / self.milliseconds[HONE] if times else None


Race = Callable[[Path, list[str], argparse.Namespace], Result]


def take_turn(runner: Runner) -> list[float]:
    runner.run()  # Brings the weights back into the cache.
    times: list[float] = []
    total = 0.0
    while len(times) < 2 or total < TURN_SECONDS:
        start = time.perf_counter()
        runner.run()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return times


def time_in_turns(runners: dict[str, Runner], settings: argparse.Namespace) -> dict[str, float]:
    """The median milliseconds of each."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for index in range(settings.rounds):
        for name in list(runners)[:: 1 if index % 2 == 0 else -1]:
            ACTIVE.value = name.encode()
            time.sleep(REST_SECONDS if settings.threads > 1 else 0)
            times[name] += take_turn(runners[name])
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


def enter_rivals(
    runners: dict[str, Runner], rivals: list[str], load: Callable[[str], Runner], truth: Arrays, result: Result
) -> dict[str, Arrays]:
    """Adds to `runners` those that give the truth, and notes why the others are missing. Returns all answers."""
    answers = {}
    for name in rivals:
        ACTIVE.value = name.encode()
        try:
            runner = load(name)
            answers[name] = runner.outputs()
            agreement = cosine(answers[name], truth)
        except Exception:  # Each rival has its own kinds.
            result.notes.append(f"{name} cannot run")
            continue
        if agreement >= LEAST_RIVAL_COSINE:
            runners[name] = runner
        else:
            result.notes.append(f"{name} does not count, for a cosine of {agreement:.2f} with the truth")
    return answers


def race(model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    result = Result(model.stem)
    inputs = draw_inputs(model)
    truth = find_truth(model, inputs, settings.cache)
    runners = {HONE: load_hone(model, inputs, settings.threads)}
    # Before the timed runs, which would move the state of a model that has any.
    answer = runners[HONE].outputs()
    answers = enter_rivals(runners, rivals, lambda name: RIVALS[name](model, inputs, settings.threads), truth, result)

    result.correct = is_exact_enough(model, answer, truth, answers.get("LiteRT", truth))
    if not result.correct:
        result.notes.append(f"Hone is WRONG, by {distance(answer, truth):.2g} of the largest value")

    result.milliseconds = time_in_turns(runners, settings)
    if at_peak := milliseconds_at_peak(model, settings.threads):
        result.share_of_peak = at_peak / result.milliseconds[HONE]
    return result


def race_quietly(run: Race, model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    """Some rivals print where the table is."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return run(model, rivals, settings)


def race_apart(run: Race, model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    """In a process of its own, and again without any rival that crashes it."""
    ACTIVE.value = HONE.encode()
    try:
        with ProcessPoolExecutor(1, PROCESSES) as pool:
            return pool.submit(race_quietly, run, model, rivals, settings).result()
    except BrokenProcessPool:
        culprit = ACTIVE.value.decode()
        if culprit == HONE:
            sys.exit(f"{model}: Hone or the reference crashed")
    result = race_apart(run, model, [name for name in rivals if name != culprit], settings)
    result.notes.append(f"{culprit} crashes")
    return result


def print_notes(results: list[Result]) -> None:
    models = defaultdict(list)
    for result in results:
        for note in result.notes:
            models[note].append(result.model)
    for note, names in sorted(models.items()):
        print(f"- {note}: {'all files' if len(names) == len(results) > 1 else ', '.join(names)}")


def add_race_flags(parser: argparse.ArgumentParser, rivals: list[str]) -> None:
    parser.add_argument("--rival", action="append", choices=rivals, help="all of them by default")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draws the ratios")


def race_all(run: Race, models: list[Path], rivals: list[str], settings: argparse.Namespace) -> int:
    """Prints the table, and returns the exit status."""
    print_header(["model"], ["of peak", HONE, *rivals, "ratio"])
    results: list[Result] = []
    for model in models:
        result = race_apart(run, model, rivals, settings)
        results.append(result)
        times = [number(result.milliseconds.get(name), ".3g") for name in (HONE, *rivals)]
        print_row([result.model, number(result.share_of_peak, ".0%"), *times, number(result.ratio(rivals), ".2f")])
    ratios = [result.ratio(rivals) for result in results]
    if known := [ratio for ratio in ratios if ratio is not None]:
        print_row(["geometric mean", *[""] * (2 + len(rivals)), f"**{statistics.geometric_mean(known):.2f}**"])
    print()
    print_notes(results)
    if settings.chart:
        from chart import write_chart

        title = f"Ratio of median times on {settings.threads} thread{'s' * (settings.threads > 1)}"
        series = {"LiteRT / Hone": [result.ratio(["LiteRT"]) for result in results], "fastest rival / Hone": ratios}
        write_chart(settings.chart, title, [result.model for result in results], series)
    return 0 if all(result.correct for result in results) else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps the reference answers, which are slow")
    add_race_flags(parser, list(RIVALS))
    settings = parser.parse_args()
    return race_all(race, settings.models, settings.rival or list(RIVALS), settings)


if __name__ == "__main__":
    sys.exit(main())
