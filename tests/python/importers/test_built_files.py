"""The files that a C++ test makes with every node of the builder run in LiteRT."""

import os
import subprocess

import numpy as np
import pytest

from nets import operators
from oracles import assert_agree, assert_sound_file, distance, litert, run, run_hone, run_real


def test_built_optimised_and_quantised_files_run_in_litert(build_folder, tmp_path):
    program = build_folder / "tests/hone_tests"
    if not program.exists():
        pytest.skip("the imported module is not that of a build with HONE_TESTS")
    subprocess.run(
        [program, "--gtest_filter=BuiltFiles.*"], env={**os.environ, "TEST_TMPDIR": f"{tmp_path}/"}, check=True
    )
    built, optimised, quantised = (
        (tmp_path / f"{name}.tflite").read_bytes() for name in ("built", "optimized", "quantized")
    )
    image = np.sin(np.arange(192) ** 2 + 1).reshape(1, 3, 8, 8)
    expected = run_hone(built, [image])

    for model in (built, optimised):
        assert_sound_file(model)
        assert_agree(run(litert(model), [image]), expected)
        named = litert(model, "xnnpack").get_signature_runner()(image=np.float32(image))
        assert_agree([named["mask"], named["scores"]], expected)
    assert {"ADD", "MUL", "RELU", "RELU6"} <= set(operators(built)) - set(operators(optimised))
    for actual, wanted in zip(run_real(litert(quantised, "xnnpack"), [image]), expected, strict=True):
        assert distance(actual, wanted) < 0.05
