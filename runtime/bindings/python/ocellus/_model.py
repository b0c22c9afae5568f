from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from . import _native, _operators
from ._operators import CustomOperator, UnknownNode
from ._types import Fit, Path, PixelFormat, TensorInfo, YuvMatrix, YuvRange, to_info


def list_signatures(path: Path) -> list[str]:
    """The signatures of a TFLite file. Other formats have none."""
    return _native.list_signatures(os.fspath(path))


def _levels(
    mean: float | Sequence[float], std: float | Sequence[float]
) -> tuple[list[float], list[float]]:
    means, deviations = (np.atleast_1d(x).astype(float).tolist() for x in (mean, std))
    return means, deviations


def _file(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


class Model:
    """An immutable model. It can be pickled, and the copy needs none of the original's files."""

    def __init__(self, native: _native.Model) -> None:
        """Not for callers: use load() or from_bytes()."""
        if not isinstance(native, _native.Model):
            raise TypeError("use Model.load(path) or Model.from_bytes(contents)")
        self._native = native

    @staticmethod
    def load(
        path: Path,
        *,
        weight_folders: Sequence[Path] = (),
        signature: str = "",
        operators: Iterable[CustomOperator] = (),
        keeps_unknown_nodes: bool = False,
    ) -> Model:
        """Reads .onnx, .tflite, .ocel or .json. The folders hold a description's networks.

        `signature` picks one of a TFLite file's, which then names the inputs and outputs.
        `operators` serve the nodes of their names. Any other unknown node is refused, unless the
        model `keeps_unknown_nodes`: it can then be inspected, or cut before them by with_outputs.
        """
        # A path's own Python code must not run under native frames, where shutdown would abort.
        folders = [os.fspath(folder) for folder in weight_folders]
        given = _operators.to_native(operators)
        return Model(
            _native.Model.load(os.fspath(path), folders, signature, given, keeps_unknown_nodes)
        )

    @staticmethod
    def from_bytes(
        contents: bytes,
        *,
        operators: Iterable[CustomOperator] = (),
        keeps_unknown_nodes: bool = False,
    ) -> Model:
        """Of an .onnx, .tflite or .ocel file. An ONNX model must hold its own weights."""
        given = _operators.to_native(operators)
        return Model(_native.Model.from_bytes(bytes(contents), given, keeps_unknown_nodes))

    @staticmethod
    def from_json(
        text: str, *, weight_folders: Sequence[Path] = (), operators: Iterable[CustomOperator] = ()
    ) -> Model:
        """Of a graph description. The paths in it are relative to the current folder."""
        folders = [os.fspath(each) for each in weight_folders]
        return Model(_native.Model.from_json(text, folders, _operators.to_native(operators)))

    def to_bytes(self) -> bytes:
        """Those of an .ocel file."""
        return self._native.to_bytes()

    def save(self, path: Path) -> None:
        """Writes an .ocel file. `path` is either left as it was, or replaced whole."""
        self._native.save(os.fspath(path))

    def __reduce__(self) -> tuple[Callable[[bytes], Model], tuple[bytes]]:
        load = functools.partial(
            Model.from_bytes,
            operators=self.custom_operators,
            keeps_unknown_nodes=bool(self.unknown_nodes),
        )
        return load, (self.to_bytes(),)

    def __repr__(self) -> str:
        inputs, outputs = ([each.name for each in side] for side in (self.inputs, self.outputs))
        return f"<ocellus.Model from {inputs} to {outputs}>"

    @property
    def inputs(self) -> list[TensorInfo]:
        return list(map(to_info, self._native.inputs()))

    @property
    def outputs(self) -> list[TensorInfo]:
        return list(map(to_info, self._native.outputs()))

    @property
    def labels(self) -> list[str]:
        """The names of the first output's classes, or of a detector's, if they are stored."""
        return self._native.labels()

    @property
    def operator_counts(self) -> dict[str, int]:
        """How many nodes there are of each operator."""
        return self._native.operator_counts()

    @property
    def weight_bytes(self) -> int:
        return self._native.weight_bytes()

    @property
    def tensor_names(self) -> list[str]:
        """Those that with_outputs takes: the inputs, and then what the nodes give, in order."""
        return self._native.tensor_names()

    @property
    def unknown_nodes(self) -> list[UnknownNode]:
        """There are none unless it was loaded with `keeps_unknown_nodes`. A Session refuses any."""
        return _operators.unknown_nodes(self._native)

    @property
    def custom_operators(self) -> list[CustomOperator]:
        """The operators of your own that its nodes use."""
        return _operators.custom_operators(self._native)

    @property
    def is_detector(self) -> bool:
        """Whether it is a whole detector, from frames to boxes, scores and classes."""
        return self._native.is_detector()

    def recognise_family(self) -> Literal["yolo", "yolox", "detr"] | None:
        """The family of a detector's network, if its file leaves no doubt of it."""
        return self._native.detector_family()

    def with_classes(self, classes: str | int | Iterable[str | int]) -> Model:
        """A detector that gives only boxes of these classes, by label or number.

        The others are dropped on the device, before suppression. It replaces any earlier choice.
        """
        chosen = (
            [classes] if isinstance(classes, str) or not isinstance(classes, Iterable) else classes
        )
        return Model(
            self._native.with_classes(
                [each if isinstance(each, str) else operator.index(each) for each in chosen]
            )
        )

    def with_tiles(
        self, side: int | None = None, *, overlap: float = 0.2, max_boxes: int | None = None
    ) -> Model:
        """A detector that runs on overlapping tiles and on the whole frame, for small objects.

        `side` is in the frame's pixels, and by default the network's own.
        """
        return Model(self._native.with_tiles(side, overlap, max_boxes))

    def with_second_model(
        self,
        model: Model | Path,
        *,
        labels: Sequence[str] | Path | None = None,
        preprocess: Path | None = None,
        mean: float | Sequence[float] = (),
        std: float | Sequence[float] = (),
        order: Literal["rgb", "bgr"] | None = None,
        fit: Fit | None = None,
        margin: float = 0,
    ) -> Model:
        """A detector that runs `model` on each box. The arguments are the flags after --then.

        Its output NAME becomes "second/NAME", with a row for each box. A classifier also gives
        "second_classes" and "second_scores".
        """
        second = model if isinstance(model, Model) else Model.load(model)
        if labels is not None:
            second = second.with_labels(labels)
        native = second._native
        means, deviations = _levels(mean, std)
        if means or deviations or order or fit or preprocess:
            frames = _native.FrameSource("rgb", "bt601", "limited")
            how = _native.Preprocessing(
                means, deviations, order, (), frames, fit, None, None, False
            )
            how.file = _file(preprocess)
            native = native.with_second_preprocessing(how)
        return Model(self._native.with_second_model(native, margin))

    @property
    def second_labels(self) -> list[str]:
        """The names of the second model's classes, if they are stored."""
        return self._native.second_labels()

    def with_shapes(self, shapes: Mapping[str, Sequence[int]]) -> Model:
        """Fixes these inputs' run-time dimensions."""
        return Model(self._native.with_shapes(shapes))

    def with_inputs(self, names: Sequence[str]) -> Model:
        """Takes these constants as further inputs."""
        return Model(self._native.with_inputs(names))

    def with_outputs(self, names: Sequence[str]) -> Model:
        """Has these tensors as its outputs, which may be intermediate ones.

        The unknown nodes that they do not need are dropped.
        """
        return Model(self._native.with_outputs(names))

    def with_operators(self, operators: Iterable[CustomOperator]) -> Model:
        """Its nodes of these names have these definitions, in place of any earlier ones."""
        return Model(self._native.with_operators(_operators.to_native(operators)))

    def with_labels(self, labels: Sequence[str] | Path) -> Model:
        """Stores the names of the first output's classes, or a detector's: a list, or a file."""
        if isinstance(labels, str | os.PathLike):
            return Model(self._native.with_labels_from(os.fspath(labels)))
        return Model(self._native.with_labels(labels))

    def with_class_map(self) -> Model:
        """Replaces a segmenter's first output by "class_map", with each pixel's class.

        The device chooses the classes, so their scores are not downloaded.
        """
        return Model(_native.with_class_map(self._native))

    def with_source(
        self, source: PixelFormat, *, matrix: YuvMatrix = "bt601", range: YuvRange = "limited"
    ) -> Model:
        """For a model that takes frames already: one that takes them in another format."""
        return Model(self._native.with_source(_native.FrameSource(source, matrix, range)))

    def with_preprocessing(
        self,
        preprocess: Path | None = None,
        *,
        mean: float | Sequence[float] = (),
        std: float | Sequence[float] = (),
        order: Literal["rgb", "bgr"] | None = None,
        inputs: Sequence[str] = (),
        source: PixelFormat = "rgb",
        matrix: YuvMatrix = "bt601",
        range: YuvRange = "limited",
        fit: Fit | None = None,
        resize: int | tuple[int, int] | None = None,
        crop_fraction: float | None = None,
        interpolation: Literal["bilinear", "bicubic"] | None = None,
        pad: float = 0,
        antialias: bool = True,
        batch: bool = False,
    ) -> Model:
        """Takes u8 frames [1, H, W, C] of any size. The arguments are convert-model's flags.

        `preprocess` is transformers' preprocessor_config.json or timm's config.json, or their
        folder. The keywords override it. `resize` is the shorter side, or a width and a height,
        before the centre is cropped; `crop_fraction` is the share of the shorter side to keep.

        `mean` and `std` are in the network's channel `order`, and both for levels of 0..1 or both
        for 0..255. By default they are those of the file's metadata, or else 0 and 1.
        """
        frames = _native.FrameSource(source, matrix, range)
        how = _native.Preprocessing(
            *_levels(mean, std), order, inputs, frames, fit, pad, antialias, batch
        )
        how.file = _file(preprocess)
        how.resize = None if resize is None else np.atleast_1d(resize).tolist()
        how.crop_fraction, how.interpolation = crop_fraction, interpolation
        return Model(self._native.with_preprocessing(how))

    def with_detection(
        self,
        family: Literal["auto", "yolo", "yolox", "detr"] | None = None,
        *,
        score: float | None = None,
        iou: float | None = None,
        max_boxes: int | None = None,
        across_classes: bool = False,
        full_masks: bool = False,
        head: str = "",
        points: Sequence[int] = (),
        preprocess: Path | None = None,
        mean: float | Sequence[float] = (),
        std: float | Sequence[float] = (),
        order: Literal["rgb", "bgr"] | None = None,
        source: PixelFormat = "rgb",
        matrix: YuvMatrix = "bt601",
        range: YuvRange = "limited",
        fit: Fit | None = None,
        pad: float | None = None,
        antialias: bool | None = None,
        batch: bool = False,
    ) -> Model:
        """Takes u8 frames, and gives boxes, scores and classes; and points, corners or masks.

        The arguments are convert-model's flags. What is left out is as is usual for the family.
        With no family, the file must leave no doubt of it.
        `with_inputs(["score_threshold", "iou_threshold"])` lets each run give its own thresholds.
        """
        frames = _native.FrameSource(source, matrix, range)
        how = _native.Preprocessing(
            *_levels(mean, std), order, (), frames, fit, pad, antialias, batch
        )
        how.file = _file(preprocess)
        return Model(
            self._native.with_detection(
                family or "auto",
                score,
                iou,
                max_boxes,
                across_classes,
                full_masks,
                how,
                head,
                points,
            )
        )
