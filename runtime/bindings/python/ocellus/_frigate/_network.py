"""A model that Frigate has sent, and its session."""

import logging
from collections.abc import Mapping

import numpy as np

from .._model import Model
from .._session import Session
from .._session_options import OptionValue
from .._types import Array, Error
from ._protocol import ROWS, FrameForm

logger = logging.getLogger("ocellus")

# Frigate sends a model frames of one form. The rest is for a change of its configuration.
_MOST_FORMS = 2


class _Pipeline:
    """From frames of one form to Frigate's rows."""

    def __init__(self, network: Model, form: FrameForm, options: Mapping[str, OptionValue]) -> None:
        own = network.inputs[0] if network.inputs else None
        if own is None or own.shape is None or len(own.shape) != 4:
            raise Error("the model's first input is no image")
        comes_planar, is_planar = form.shape[1] == 3, own.shape[1] == 3
        size = form.shape[2:] if comes_planar else form.shape[1:3]
        own_size = own.shape[2:] if is_planar else own.shape[1:3]
        if any(isinstance(a, int) and a != b for a, b in zip(own_size, size, strict=True)):
            raise Error(
                f"the model takes {own_size[1]}x{own_size[0]}, but the frames are "
                f"{size[1]}x{size[0]}: set Frigate's width and height"
            )
        if form.dtype == "float32" and own.dtype.kind != "f":
            raise Error(f"the model takes {own.dtype}: set Frigate's input_dtype to int")
        is_scaled_here = form.dtype == "uint8" and own.dtype != np.uint8
        fixed = network.with_shapes({own.name: (1, 3, *size) if is_planar else (1, *size, 3)})
        model = Model(fixed._native.with_frigate_decoding(form.model_type, ROWS, is_scaled_here))
        self._input = model.inputs[0]
        if is_scaled_here:
            model, is_planar = model.with_shapes({self._input.name: (1, *size, 3)}), False
        self._axes = [(0, 2, 3, 1), (0, 1, 2, 3), (0, 3, 1, 2)][1 + is_planar - comes_planar]
        self.session = Session(model, **options)

    def detect(self, image: Array) -> Array:
        fitted = image.transpose(self._axes).astype(self._input.dtype, copy=False)
        boxes, scores, classes = self.session.run({self._input.name: fitted}).values()
        rows = np.zeros((ROWS, 6), "<f4")
        found = rows[: len(boxes)]
        found[:, 0], found[:, 1] = classes, scores
        # Unlike clip, these let no NaN through, which Frigate would fail to make a pixel of.
        found[:, 2:] = np.fmin(np.fmax(boxes, 0), 1)
        return rows


class Network:
    """One thread at a time may detect."""

    def __init__(self, contents: bytes, digest: str, options: Mapping[str, OptionValue]) -> None:
        # Bytes have no folder, so a model cannot name a file for Ocellus to read.
        self._model = Model.from_bytes(contents)
        self.digest = digest
        self._options = options
        self._pipelines: dict[FrameForm, _Pipeline | str] = {}
        self._is_on_device = False

    def detect(self, form: FrameForm, image: Array) -> Array:
        if form not in self._pipelines:
            self._add_pipeline(form)
        pipeline = self._pipelines[form]
        if isinstance(pipeline, str):
            raise Error(pipeline)
        try:
            rows = pipeline.detect(image)
        except Error as error:
            if error.code == "device":
                # A lost device needs a new session.
                del self._pipelines[form]
            raise
        if not self._is_on_device and (counters := pipeline.session.counters).device_runs > 0:
            self._is_on_device = True
            name = pipeline.session.device.name
            logger.info("%s answers now, after %d frames on the host", name, counters.host_runs)
        return rows

    def _add_pipeline(self, form: FrameForm) -> None:
        pipeline: _Pipeline | str
        try:
            pipeline = _Pipeline(self._model, form, self._options)
        except Error as error:
            if error.code in ("device", "io"):
                raise
            # It is kept, since Frigate goes on sending such frames.
            pipeline = f"as a model of the type {form.model_type}: {error}"
        if len(self._pipelines) == _MOST_FORMS:
            # Wrong frames from one client must not cost another its session.
            by_worth = sorted(
                self._pipelines, key=lambda f: not isinstance(self._pipelines[f], str)
            )
            del self._pipelines[by_worth[0]]
        self._pipelines[form] = pipeline
        self._is_on_device = False
