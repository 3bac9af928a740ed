"""Lists of backends behind the delegate, with plug-ins and OpenCL as the devices."""

import re

import numpy as np
import pytest

from delegated import WHOLE, Report, delegated, report
from oracles import MODEL_TOLERANCE, assert_agree, litert, run, run_at_sizes
from test_backends import classifier, dense, recorder  # noqa: F401
from test_delegate import check, normal, shared_halves
from test_opencl import device  # noqa: F401


def test_what_a_device_alone_declines_stays_with_litert(dense, capfd):  # noqa: F811
    interpreter = delegated(classifier(), backends=dense)
    for rows in (1, 7):
        inputs = [normal(rows, 6)]
        assert_agree(run_at_sizes(interpreter, inputs), run_at_sizes(litert(classifier()), inputs))
    left = [
        ("FULLY_CONNECTED", "dense: its only activation is RELU"),
        ("SOFTMAX", "dense: it runs only FULLY_CONNECTED"),
    ]
    assert report(capfd) == Report([1], left, [])


def test_with_a_host_behind_the_device_hone_takes_all(dense, capfd):  # noqa: F811
    assert check(classifier(), capfd, backends=f"{dense},cpu") == WHOLE


def heard_by(library, model, capfd, after="", **options):
    """The operators that the recorder is asked about, and the sizes of the parts that it is given."""
    delegated(model, backends=f"{library}{after}", **options).allocate_tensors()
    text = capfd.readouterr().err
    return set(re.findall(r"^asked (\w+)", text, re.M)), [int(n) for n in re.findall(r"^prepared (\d+)", text, re.M)]


@pytest.mark.parametrize("after", ["", ",cpu"])
@pytest.mark.parametrize(
    ("exclude", "parts"), [("", [3]), ("first", [2]), ("second", [1, 1]), ("third", [2]), ("DEQUANTIZE", [3])]
)
def test_a_backend_sees_float16_weights_as_constants(exclude, parts, after, recorder, capfd):  # noqa: F811
    assert heard_by(recorder(), shared_halves(), capfd, after, exclude=exclude) == ({"CONV_2D"}, parts)


@pytest.mark.parametrize("name", ["blazeface_f16", "blazeface_sparse_f16"])
def test_a_backend_gets_a_float16_model_in_one_piece(name, recorder, shared, capfd):  # noqa: F811
    asked, parts = heard_by(recorder(), (shared / f"models/tflite/{name}.tflite").read_bytes(), capfd)
    assert "CONV_2D" in asked
    assert not asked & {"DEQUANTIZE", "DENSIFY"}
    assert len(parts) == 1


@pytest.mark.parametrize(("after", "heir"), [("", "LiteRT's kernels run its partition"), (",cpu", "the next one")])
def test_a_model_runs_though_a_backend_accepts_it_and_then_fails(after, heir, recorder, capfd):  # noqa: F811
    library = recorder('PREPARE_FAILURE="the ranks differ"')
    interpreter, inputs = delegated(shared_halves(), backends=f"{library}{after}"), [np.ones((1, 5, 5, 3))]
    assert_agree(run_at_sizes(interpreter, inputs), run_at_sizes(litert(shared_halves()), inputs))
    text = capfd.readouterr().err
    assert "the ranks differ" in text
    assert heir in text


def test_a_missing_device_is_a_warning_unless_it_is_the_only_backend(recorder, capfd):  # noqa: F811
    library = recorder('OPEN_FAILURE="no such device"')
    (warning,) = check(shared_halves(), capfd, backends=f"{library},cpu").warnings
    assert "no such device" in warning
    with pytest.raises(ValueError, match=r"option 'backends': .*no such device"):
        delegated(shared_halves(), backends=library)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("backends", ["opencl,cpu", "opencl"])
@pytest.mark.parametrize("name", ["blazeface_f16", "blazeface_sparse_f16"])
def test_opencl_runs_a_float16_model_as_one_partition(name, backends, shared, capfd):
    model = (shared / f"models/tflite/{name}.tflite").read_bytes()
    theirs = litert(model)
    inputs = [np.random.default_rng(0).uniform(-1, 1, theirs.get_input_details()[0]["shape"])]
    assert_agree(run(delegated(model, backends=backends, num_threads=2), inputs), run(theirs, inputs), MODEL_TOLERANCE)
    assert report(capfd) == WHOLE


@pytest.mark.usefixtures("device")
def test_opencl_shares_float16_weights_with_litert(capfd):
    said = check(shared_halves(), capfd, backends="opencl", exclude="second")
    assert (said.partitions, said.warnings) == ([2], [])
