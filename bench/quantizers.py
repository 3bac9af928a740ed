#!/usr/bin/env python3
"""Set Hone's quantiser beside NNCF, ONNX Runtime and ai-edge-quantizer on trained models, and print a Markdown table.

All get the same float model and the same samples, and are judged on inputs that calibration did not see. An SQNR is
that of the model's worst output. LiteRT runs the files of Hone and of ai-edge-quantizer.
"""

import argparse
import contextlib
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from command import ask
from quantizer_entries import THREADS, Contest, Result, litert_result
from table import number, print_header, print_row
from trained_models import MODELS, Folders

RIVALS = ["NNCF", "ONNX Runtime", "ai-edge-quantizer"]


def judge(result: Result, exact: Result, truth: np.ndarray | None) -> list[str]:
    with np.errstate(divide="ignore"):
        pairs = zip(result.answers, exact.answers, strict=True)
        sqnr = min(10 * np.log10((e**2).sum() / ((a - e) ** 2).sum()) for a, e in pairs)
    classifies = len(exact.answers) == 1 and exact.answers[0].ndim == 2
    choices = result.answers[0].argmax(-1)
    return [
        f"{result.file_bytes / exact.file_bytes:.0%}",
        number(None if result is exact else sqnr, ".1f"),
        number(np.mean(choices == exact.answers[0].argmax(-1)) if classifies and result is not exact else None, ".1%"),
        number(np.mean(choices == truth) if truth is not None else None, ".1%"),
    ]


def int8_share(model: Path) -> float:
    """Of the multiply-adds, those whose two operands are int8 with fixed scales."""
    graph = ask("inspect", model)["subgraphs"][0]
    counts = {True: 0, False: 0}
    for node in graph["operators"]:
        if node["name"] not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"):
            continue
        data, weights, result = (graph["tensors"][index] for index in (*node["inputs"][:2], node["outputs"][0]))
        # Each output is a sum over one row or column of the second operand.
        is_product = node["name"] == "BATCH_MATMUL"
        depth = math.prod(weights["shape"][-2:] if is_product else weights["shape"]) // result["shape"][-1]
        counts[data["type"] == weights["type"] == "INT8"] += math.prod(result["shape"]) * depth
    return counts[True] / sum(counts.values())


def milliseconds(*models: Path, threads: int = 1) -> list[float]:
    """In turns, so that a change in the machine's speed meets all alike."""
    rounds = [[ask("bench", model, "--threads", threads)["median_ms"] for model in models] for _ in range(3)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run_contest(name: str, contest: Contest, settings: argparse.Namespace) -> None:
    trained = contest.trained
    exact = litert_result(contest.plain, trained.test)
    if trained.truth is not None:
        print_row([name, "float", *judge(exact, exact, trained.truth), "", "", ""])
    for flags in settings.flags or [[]]:
        start = time.perf_counter()
        contest.by_hone(flags)
        seconds = time.perf_counter() - start
        row = judge(litert_result(contest.output, trained.test), exact, trained.truth)
        before, after = milliseconds(contest.plain, contest.output)
        float_pass = milliseconds(contest.plain, threads=THREADS)[0] / 1000 * len(trained.calibration[0])
        effort = f"{seconds:.0f} s, {seconds / float_pass:.0f} passes"
        share = f"{int8_share(contest.output):.0%}"
        print_row([name, " ".join(["Hone", *flags]), *row, share, f"{before / after:.2f}", effort])
        if settings.keep:
            settings.keep.mkdir(parents=True, exist_ok=True)
            (settings.keep / f"{name}{''.join(flags)}.tflite").write_bytes(contest.output.read_bytes())
    for rival in settings.rival or []:
        if rival == "ONNX Runtime" and trained.path.suffix != ".onnx":
            continue
        with contextlib.redirect_stdout(sys.stderr):
            if rival == "ai-edge-quantizer":
                result = contest.by_ai_edge_quantizer(settings.rival_python)
            else:
                result = contest.by_nncf() if rival == "NNCF" else contest.by_onnxruntime()
        print_row(
            [name, rival, *(judge(result, exact, trained.truth) if result else ["fails", "", "", ""]), "", "", ""]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder with the published models and data")
    parser.add_argument("exported", type=Path, help="the folder that its tools/export_modern.py has filled")
    parser.add_argument("--model", action="append", choices=list(MODELS), help="all of them by default")
    parser.add_argument("--rival", action="append", choices=RIVALS, help="none by default")
    parser.add_argument("--rival-python", type=Path, default="build/rival-quantizer/bin/python", metavar="PATH",
                        help="a Python that has ai-edge-quantizer")  # fmt: skip
    parser.add_argument("--flags", action="append", type=str.split, help="for a row of Hone, as --flags='--type uint8'")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave Hone's files")
    settings = parser.parse_args()

    print_header(["model", "quantiser"], ["size", "SQNR, dB", "agreement", "top-1", "in int8", "speed-up", "time"])
    for name in settings.model or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            trained = MODELS[name](Folders(settings.shared, settings.exported))
            run_contest(name, Contest(trained, Path(folder)), settings)


if __name__ == "__main__":
    main()
