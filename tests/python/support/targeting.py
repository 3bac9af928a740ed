"""Writes models for a target, and holds what its real runtime gives to the answers of the originals."""

import re
from typing import NamedTuple

import numpy as np

import hone
from oracles import run_in_turn
from runtimes import run_in

RUNTIMES = ("litert", "tflite-2.14", "tflite-micro", "onert")
REFUSAL = re.compile(r"no form that \S+ runs:\n  .*node \d+ .*: \w|takes only fixed shapes")
# Runtimes round integers in their own ways, and so does a node that is spelt in floats.
STEPS = 2


class Tolerance(NamedTuple):
    of_largest: float
    # Where a model ends in a choice, a step of rounding tips some. Its values are then sorted, and a fifth may stray.
    ends_in_a_choice: bool = False


FINE = Tolerance(1e-3)


def departure(actual, expected, scale, tolerance):
    """Why an output is not the expected one, or None."""
    if actual.size != expected.size or (actual.dtype.kind == "f") != (expected.dtype.kind == "f"):
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    ours, theirs = (np.asarray(values, complex).ravel() for values in (actual, expected))
    if tolerance.ends_in_a_choice:
        ours, theirs = np.sort(ours), np.sort(theirs)
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    if scale:
        slack = STEPS * (256 if expected.itemsize > 1 else 1) + tolerance.of_largest * np.ptp(np.append(theirs.real, 0))
    else:
        slack = (
            max(tolerance.of_largest, np.finfo(expected.dtype).eps) * largest + 1e-6
            if expected.dtype.kind in "fc"
            else 0
        )
    strays = np.count_nonzero(~np.isclose(ours, theirs, rtol=0, atol=slack, equal_nan=True))
    if strays <= tolerance.ends_in_a_choice * ours.size / 5:
        return None
    return f"{strays} of {ours.size} values are off, by up to {np.nanmax(np.abs(ours - theirs)):.3g} of {largest:.3g}"


class Trial:
    """Collects models, since a runtime takes longer to start than to run one."""

    def __init__(self, target, folder):
        self.target, self.folder, self.jobs, self.truths, self.refused = target, folder, [], [], {}

    def path(self):
        return self.folder / f"{len(self.jobs)}.{'circle' if self.target == 'onert' else 'tflite'}"

    def convert(self, name, model, runs, tolerance=FINE, **options):
        """Returns whether it was written. A refusal must name a node and a reason, and leave no file."""
        try:
            hone.convert(model, self.path(), target=self.target, check=False, **options)
        except RuntimeError as error:
            self.refused[name] = str(error)
            assert REFUSAL.search(str(error)), f"{name}: {error}"
            assert not self.path().exists()
            return False
        self.add(name, model, runs, tolerance)
        return True

    def add(self, name, model, runs, tolerance):
        """The file at path() must give the answers of `model`."""
        original = hone.Interpreter(model_content=model)
        expected = run_in_turn(original, runs)
        scales = [port["quantization"][0] for port in original.get_output_details()]
        ports = hone.Interpreter(str(self.path())).get_input_details()
        runs = [[np.asarray(x, port["dtype"], order="C") for x, port in zip(run, ports, strict=True)] for run in runs]
        self.jobs.append((str(self.path()), runs, len(scales)))
        self.truths.append((name, expected, scales * len(runs), tolerance))

    def assert_right(self):
        faults = []
        for job, truth, actual in zip(self.jobs, self.truths, run_in(self.target, self.jobs), strict=True):
            name, expected, scales, tolerance = truth
            if isinstance(actual, str):
                found = [" ".join(actual.split())[:200]]
            else:
                found = [departure(*output, tolerance) for output in zip(actual, expected, scales, strict=True)]
            faults += [f"{name}, as {job[0]}: {fault}" for fault in found if fault][:1]
        assert not faults, "\n".join(faults)
