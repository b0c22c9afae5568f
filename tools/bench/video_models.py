"""Detectors that both Ocellus and Ultralytics take, and a video in which they find things."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from cases import Array
from settings import Settings

PEOPLE = 12
RATE = 30


def street(settings: Settings, count: int, width: int, height: int) -> Iterator[Array]:
    """BGR frames in which copies of a person walk across a photo, with a sensor's noise."""
    photos = settings.shared / "images"
    scene = cv2.resize(np.array(cv2.imread(str(photos / "coffee.png"))), (width, height))
    side = height // 4
    person = cv2.resize(np.array(cv2.imread(str(photos / "astronaut.png"))), (side, side))
    random = np.random.default_rng(0)
    noise = random.integers(0, 5, (8, *scene.shape), np.uint8)
    for number in range(count):
        frame = cv2.add(scene, noise[number % len(noise)])
        for i in range(PEOPLE):
            row, lap = i % 3, width - side
            x = (i // 3 * lap // 4 + (row - 1 or 2) * number * width // 600) % lap
            y = row * height // 3
            frame[y : y + side, x : x + side] = person
        yield frame


def write_video(settings: Settings, path: Path, count: int, width: int, height: int) -> Path:
    command = f"ffmpeg -v error -f rawvideo -pix_fmt bgr24 -s {width}x{height} -r {RATE} -i -"
    command += " -preset veryfast -vf scale=out_color_matrix=bt709,format=yuv420p -colorspace bt709"
    with subprocess.Popen([*command.split(), path], stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        for frame in street(settings, count, width, height):
            encoder.stdin.write(frame.tobytes())
    return path


def _save(
    settings: Settings,
    model: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    constants: dict[str, Array],
    cells: int,
    path: Path,
) -> Path:
    """With the nodes behind it, and the output and the metadata of Ultralytics' exports."""
    graph = model.graph
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants.items())
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("output0", 1, [1, 84, cells]))
    side = graph.input[0].type.tensor_type.shape.dim[2].dim_value
    names = (settings.shared / "images/coco_labels.txt").read_text().splitlines()
    metadata = {"task": "detect", "imgsz": [side] * 2, "stride": 32, "batch": 1}
    metadata["names"] = dict(enumerate(names))
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def _fields(rows: str, name: str, first: int, end: int) -> tuple[onnx.NodeProto, dict[str, Array]]:
    node = helper.make_node("Gather", [rows, f"{name}_fields"], [name], axis=1)
    return node, {f"{name}_fields": np.arange(first, end)}


def yolov8n(settings: Settings, frame: Array, path: Path) -> Path:
    """Its weights are random, so its scores are stretched until the frame has a few dozen boxes."""
    source = settings.exported / "networks/yolov8n_x1.onnx"
    model = onnx.load(source)
    fitted = cv2.copyMakeBorder(
        cv2.resize(frame, (640, 360)), 140, 140, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3
    )
    blob = cv2.dnn.blobFromImage(fitted, 1 / 255, swapRB=True)
    (rows,) = onnxruntime.InferenceSession(source).run(None, {model.graph.input[0].name: blob})
    low, high = np.sort(rows[0, 4:].max(0))[[-60, -30]]
    gain = 0.15 / (high - low)
    output = model.graph.output[0].name
    (boxes, first), (raw, second) = _fields(output, "xywh", 0, 4), _fields(output, "raw", 4, 84)
    nodes = [
        boxes,
        raw,
        helper.make_node("HardSigmoid", ["raw"], ["chances"], alpha=gain, beta=0.1 - gain * low),
        helper.make_node("Concat", ["xywh", "chances"], ["output0"], axis=1),
    ]
    return _save(settings, model, nodes, first | second, rows.shape[2], path)


def yolox_nano(settings: Settings, path: Path) -> Path:
    """With its trained weights, between the input and the output that a YOLOv8 has."""
    model = onnx.load(settings.shared / "onnx/yolox_nano.onnx")
    graph = model.graph
    for node in graph.node:
        node.input[:] = ["levels" if name == "images" else name for name in node.input]
    bgr, constants = _fields("images", "bgr", 0, 3)
    graph.node.insert(0, bgr)
    graph.node.insert(1, helper.make_node("Mul", ["bgr", "white"], ["levels"]))
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(416 // s) for x in range(416 // s)]
    grid = np.array(cells, np.float32).T
    constants = {"bgr_fields": constants["bgr_fields"][::-1].copy(), "white": np.array(255, "f4")}
    constants |= {"grid": grid[:2], "strides": grid[2:]}
    nodes = [helper.make_node("Transpose", [graph.output[0].name], ["rows"], perm=[0, 2, 1])]
    for part in (("shift", 0, 2), ("logs", 2, 4), ("objectness", 4, 5), ("kinds", 5, 85)):
        node, fields = _fields("rows", *part)
        nodes.append(node)
        constants |= fields
    nodes += [
        helper.make_node("Add", ["shift", "grid"], ["centres"]),
        helper.make_node("Exp", ["logs"], ["sizes"]),
        helper.make_node("Concat", ["centres", "sizes"], ["in_cells"], axis=1),
        helper.make_node("Mul", ["in_cells", "strides"], ["xywh"]),
        helper.make_node("Mul", ["objectness", "kinds"], ["chances"]),
        helper.make_node("Concat", ["xywh", "chances"], ["output0"], axis=1),
    ]
    return _save(settings, model, nodes, constants, len(cells), path)
