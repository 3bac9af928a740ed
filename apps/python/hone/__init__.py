"""Compiles ONNX, TensorFlow, TFLite, Circle and language models, and runs them on Hone's kernels."""

from hone import _native, onnx_backend
from hone.compiler import convert, quantize
from hone.delegate import delegate_path
from hone.interpreter import Interpreter
from hone.language_model import LanguageModel

__all__ = ["Interpreter", "LanguageModel", "__version__", "convert", "delegate_path", "onnx_backend", "quantize"]
__version__: str = _native.version
