"""The choice of precision, through the command and the module. The bfloat16 kernels have tests in C++."""

import json
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import succeeded
from oracles import distance, random_inputs, run


def has_bfloat16():
    words = set(Path("/proc/cpuinfo").read_text().split())
    return {"AuthenticAMD", "avx512_bf16"} <= words or {"i8mm", "bf16"} <= words


def test_fast_rounds_only_where_the_processor_has_bfloat16(example, monkeypatch):
    monkeypatch.delenv("HONE_MAX_ISA", raising=False)
    model = (example / "shapes.tflite").read_bytes()
    inputs = random_inputs(model, np.random.default_rng(0))
    (exact,), (fast,) = (run(hone.Interpreter(model_content=model, precision=x), inputs) for x in ("exact", "fast"))
    assert distance(fast, exact) <= 5e-2
    assert np.array_equal(fast, exact) != has_bfloat16()


def test_bench_reports_the_precision(hone_cli, example):
    for flags, precision in ([], "exact"), (["--precision", "fast"], "fast"):
        report = succeeded(hone_cli("bench", example / "shapes.tflite", "--runs", 1, "--json", *flags))
        assert json.loads(report)["precision"] == precision


def test_another_precision_is_refused(hone_cli, example):
    assert "--precision" in hone_cli("run", example / "shapes.tflite", "--precision", "half").stderr
    with pytest.raises(ValueError, match="precision must be 'exact' or 'fast', not 'half'"):
        hone.Interpreter(model_path=example / "shapes.tflite", precision="half")
