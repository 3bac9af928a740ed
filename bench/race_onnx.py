#!/usr/bin/env python3
"""Race Hone against ONNX Runtime on .onnx files, which both open as they are, and print a Markdown table.

The two take turns, round after round. A ratio above 1 means that Hone is faster. The error is Hone's largest distance
from ONNX Runtime's answer, relative to that output's largest value.
"""

import argparse
import statistics
from pathlib import Path

from onnx_inputs import draw_feed
from race import time_in_turns
from runners import HONE, load_hone, open_session, session_runner
from table import print_header, print_row
from truth import cosine, distance

RIVAL = "ONNX Runtime"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".onnx files")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8)
    settings = parser.parse_args()

    print_header(["model"], ["error", "cosine", "Hone ms", f"{RIVAL} ms", f"{RIVAL} / Hone"])
    ratios = []
    for model in settings.models:
        session = open_session(model, settings.threads)
        inputs = list(draw_feed(session).values())
        runners = {HONE: load_hone(model, inputs, settings.threads), RIVAL: session_runner(session, inputs)}
        ours, theirs = (runner.outputs() for runner in runners.values())
        times = time_in_turns(runners, settings)
        ratios.append(times[RIVAL] / times[HONE])
        agreement = [f"{distance(ours, theirs):.1e}", f"{cosine(ours, theirs):.4f}"]
        print_row([model.stem, *agreement, *(f"{time:.3g}" for time in times.values()), f"{ratios[-1]:.2f}"])
    print_row(["geometric mean", *[""] * 4, f"**{statistics.geometric_mean(ratios):.2f}**"])


if __name__ == "__main__":
    main()
