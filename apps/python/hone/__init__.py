"""Runs TFLite and Circle models on Hone's kernels."""

from hone import _native
from hone.interpreter import Interpreter

__all__ = ["Interpreter", "__version__"]
__version__: str = _native.version
