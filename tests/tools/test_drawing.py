"""--draw and --font. What is drawn where is tested in tests/runtime/media/drawing."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ocellus
from detectors import CELLS, Candidates, network
from helpers import noise

BLUE = (0, 80, 255)
BOLD = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf")
FLAGS = ("--detect", "yolo", "--device", "host")


@pytest.fixture
def pair(tools, monkeypatch):
    """Finds class 0 from (60, 220) to (260, 420) of photo.png, and class 1 320 to its right."""
    monkeypatch.setenv("FONTCONFIG_FILE", str(tools.folder / "no fonts.conf"))
    Image.new("RGB", (640, 640), "grey").save("photo.png")
    centres = np.array([[16, 32], [48, 32]] * (CELLS // 2))
    few = Candidates(centres, np.full((CELLS, 2), 20), np.zeros((CELLS, 3)))
    few.chances[[0, 1], [0, 1]] = 0.9
    return tools.save(network({"y": few.rows.T[None]}, {"task": "detect"}))


def draw(tools, model, label, *flags):
    """The picture in which class 0 has this label, and what the tool has said."""
    Path("labels.txt").write_text(f"{label}\nb\nc\n", "utf-8")
    flags = (*FLAGS, "--labels", "labels.txt", *flags)
    said = tools.run_model(model, "-i", "photo.png", *flags, "--draw", "-o", "out").stderr
    return np.array(Image.open("out/drawn.png")), said


def test_each_class_has_its_colour_and_a_caption_with_smooth_letters(tools, pair):
    drawn, _ = draw(tools, pair, "person")
    assert tuple(drawn[320, 60]) == BLUE
    assert len({tuple(drawn[320, x]) for x in (60, 380, 160)}) == 3
    # Each pixel of the caption lies between its patch and white.
    ink = drawn[200:218, 60:150] / 255
    np.testing.assert_allclose(ink[..., 1], 80 / 255 + ink[..., 0] * 175 / 255, atol=0.01)
    assert (ink[..., 2] == 1).all()
    assert len(np.unique(ink[..., 0])) > 50


def test_labels_that_are_not_ascii_are_drawn(tools, pair):
    drawings = [draw(tools, pair, label) for label in ("???", "äöü", "кот", "حصان")]
    assert len({drawn.tobytes() for drawn, _ in drawings}) == len(drawings)
    assert not any("font" in said for _, said in drawings)


def test_a_letter_that_no_font_has_gets_one_warning(tools, pair):
    _, said = draw(tools, pair, "行人")
    assert said.count("--font") == 1
    assert "U+884C" in said
    assert "Fontconfig" not in said


@pytest.mark.skipif(not BOLD.exists(), reason="needs fonts-dejavu-core")
def test_a_bold_font_puts_more_ink_on_the_caption_in_python_too(tools, pair):
    plain, bold = (draw(tools, pair, "person", *flags)[0] for flags in ((), ("--font", BOLD)))
    inks = [(each[..., 2] == 255)[:220, :300] * each[:220, :300, 0] for each in (plain, bold)]
    assert inks[1].sum() > 1.4 * inks[0].sum()
    labels = ["person", "b", "c"]
    detector = ocellus.Detector(pair, family="yolo", labels=labels, font=BOLD, device="host")
    np.testing.assert_array_equal(detector("photo.png").drawn, bold)


def test_a_file_that_is_no_font_is_refused(tools, pair):
    said = tools.refusal(pair, "-i", "photo.png", *FLAGS, "--draw", "--font", "photo.png")
    assert "'photo.png'" in said
    assert "TrueType" in said


@pytest.mark.parametrize("source", ["photo.png", "clip.y4m"])
def test_a_segmenter_gives_the_same_results_with_and_without_drawing(tools, source):
    rows = np.hstack([Candidates.draw(CELLS).rows, noise(CELLS, 4)])
    model = tools.save(network({"y": rows.T[None], "prototypes": noise(1, 4, 16, 16, seed=1)}))
    Image.new("RGB", (128, 96)).save("photo.png")
    Path("clip.y4m").write_bytes(b"YUV4MPEG2 W128 H96 F30:1\n" + 2 * (b"FRAME\n" + bytes(18432)))

    def arrays(folder, *flags):
        flags = (*FLAGS, *flags, *(["--arrays"] if source == "clip.y4m" else []))
        tools.run_model(model, "-i", source, *flags, "-o", folder)
        return {
            str(file.relative_to(folder)): np.load(file) for file in Path(folder).rglob("*.npy")
        }

    plain = arrays("plain")
    np.testing.assert_equal(arrays("drawn", "--draw"), plain)
    masks = [array for name, array in plain.items() if name.endswith("output_3.npy")]
    assert masks
    assert all(each.any() for each in masks)
    assert list(Path("drawn").glob("drawn.*"))


def test_a_segmenters_mask_is_tinted_where_it_lies_in_the_frame(tools):
    rows = np.zeros((CELLS, 11))
    rows[0] = [32, 32, 48, 24, 0.9, 0, 0, 1, 0, 0, 0]
    left_half = np.broadcast_to(np.repeat([1.0, -1.0], 8), (1, 4, 16, 16))
    model = tools.save(network({"y": rows.T[None], "prototypes": left_half}))
    Image.new("RGB", (640, 320)).save("photo.png")
    drawn, _ = draw(tools, model, "a")
    np.testing.assert_allclose(drawn[160, 90:310] - 0.45 * np.array(BLUE), 0, atol=1)
    assert not drawn[160, 330:550].any()
    assert not drawn[160, :75].any()
