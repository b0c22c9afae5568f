"""ONNX Runtime's interface, so that a script can `import ocellus as onnxruntime`."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ._model import Model
from ._session import Inputs, Session, list_devices
from ._types import Array, Error, Path, Precision, TensorInfo

_PROVIDER = "OcellusExecutionProvider"


class _Ignored:
    """As in ONNX Runtime, the constructor takes nothing: `precision=` must not vanish here."""

    def __setattr__(self, name: str, value: object) -> None:
        # Declared so that type checkers let a script set anything.
        super().__setattr__(name, value)


class SessionOptions(_Ignored):
    """Takes any setting, and ignores it. Ocellus's own options are the session's keywords."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        setattr(self, key, value)


class RunOptions(_Ignored):
    """Takes any setting, and ignores it."""


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    """The kind that a session takes by default: "GPU" or "CPU"."""
    return "GPU" if any(device.kind == "gpu" for device in list_devices()) else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Ignored: Ocellus logs only if OCELLUS_LOG is set."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


def _describe(info: TensorInfo) -> NodeArg:
    element = {"float32": "float", "float64": "double"}.get(info.dtype.name, info.dtype.name)
    return NodeArg(info.name, f"tensor({element})", info.shape or [])


class InferenceSession:
    """The options and the providers are ignored: it runs on the best device, or on `device`."""

    def __init__(
        self,
        path_or_bytes: Model | Path | bytes,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: str | int = "",
        precision: Precision = "fp32",
        cache_dir: Path | None = None,
    ) -> None:
        self._open = partial(Session, device=device, precision=precision, cache_dir=cache_dir)
        self._session = self._open(path_or_bytes)
        self._inputs = {each.name for each in self._session.model.inputs}
        self._overriding: dict[frozenset[str], Session] = {}
        self._outputs = [each.name for each in self._session.model.outputs]

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(each) for each in self._session.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(each) for each in self._session.model.outputs]

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Inputs, run_options: object = None
    ) -> list[Array]:
        """Without names, all the outputs."""
        for name in output_names or ():
            if name not in self._outputs:
                raise Error(f"the model has no output '{name}'; it has {self._outputs}")
        outputs = self._session_for(input_feed).run(input_feed)
        return [outputs[name] for name in output_names or self._outputs]

    def _session_for(self, inputs: Inputs) -> Session:
        """A run may give other values for initialisers, which needs a plan of its own."""
        names = frozenset(inputs) - self._inputs if isinstance(inputs, Mapping) else frozenset()
        if names and names not in self._overriding:
            try:
                model = self._session.model.with_inputs(sorted(names))
            except Error:
                return self._session  # Its run names the input that it lacks.
            self._overriding[names] = self._open(model)
        return self._overriding.get(names, self._session)
