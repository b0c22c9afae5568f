"""From a picture to each of its pixels' classes with DeepLabV3, beside ONNX Runtime and OpenCV."""

from functools import partial
from typing import Any

import cv2
import numpy as np

from cases import Array
from runners import OnnxRuntime
from settings import Settings
from table import Table
from timing import CORES, timer

SIDE = 512
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 1, 3), np.uint8)


def their_map(peer: OnnxRuntime, rgb: Array) -> Array:
    x = cv2.dnn.blobFromImage(rgb, 1 / 255, (SIDE, SIDE))
    classes = peer.run(x)[0][0].argmax(0).astype(np.uint8)
    return np.asarray(cv2.resize(classes, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def their_drawing(peer: OnnxRuntime, rgb: Array) -> Array:
    return cv2.addWeighted(rgb, 0.55, cv2.applyColorMap(their_map(peer, rgb), PALETTE), 0.45, 0)


def ask(predictor: Any, rgb: Array, what: str) -> Any:
    return getattr(predictor(rgb), what)


def run(settings: Settings) -> None:
    ocellus, file = settings.module(), settings.exported / "networks/deeplabv3_x1.onnx"
    model = ocellus.Model.load(file).with_preprocessing(mean=0, std=255, antialias=False)
    predictor = ocellus.Predictor(model.with_class_map(), device=settings.device)
    peer = OnnxRuntime(file, CORES)
    photo = np.asarray(cv2.imread(str(settings.photos()[0])))[..., ::-1]
    table = Table("ms", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    for name, size in {"640x480": (640, 480), "4K": (3840, 2160)}.items():
        rgb = cv2.resize(photo, size)
        # The share of the pixels that differ, since OpenCV rounds the network's image to bytes.
        error = float(np.mean(predictor(rgb).class_map != their_map(peer, rgb)))
        for what, theirs in {"class_map": their_map, "drawn": their_drawing}.items():
            ours = partial(ask, predictor, rgb, what)
            timers = {"Ocellus": timer(ours), table.peer: timer(partial(theirs, peer, rgb))}
            table.add(f"{name}, {what}", timers, error, 0.02)
