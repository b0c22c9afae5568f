"""Gives each of ONNX Runtime's own sessions the execution provider."""

import functools
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._onnxruntime._functions import PROVIDER
from .._onnxruntime._session import options_for_provider
from .._types import Error
from ._interrupts import interruptible, share_interrupts
from ._report import name_of
from ._shutdown import ShutdownGate

_FILE = "ocellus_onnxruntime.dll" if sys.platform == "win32" else "libocellus_onnxruntime.so"
LIBRARY = Path(__file__).parents[1] / _FILE


def provider_path() -> str:
    """The library for ONNX Runtime's register_execution_provider_library."""
    if not LIBRARY.exists():
        message = "this Ocellus was built without ONNX Runtime's headers, so it has no provider"
        raise Error(message, "unsupported")
    return str(LIBRARY)


def takes_plugins(runtime: Any) -> bool:
    version = getattr(runtime, "__version__", "0.0")
    return tuple(map(int, version.split(".")[:2])) >= (1, 23)


def add_to_sessions(runtime: Any, options: Mapping[str, str]) -> None:
    """The class is changed in place, since a program may have imported it already."""
    if all(device.ep_name != PROVIDER for device in runtime.get_ep_devices()):
        runtime.register_execution_provider_library(PROVIDER, provider_path())
    share_interrupts(provider_path())
    sessions = runtime.InferenceSession
    create = interruptible(sessions.__init__)
    configured: weakref.WeakSet[object] = weakref.WeakSet()

    def add_to_options(sess_options: Any, own: dict[str, str]) -> object:
        """Before 1.25 a plugin cannot be named among the providers."""
        sess_options = sess_options or runtime.SessionOptions()
        if sess_options not in configured:
            devices = [each for each in runtime.get_ep_devices() if each.ep_name == PROVIDER]
            sess_options.add_provider_for_devices(devices, {})
            configured.add(sess_options)
        for key, value in own.items():
            sess_options.add_session_config_entry(f"ep.{PROVIDER.lower()}.{key}", str(value))
        return sess_options

    @functools.wraps(create)
    def create_on_ocellus(
        self: Any,
        path_or_bytes: object,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        **keywords: object,
    ) -> None:
        if saved := getattr(sess_options, "optimized_model_filepath", ""):
            # ONNX Runtime cannot write a model whose nodes a provider has compiled.
            line = f"ocellus: {name_of(path_or_bytes)} runs on ONNX Runtime alone, to write {saved}"
            print(line, file=sys.stderr)
            create(self, path_or_bytes, sess_options, providers, provider_options, **keywords)
            return
        own = {**options, "report": name_of(path_or_bytes)}
        own |= options_for_provider(providers, provider_options)
        if PROVIDER in runtime.get_available_providers():
            chosen = [(PROVIDER, own), "CPUExecutionProvider"]
        else:
            chosen, sess_options = None, add_to_options(sess_options, own)
        # ONNX Runtime would answer a missing device by running everything on its CPU.
        keywords["enable_fallback"] = 0
        create(self, path_or_bytes, sess_options, chosen, **keywords)

    def stay_on_ocellus(
        self: Any, providers: object = None, provider_options: object = None
    ) -> None:
        """Does nothing, as the session would leave Ocellus."""

    gate = ShutdownGate()
    sessions.__init__, sessions.set_providers = gate.guard(create_on_ocellus), stay_on_ocellus
    for name in ("run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector"):
        setattr(sessions, name, gate.guard(interruptible(getattr(sessions, name))))
