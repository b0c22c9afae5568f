"""--detect: each family's layouts, on made-up networks and on YOLOX-nano."""

import io
import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from detectors import CELLS, NAMES, SIDE, Candidates, network, to_frame, yolo
from helpers import call, identity, noise
from tflite_helpers import Operator, Subgraph, Tensor, const, file_of

WIDTH, HEIGHT = 150, 91
ALL = Candidates.draw(CELLS)


@pytest.fixture
def photo(tools):
    Image.new("RGB", (WIDTH, HEIGHT), "white").save("photo.png")
    return "photo.png"


def expect(outputs, candidates, kept):
    boxes, scores, classes = outputs[:3]
    assert 3 < len(kept) < len(candidates.rows)
    np.testing.assert_allclose(scores, candidates.chances.max(1)[kept], 1e-5)
    np.testing.assert_array_equal(
        classes, candidates.chances.argmax(1)[kept].astype("i4"), strict=True
    )
    np.testing.assert_allclose(boxes, to_frame(candidates.corners[kept], WIDTH, HEIGHT), atol=1e-3)


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_yolo_suppresses_by_class_and_names_the_classes(tools, photo, schedule):
    flags = ("--detect", "yolo", "--iou", 0.3, "--schedule", schedule)
    model = tools.save(yolo())
    kept = ALL.winners(0.25, 0.3)
    expect(tools.run(model, [photo], *flags), ALL, kept)
    found = tools.last["detections"]
    assert [each["label"] for each in found] == [NAMES[c] for c in ALL.chances.argmax(1)[kept]]
    across = ALL.winners(0.25, 0.3, by_class=False)
    assert len(across) < len(kept)
    expect(tools.run(model, [photo], *flags, "--across-classes"), ALL, across)


def test_thresholds_change_without_compiling(tools, photo):
    model = tools.save(yolo())
    profile = tools.report(model, "-i", photo, "--detect", "yolo", "--profile")["profile"]
    assert (profile["downloads"], profile["waits"]) == (1, 1)
    assert profile["uploads"] == 1
    outputs = tools.run(model, [photo], "--detect", "yolo", "--score", 0.6, "--iou", 0.2)
    expect(outputs, ALL, ALL.winners(0.6, 0.2))
    outputs = tools.run(model, [photo], "--detect", "yolo", "--score", 1, "--draw")
    assert [each.shape for each in outputs] == [(0, 4), (0,), (0,)]
    assert (tools.last["detections"], tools.last["programs_compiled"]) == ([], 0)


def test_a_converted_detector_needs_no_flags(tools, photo):
    call("convert-model", tools.save(yolo()), "-o", "network.ocel")
    Path("labels.txt").write_text("a\nb\nc\n")
    flags = ("--detect", "yolo", "--max-boxes", 5, "--labels", "labels.txt", "--source", "nv12")
    call("convert-model", "network.ocel", *flags, "-o", "m.ocel")
    expect(tools.run("m.ocel", [photo]), ALL, ALL.winners(0.25, 0.7)[:5])
    assert tools.last["detections"][0]["label"] in "abc"
    assert len(tools.run("m.ocel", [photo], "--score", ALL.chances.max() - 1e-4)[0]) == 1
    assert "whole detector already" in tools.refusal("m.ocel", "-i", photo, "--detect", "yolo")
    Path("labels.txt").write_text("a\n")
    assert "has 3 classes" in tools.refusal("m.ocel", "-i", photo, "--labels", "labels.txt")
    assert (
        tools.report("network.ocel", "-i", photo, "--detect", "yolo")["detections"][0]["label"]
        in NAMES.values()
    )


def test_yolov5_multiplies_by_its_objectness(tools, photo):
    some = Candidates.draw(3 * CELLS)
    objectness = np.linspace(0.3, 1, 3 * CELLS)
    rows = np.insert(some.rows, 4, objectness, 1)
    some.chances *= objectness[:, None]
    outputs = tools.run(tools.save(network({"boxes": rows[None]})), [photo], "--detect", "yolo")
    expect(outputs, some, some.winners(0.25, 0.45))
    assert "label" not in tools.last["detections"][0]


def test_a_network_that_needs_no_suppression_gets_none(tools, photo):
    some = Candidates.draw(30)
    rows = np.column_stack([some.corners, some.chances.max(1), some.chances.argmax(1)])
    outputs = tools.run(tools.save(network({"y": rows[None]})), [photo], "--detect", "yolo")
    expect(outputs, some, some.winners(0.25, 1))


def test_pose_gives_points_with_their_confidence(tools, photo):
    points = np.random.default_rng(1).uniform(0, (SIDE, SIDE, 1), (CELLS, 17, 3))
    rows = np.hstack([ALL.rows, points.reshape(CELLS, -1)])
    model = network({"y": rows.T[None]}, {"task": "pose", "kpt_shape": [17, 3]})
    outputs = tools.run(tools.save(model), [photo], "--detect", "yolo", "--draw")
    kept = ALL.winners(0.25, 0.7)
    expect(outputs, ALL, kept)
    expected = np.dstack([to_frame(points[kept, :, :2], WIDTH, HEIGHT), points[kept, :, 2]])
    np.testing.assert_allclose(outputs[3], expected, atol=1e-3)
    np.testing.assert_allclose(tools.last["detections"][0]["points"], expected[0], atol=1e-3)


def test_segmentation_gives_a_mask_for_each_box(tools):
    weights, prototypes = noise(CELLS, 4), noise(4, 16, 16, seed=1)
    rows = np.hstack([ALL.rows, weights])
    model = tools.save(network({"y": rows.T[None], "prototypes": prototypes[None]}))
    Image.new("RGB", (256, 128)).save("photo.png")
    boxes, _, _, masks = tools.run(
        model, ["photo.png"], "--detect", "yolo", "--full-masks", "--draw"
    )
    y, x = np.mgrid[:128, :256]
    for box, mask, own in zip(boxes, masks, weights[ALL.winners(0.25, 0.7)], strict=True):
        levels = cv2.resize(np.tensordot(own, prototypes, 1), (256, 256))[64:192]
        inside = (x >= box[0]) & (x < box[2]) & (y >= box[1]) & (y < box[3])
        assert np.mean(mask != 255 * (inside & (levels > 0))) < 1e-3
    assert masks.any()
    assert tools.run(model, ["photo.png"], "--detect", "yolo")[3].shape == (len(boxes), SIDE, SIDE)


def test_a_tflite_export_gives_fractions_and_has_its_names_attached(tools, photo):
    rows = (ALL.rows / [*[SIDE] * 4, 1, 1, 1]).T[None].astype("f4")
    image, result = Tensor(np.zeros((1, SIDE, SIDE, 3), "f4")), Tensor(rows)
    adding = Operator("ADD", [const(rows), const(np.zeros(1, "f4"))], [result], "Add")
    file = io.BytesIO(file_of(Subgraph([image], [result], [adding])))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.json", json.dumps({"task": "detect", "names": NAMES}))
    Path("m.tflite").write_bytes(file.getvalue())
    expect(tools.run("m.tflite", [photo], "--detect", "yolo"), ALL, ALL.winners(0.25, 0.7))
    assert {each["label"] for each in tools.last["detections"]} == set(NAMES.values())


@pytest.mark.parametrize("kind", ["detr", "rt-detr", "joined", "joined, best"])
def test_each_detr_scores_in_its_own_way(tools, photo, kind):
    logits, codes = 2 * noise(20, 5), Candidates.draw(20).rows[:, :4] / SIDE
    chances = 1 / (1 + np.exp(-logits))
    outputs, nodes, metadata = {"logits": logits[None], "pred_boxes": codes[None]}, [], {}
    if kind == "detr":
        chances = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True))[:, :-1]
    elif kind == "rt-detr":
        nodes = [
            make_node("Slice", ["images", "zero", "two", "last"], ["grid"]),
            make_node("GridSample", ["images", "grid"], ["sampled"]),
        ]
        nodes += [
            make_node("Constant", [], [n], value_ints=[v])
            for n, v in (("zero", 0), ("two", 2), ("last", 3))
        ]
    elif kind == "joined":
        outputs = {"y": np.hstack([codes, chances])[None]}
    else:
        outputs = {"y": np.column_stack([codes, chances.max(1), chances.argmax(1)])[None]}
        metadata = {"names": dict(enumerate("abcde"))}
    if kind != "rt-detr":
        chances = chances * (chances == chances.max(1, keepdims=True))
    model = tools.save(network(outputs, metadata, nodes=nodes))
    boxes, scores, classes = tools.run(model, [photo], "--detect", "detr")
    order = np.argsort(-chances.ravel())[: np.sum(chances > 0.5)]
    queries, kinds = np.unravel_index(order, chances.shape)
    np.testing.assert_allclose(scores, chances[queries, kinds], 1e-5)
    np.testing.assert_array_equal(classes, kinds)
    corners = np.clip(Candidates.draw(20).corners[queries] / SIDE, 0, 1)
    np.testing.assert_allclose(boxes, corners * [WIDTH, HEIGHT, WIDTH, HEIGHT], atol=1e-3)


def test_flags_override_the_familys_preprocessing(tools, photo):
    flags = ("--detect", "yolo", "--fit", "stretch", "--std", 510)
    boxes, scores, _ = tools.run(tools.save(yolo()), [photo], *flags)
    np.testing.assert_allclose(scores[0], ALL.chances.max() / 2, 1e-5)
    best = np.clip(ALL.corners[ALL.chances.max(1).argmax()] / SIDE, 0, 1)
    np.testing.assert_allclose(boxes[0], best * [WIDTH, HEIGHT, WIDTH, HEIGHT], atol=1e-3)


@pytest.mark.parametrize(
    ("model", "family", "words"),
    [
        (network({"y": noise(1, 1000)}), "yolo", ["'y' f32 [1, 1000]", "[1, 4 + classes, 84]"]),
        (network({"y": noise(1, CELLS, 9)}), "yolo", ["[1, 84, 9]", "[1, 252, 5 + classes]"]),
        (yolo(), "yolox", ["[1, 7, 84]", "[1, 84, 5 + classes]"]),
        (network({"y": noise(1, 10)}), "detr", ["[1, 10]", "[1, queries, 4]"]),
        (identity(noise(3, 5)), "yolo", ["[3, 5]", "one image"]),
        (network({"y": ALL.rows.T[None]}, {"task": "depth"}), "yolo", ["task is 'depth'"]),
        (network({"y": ALL.rows.T[None]}, {"task": "pose"}), "yolo", ["kpt_shape"]),
        (
            network({"y": ALL.rows.T[None]}, {"names": {0: "a"}}),
            "yolo",
            ["names 1 classes", "has 3"],
        ),
        (network({"y": ALL.rows.T[None]}, {"names": "cat, dog"}), "yolo", ["'names'"]),
    ],
)
def test_a_model_that_does_not_fit_is_told_why(tools, photo, model, family, words):
    message = tools.refusal(tools.save(model), "-i", photo, "--detect", family)
    assert all(word in message for word in words), message


def test_a_threshold_makes_a_detector_of_a_network_of_a_certain_family(tools, photo):
    expect(tools.run(tools.save(yolo()), [photo], "--score", 0.5), ALL, ALL.winners(0.5, 0.7))


def test_a_batch_gives_each_frames_boxes_and_says_whose_they_are(tools):
    model = ocellus.Model.load(tools.save(yolo())).with_detection("yolo", batch=True, max_boxes=20)
    session = ocellus.Session(model.with_inputs(["score_threshold"]), cache_dir="")
    assert model.labels == list(NAMES.values())
    for levels in ([255, 120, 200], [150, 255], [255], [130, 140, 250, 255, 160]):
        batch = np.array(levels, np.uint8).reshape(-1, 1, 1, 1) * np.ones(
            (1, HEIGHT, WIDTH, 3), "u1"
        )
        outputs = session.run({"images": batch, "score_threshold": np.array(0.5, "f4")})
        expected = [
            (n, i)
            for n, level in enumerate(levels)
            for i in ALL.winners(0.5 * 255 / level, 0.7)[:20]
        ]
        numbers, kept = np.array(expected).T
        np.testing.assert_array_equal(outputs["frames"], numbers)
        np.testing.assert_allclose(
            outputs["boxes"], to_frame(ALL.corners[kept], WIDTH, HEIGHT), atol=1e-3
        )
    assert session.counters.programs_compiled == 1


def test_a_second_network_takes_the_boxes_of_a_whole_batch(tools):
    """Its answer is the level of the frame that a box is from."""
    tools.save(yolo(), "first.onnx")
    tools.save(network({"y": np.ones((1, 1))}, dimmed=np.s_[:]), "second.onnx")

    def node(op, inputs, outputs, **attributes):
        return {
            "op": op,
            "inputs": inputs.split(","),
            "outputs": outputs.split(","),
            "attributes": attributes,
        }

    def crop(inputs, name):
        return [
            node("CropResize", inputs, f"{name}_rgb", size=[SIDE, SIDE], sampling="half_pixel"),
            node("Normalize", f"{name}_rgb,zeros,levels", f"{name}_unit", layout="nhwc"),
            node("Transpose", f"{name}_unit", name, perm=[0, 3, 1, 2]),
        ]

    nodes = [
        node("FitBox", "frame", "views,numbers", size=[SIDE, SIDE]),
        *crop("frame,views,numbers", "small"),
        node("Model", "small", "columns", path="first.onnx"),
        node("Transpose", "columns", "rows", perm=[0, 2, 1]),
        node("MakeBoxes", "rows", "all", coding="centre_size", size=[SIDE, SIDE]),
        node("Gather", "rows,four", "chances", axis=2),
        node("SelectBoxes", "all,chances", "best,scores,,,frames", capacity=3, score_threshold=0.3),
        node("UndoFit", "best,views", "regions"),
        *crop("frame,regions,frames", "crops"),
        node("Model", "crops", "answers", path="second.onnx"),
    ]
    constants = [
        {"name": "zeros", "type": "f32", "shape": [3], "values": [0] * 3},
        {"name": "levels", "type": "f32", "shape": [3], "values": [255] * 3},
        {"name": "four", "type": "i64", "shape": [], "values": [4]},
    ]
    inputs = [{"name": "frame", "type": "u8", "shape": ["batch", "height", "width", 3]}]
    description = {
        "inputs": inputs,
        "constants": constants,
        "nodes": nodes,
        "outputs": ["frames", "answers"],
    }
    Path("both.json").write_text(json.dumps(description))
    levels = np.array([255, 10, 204], np.uint8)
    batch = levels.reshape(-1, 1, 1, 1) * np.ones((1, 80, 80, 3), np.uint8)
    numbers, answers = tools.run("both.json", [batch], "--profile")
    np.testing.assert_array_equal(numbers, [0, 0, 0, 2, 2, 2])
    np.testing.assert_allclose(answers[:, 0], levels[numbers] / 255, 1e-5)
    assert tools.last["profile"]["waits"] == 1


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_yolox_finds_what_its_manifest_says(tools, shared, precision):
    flags = ("--detect", "yolox", "--score", 0.4, "--labels", shared / "images/coco_labels.txt")
    call("convert-model", shared / "onnx/yolox_nano.onnx", *flags, "-o", "m.ocel")
    for name, things in {
        "astronaut": [("person", 0.93, [11, 20, 369, 507])],
        "cat": [("cat", 0.62, None)],
        "coffee": [("cup", 0.90, [162, 16, 421, 295]), ("diningtable", 0.74, None)],
    }.items():
        report = tools.report(
            "m.ocel", "-i", shared / f"images/{name}.png", "--precision", precision
        )
        for found, (label, score, box) in zip(report["detections"], things, strict=True):
            assert (found["label"], found["score"]) == (label, pytest.approx(score, abs=0.02))
            assert box is None or frames.overlap(np.array(box), np.array(found["box"])) > 0.98
