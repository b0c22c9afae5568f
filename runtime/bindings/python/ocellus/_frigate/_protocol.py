"""Frigate's messages: a JSON header, and after it any bytes."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, Error

ROWS = 20
"""Of a frame's reply. Each is f32 class, score, y0, x0, y1, x1."""
_ROWS_BYTES = ROWS * 6 * 4
_MOST_HEADER_BYTES = 4096
_MOST_SIDE = 4096


@dataclass(frozen=True)
class FrameForm:
    """All that Frigate says of its model, other than the file."""

    model_type: str
    dtype: str
    shape: tuple[int, ...]

    @staticmethod
    def of(header: dict[str, Any]) -> "FrameForm":
        model_type, dtype, shape = (header.get(key) for key in ("model_type", "dtype", "shape"))
        if not isinstance(model_type, str) or not model_type.isidentifier():
            raise Error("the header must have model_request, model_data or a model_type")
        if dtype not in ("uint8", "float32"):
            raise Error(f"the dtype must be uint8 or float32, not {dtype!r}")
        if not (
            isinstance(shape, list)
            and len(shape) == 4
            and all(type(extent) is int and 0 < extent <= _MOST_SIDE for extent in shape)
            and shape[0] == 1
            and 3 in (shape[1], shape[3])
        ):
            raise Error(
                f"the shape must be [1, H, W, 3] or [1, 3, H, W], with sides of at most "
                f"{_MOST_SIDE}, not {shape!r}"
            )
        return FrameForm(model_type, dtype, tuple(shape))


@dataclass(frozen=True)
class ModelQuestion:
    pass


@dataclass(frozen=True)
class ModelFile:
    name: str
    """For the log alone."""
    contents: memoryview


@dataclass(frozen=True)
class FrameRequest:
    form: FrameForm
    image: Array


def read_header(text: bytes | memoryview) -> dict[str, Any]:
    if len(text) > _MOST_HEADER_BYTES:
        raise Error(f"the header has {len(text)} bytes, past the limit of {_MOST_HEADER_BYTES}")
    try:
        header = json.loads(bytes(text))
    except (ValueError, RecursionError) as error:
        raise Error(f"the header is not JSON: {error}") from error
    if not isinstance(header, dict):
        raise Error("the header is not a JSON object")
    return header


def read_request(
    parts: Sequence[memoryview], most_model_bytes: int
) -> ModelQuestion | ModelFile | FrameRequest:
    header = read_header(parts[0] if parts else b"")
    if header.get("model_request"):
        return ModelQuestion()
    if len(parts) != 2:
        raise Error(f"a model or a frame comes in 2 parts, not in {len(parts)}")
    body = parts[1]
    if header.get("model_data"):
        if len(body) > most_model_bytes:
            raise Error(
                f"the model has {len(body)} bytes, past the {most_model_bytes} of --model-limit"
            )
        return ModelFile(str(header.get("model_name")), body)
    form = FrameForm.of(header)
    if len(body) != (size := math.prod(form.shape) * np.dtype(form.dtype).itemsize):
        raise Error(f"{form.dtype} {list(form.shape)} is {size} bytes, but {len(body)} came")
    return FrameRequest(form, np.frombuffer(body, form.dtype).reshape(form.shape))


SEND_THE_FILE = json.dumps({"model_available": False, "model_loaded": False}).encode()
"""The answer to every ModelQuestion: a name does not show whether the file has been replaced."""
MODEL_IS_LOADED = json.dumps({"model_saved": True, "model_loaded": True}).encode()


def refusal(reason: str) -> bytes:
    """Frigate logs a warning for it, whatever it had asked."""
    text = json.dumps({"error": reason, "model_saved": False, "model_loaded": False}).encode()
    # At that length Frigate would read it as boxes.
    return text + b" " if len(text) == _ROWS_BYTES else text
