"""Runs neural networks, and the camera work around them, on any OpenCL device."""

from . import _native
from ._builder import GraphBuilder, GraphValue, LoopStep
from ._coco import CocoWriter
from ._frames import Frame, Source, VideoWriter
from ._install import install, provider_path
from ._log import set_log_sink
from ._model import Model, list_signatures
from ._onnxruntime import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    InferenceSession,
    IOBinding,
    ModelMetadata,
    NodeArg,
    OrtValue,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from ._operators import CustomOperator, UnknownNode
from ._predictor import Detector, Predictor, Tracker
from ._quantise import BoxChanges, ChannelError, Quantised, QuantisedLayer, quantise
from ._result import Category, ClassArea, LineCount, Result, ZoneCount
from ._session import PendingOutputs, Session, list_devices
from ._types import (
    DeviceInfo,
    Difference,
    Error,
    KernelInfo,
    Plan,
    Profile,
    SessionCounters,
    TensorInfo,
    Timings,
    TuneResult,
)

__version__ = _native.version
__all__ = [
    "BoxChanges",
    "ChannelError",
    "CocoWriter",
    "Category",
    "ClassArea",
    "CustomOperator",
    "Detector",
    "Frame",
    "GraphBuilder",
    "GraphValue",
    "LineCount",
    "LoopStep",
    "Predictor",
    "Result",
    "Source",
    "Tracker",
    "VideoWriter",
    "ZoneCount",
    "DeviceInfo",
    "Difference",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "KernelInfo",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "PendingOutputs",
    "Plan",
    "Profile",
    "Quantised",
    "QuantisedLayer",
    "RunOptions",
    "Session",
    "SessionCounters",
    "SessionOptions",
    "TensorInfo",
    "Timings",
    "TuneResult",
    "UnknownNode",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "install",
    "list_devices",
    "list_signatures",
    "preload_dlls",
    "provider_path",
    "quantise",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_log_sink",
    "set_seed",
]
