"""Photos of different sizes in one batch, folders with sub-folders, and tables of classes."""

import csv
import json
import os
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageOps

import ocellus
from detectors import yolo
from helpers import make_model, noise
from photos import (
    SIZES,
    assert_within_half_a_level,
    by_pillow,
    colour_classifier,
    echo,
    flat_echo,
    photo,
    shorter_side,
)

HOST = ("--device", "host")
BICUBIC = {"crop_fraction": 0.6, "interpolation": "bicubic"}
COLOURS = ["red", 'green, "or so"', "blue"]


def paint(path, colour="red", size=(9, 7)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_same_levels(actual, expected):
    """Where levels are whole, one that lies half-way may be rounded either way."""
    is_tie = (np.abs(actual - expected) == 1) & (expected % 1 == 0)
    assert is_tie.mean() < 0.02
    np.testing.assert_allclose(actual[~is_tie], expected[~is_tie], atol=0.02)


@pytest.fixture
def classifier(tools):
    model = ocellus.Model.load(tools.save(colour_classifier())).with_preprocessing(std=255)
    model.with_labels(COLOURS).save("colours.ocel")
    return "colours.ocel"


@pytest.mark.parametrize(
    "keywords",
    [
        BICUBIC,
        BICUBIC | {"batch": True, "order": "bgr"},
        {},
        {"fit": "letterbox", "pad": 114, "antialias": False},
        {"fit": "corner", "interpolation": "bicubic"},
    ],
)
def test_a_batch_of_many_sizes_gives_what_the_reference_gives_for_each(tools, keywords):
    model = ocellus.Model.load(tools.save(echo(1, 3, 18, 23))).with_preprocessing(**keywords)
    pictures = [np.asarray(photo(*size)) for size in [*SIZES, (1, 1), (900, 2)]]
    pictures += [pictures[0][::-1, ::2], pictures[1][3:, 5:], pictures[2][..., 0]]
    alone = ocellus.Predictor(model, device="reference")
    results = ocellus.Predictor(model, device="host").batch(pictures * 3)
    for position, picture in enumerate(pictures):
        expected = alone(picture).outputs["y"]
        for result in results[position :: len(pictures)]:
            assert_same_levels(result.outputs["y"], expected)
            assert result.frame.size == picture.shape[1::-1]


def test_a_detector_takes_a_batch_of_many_sizes(tools):
    model = ocellus.Model.load(tools.save(yolo())).with_detection("yolo", batch=True)
    detector = ocellus.Detector(model, device="host")
    pictures = [photo(*size) for size in [*SIZES[:3], SIZES[0]]]
    for picture, result in zip(pictures, detector.batch(pictures), strict=True):
        assert len(result.boxes) > 0
        np.testing.assert_allclose(result.boxes, detector(picture).boxes, atol=1e-3)


def test_new_sizes_and_counts_of_photos_compile_nothing(tools, classifier):
    def programs_after(first, count):
        for number in range(first, first + count):
            paint(f"{first}/{number}.jpg", size=(number + 3, 200 - number))
        tools.run_model(classifier, "-i", first, "--device", "cpu")
        return sorted(path for path in Path("cache").rglob("*") if path.is_file())

    assert programs_after(0, 33) == programs_after(50, 49) != []


def test_jpegs_of_every_kind_are_read_in_batches_as_pillow_reads_them(tools):
    Path("photos").mkdir()
    kinds = [{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"mode": "L"}, {}]
    kinds += [{"mode": "CMYK"}, {"restart_marker_blocks": 3}]
    for number in range(40):
        picture = photo(*[(701, 403), (250, 611), (33, 21)][number % 3], seed=number)
        exif, kind = Image.Exif(), dict(kinds[number % 7])
        exif[0x112] = number % 8 + 1
        picture.convert(kind.pop("mode", "RGB")).save(f"photos/{number}.jpg", exif=exif, **kind)
    with Path("photos/4.jpg").open("ab") as file:
        file.write(b"a phone's trailer")
    model = ocellus.Model.load(tools.save(flat_echo(24, 24))).with_preprocessing(**BICUBIC)
    predictor = ocellus.Predictor(model, device="host")
    results = list(predictor.stream("photos", pictures=False))
    assert [result.frame.file for result in results] == [f"photos/{n}.jpg" for n in range(40)]
    for result in results:
        with Image.open(result.frame.file) as stored:
            picture = ImageOps.exif_transpose(stored).convert("RGB")
        expected = by_pillow(picture, shorter_side(picture, 40), (24, 24))
        assert_within_half_a_level(result.outputs["y"], expected)
        whole = predictor(result.frame.file).outputs["y"]
        assert_same_levels(result.outputs["y"], whole)
    with pytest.raises(ocellus.Error, match="keeps no pictures"):
        _ = results[0].picture


def test_the_table_has_each_files_classes_and_a_damaged_file_fails_alone(tools, classifier):
    for number in range(40):
        paint(f"photos/{number % 2}/{number // 2}.png", ["red", "lime"][number % 2])
    photo(200, 600).save("whole.jpg")
    Path("photos/0/1.png").write_bytes(Path("whole.jpg").read_bytes()[:-200])
    flags = ("-i", "photos", "--top", "1", "--table", "classes.csv", *HOST)
    assert "1 of 40 pictures failed" in tools.run_model(classifier, *flags, status=1).stderr
    with Path("classes.csv").open() as file:
        written = list(csv.DictReader(file))
    given = ocellus.Predictor(classifier, device="host").classify("photos", top=1)
    for rows in (written, given):
        assert [row["file"] for row in rows] == [
            f"photos/{folder}/{number}.png" for folder in (0, 1) for number in range(20)
        ]
        assert "cut short" in rows.pop(1)["error"]
        assert [row["label"] for row in rows] == COLOURS[:1] * 19 + COLOURS[1:2] * 20
        np.testing.assert_allclose([float(row["score"]) for row in rows], 1, 1e-5)
        assert list(rows[0]) == ["file", "frame", "rank", "class", "label", "score", "error"]


def test_several_pictures_go_to_one_input(tools):
    paint("a.png", "blue", (30, 4))
    paint("b.png", "red", (5, 11))
    flags = ("-i", "a.png", "-i", "b.png", "--std", "255", "--top", "1", *HOST)
    for batch in ([], ["--batch"]):
        lines = lines_of(tools.run_model(tools.save(colour_classifier()), *flags, *batch))
        found = [(line["file"], line["top"][0]["index"]) for line in lines]
        assert found == [("a.png", 2), ("b.png", 0)]


def test_each_sub_folder_is_read_once_after_the_folders_own_pictures(tools, classifier):
    names = ["z.png", "2/a.png", "2/deep/a.png", "10/a.png"]
    for name in [*names, ".cache/a.png", "../beside.png", "../elsewhere/a.png"]:
        paint(f"photos/{name}")
    links = {"0": "10", "2/self": ".", "2/top": "..", "up": "..", "1": "../elsewhere", "o": "o"}
    for name, target in links.items():
        Path("photos", name).symlink_to(target)
    result = tools.run_model(classifier, "-i", "photos", *HOST)
    assert [line["file"] for line in lines_of(result)] == [
        f"photos/{name}" for name in [*names, "1/a.png"]
    ]
    for name in (".cache", "0", "2/self", "2/top", "up", "o"):
        assert f"photos/{name} is passed over" in result.stderr
    flat = tools.run_model(classifier, "-i", "photos", "--no-subfolders", *HOST)
    assert [line["file"] for line in lines_of(flat)] == ["photos/z.png"]
    assert ocellus.Source("photos", subfolders=False).frame_count == 1


@pytest.mark.parametrize("output", ["photos/out", "photos", "photos/a/../b/out"])
def test_results_inside_the_folder_are_not_taken_for_photos(tools, output):
    paint("photos/a/same.png", "red")
    paint("photos/b/same.png", "blue")
    flags = (tools.save(echo(1, 3, 32, 32)), "-i", "photos", "--std", "255", "-o", output, *HOST)
    for _ in range(2):
        lines = lines_of(tools.run_model(*flags))
        colours = [np.asarray(Image.open(line["files"][0]))[0, 0].tolist() for line in lines]
        assert colours == [[255, 0, 0], [0, 0, 255]]
    Path("photos/a/link.png").symlink_to(Path(lines[0]["files"][0]).resolve())
    assert "would replace this input" in tools.run_model(*flags, status=1).stderr


def test_a_photo_that_fails_a_run_fails_alone(tools):
    nodes = [
        helper.make_node("ReduceMax", ["x", "axes"], ["most"], keepdims=0),
        helper.make_node("Round", ["most"], ["whole"]),
        helper.make_node("Cast", ["whole"], ["level"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "level"], ["y"]),
    ]
    constants = {"axes": [1, 2, 3], "table": np.arange(255, dtype="f4")}
    path = tools.save(make_model(nodes, {"x": noise(1, 3, 2, 2)}, constants))
    for number, level in enumerate([7, 255, 9]):
        paint(f"photos/{number}.png", (level,) * 3)
    result = tools.run_model(path, "-i", "photos", "--batch", *HOST, status=1)
    first, failed, last = lines_of(result)
    assert (first["outputs"][0]["values"], last["outputs"][0]["values"]) == ([7], [9])
    assert failed["file"] == "photos/1.png"
    assert "error" in failed


def test_a_long_folder_waits_for_a_cpus_kernels_after_its_first_results(tools):
    if not any(device.kind == "cpu" for device in ocellus.list_devices()):
        pytest.skip("needs an OpenCL CPU")
    # The folder takes 50 TFLOP, far more than any host does in the time of a compile.
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["wide"], pads=[1] * 4),
        helper.make_node("Conv", ["wide", "second"], ["maps"], pads=[3] * 4),
        helper.make_node("GlobalMaxPool", ["maps"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["y"]),
    ]
    weights = {"first": noise(64, 3, 3, 3), "second": noise(64, 64, 7, 7)}
    file = tools.save(make_model(nodes, {"x": noise(1, 3, 80, 80)}, weights, ["y"]))
    paint("photos/0.png")
    for number in range(1, 20_000):
        Path(f"photos/{number}.png").hardlink_to("photos/0.png")
    model = ocellus.Model.load(file).with_preprocessing(std=255)
    predictor = ocellus.Predictor(model, device="cpu", cache_dir="cache", wait_for_device=False)
    window = max(32, 2 * os.cpu_count() + 16)
    results = list(islice(predictor.stream("photos", pictures=False), window + 1))
    assert (results[0].tier, results[-1].tier) == ("host", "device")
    np.testing.assert_allclose(results[-1].outputs["y"], results[0].outputs["y"], 1e-4, 1e-3)
