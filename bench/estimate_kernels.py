#!/usr/bin/env python3
"""Estimate the speed of the matrix kernels' inner loops with llvm-mca, on processors that are not at hand.

Prints a Markdown table of multiply-adds per cycle for the largest tile of each product, with all data in the first
cache. On Arm, "limit" is the same loop with nothing but its arithmetic. Exits with 1 if a loop of any tile
keeps vectors on the stack.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from table import number, print_header, print_row

OBJDUMP = "llvm-objdump-19"
MCA = "llvm-mca-19"
ITERATIONS = 200
# The processors that stand for each object file.
CORES = {
    "neon": ["cortex-a53", "cortex-a55", "cortex-a72", "neoverse-n1"],
    "neon_dot": ["cortex-a55", "neoverse-n1", "cortex-a710"],
    "neon_i8mm": ["cortex-a510", "cortex-a710"],
    "neon_bf16": ["cortex-a510", "cortex-a710"],
    "avx2": ["znver3", "alderlake"],
    "avx_vnni": ["alderlake"],
    "avx512": ["sapphirerapids"],
    "avx512_vnni": ["sapphirerapids"],
    "avx512_bf16": ["sapphirerapids"],
}
# Multiply-adds of an instruction for each 128 bits of its result.
PRODUCTS = {
    **dict.fromkeys(["fmla", "smlal", "vfmadd231ps"], 4),
    **dict.fromkeys(["smull", "smull2", "vpmaddwd", "vpdpwssd", "vdpbf16ps"], 8),
    **dict.fromkeys(["sdot", "vpdpbusd", "bfmmla"], 16),
    "smmla": 32,
}
ACCUMULATIONS = {"sadalp"}
TILE = re.compile(r"(?:gemm|plain)_tiles<(?:[\w:]|\(anonymous namespace\))*?(\w+)(?:<.*>)?, (\d+), (\d+)>")
BRANCH = re.compile(r"(?:j\w+|b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+)")
VECTOR_ON_STACK = re.compile(r"\b[qdv]\d+\b.*\[sp|mm\d.*\(%rsp\)|\(%rsp\).*mm\d")


@dataclass
class Loop:
    product: str
    rows: int
    vectors: int
    instructions: list[str]


def mnemonic(instruction: str) -> str:
    return instruction.removeprefix("{vex}").split()[0]


def multiply_adds(instructions: list[str]) -> int:
    return sum(PRODUCTS.get(mnemonic(x), 0) * (4 if "zmm" in x else 2 if "ymm" in x else 1) for x in instructions)


def innermost_loops(code: dict[int, str]) -> Iterator[list[str]]:
    """Without the branch that closes each."""
    for end, instruction in code.items():
        if branch := BRANCH.match(instruction):
            body = [text for address, text in code.items() if int(branch[1], 16) <= address < end]
            if not any(BRANCH.match(text) for text in body):
                yield body


def main_loops(object_file: Path) -> Iterator[Loop]:
    listing = subprocess.check_output([OBJDUMP, "-d", "-C", "--no-show-raw-insn", object_file], text=True)
    for function in listing.split("\n\n"):
        if tile := TILE.search(function.partition("\n")[0]):
            code = {int(at, 16): text for at, text in re.findall(r"^ *([0-9a-f]+):\s+([^<\n]*)", function, re.M)}
            yield Loop(tile[1], int(tile[2]), int(tile[3]), max(innermost_loops(code), key=multiply_adds, default=[]))


def rate(instructions: list[str], triple: str, core: str) -> float:
    command = [MCA, f"-mtriple={triple}", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    report = subprocess.check_output(command, input="\n".join(instructions) + "\n", text=True)
    (cycles,) = re.findall(r"Total Cycles:\s+(\d+)", report)
    return multiply_adds(instructions) * ITERATIONS / int(cycles)


def spills(loop: Loop) -> bool:
    return any(VECTOR_ON_STACK.search(text) for text in loop.instructions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("builds", nargs="+", type=Path, help="build folders, for x86-64 or for Arm")
    arguments = parser.parse_args()

    print_header(["file", "product", "tile", "core"], ["multiply-adds a cycle", "limit"])
    spilled = []
    for name, cores in CORES.items():
        triple = "aarch64" if name.startswith("neon") else "x86_64"
        loops = [loop for build in arguments.builds for x in build.rglob(f"{name}.cc.o") for loop in main_loops(x)]
        spilled += [f"{name}: {loop.product} {loop.rows} x {loop.vectors}" for loop in loops if spills(loop)]
        largest = {loop.product: loop for loop in sorted(loops, key=lambda x: (x.product, x.vectors, x.rows))}
        for loop in largest.values():
            arithmetic = [text for text in loop.instructions if mnemonic(text) in PRODUCTS.keys() | ACCUMULATIONS]
            for core in cores:
                # x86 loops overwrite a pixel's register, so that without their loads they would be one chain.
                limit = rate(arithmetic, triple, core) if triple == "aarch64" else None
                rates = [number(value, ".1f") for value in (rate(loop.instructions, triple, core), limit)]
                print_row([name, loop.product, f"{loop.rows} x {loop.vectors}", core, *rates])
    for tile in spilled:
        print(f"{tile} keeps vectors on the stack", file=sys.stderr)
    return 1 if spilled else 0


if __name__ == "__main__":
    sys.exit(main())
