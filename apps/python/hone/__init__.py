"""Compiles ONNX, TensorFlow, TFLite, Circle and language models, and runs them on Hone's kernels."""

from hone import _native, onnx_backend, onnxruntime
from hone.compiler import bench, codegen, compare, convert, evaluate, inspect, pack, quantize
from hone.interpreter import Interpreter
from hone.language_model import LanguageModel
from hone.libraries import cmake_prefix_path, delegate_path, tflite_c_path

__all__ = [
    "Interpreter",
    "LanguageModel",
    "__version__",
    "bench",
    "cmake_prefix_path",
    "codegen",
    "compare",
    "convert",
    "delegate_path",
    "evaluate",
    "inspect",
    "onnx_backend",
    "onnxruntime",
    "pack",
    "quantize",
    "tflite_c_path",
]
__version__: str = _native.version
