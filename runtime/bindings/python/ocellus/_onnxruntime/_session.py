"""ONNX Runtime's InferenceSession."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from .._arrays import check_names
from .._model import Model
from .._session import Session
from .._session_options import OPTIONS, OptionValue, to_texts
from .._types import Array, Error, Path, TensorInfo, to_info
from ._binding import IOBinding, OrtValue, onnx_name
from ._errors import translated
from ._functions import PROVIDER, settings
from ._options import RunOptions, SessionOptions

Feed = Mapping[str, ArrayLike | OrtValue]


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str] = field(default_factory=dict)
    version: int = 2**63 - 1
    producer_name: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""


def _describe(info: TensorInfo) -> NodeArg:
    return NodeArg(info.name, onnx_name(info.dtype), info.shape or [])


def options_for_provider(providers: Any, provider_options: Any) -> dict[str, Any]:
    """What the caller has given for Ocellus's provider, in either of ONNX Runtime's two ways."""
    for position, provider in enumerate(providers if isinstance(providers, Sequence) else ()):
        if isinstance(provider, tuple | list) and provider[0] == PROVIDER:
            return dict(provider[1])
        if provider == PROVIDER and provider_options:
            return dict(provider_options[position])
    return {}


def _load(source: Model | Path | bytes, options: SessionOptions) -> Model:
    if isinstance(source, bytes | bytearray | memoryview):
        source = Model.from_bytes(source)
    model = source if isinstance(source, Model) else Model.load(source)
    sizes = options._sizes_by_name, options._sizes_by_denotation
    return Model(model._native.with_dimensions(*sizes)) if any(sizes) else model


def _check_not_terminated(run_options: object) -> None:
    if getattr(run_options, "terminate", False):
        raise Error("the run was stopped: its options have the terminate flag set", "device")


class InferenceSession:
    """It runs on the best device, or on `device`, whatever providers it is asked for."""

    def __init__(
        self,
        path_or_bytes: Model | Path | bytes,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        **keywords: Any,
    ) -> None:
        """Keywords are a Session's options. Others are ignored, as ONNX Runtime ignores them."""
        options = sess_options if isinstance(sess_options, SessionOptions) else SessionOptions()
        if options.optimized_model_filepath:
            message = f"Ocellus does not write {options.optimized_model_filepath}"
            warnings.warn(message, stacklevel=2)
        self._options = options
        self._own: dict[str, OptionValue] = {
            key: keywords[key] for key in keywords.keys() & OPTIONS.keys()
        }
        with translated():
            self._own |= options_for_provider(providers, provider_options)
            self._seed = settings.seed
            self._session = self._open(_load(path_or_bytes, options))
        # As with the provider, the limit does not slow the copies that feed a GPU.
        is_on_cpu = self._session.device.kind == "cpu"
        self._threads = int(getattr(sess_options, "intra_op_num_threads", 0)) if is_on_cpu else 0
        self._initialisers = dict(options._initialisers)
        self._inputs = {each.name for each in self._session.model.inputs}
        self._overriding: dict[frozenset[str], Session] = {}
        self._outputs = [each.name for each in self._session.model.outputs]

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(each) for each in self._session.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(each) for each in self._session.model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_describe(to_info(each)) for each in self._session.model._native.notes()[3]]

    def get_modelmeta(self) -> ModelMetadata:
        fields, entries, version, _ = self._session.model._native.notes()
        return ModelMetadata(
            entries, ModelMetadata.version if version is None else version, **fields
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        own = to_texts(self._own)
        return {name: own if name == PROVIDER else {} for name in self.get_providers()}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """The session stays on its device."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    def end_profiling(self) -> str:
        """No file is written, so there is no name. Session.profile has the times."""
        return ""

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: object = None
    ) -> list[Array]:
        """Without names, all the outputs."""
        with translated():
            options = run_options if isinstance(run_options, RunOptions) else RunOptions()
            _check_not_terminated(run_options)
            for name in output_names or ():
                if name not in self._outputs:
                    raise Error(f"the model has no output '{name}'; it has {self._outputs}")
            check_names(input_feed, self._inputs)
            inputs: dict[str, ArrayLike] = dict(self._initialisers)
            for name, value in input_feed.items():
                inputs[name] = value.numpy() if isinstance(value, OrtValue) else value
            session = self._session_for(frozenset(inputs) - self._inputs)
            outputs = session._run_within(inputs, self._threads, options._stop)
            _check_not_terminated(run_options)
        return [outputs[name] for name in output_names or self._outputs]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Feed,
        run_options: object = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: object = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`, with "" for no error."""

        def work() -> None:
            try:
                outputs, failure = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        with translated():
            if not iobinding._destinations:
                raise Error("no output is bound")
            names = list(iobinding._destinations)
            iobinding._deliver(self.run(names, iobinding._inputs, run_options))

    def _open(self, model: Model) -> Session:
        return Session(model, **{"seed": self._seed, **self._own})

    def _session_for(self, initialisers: frozenset[str]) -> Session:
        """A run may give other values for initialisers, which needs a plan of its own."""
        if initialisers and initialisers not in self._overriding:
            try:
                model = self._session.model.with_inputs(sorted(initialisers))
            except Error:
                return self._session  # Its run names the input that it lacks.
            self._overriding[initialisers] = self._open(model)
        return self._overriding.get(initialisers, self._session)
