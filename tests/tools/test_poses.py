"""MoveNet's outputs, from made-up networks."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import frames
import ocellus
from detectors import network

FLAGS = ("--mean", "0", "--std", "1", "--device", "host")
# y, x and a confidence, within the middle of the network's image.
POINTS = np.random.default_rng(0).uniform((0.3, 0.3, 0.25), (0.5, 0.7, 0.9), (17, 3))
# For a frame of 400 x 200: the corner and the size of the network's image, as x and y.
VIEWS = {
    "stretch": ((0, 0), (400, 200)),
    "letterbox": ((0, -100), (400, 400)),
    "corner": ((0, 0), (400, 400)),
    "crop": ((100, 0), (200, 200)),
}


@pytest.fixture(autouse=True)
def photo(tools):
    Image.new("RGB", (400, 200)).save("photo.png")


def in_frame(points, fit="stretch"):
    corner, size = VIEWS[fit]
    return np.column_stack([points[:, 1::-1] * size + corner, points[:, 2:]])


def crowd():
    rows = np.zeros((1, 6, 56))
    rows[0, 0] = [*POINTS.ravel(), 0.3, 0.2, 0.5, 0.7, 0.4]
    rows[0, 1] = [*POINTS.ravel(), 0.3, 0.2, 0.5, 0.7, 0.1]
    rows[0, 4] = [*POINTS[::-1].ravel(), 0.6, 0.7, 0.9, 1.1, 0.8]
    return network({"y": rows})


@pytest.mark.parametrize("fit", VIEWS)
def test_one_persons_points_are_in_the_frames_pixels(tools, fit):
    model = tools.save(network({"y": POINTS[None, None]}))
    (own,) = tools.run(model, ["photo.png"], *FLAGS, "--fit", fit)
    np.testing.assert_allclose(own[0, 0], POINTS, atol=1e-6)
    (person,) = tools.last["detections"]
    expected = in_frame(POINTS, fit)
    np.testing.assert_allclose(person["points"], expected, atol=1e-3)
    np.testing.assert_allclose(
        person["box"], [*expected.min(0)[:2], *expected.max(0)[:2]], atol=1e-3
    )
    assert person["score"] == pytest.approx(POINTS[:, 2].mean())
    prepared = ocellus.Model.load(model).with_preprocessing(mean=0, std=1, fit=fit)
    result = ocellus.Predictor(prepared, device="host")("photo.png")
    np.testing.assert_allclose(result.points, expected[None], atol=1e-3)
    np.testing.assert_allclose(result.boxes, [person["box"]], atol=1e-3)
    assert result.labels == ["person"]


def test_a_frame_without_a_person_has_no_detection(tools):
    model = tools.save(network({"y": (POINTS * (1, 1, 0.1))[None, None]}))
    assert tools.report(model, "-i", "photo.png", *FLAGS)["detections"] == []
    prepared = ocellus.Model.load(model).with_preprocessing(mean=0, std=1)
    assert ocellus.Predictor(prepared, device="host")("photo.png").points.shape == (0, 17, 3)


def test_several_persons_come_best_first_and_are_tracked(tools):
    model = tools.save(crowd())
    Path("clip.y4m").write_bytes(frames.to_y4m([frames.to_nv12(np.zeros((200, 400, 3), "u1"))] * 3))
    said = tools.run_model(model, "-i", "clip.y4m", *FLAGS, "--track", "-o", "drawn.mp4").stdout
    first, second = json.loads(said.splitlines()[-1])["detections"]
    assert [(each["score"], each["track"]) for each in (first, second)] == [(0.8, 1), (0.4, 2)]
    np.testing.assert_allclose(
        [first["box"], second["box"]], [[280, 120, 400, 180], [80, 60, 280, 100]], atol=1e-3
    )
    np.testing.assert_allclose(first["points"], in_frame(POINTS[::-1]), atol=1e-3)


def test_a_limb_is_drawn_between_points_that_are_seen(tools):
    points = POINTS.copy()
    # The left knee and ankle, and the right ones, of which the ankle is not seen.
    points[[13, 15, 14, 16]] = [[0.7, 0.1, 0.3], [0.9, 0.1, 0.3], [0.7, 0.9, 0.9], [0.9, 0.9, 0.1]]
    points[0] = [0.1, 0.02, 0.9]
    points[1] = [0.1, 0.98, 0.9]
    tools.run(tools.save(network({"y": points[None, None]})), ["photo.png"], *FLAGS, "--draw")
    drawn = np.array(Image.open("out/drawn.png"))
    np.testing.assert_allclose(drawn[160, 39:41].sum(0) / 1.7, (255, 160, 0), atol=5)
    assert not drawn[150:175, 350:370].any()
