"""Twenty tracked boxes with their captions on a 1080p frame, beside Ultralytics' Results.plot."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from ultralytics.engine.results import Results

from settings import Settings
from table import Table, take_turns
from timing import timer

WIDTH, HEIGHT, SIDE, BOXES = 1920, 1080, 640, 20
NAMES = dict(enumerate(["person", "bicycle", "car", "motorcycle", "airplane", "bus"]))


def fixed_detector() -> bytes:
    """A network without suppression, which finds the same boxes in any picture."""
    random = np.random.default_rng(0)
    corners = random.uniform((0, 150), (550, 355), (BOXES, 2))
    sizes = random.uniform((27, 50), (87, 140), (BOXES, 2))
    scores, classes = random.uniform(0.3, 1, BOXES), random.integers(len(NAMES), size=BOXES)
    rows = np.column_stack([corners, corners + sizes, scores, classes]).astype(np.float32)[None]
    graph = helper.make_graph(
        [helper.make_node("Identity", ["rows"], ["found"])],
        "fixed",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("found", TensorProto.FLOAT, rows.shape)],
        [numpy_helper.from_array(rows, "rows")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    helper.set_model_props(model, {"names": str(NAMES)})
    return bytes(model.SerializeToString())


def run(settings: Settings) -> None:
    ocellus = settings.module()
    bgr = cv2.resize(np.asarray(cv2.imread(str(settings.photos()[0]))), (WIDTH, HEIGHT))
    with tempfile.TemporaryDirectory() as folder:
        network, video = Path(folder, "fixed.onnx"), Path(folder, "frame.y4m")
        network.write_bytes(fixed_detector())
        planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420).tobytes()
        video.write_bytes(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 C420\nFRAME\n".encode() + planes)
        detector = ocellus.Detector(network, family="yolo", device="host")
        (on_i420,) = detector.stream(video, track=True)
        (on_bgr,) = detector.stream([bgr], track=True, order="bgr")

    table = Table("ms", ["Ocellus", "Ultralytics"], "Ultralytics", settings.rounds)
    for name, result in {"an I420 frame": on_i420, "a BGR picture": on_bgr}.items():
        rows = np.column_stack([result.boxes, result.tracks, result.scores, result.classes])
        assert len(rows) == BOXES
        theirs = Results(bgr, "", NAMES, boxes=rows)
        # The property itself would keep its first drawing.
        ours = partial(ocellus.Result.drawn_frame.func, result)
        times = take_turns({"Ocellus": timer(ours), table.peer: timer(theirs.plot)}, table.rounds)
        table.print_row(name, times, "-")
