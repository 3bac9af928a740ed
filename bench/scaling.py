#!/usr/bin/env python3
"""Measure how Hone's times for loading and for running grow with a model's depth and with its input's size.

The model is a stack of MobileNet v2's residual blocks, in float and in int8. It is compared with one ten times as
deep, and with one whose input has ten times the pixels. The three take turns, and the figures are medians.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from runners import draw_inputs, load_hone
from table import print_header, print_row

CHANNELS = 32
EXPANDED = 6 * CHANNELS
ACTIVATION_SCALE = 0.05
WEIGHT_SCALE = 0.001
OPERATORS = {"CONV_2D": "Conv2DOptions", "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions", "ADD": "AddOptions"}


def table(name: str, **fields: object) -> Any:
    made = getattr(schema, f"{name}T")()
    vars(made).update(fields)
    return made


class Stack:
    def __init__(self, dtype: str, blocks: int, height: int, width: int) -> None:
        self.dtype, self.image = dtype, [1, height, width]
        self.generator = np.random.default_rng(0)
        self.buffers = [table("Buffer")]
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[0])
        last = self.tensor([*self.image, CHANNELS], dtype, ACTIVATION_SCALE)
        for _ in range(blocks):
            wide = self.convolve("CONV_2D", last, [EXPANDED, 1, 1, CHANNELS], EXPANDED)
            wide = self.convolve("DEPTHWISE_CONV_2D", wide, [1, 3, 3, EXPANDED], EXPANDED, depthMultiplier=1)
            narrow = self.convolve("CONV_2D", wide, [CHANNELS, 1, 1, EXPANDED], CHANNELS)
            last = self.node("ADD", [last, narrow], CHANNELS)
        self.graph.outputs = [last]

    def tensor(self, shape: list[int], dtype: str, scale: float, steps: np.ndarray | None = None) -> int:
        is_float = self.dtype == "float32"
        made = table(
            "Tensor", shape=shape, type=getattr(schema.TensorType, self.dtype.upper() if is_float else dtype.upper())
        )
        if not is_float:
            made.quantization = table("QuantizationParameters", scale=[scale], zeroPoint=[0])
        if steps is not None:
            values = (steps * scale).astype(self.dtype) if is_float else steps.astype(dtype)
            made.buffer = len(self.buffers)
            self.buffers.append(table("Buffer", data=values.ravel().view(np.uint8)))
        self.graph.tensors.append(made)
        return len(self.graph.tensors) - 1

    def node(self, operator: str, inputs: list[int], channels: int, **options: object) -> int:
        output = self.tensor([*self.image, channels], self.dtype, ACTIVATION_SCALE)
        kind = OPERATORS[operator]
        node = table("Operator", opcodeIndex=list(OPERATORS).index(operator), inputs=inputs, outputs=[output])
        node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, kind), table(kind, **options)
        self.graph.operators.append(node)
        return output

    def convolve(self, operator: str, source: int, shape: list[int], channels: int, **options: object) -> int:
        weights = self.tensor(shape, self.dtype, WEIGHT_SCALE, self.generator.integers(-127, 128, shape))
        bias = self.tensor([channels], "int32", ACTIVATION_SCALE * WEIGHT_SCALE, np.zeros(channels))
        if channels == EXPANDED:
            options["fusedActivationFunction"] = schema.ActivationFunctionType.RELU6
        return self.node(operator, [source, weights, bias], channels, strideW=1, strideH=1, **options)

    def write(self, path: Path) -> Path:
        numbers = [getattr(schema.BuiltinOperator, name) for name in OPERATORS]
        codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in numbers]
        model = table("Model", version=3, operatorCodes=codes, subgraphs=[self.graph], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def time_once(model: Path, threads: int) -> tuple[float, float]:
    """Milliseconds to load, and of a run after the first."""
    inputs = draw_inputs(model)
    start = time.perf_counter()
    runner = load_hone(model, inputs, threads)
    loaded = time.perf_counter()
    runner.run()
    warm = time.perf_counter()
    runner.run()
    return 1000 * (loaded - start), 1000 * (time.perf_counter() - warm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--blocks", type=int, default=20, help="of the base model")
    parser.add_argument("--side", type=int, default=28, help="of the base model's input")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=41)
    settings = parser.parse_args()

    blocks, side = settings.blocks, settings.side
    sizes = {"base": (blocks, side, side), "deep": (10 * blocks, side, side), "large": (blocks, 5 * side, 2 * side)}
    print_header(["type", "model", "blocks", "input"], ["load ms", "times the base", "run ms", "times the base"])
    with tempfile.TemporaryDirectory() as folder:
        for dtype in ("float32", "int8"):
            models = [Stack(dtype, *size).write(Path(folder, f"{name}.tflite")) for name, size in sizes.items()]
            rounds = [[time_once(model, settings.threads) for model in models] for _ in range(settings.rounds)]
            medians = np.median(rounds, axis=0)
            for (name, (depth, height, width)), times in zip(sizes.items(), medians, strict=True):
                cells = [
                    x for own, base in zip(times, medians[0], strict=True) for x in (f"{own:.3g}", f"{own / base:.1f}")
                ]
                print_row([dtype, name, str(depth), f"{height} x {width}", *cells])


if __name__ == "__main__":
    main()
