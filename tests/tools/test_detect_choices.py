"""A choice of classes, and a family that the file itself shows."""

from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ocellus
from detectors import CELLS, NAMES, SIDE, Candidates, network, yolo
from helpers import call, noise

ALL = Candidates.draw(CELLS)
BEST = ALL.chances.argmax(1)
FRAME = np.full((1, SIDE, SIDE, 3), 255, np.uint8)
ON_HOST = ("-i", "photo.png", "--device", "host")


@pytest.fixture(autouse=True)
def photo(tools):
    Image.fromarray(FRAME[0]).save("photo.png")


def scores_of(classes, iou=0.7, by_class=True):
    """Of the winners, had the network given no candidate whose best class is another."""
    some = Candidates(ALL.centres, ALL.sizes, ALL.chances * np.isin(BEST, classes)[:, None])
    return some.chances.max(1)[some.winners(0.25, iou, by_class)]


def scores(report):
    return [each["score"] for each in report["detections"]]


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_classes_are_chosen_before_suppression_and_before_the_most_boxes(tools, schedule):
    flags = ("--detect", "yolo", "--iou", 0.3, "--across-classes", "--max-boxes", 5)
    flags += ("--schedule", schedule)
    model = tools.save(yolo())
    expected = scores_of([0, 2], 0.3, by_class=False)[:5]
    assert not set(expected) <= set(scores_of([0, 1, 2], 0.3, by_class=False)[:5])
    found = tools.run(model, ["photo.png"], *flags, "--classes", "cat,2")[1]
    np.testing.assert_allclose(found, expected, 1e-5)
    found = tools.run(model, ["photo.png"], *flags, "--classes", NAMES[1])[1]
    np.testing.assert_allclose(found, scores_of([1], 0.3)[:5], 1e-5)
    assert tools.last["programs_compiled"] == 0


def test_another_choice_of_classes_compiles_nothing_in_python(tools):
    detector = ocellus.Model.load(tools.save(yolo())).with_detection(batch=True)
    compiled = []
    for choice, classes in (("cat", [0]), (np.array([1, 2]), [1, 2]), ([0, NAMES[1], "2"], BEST)):
        session = ocellus.Session(detector.with_classes(choice), wait_for_device=True)
        found = session.run({"images": np.vstack([FRAME, FRAME])})
        np.testing.assert_allclose(found["scores"], np.tile(scores_of(classes), 2), 1e-5)
        compiled.append(session.counters.programs_compiled)
    assert compiled[1:] == [0, 0]


def test_a_converted_detector_keeps_its_choice_until_another_is_made(tools):
    Path("labels.txt").write_text("person\nbicycle\ncar\n")
    bare = tools.save(network({"y": ALL.rows.T[None]}))
    call(
        "convert-model", bare, "--labels", "labels.txt", "--classes", "person, car", "-o", "m.ocel"
    )
    np.testing.assert_allclose(scores(tools.report("m.ocel", *ON_HOST)), scores_of([0, 2]), 1e-5)
    again = tools.report("m.ocel", *ON_HOST, "--classes", "bicycle")
    np.testing.assert_allclose(scores(again), scores_of([1]), 1e-5)


def test_classes_go_by_number_where_the_model_does_not_count_them(tools):
    rows = np.array([[[0, 0, 9, 9, 0.9, kind] for kind in (3, 2047, 2048, 5000, -1)]], "f4")
    model = tools.save(network({"y": rows}))
    for chosen in ([2047], [0, 3], [3, 5000]):
        flags = ("--detect", "yolo", "--classes", ",".join(map(str, chosen)))
        found = tools.report(model, *ON_HOST, *flags)["detections"]
        assert [each["class"] for each in found] == [kind for kind in chosen if kind]
    assert "--labels" in tools.refusal(model, *ON_HOST, "--detect", "yolo", "--classes", "cat")


def test_a_label_that_reads_as_a_number_is_a_name(tools):
    detector = ocellus.Model.load(tools.save(yolo())).with_detection().with_labels(["1", "2", "3"])
    for choice, kind in (("1", 0), (1, 1)):
        session = ocellus.Session(detector.with_classes([choice]), device="host")
        assert set(session.run({"images": FRAME})["classes"]) == {kind}


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ("Cats", "no class 'Cats'; the nearest are 'cat'"),
        ("dozen", "the nearest are 'baker's dozen'"),
        ("3", "numbered from 0 to 2"),
        ("-1", "numbered from 0 to 2"),
    ],
)
def test_an_unknown_class_is_refused(tools, choice, words):
    assert words in tools.refusal(tools.save(yolo()), *ON_HOST, f"--classes={choice}")


def test_only_a_detector_has_classes_to_choose(tools):
    bare = ocellus.Model.load(tools.save(yolo()))
    assert (bare.is_detector, bare.with_detection().is_detector) == (False, True)
    with pytest.raises(ocellus.Error, match="only of a detector"):
        bare.with_classes(["cat"])
    with pytest.raises(ocellus.Error, match="no class is chosen"):
        bare.with_detection().with_classes([])


def table(*shape):
    return np.random.default_rng(0).uniform(0, 1, shape).astype("f4")


SAMPLED = [
    *(make_node("Constant", [], [n], value_ints=[v]) for n, v in (("0", 0), ("2", 2), ("3", 3))),
    make_node("Slice", ["images", "0", "2", "3"], ["grid"]),
    make_node("GridSample", ["images", "grid"], ["sampled"]),
]
ANCHORED = np.hstack([ALL.rows[:, :4], np.full((CELLS, 1), 0.5), ALL.chances])
FAMILIES = {
    "metadata": (yolo(), "yolo"),
    "v8": (network({"y": ALL.rows.T[None]}), "yolo"),
    "v5": (network({"y": np.tile(ANCHORED, (1, 3, 1))}), "yolo"),
    "DETR": (network({"logits": noise(1, 20, 5), "pred_boxes": table(1, 20, 4)}), "detr"),
    "RF-DETR": (network({"dets": table(1, 20, 4), "labels": noise(1, 20, 5)}), "detr"),
    "RT-DETR": (network({"y": table(1, 300, 7)}, {"task": "detect"}, nodes=SAMPLED), "detr"),
    "a classifier": (network({"y": table(1, 1000)}), None),
    "Ultralytics' classifier": (network({"y": table(1, 3)}, {"task": "classify"}), None),
    "a segmenter": (network({"y": table(1, 7, SIDE, SIDE)}), None),
    "tokens": (network({"y": noise(1, 7, CELLS)}), None),
    "any rows of six": (network({"y": table(1, 30, 6)}), None),
    "a row for each cell": (network({"y": ANCHORED[None]}), None),
    "any two lists": (network({"a": noise(1, 20, 5), "b": table(1, 20, 4)}), None),
    "mmdeploy": (network({"dets": table(1, 20, 5), "labels": table(1, 20)}), None),
}


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_is_told_only_where_the_file_shows_it(tools, kind):
    model, family = FAMILIES[kind]
    path = tools.save(model)
    assert ocellus.Model.load(path).recognise_family() == family
    if family:
        named = tools.report(path, *ON_HOST, "--detect", family)["detections"]
        assert named
        assert tools.report(path, *ON_HOST, "--detect", "auto")["detections"] == named
        assert tools.report(path, *ON_HOST)["detections"] == named
    else:
        assert "name the family" in tools.refusal(path, *ON_HOST, "--detect", "auto")
        assert "--score needs a detector" in tools.refusal(path, *ON_HOST, "--score", 0.5)
        assert "--mean 0 --std 255" in tools.refusal(path, *ON_HOST)


def test_a_network_that_is_told_how_to_scale_pictures_stays_bare(tools):
    report = tools.report(tools.save(yolo()), *ON_HOST, "--std", 255)
    assert [each["name"] for each in report["outputs"]] == ["output0"]


def test_of_the_third_party_models_only_yolox_has_a_family(shared):
    paths = [*shared.glob("onnx/*.onnx"), *shared.glob("tflite/*.tflite")]
    found = {path.stem: ocellus.Model.load(path).recognise_family() for path in paths}
    assert {name: family for name, family in found.items() if family} == {"yolox_nano": "yolox"}


def test_a_limit_on_boxes_needs_no_family_but_does_need_a_network(tools):
    Image.new("RGB", (64, 64), "white").save("photo.png")
    model = tools.save(yolo())
    flags = ("-i", "photo.png", "--max-boxes", 2, "--device", "host")
    assert len(tools.report(model, *flags)["detections"]) == 2
    call("convert-model", model, "--detect", "auto", "-o", "whole.ocel")
    assert "give --max-boxes when its network" in tools.refusal("whole.ocel", *flags)
