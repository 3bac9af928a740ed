#!/usr/bin/env python3
"""Race Hone against LiteRT, ONNX Runtime and OpenVINO, and print a Markdown table.

All engines of a model are loaded at once and take turns, round after round, so that a change in the machine's speed
meets them all. A ratio is a rival's median time over Hone's: above 1, Hone is faster. "Of peak" is the model's
multiply-adds a second over those of Hone's matrix kernel in the first cache; a method that needs fewer can pass 100%.
Exits with 1 if an answer of Hone's is wrong.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from pathlib import Path

from command import milliseconds_at_peak
from runners import HONE, RIVALS, Runner, draw_inputs, load_hone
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


def race(model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    result = Result(model.stem)
    ACTIVE.value = HONE.encode()
    inputs = draw_inputs(model)
    truth = find_truth(model, inputs, settings.cache)
    runners = {HONE: load_hone(model, inputs, settings.threads)}
    # Before the timed runs, which would move the state of a model that has any.
    answer = runners[HONE].outputs()
    litert = truth
    for name in rivals:
        ACTIVE.value = name.encode()
        try:
            runner = RIVALS[name](model, inputs, settings.threads)
            outputs = runner.outputs()
            agreement = cosine(outputs, truth)
        except FileNotFoundError:
            result.notes.append(f"{name} has no .onnx twin")
            continue
        except Exception:  # Each rival has its own kinds.
            result.notes.append(f"{name} cannot run")
            continue
        if name == "LiteRT":
            litert = outputs
        if agreement >= LEAST_RIVAL_COSINE:
            runners[name] = runner
        else:
            result.notes.append(f"{name} does not count, for a cosine of {agreement:.2f} with the truth")

    result.correct = is_exact_enough(model, answer, truth, litert)
    if not result.correct:
        result.notes.append(f"Hone is WRONG, by {distance(answer, truth):.2g} of the largest value")

    result.milliseconds = time_in_turns(runners, settings)
    if at_peak := milliseconds_at_peak(model, settings.threads):
        result.share_of_peak = at_peak / result.milliseconds[HONE]
    return result


def race_apart(model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    """In a process of its own, and again without any rival that crashes it."""
    try:
        with ProcessPoolExecutor(1, PROCESSES) as pool:
            return pool.submit(race, model, rivals, settings).result()
    except BrokenProcessPool:
        culprit = ACTIVE.value.decode()
        if culprit == HONE:
            sys.exit(f"{model}: Hone or the reference crashed")
    result = race_apart(model, [name for name in rivals if name != culprit], settings)
    result.notes.append(f"{culprit} crashes")
    return result


def print_notes(results: list[Result]) -> None:
    models = defaultdict(list)
    for result in results:
        for note in result.notes:
            models[note].append(result.model)
    for note, names in sorted(models.items()):
        print(f"- {note}: {'all files' if len(names) == len(results) > 1 else ', '.join(names)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--rival", action="append", choices=list(RIVALS), help="all of them by default")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps the reference answers, which are slow")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draws the ratios")
    settings = parser.parse_args()

    chosen = settings.rival or list(RIVALS)
    engines = [HONE, *chosen]
    contests = {f"{chosen[0]} / Hone": chosen[:1]}
    if len(chosen) > 1:
        contests["fastest rival / Hone"] = chosen
    print_header(["model"], ["of peak", *(f"{name} ms" for name in engines), *contests])
    results: list[Result] = []
    for model in settings.models:
        result = race_apart(model, chosen, settings)
        results.append(result)
        times = [number(result.milliseconds.get(name), ".3g") for name in engines]
        ratios = [number(result.ratio(rivals), ".2f") for rivals in contests.values()]
        print_row([result.model, number(result.share_of_peak, ".0%"), *times, *ratios])

    series = {label: [result.ratio(rivals) for result in results] for label, rivals in contests.items()}
    known = [[ratio for ratio in column if ratio is not None] for column in series.values()]
    means = [f"**{statistics.geometric_mean(column):.2f}** ({len(column)} files)" if column else "" for column in known]
    print_row(["geometric mean", *[""] * (1 + len(engines)), *means])
    print()
    print_notes(results)
    if settings.chart:
        from chart import write_chart

        title = f"Ratio of median times on {settings.threads} thread{'s' * (settings.threads > 1)}"
        write_chart(settings.chart, title, [result.model for result in results], series)
    return 0 if all(result.correct for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
