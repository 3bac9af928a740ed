"""Small models from PyTorch, Keras and TensorFlow, made after public reports, with their frameworks' answers."""

import os
import subprocess
import sys


def test_each_is_right_in_hone_and_as_written_in_litert(shared, hone_program):
    cases = sorted((shared / "cases").iterdir())
    environment = os.environ | {"PATH": f"{hone_program.parent}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, shared / "tools/try_cases.py", *cases]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{len(cases)} of {len(cases)} cases right"], done.stderr
