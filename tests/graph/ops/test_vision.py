"""The core operators and the preprocessing against OpenCV and Pillow, and the demo."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, call, identity

WHOLE = np.array([[0, 0, 1, 1]], np.float32)


def picture(height, width, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)


def run_node(tools, device, op, inputs, attributes, outputs=1):
    types = {"uint8": "u8", "float32": "f32"}
    names = [f"x{i}" for i in range(len(inputs))]
    results = [f"y{i}" for i in range(outputs)]
    description = {
        "inputs": [
            {"name": name, "type": types[x.dtype.name], "shape": x.shape}
            for name, x in zip(names, inputs, strict=True)
        ],
        "nodes": [{"op": op, "inputs": names, "outputs": results, "attributes": attributes}],
        "outputs": results,
    }
    (tools.folder / "graph.json").write_text(json.dumps(description))
    return [y[0] for y in tools.run("graph.json", inputs, "--device", device)]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_pyramid_equals_pyr_down(tools, device, dtype):
    expected = picture(13, 2101).astype(dtype)
    attributes = {"convention": "opencv"}
    for level in run_node(tools, device, "GaussianPyramid", [expected[None]], attributes, 5):
        np.testing.assert_allclose(level, expected, atol=1e-3)
        expected = cv2.pyrDown(expected)


@pytest.mark.parametrize("size", [(17, 23), (90, 131)])
def test_half_pixel_crop_equals_opencv_resize(tools, device, size):
    image = picture(45, 67)
    attributes = {"size": size, "sampling": "half_pixel"}
    (actual,) = run_node(tools, device, "CropResize", [image[None], WHOLE], attributes)
    np.testing.assert_allclose(actual, cv2.resize(image.astype(np.float32), size[::-1]), atol=5e-3)


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0.25, 0.5, 0.3125, 1)])
def test_antialiased_crop_equals_pillow_resize(tools, device, box):
    image = picture(160, 200, 1).astype(np.float32)
    attributes = {"size": [21, 17], "sampling": "half_pixel", "antialias": True}
    boxes = np.array([box], np.float32)
    (actual,) = run_node(tools, device, "CropResize", [image[None], boxes], attributes)
    region = (box[1] * 200, box[0] * 160, box[3] * 200, box[2] * 160)
    expected = Image.fromarray(image[..., 0]).resize((17, 21), Image.Resampling.BILINEAR, region)
    np.testing.assert_allclose(actual[..., 0], expected, atol=5e-3)


def test_a_picture_is_stretched_reordered_and_normalised(tools, device):
    image = picture(30, 50)
    Image.fromarray(image).save("photo.png")
    model = tools.save(identity(np.zeros((1, 3, 20, 24), np.float32)))
    flags = ("--mean", "1,2,3", "--std", "4,5,6", "--order", "bgr", "--no-antialias")
    (actual,) = tools.run(model, ["photo.png"], *flags, "--device", device)
    expected = (cv2.resize(image.astype(np.float32), (24, 20))[..., ::-1] - (1, 2, 3)) / (4, 5, 6)
    np.testing.assert_allclose(actual[0].transpose(1, 2, 0), expected, atol=2e-3)
    assert device == "reference" or tools.last["kernels"] == 1

    call("convert-model", model, "-o", "baked.ocel", *flags)
    np.testing.assert_array_equal(
        tools.run("baked.ocel", ["photo.png"], "--device", device), [actual]
    )


def test_a_grey_network_gets_the_luma(tools):
    image = picture(6, 8)
    Image.fromarray(image).save("photo.png")
    model = tools.save(identity(np.zeros((1, 6, 8, 1), np.float32)))
    (actual,) = tools.run(model, ["photo.png"], "--std", "255", "--device", "reference")
    expected = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY) / 255
    np.testing.assert_allclose(actual[0, ..., 0], expected, atol=1e-5)


def test_the_demo_outlines_a_disc(tools):
    photo = np.full((960, 1280, 3), 200, np.uint8)
    cv2.imwrite("disc.png", cv2.circle(photo, (640, 480), 300, (90, 60, 160), -1))
    tools.run(ROOT / "models/sketch/sketch.json", ["disc.png"])
    drawing = cv2.imread("out/output_0.png", cv2.IMREAD_GRAYSCALE)[:, 640:]
    y, x = np.mgrid[:480, :640]
    off_the_rim = np.abs(np.hypot(x - 319.75, y - 239.75) - 150)
    assert drawing[off_the_rim < 0.5].mean() < 80
    assert drawing[off_the_rim > 4].min() > 220
