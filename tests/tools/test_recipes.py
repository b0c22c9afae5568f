"""The pipelines of models/recipes, against the same steps done on the host."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

import frames
from helpers import ROOT, call

FACE = np.array([178, 65, 269, 176])
DETECTORS = ["face_landmarks", "ultraface", "yunet", "mtcnn"]


def convert(shared, recipe):
    source = ROOT / f"models/recipes/{recipe}.json"
    call("convert-model", source, "--weights", shared, "-o", "recipe.ocel")
    return "recipe.ocel"


def astronaut(shared, degrees=0):
    photo = np.array(Image.open(shared / "images/astronaut.png").convert("RGB"))
    return cv2.warpAffine(photo, cv2.getRotationMatrix2D((224, 120), degrees, 1), (512, 512))


def crowd(shared, faces):
    """Up to nine faces."""
    tiles = np.full((9, 170, 170, 3), 128, np.uint8)
    tiles[:faces] = astronaut(shared)[36:206, 139:309]
    return tiles.reshape(3, 3, 170, 170, 3).transpose(0, 2, 1, 3, 4).reshape(510, 510, 3)


@pytest.mark.parametrize("recipe", DETECTORS)
def test_recipe_finds_the_face_where_the_host_does(tools, shared, device, recipe):
    if device == "reference" and recipe == "mtcnn":
        pytest.skip("that backend runs R-Net and O-Net at their full capacity, which is slow")
    model = convert(shared, recipe)
    for degrees in (0, 20) if recipe == "face_landmarks" else (0,):
        planes = frames.to_nv12(astronaut(shared, degrees))
        boxes, _, *points = tools.run(model, planes, "--device", device)
        expected_boxes, expected_points = getattr(frames, recipe)(shared, frames.to_rgb(planes))
        assert len(boxes) == len(expected_boxes) == 1
        assert frames.overlap(boxes[0], FACE) > 0.6
        assert frames.overlap(boxes[0], expected_boxes[0]) >= 0.98
        if points:
            assert np.linalg.norm(points[0] - expected_points, axis=-1).max() <= 0.5


def test_every_count_up_to_the_capacity_takes_one_plan(tools, shared):
    model = convert(shared, "face_landmarks")
    planes = [frames.to_nv12(crowd(shared, faces)) for faces in (0, 1, 2, 3, 4, 9)]
    (tools.folder / "crowds.y4m").write_bytes(frames.to_y4m(planes))
    result = tools.run_model(model, "-i", "crowds.y4m", OCELLUS_LOG="info")
    lines = [json.loads(line)["outputs"] for line in result.stdout.splitlines()]
    assert [[y["shape"][0] for y in outputs] for outputs in lines] == [
        [count] * 4 for count in (0, 1, 2, 3, 4, 4)
    ]
    assert result.stderr.count("kernels compiled") == 1
    boxes, meshes = frames.face_landmarks(shared, frames.to_rgb(planes[3]))
    for box, mesh in zip(lines[3][0]["values"], lines[3][2]["values"], strict=True):
        nearest = frames.overlap(np.array(box), boxes).argmax()
        assert np.linalg.norm(mesh - meshes[nearest], axis=-1).max() <= 0.5

    profile = tools.report(model, "-i", "crowds.y4m", "--profile")["profile"]
    assert (profile["uploads"], profile["downloads"], profile["waits"]) == (1, 1, 1)


def test_the_mask_has_the_frames_size(tools, shared, device):
    planes = frames.to_nv12(astronaut(shared)[:400])
    (mask,) = tools.run(convert(shared, "selfie_mask"), planes, "--device", device)
    x = cv2.resize(frames.to_rgb(planes), (256, 256))[None] / 255
    expected = cv2.resize(frames.network(shared, "selfie_segmentation.tflite")(x)[0][0], (512, 400))
    assert np.abs(mask[0, ..., 0] - expected * 255).mean() < 0.5
    assert mask[0, 120, 224] > 240
    assert mask[0, 60, 480] < 15
    np.testing.assert_array_equal(Image.open("out/output_0.png"), mask[0, ..., 0])


def test_a_recipe_reports_the_type_of_its_output(tools, shared):
    (mask,) = tools.report(convert(shared, "selfie_mask"), "--info")["outputs"]
    assert mask["type"] == "u8"


def test_a_recipe_takes_a_photo_and_draws_on_it(tools, shared):
    photo = shared / "images/astronaut.png"
    boxes, _ = tools.run(convert(shared, "ultraface"), [photo], "--draw")
    x0, y0, x1, y1 = boxes[0].astype(int)
    changed = (np.array(Image.open("out/drawn.png")) != astronaut(shared)).any(-1)
    assert changed[y0, x0:x1].all()
    changed[y0 - 2 : y1 + 3, x0 - 2 : x1 + 3] = False
    assert not changed.any()


def test_missing_weights_are_named(tools):
    message = tools.refusal(ROOT / "models/recipes/ultraface.json", "--info")
    assert "ultraface_rfb_320.onnx" in message
    assert "--weights" in message
