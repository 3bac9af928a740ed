"""hone bench: that its figures fit together, not how large they are."""

import json

import numpy as np
import onnx
import pytest

from commands import assert_error, succeeded, write
from onnx_nets import OnnxNet
from programs import Program


@pytest.fixture
def bench(hone_cli, example):
    return lambda *flags: succeeded(hone_cli("bench", example / "shapes.tflite", "--runs", "3", *flags))


def test_times_and_memory_are_reported(bench):
    result = json.loads(bench("--json", "--backend", "reference", "--threads", "2"))
    assert (result["runs"], result["backend"], result["threads"]) == (3, "reference", 2)
    assert 0 < result["min_ms"] <= result["p10_ms"] <= result["median_ms"] <= result["p90_ms"] <= result["max_ms"]
    assert result["load_ms"] > 0
    assert result["peak_memory_bytes"] > result["arena_bytes"] >= 4 * 32 * 32 * 3
    assert "steps" not in result
    assert [line[:12].strip() for line in bench().splitlines()[2:7]] == [
        "load",
        "first run",
        "median",
        "spread",
        "peak memory",
    ]


def test_files_give_the_inputs_and_their_shapes(hone_cli, example, tmp_path):
    net = OnnxNet(20)
    onnx.save(net.model(net.Relu(net.input("x", ["rows", 8]))), tmp_path / "open.onnx")
    np.save(tmp_path / "three.npy", np.zeros((3, 8), np.float32))
    flags = ["--runs", "3", "--json", "--profile", "--input", tmp_path / "three.npy"]
    steps = json.loads(succeeded(hone_cli("bench", tmp_path / "open.onnx", *flags)))["steps"]
    assert steps[0]["shape"][0] == 3
    assert_error(hone_cli("bench", example / "shapes.tflite", "--input", tmp_path / "none.npy"), "none.npy")


def test_the_profile_accounts_for_the_whole_run(bench):
    result = json.loads(bench("--json", "--profile"))
    steps = result["steps"]
    assert sum(step["share_of_run"] for step in steps) == pytest.approx(1)
    assert sum(step["multiply_adds"] for step in steps) == 9 * (225 * 3 * 16 + 49 * 16 * 24 + 25 * 24 * 32) + 32 * 6
    assert all((step["share_of_peak"] is None) == (step["multiply_adds"] == 0) for step in steps)

    summary, table = bench("--profile").split("\n\n")
    assert f"cpu ({result['instruction_set']})" in summary
    assert [row.split()[5] for row in table.splitlines()[1:]] == [step["operators"] for step in steps]


@pytest.mark.parametrize("in_a_loop", [False, True])
def test_a_reference_kernel_that_takes_much_of_a_run_is_named(hone_cli, tmp_path, in_a_loop):
    def step(graph, x):
        return [graph.op("RELU", [graph.op("CEIL", [x])])]

    net = Program()
    x = net.input([200_000])
    results = net.loop([net.constant([2], np.int32), x], [[1], [200_000]], step) if in_a_loop else step(net, x)
    model = write(tmp_path / "m.tflite", net.finish(results[-1]))
    assert "slow path    CEIL takes" in succeeded(hone_cli("bench", model, "--runs", "3"))
    shares = json.loads(succeeded(hone_cli("bench", model, "--runs", "3", "--json")))["reference_kernels"]
    assert list(shares) == ["CEIL"]
    assert 0.05 < shares["CEIL"] <= 1
