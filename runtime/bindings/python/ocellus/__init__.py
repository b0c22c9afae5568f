"""Runs neural networks, and the camera work around them, on any OpenCL device."""

from . import _native
from ._model import Model, list_signatures
from ._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._quantise import Quantised, QuantisedLayer, quantise
from ._session import PendingOutputs, Session, list_devices
from ._types import DeviceInfo, Error, SessionCounters, TensorInfo, Timings, TuneResult

__version__ = _native.version
__all__ = [
    "DeviceInfo",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "NodeArg",
    "PendingOutputs",
    "Quantised",
    "QuantisedLayer",
    "RunOptions",
    "Session",
    "SessionCounters",
    "SessionOptions",
    "TensorInfo",
    "Timings",
    "TuneResult",
    "get_available_providers",
    "get_device",
    "list_devices",
    "list_signatures",
    "quantise",
    "set_default_logger_severity",
]
