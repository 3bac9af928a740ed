"""Compiles ONNX, TensorFlow, TFLite and Circle models, and runs them on Hone's kernels."""

from hone import _native, onnx_backend
from hone.compiler import convert, quantize
from hone.delegate import delegate_path
from hone.interpreter import Interpreter

__all__ = ["Interpreter", "__version__", "convert", "delegate_path", "onnx_backend", "quantize"]
__version__: str = _native.version
