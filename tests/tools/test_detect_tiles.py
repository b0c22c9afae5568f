"""A detector on tiles. The expected boxes are those that were painted."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import blobs
import ocellus
from crowds import count_found, paste_people
from detectors import SIDE
from helpers import FULL, call

LARGE = (400, 300)


def load(task="detect", **options):
    network = ocellus.Model.from_bytes(blobs.detector(task).SerializeToString())
    return network.with_detection("yolo", **options)


def detect(model, boxes, size=LARGE, device="host", **settings):
    frame = {"images": blobs.picture(boxes, *size)}
    return ocellus.Session(model, device=device).run(frame | settings)


def assert_finds(found, boxes, numbers=None, within=0.01):
    """The scores fall with an object's number, so they come in that order."""
    numbers = np.arange(len(boxes)) if numbers is None else np.array(numbers)
    np.testing.assert_allclose(found["scores"], blobs.score_of(numbers), 1e-5)
    np.testing.assert_array_equal(found["classes"], blobs.class_of(numbers))
    np.testing.assert_allclose(found["boxes"], np.array(boxes)[numbers], atol=within)


@pytest.mark.parametrize("seed", range(3))
def test_each_small_object_is_found_once_where_the_whole_frame_shows_none(seed):
    boxes = blobs.scattered(*LARGE, seed)
    assert len(detect(load(), boxes)["boxes"]) == 0
    assert_finds(detect(load().with_tiles(), boxes), boxes)


@pytest.mark.parametrize("seed", range(3))
def test_an_object_that_every_tile_cuts_gives_one_whole_box(seed):
    boxes = blobs.scattered(*LARGE, seed, sides=(18, 39))
    assert_finds(detect(load().with_tiles(), boxes), boxes, within=1.01)


def test_a_large_object_comes_from_the_whole_frame_and_hides_no_small_one_in_front_of_it():
    boxes = [[50, 25, 275, 250], [300, 10, 310, 20], [320, 10, 330, 20], [120, 120, 128, 130]]
    assert blobs.class_of(0) == blobs.class_of(3)
    assert_finds(detect(load().with_tiles(), boxes), boxes, within=LARGE[0] / SIDE)


@pytest.mark.parametrize("left", range(40, 70, 5))
def test_objects_that_the_detector_keeps_apart_stay_apart_on_a_seam(left):
    # The first and the last have one class, and an IoU of 0.6.
    boxes = [[left, 20, left + 10, 40], [200, 9, 209, 19], [220, 9, 229, 19]]
    boxes.append([left + 2, 21, left + 12, 41])
    assert_finds(detect(load().with_tiles(), boxes, (250, 100)), boxes)


def test_a_frame_that_fits_one_tile_gives_what_the_detector_gives():
    boxes = [[0, 0, 20, 20], [30, 10, 64, 40]]
    assert_finds(detect(load().with_tiles(), boxes, (64, 40)), boxes)
    assert len(detect(load().with_tiles(), [])["boxes"]) == 0


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_frames_of_any_size_take_one_compile(tmp_path, schedule):
    session = ocellus.Session(load().with_tiles(), schedule=schedule, cache_dir=tmp_path)
    compiled = []
    for size in ((400, 300), (641, 481), (130, 50), (45, 250), (64, 64), (41, 41)):
        boxes = blobs.scattered(*size, 1, sides=(5, 30))
        found = session.run({"images": blobs.picture(boxes, *size)})
        assert_finds(found, boxes, within=1.5)
        compiled.append(session.counters.programs_compiled)
    assert compiled[0] == compiled[-1]


def test_a_larger_side_and_the_most_boxes_are_heeded():
    boxes = np.array([[8, 8, 12, 12], [100, 100, 120, 120], [200, 40, 220, 60], [300, 8, 320, 28]])
    assert_finds(detect(load().with_tiles(), boxes), boxes)
    assert_finds(detect(load().with_tiles(128), boxes), boxes, [1, 2, 3], within=2)
    assert_finds(detect(load().with_tiles(max_boxes=2), boxes), boxes, [0, 1])


def test_a_crowd_may_have_more_boxes_than_one_view():
    boxes = blobs.scattered(*LARGE, 0)
    assert len(boxes) > 60
    assert_finds(detect(load(max_boxes=12).with_tiles(), boxes), boxes)


def test_thresholds_and_classes_are_set_before_or_after():
    boxes = blobs.scattered(*LARGE, 0)
    bees = [1, 4, 7]
    least = np.array(blobs.score_of(8.5), "f4")
    for model in (
        load().with_classes("bee").with_inputs(["score_threshold"]).with_tiles(),
        load().with_tiles().with_classes("bee").with_inputs(["score_threshold"]),
    ):
        assert_finds(detect(model, boxes, score_threshold=least), boxes, bees)


def test_each_frame_of_a_batch_has_its_own_boxes():
    lists = [
        blobs.scattered(200, 130, seed, (5, 30))[:count] for seed, count in enumerate((9, 0, 5))
    ]
    frames = np.vstack([blobs.picture(boxes, 200, 130) for boxes in lists])
    found = ocellus.Session(load(batch=True).with_tiles(), device="host").run({"images": frames})
    assert found["frames"].tolist() == [0] * 9 + [2] * 5
    np.testing.assert_allclose(found["boxes"], np.vstack(lists), atol=1.01)


def test_points_and_corners_are_in_the_frames_pixels():
    boxes = blobs.scattered(*LARGE, 0)
    found = detect(load("pose").with_tiles(), boxes)
    assert_finds(found, boxes)
    np.testing.assert_allclose(
        found["points"][:, 0, :2], (boxes[:, :2] + boxes[:, 2:]) / 2, atol=0.01
    )
    found = detect(load("obb").with_tiles(), boxes)
    assert_finds(found, boxes)
    ends = np.hstack([found["corners"].min(1), found["corners"].max(1)])
    np.testing.assert_allclose(ends, boxes, atol=0.01)


def test_a_mask_spans_the_frame_and_comes_from_its_own_tile():
    boxes = blobs.scattered(200, 130, 0, sides=(9, 12))
    found = detect(load("segment", full_masks=True, max_boxes=20).with_tiles(), boxes, (200, 130))
    assert_finds(found, boxes)
    for mask, box in zip(found["masks"] > 0, boxes, strict=True):
        painted = blobs.picture([box], 200, 130)[0, ..., 1] > 0
        assert (mask & painted).sum() > 0.7 * (mask | painted).sum()


def test_a_network_with_its_own_suppression_takes_tiles():
    network = ocellus.Model.from_bytes(blobs.suppressing_detector().SerializeToString())
    boxes = blobs.scattered(200, 130, 0)
    for batch in (False, True):
        model = network.with_detection("yolo", batch=batch).with_tiles()
        assert_finds(detect(model, boxes, (200, 130)), boxes)


def test_a_converted_detector_gets_tiles_from_either_tool(tools):
    boxes = blobs.scattered(*LARGE, 0)
    Image.fromarray(blobs.picture(boxes, *LARGE)[0]).save("photo.png")
    network = tools.save(blobs.detector())
    call("convert-model", network, "--detect", "yolo", "-o", "plain.ocel")
    call("convert-model", "--tile", "plain.ocel", "-o", "tiled.ocel")
    for model in (
        ("plain.ocel", "--tile"),
        ("tiled.ocel",),
        ("tiled.ocel", "--tile"),
        (network, "--tile", SIDE, "--tile-overlap", 0.3),
    ):
        found = tools.report(*model, "-i", "photo.png", "--device", "host")["detections"]
        np.testing.assert_allclose([each["box"] for each in found], boxes, atol=0.01)
        assert found[1]["label"] == "bee"
    assert "already" in tools.refusal("tiled.ocel", "--tile", 100, "-i", "photo.png")


def test_no_kernel_converts_the_whole_frame(tools):
    flags = ("--detect", "yolo", "--tile", "--source", "nv12", "--frame-size", "402x302")
    plan = tools.report(tools.save(blobs.detector()), *flags, "--plan", "--device", "host")["plan"]
    assert any(SIDE in kernel["shape"] for kernel in plan)
    assert not any(402 in kernel["shape"] for kernel in plan)


def test_a_tiled_detector_takes_other_pixel_formats():
    model = load().with_tiles().with_source("bgr")
    boxes = blobs.scattered(*LARGE, 0)
    frame = blobs.picture(boxes, *LARGE)[..., ::-1]
    assert_finds(ocellus.Session(model, device="host").run({"images": frame}), boxes)


def test_what_cannot_have_tiles_is_refused(tools):
    for options, words in (
        ({"side": 3}, "side is 3"),
        ({"overlap": 1}, "overlap is 1"),
        ({"overlap": float("nan")}, "overlap is nan"),
        ({"max_boxes": 0}, "max_boxes is 0"),
    ):
        with pytest.raises(ocellus.Error, match=words):
            load().with_tiles(**options)
    with pytest.raises(ocellus.Error, match="only of a detector"):
        ocellus.Model.load(tools.save(blobs.detector())).with_tiles()
    with pytest.raises(ocellus.Error, match="each tile has its own"):
        load().with_outputs(["boxes", "scores", "classes", "output0"]).with_tiles()
    double = Path(__file__).parents[1] / "runtime/double.json"
    said = call("convert-model", double, "--tile", "-o", "m.ocel", status=1).stderr
    assert "needs a detector" in said
    call("convert-model", double, "--tile=big", "-o", "m.ocel", status=2)


@pytest.mark.skipif(not FULL, reason="85 runs of the network")
def test_yolox_finds_small_people_in_a_4k_picture_once_each(shared):
    model = ocellus.Model.load(shared / "onnx/yolox_nano.onnx").with_detection("yolox")
    session = ocellus.Session(model.with_classes(0).with_tiles(), device="host")
    frame, people = paste_people(shared / "images", seed=0, sides=(96, 160), background="coffee")
    found, twice, _ = count_found(session.run({model.inputs[0].name: frame[None]})["boxes"], people)
    assert found >= 19
    assert twice == 0
