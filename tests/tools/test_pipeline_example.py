"""examples/pipeline, built against the shared library as a user would."""

import os
import re
import subprocess

import cv2
import numpy as np
import pytest

import frames
from helpers import PROGRAMS, ROOT

SOURCE = ROOT / "examples/pipeline/pipeline.cpp"
# The regions of the first four lie on whole pixels of the pyramid's last level, and shrink.
SIZES = [(640, 512), (1280, 720), (1920, 1088), (512, 1024), (333, 201), (50, 37)]
BOXES = [(0, 0, 1, 1), (0.25, 0.5, 0.75, 1)]
MEAN, DEVIATION = np.array([123.7, 116.3, 103.5, 128]), np.array([58.4, 57.1, 57.4, 64])


def make_frame(width, height):
    random = np.random.default_rng(width)
    y = random.integers(16, 236, (1, height, width, 1), "u1")
    return y, random.integers(16, 241, (1, (height + 1) // 2, (width + 1) // 2, 2), "u1")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The levels of each frame's crops, and what the program said."""
    folder, build = tmp_path_factory.mktemp("pipeline"), PROGRAMS.parent
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
    flags += [f"-I{ROOT}/include", f"-L{build}", "-locellus", f"-Wl,-rpath,{build}"]
    subprocess.run(["c++", SOURCE, *flags, "-o", folder / "pipeline"], check=True)
    done = subprocess.run(
        [folder / "pipeline", *(f"{width}x{height}" for width, height in SIZES)],
        input=b"".join(plane.tobytes() for size in SIZES for plane in make_frame(*size)),
        env=os.environ | {"XDG_CACHE_HOME": str(folder)},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr.decode()
    features = np.frombuffer(done.stdout, "f4").reshape(len(SIZES), len(BOXES), 64, 64, 4)
    return features * DEVIATION + MEAN, done.stderr.decode()


def bt601(y, uv):
    height, width = y.shape[1:3]
    chroma = (uv[0].repeat(2, 0).repeat(2, 1)[:height, :width] - 128.0) * 255 / 224
    luma, u, v = (y[0, ..., 0] - 16.0) * 255 / 219, chroma[..., 0], chroma[..., 1]
    red, blue = luma + 1.402 * v, luma + 1.772 * u
    return np.dstack([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue]).clip(0, 255)


def halve(image):
    sums = np.pad(image.astype(int), 2, "reflect")
    for _ in range(2):
        sums = sum(w * sums[i : len(sums) - 4 + i : 2] for i, w in enumerate([1, 4, 6, 4, 1])).T
    return (sums + 128) // 256


def crop(image, box):
    for start, end in (box[::2], box[1::2]):
        places = len(image) * (start + (np.arange(64) + 0.5) * (end - start) / 64) - 0.5
        weights = [np.interp(places, range(len(image)), row) for row in np.eye(len(image))]
        image = np.tensordot(weights, image, (0, 0)).swapaxes(0, 1)
    return image


def test_it_agrees_with_numpy(ran):
    for size, crops in zip(SIZES, ran[0], strict=True):
        y, uv = make_frame(*size)
        images = [bt601(y, uv), halve(halve(y[0, ..., 0]))[..., None]]
        expected = [np.dstack([crop(image, box) for image in images]) for box in BOXES]
        np.testing.assert_allclose(crops, expected, atol=0.01)


def test_it_agrees_with_opencv(ran):
    def resized(image, box):
        y0, x0, y1, x1 = (round(at * image.shape[i % 2]) for i, at in enumerate(box))
        return cv2.resize(image[y0:y1, x0:x1].astype("f4"), (64, 64))

    for size, crops in zip(SIZES[:4], ran[0], strict=False):
        y, uv = make_frame(*size)
        rgb, small = frames.to_rgb([y, uv]), cv2.pyrDown(cv2.pyrDown(y[0]))
        # OpenCV rounds its colours to whole levels, from coefficients of three decimals.
        np.testing.assert_allclose(crops[..., :3], [resized(rgb, box) for box in BOXES], atol=0.75)
        np.testing.assert_allclose(crops[..., 3], [resized(small, box) for box in BOXES], atol=0.01)


def test_only_the_first_frame_compiles(ran):
    counts = list(map(int, re.findall(r"compiled so far: (\d+)", ran[1])))
    assert counts[0] > 0
    assert counts == [counts[0]] * len(SIZES)


def test_the_manual_shows_it():
    assert SOURCE.read_text() in (ROOT / "docs/arm-compute-library.md").read_text()
