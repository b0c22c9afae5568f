"""Each format of picture, against Pillow."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image, ImageOps

from clips import flat, tiled_heic
from helpers import PROGRAMS, call, make_model

PIXELS = np.random.default_rng(0).integers(0, 256, (13, 22, 4), np.uint8)


@pytest.fixture
def copier(tools):
    model = make_model([helper.make_node("Identity", ["x"], ["y"])], {"x": PIXELS[None, ..., :3]})
    for axis in (1, 2):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    return tools.save(model)


def decoded(tools, copier, file):
    return tools.run(copier, [file], "--device", "reference")[0][0].astype(int)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *(
            ("a.webp", mode, {"lossless": exact})
            for mode in ("RGB", "RGBA")
            for exact in (True, False)
        ),
        *(("a.bmp", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")),
        *(("a.tif", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1", "CMYK")),
        *(
            ("a.tiff", "RGB", {"compression": name})
            for name in ("tiff_lzw", "tiff_deflate", "packbits")
        ),
        ("a.jpg", "CMYK", {}),
        ("a.jfif", "RGB", {}),
    ],
)
def test_a_picture_decodes_as_in_pillow(tools, copier, name, mode, options):
    pixels = PIXELS[..., :3] if mode == "P" else PIXELS  # These palettes have no alpha.
    Image.fromarray(pixels).convert(mode).save(name, **options)
    np.testing.assert_allclose(
        decoded(tools, copier, name), Image.open(name).convert("RGB"), atol=mode == "CMYK"
    )


@pytest.mark.parametrize("extension", ["png", "webp", "tif"])
def test_exif_turns_it_upright(tools, copier, extension):
    picture = Image.fromarray(PIXELS[..., :3])
    for orientation in range(1, 9):
        picture.getexif()[0x0112] = orientation
        picture.save(f"a.{extension}", exif=picture.getexif(), lossless=True)
        np.testing.assert_array_equal(
            decoded(tools, copier, f"a.{extension}"), ImageOps.exif_transpose(picture)
        )


@pytest.mark.parametrize("extension", ["webp", "bmp", "tif"])
def test_one_that_is_cut_short_is_refused(tools, copier, extension):
    file = Path(f"a.{extension}")
    Image.fromarray(PIXELS[..., :3]).save(file)
    file.write_bytes(file.read_bytes()[:-90])
    assert f"{file}: " in tools.refusal(copier, "-i", file)


JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"subsampling": 0}]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("missing", [1, 2])
def test_a_jpeg_needs_no_end_marker(tools, copier, options, missing):
    Image.fromarray(PIXELS[..., :3]).save("whole.jpg", **options)
    Path("a.jpg").write_bytes(Path("whole.jpg").read_bytes()[:-missing])
    np.testing.assert_array_equal(decoded(tools, copier, "a.jpg"), Image.open("whole.jpg"))


@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_lacks_any_more_is_refused(tools, copier, options):
    Image.fromarray(PIXELS[..., :3]).save("whole.jpg", **options)
    whole = Path("whole.jpg").read_bytes()
    Path("cut").mkdir()
    for size in range(len(whole) - 2):
        Path(f"cut/{size}.jpg").write_bytes(whole[:size])
    result = tools.run_model(copier, "-i", "cut", "--device", "reference", status=1)
    assert f"{len(whole) - 2} of {len(whole) - 2} pictures failed" in result.stderr


def test_further_frames_are_not_dropped_in_silence(tools, copier):
    frames = [Image.fromarray(PIXELS[::step, :, :3]) for step in (1, -1)]
    for name in ("a.webp", "a.tif"):
        frames[0].save(name, save_all=True, append_images=frames[1:])
    assert "animation" in tools.refusal(copier, "-i", "a.webp")
    assert "several pages" in tools.run_model(copier, "-i", "a.tif", "--device", "reference").stderr


def test_a_folder_takes_every_format_and_names_what_it_passes_over(tools, copier):
    Path("photos/inner").mkdir(parents=True)
    for extension in ("png", "webp", "bmp", "tif", "jfif"):
        Image.fromarray(PIXELS[..., :3]).save(f"photos/a.{extension}")
    Path("photos/._a.png").write_text("")
    Path("photos/a.txt").write_text("BMX, a caption")
    Image.fromarray(PIXELS).save("photos/b", "png")
    result = tools.run_model(copier, "-i", "photos", "--device", "reference")
    assert [Path(json.loads(line)["file"]).suffix for line in result.stdout.splitlines()] == [
        ".bmp",
        ".jfif",
        ".png",
        ".tif",
        ".webp",
        "",
    ]
    for name in ("a.txt", "._a.png"):
        assert f"photos/{name} is passed over" in result.stderr


@pytest.mark.parametrize("name", ["b.heic", "b.HEIF", "b.avif", "b.gif", "b.dng", "download"])
def test_a_picture_that_cannot_be_read_fails_its_folder_by_name(tools, copier, name):
    Path("photos").mkdir()
    Image.fromarray(PIXELS[..., :3]).save("photos/a.png")
    Path("photos", name).write_bytes(b"\0\0\0\x18ftypheic" + bytes(12))
    result = tools.run_model(copier, "-i", "photos", "--device", "reference", status=1)
    read, failed = map(json.loads, result.stdout.splitlines())
    assert read["outputs"][0]["values"] == [PIXELS[..., :3].tolist()]
    assert failed["error"].startswith(f"photos/{name}: ")
    assert "convert it" in failed["error"]
    x = np.zeros((1, 3, 2, 2), np.float32)
    layer = make_model([helper.make_node("Conv", ["x", "w"], ["y"])], {"x": x}, {"w": x + 1})
    flags = ("--std", 255, "--quantise", "photos", "--device", "reference", "-o", "m.ocel")
    assert f"photos/{name}" in call("convert-model", tools.save(layer), *flags, status=1).stderr


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.gif", "P"), ("a.pgm", "L"), ("a.ppm", "RGB"), ("a.pbm", "1"), ("a.jp2", "RGB")]
    + [("a%d*.tga", "RGBA"), ("a.pcx", "RGB")],
)
def test_a_picture_that_ffmpeg_decodes_is_as_in_pillow(tools, copier, name, mode):
    Image.fromarray(PIXELS[..., :3]).convert(mode).save(name)
    np.testing.assert_array_equal(decoded(tools, copier, name), Image.open(name).convert("RGB"))
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    assert f"{name}: " in tools.refusal(copier, "-i", name)


def test_an_avif_is_turned_upright(tools, copier):
    picture = Image.fromarray(PIXELS[..., :3])
    for orientation in range(1, 9):
        picture.getexif()[0x0112] = orientation
        picture.save("a.avif", exif=picture.getexif().tobytes(), quality=100, subsampling="4:4:4")
        np.testing.assert_allclose(
            decoded(tools, copier, "a.avif"), ImageOps.exif_transpose(picture), atol=3
        )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_heic_has_its_tiles_joined_or_says_which_ffmpeg_it_needs(tools, copier):
    tiles = flat([(0, 180, 0), (200, 30, 90), (40, 90, 220), (250, 250, 250)], (64, 64))
    name = tiled_heic("a.heic", tiles, 2, (100, 90), quarter_turns=3)
    said = subprocess.run(
        [PROGRAMS / "run-model", copier, "-i", name, "--device", "reference"],
        capture_output=True,
        text=True,
        check=False,
    ).stderr
    if "a.heic: a HEIC picture needs FFmpeg 7" not in said:
        whole = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])[:90, :100]
        np.testing.assert_allclose(decoded(tools, copier, name), np.rot90(whole, 3), atol=3)
