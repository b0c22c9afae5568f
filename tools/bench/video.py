"""From a video to a drawn video with tracks, and from a picture to boxes, beside Ultralytics."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import video_models
from caches import Caches
from settings import Settings
from table import Table
from timing import timer

FRAMES = 300
PEER = "Ultralytics"
# Each program takes the model, the video, the device and a folder, and prints its seconds. Python's
# start and imports are left out.
PROGRAM = """
import sys, time
{imports}
model, video, device, folder = sys.argv[1:]
start = time.perf_counter()
for result in {results}:
    pass
print(time.perf_counter() - start)
"""
OURS = PROGRAM.format(
    imports="import ocellus",
    results="ocellus.Detector(model, device=device)"
    ".stream(video, track=True, output=folder + '/a.mp4')",
)
THEIRS = PROGRAM.format(
    imports="import onnxruntime, lap, torchvision; from ultralytics import YOLO",
    results="YOLO(model).track(video, stream=True, save=True, tracker='bytetrack.yaml', "
    "project=folder, exist_ok=True, verbose=False)",
)


def add_video(table: Table, settings: Settings, name: str, model: Path, video: Path) -> None:
    folder, warm = video.parent, Caches()
    python = {"PYTHONPATH": str(settings.programs.parent / "python")}

    def command(caches: Caches | None, waits: bool = False) -> float:
        caches = caches or Caches()
        flags = ["-i", str(video), "--track", "-o", f"{folder}/a.mp4", "--device", settings.device]
        start = time.perf_counter()
        subprocess.run(
            [settings.programs / "run-model", model, *flags],
            env=os.environ | caches.environment(waits),
            capture_output=True,
            check=True,
        )
        return time.perf_counter() - start

    def program(text: str, waits: bool = False) -> float:
        printed = subprocess.check_output(
            [sys.executable, "-c", text, model, video, settings.device, folder],
            env=os.environ | warm.environment(waits) | python,
        )
        return float(printed.split()[-1])

    command(warm, waits=True)
    program(OURS, waits=True)
    timers = {
        "run-model": functools.partial(command, warm),
        "Python": functools.partial(program, OURS),
        "from empty caches": functools.partial(command, None),
        PEER: functools.partial(program, THEIRS),
    }
    first = cv2.VideoCapture(str(video)).read()[1]
    table.add(name, dict(timers), difference(*detectors(settings, model), first), 0.05)


def detectors(settings: Settings, model: Path) -> tuple[Any, Any]:
    from ultralytics import YOLO

    ours = settings.module().Detector(model, device=settings.device)
    return functools.partial(ours, order="bgr"), functools.partial(YOLO(model), verbose=False)


def difference(ours: Any, theirs: Any, picture: Any) -> float:
    """Of the ten best scores. A box that one of them lacks counts as at the threshold."""
    own, other = (
        np.append(scores, [0.25] * 10)[:10]
        for scores in (ours(picture).scores, theirs(picture)[0].boxes.conf.numpy())
    )
    return float(np.abs(own - other).max())


def add_pictures(settings: Settings, model: Path) -> None:
    ours, theirs = detectors(settings, model)
    table = Table("YOLOX-nano on one picture, ms", ["Python", PEER], PEER, settings.rounds)
    for width, height in ((640, 480), (3840, 2160)):
        array = next(video_models.street(settings, 1, width, height))
        file = str(model.with_suffix(".jpg"))
        cv2.imwrite(file, array)
        for name, own, other in (
            ("array to boxes", lambda x=array: ours(x).boxes, lambda x=array: theirs(x)),
            ("JPEG to boxes", lambda x=file: ours(x).boxes, lambda x=file: theirs(x)),
            ("array to drawn", lambda x=array: ours(x).drawn, lambda x=array: theirs(x)[0].plot()),
        ):
            timers = {"Python": timer(own), PEER: timer(other)}
            table.add(f"{width}x{height}, {name}", timers, difference(ours, theirs, array), 0.05)


def run(settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame = next(video_models.street(settings, 1, 1920, 1080))
        models = {
            "YOLOv8n": video_models.yolov8n(settings, frame, folder / "v8.onnx"),
            "YOLOX-nano": video_models.yolox_nano(settings, folder / "x.onnx"),
        }
        if settings.takes("picture"):
            add_pictures(settings, models["YOLOX-nano"])
        columns = ["run-model", "Python", "from empty caches", PEER]
        table = Table(f"{FRAMES} frames, s", columns, PEER, min(settings.rounds, 3))
        for width, height in ((1920, 1080), (640, 360)):
            video = folder / f"{height}p.mp4"
            for network, model in models.items():
                if not settings.takes(row := f"{height}p, {network}"):
                    continue
                if not video.exists():
                    video_models.write_video(settings, video, FRAMES, width, height)
                add_video(table, settings, row, model, video)
