"""Networks with made-up outputs in the layouts of real detectors, and what they should give."""

from dataclasses import dataclass

import numpy as np
from onnx import helper
from onnx.helper import make_node

import frames
from helpers import make_model

SIDE, CELLS = 64, 84
NAMES = {0: "cat", 1: "baker's dozen", 2: "grünes, {x}: Ei"}


@dataclass
class Candidates:
    """In pixels of the network's image."""

    centres: np.ndarray
    sizes: np.ndarray
    chances: np.ndarray

    @staticmethod
    def draw(count, seed=0):
        random = np.random.default_rng(seed)
        return Candidates(
            random.uniform(12, 52, (count, 2)),
            random.uniform(16, 30, (count, 2)),
            random.uniform(0, 1, (count, len(NAMES))) ** 3,
        )

    @property
    def rows(self):
        return np.hstack([self.centres, self.sizes, self.chances])

    @property
    def corners(self):
        return np.hstack([self.centres - self.sizes / 2, self.centres + self.sizes / 2])

    def winners(self, score, iou, by_class=True):
        apart = 1000 * by_class * self.chances.argmax(1)[:, None]
        return [g[0] for g in frames.groups(self.corners + apart, self.chances.max(1), score, iou)]


def network(outputs, metadata=None, dimmed=None, nodes=()):
    """It gives these arrays. The first one's part `dimmed` is times the highest input level."""
    steps = [*nodes, make_node("ReduceMax", ["images"], ["level"], keepdims=0)]
    constants = {}
    for position, (name, values) in enumerate(outputs.items()):
        varying = np.zeros_like(values, np.float32)
        if position == 0 and dimmed is not None:
            varying[dimmed] = values[dimmed]
        constants |= {f"{name}_fixed": (values - varying).astype("f4"), f"{name}_part": varying}
        steps += [
            make_node("Mul", [f"{name}_part", "level"], [f"{name}_dim"]),
            make_node("Add", [f"{name}_dim", f"{name}_fixed"], [name]),
        ]
    inputs = {"images": np.zeros((1, 3, SIDE, SIDE), np.float32)}
    model = make_model(steps, inputs, constants, list(outputs))
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    return model


def yolo(candidates=None):
    """As YOLOv8 lays it out. Its scores fall with the picture's brightest level."""
    rows = (candidates or Candidates.draw(CELLS)).rows
    return network({"output0": rows.T[None]}, {"task": "detect", "names": NAMES}, np.s_[:, 4:])


def to_frame(places, width, height):
    """From x, y pairs in a letterbox of whole pixels."""
    frame = np.array([width, height])
    fitted = np.round(frame * SIDE / frame.max())
    pairs = places.reshape(-1, 2)
    return np.clip((pairs - (SIDE - fitted) // 2) * frame / fitted, 0, frame).reshape(places.shape)
