"""Video through FFmpeg, in and out, and several streams at once."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from detectors import CELLS, Candidates, yolo
from helpers import identity
from rtsp_server import RtspServer

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
GREEN = (0, 180, 0)
BEST = Candidates.draw(CELLS).chances.max()


def encode(name, colours, size=(64, 48), matrix="bt709", levels="tv", tags=True, flags=()):
    pixels = b"".join(bytes(np.broadcast_to(c, 3).tolist()) * size[0] * size[1] for c in colours)
    command = ["ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "rgb24"]
    command += ["-s", "{}x{}".format(*size), "-r", "30", "-i", "-", "-bf", "0", "-qp", "1"]
    command += ["-vf", f"scale=out_color_matrix={matrix}:out_range={levels},format=yuv420p"]
    command += ["-colorspace", matrix, "-color_range", levels] * tags
    subprocess.run([*command, *flags, f"file:{name}"], input=pixels, check=True)
    return name


def probe(path):
    command = ["ffprobe", "-v", "error", "-count_frames", "-show_streams", "-of", "json", path]
    return json.loads(subprocess.check_output(command))["streams"][0]


@pytest.fixture
def copier(tools):
    return tools.save(identity(np.zeros((1, 2, 2, 3), np.float32)))


@pytest.fixture
def detector(tools):
    return [tools.save(yolo()), "--detect", "yolo"]


def lines_of(result, stream=None):
    lines = map(json.loads, result.stdout.splitlines())
    return [line for line in lines if line.get("stream") == stream]


def colours_of(result, stream=None):
    return np.array([line["outputs"][0]["values"][0][0][0] for line in lines_of(result, stream)])


def levels_of(lines):
    """The detector's best score follows a frame's level."""
    return [255 * line["detections"][0]["score"] / BEST for line in lines]


@pytest.mark.parametrize(
    ("name", "matrix", "levels"),
    [("a.mp4", "bt709", "tv"), ("a.mkv", "smpte170m", "tv"), ("a.MOV", "bt709", "pc")],
)
def test_colours_follow_the_stream(tools, copier, name, matrix, levels):
    encode(name, [GREEN, (200, 30, 90)], matrix=matrix, levels=levels)
    result = tools.run_model(copier, "-i", name, "--std", 1)
    np.testing.assert_allclose(colours_of(result), [GREEN, (200, 30, 90)], atol=3)


def test_a_flag_overrides_the_stream(tools, copier):
    wrong = tools.run_model(copier, "-i", encode("a.mp4", [GREEN]), "--std", 1, "--matrix", "bt601")
    np.testing.assert_allclose(colours_of(wrong), [(14, 212, 6)], atol=3)


@pytest.mark.parametrize("name", ["a.y4m", "a.mp4"])
@pytest.mark.parametrize(
    ("size", "matrix"),
    [((1280, 720), "bt709"), ((720, 1280), "bt709"), ((1280, 536), "bt709"), ((720, 576), "bt601")],
)
def test_video_that_names_no_matrix_has_that_of_its_size(tools, copier, name, size, matrix):
    encode(name, [GREEN], size, matrix, tags=False)
    result = tools.run_model(copier, "-i", name, "--std", 1)
    np.testing.assert_allclose(colours_of(result), [GREEN], atol=3)
    assert "--matrix" not in result.stderr


@pytest.mark.parametrize(
    ("mode", "codec"),
    [("P", ["copy"]), ("RGB", ["copy"]), ("RGB", ["rawvideo", "-pix_fmt", "bgr24"])],
)
def test_hd_video_that_is_not_yuv_keeps_its_colours(tools, copier, mode, codec):
    Image.new("RGB", (1280, 720), GREEN).quantize().convert(mode).save("a.png")
    subprocess.run(["ffmpeg", "-v", "error", "-i", "a.png", "-c", *codec, "a.avi"], check=True)
    result = tools.run_model(copier, "-i", "a.avi", "--std", 1)
    np.testing.assert_allclose(colours_of(result), [GREEN], atol=3)


@pytest.mark.parametrize("name", ["-y.mp4", "concat:a.mp4", "a $(touch b); %d 'é'.mp4", "x=1.mp4"])
def test_a_name_is_only_a_name(tools, copier, name):
    result = tools.run_model(copier, f"--input={encode(name, [GREEN])}", "--std", 1)
    assert len(lines_of(result)) == 1
    assert not Path("b").exists()


def test_what_cannot_be_read_says_why(tools, copier):
    flags = ("--std", 1)
    for major in range(57, 70):
        Path(f"libavutil.so.{major}").write_text("no library")
    message = tools.refusal(copier, "-i", encode("a.mp4", [GREEN]), *flags, LD_LIBRARY_PATH=".")
    assert "apt install libavutil" in message
    assert "No such file" in tools.refusal(copier, "-i", "absent.mp4", *flags)
    Path("text.mkv").write_text("no video")
    assert "text.mkv: FFmpeg cannot read it" in tools.refusal(copier, "-i", "text.mkv", *flags)
    assert "--source" in tools.refusal(copier, "-i", "a.mp4", "--source", "nv12", *flags)


def test_a_cut_video_keeps_its_earlier_frames_and_their_drawing(tools, detector):
    whole = Path(encode("a.mkv", range(120, 250, 2), flags=("-g", "1"))).read_bytes()
    Path("a.mkv").write_bytes(whole[: len(whole) * 3 // 5])
    result = tools.run_model(*detector, "-i", "a.mkv", "--draw", "-o", "out", status=1)
    assert "a.mkv: the video is damaged or cut short" in result.stderr
    levels = levels_of(lines_of(result))
    assert 20 < len(levels) < 65
    np.testing.assert_allclose(levels, range(120, 120 + 2 * len(levels), 2), atol=2)
    assert int(probe("out/drawn.mp4")["nb_read_frames"]) == len(levels)


SIZES = {150: (64, 48), 250: (128, 200), 200: (32, 16)}


def changing_video():
    """Three frames of each of those levels and sizes."""
    parts = [Path(encode("part.h264", [c] * 3, size)).read_bytes() for c, size in SIZES.items()]
    Path("a.h264").write_bytes(b"".join(parts))
    return "a.h264"


def test_each_frame_of_a_video_has_its_own_size(tools):
    model = identity(np.zeros((1, 2, 2, 3), np.float32))
    for axis in (1, 2):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    tools.run_model(tools.save(model), "-i", changing_video(), "--std", 1, "-o", "out", "--arrays")
    results = [np.load(file) for file in sorted(Path("out").glob("*/output_0.npy"))]
    assert [y.shape for y in results] == [(1, h, w, 3) for w, h in SIZES.values() for _ in range(3)]
    for y, level in zip(results, np.repeat(list(SIZES), 3), strict=True):
        np.testing.assert_allclose(y, level, atol=2)


def test_boxes_follow_a_change_of_size_in_a_batch_too(tools, detector):
    videos = ("-i", changing_video(), "-i", encode("b.h264", [150] * 9))
    result = tools.run_model(*detector, *videos, "--draw", "-o", "out", "--max-boxes", 1)
    np.testing.assert_allclose(levels_of(lines_of(result, 1)), [150] * 9, atol=2)
    for line, (level, size) in zip(lines_of(result, 0)[::3], SIZES.items(), strict=True):
        Image.new("RGB", size, (level,) * 3).save("still.png")
        expected = tools.report(*detector, "-i", "still.png", "--max-boxes", 1)["detections"]
        np.testing.assert_allclose(line["detections"][0]["box"], expected[0]["box"], atol=0.01)
    drawn = probe("out/stream_0/drawn.mp4")
    assert (drawn["nb_read_frames"], drawn["width"], drawn["height"]) == ("9", 64, 48)


def test_frames_with_the_same_time_are_all_read(tools, copier):
    encode("a.mkv", range(100, 200, 10), flags=("-bsf:v", "setts=ts=floor(N/3)*100"))
    result = tools.run_model(copier, "-i", "a.mkv", "--std", 1)
    np.testing.assert_allclose(colours_of(result)[:, 0], range(100, 200, 10), atol=2)


def test_an_rtsp_camera_is_read_and_its_password_is_not_shown(tools, copier):
    server = RtspServer(Path(encode("a.h264", [GREEN] * 40)).read_bytes())
    address = f"rtsp://user:secret@{server.address}/live?channel=1"
    result = tools.run_model(copier, "-i", address, "--std", 1, "--no-live")
    assert server.requests[0].startswith(f"OPTIONS rtsp://{server.address}/live?channel=1")
    assert len(lines_of(result)) == 40
    np.testing.assert_allclose(colours_of(result)[-1], GREEN, atol=3)
    refusal = tools.refusal(copier, "-i", address, "--std", 1)
    assert "Connection refused" in refusal
    assert "secret" not in refusal


def test_cameras_go_on_when_one_ends_fails_or_is_missing(tools, detector):
    levels = [range(130, 250, 4), range(250, 200, -10), range(140, 200, 5), range(150, 240, 9)]
    encode("0.mp4", levels[0])
    encode("1.mkv", levels[1])
    encode("2.mp4", levels[2], (96, 32))
    Path("3.y4m").write_bytes(Path(encode("3.y4m", levels[3])).read_bytes()[:-9])
    names = ["0.mp4", "1.mkv", "2.mp4", "3.y4m", "absent.mp4"]
    flags = [*(f"-i{name}" for name in names), "--matrix", "bt709", "--draw", "-o", "out"]
    result = tools.run_model(*detector, *flags, status=1)
    assert "2 of 5 streams failed" in result.stderr
    assert "No such file" in lines_of(result, 4)[0]["error"]
    assert "ends inside frame 9" in lines_of(result, 3)[-1]["error"]
    for stream, expected in enumerate([*levels[:3], levels[3][:-1]]):
        lines = lines_of(result, stream)[: len(expected)]
        assert [line["frame"] for line in lines] == list(range(len(expected)))
        np.testing.assert_allclose(levels_of(lines), expected, atol=2)
        assert int(probe(f"out/stream_{stream}/drawn.mp4")["nb_read_frames"]) == len(expected)


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_any_model_takes_several_streams(tools, copier, flags):
    videos = [encode("a.mp4", [10, 20, 30]), encode("b.mp4", [200, 210])]
    result = tools.run_model(copier, "-i", videos[0], "-i", videos[1], "--std", 1, *flags)
    np.testing.assert_allclose(colours_of(result, 0)[:, 0], [10, 20, 30], atol=2)
    np.testing.assert_allclose(colours_of(result, 1)[:, 0], [200, 210], atol=2)
