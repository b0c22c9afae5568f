"""Runs a model on pictures and videos."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice
from typing import Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Inputs, to_arrays
from ._frames import USUAL_RATE, ChannelOrder, Frame, Picture, Source, seconds_apart, to_frame
from ._log import show_warnings
from ._model import Model
from ._result import Result
from ._session import RunQueues
from ._session_options import OptionValue, to_native
from ._types import Array, Error, Path

Results = Generator[Result, None, None]


def _numbers(what: str, values: ArrayLike, form: str, *shape: int) -> Array:
    try:
        return np.asarray(values, float).reshape(shape)
    except (TypeError, ValueError) as error:
        raise Error(f"{what} must be {form}, not {values!r}") from error


class Predictor:
    """A model that takes frames, such as one from `Model.with_preprocessing`.

    `inputs` has the values of its other inputs, and `input` names the one for the frames if several
    could take them. `tile` runs a model from picture to picture in tiles: True, or a tile's side.
    `font` is a file to draw labels with. The other keywords are the session's options.
    """

    def __init__(
        self,
        model: Model | Path,
        *,
        inputs: Inputs | None = None,
        input: str = "",
        tile: bool | int = False,
        font: Path = "",
        **options: OptionValue,
    ) -> None:
        show_warnings()
        self._model = model if isinstance(model, Model) else Model.load(model)
        others = to_arrays(inputs or {}, {each.name: each.dtype for each in self._model.inputs})
        side = 0 if tile is True else tile or None
        self._native = _native.Predictor(
            self._model._native, to_native(options), input, others, side
        )
        self._font = os.fspath(font)
        self._queues = RunQueues()
        self._presenter = cache(partial(_native.Presenter, self._model._native, self._font))
        self._may_shrink = side is None and not self._model.is_detector

    def __reduce__(self) -> NoReturn:
        raise TypeError("it belongs to one process: pickle its Model, and make another")

    @property
    def model(self) -> Model:
        return self._model

    def __call__(self, picture: Picture, *, order: ChannelOrder = "rgb") -> Result:
        """Takes a path, a PIL image, or a u8 array [H, W, 3]; OpenCV's have the `order` "bgr".

        The result holds an array without a copy, and draws on it as it is by then.
        """
        frame = to_frame(picture, order)
        return self._result(self._native.run(frame._native), False, frame._pixels)

    async def run_async(self, picture: Picture, *, order: ChannelOrder = "rgb") -> Result:
        """As a call, while the event loop goes on. The rules are those of Session.run_async."""
        import asyncio

        def start() -> Callable[[], Result]:
            result = self(picture, order=order)
            return lambda: result

        return await asyncio.wrap_future(self._queues[os.getpid()].run(start))

    def batch(self, pictures: Iterable[Picture], *, order: ChannelOrder = "rgb") -> list[Result]:
        """A Result for each picture. They may differ in size, and yet share runs of the network."""
        if isinstance(pictures, str | os.PathLike) or getattr(pictures, "ndim", 4) < 4:
            raise Error("batch() takes several pictures: for a folder, use stream() or classify()")
        given = list(pictures)
        # Only files are read by other threads, since a PIL image may load lazily.
        with ThreadPoolExecutor(_native.usable_cores()) as pool:
            paths = [each for each in given if isinstance(each, str | os.PathLike)]
            files = pool.map(to_frame, paths)
            frames = [
                next(files) if isinstance(each, str | os.PathLike) else to_frame(each, order)
                for each in given
            ]
        results = self._native.batch([frame._native for frame in frames])
        return [
            self._result(result, False, frame._pixels)
            for result, frame in zip(results, frames, strict=True)
        ]

    def classify(self, source: Path | Source, top: int = 5) -> list[dict[str, object]]:
        """A table of the best classes of each picture in a folder, for pandas or csv.DictWriter.

        Its columns are those of run-model's --table. A picture that fails has one `error` row.
        """
        columns = dict.fromkeys(["file", "frame", "rank", "class", "label", "score", "error"])
        rows: list[dict[str, object]] = []
        for result in self.stream(source, pictures=False):
            row = columns | {"file": result.frame.file, "frame": result.frame.number}
            if result.error:
                rows.append(row | {"error": result.error})
                continue
            rows += [
                row | {"rank": rank, "class": each.index, "label": each.label, "score": each.score}
                for rank, each in enumerate(result.top(top), 1)
            ]
        return rows

    def stream(
        self,
        *sources: Path | int | Source | Iterable[Picture],
        track: bool = False,
        lines: Sequence[ArrayLike] = (),
        zones: Sequence[ArrayLike] = (),
        lost_seconds: float = _native.lost_seconds,
        output: Path | Sequence[Path] = (),
        every: int = 1,
        rate: float | None = None,
        order: ChannelOrder = "rgb",
        pictures: bool = True,
    ) -> Results:
        """Gives a Result for each frame of one or more videos, cameras, addresses or folders.

        A lone source may also be an iterable of your own pictures, which come at `rate` a second.
        Each of `lines` is x0, y0, x1, y1, and each of `zones` a polygon's points; both imply
        `track`. `output` is a video to write, or one for each source. It is whole when the
        results end, or when the generator is closed or dropped. Without `pictures`, a result may
        lack its frame's pixels and size; a folder's labels or embeddings then come faster.
        """
        videos = [output] if isinstance(output, str | os.PathLike) else output
        options = _native.StreamOptions(
            track,
            lost_seconds,
            [_numbers("a line", line, "x0, y0, x1, y1", 4).tolist() for line in lines],
            [_numbers("a zone", zone, "points x, y", -1, 2).tolist() for zone in zones],
            [os.fspath(video) for video in videos],
            self._font,
        )
        options.keeps_pictures = pictures
        has_tracks = track or len(lines) > 0 or len(zones) > 0
        if every < 1:
            raise Error(f"every is {every}, but must be at least 1")
        opened: list[Source] = []
        for source in sources:
            if isinstance(source, str | os.PathLike | int):
                opened.append(Source(source, every=every, rate=rate))
            elif isinstance(source, Source):
                if every != 1 or rate is not None:
                    raise Error("give every and rate to the Source itself")
                opened.append(source)
            elif len(sources) > 1 or not isinstance(source, Iterable):
                raise Error("each source must be a path, an address, a number or a Source")
            else:
                frames = _timed(source, every, seconds_apart(rate or USUAL_RATE), order)
                return self._fed(self._native.manual_stream(options), frames, has_tracks)
        if not opened:
            raise Error("stream() needs a source")
        stream = self._native.stream([source._hand_over() for source in opened], options)
        return self._streamed(stream, has_tracks)

    def _result(self, native: _native.Result, has_tracks: bool, pixels: object = None) -> Result:
        result = Result(
            native, self._model._native, self._presenter, has_tracks=has_tracks, pixels=pixels
        )
        if self._may_shrink and not result.error and native.frame.has_planes:
            message = _native.shrinking_warning(self._model._native, *result.frame.size)
            if message:
                self._may_shrink = False
                warnings.warn(message, stacklevel=3)
        return result

    def _streamed(self, stream: _native.Stream, has_tracks: bool) -> Results:
        try:
            while (result := stream.next()) is not None:
                yield self._result(result, has_tracks)
        finally:
            stream.finish()

    def _fed(
        self, feed: _native.ManualStream, frames: Iterable[Frame], has_tracks: bool
    ) -> Results:
        try:
            for frame in frames:
                yield self._result(feed.push(frame._native), has_tracks, frame._pixels)
        finally:
            feed.finish()


def _timed(
    pictures: Iterable[Picture], every: int, step: float, order: ChannelOrder
) -> Iterable[Frame]:
    # Its rows would pass for grey pictures.
    if getattr(pictures, "ndim", 4) < 4:
        raise Error("stream() takes several pictures: for one, call the predictor with it")
    return (
        each if isinstance(each, Frame) else to_frame(each, order)._at(number, number * step)
        for number, each in islice(enumerate(pictures), 0, None, every)
    )


class Detector(Predictor):
    """Finds objects, with a detector's network or with a model from `Model.with_detection`.

    The keywords are run-model's flags. `family` is needed only where the file leaves it in doubt.
    `labels` is a list or a file, and `classes` has the names or numbers to keep. `tile` is True or
    a tile's side. `then` is a second model to run on each box, which has its preprocessing and its
    labels; `Model.with_second_model` has more choices.
    """

    def __init__(
        self,
        model: Model | Path,
        *,
        family: Literal["yolo", "yolox", "detr", "auto"] = "auto",
        labels: Sequence[str] | Path | None = None,
        classes: Sequence[str | int] | None = None,
        score: float | None = None,
        iou: float | None = None,
        max_boxes: int | None = None,
        tile: bool | int = False,
        then: Model | Path | None = None,
        font: Path = "",
        **options: OptionValue,
    ) -> None:
        model = model if isinstance(model, Model) else Model.load(model)
        thresholds: Mapping[str, float] = {}
        if not model.is_detector:
            model = model.with_detection(family, score=score, iou=iou, max_boxes=max_boxes)
        elif max_boxes is not None and not tile:
            raise Error("the model is a whole detector, which has its max_boxes already")
        else:
            given = {"score_threshold": score, "iou_threshold": iou}
            thresholds = {name: value for name, value in given.items() if value is not None}
            if not all(0 <= value <= 1 for value in thresholds.values()):
                raise Error("score and iou must be from 0 to 1")
        if labels is not None:
            model = model.with_labels(labels)
        if classes is not None:
            model = model.with_classes(classes)
        if tile:
            model = model.with_tiles(None if tile is True else tile, max_boxes=max_boxes)
        if then is not None:
            model = model.with_second_model(then)
        model = model.with_inputs(list(thresholds))
        super().__init__(model, inputs=thresholds, input="", tile=False, font=font, **options)


class Tracker:
    """Follows your own boxes from frame to frame, by ByteTrack's method.

    A box with at least `high_score` can start a track, and one with `low_score` continue it.
    """

    def __init__(
        self,
        *,
        high_score: float = 0.25,
        low_score: float = 0.1,
        lost_seconds: float = _native.lost_seconds,
    ) -> None:
        self._native = _native.Tracker(high_score, low_score, lost_seconds)

    def update(self, boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike, time: float) -> Array:
        """Gives the track of each box x0, y0, x1, y1, or 0 if it has none. `time` is in seconds."""
        corners = _numbers("boxes", boxes, "rows of x0, y0, x1, y1", -1, 4)
        columns = [
            _numbers(what, values, "a number for each box", len(corners), 1)
            for what, values in (("scores", scores), ("classes", classes))
        ]
        return np.array(self._native.update(np.hstack([corners, *columns]), time), np.int64)
