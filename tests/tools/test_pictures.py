"""Each format of picture, against Pillow."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image, ImageOps

from helpers import make_model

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
    Image.fromarray(PIXELS).convert(mode).save(name, **options)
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


def test_further_frames_are_not_dropped_in_silence(tools, copier):
    frames = [Image.fromarray(PIXELS[::step, :, :3]) for step in (1, -1)]
    for name in ("a.webp", "a.tif"):
        frames[0].save(name, save_all=True, append_images=frames[1:])
    assert "animation" in tools.refusal(copier, "-i", "a.webp")
    assert "several pages" in tools.run_model(copier, "-i", "a.tif", "--device", "reference").stderr


def test_a_folder_takes_every_format_and_names_what_it_passes_over(tools, copier):
    Path("photos/inner").mkdir(parents=True)
    for extension in ("png", "webp", "bmp", "tif", "jfif", "gif"):
        Image.fromarray(PIXELS[..., :3]).save(f"photos/a.{extension}")
    Path("photos/._a.png").write_text("")
    result = tools.run_model(copier, "-i", "photos", "--device", "reference")
    assert [Path(json.loads(line)["file"]).suffix for line in result.stdout.splitlines()] == [
        ".bmp",
        ".jfif",
        ".png",
        ".tif",
        ".webp",
    ]
    for name in ("inner", "a.gif", "._a.png"):
        assert f"photos/{name} is passed over" in result.stderr
