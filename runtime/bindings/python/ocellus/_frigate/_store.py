"""What a detector keeps for its next start: one model, and the form of its frames."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from .._types import Error
from ._protocol import FrameForm, read_header

logger = logging.getLogger("ocellus")


@contextlib.contextmanager
def _or_warn() -> Iterator[None]:
    """The detector works without its store: Frigate then sends the model again."""
    try:
        yield
    except (OSError, Error) as error:
        logger.warning("the model is not kept between starts: %s", error)


def _replace(path: Path, contents: bytes | memoryview) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    try:
        with draft.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Store:
    """Its files are named for the endpoint, so that several detectors may share a folder."""

    def __init__(self, folder: Path, endpoint: str) -> None:
        stem = hashlib.sha256(os.fsencode(endpoint)).hexdigest()[:16]
        self._model = folder / f"{stem}.model"
        self._form = folder / f"{stem}.json"

    def model(self) -> bytes | None:
        with _or_warn(), contextlib.suppress(FileNotFoundError):
            return self._model.read_bytes()
        return None

    def take_form(self) -> FrameForm | None:
        """It is removed, so that a frame which ends the process is not tried at every start."""
        with _or_warn(), contextlib.suppress(FileNotFoundError):
            text = self._form.read_bytes()
            self._form.unlink()
            return FrameForm.of(read_header(text))
        return None

    def keep_model(self, contents: memoryview | None) -> None:
        with _or_warn():
            # First, so that a full disk leaves no earlier model to be served.
            self._model.unlink(missing_ok=True)
            self._form.unlink(missing_ok=True)
            if contents is not None:
                _replace(self._model, contents)

    def keep_form(self, form: FrameForm) -> None:
        with _or_warn():
            _replace(self._form, json.dumps(dataclasses.asdict(form)).encode())
