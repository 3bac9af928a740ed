#!/usr/bin/env python3
"""Race Hone against ONNX Runtime on inputs whose shapes change with every call, and print Markdown tables.

A call is all that a program does: set the shapes, hand over the inputs, run, and fetch the outputs. Each round loads
the model anew, so no shape has been seen before. A ratio above 1 means that Hone is faster.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import hone
from runner import Arrays
from runners import open_session
from table import print_header, print_row
from truth import distance

Feed = dict[str, np.ndarray]
DECODER_TOKENS = 64


def sentence(example: Feed, tokens: int) -> Feed:
    return {name: np.resize(values, (1, tokens)) for name, values in example.items()}


def phonemes(example: Feed, count: int) -> Feed:
    return example | {"input": np.resize(example["input"], (1, count)), "input_lengths": np.array([count])}


WORK: dict[str, tuple[Callable[[Feed, int], Feed], range]] = {
    "minilm": (sentence, range(8, 65)),
    "minilm_quantized": (sentence, range(8, 65)),
    "distilbert_sst2": (sentence, range(8, 65)),
    "piper": (phonemes, range(20, 101, 10)),
}


class Caller:
    def __init__(self, model: Path, threads: int, state: dict[str, str] | None = None) -> None:
        self.interpreter = hone.Interpreter(model_path=model, num_threads=threads, state=state)
        self.inputs = {detail["name"]: detail["index"] for detail in self.interpreter.get_input_details()}
        self.outputs = {detail["name"]: detail["index"] for detail in self.interpreter.get_output_details()}
        self.fetched = [index for name, index in self.outputs.items() if name not in (state or {})]
        self.reshape_milliseconds = 0.0

    def __call__(self, feed: Feed) -> Arrays:
        start = time.perf_counter()
        for name, values in feed.items():
            self.interpreter.resize_tensor_input(self.inputs[name], values.shape)
        self.interpreter.allocate_tensors()
        self.reshape_milliseconds = (time.perf_counter() - start) * 1000
        for name, values in feed.items():
            self.interpreter.set_tensor(self.inputs[name], values)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(index) for index in self.fetched]


def timed(times: list[float], call: Callable[..., Arrays], *arguments: object) -> Arrays:
    start = time.perf_counter()
    outputs = call(*arguments)
    times.append((time.perf_counter() - start) * 1000)
    return outputs


def race(model: Path, settings: argparse.Namespace) -> None:
    make, sizes = WORK[model.stem]
    example = dict(np.load(model.with_suffix(".npz")))
    rounds, error = [], 0.0
    for seed in range(settings.rounds):
        ours, session = Caller(model, settings.threads), open_session(model, settings.threads)
        ours(make(example, sizes.start - 1))
        session.run(None, make(example, sizes.start - 1))
        feeds = [make(example, size) for size in np.random.default_rng(seed).permutation(sizes)]
        new: list[float] = []
        again: list[float] = []
        theirs: list[float] = []
        # The engines take turns at a few calls each, so that each finds its weights in the caches as a program would.
        for first in range(0, len(feeds), 10):
            answers = []
            ours(make(example, sizes.start - 1))
            for feed in feeds[first : first + 10]:
                answers.append(timed(new, ours, feed))
                timed(again, ours, feed)
            session.run(None, make(example, sizes.start - 1))
            for feed, answer in zip(feeds[first : first + 10], answers, strict=True):
                error = max(error, distance(answer, timed(theirs, session.run, None, feed)))
        rounds.append([statistics.mean(times) for times in (new, again, theirs)])
    changing, repeated, rival = np.median(rounds, axis=0)
    cells = [f"{error:.0e}", f"{changing:.2f}", f"{repeated:.2f}", f"{changing / repeated - 1:+.0%}", f"{rival:.2f}"]
    print_row([model.stem, *cells, f"{rival / changing:.2f}"])


def decode(model: Path, settings: argparse.Namespace) -> None:
    """Greedy, from the example's cache: first with the cache handed in and out, and then with it declared as state."""
    example = dict(np.load(model.with_suffix(".npz")))
    pasts = [name for name in example if name.startswith("past")]
    session = open_session(model, settings.threads)
    state = dict(zip([port.name for port in session.get_outputs()[1:]], pasts, strict=True))
    texts = []
    for name in ("Hone", "Hone, cache as state", "ONNX Runtime"):
        ours = Caller(model, settings.threads, state if "state" in name else None) if "Hone" in name else None
        feed, text, reshapes = example, [], []
        times: list[float] = []
        for _ in range(DECODER_TOKENS + 1):
            logits, *cache = timed(times, ours, feed) if ours else timed(times, session.run, None, feed)
            reshapes.append(ours.reshape_milliseconds if ours else 0)
            text.append(int(logits[0, -1].argmax()))
            mask = np.ones((1, feed["attention_mask"].shape[1] + 1), np.int64)
            feed = {"input_ids": np.array([text[-1:]]), "attention_mask": mask} | dict(zip(pasts, cache, strict=False))
        texts.append(text)
        # The second call has another number of tokens than the first, which changes every size.
        shapes = [f"{statistics.median(reshapes[2:]):.2f}", f"{reshapes[1]:.2f}"] if ours else ["", ""]
        print_row([name, f"{statistics.median(times[1:]):.1f}", *shapes])
    if any(text != texts[-1] for text in texts):
        raise SystemExit("the engines chose different tokens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exported", type=Path, help="the folder that tools/export_modern.py has filled")
    parser.add_argument("--models", nargs="+", choices=[*WORK, "smollm2"], default=[*WORK, "smollm2"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    settings = parser.parse_args()

    print_header(["model"], ["error", "new shape, ms", "same again", "more", "ONNX Runtime", "ratio"])
    for name in settings.models:
        if name in WORK:
            race(settings.exported / f"{name}.onnx", settings)
    if "smollm2" in settings.models:
        print()
        print_header(["SmolLM2-135M"], ["ms a token", "of which the new shape", "with every size new"])
        decode(settings.exported / "smollm2.onnx", settings)


if __name__ == "__main__":
    main()
