"""Makes `import onnxruntime` run on Ocellus."""

import functools
import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path

from .._session_options import OptionValue, to_native, to_texts
from . import _provider, _stand_in
from ._provider import provider_path

__all__ = ["install", "provider_path"]

# A process that multiprocessing starts gets its parent's sys.path, and finds an onnxruntime here.
_FOR_WORKERS = str(Path(__file__).with_name("workers"))
_VARIABLE = "OCELLUS_INSTALL"
_options: dict[str, str] = {}


def install(**options: OptionValue) -> None:
    """From now on ONNX Runtime's sessions run on Ocellus, whatever providers they ask for.

    Where ONNX Runtime 1.23 or later is installed they get Ocellus's execution provider. Elsewhere
    `import onnxruntime` gives Ocellus's own InferenceSession. Each session says on standard error
    where it runs. The keywords are a Session's options, and a second call replaces them.
    """
    to_native(options)  # A mistake is reported here, and not by the first session.
    _options.clear()
    _options.update(to_texts(options))
    os.environ[_VARIABLE] = json.dumps(_options)
    _redirect_once()


@functools.cache
def _redirect_once() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _FOR_WORKERS]
    is_present = _provider.LIBRARY.exists() and importlib.util.find_spec("onnxruntime")
    runtime = importlib.import_module("onnxruntime") if is_present else None
    if runtime is not None and _provider.takes_plugins(runtime):
        _provider.add_to_sessions(runtime, _options)
    else:
        _stand_in.take_place(_options)
    sys.path.insert(0, _FOR_WORKERS)


def install_as_in_parent() -> None:
    install(**json.loads(os.environ.get(_VARIABLE, "{}")))
