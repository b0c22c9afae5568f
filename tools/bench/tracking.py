"""Ocellus's tracks beside those of supervision's and Ultralytics' ByteTrack, on the same boxes."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import supervision
from scipy.optimize import linear_sum_assignment
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker
from ultralytics.utils import YAML, IterableSimpleNamespace
from ultralytics.utils.checks import check_yaml

from cases import Array
from moving_crowds import Crowd, Sighted
from settings import Settings
from table import print_cells, print_head

Update = Callable[[Sighted], Array]
"""Gives the track of each box of the next frame, or 0."""


def ours(ocellus: Any, rate: float) -> Update:
    tracker = ocellus.Tracker()
    return lambda frame: tracker.update(frame.boxes, frame.scores, frame.classes, frame.time)


def of_supervision(rate: float) -> Update:
    with warnings.catch_warnings(action="ignore"):
        tracker = supervision.ByteTrack(frame_rate=rate)

    def update(frame: Sighted) -> Array:
        ids = np.zeros(len(frame.scores), int)
        rows = {"row": np.arange(len(ids))}
        found = tracker.update_with_detections(
            supervision.Detections(frame.boxes, None, frame.scores, frame.classes, data=rows)
        )
        ids[found.data.get("row", [])] = found.tracker_id
        return ids

    return update


def of_ultralytics(rate: float) -> Update:
    tracker = BYTETracker(IterableSimpleNamespace(**YAML.load(check_yaml("bytetrack.yaml"))))

    def update(frame: Sighted) -> Array:
        ids = np.zeros(len(frame.scores), int)
        rows = np.column_stack([frame.boxes, frame.scores, frame.classes])
        found = tracker.update(Boxes(rows, (0, 0))).reshape(-1, 8).astype(int)
        ids[found[:, 7]] = found[:, 4]
        return ids

    return update


def idf1(first: Array, second: Array) -> float:
    """The share of the tracked boxes on which two sets of tracks agree, when each track is paired
    with at most one of the other set."""
    both = (first > 0) & (second > 0)
    shared = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(shared, (first[both], second[both]), 1)
    agreed = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return float(2 * agreed / (np.count_nonzero(first) + np.count_nonzero(second)))


def made_up(crowd: Crowd, every: int = 1, drops: bool = False) -> list[Sighted]:
    """With `drops`, every fifth second is missing."""
    return [frame for frame in list(crowd.frames())[::every] if not drops or frame.time % 5 < 4]


def detected(settings: Settings) -> Iterator[Sighted]:
    detector = settings.module().Detector(
        settings.shared / "onnx/yolox_nano.onnx", family="yolox", score=0.1, device=settings.device
    )
    for result in detector.stream(settings.clip):
        unknown = np.zeros(len(result.scores), int)
        yield Sighted(result.time, result.boxes, result.scores, result.classes, unknown)


TRAFFIC = Crowd(10, (160, 70), speed=600, wander=0.08, flicker=0.1)
SCENES: dict[str, Callable[[], list[Sighted]]] = {
    "8 walkers": partial(made_up, Crowd(8)),
    "50 walkers": partial(made_up, Crowd(50)),
    "25 walkers, a poor detector": partial(made_up, Crowd(25, noise=0.08, misses=0.25)),
    "15 players who swerve": partial(made_up, Crowd(15, speed=250, wander=1)),
    "10 cars whose class flickers": partial(made_up, TRAFFIC),
    "500 small walkers in 4K": partial(
        made_up, Crowd(500, (24, 64), speed=50, picture=(3840, 2160), seconds=3)
    ),
    "25 walkers, every 5th frame": partial(made_up, Crowd(25), every=5),
    "10 cars, every 5th frame": partial(made_up, TRAFFIC, every=5),
    "25 walkers, dropped seconds": partial(made_up, Crowd(25), drops=True),
}


def follow(make: Callable[[float], Update], frames: list[Sighted]) -> tuple[Array, float]:
    """The tracks of all boxes, and the processor's milliseconds for a frame."""
    update = make(round(1 / np.median(np.diff([frame.time for frame in frames]))))
    start = time.thread_time()
    ids = [update(frame) for frame in frames]
    return np.concatenate(ids), (time.thread_time() - start) / len(frames) * 1e3


def run(settings: Settings) -> None:
    scenes = dict(SCENES)
    if settings.clip:
        scenes[f"YOLOX-nano on {settings.clip.name}"] = lambda: list(detected(settings))
    trackers: list[Callable[[float], Update]] = [
        partial(ours, settings.module()),
        of_supervision,
        of_ultralytics,
    ]
    print("\nO is Ocellus, S supervision, U Ultralytics and T the truth.")
    print_head("IDF1", "O:S", "O:U", "S:U", "O:T", "S:T", "U:T", "O, ms", "S, ms", "U, ms")
    for name in filter(settings.takes, scenes):
        frames = scenes[name]()
        ids, times = zip(*(follow(make, frames) for make in trackers), strict=True)
        truth = np.concatenate([frame.truth for frame in frames])
        print_cells(
            name,
            *(f"{idf1(ids[a], ids[b]):.3f}" for a, b in ((0, 1), (0, 2), (1, 2))),
            *(f"{idf1(each, truth):.3f}" if truth.any() else "-" for each in ids),
            *(f"{each:.3g}" for each in times),
        )
