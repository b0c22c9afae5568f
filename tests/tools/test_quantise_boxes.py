"""Quantising a detector reports on its boxes, and goes by them."""

from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from onnx.helper import make_node
from PIL import Image

import ocellus
from helpers import call, make_model


def brightness_detector(gain):
    """Each of 8 x 8 cells has its own box, whose score rises about a level of 127.25.

    The layer "large" changes nothing, and only lets the other be a small share of the model.
    """
    y, x = np.mgrid[4:64:8, 4:64:8].reshape(2, 1, 1, 64)
    constants = {
        "red": np.eye(1, 3).reshape(1, 3, 1, 1),
        "many": np.ones((64, 3, 1, 1)),
        "middle": 127.25 / 255,
        "gain": gain * 255,
        "little": 1e-4,
        "empty": np.zeros((1, 5, 20)),
        "cells": np.concatenate([x, y, np.full((1, 2, 64), 6)], 1),
    }
    nodes = [
        make_node("AveragePool", ["images"], ["means"], kernel_shape=[8, 8], strides=[8, 8]),
        make_node("Conv", ["means", "red"], ["levels"], "small"),
        make_node("Sub", ["levels", "middle"], ["above"]),
        make_node("Mul", ["above", "gain"], ["logits"]),
        make_node("Reshape", ["logits", "row"], ["flat"]),
        make_node("Sigmoid", ["flat"], ["chances"]),
        make_node("Conv", ["means", "many"], ["sums"], "large"),
        make_node("ReduceMean", ["sums"], ["mean"], keepdims=0),
        make_node("Mul", ["mean", "little"], ["shift"]),
        make_node("Add", ["cells", "shift"], ["places"]),
        make_node("Concat", ["places", "chances"], ["rows"], axis=1),
        make_node("Concat", ["rows", "empty"], ["output0"], axis=2),
    ]
    constants = {k: np.float32(v) for k, v in constants.items()} | {"row": np.array([1, 1, 64])}
    model = make_model(nodes, {"images": np.zeros((1, 3, 64, 64), "f4")}, constants)
    helper.set_model_props(model, {"task": "detect", "names": str({0: "spot"})})
    return model


def picture(seed):
    """A third of its cells are black, a third white, and the others between 126 and 129."""
    random = np.random.default_rng(seed)
    means = np.choose(random.integers(0, 3, (8, 8)), [0, 255, random.uniform(126, 129, (8, 8))])
    levels = (np.kron(means, np.ones((8, 8))) + random.random((64, 64))).astype(np.uint8)
    return np.dstack([levels] * 3)


PICTURES = [picture(seed) for seed in range(4)]


def quantised(gain, **options):
    model = ocellus.Model.from_bytes(brightness_detector(gain).SerializeToString())
    model = model.with_detection("yolo")
    return model, ocellus.quantise(model, [{"images": p[None]} for p in PICTURES], **options)


def cells_found(model):
    detector = ocellus.Detector(model, device="host")
    return {
        (number, *box[:2] // 8): score
        for number, result in enumerate(map(detector, PICTURES))
        for box, score in zip(result.boxes, result.scores, strict=True)
    }


@pytest.mark.parametrize("gain", [2, 50])
def test_the_counts_are_those_of_running_both_detectors(gain):
    model, result = quantised(gain, wanted_error=1)
    before, after = cells_found(model), cells_found(result.model)
    kept, changed = before.keys() & after.keys(), before.keys() ^ after.keys()
    boxes = result.boxes
    assert changed
    assert (boxes.kept, boxes.lost, boxes.added) == (
        len(kept),
        len(before) - len(kept),
        len(after) - len(kept),
    )
    assert boxes.marginal == sum((before | after)[cell] < 0.35 for cell in changed)
    assert boxes.overlap == pytest.approx(1, abs=1e-3)
    moves = [abs(before[cell] - after[cell]) for cell in kept]
    assert boxes.score_change == pytest.approx(np.mean(moves), abs=1e-4)


def test_a_small_error_that_loses_boxes_keeps_its_layer_in_float():
    assert quantised(50, wanted_error=1)[1].error < 0.01
    result = quantised(50)[1]
    assert [layer.name for layer in result.layers if layer.stays_float] == ["small"]
    assert (result.boxes.lost, result.boxes.added) == (0, 0)


def test_no_layer_stays_in_float_for_boxes_that_are_kept():
    assert not any(layer.stays_float for layer in quantised(0.1)[1].layers)


def test_the_tool_reports_boxes_in_place_of_a_percentage(tools):
    Path("set").mkdir()
    for number, pixels in enumerate(PICTURES):
        Image.fromarray(pixels).save(f"set/{number}.png")
    arguments = [tools.save(brightness_detector(50)), "--quantise", "set", "-o", "small.ocel"]
    boxes = quantised(50, wanted_error=1)[1].boxes
    said = call("convert-model", *arguments, "--detect", "yolo", "--wanted-error", 100).stdout
    assert f"\nboxes    {boxes.kept} kept, {boxes.lost} lost and {boxes.added} added" in said
    assert "\nerror " not in said

    blind = call("convert-model", *arguments, "--detect", "yolo", "--score", 1).stdout
    assert "finds nothing" in blind
    assert "\nerror " in blind

    bare = call("convert-model", *arguments, "--std", 255)
    assert "with --detect" in bare.stderr
    assert "\nerror " in bare.stdout
