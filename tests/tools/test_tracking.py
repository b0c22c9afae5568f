"""run-model --track, --line and --zone, on made-up clips whose counts are known."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from onnx.helper import make_node
from PIL import Image

import clips
from helpers import PROGRAMS, make_model

SIDE, RATE = 128, 25
DOOR = "64,0,64,128"
"""Downwards, so that in is to the right."""


def as_yolo(nodes, constants, side, count):
    """`nodes` make the rows [1, 5, count] of centre, size and score. The other cells are empty."""
    nodes = [*nodes, make_node("Concat", ["rows", "empty"], ["output0"], axis=2)]
    cells = sum((side // stride) ** 2 for stride in (8, 16, 32))
    constants = constants | {"empty": np.zeros((1, 5, cells - count))}
    floats = {k: v.astype("f4") if v.dtype.kind == "f" else v for k, v in constants.items()}
    model = make_model(nodes, {"images": np.zeros((1, 3, side, side), "f4")}, floats)
    helper.set_model_props(model, {"task": "detect", "names": str({0: "walker"})})
    return model


def colour_finder():
    """Gives the box of what is bright in each of red, green and blue. Its score is 0.9 of that."""
    nodes = [
        make_node("Greater", ["images", "half"], ["is_bright"]),
        make_node("Cast", ["is_bright"], ["mask"], to=1),
        make_node("Mul", ["mask", "images"], ["lit"]),
        make_node("ReduceMax", ["lit", "both"], ["level"], keepdims=0),
    ]
    ramp = np.arange(1.0, SIDE + 1)
    ramps = {"right": ramp, "left": ramp[::-1], "low": ramp[:, None], "high": ramp[::-1, None]}
    for name in ramps:
        nodes += [
            make_node("Mul", ["mask", name], [f"{name}_all"]),
            make_node("ReduceMax", [f"{name}_all", "both"], [f"{name}_most"], keepdims=0),
        ]
    nodes += [
        make_node("Concat", [*(f"{name}_most" for name in ramps), "level"], ["edges"], axis=0),
        make_node("MatMul", ["mix", "edges"], ["mixed"]),
        make_node("Add", ["mixed", "shift"], ["rows"]),
    ]
    mix = [
        [0.5, -0.5, 0, 0, 0],
        [0, 0, 0.5, -0.5, 0],
        [1, 1, 0, 0, 0],
        [0, 0, 1, 1, 0],
        [0] * 4 + [0.9],
    ]
    shift = np.array([0.5, 0.5, -1, -1, 0]).reshape(1, 5, 1) * SIDE
    constants = {
        "half": np.array(0.5),
        "both": np.array([2, 3]),
        "mix": np.array(mix),
        "shift": shift,
    }
    return as_yolo(nodes, constants | ramps, SIDE, 3)


def without_third_second(frames, name):
    dropped = ["-vf", r"select=not(between(t\,2\,2.99))", "-fps_mode", "passthrough"]
    return clips.ffmpeg(*dropped, "-c:v", "ffv1", name, frames=frames, rate=RATE)


def clip_of(paths, seconds, pillar=False, drops=False, level=lambda time: 255):
    """Each path gives a walker's centre at a time. A walker is 12 x 30, and has its own colour."""
    frames = np.zeros((seconds * RATE, SIDE, SIDE, 3), np.uint8)
    for number, frame in enumerate(frames):
        for colour, path in enumerate(paths):
            x, y = path(number / RATE)
            left, right = np.clip([round(x) - 6, round(x) + 6], 0, SIDE)
            frame[y - 15 : y + 15, left:right, colour] = level(number / RATE)
    if pillar:
        frames[:, :, 48:80] = 60
    if drops:
        return without_third_second(frames, "clip.mkv")
    return clips.ffmpeg("-c:v", "ffv1", "clip.mkv", frames=frames, rate=RATE)


def follow(tools, clip, *flags):
    model = tools.save(colour_finder())
    return clips.lines_of(
        tools.run_model(model, "--detect", "yolo", "-i", clip, "--device", "host", *flags)
    )


def tracks_in(lines):
    return {found["track"] for line in lines for found in line["detections"]}


THREE_WALKERS = [
    lambda t: (-8 + 29 * t, 20),
    lambda t: (136 - 28 * t, 60),
    lambda t: (4 + 24 * t, 105),
]
"""Each is at the door after 2.5 seconds."""


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("trouble", ["", "pillar", "drops"])
def test_walkers_are_counted_behind_a_pillar_and_in_a_dropped_second(tools, trouble, every):
    clip = clip_of(THREE_WALKERS, 5, pillar=trouble == "pillar", drops=trouble == "drops")
    lines = follow(tools, clip, "--line", DOOR, "--line", "64,80,64,0", "--every", every)
    assert tracks_in(lines) == {1, 2, 3}
    assert lines[0]["lines"] == [{"in": 0, "out": 0}] * 2
    assert lines[-1]["lines"] == [{"in": 2, "out": 1}, {"in": 1, "out": 1}]
    assert any(2.1 < line["time"] < 2.9 for line in lines) == (trouble != "drops")


def test_one_who_lingers_counts_once_and_one_who_returns_twice(tools):
    paths = [
        lambda t: (np.interp(t, [0, 1, 4, 5], [30, 64, 64, 98]) + 2 * np.sin(40 * t), 20),
        lambda t: (90 - 30 * abs(t - 2.5), 60),
        lambda t: (60 - 20 * abs(t - 2.5), 105),
    ]
    assert follow(tools, clip_of(paths, 5), "--line", DOOR)[-1]["lines"] == [{"in": 2, "out": 1}]


def test_a_line_at_the_pictures_edge_counts(tools):
    lines = follow(tools, clip_of(THREE_WALKERS, 6), "--line", "126,0,126,128")
    assert lines[-1]["lines"] == [{"in": 2, "out": 1}]


@pytest.mark.parametrize("trouble", ["pillar", "drops"])
def test_a_zone_times_a_stay_from_its_start(tools, trouble):
    clip = clip_of(THREE_WALKERS, 5, pillar=trouble == "pillar", drops=trouble == "drops")
    lines = follow(tools, clip, "--zone", "28,100,110,100,110,128,28,128")
    (zone,) = next(line for line in lines if line["time"] > 3.99)["zones"]
    assert (zone["count"], zone["visitors"]) == (1, 1)
    assert zone["inside"][0]["seconds"] == pytest.approx(3, abs=1.5 / RATE)
    assert lines[-1]["zones"] == [{"count": 0, "visitors": 1, "inside": []}]


def test_a_score_under_the_threshold_continues_a_track_and_starts_none(tools):
    clip = clip_of([lambda t: (20 + 20 * t, 60)], 3, level=lambda t: 200 if 1 <= t < 2 else 150)
    lines = follow(tools, clip, "--track", "--score", 0.7)
    assert [len(line["detections"]) for line in lines] == [0] * (RATE + 1) + [1] * (2 * RATE - 1)
    assert tracks_in(lines) == {1}


@pytest.mark.parametrize(
    ("flag", "points", "cause"),
    [("--line", "5,5,5,5", "two different"), ("--zone", "0,0,9,0,0,9,9,9", "crosses")],
)
def test_a_bad_line_or_zone_is_refused(tools, flag, points, cause):
    arguments = [tools.save(colour_finder()), "--detect", "yolo", "-i", clip_of([], 1)]
    assert cause in tools.refusal(*arguments, "--device", "host", flag, points)


def test_memory_is_flat_over_20000_frames_of_tracks_that_come_and_go(tools):
    """Twelve boxes jump with the frame's level, which changes in every third frame."""
    random = np.random.default_rng(0)
    nodes = [
        make_node("ReduceMax", ["images"], ["level"], keepdims=0),
        make_node("Mul", ["level", "paces"], ["angles"]),
        make_node("Sin", ["angles"], ["waves"]),
        make_node("Mul", ["waves", "swing"], ["moves"]),
        make_node("Add", ["moves", "middle"], ["rows"]),
    ]
    constants = {
        "paces": random.uniform(200, 900, (1, 5, 12)),
        "swing": np.array([14.0, 14, 0, 0, 0])[:, None],
        "middle": np.array([16, 16, 0.1, 0.1, 0.9])[:, None],
    }
    levels = (np.arange(20_500) // 3).astype(np.uint8)
    np.repeat(levels, 16 * 16 * 3).tofile("frames.rgb")
    command = [PROGRAMS / "run-model", tools.save(as_yolo(nodes, constants, 32, 12))]
    command += ["--detect", "yolo", "-i", "frames.rgb", "--frame-size", "16x16", "--device", "host"]
    command += ["--line", "8,0,8,16", "--zone", "0,0,16,0,16,16,0,16"]
    resident = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        # The full pipe holds the process until its memory has been read.
        for number, line in enumerate(process.stdout):
            if number in (2_000, 20_000):
                status = Path(f"/proc/{process.pid}/status").read_text()
                resident.append(int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]))
                visitors = json.loads(line)["zones"][0]["visitors"]
    assert process.returncode == 0
    # So many that 32 bytes for each would show.
    assert visitors > 70_000
    assert resident[1] - resident[0] < 2_000


def test_yolox_counts_a_pasted_person(tools, shared):
    """She passes the line behind a pillar, and comes back over it in a dropped second."""
    person = Image.open(shared / "images/astronaut.png").convert("RGB").crop((20, 0, 370, 512))
    person = np.asarray(person.resize((110, 160)))
    times = np.arange(4 * RATE) / RATE
    frames = np.full((len(times), 240, 640, 3), 150, np.uint8)
    for frame, x in zip(
        frames, np.interp(times, [0, 1.4, 1.9, 4], [60, 470, 400, 90]), strict=True
    ):
        frame[60:220, round(x) : round(x) + 110] = person
    frames[: RATE + 5, :, 260:380] = 90
    lines = clips.lines_of(
        tools.run_model(
            *(shared / "onnx/yolox_nano.onnx", "--detect", "yolox", "--classes", 0),
            *("-i", without_third_second(frames, "clip.mkv"), "--device", "host"),
            *("--line", "320,0,320,240"),
        )
    )
    assert tracks_in(lines) == {1}
    assert any(not line["detections"] for line in lines)
    assert lines[-1]["lines"] == [{"in": 1, "out": 1}]
