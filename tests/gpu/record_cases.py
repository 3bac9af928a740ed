"""A plug-in for pytest: writes each model that a test runs wholly on OpenCL, with its inputs, into $HONE_GPU_CASES."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import pytest

from oracles import litert, run_hone


@pytest.fixture(autouse=True)
def record_cases(request, monkeypatch):
    def run_and_record(content, inputs, backend="cpu"):
        outputs = run_hone(content, inputs, backend)
        if backend == "opencl":
            test = re.sub(r"\W+", "_", request.node.name)[5:100]
            stem = Path(os.environ["HONE_GPU_CASES"], f"{test}{hashlib.sha256(content).hexdigest()[:8]}")
            ports = zip(inputs, litert(content).get_input_details(), strict=True)
            stem.with_suffix(".inputs").write_bytes(
                b"".join(np.asarray(x, port["dtype"]).tobytes() for x, port in ports)
            )
            stem.with_suffix(".tflite").write_bytes(content)
        return outputs

    monkeypatch.setattr(request.module, "run_hone", run_and_record)
