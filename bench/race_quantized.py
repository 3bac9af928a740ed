#!/usr/bin/env python3
"""Race trained transformers, each quantised by the tool that runs it, and print a Markdown table of milliseconds.

Hone has its defaults, ONNX Runtime its dynamic quantisation, which it advises for transformers, and OpenVINO that of
NNCF. All calibrate on the same few samples, and run on another. The files are kept in build/rivals.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import hone
from command import milliseconds_at_peak
from converting_rivals import KEPT
from race import Result, add_race_flags, enter_rivals, race_all, time_in_turns
from runner import Runner
from runners import HONE, load_hone, load_openvino, open_session, session_runner
from trained_models import MODELS, Folders, Trained
from truth import LEAST_RIVAL_COSINE, cosine

TRANSFORMERS = ["vit_base", "distilbert_sst2", "minilm", "whisper_encoder"]
RIVALS = ["ONNX Runtime", "OpenVINO"]
SAMPLES = 32


def write_files(trained: Trained, folder: Path) -> None:
    import nncf
    import onnx
    import openvino
    from onnxruntime import quantization

    names = [port["name"] for port in hone.Interpreter(trained.path).get_input_details()]
    samples = {name: values[:SAMPLES] for name, values in zip(names, trained.calibration, strict=True)}
    shapes = {name: [1, *values.shape[1:]] for name, values in samples.items()}
    folder.mkdir(parents=True, exist_ok=True)

    source = onnx.load(trained.path)
    # Its inference of shapes trips over those that PyTorch has stated.
    del source.graph.value_info[:]
    quantization.quantize_dynamic(source, folder / "small.onnx", op_types_to_quantize=["MatMul", "Gemm"])

    model = openvino.Core().read_model(trained.path)
    model.reshape(shapes)
    feeds = [{name: values[at : at + 1] for name, values in samples.items()} for at in range(len(samples[names[0]]))]
    small = nncf.quantize(model, nncf.Dataset(feeds), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(small, folder / "small.xml", compress_to_fp16=False)

    hone.quantize(trained.path, folder / "small.tflite", samples, input_shape=shapes)


def race(model: Path, rivals: list[str], settings: argparse.Namespace) -> Result:
    result, folder = Result(model.name), KEPT / f"{model.name}-int8"
    trained = MODELS[model.name](Folders(settings.shared, settings.exported))
    if not (folder / "small.tflite").exists():
        write_files(trained, folder)
    inputs = [np.ascontiguousarray(values[:1]) for values in trained.test]
    truth = session_runner(open_session(trained.path, 1), inputs).outputs()

    def load(name: str) -> Runner:
        if name == "OpenVINO":
            return load_openvino(folder / "small.xml", inputs, settings.threads)
        return session_runner(open_session(folder / "small.onnx", settings.threads), inputs)

    runners = {HONE: load_hone(folder / "small.tflite", inputs, settings.threads)}
    result.correct = cosine(runners[HONE].outputs(), truth) >= LEAST_RIVAL_COSINE
    if not result.correct:
        result.notes.append("Hone is WRONG")
    enter_rivals(runners, rivals, load, truth, result)
    result.milliseconds = time_in_turns(runners, settings)
    if at_peak := milliseconds_at_peak(folder / "small.tflite", settings.threads):
        result.share_of_peak = at_peak / result.milliseconds[HONE]
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder of the published models and the data")
    parser.add_argument("exported", type=Path, help="the folder that its tools/export_modern.py has written")
    parser.add_argument("--model", action="append", choices=TRANSFORMERS, help="all of them by default")
    add_race_flags(parser, RIVALS)
    settings = parser.parse_args()
    return race_all(race, list(map(Path, settings.model or TRANSFORMERS)), settings.rival or RIVALS, settings)


if __name__ == "__main__":
    sys.exit(main())
