"""What a model has found in a frame."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from . import _native
from ._arrays import from_native
from ._frames import Frame
from ._types import Array, Error, Path


@dataclass(frozen=True)
class Category:
    index: int
    label: str
    score: float


@dataclass(frozen=True)
class ClassArea:
    """The part of a frame that has one class."""

    index: int
    label: str
    pixels: int
    share: float
    """Of all the frame's pixels."""


@dataclass(frozen=True)
class LineCount:
    """The crossings so far."""

    in_count: int
    out_count: int


@dataclass(frozen=True)
class ZoneCount:
    inside: dict[int, float]
    """For each track in the zone, the seconds since it has entered."""
    visitors: int
    """The tracks that have been inside so far."""

    @property
    def count(self) -> int:
        return len(self.inside)


class Result:
    """Of one frame. A detector's arrays have a row for each box, the best first, in pixels.

    If `error` is set, asking for the model's outputs raises it.
    """

    def __init__(
        self,
        native: _native.Result,
        model: _native.Model,
        presenter: Callable[[], _native.Presenter],
        *,
        has_tracks: bool = False,
        pixels: object = None,
    ) -> None:
        """Not for callers: use a Detector or a Predictor."""
        self._native = native
        self._model = model
        self._presenter = presenter
        self._has_tracks = has_tracks
        self.frame = Frame(native.frame, pixels)
        self.stream = native.stream
        """Its source's place among several."""
        self.error = native.error or None
        """Why a picture of a folder, or one of several sources, has failed."""

    def _checked(self) -> _native.Result:
        if self.error:
            raise Error(self.error)
        return self._native

    @cached_property
    def _detections(self) -> list[tuple[str, int, tuple[int, str, float] | None]]:
        if (detections := self._checked().detections()) is None:
            raise Error("the model is no detector: see the result's outputs")
        return detections

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        """The outputs; or MoveNet's persons, under a detector's names."""
        if "boxes" in self.outputs or self._native.detections() is None:
            return self.outputs
        boxes, scores, points = (np.array(each, np.float32) for each in self._native.poses())
        return {
            "boxes": boxes.reshape(-1, 4),
            "scores": scores,
            "classes": np.zeros(len(scores), np.int32),
            "points": points.reshape(-1, 17, 3),
        }

    def _of_detector(self, name: str) -> Array:
        _ = self._detections
        return self._arrays[name]

    def __repr__(self) -> str:
        if self._native.areas() is not None:
            found = ", ".join(f"{area.share:.0%} {area.label}" for area in self.areas)
        elif self.error or self._native.detections() is None:
            found = self.error or ", ".join(self.outputs)
        else:
            found = ", ".join(f"{count} {label}" for label, count in Counter(self.labels).items())
        return f"<ocellus.Result at {self.time:.2f} s: {found or 'nothing'}>"

    @property
    def time(self) -> float:
        """The frame's, in seconds."""
        return self.frame.time

    @property
    def tier(self) -> Literal["host", "device"]:
        """Which has answered."""
        return "host" if self._checked().is_from_host else "device"

    @cached_property
    def outputs(self) -> dict[str, Array]:
        """All of the model's, by name."""
        return {name: from_native(each) for name, each in self._checked().outputs().items()}

    def top(self, count: int = 5) -> list[Category]:
        """A classifier's best classes, with the scores of its first output."""
        if count < 1:
            raise Error(f"the count of classes is {count}, but must be at least 1")
        return [Category(*fields) for fields in self._checked().top(self._model, count)]

    @property
    def boxes(self) -> Array:
        """f32 [n, 4]: x0, y0, x1, y1."""
        return self._of_detector("boxes")

    @property
    def scores(self) -> Array:
        return self._of_detector("scores")

    @property
    def classes(self) -> Array:
        return self._of_detector("classes")

    @property
    def labels(self) -> list[str]:
        """Of each box's class. Without labels they are "class 0" and so on."""
        return [label for label, _, _ in self._detections]

    @property
    def tracks(self) -> Array | None:
        """i64 [n], from 1, if the stream tracks."""
        tracks = [track for _, track, _ in self._detections]
        return np.array(tracks, np.int64) if self._has_tracks else None

    @property
    def points(self) -> Array | None:
        """f32 [n, K, 2 or 3], if the model gives key points."""
        return self._arrays.get("points")

    @property
    def corners(self) -> Array | None:
        """f32 [n, 4, 2], if the model gives oriented boxes."""
        return self.outputs.get("corners")

    @property
    def masks(self) -> Array | None:
        """u8 [n, h, w], if the model gives masks. Each spans the whole frame."""
        return self.outputs.get("masks")

    @property
    def second(self) -> list[Category]:
        """For each box, the best class of the second model, if there is one."""
        return [Category(*fields) for _, _, fields in self._detections if fields]

    @property
    def areas(self) -> list[ClassArea]:
        """A segmenter's classes in the frame, the largest first."""
        if (areas := self._checked().areas()) is None:
            raise Error(
                "the model gives no class map: a segmenter needs with_labels or with_class_map"
            )
        return [ClassArea(*fields) for fields in areas]

    @cached_property
    def class_map(self) -> Array:
        """u8 [H, W]: the class of each of the frame's pixels, or 255 where it has none.

        With more than 255 classes it is u16, and 65535 is none.
        """
        _ = self.areas
        return from_native(self._native.class_map())

    def save_class_map(self, path: Path) -> None:
        """Writes that as a .png file whose values are the classes."""
        _ = self.areas
        self._native.save_class_map(os.fspath(path))

    @property
    def lines(self) -> list[LineCount]:
        return [LineCount(*fields) for fields in self._checked().lines()]

    @property
    def zones(self) -> list[ZoneCount]:
        return [ZoneCount(*fields) for fields in self._checked().zones()]

    @property
    def picture(self) -> Array:
        """The frame, as RGB u8 [H, W, 3]."""
        if not self._checked().frame.has_planes:
            raise Error("the stream keeps no pictures: leave out pictures=False")
        return self.frame.picture

    @cached_property
    def drawn_frame(self) -> Frame:
        """The frame with the result drawn on it; or the output of a model that gives a picture."""
        return Frame(self._presenter().show(self._checked()))

    @property
    def drawn(self) -> Array:
        """That, as RGB u8 [H, W, 3]."""
        return self.drawn_frame.picture

    def save(self, path: Path) -> None:
        """Writes the drawn picture as a .png or .jpg file."""
        self.drawn_frame.save(path)
