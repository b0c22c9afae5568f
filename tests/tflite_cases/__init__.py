"""Seeded single TFLite operators, over their operands, options and types."""

from tflite_helpers import single_operator

from . import layers, math, movement
from .draw import Draw

MAKERS = layers.MAKERS | math.MAKERS | movement.MAKERS
NAMES = sorted(MAKERS)


def generate(seed):
    """The operator's name, its file, the arrays to feed it, and which outputs are rounded."""
    name, draw = NAMES[seed % len(NAMES)], Draw(seed)
    inputs, outputs, options, fields = MAKERS[name](draw, name)
    if draw.chance(0.06):
        options = None
    contents, arrays = single_operator(name, inputs, outputs, options, **fields)
    are_rounded = [
        (bool(y.scale) and "LSTM" not in name) or name == "RESIZE_BILINEAR" for y in outputs
    ]
    return name, contents, arrays, are_rounded
