"""Writes the fuzzer's first inputs into FOLDER/TARGET: the first model that each test makes, and files of each form."""

import contextlib
import hashlib
import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import warnings
import wave
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from onnx.backend.test.case.node import collect_testcases
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/python" / folder) for folder in ("support", "cli")]

import decoders  # noqa: E402
import graph_defs  # noqa: E402
import hone  # noqa: E402
import test_packages  # noqa: E402
import token_files  # noqa: E402
from layout_graphs import LayoutDraw  # noqa: E402
from nets import Net, parse  # noqa: E402
from onnx_nets import OnnxNet  # noqa: E402
from operator_cases import ARITHMETIC  # noqa: E402
from random_graphs import draw_network  # noqa: E402
from tensor_graphs import draw_tensor_graph  # noqa: E402

FOLDER = Path(sys.argv[1])
MOST_BYTES = 1 << 15
TESTS = """
    circle_operators control_flow conventions extreme_models layer_conventions layers onnx_fused onnx_import
    onnx_open_sizes onnx_operators onnx_quantized operators passes passes_options passes_patterns
    tensor_operators tensorflow tensorflow_operators
"""
SAVED_MODEL_FILES = ("saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001")
OTHER_CONFIGS = (
    "[partition]\nbackends=cpu,npu\ndefault=cpu\ncomply=opcode\n[OPCODE]\nADD=npu\n",
    '{"source": {"file": "a", "inputs": ["x"], "outputs": ["y"]},'
    ' "parts": [{"file": "b", "inputs": [], "outputs": []}]}',
    "from onelib import argumentparse\ndef command_schema():\n  parser = argumentparse.ArgumentParser()\n"
    '  parser.add_argument("npu", action=argumentparse.DriverName)\n'
    '  parser.add_argument("-o", "--out", action=argumentparse.NormalOption, dtype=bool)\n  return parser\n',
)


def save(content, *targets):
    for target in targets if len(content) <= MOST_BYTES else ():
        (FOLDER / target).mkdir(parents=True, exist_ok=True)
        (FOLDER / target / hashlib.sha1(content).hexdigest()).write_bytes(content)


def intercept(owner, name, *targets, encode=bytes):
    """Keeps each model that the function makes, and skips the rest of the test that asked for it."""
    finish = getattr(owner, name)

    def keep(*arguments, **options):
        model = finish(*arguments, **options)
        save(encode(model), *targets)
        test = os.environ.get("PYTEST_CURRENT_TEST", "")
        # The graph of a SavedModel is finished before its folder is.
        if test and not (owner is graph_defs.Graph and re.search("saved_model|variable|checkpoint", test)):
            pytest.skip("recorded")
        return model

    setattr(owner, name, keep)


def encode_folder(contents):
    return b"".join(graph_defs.field(number, content) for number, content in enumerate(contents, 100))


def encode_saved_model(folder):
    return encode_folder((folder / name).read_bytes() for name in SAVED_MODEL_FILES if (folder / name).exists())


def save_models():
    intercept(Net, "finish", "flat", "run")
    intercept(OnnxNet, "model", "onnx", encode=lambda model: model.SerializeToString())
    intercept(graph_defs.Graph, "finish", "tensorflow")
    intercept(graph_defs, "write_saved_model", "tensorflow", encode=encode_saved_model)
    files = [str(path) for name in TESTS.split() for path in ROOT.glob(f"tests/python/*/test_{name}.py")]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main([*files, "-q", "-p", "no:cacheprovider", "-k", "not written and not zoo and not deep"])
    assert status == 0, output.getvalue()
    for seed in range(20):
        draw_network(seed)
        LayoutDraw(np.random.default_rng(seed)).network(seed % 2)
        for dtype in ARITHMETIC:
            draw_tensor_graph(seed, dtype)
    for key, values in np.load(ROOT / "tests/python/importers/tensorflow.npz").items():
        if key.endswith("/graph"):
            save(values.tobytes(), "tensorflow")
    for path in (ROOT.parent / "shared/models").glob("*/*"):
        if path.suffix in (".tflite", ".circle"):
            save(path.read_bytes(), "flat", "run")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in collect_testcases(None):
            if "expanded" not in case.name:
                save(case.model.SerializeToString(), "onnx")


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def write_hdf5(file, array, is_raw=False, **options):
    with h5py.File(file, "w") as table:
        for sample in range(2):
            table.create_dataset(f"value/{sample}/0", data=array, **options)
        if is_raw:
            table["value"].attrs["rawData"] = 1


def save_samples():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 4, 4, 3), np.uint8)
    for array in (pixels, pixels.astype(">f4"), np.asfortranarray(pixels, np.float16), pixels[0].astype(np.int64)):
        for write in (np.save, np.savez, np.savez_compressed):
            save(written(write, array), "samples")
    for options in ({}, {"compression": "gzip"}, {"is_raw": True}):
        save(written(write_hdf5, pixels[:1].astype(np.float32), **options), "samples")
    image = Image.fromarray(pixels[0]).resize((9, 6))
    for mode, kind in [("RGB", "PNG"), ("P", "PNG"), ("LA", "PNG"), ("RGB", "JPEG"), ("RGB", "BMP"), ("P", "BMP")]:
        save(written(image.convert(mode).save, kind), "samples")
    for kind, options in [("GIF", {}), ("PPM", {}), ("WEBP", {}), ("TIFF", {}), ("JPEG", {"progressive": True})]:
        save(written(image.save, kind, **options), "samples")
    save(b"one.bin\r\n\r\n images/a.png \narrays/a.npy\n", "samples")
    save(b"'one.bin'\n\"images/a.png\"\n", "samples")
    save(b"id name\n1: 'a',\n3 b c\n2,d\n", "samples")
    save(b"1.0e+00\r\nb\n\n", "samples")
    save(written(np.save, np.eye(2, dtype=bool)), "samples")
    with wave.open(recording := io.BytesIO(), "wb") as sound:
        sound.setparams((2, 2, 16000, 0, "NONE", ""))
        sound.writeframes(pixels.tobytes())
    save(recording.getvalue(), "samples")


def save_configs():
    """The manual's examples, and one with each key that it names."""
    manual = "".join(path.read_text() for path in sorted((ROOT / "docs").glob("*.md")))
    for example in re.findall(r"```(?:ini|json)\n(.*?)```", manual, re.DOTALL):
        save(example.encode(), "config")
    for text in OTHER_CONFIGS:
        save(text.encode(), "config")
    for path in ROOT.glob("tests/surface/stored/*/build.cfg"):
        save(path.read_bytes(), "config")
    keys = set(re.findall(r"`([a-z]+_[a-z_]+)`", (ROOT / "docs/configs.md").read_text()))
    for key, stage, value in itertools.product(keys, ("import-onnx", "quantize"), ("True", "1,2")):
        section = f"[one-{stage}]\ninput_path=model.onnx\noutput_path=out.circle\n{key}={value}\n"
        save(f"[onecc]\none-{stage}=True\n{section}".encode(), "config")


def save_packages():
    chain = test_packages.entries_of([test_packages.echo()] * 2, **test_packages.CHAIN)
    for entries in (test_packages.wired(), chain, test_packages.entries_of([test_packages.first_model()])):
        save(encode_folder(entries.values()), "package")
        for folder, compression in (("", zipfile.ZIP_STORED), ("inner/", zipfile.ZIP_DEFLATED)):
            with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
                for name, content in entries.items():
                    archive.writestr(zipfile.ZipInfo(folder + name), content, compression)
            save(file.getvalue(), "package")


def save_metadata():
    net = Net()
    model = net.finish(net.op("RELU", [net.input([1, 1, 1, 3])]))
    with tempfile.TemporaryDirectory() as scratch:
        labels, told = Path(scratch, "labels.txt"), Path(scratch, "told.tflite")
        labels.write_text("a\nb\nc\n")
        hone.convert(model, told, mean=[1, 2, 3], std=4, labels=labels)
        content = told.read_bytes()
    save(content, "flat")
    save(content[content.index(b"PK\3\4") :], "metadata")
    for tables in map(parse, [content, *map(Path.read_bytes, ROOT.parent.glob("shared/models/tflite/mobilenet*"))]):
        for entry in tables.metadata or []:
            if entry.name == b"TFLITE_METADATA":
                save(bytes(tables.buffers[entry.buffer].data), "metadata")


def save_language_models():
    """The folder beside the seeds is the one whose files the fuzzer replaces in turn."""
    small = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
    small |= {"vocab_size": 8, "num_hidden_layers": 1, "head_dim": 16}
    folder = FOLDER.parent / "sound_folder"
    shutil.rmtree(folder, ignore_errors=True)
    decoders.write_folder(folder, decoders.FAMILIES["llama"] | small, np.float16, tokenizer="llama2")
    for path in folder.iterdir():
        save(path.read_bytes(), "language")
    for style in ("smollm", "qwen", "mistral"):
        save(token_files.trained(style).encode(), "language")
    with tempfile.TemporaryDirectory() as scratch:
        source, written = Path(scratch, "model.gguf"), Path(scratch, "model.tflite")
        for config in decoders.FAMILIES.values():
            save(json.dumps(config | small).encode(), "language")
            add_keys = partial(token_files.add_gguf_keys, "qwen", "qwen2")
            save(decoders.write_gguf(source, config | small, "Q4_0", add_keys=add_keys).read_bytes(), "language")
        hone.quantize(source, written, weights="int4", check=False)
        save(written.read_bytes(), "language", "flat", "run")
        model = parse(written.read_bytes())
        save(bytes(model.buffers[next(m.buffer for m in model.metadata if b"tokenizer" in m.name)].data), "language")


def save_packed_weights():
    with tempfile.TemporaryDirectory() as scratch:
        hone.Interpreter(ROOT / "examples/shapes/shapes.tflite", cache_folder=scratch).allocate_tensors()
        save(next(Path(scratch).iterdir()).read_bytes(), "weights")


save_models()
save_packed_weights()
save_language_models()
save_metadata()
save_packages()
save_samples()
save_configs()
