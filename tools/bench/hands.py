"""The recipe for hands beside MediaPipe's own, on pictures with no hand and with one."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cases import ROOT, Array
from mediapipe_hands import MediaPipe, networks, pointing_hand
from settings import Settings
from table import Table
from timing import median_ms

RECIPE = ROOT / "models/recipes/hand_landmarks.json"
FRAMES = 20
# Of a hand's size. The two sample their crops half a pixel apart, and the networks magnify that.
TOLERANCE = 0.05


def command_ms(settings: Settings, model: Path, rgb: Array) -> float:
    """For a frame of raw video, from the first line of JSON to the last."""
    video = model.with_suffix(".rgb")
    video.write_bytes(rgb.tobytes() * (FRAMES + 1))
    flags = ["--frame-size", f"{rgb.shape[1]}x{rgb.shape[0]}", "--device", settings.device]
    with subprocess.Popen(
        [settings.programs / "run-model", model, "-i", video, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        times = [time.perf_counter() for _ in process.stdout or ()]
    assert len(times) == FRAMES + 1
    return 1e3 * (times[-1] - times[0]) / FRAMES


def run(settings: Settings) -> None:
    ocellus, peer, hand = settings.module(), MediaPipe(), pointing_hand()
    assert hand is not None
    model = ocellus.Model.load(RECIPE, weight_folders=[networks()])
    predictor = ocellus.Predictor(model, device=settings.device)
    pictures = {
        "no hand, 640x480": np.zeros_like(hand),
        "one hand, 640x480": hand,
        "one hand, 1440x1080": cv2.resize(hand, (1440, 1080)),
    }
    table = Table(
        "ms",
        ["Python", "run-model", "MediaPipe", "MediaPipe, tracking"],
        "MediaPipe",
        settings.rounds,
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder, "hands.ocel"))
        for name, rgb in pictures.items():
            if not settings.takes(name):
                continue
            ours, theirs = predictor(rgb).outputs["landmarks"], peer.hands(rgb)
            assert len(ours) == len(theirs) == int(name.startswith("one")), name
            errors = [
                np.linalg.norm((ours - marks)[..., :2], axis=-1).mean(1).min()
                / np.ptp(marks[:, :2], axis=0).max()
                for marks, _ in theirs
            ]
            timers = {
                "Python": partial(median_ms, partial(predictor, rgb), 7, 1),
                "run-model": partial(command_ms, settings, file, rgb),
                "MediaPipe": partial(peer.time, rgb),
                "MediaPipe, tracking": partial(peer.time, rgb, True),
            }
            table.add(name, dict(timers), max(errors, default=0), TOLERANCE)
