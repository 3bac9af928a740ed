"""Races Hone against llama.cpp on the same GGUF files: language_models.py FILE... [--text wikitext.txt]

Each engine runs in processes of its own, in turns. llama.cpp runs with and without flash attention, and gets the better
figure. With --text, both also give their perplexity. bench/make_gguf.py writes the files.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from table import number, print_header, print_row

PROMPT, DECODED, FAR, SHORT_PROMPT = 256, 64, 2000, 32
WINDOWS, WINDOW, CONTEXT = 8, 512, 128
RIVALS = ("llama.cpp", "llama.cpp+flash")
Logits = npt.NDArray[np.float32]


class Llama:
    """With the calls of hone.LanguageModel that the race needs."""

    def __init__(self, module: Any, path: str, threads: int, context: int, *, flash: bool, all_logits: bool) -> None:
        self.model = module.Llama(
            path,
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash,
            logits_all=all_logits,
            verbose=False,
        )

    def reset(self) -> None:
        self.model.reset()

    def encode(self, text: str) -> list[int]:
        return list(self.model.tokenize(text.encode(), add_bos=False))

    def feed(self, ids: Sequence[int], all_logits: bool = False) -> Logits:
        self.model.eval(ids)
        end = self.model.n_tokens
        return np.asarray(self.model.scores[end - len(ids) : end] if all_logits else (), np.float32)


def opener(engine: str, path: str, threads: int) -> Callable[..., Any]:
    """Imports the engine, and gives what loads the model."""
    if engine == "hone":
        import hone

        return lambda _context, **_: hone.LanguageModel(path, threads)
    import llama_cpp

    return lambda context, all_logits=False: Llama(
        llama_cpp, path, threads, context, flash=engine.endswith("flash"), all_logits=all_logits
    )


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_speed(load: Callable[..., Any], job: str) -> dict[str, float]:
    ids = np.random.default_rng(0).integers(100, 30000, FAR + DECODED).tolist()
    start = time.perf_counter()
    model = load(FAR + DECODED if job == "far" else WINDOW)
    model.encode("Hello")
    model.feed(ids[: {"short": SHORT_PROMPT, "near": PROMPT, "far": FAR}[job]])
    first = (time.perf_counter() - start) * 1000

    def decode() -> float:
        return DECODED / timed(lambda: [model.feed([token]) for token in ids[-DECODED:]])

    if job != "near":
        return {job: decode() if job == "far" else first}
    model.reset()
    prefill = PROMPT / timed(lambda: model.feed(ids[:PROMPT]))
    return {"first": first, "prefill": prefill, "decode": decode(), "memory": peak_mib()}


def measure_perplexity(load: Callable[..., Any], text: Path) -> dict[str, float]:
    model = load(WINDOW, all_logits=True)
    ids = model.encode(text.read_text(encoding="utf-8")[: 16 * WINDOWS * WINDOW])
    losses = []
    for start in range(0, WINDOWS * WINDOW, WINDOW):
        model.reset()
        window = ids[start : start + WINDOW]
        logits = model.feed(window, all_logits=True)[CONTEXT:-1]
        logits = logits - logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), window[CONTEXT + 1 :]])
    return {"perplexity": float(np.exp(np.mean(losses)))}


def in_process(*arguments: object) -> dict[str, float]:
    done = subprocess.run(
        [sys.executable, __file__, "--child", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


def race(path: Path, threads: int, rounds: int, *, far: bool) -> list[str]:
    runs: dict[str, list[dict[str, float]]] = {engine: [] for engine in ("hone", *RIVALS)}
    for turn in range(rounds):
        for engine, figures in runs.items():
            figures.append(in_process("near", engine, path, threads) | in_process("short", engine, path, threads))
            if far and turn == 0:
                figures[-1] |= in_process("far", engine, path, threads)

    def cell(key: str, best: Callable[[list[float]], float]) -> str:
        own, *others = (statistics.median(run[key] for run in figures if key in run) for figures in runs.values())
        return f"{own:.0f} / {best(others):.0f}" + (f" = **{own / best(others):.2f}**" if best is max else "")

    speeds = [cell("prefill", max), cell("decode", max), cell("far", max) if far else number(None, "")]
    return [path.stem, str(threads), *speeds, cell("first", min), cell("short", min), cell("memory", min)]


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        job, engine, path, threads, *text = sys.argv[2:]
        load = opener(engine, path, int(threads))
        print(json.dumps(measure_perplexity(load, Path(text[0])) if text else measure_speed(load, job)))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--near", action="store_true", help=f"leave out the decoding at position {FAR}")
    parser.add_argument("--text", type=Path)
    options = parser.parse_args()
    print_header(
        ["file"],
        ["threads", "prefill", "decode", f"decode at {FAR:,}", "first token, ms", f"after {SHORT_PROMPT}", "peak MiB"],
    )
    for path in options.files:
        for threads in options.threads:
            print_row(race(path, threads, options.rounds, far=not options.near))
    for path in options.files if options.text else ():
        own, other = (
            in_process("text", name, path, max(options.threads), options.text) for name in ("hone", RIVALS[0])
        )
        print(f"{path.stem}: perplexity {own['perplexity']:.3f}, llama.cpp {other['perplexity']:.3f}")


if __name__ == "__main__":
    main()
