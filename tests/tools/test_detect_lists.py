"""Exports that decode or suppress their own boxes give those that they list, in a batch too."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from detectors import CELLS, SIDE, Candidates, network
from helpers import make_model

ALL = Candidates.draw(CELLS)
IOU, SCORE, ROOM = 0.45, 0.3, 100
PIXEL = (90, 120, 150)
# A frame's highest level scales the scores, so that each frame has its own count, and one none.
LEVELS = (255, 0, 160)


class Export:
    """A graph in the making, which starts with `corners` [1, N, 4] and `chances` [1, N, 3]."""

    def __init__(self, kind=np.float32):
        self.nodes, self.constants = [], {}
        self.inputs = {"images": np.zeros((1, 3, SIDE, SIDE), kind)}
        self.image = "images"
        if kind == np.uint8:
            self.image = self.Mul(self.floats("images"), np.float32(1 / 255))
        level = self.ReduceMax(self.image, keepdims=0)
        self.chances = self.Mul(ALL.chances[None].astype("f4"), level)
        self.corners = self.Add(ALL.corners[None].astype("f4"), self.Sub(level, level))

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(make_node(op, list(map(self.name, inputs)), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def name(self, value):
        if isinstance(value, str):
            return value
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(value)
        return name

    def floats(self, x):
        return self.Cast(x, to=TensorProto.FLOAT)

    def column(self, x):
        return self.floats(self.Reshape(x, [-1, 1]))

    def suppress(self, boxes, scores):
        """Columns of the frame, the class and the box."""
        by_class = self.Transpose(scores, perm=[0, 2, 1])
        picks = self.NonMaxSuppression(boxes, by_class, [ROOM], *np.float32([[IOU], [SCORE]]))
        return [self.Gather(picks, field, axis=1) for field in range(3)]

    def pick(self, rows, positions):
        return self.Gather(self.Squeeze(rows, [0]), positions)

    def best_classes(self):
        """As YOLOv7 does it: the frame, the box, the class and the score."""
        kind, best = self.ArgMax(self.chances, axis=2), self.ReduceMax(self.chances, [2])
        apart = self.Add(self.corners, self.Mul(self.floats(kind), np.float32(640)))
        frame, _, box = self.suppress(apart, best)
        kind, best = (self.column(self.pick(each, box)) for each in (kind, best))
        return self.column(frame), self.pick(self.corners, box), kind, best

    def every_class(self):
        """As YOLO-NAS does it: the frame, the box, the score and the class."""
        frame, kind, box = self.suppress(self.corners, self.chances)
        score = self.GatherElements(self.pick(self.chances, box), self.Unsqueeze(kind, [1]), axis=1)
        return self.column(frame), self.pick(self.corners, box), score, self.column(kind)

    def filled(self, rows, value):
        padded = self.Pad(rows, [0, 0, ROOM, 0], np.float32(value))
        return self.Unsqueeze(self.Slice(padded, [0], [ROOM]), [0])

    def finish(self, **outputs):
        self.nodes += [make_node("Identity", [x], [name]) for name, x in outputs.items()]
        model = make_model(self.nodes, self.inputs, self.constants, list(outputs))
        model.opset_import.append(helper.make_opsetid("TRT", 1))
        return model


def yolov7():
    e = Export()
    return e.finish(output=e.Concat(*e.best_classes(), axis=1))


def ultralytics():
    e = Export()
    frame, box, kind, score = e.best_classes()
    # A plain detector's rows end in no further fields, which the export gathers all the same.
    none = e.Split(e.corners, [4, 0], axis=2, outputs=2)[1]
    extras = e.pick(none, e.Cast(e.Squeeze(frame, [1]), to=TensorProto.INT64))
    model = e.finish(output0=e.filled(e.Concat(box, score, kind, extras, axis=1), 0))
    helper.set_model_props(model, {"task": "detect"})
    return model


def nas_raw():
    e = Export()
    return e.finish(a=e.corners, b=e.chances)


def nas_flat(kind):
    e = Export(kind)
    return e.finish(y=e.Concat(*e.every_class(), axis=1))


def nas_batch(kind):
    e = Export(kind)
    _, box, score, classes = e.every_class()
    return e.finish(
        graph2_num_predictions=e.Reshape(e.Size(score), [1, 1]),
        graph2_pred_boxes=e.filled(box, -1),
        # Only the count says that the rest is not in use.
        graph2_pred_scores=e.Squeeze(e.filled(score, 1), [2]),
        graph2_pred_classes=e.Cast(e.Squeeze(e.filled(classes, -1), [2]), to=TensorProto.INT64),
    )


def tensorrt():
    e = Export()
    centred = e.MatMul(
        e.corners, np.float32([[1, 0, -2, 0], [0, 1, 0, -2], [1, 0, 2, 0], [0, 1, 0, 2]]) / 2
    )
    settings = {"iou_threshold": IOU, "score_threshold": SCORE, "max_output_boxes": ROOM}
    settings |= {"background_class": [-1], "box_coding": [1], "plugin_version": "1"}
    lists = e.EfficientNMS_TRT(centred, e.chances, outputs=4, domain="TRT", **settings)
    names = ("num_dets", "det_boxes", "det_scores", "det_classes")
    return e.finish(**dict(zip(names, lists, strict=True)))


def d_fine(*steps):
    e = Export()
    e.nodes += steps
    e.inputs["orig_target_sizes"] = np.zeros((1, 2), np.int64)
    sides = e.Unsqueeze(e.floats(e.Tile("orig_target_sizes", [1, 2])), [1])
    corners = e.Mul(e.Div(e.corners, np.float32(SIDE)), sides)
    scores, places = e.TopK(e.Flatten(e.chances), [ROOM], outputs=2)
    boxes = e.Gather(e.Squeeze(corners, [0]), e.Div(places, 3))
    return e.finish(labels=e.Mod(places, 3), boxes=boxes, scores=scores)


def best_class(chances, score=SCORE, iou=IOU):
    kept = Candidates(ALL.centres, ALL.sizes, chances).winners(score, iou)
    return [(box, chances[box].argmax()) for box in kept]


def every_class(chances, score=SCORE, iou=IOU):
    groups = [frames.groups(ALL.corners, chances[:, kind], score, iou) for kind in range(3)]
    pairs = [(group[0], kind) for kind in range(3) for group in groups[kind]]
    return sorted(pairs, key=lambda pair: -chances[pair])


EXPORTS = {
    "YOLOv7": (yolov7, "yolo", best_class),
    "Ultralytics": (ultralytics, "yolo", best_class),
    "TensorRT": (tensorrt, "yolo", every_class),
    "YOLO-NAS, raw": (nas_raw, "yolo", lambda chances: best_class(chances, 0.25, 0.7)),
    "YOLO-NAS, flat": (lambda: nas_flat(np.float32), "yolo", every_class),
    "YOLO-NAS, flat, u8": (lambda: nas_flat(np.uint8), "yolo", every_class),
    "YOLO-NAS, batch": (lambda: nas_batch(np.float32), "yolo", every_class),
    "YOLO-NAS, batch, u8": (lambda: nas_batch(np.uint8), "yolo", every_class),
    "D-FINE": (d_fine, "detr", lambda chances: every_class(chances, 0.5, 1)),
}


def check(found, rule, levels, wanted=(0, 1, 2)):
    """The frames have twice the network's size."""
    expected = []
    for frame, level in enumerate(levels):
        chances = ALL.chances * level / 255
        expected += [
            (*np.clip(2 * ALL.corners[box], 0, 2 * SIDE), chances[box, kind], kind, frame)
            for box, kind in rule(chances)
            if kind in wanted
        ]
    whose = found["frames"] if "frames" in found else np.zeros(len(found["scores"]))
    rows = np.column_stack([found["boxes"], found["scores"], found["classes"], whose])
    assert len(expected) > 3 or not any(levels)
    np.testing.assert_allclose(rows, np.reshape(expected, (-1, 7)), atol=1e-3)


def pictures(levels):
    return {"images": np.stack([np.full((2 * SIDE, 2 * SIDE, 3), x, np.uint8) for x in levels])}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_boxes_for_a_frame_and_for_a_batch(tools, export):
    make, family, rule = EXPORTS[export]
    model = ocellus.Model.load(tools.save(make()))
    assert model.recognise_family() == family
    session = ocellus.Session(model.with_detection(), device="reference")
    for level in LEVELS:
        check(session.run(pictures([level])), rule, [level])
    detector = model.with_detection(batch=True).with_classes([0, 2])
    assert [each.shape[1:] for each in detector.outputs] == [[4], [], [], []]
    session = ocellus.Session(ocellus.Model.from_bytes(detector.to_bytes()), device="host")
    for levels in (LEVELS, LEVELS[:1], LEVELS[1:], [0, 0]):
        check(session.run(pictures(levels)), rule, levels, (0, 2))


@pytest.mark.parametrize("export", ["YOLOv7", "TensorRT"])
def test_a_batch_with_its_own_suppression_runs_on_the_device(tools, export):
    make, _, rule = EXPORTS[export]
    detector = ocellus.Model.load(tools.save(make())).with_detection(batch=True)
    session = ocellus.Session(detector, wait_for_device=True)
    for levels in (LEVELS, LEVELS[1:]):
        check(session.run(pictures(levels)), rule, levels)


def test_an_export_with_suppression_runs_on_two_streams(tools):
    for name, level in (("a", 255), ("b", 160)):
        Path(f"{name}.rgb").write_bytes(pictures([level] * 3)["images"].tobytes())
    streams = ("-i", "a.rgb", "-i", "b.rgb", "--frame-size", f"{2 * SIDE}x{2 * SIDE}")
    done = tools.run_model(tools.save(ultralytics()), *streams, "--device", "host", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    counts = [len(best_class(ALL.chances * level / 255)) for level in (255, 160)]
    found = sorted((x["stream"], len(x["detections"])) for x in lines if "detections" in x)
    assert found == sorted(3 * list(enumerate(counts)))


@pytest.mark.parametrize(("export", "other"), [("D-FINE", "yolo"), ("YOLOv7", "detr")])
def test_a_list_is_told_its_family(tools, export, other):
    make, family, _ = EXPORTS[export]
    with pytest.raises(ocellus.Error, match=f"Use the family '{family}'"):
        ocellus.Model.load(tools.save(make())).with_detection(other)


def the_box(tools, model, family):
    detector = ocellus.Model.load(tools.save(model)).with_detection(family)
    found = ocellus.Session(detector, device="reference").run(pictures([255]))
    np.testing.assert_allclose(found["boxes"], [[16, 56, 80, 88]], atol=1e-3)
    np.testing.assert_allclose([found["scores"], found["classes"]], [[0.9], [1]], atol=1e-5)
    return detector, found


@pytest.mark.parametrize("ending", [(1, 0.9), (0.9, 1)])
def test_the_values_tell_a_class_from_a_score(tools, ending):
    the_box(tools, network({"y": np.array([[0, 8, 28, 40, 44, *ending], [0] * 7])}), "yolo")


def test_rows_of_seven_in_another_order_are_refused(tools):
    e = Export()
    frame, box, kind, score = e.best_classes()
    model = ocellus.Model.load(tools.save(e.finish(y=e.Concat(frame, kind, box, score, axis=1))))
    assert model.recognise_family() is None
    with pytest.raises(ocellus.Error, match="no detector of the family 'yolo'"):
        model.with_detection("yolo")


def test_the_size_that_d_fine_takes_is_a_width_and_a_height(tools):
    model = d_fine()
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_value = 3 * SIDE
    detector = ocellus.Model.load(tools.save(model)).with_detection()
    found = ocellus.Session(detector, device="reference").run(pictures([255]))
    check(found, EXPORTS["D-FINE"][2], [255])


def with_own_preprocessing():
    """As YOLOv6's --with-preprocess."""
    model = yolov7()
    for node in model.graph.node:
        node.input[:] = ["fractions" if name == "images" else name for name in node.input]
    steps = [
        make_node(
            "Constant", [], ["order"], value=onnx.numpy_helper.from_array(np.array([2, 1, 0]))
        ),
        make_node(
            "Constant", [], ["share"], value=onnx.numpy_helper.from_array(np.float32(1 / 255))
        ),
        make_node("Gather", ["images", "order"], ["rgb"], axis=1),
        make_node("Mul", ["rgb", "share"], ["fractions"]),
    ]
    for step in steps[::-1]:
        model.graph.node.insert(0, step)
    return model


def with_vit():
    """As DEIMv2 with DINOv3."""
    weights = onnx.numpy_helper.from_array(np.ones((1, 3, 16, 16), "f4"))
    return d_fine(
        make_node("Constant", [], ["weights"], value=weights),
        make_node("Conv", ["images", "weights"], ["patches"], strides=[16, 16]),
        make_node("Softmax", ["patches"], ["attention"]),
    )


@pytest.mark.parametrize(
    ("make", "centre", "top"),
    [
        (yolov7, np.divide(PIXEL, 255), [114 / 255] * 3),
        (with_own_preprocessing, PIXEL[::-1], [114] * 3),
        (lambda: nas_flat(np.uint8), PIXEL, [114] * 3),
        (d_fine, np.divide(PIXEL, 255), np.divide(PIXEL, 255)),
        (with_vit, [-0.577, 0.065, 0.810], [-0.577, 0.065, 0.810]),
    ],
    ids=["YOLOv7", "YOLOv6", "YOLO-NAS", "D-FINE", "DEIMv2"],
)
def test_each_export_gets_its_own_preprocessing(tools, make, centre, top):
    Image.new("RGB", (2 * SIDE, SIDE), PIXEL).save("photo.png")
    flags = ("--detect", "auto", "--device", "reference", "--tensor", "images/preprocessing/result")
    image = tools.run(tools.save(make()), ["photo.png"], *flags)[3][0]
    np.testing.assert_allclose([image[:, 32, 32], image[:, 0, 32]], [centre, top], atol=1e-3)


def rf_detr(notes=None, **more):
    dets, labels = np.full((1, 20, 4), 0.5), np.full((1, 20, 4), -6.0)
    dets[0, 5], labels[0, 5, 1] = np.array([24, 36, 32, 16]) / SIDE, np.log(9)
    metadata = {"rfdetr_inference": json.dumps(notes)} if notes else {}
    return network({"dets": dets, "labels": labels, **more}, metadata)


def test_rf_detrs_metadata_names_its_classes_and_its_resize(tools):
    stripes = {"images": np.tile(np.uint8([0, 255, 0]), (1, 3 * SIDE, 3, SIDE)).swapaxes(2, 3)}
    for antialias, level in ((False, 255), (True, 85)):
        notes = {"class_id_to_name": {1: "it's: 1", 3: "grün"}, "resize_antialias": antialias}
        detector, _ = the_box(tools, rf_detr(notes), None)
        assert detector.labels == ["0", "it's: 1", "2", "grün"]
        fed = detector.with_outputs(["images/preprocessing/result"])
        image = ocellus.Session(fed, device="reference").run(stripes)["images/preprocessing/result"]
        assert image[0, 0, 9, 9] == pytest.approx((level - 123.675) / 58.395, abs=1e-3)


def test_rf_detr_gives_each_box_its_querys_mask(tools):
    masks = np.full((1, 20, 16, 16), 5.0)
    masks[0, 5, :, 6:] = -5
    expected = np.zeros((SIDE, SIDE), np.uint8)
    expected[28:44, 8:24] = 255
    np.testing.assert_array_equal(
        the_box(tools, rf_detr(masks=masks), None)[1]["masks"], [expected]
    )
