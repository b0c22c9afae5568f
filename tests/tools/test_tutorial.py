"""Follows docs/tutorial.md, with the page's own commands and programs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ocellus
from detectors import CELLS, NAMES, network
from helpers import PROGRAMS, ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()


def blocks(section, language):
    text = PAGE.split(f"\n## {section}\n")[1].split("\n## ")[0]
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)
    return [code for kind, code in fenced if kind == language]


def follow(section, step=0):
    """Runs the section's commands where the build stands in for an installed Ocellus."""
    build, here = PROGRAMS.parent, Path.cwd()
    Path("ocellus.pc").write_text(
        f"Name: ocellus\nDescription:\nVersion: 0\nCflags: -I{ROOT}/include\n"
        f"Libs: -L{build} -locellus\n"
    )
    paths = {
        "PATH": f"{PROGRAMS}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": Path(ocellus.__file__).parents[1],
        "PKG_CONFIG_PATH": here,
        "LD_LIBRARY_PATH": f"{build}:{os.environ.get('LD_LIBRARY_PATH', here)}",
        "XDG_CACHE_HOME": here / "cache",
    }
    commands = blocks(section, "sh")[step]
    done = subprocess.run(
        ["sh", "-ec", commands], env=os.environ | paths, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def expect_box(printed, expected):
    """One line: the same label, a score within 0.02, and corners within two pixels."""
    pattern = r"(.+) ([\d.]+) from (\d+), (\d+) to (\d+), (\d+)\n"
    (label, score, *box), (wanted, chance, *corners) = (
        re.fullmatch(pattern, text).groups() for text in (printed, expected)
    )
    assert (label, float(score)) == (wanted, pytest.approx(float(chance), abs=0.02))
    x0, y0, x1, y1 = box = list(map(int, box))
    np.testing.assert_allclose(box, list(map(int, corners)), atol=2)
    drawn, photo = (Image.open(name).convert("RGB") for name in ("boxes.png", "photo.png"))
    edge, middle = (x0, (y0 + y1) // 2), ((x0 + x1) // 2, (y0 + y1) // 2)
    assert drawn.getpixel(edge) != photo.getpixel(edge)
    assert drawn.getpixel(middle) == photo.getpixel(middle)
    Path("boxes.png").unlink()


def follow_to_the_boxes(expected):
    assert expected.partition(" ")[0] in follow("Make a detector of it")
    assert Image.open("out/drawn.png").size == Image.open("photo.png").size
    for section, language, name in [
        ("The same in Python", "python", "detect.py"),
        ("The same in C++", "cpp", "detect.cpp"),
    ]:
        Path(name).write_text(*blocks(section, language))
        expect_box(follow(section), expected)


@pytest.fixture
def made_up_yolox(tools):
    """It finds a cat of 32x24 around (24, 24), in a picture that it sees at half its size."""
    rows = np.zeros((1, CELLS, 5 + len(NAMES)))
    # After the 8x8 cells of stride 8, the cell (1, 1) among the 4x4 of stride 16.
    rows[0, 64 + 5, :6] = 0.5, 0.5, np.log(2), np.log(1.5), 0.9, 1
    tools.save(network({"output": rows}), "yolox_nano.onnx")
    Path("coco_labels.txt").write_text("cat\ndog\nbird\n")
    Image.new("RGB", (128, 96), "blue").save("photo.png")


@pytest.mark.usefixtures("made_up_yolox")
def test_each_way_finds_the_box_of_a_made_up_detector():
    follow_to_the_boxes("cat 0.90 from 16, 24 to 80, 72\n")


@pytest.fixture
def real_files(tools, shared):
    Path("yolox_nano.onnx").symlink_to(shared / "onnx/yolox_nano.onnx")
    Path("coco_labels.txt").symlink_to(shared / "images/coco_labels.txt")
    Path("photo.png").symlink_to(shared / "images/astronaut.png")


@pytest.mark.usefixtures("real_files")
def test_the_real_network_gives_what_the_page_shows():
    assert follow("Look at the model").startswith(*blocks("Look at the model", ""))
    follow_to_the_boxes(*blocks("The same in Python", "text"))


def film_the_door():
    """For two seconds each, a person walks to the right, one to the left, and one to the right."""
    person = Image.open("photo.png").convert("RGB").resize((160, 160))
    pictures = []
    for start, step, top in ((40, 20, 20), (440, -20, 300), (40, 20, 160)):
        for number in range(20):
            picture = Image.new("RGB", (640, 480), "grey")
            picture.paste(person, (start + step * number, top))
            pictures.append(picture.tobytes())
    encode = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 640x480 -r 10 -i - -pix_fmt yuv420p"
    subprocess.run([*encode.split(), "door.mp4"], input=b"".join(pictures), check=True)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.usefixtures("real_files")
def test_the_people_at_a_door_are_counted_by_one_command_and_by_a_short_program(monkeypatch):
    monkeypatch.setenv("OCELLUS_WAIT_FOR_DEVICE", "0")
    section = "Count the people at a door"
    film_the_door()
    follow("Make a detector of it")
    (program,) = blocks(section, "python")
    assert len(program.splitlines()) < 15
    Path("count.py").write_text(program)
    lines = [json.loads(line) for line in follow(section, 0).splitlines()]
    assert (len(lines), lines[-1]["lines"]) == (60, [{"in": 2, "out": 1}])
    Path("counted.mp4").unlink()
    assert [follow(section, 1)] == blocks(section, "text")
    assert len(list(ocellus.Source("counted.mp4"))) == 60
