"""Builds what `hone codegen` writes into programs for the host and for a Cortex-M4, and runs them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hone
from commands import output_of, succeeded, write
from nets import random_array
from oracles import run_in_turn

ROOT = Path(__file__).resolve().parents[3]
DRIVER, BOARD = ROOT / "tests/firmware", ROOT / "examples/firmware"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZED = ["gcc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CORTEX_M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-O2"]
LINKED_FOR_BOARD = ["-nostartfiles", "--specs=nano.specs", "--specs=rdimon.specs", "-T", BOARD / "mps2.ld"]
QEMU = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-semihosting", "-icount", "shift=0", "-kernel"]


@dataclass
class Generated:
    """A model as C, the inputs of its consecutive runs, and the host's outputs of all of them."""

    folder: Path
    prefix: str
    report: dict
    runs: list
    expected: list

    @property
    def source(self):
        return self.folder / f"{self.prefix}.c"

    def each_port(self, function, side, count):
        names = (f"{self.prefix}_{side}_{at}" for at in range(count))
        return "".join(f"{function}({name}(arena), {name.upper()}_BYTES);\n" for name in names)

    def calls(self):
        feed = self.each_port("feed", "input", len(self.runs[0]))
        emit = self.each_port("emit", "output", len(self.expected) // len(self.runs))
        return self.in_arena(f"for (int run = 0; run < {len(self.runs)}; ++run) {{ {feed} {self.run} {emit} }}")

    @property
    def run(self):
        return f"measure({self.prefix}_run);"

    def in_arena(self, statements):
        opened = f"open_arena({self.prefix.upper()}_ARENA_BYTES, {self.prefix}_reset)"
        return f"{{ void* arena = {opened};\n{statements}\nclose_arena(); }}\n"


def random_runs(content, count, seed=0):
    rng, details = np.random.default_rng(seed), hone.Interpreter(model_content=content).get_input_details()
    return [[random_array(rng, port["shape"], port["dtype"]) for port in details] for _ in range(count)]


def generate(hone_cli, folder, content, runs, *options, prefix="model"):
    model = write(folder / f"{prefix}.tflite", content)
    report = json.loads(succeeded(hone_cli("codegen", model, folder, "--prefix", prefix, "--json", *options)))
    host = hone.Interpreter(model_content=content, backend="reference")
    return Generated(folder, prefix, report, runs, run_in_turn(host, runs))


def execute(models, compiler=SANITIZED, calls=None):
    """Links the models into one program. Returns what it printed, and each model's outputs of all runs in a list."""
    folder, is_board = models[0].folder, compiler[0] == CORTEX_M4[0]
    includes = "".join(f'#include "{name}.h"\n' for name in ["driver", *(model.prefix for model in models)])
    calls = calls or "".join(model.calls() for model in models)
    (folder / "cases.c").write_text(f"#include <string.h>\n{includes}void run_models(void) {{\n{calls}}}\n")
    write(folder / "inputs.bin", b"".join(x.tobytes() for model in models for inputs in model.runs for x in inputs))
    sources = [folder / "cases.c", DRIVER / "driver.c", *(model.source for model in models)]
    board = [*LINKED_FOR_BOARD, BOARD / "startup.c"] if is_board else []
    output_of(*compiler, *STRICT, "-I", DRIVER, *board, *sources, "-lm", "-o", folder / "program")
    command = [*QEMU, "program"] if is_board else ["./program"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    printed = succeeded(done)

    with (folder / "outputs.bin").open("rb") as stream:

        def read_like(values):
            return np.frombuffer(stream.read(values.nbytes), values.dtype).reshape(values.shape)

        outputs = [[read_like(values) for values in model.expected] for model in models]
        assert not stream.read()
    return printed, outputs


def assert_like_host(models, compiler=SANITIZED, tolerance=1e-4, calls=None):
    """Integers must be equal. Floats may differ by `tolerance` of the largest finite one."""
    printed, outputs = execute(models, compiler, calls)
    for model, actual in zip(models, outputs, strict=True):
        for number, (ours, theirs) in enumerate(zip(actual, model.expected, strict=True)):
            context = f"{model.source}, output {number}"
            if theirs.dtype.kind == "f":
                largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest, err_msg=context)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=context)
    return printed


def measure(model, *flags):
    """The instructions of one run on a Cortex-M4 and its bytes of stack, after a check of its answers."""
    figures = [list(map(int, line.split())) for line in assert_like_host([model], [*CORTEX_M4, *flags]).splitlines()]
    return figures[0][0], max(stack for _, stack in figures)


def flash_bytes(model):
    """What the model adds to a firmware, with the library functions that it calls."""
    linked = model.folder / "alone.elf"
    roots = [f"-Wl,--gc-sections,-e,{model.prefix}_run,-u,{model.prefix}_reset"]
    output_of(*CORTEX_M4, "-nostartfiles", "--specs=nano.specs", *roots, model.source, "-lm", "-o", linked)
    return sum(map(int, output_of("arm-none-eabi-size", linked).splitlines()[1].split()[:2]))
