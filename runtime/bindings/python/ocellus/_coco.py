"""Detections as COCO JSON."""

from __future__ import annotations

import os

from . import _native
from ._predictor import Predictor
from ._result import Result
from ._types import Path


class CocoWriter:
    """Writes a detector's results as a COCO results file, which pycocotools can score.

    The ids come from the file `annotations`, by file name and class name. Without it they are those
    of COCO's own sets. The file is written when a `with` block ends without an exception.
    """

    def __init__(self, path: Path, detector: Predictor, *, annotations: Path = "") -> None:
        self._native = _native.CocoWriter(
            os.fspath(path), detector.model._native, os.fspath(annotations)
        )

    def add(self, result: Result, picture: Path = "") -> None:
        """`picture` names the file, unless the result is from a stream of a folder or a video."""
        self._native.add(result._native, os.fspath(picture))

    def close(self) -> None:
        """Writes the file."""
        self._native.finish()

    def __enter__(self) -> CocoWriter:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.close()
