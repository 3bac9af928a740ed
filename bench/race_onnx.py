#!/usr/bin/env python3
"""Race Hone against its rivals on .onnx files in float32, and print a Markdown table.

NAME.npz beside a model has its inputs; without one they are drawn. The truth is ONNX Runtime's answer, and the error is
Hone's largest distance from it, relative to that output's largest value. race.py has the method.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from command import milliseconds_at_peak
from onnx_inputs import draw_feed
from race import Result, add_race_flags, enter_rivals, race_all, time_in_turns
from runners import HONE, RIVALS, load_hone, open_session, session_runner
from truth import distance

# Of a whole trained model, against another runtime's roundings.
TOLERANCE = 2e-3


def race(model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    result = Result(model.stem)
    session, example = open_session(model, 1), model.with_suffix(".npz")
    feed = dict(np.load(example)) if example.exists() else draw_feed(session)
    feed = {port.name: feed[port.name] for port in session.get_inputs()}
    inputs = list(feed.values())
    truth = session_runner(session, inputs).outputs()
    del session
    runners = {HONE: load_hone(model, inputs, settings.threads)}
    error = distance(runners[HONE].outputs(), truth)
    result.correct = error <= TOLERANCE
    if not result.correct:
        result.notes.append(f"Hone is WRONG, by {error:.2g} of the largest value")
    enter_rivals(runners, rivals, lambda name: RIVALS[name](model, inputs, settings.threads), truth, result)
    result.milliseconds = time_in_turns(runners, settings)
    if at_peak := milliseconds_at_peak(model, settings.threads, feed):
        result.share_of_peak = at_peak / result.milliseconds[HONE]
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".onnx files")
    rivals = [name for name in RIVALS if name != "LiteRT"]
    add_race_flags(parser, rivals)
    settings = parser.parse_args()
    return race_all(race, settings.models, settings.rival or rivals, settings)


if __name__ == "__main__":
    sys.exit(main())
