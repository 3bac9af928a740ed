"""Hone inside another program: across a fork, and beside the program's own treatment of denormal floats."""

import ctypes
import platform
import struct
import sys

import numpy as np
import pytest

import hone
from commands import run_command, succeeded, write
from nets import Net, Scale
from oracles import run, run_hone

FORK = """
import os, signal, sys, time, numpy as np, hone

def run(rows=None):
    if rows:
        interpreter.resize_tensor_input(0, [rows, 256])
        interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ones(interpreter.get_input_details()[0]["shape"], np.float32))
    interpreter.invoke()
    assert (interpreter.get_tensor(interpreter.get_output_details()[0]["index"]) == 128).all()

interpreter = hone.Interpreter(sys.argv[1], num_threads=2, backend=sys.argv[3])
run(512)
time.sleep(0.01)
if os.fork() == 0:
    signal.alarm(20)
    exec(sys.argv[2])
    sys.exit()
assert os.wait()[1] == 0
run()
"""


def wide_layer(folder):
    net = Net()
    return write(
        folder / "m.tflite", net.finish(net.dense(net.input([1, 256]), np.full((256, 256), 0.5), np.zeros(256)))
    )


@pytest.mark.parametrize(
    "action", ["pass", "del interpreter", "run(700)", "run(); assert len(os.listdir('/proc/self/task')) == 2"]
)
def test_the_child_of_a_fork_goes_on_with_an_interpreter_of_two_threads(tmp_path, action):
    succeeded(run_command(sys.executable, "-c", FORK, wide_layer(tmp_path), action, "cpu"))


def test_opencl_is_refused_in_the_child_of_a_fork_and_does_not_hang(tmp_path):
    action = "try: run()\nexcept RuntimeError as error: print(error)"
    done = run_command(sys.executable, "-c", FORK, wide_layer(tmp_path), action, "opencl")
    if "is not available" in done.stderr:
        pytest.skip(done.stderr)
    assert "before this process forked" in succeeded(done)


def halving():
    net = Net()
    return net.finish(net.dense(net.input([64, 256]), np.eye(256) / 2, np.zeros(256)))


@pytest.mark.parametrize("threads", [1, 2])
def test_tuned_kernels_flush_denormals_and_the_caller_keeps_its_own(threads):
    tiny = np.full((64, 256), 1e-39, np.float32)
    assert not run(hone.Interpreter(model_content=halving(), num_threads=threads), [tiny])[0].any()
    assert (tiny / 2).all()
    np.testing.assert_array_equal(run_hone(halving(), [tiny], "reference")[0], tiny / 2)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets MXCSR")
def test_a_caller_that_flushes_still_does_afterwards():
    library, before = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(32)
    tiny = np.full((64, 256), 1e-39, np.float32)
    library.fegetenv(before)
    library.fesetenv(before.raw[:28] + struct.pack("I", struct.unpack("I", before.raw[28:])[0] | 0x8040))
    try:
        run_hone(halving(), [tiny], "reference")
        halves = tiny / 2
    finally:
        library.fesetenv(before)
    assert not halves.any()


@pytest.mark.parametrize("is_asymmetric", [False, True])
@pytest.mark.parametrize("size", [1e-39, 2e-38, 1e-36, 1e-34])
def test_a_row_whose_step_would_be_denormal_counts_as_zeros(size, is_asymmetric):
    net = Net()
    weights = net.constant(np.ones((16, 64)), np.int8, Scale(0.5))
    inputs = [net.input([2, 64]), weights, net.constant(np.ones(16))]
    model = net.finish(net.op("FULLY_CONNECTED", inputs, asymmetricQuantizeInputs=is_asymmetric))
    np.testing.assert_array_equal(run_hone(model, [np.linspace(-size, size, 128).reshape(2, 64)])[0], np.ones((2, 16)))
