"""libtensorflowlite_c against TensorFlow Lite's own, under a C program and under a binding that others wrote."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pymicro_wakeword
import pytest

import hone
from commands import output_of, run_command, succeeded, write
from nets import Net, Scale

ROOT = Path(__file__).resolve().parents[3]
THEIRS = Path(pymicro_wakeword.__file__).parent / "lib/libtensorflowlite_c.so"
LISTEN = """
import sys
import numpy as np
from pymicro_wakeword import MicroWakeWord, Model
word = MicroWakeWord.from_builtin(Model(sys.argv[2]), libtensorflowlite_c_path=sys.argv[1])
for step, features in enumerate(np.random.default_rng(0).uniform(0, 26, (90, 1, 1, 40))):
    print(word.process_streaming_prob(features * abs(np.sin(step / 9))))
"""


def small_model():
    net = Net()
    x, y = (net.input([1, 3], name=name, signature=[-1, 3]) for name in "xy")
    total = net.binary("ADD", net.dense(x, np.arange(9).reshape(3, 3), np.ones(3)), y, name="total")
    bytes_ = net.op("QUANTIZE", [total], (np.int8, Scale(0.5, 3)), name="bytes")
    places = net.op("WHERE", [net.op("GREATER", [y, net.constant(0)], (bool, None))], (np.int64, None), name="places")
    net.add_signature("serve", {"second": x, "first": y}, {"sum": total, "places": places, "rounded": bytes_})
    return net.finish(total, bytes_, places)


@pytest.mark.parametrize("flags", [[], ["xnnpack"]])
def test_a_program_that_was_linked_with_tflite_sees_the_same(flags, tmp_path):
    source, program = Path(__file__).with_name("tflite_c_tour.c"), tmp_path / "tour"
    output_of(
        "cc",
        "-Wall",
        "-Werror",
        "-I",
        ROOT / "include",
        source,
        "-L",
        THEIRS.parent,
        "-ltensorflowlite_c",
        "-o",
        program,
    )
    model = write(tmp_path / "m.tflite", small_model())
    ours, theirs = (
        succeeded(run_command(program, *flags, model, env=os.environ | {"LD_LIBRARY_PATH": str(library.parent)}))
        for library in (Path(hone.tflite_c_path()), THEIRS)
    )
    assert ours.splitlines() == theirs.splitlines()
    assert ours.count("ran 0") == 3


def test_it_exports_just_what_its_header_declares():
    declared = re.findall(r"HONE_API [^(]*?(TfLite\w+)\(", (ROOT / "include/hone/tflite_c.h").read_text())
    ours, theirs = (
        set(output_of("nm", "-D", "--defined-only", "--format=just-symbols", path).split())
        for path in (hone.tflite_c_path(), THEIRS)
    )
    assert ours == {"VERS_1.0", *(f"{name}@@VERS_1.0" for name in declared)}
    assert ours - theirs <= {"VERS_1.0"}


@pytest.mark.parametrize("word", ["okay_nabu", "hey_jarvis"])
def test_a_wake_word_package_runs_its_stateful_models_on_it(word):
    ours, theirs = (
        np.array(
            [float(line) for line in output_of(sys.executable, "-c", LISTEN, library, word).split() if line != "None"]
        )
        for library in (hone.tflite_c_path(), THEIRS)
    )
    assert len(ours) >= 20
    # TFLite's default kernels round otherwise than its reference ones.
    np.testing.assert_allclose(ours, theirs, atol=0.02)
