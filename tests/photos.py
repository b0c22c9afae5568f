"""Made-up photos, networks that show what they are fed, and Pillow's way of feeding them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from helpers import make_model, noise

# Wide, tall, square, enlarged, much shrunk, a strip, and cuts of an odd number of pixels.
SIZES = [(90, 61), (47, 133), (64, 64), (19, 14), (701, 403), (400, 23), (75, 64), (64, 79)]


def photo(width, height, seed=0):
    """It has structure at several scales, and areas that are black or white."""
    random = np.random.default_rng(seed)
    levels = np.full((height, width, 3), -70.0)
    for cells in (3, 11, 37, 150):
        coarse = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
        levels += np.asarray(coarse.resize((width, height), Image.BICUBIC)) * 0.4
    return Image.fromarray(((levels - 128) * 1.7 + 128).clip(0, 255).astype(np.uint8))


def echo(*shape):
    """It gives its input. A name in `shape` is an open dimension."""
    model = make_model([helper.make_node("Identity", ["x"], ["y"])], {})
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    return model


def flat_echo(height, width):
    """It gives its input as one row, as a classifier gives its scores."""
    nodes = [helper.make_node("Reshape", ["x", "row"], ["y"])]
    return make_model(nodes, {"x": noise(1, 3, height, width)}, {"row": [1, -1]})


def colour_classifier():
    """Its three scores are the mean red, green and blue."""
    model = echo(1, 3, 8, 8)
    model.graph.initializer.append(numpy_helper.from_array(np.array([2, 3]), "axes"))
    model.graph.node[0].CopyFrom(helper.make_node("ReduceMean", ["x", "axes"], ["y"], keepdims=0))
    return model


def shorter_side(picture, side):
    width, height = picture.size
    shorter = min(width, height)
    return int(side * width / shorter), int(side * height / shorter)


def by_pillow(picture, resized, size, resample=Image.BICUBIC, halve=lambda cut: round(cut / 2)):
    """Levels [3, height, width] of the centre of the resized picture. Sizes are width first."""
    left, top = (halve(whole - part) for whole, part in zip(resized, size, strict=True))
    crop = picture.resize(resized, resample).crop((left, top, left + size[0], top + size[1]))
    return np.asarray(crop, np.float32).transpose(2, 0, 1)


def assert_within_half_a_level(actual, expected):
    assert np.abs(np.reshape(actual, expected.shape) - expected).mean() < 0.5
