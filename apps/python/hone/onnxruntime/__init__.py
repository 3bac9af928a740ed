"""ONNX Runtime's Python interface, on Hone: `import hone.onnxruntime as onnxruntime`."""

import sys
from types import ModuleType

from hone.onnxruntime import errors
from hone.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from hone.onnxruntime.session import PROVIDER, InferenceSession, ModelMetadata, NodeArg
from hone.onnxruntime.values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "install",
]
# Of the interface, which programs compare with the least that they need.
__version__ = "1.32.0"


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def _ignore(*_arguments: object, **_keywords: object) -> None:
    """Hone logs nothing, sends nothing, and needs no libraries of a GPU."""


get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = _ignore
set_default_logger_severity = set_default_logger_verbosity = _ignore


def install() -> None:
    """Makes `import onnxruntime` give this module from now on. Call it before importing the packages that use it."""
    this = sys.modules[__name__]
    if sys.modules.setdefault("onnxruntime", this) is not this:
        raise RuntimeError("onnxruntime has been imported already, and packages may hold it: call install() earlier")
    # Programs take exceptions and classes from its inner modules too.
    parts = {name: getattr(this, name) for name in __all__} | {error.__name__: error for error in errors.ALL}
    package = sys.modules["onnxruntime.capi"] = vars(this)["capi"] = ModuleType("onnxruntime.capi")
    package.__path__ = []
    for name in ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection"):
        inner = sys.modules[f"onnxruntime.capi.{name}"] = vars(package)[name] = ModuleType(f"onnxruntime.capi.{name}")
        vars(inner).update(parts)
