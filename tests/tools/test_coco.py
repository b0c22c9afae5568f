"""run-model --coco and ocellus.CocoWriter, scored by pycocotools."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import clips
import detectors
import ocellus
from helpers import noise

UNUSED = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
COCO_IDS = [each for each in range(1, 91) if each not in UNUSED]
BOXES = [[8, 8, 32, 24], [64, 16, 40, 48], [16, 72, 56, 40]]
"""x, y, width and height in a picture of 128 x 128, which is twice the network's size."""
SCORES = [0.9, 0.8, 0.7]
PETS = {0: "cat", 1: "Guide_Dog", 2: "größe"}


def rows_of(count, classes, extras=0):
    rows = np.zeros((4 + count + extras, detectors.CELLS))
    for cell, ((x, y, width, height), own) in enumerate(zip(BOXES, classes, strict=True)):
        rows[:4, cell] = np.array([x + width / 2, y + height / 2, width, height]) / 2
        rows[4 + own, cell] = SCORES[cell]
    return rows


def finder(count=80, classes=(0, 11, 79), names=None):
    """It finds BOXES in any picture that has some white."""
    metadata = {"task": "detect"} | ({"names": names} if names else {})
    return detectors.network({"output0": rows_of(count, classes)[None]}, metadata, np.s_[:, 4:])


def pictures(*names, size=(128, 128)):
    Path("set").mkdir(exist_ok=True)
    for name in names:
        Image.new("RGB", size, "white").save(f"set/{name}")
    return "set"


def annotations(images, categories, boxes=(), **extras):
    """`images` and `categories` map ids to names. Each box is an image, a category and a bbox."""
    file = {
        "info": {},
        "images": [
            {"id": key, "file_name": name, "width": 128, "height": 128}
            for key, name in images.items()
        ],
        "categories": [{"id": key, "name": name} for key, name in categories.items()],
        "annotations": [
            {"id": n + 1, "image_id": image, "category_id": category, "bbox": box, "iscrowd": 0}
            | {"area": box[2] * box[3]}
            | {key: values[n] for key, values in extras.items()}
            for n, (image, category, box) in enumerate(boxes)
        ],
    }
    Path("truth.json").write_text(json.dumps(file))
    return "truth.json"


def write(tools, model, source, *flags, family="yolo", status=0):
    arguments = [tools.save(model), "--detect", family, "-i", source, "--device", "host"]
    return tools.run_model(*arguments, "--coco", "found.json", *flags, status=status).stderr


def written(key):
    return [each[key] for each in json.loads(Path("found.json").read_text())]


def mean_precision(kind="bbox"):
    truth = COCO("truth.json")
    scoring = COCOeval(truth, truth.loadRes("found.json"), kind)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[0]


def test_a_set_named_as_cocos_has_its_known_score(tools):
    """One class is right and one wrong. One overlaps by 0.72: five of the ten thresholds."""
    truth = [(1, BOXES[0]), (13, [64, 16, 40, 48 * 0.72]), (90, [100, 100, 20, 20])]
    images = {139: "000000000139.png", 42: "COCO_val2014_000000000042.png"}
    names = {1: "person", 13: "stop sign", 90: "toothbrush"}
    annotations(images, names, [(image, *each) for image in images for each in truth])
    for flags in ([], ["--annotations", "truth.json"]):
        assert "warning" not in write(tools, finder(), pictures(*images.values()), *flags)
        assert mean_precision() == pytest.approx((1 + 0.5 + 0) / 3)
    assert written("score") == SCORES * 2


def test_each_of_80_classes_gets_its_id_with_older_names_too(tools, shared):
    rows = np.zeros((84, detectors.CELLS))
    rows[:4], rows[4:, :80] = 20, np.diag(np.linspace(0.9, 0.5, 80))
    model = detectors.network({"output0": rows[None]}, {"task": "detect"})
    for flags in ([], ["--labels", shared / "images/coco_labels.txt"]):
        write(tools, model, pictures("7.png") + "/7.png", *flags)
        assert written("category_id") == COCO_IDS
        assert set(written("image_id")) == {7}


def test_a_detr_of_91_classes_has_the_ids_already(tools):
    logits = np.zeros((1, 100, 92))
    logits[0, :, 91] = 10
    logits[0, [0, 1, 2], [13, 12, 90]] = 20, 19, 18
    model = detectors.network({"logits": logits, "pred_boxes": np.full((1, 100, 4), 0.5)})
    write(tools, model, pictures("1.png"), family="detr")
    assert written("category_id") == [13, 90]


def test_ids_come_from_the_annotations_by_name(tools):
    """As Roboflow writes them, with a parent category that has the name of a class."""
    images = {0: "b.rf.12.png", 1: "valid\\5.png"}
    categories = {0: "cat", 1: "größe", 2: "guide dog", 3: "cat"}
    boxes = [
        (image, own, box) for image in images for own, box in zip([3, 2, 1], BOXES, strict=True)
    ]
    folder = pictures("b.rf.12.png", "5.png", "extra.png")
    flags = ["--annotations", annotations(images, categories, boxes)]
    assert "extra.png is left out" in write(tools, finder(3, [0, 1, 2], PETS), folder, *flags)
    assert written("image_id") == [1] * 3 + [0] * 3
    assert mean_precision() == pytest.approx(1)


def test_without_annotations_other_names_and_classes_are_written_as_they_are(tools):
    said = write(tools, finder(3, [2, 0, 1], PETS), pictures("my cat.png"))
    assert "the class's number" in said
    assert "is no number" in said
    assert (written("image_id"), written("category_id")) == (["my cat"] * 3, [2, 0, 1])


def test_a_videos_ids_are_its_frames_numbers(tools):
    clip = clips.ffmpeg("clip.mkv", frames=clips.flat([255] * 5, (128, 128)))
    write(tools, finder(), clip, "--every", 2, "--track")
    assert written("image_id") == [0] * 3 + [2] * 3 + [4] * 3
    assert written("track_id") == [1, 2, 3] * 3
    flags = ["--annotations", annotations({1: "a.png"}, {1: "person"})]
    assert "frame 0 has none" in write(tools, finder(), clip, *flags, status=1)
    assert len(written("image_id")) == 9


def test_nothing_found_is_an_empty_list(tools):
    write(tools, finder(), pictures("1.png"), "--score", 0.95)
    assert written("bbox") == []


def test_key_points_are_scored_as_a_persons(tools):
    rows = rows_of(1, [0, 0, 0], 51)
    points = np.random.default_rng(0).uniform([5, 5, 0.5], [60, 60, 1], (3, 17, 3))
    rows[5:, :3] = points.reshape(3, 51).T
    metadata = {"task": "pose", "names": {0: "person"}, "kpt_shape": [17, 3]}
    write(tools, detectors.network({"output0": rows[None]}, metadata), pictures("1.png"))
    true_points = (points * [2, 2, 0] + [0, 0, 2]).reshape(3, 51).tolist()
    boxes = [(1, 1, box) for box in BOXES]
    annotations({1: "1.png"}, {1: "person"}, boxes, keypoints=true_points, num_keypoints=[17] * 3)
    assert mean_precision("keypoints") == pytest.approx(1)
    np.testing.assert_allclose(written("keypoints"), (points * [2, 2, 1]).reshape(3, 51), atol=1e-3)


@pytest.mark.parametrize("size", [(128, 128), (192, 128)])
def test_masks_are_run_lengths_of_the_frames_size(tools, size):
    rows = rows_of(3, [0, 1, 2], 32)
    rows[7:] = noise(32, detectors.CELLS)
    outputs = {"output0": rows[None], "output1": noise(1, 32, 16, 16)}
    model = tools.save(detectors.network(outputs, {"task": "segment", "names": PETS}))
    detector = ocellus.Detector(model, family="yolo", device="host")
    result = detector(picture := pictures("1.png", size=size) + "/1.png")
    with ocellus.CocoWriter("found.json", detector) as coco:
        coco.add(result, picture)
    assert result.masks.any()
    for found, mask in zip(written("segmentation"), result.masks, strict=True):
        stretched = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
        expected = coco_masks.encode(np.asfortranarray(stretched // 255))
        assert found == {"size": [size[1], size[0]], "counts": expected["counts"].decode()}


REFUSALS = {
    "would both have the image_id 1": (finder(), ["1.png", "001.jpg"], None),
    "none is called 'person'": (finder(names={n: f"c{n}" for n in range(80)}), ["1.png"], None),
    "give it labels": (finder(), ["1.png"], ({1: "1.png"}, {1: "weed"}, [(1, 1, BOXES[0])])),
    "none of the model's classes": (finder(3, [0] * 3, PETS), ["1.png"], ({}, {1: "weed"})),
    "category 1 or 2": (finder(3, [0] * 3, PETS), ["1.png"], ({}, {1: "cat", 2: "cat"})),
    "several images": (finder(), ["1.png"], ({1: "a/1.png", 2: "b/1.png"}, {1: "person"})),
    "list none of the 1 picture": (finder(), ["1.png"], ({1: "2.png"}, {1: "person"})),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_ids_that_are_in_doubt_are_refused(tools, cause):
    model, files, truth = REFUSALS[cause]
    flags = ["--annotations", annotations(*truth)] if truth else []
    assert cause in write(tools, model, pictures(*files), *flags, status=1)
    assert not list(Path().glob("*found.json*"))


@pytest.mark.parametrize("text", ["", "[]", '{"images": [{"id": 1}], "categories": []}'])
def test_a_file_that_is_no_annotations_is_refused(tools, text):
    Path("truth.json").write_text(text)
    said = write(tools, finder(), pictures("1.png"), "--annotations", "truth.json", status=1)
    assert "truth.json: it is no COCO annotations file" in said


def test_the_annotations_are_not_replaced_by_results(tools):
    Path(annotations({}, {})).rename("found.json")
    assert "would replace" in write(tools, finder(), pictures("1.png"), status=1)
    assert "images" in json.loads(Path("found.json").read_text())


def test_python_writes_the_same_file_or_none_after_an_exception(tools):
    write(tools, finder(), folder := pictures("1.png", "2.png"))
    detector = ocellus.Detector("model.onnx", family="yolo", device="host")
    with ocellus.CocoWriter("ours.json", detector) as coco:
        for result in detector.stream(folder):
            coco.add(result)
    assert Path("ours.json").read_text() == Path("found.json").read_text()
    refusal = pytest.raises(ocellus.Error, match="name each picture's file")
    with refusal, ocellus.CocoWriter("none.json", detector) as coco:
        for name in ("set/1.png", "set/2.png"):
            coco.add(detector(name))
    assert not Path("none.json").exists()
