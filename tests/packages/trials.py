"""What both a wheel's and an archive's commands must do."""

import json
import subprocess

import numpy as np
import onnxruntime

from helpers import ROOT

CLIPS = {
    "h264.mp4": ["libx264"],
    "hevc.mkv": ["libx265"],
    "av1.mp4": ["libaom-av1", "-cpu-used", 8],
}
# An emulated compiler would take minutes for a detector.
ON_HOST = ("--device", "host")
# Where YOLOX-nano finds her in astronaut.png.
PERSON = [11, 20, 369, 507]
FRAMES = 3


def write_clip(shared, path):
    """A few frames of the astronaut, at half her size, with sound."""
    picture = ("-loop", 1, "-i", shared / "images/astronaut.png", "-f", "lavfi", "-i", "sine")
    flags = ("-t", FRAMES / 25, "-s", "256x256", "-pix_fmt", "yuv420p", "-c:v", *CLIPS[path.name])
    subprocess.run(list(map(str, ["ffmpeg", "-v", "error", *picture, *flags, path])), check=True)


def check_drawn_clip(drawn, original, box, codecs):
    """By this machine's FFmpeg, it is the original with that box drawn on it."""

    def pixels(path):
        command = ["ffmpeg", "-v", "error", "-i", path, "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
        levels = np.frombuffer(subprocess.check_output(command), np.uint8)
        return levels.reshape(FRAMES, 256, 256, 3).astype(int)

    command = ["ffprobe", "-v", "error", "-show_entries", "stream=codec_name", "-of", "csv=p=0"]
    assert subprocess.check_output([*command, drawn], text=True).split() == codecs.split()
    _, y0, x1, y1 = (round(side) for side in box)
    change = abs(pixels(drawn) - pixels(original))[-1].max(axis=2)
    assert np.median(change) < 8
    assert np.median(change[y0:y1, x1 - 2 : x1 + 1].max(axis=1)) > 40


def convert_detector(installed, shared):
    network = shared / "onnx/yolox_nano.onnx"
    installed.run("convert-model", network, "--detect", "yolox", "-o", "m.ocel")


def check_commands(installed, shared, folder):
    convert_detector(installed, shared)
    write_clip(shared, folder / "h264.mp4")
    arguments = ("-i", "h264.mp4", "--classes", 0, "--track", "-o", "drawn.mp4", *ON_HOST)
    printed = installed.run("run-model", "m.ocel", *arguments).stdout
    found = [json.loads(line)["detections"] for line in printed.splitlines()]
    assert [[box["track"] for box in boxes] for boxes in found] == [[1]] * FRAMES
    np.testing.assert_allclose(found[-1][0]["box"], np.divide(PERSON, 2), atol=8)
    check_drawn_clip("drawn.mp4", "h264.mp4", found[-1][0]["box"], "mpeg4 aac")


def check_compiler_process(installed):
    """The package finds the program that compiles, and the kernel gives the right result."""
    model = ROOT / "tests/runtime/double.json"
    np.save("x.npy", np.array([21], "f4"))
    arguments = ("-i", "x.npy", "-o", "out", "--cache-dir", "kernels", "--self-check", "never")
    said = installed.run("run-model", model, *arguments, OCELLUS_LOG="info").stderr
    assert np.load("out/output_0.npy").tolist() == [42]
    assert "is started" in said
    assert "process is not used" not in said


def check_provider(shared, run):
    """`run` takes a model from x.npy to y.npy, which this machine's ONNX Runtime does too."""
    model = shared / "onnx/mtcnn_rnet.onnx"
    x = np.random.default_rng(0).uniform(-1, 1, (2, 24, 24, 3)).astype("f4")
    np.save("x.npy", x)
    done = run(model)
    assert " runs on " in done.stderr and "on ONNX Runtime" not in done.stderr
    expected = onnxruntime.InferenceSession(model).run(None, {"input_2": x})[0]
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-5)
    return done.stdout
