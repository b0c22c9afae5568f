"""Pictures and videos, in and out."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import from_native, to_arrays
from ._log import show_warnings
from ._types import Array, Error, Path, PixelFormat, YuvMatrix, YuvRange

ChannelOrder = Literal["rgb", "bgr"]
# A path, a PIL image, a Frame, or a u8 array [H, W, 3] or [H, W]. Pillow need not be installed.
Picture = Any
USUAL_RATE = 25


class Frame:
    """A picture, or one frame of a video. It stays in the format that it was decoded to."""

    def __init__(self, native: _native.Frame, pixels: object = None) -> None:
        """Not for callers: iterate over a Source."""
        self._native = native
        self._pixels = pixels  # The array that the native frame is a view of.

    @property
    def number(self) -> int:
        """Its place in its source, from 0. Frames that were skipped count."""
        return self._native.number

    @property
    def time(self) -> float:
        """In seconds from its source's first frame."""
        return self._native.time

    @property
    def file(self) -> str | None:
        """Of a picture in a folder."""
        return os.fsdecode(self._native.file) or None

    @property
    def error(self) -> str | None:
        """Why that picture cannot be read."""
        return self._native.error or None

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self._native.size()

    @cached_property
    def picture(self) -> Array:
        """RGB u8 [H, W, 3], which is the caller's to change."""
        return from_native(self._native.to_rgb())

    def save(self, path: Path) -> None:
        """Writes a .png or .jpg file."""
        self._native.save(os.fspath(path))

    def _at(self, number: int, time: float) -> Frame:
        return Frame(self._native.at(number, time), self._pixels)


def _pixels_of_image(image: Any) -> Array:
    """As a file of that picture is read: upright, with 8 bits and without alpha."""
    from PIL import ExifTags, ImageOps

    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    # The scale of 32-bit levels is not known, so those go on to be refused.
    return np.asarray(image if image.mode in ("RGB", "L", "I", "F") else image.convert("RGB"))


def to_frame(picture: Picture, order: ChannelOrder = "rgb") -> Frame:
    if isinstance(picture, Frame):
        return picture
    if isinstance(picture, str) and "://" in picture:
        with Source(picture) as source:
            for frame in source:
                return frame
            raise Error(f"{source.name}: it has no picture")
    if isinstance(picture, str | os.PathLike):
        return Frame(_native.Frame.read(os.fspath(picture)))
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(picture, pillow.Image):
        picture, order = _pixels_of_image(picture), "rgb"
    if not hasattr(picture, "dtype") and not hasattr(picture, "__dlpack__"):
        kind = type(picture).__name__
        raise Error(f"a picture is a path, a PIL image or an array, not a {kind}")
    arrays = to_arrays({"picture": picture}, {})
    return Frame(_native.Frame.of_array(arrays, order), arrays)


class Source:
    """The frames of a video file, a folder of pictures, a camera, or an RTSP or HTTP address.

    It can be read once: by iterating over it, or by a Predictor's stream(). A file gives every
    frame, and a live source the newest. A number is the camera /dev/videoN. The keywords are
    run-model's flags for streams; `size` is a width and a height.
    """

    def __init__(
        self,
        name: Path | int,
        *,
        every: int = 1,
        size: tuple[int, int] | None = None,
        rate: float | None = None,
        format: PixelFormat | None = None,
        camera_format: str = "",
        matrix: YuvMatrix | None = None,
        range: YuvRange | None = None,
        live: bool | None = None,
        reconnect_seconds: float | None = None,
        verify_tls: bool = True,
        ca_file: Path = "",
        subfolders: bool = True,
    ) -> None:
        show_warnings()
        options = _native.SourceOptions()
        options.every, options.rate, options.live = every, rate, live
        options.camera_format, options.subfolders = camera_format, subfolders
        options.verify_tls, options.ca_file = verify_tls, os.fspath(ca_file)
        options.set_colours(format, matrix, range)
        if size is not None:
            options.set_size(*size)
        if reconnect_seconds is not None:
            options.reconnect_seconds = reconnect_seconds
        native = _native.Source(
            f"/dev/video{name}" if isinstance(name, int) else os.fspath(name), options
        )
        self.name = native.name()
        """Of an address, only the scheme and the host."""
        self.frame_count = native.frame_count()
        """None if the source does not say. It may be an estimate."""
        self._native: _native.Source | None = native
        self._is_read = False

    def __repr__(self) -> str:
        return f"<ocellus.Source {self.name}>"

    def __iter__(self) -> Iterator[Frame]:
        self._is_read = True
        while self._native is not None and (frame := self._native.next()) is not None:
            yield Frame(frame)

    def close(self) -> None:
        """Ends the frames. Any thread may call it."""
        native, self._native = self._native, None
        if native is not None:
            native.close()

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def _unread(self) -> _native.Source:
        if self._native is None or self._is_read:
            raise Error(f"{self.name}: the source has been read or closed: make another")
        return self._native

    def _hand_over(self) -> _native.Source:
        native, self._native = self._unread(), None
        return native


class VideoWriter:
    """Writes a video, which gets its name once it is closed.

    With a `source` that has not been read yet, it has that source's sound and pixel aspect.
    """

    def __init__(self, path: Path, source: Source | None = None, *, rate: float = USUAL_RATE):
        self._step = seconds_apart(rate)
        self._native = _native.VideoWriter(os.fspath(path), source._unread() if source else None)
        self._turn = threading.Lock()
        self._number = 0
        self._time = 0.0

    def write(
        self, picture: Picture, time: float | None = None, *, order: ChannelOrder = "rgb"
    ) -> None:
        """Shows it at `time`. By default a Frame keeps its own, and others follow at `rate`."""
        frame = to_frame(picture, order)
        with self._turn:
            if time is not None or not isinstance(picture, Frame):
                frame = frame._at(self._number, self._time if time is None else time)
            self._native.write(frame._native)
            self._number, self._time = frame.number + 1, frame.time + self._step

    def close(self) -> None:
        with self._turn:
            self._native.finish()

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def seconds_apart(rate: float) -> float:
    if not 0 < rate < np.inf:
        raise Error(f"rate is {rate}, but must be a number of frames in a second")
    return 1 / rate
