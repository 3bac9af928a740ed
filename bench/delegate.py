"""Times LiteRT with Hone's delegate against Hone's own engine and LiteRT's default, in turns."""

import argparse
import statistics
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, load_delegate

import hone
from race import time_in_turns
from runners import HONE, draw_inputs, interpreter_runner, load_hone, load_litert
from table import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8, help="turns for each engine")
    settings = parser.parse_args()

    print_header(["model"], ["partitions", "delegate, ms", "Hone, ms", "LiteRT, ms", "delegate / Hone"])
    ratios = []
    for model in settings.models:
        inputs, threads = draw_inputs(model), settings.threads
        delegates = [load_delegate(hone.delegate_path())]
        delegated = Interpreter(model_path=str(model), num_threads=threads, experimental_delegates=delegates)
        # Before the tensors are allocated, when LiteRT adds its default delegate's.
        partitions = sum(node["op_name"] == "DELEGATE" for node in delegated._get_ops_details())
        runners = {
            "delegate": interpreter_runner(delegated, inputs),
            HONE: load_hone(model, inputs, threads),
            "LiteRT": load_litert(model, inputs, threads),
        }
        times = time_in_turns(runners, settings)
        ratios.append(times["delegate"] / times[HONE])
        print_row([model.stem, str(partitions), *(f"{times[name]:.2f}" for name in runners), f"{ratios[-1]:.3f}"])
    print_row(["geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.3f}"])


if __name__ == "__main__":
    main()
