"""Whole models on emulated Arm processors against this machine's Hone. scripts/test-arm builds for it and runs it."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import hone
from nets import Net

ROOT = Path(__file__).resolve().parents[2]
# Each lacks the next one's instructions, so QEMU stops a kernel that strays.
CORES = {"neon": "cortex-a72", "neon_dot": "cortex-a76", "neon_i8mm": "max,sve=off,sme=off"}
COMMANDS = {
    name: ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", core, ROOT / "build/arm-tests/tests/run_model"]
    for name, core in CORES.items()
}
# 32-bit Arm has only the portable kernels.
COMMANDS["portable"] = [
    *("qemu-arm", "-L", "/usr/arm-linux-gnueabihf", "-cpu", "cortex-a9"),
    ROOT / "build/armhf-tests/tests/run_model",
]
INTEGER_MODELS = [
    "anomaly_int8",
    "keywords_int8",
    "micro_speech_int8",
    "mobilenet_v1_025_128_uint8",
    "person_detect_int8",
    "resnet8_cifar_int8",
]
FLOAT_MODELS = ["blazeface_f16", "denoise_lstm_f32", "face_landmark_f32", "resnet8_cifar_f32", "wake_words_96_f32"]


def published(name):
    path = ROOT.parent / f"shared/models/tflite/{name}.tflite"
    if not path.exists():
        pytest.skip(f"no published models in {path.parent}")
    return path


@pytest.fixture
def run_both(tmp_path):
    """Gives a pair for each output: the emulator's, and this machine's."""

    def run(model, core, precision="exact", cap=""):
        host, rng = hone.Interpreter(model_path=str(model)), np.random.default_rng(0)
        host.allocate_tensors()
        for position, details in enumerate(host.get_input_details()):
            is_float = details["dtype"] == np.float32
            values = rng.uniform(-1, 1, details["shape"]) if is_float else rng.integers(0, 256, details["shape"])
            host.set_tensor(details["index"], values.astype(details["dtype"]))
            values.astype(details["dtype"]).tofile(tmp_path / f"input{position}")
        host.invoke()

        command = [*COMMANDS[core], model, tmp_path, precision]
        assert subprocess.check_output(command, text=True, env={**os.environ, "HONE_MAX_ISA": cap}).strip() == (
            cap or core
        )
        return [
            (np.fromfile(tmp_path / f"output{position}", details["dtype"]), host.get_tensor(details["index"]).ravel())
            for position, details in enumerate(host.get_output_details())
        ]

    return run


def distance(pairs):
    return max(np.abs(got - want).max() / np.abs(want).max() for got, want in pairs)


@pytest.mark.parametrize("cap", ["portable", *CORES])
def test_the_environment_caps_the_instruction_set(run_both, cap):
    assert distance(run_both(ROOT / "examples/shapes/shapes.tflite", "neon_i8mm", cap=cap)) <= 5e-4


@pytest.mark.parametrize("core", COMMANDS)
@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_integers_equal_this_machines(run_both, name, core):
    for got, want in run_both(published(name), core):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("core", ["neon", "portable"])
@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_floats_are_close_to_this_machines(run_both, name, core):
    assert distance(run_both(published(name), core)) <= 5e-4


def test_a_32_bit_process_runs_the_example(run_both):
    assert distance(run_both(ROOT / "examples/shapes/shapes.tflite", "portable")) <= 5e-4


@pytest.mark.parametrize(("size", "count"), [(2**30, 1), (2**28, 16)], ids=["one tensor", "the arena"])
def test_a_32_bit_process_refuses_4_gib_that_would_wrap_to_nothing(tmp_path, size, count):
    net = Net()
    x = net.input([1])
    tiles = [net.op("TILE", [x, net.ints([size])])]
    for _ in range(count - 1):
        tiles.append(net.op("REVERSE_V2", [tiles[-1], net.ints([0])]))
    (tmp_path / "model").write_bytes(net.finish(net.op("SUM", [net.op("ADD_N", tiles * 2), net.ints([0])])))
    done = subprocess.run(
        [*COMMANDS["portable"], tmp_path / "model", tmp_path, "exact"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "the limit of a 32-bit process is 1024 MiB" in done.stderr


@pytest.mark.parametrize("core", COMMANDS)
def test_integer_weights_with_float_activations_are_close_to_this_machines(run_both, core):
    assert distance(run_both(published("keywords_dynamic"), core)) <= 3e-2


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_bfloat16_stays_within_a_few_percent(run_both, name):
    error = distance(run_both(published(name), "neon_i8mm", "fast"))
    print(f"{name}: {error:.1e} of the largest value")
    assert 0 < error <= 5e-2


def test_the_delegate_s_registration_has_the_size_of_tflite_s_on_32_bit_arm():
    """It ends in two pointers and a 64-bit number."""
    source = '#include "delegate/litert.h"\nstatic_assert(sizeof(hone::litert::Registration) == 32 + 2 * 4 + 8);'
    flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}/src", f"-I{ROOT}/include", "-xc++", "-"]
    subprocess.run(["arm-linux-gnueabihf-g++", *flags], input=source, text=True, check=True)
