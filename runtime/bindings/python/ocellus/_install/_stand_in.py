"""Modules under ONNX Runtime's names, with Ocellus's own InferenceSession."""

import importlib.machinery
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _onnxruntime
from .._onnxruntime._errors import CLASSES
from .._onnxruntime._functions import PROVIDER
from ._report import name_of

# The release whose interface the modules follow.
VERSION = "1.23.0"
_MODULES = [
    "onnxruntime",
    "onnxruntime.capi",
    "onnxruntime.capi._pybind_state",
    "onnxruntime.capi.onnxruntime_inference_collection",
    "onnxruntime.capi.onnxruntime_pybind11_state",
]


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        text = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {VERSION}\n"
        return text if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parent / path


class _Finder(importlib.metadata.DistributionFinder):
    """Answers the checks of the version that go by a package's metadata."""

    def find_spec(self, *_: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> list[importlib.metadata.Distribution]:
        return [_Distribution()] if getattr(context, "name", None) in (None, "onnxruntime") else []


def _providers() -> list[str]:
    """Programs look for the CPU's provider, which ONNX Runtime always has."""
    return [PROVIDER, "CPUExecutionProvider"]


def take_place(options: Mapping[str, str]) -> None:
    class InferenceSession(_onnxruntime.InferenceSession):
        def __init__(self, path_or_bytes: Any, *arguments: Any, **keywords: Any) -> None:
            super().__init__(path_or_bytes, *arguments, **{**options, **keywords})
            line = f"ocellus: {name_of(path_or_bytes)} runs on {self._session.device.name}"
            print(line, file=sys.stderr)

        def get_providers(self) -> list[str]:
            return _providers()

    names = {name: getattr(_onnxruntime, name) for name in _onnxruntime.__all__} | CLASSES
    names |= {
        "InferenceSession": InferenceSession,
        "__version__": VERSION,
        "get_all_providers": _providers,
        "get_available_providers": _providers,
        "get_version_string": lambda: VERSION,
    }
    for name in _MODULES:
        spec = importlib.machinery.ModuleSpec(name, None, origin=__file__, is_package=True)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        vars(module).update(names, __file__=__file__)
        if parent := name.rpartition(".")[0]:
            setattr(sys.modules[parent], name.rpartition(".")[2], module)
    # `from onnxruntime import *` must not hide the built-in NotImplemented.
    vars(sys.modules["onnxruntime"])["__all__"] = _onnxruntime.__all__
    sys.meta_path.insert(0, _Finder())
