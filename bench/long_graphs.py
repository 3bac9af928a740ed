#!/usr/bin/env python3
"""Measure how the command's processor time grows with the number of nodes, on graphs whose tensors are tiny.

Each form is imported from ONNX, optimised and checked; the result is then loaded and run.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from command import run_hone
from table import print_header, print_row

SHAPE = [1, 4, 2, 2]


class Graph:
    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.proto = helper.make_graph([], "long", [helper.make_tensor_value_info("x", 1, SHAPE)], [])

    def constant(self, *shape: int) -> str:
        name = f"c{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.float32(self.generator.normal(0, 0.1, shape)), name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: int) -> str:
        name = f"t{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def write(self, outputs: list[str], path: Path) -> None:
        self.proto.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        onnx.save(helper.make_model(self.proto, opset_imports=[helper.make_opsetid("", 18)]), path)


def residual(graph: Graph, nodes: int) -> list[str]:
    x = "x"
    for _ in range(nodes // 4):
        y = graph.add("Relu", graph.add("Conv", x, graph.constant(4, 4, 1, 1), graph.constant(4)))
        x = graph.add("Tanh", graph.add("Add", x, y))
    return [x]


def elementwise(graph: Graph, nodes: int) -> list[str]:
    x, shared = "x", graph.constant(2)
    for _ in range(nodes // 2):
        x = graph.add("Tanh", graph.add("Add", x, shared))
    return [x]


def outputs(graph: Graph, nodes: int) -> list[str]:
    return [graph.add("Tanh", graph.add("Mul", "x", graph.constant(2))) for _ in range(nodes // 2)]


def joined(graph: Graph, nodes: int) -> list[str]:
    return [graph.add("Concat", *outputs(graph, nodes), axis=1)]


FORMS = {form.__name__: form for form in (residual, elementwise, outputs, joined)}


def seconds(rounds: int, *arguments: object) -> float:
    """The least of several rounds."""
    spent = [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
    for _ in range(rounds):
        run_hone(*arguments)
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return float(np.diff(spent).min())


def measure(form: str, nodes: int, folder: Path, settings: argparse.Namespace) -> list[float]:
    source, model = folder / f"{form}{nodes}.onnx", folder / f"{form}{nodes}.tflite"
    graph = Graph()
    graph.write(FORMS[form](graph, nodes), source)
    quantize = ("quantize", model, folder / "int8.tflite", "--data", "random")
    commands = [("convert", source, model), ("bench", model, "--runs", 10), quantize]
    return [seconds(settings.rounds, *command) for command in commands[: 2 + settings.quantize]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--nodes", type=int, default=10_000, help="of the smaller graph; the other has ten times as many"
    )
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quantize", action="store_true", help="time that too, which takes minutes")
    settings = parser.parse_args()

    steps = ("convert", "run", "quantise")[: 2 + settings.quantize]
    print_header(["form"], [title for step in steps for title in (f"{step} s", "times")])
    with tempfile.TemporaryDirectory() as folder:
        for form in settings.forms:
            small, large = (measure(form, settings.nodes * times, Path(folder), settings) for times in (1, 10))
            print_row([form, *(x for a, b in zip(small, large, strict=True) for x in (f"{b:.1f}", f"{b / a:.1f}"))])


if __name__ == "__main__":
    main()
