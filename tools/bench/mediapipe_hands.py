"""MediaPipe's own hands, in a process of the environment that tools/dev makes for it."""

import importlib.util
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cases import ROOT, Array

ENVIRONMENT = ROOT / "build/mediapipe"
# Each line of its input has the file of an RGB frame, whether to track as in a video, and a
# number of runs. It answers with the hands, and the median milliseconds.
PROGRAM = """
import json, sys, time
import mediapipe, numpy
models = [mediapipe.solutions.hands.Hands(static_image_mode=each) for each in (True, False)]
for line in sys.stdin:
    file, is_video, runs = json.loads(line)
    frame, times = numpy.load(file), []
    for _ in range(runs):
        start = time.perf_counter()
        found = models[is_video].process(frame)
        times.append(1e3 * (time.perf_counter() - start))
    height, width, _ = frame.shape
    hands = [
        ([[p.x * width, p.y * height, p.z * width] for p in hand.landmark],
         side.classification[0].label)
        for hand, side in zip(found.multi_hand_landmarks or [], found.multi_handedness or [])
    ]
    print(json.dumps([hands, numpy.median(times)]), flush=True)
"""


def networks() -> Path | None:
    return next(ENVIRONMENT.glob("lib/*/site-packages/mediapipe/modules"), None)


def pointing_hand(degrees: float = 0) -> Array | None:
    """RGB, 640 x 480, from a sample photo of Ultralytics' package."""
    package = importlib.util.find_spec("ultralytics")
    if package is None or package.origin is None:
        return None
    photo = cv2.imread(str(Path(package.origin).parent / "assets/zidane.jpg"))
    turn = cv2.getRotationMatrix2D((1040, 450), degrees, 1.5)
    turn[:, 2] += (320 - 1040, 240 - 450)
    return np.ascontiguousarray(cv2.warpAffine(np.asarray(photo), turn, (640, 480))[..., ::-1])


class MediaPipe:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [ENVIRONMENT / "bin/python", "-c", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def _ask(self, frame: Array, is_video: bool, runs: int) -> Any:
        assert self.process.stdin and self.process.stdout
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, frame)
            print(json.dumps([file.name, is_video, runs]), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())

    def hands(self, frame: Array) -> list[tuple[Array, bool]]:
        """Each one's landmarks in pixels, and whether it is a right hand."""
        # Its names are for a mirrored picture.
        return [(np.array(marks), side == "Left") for marks, side in self._ask(frame, False, 1)[0]]

    def time(self, frame: Array, is_video: bool = False) -> float:
        return float(self._ask(frame, is_video, 7)[1])
