"""Frames in every format, from files, pipes and folders."""

import json
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import helper
from PIL import Image

import frames
from helpers import PROGRAMS, call, identity, make_model

HEIGHT, WIDTH = 12, 20


@pytest.fixture
def copier(tools):
    return tools.save(identity(np.zeros((1, HEIGHT, WIDTH, 3), np.float32)))


def noise(*shape):
    return np.random.default_rng(0).integers(16, 236, shape, np.uint8)


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def values_of(result):
    return np.array([line["outputs"][0]["values"][0] for line in lines_of(result)])


def video(count):
    return [frames.to_nv12(np.full((HEIGHT, WIDTH, 3), 10 * i, np.uint8)) for i in range(count)]


@pytest.mark.parametrize(
    ("source", "shape", "code"),
    [
        ("nv12", (HEIGHT * 3 // 2, WIDTH), cv2.COLOR_YUV2RGB_NV12),
        ("nv21", (HEIGHT * 3 // 2, WIDTH), cv2.COLOR_YUV2RGB_NV21),
        ("i420", (HEIGHT * 3 // 2, WIDTH), cv2.COLOR_YUV2RGB_I420),
        ("yuyv", (HEIGHT, WIDTH, 2), cv2.COLOR_YUV2RGB_YUYV),
        ("uyvy", (HEIGHT, WIDTH, 2), cv2.COLOR_YUV2RGB_UYVY),
        ("bgr", (HEIGHT, WIDTH, 3), cv2.COLOR_BGR2RGB),
        ("grey", (HEIGHT, WIDTH), cv2.COLOR_GRAY2RGB),
    ],
)
def test_raw_frames_convert_as_in_opencv(tools, copier, source, shape, code):
    raw = noise(2, *shape)
    raw.tofile("frames.raw")
    flags = ("--source", source, "--frame-size", f"{WIDTH}x{HEIGHT}", "--std", "1")
    actual = values_of(tools.run_model(copier, "-i", "frames.raw", *flags))
    # OpenCV rounds to whole levels, and its coefficients to three places.
    np.testing.assert_allclose(actual, [cv2.cvtColor(frame, code) for frame in raw], atol=0.75)


def test_the_whole_front_end_is_one_kernel_without_antialiasing(tools, device):
    if device == "reference":
        pytest.skip("that backend fuses nothing")
    model = tools.save(identity(np.zeros((1, 3, 64, 64), np.float16)))
    flags = ("--source", "nv12", "--fit", "letterbox", "--std", 9, "--no-antialias")
    call("convert-model", model, "-o", "m.ocel", *flags)
    planes = frames.to_nv12(cv2.GaussianBlur(noise(108, 192, 3), None, 1))
    (actual,) = tools.run("m.ocel", planes, "--device", device)
    assert (tools.last["kernels"], tools.last["pool_bytes"]) == (1, 0)
    expected = frames.letterbox(frames.to_rgb(planes), 64, 64)[0]
    np.testing.assert_allclose(actual[0].transpose(1, 2, 0), expected / 9, atol=0.1)


def test_a_centre_crop_is_antialiased_as_in_pillow(tools, copier):
    photo = Image.fromarray(noise(120, 400, 3))
    photo.save("photo.png")
    (actual,) = tools.run(copier, ["photo.png"], "--fit", "crop", "--antialias")
    expected = photo.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, (100, 0, 300, 120))
    np.testing.assert_allclose(actual[0], expected, atol=1)


def test_a_cut_stream_keeps_the_earlier_frames(tools, copier):
    Path("cut.y4m").write_bytes(frames.to_y4m(video(7))[:-100])
    result = tools.run_model(
        copier, "-i", "cut.y4m", "--std", "1", "-o", "out", "--arrays", status=1
    )
    np.testing.assert_allclose(values_of(result)[:, 0, 0, 0], np.arange(6) * 10, atol=1)
    assert "cut.y4m: the stream ends inside frame 6" in result.stderr
    assert len(list(Path("out").glob("*/output_0.npy"))) == 6


@pytest.mark.parametrize("name", ["large.y4m", "large.i420"])
def test_large_frames_are_read_ahead_in_order(tools, copier, name):
    planes = [frames.to_nv12(np.full((720, 1280, 3), 10 * i, np.uint8)) for i in range(20)]
    contents = frames.to_y4m(planes)
    if name.endswith("i420"):
        contents = contents.split(b"\n", 1)[1].replace(b"FRAME\n", b"")
    for cut, count in ((0, 20), (5, 19)):
        Path(name).write_bytes(contents[: len(contents) - cut])
        result = tools.run_model(
            copier, "-i", name, "--std", "1", "--frame-size", "1280x720", status=cut > 0
        )
        np.testing.assert_allclose(values_of(result)[:, 0, 0, 0], np.arange(count) * 10, atol=1)
        assert ("ends inside frame 19" in result.stderr) == (cut > 0)


@pytest.mark.parametrize(("tag", "levels"), [(b" XCOLORRANGE=LIMITED", [0, 255]), (b"", [16, 235])])
def test_grey_video_has_the_range_that_it_declares(tools, copier, tag, levels):
    header = b"YUV4MPEG2 W2 H2 Cmono" + tag + b"\n"
    Path("grey.y4m").write_bytes(header + b"".join(b"FRAME\n" + bytes([n] * 4) for n in (16, 235)))
    np.testing.assert_allclose(
        values_of(tools.run_model(copier, "-i", "grey.y4m", "--std", "1"))[:, 0, 0, 0],
        levels,
        atol=1e-3,
    )


def test_a_stream_in_another_format_is_logged(tools, copier):
    call("convert-model", copier, "-o", "m.ocel", "--std", "1", "--source", "nv12")
    tools.run_model("m.ocel", "--warm", "--frame-size", f"{WIDTH}x{HEIGHT}")
    Path("a.y4m").write_bytes(frames.to_y4m(video(1)))
    said = tools.run_model("m.ocel", "-i", "a.y4m", OCELLUS_LOG="info").stderr
    assert re.search("made for nv12 .* the stream has i420", said)


def describe_on_frames(nodes):
    """A description that converts an NV12 frame of any size to `rgb`, and gives `y`."""
    planes = [
        {"name": name, "type": "u8", "shape": [1, f"{name}_h", f"{name}_w", depth]}
        for name, depth in (("luma", 1), ("chroma", 2))
    ]
    nodes = [{"op": "YuvToRgb", "inputs": ["luma", "chroma"], "outputs": ["rgb"]}, *nodes]
    Path("model.json").write_text(json.dumps({"inputs": planes, "nodes": nodes, "outputs": ["y"]}))
    return "model.json"


def test_a_model_on_open_frames_is_checked_and_described(tools):
    cast = {"op": "Cast", "inputs": ["rgb"], "outputs": ["y"], "attributes": {"to": 2}}
    assert tools.report(describe_on_frames([cast]), "--info")["outputs"][0]["type"] == "u8"
    found = {"op": "NonZero", "inputs": ["rgb"], "outputs": ["y"]}
    assert tools.report(describe_on_frames([found]), "--info")["outputs"][0]["type"] == "i64"
    split = {
        "op": "Split",
        "inputs": ["rgb"],
        "outputs": ["y", "z"],
        "attributes": {"axis": 3, "split": [1, 1]},
    }
    assert (
        "cannot split 3"
        in call("convert-model", describe_on_frames([split]), "-o", "m.ocel", status=1).stderr
    )


def test_a_stream_of_unknown_form_says_what_to_add(tools, copier):
    Path("frames.yuv").write_bytes(bytes(1000))
    assert "--frame-size" in tools.refusal(copier, "-i", "frames.yuv", "--std", "1")
    Path("deep.y4m").write_bytes(b"YUV4MPEG2 W2 H2 C420p10\n")
    assert "yuv420p" in tools.refusal(copier, "-i", "deep.y4m", "--std", "1")


def test_a_folder_goes_in_natural_order_and_past_a_bad_picture(tools, copier):
    Path("été 1").mkdir()
    for number, name in ((2, "2.PNG"), (10, "10.png"), (1, "1.JPG")):
        Image.new("RGB", (5 + number, 7), (number,) * 3).save(f"été 1/{name}")
    Path("été 1/3.png").write_text("not a picture")
    Path("été 1/notes.txt").write_text("")
    lines = lines_of(tools.run_model(copier, "-i", "été 1", "--std", "1", status=1))
    assert [Path(line["file"]).stem for line in lines] == ["1", "2", "3", "10"]
    assert ["error" in line for line in lines] == [False, False, True, False]
    assert lines[3]["outputs"][0]["values"][0][0][0] == [10, 10, 10]


def test_a_folder_of_many_sizes_compiles_once(tools, copier):
    Path("photos").mkdir()
    for number, size in enumerate([(40, 30), (7, 91), (64, 64)]):
        Image.new("RGB", size).save(f"photos/{number}.png")
    arguments = (copier, "-i", "photos", "--std", "1")
    assert tools.run_model(*arguments, OCELLUS_LOG="info").stderr.count("kernels compiled") == 1
    assert "kernels compiled" not in tools.run_model(*arguments, OCELLUS_LOG="info").stderr


def test_a_pipe_answers_each_frame_at_once_in_flat_memory(tools):
    x = np.zeros((1, HEIGHT, WIDTH, 3), np.float32)
    model = tools.save(make_model([helper.make_node("ReduceMax", ["x"], ["y"])], {"x": x}))
    flags = ["--source", "grey", "--frame-size", "64x48", "--std", "1", "--cache-dir", "cache"]
    command = [PROGRAMS / "run-model", model, "-i", "-", *flags]
    resident = []
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1) as process:
        for number in range(10_000):
            process.stdin.write(bytes([number % 256]) * (64 * 48))
            process.stdin.flush()
            line = json.loads(process.stdout.readline())
            assert (line["frame"], line["outputs"][0]["values"]) == (number, [[[[number % 256]]]])
            if number in (1000, 9999):
                resident.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
        assert b"10000 frames" in process.communicate()[1]
    assert process.returncode == 0
    assert resident[1] - resident[0] < 128  # Pages.


def test_labels_are_stored_with_the_model(tools):
    nodes = [helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    model = tools.save(make_model(nodes, {"x": np.zeros((1, 3, 4, 4), np.float32)}, opset=13))
    Path("labels.txt").write_bytes("\ufeff#colours\r\nrouge\r\nvert\r\nbleu foncé\r\n".encode())
    call("convert-model", model, "-o", "m.ocel", "--labels", "labels.txt", "--std", "255")
    Image.new("RGB", (9, 9), (0, 20, 200)).save("photo.png")
    assert tools.report("m.ocel", "-i", "photo.png")["top"][0]["label"] == "bleu foncé"


def test_each_line_has_its_time_and_every_skips_frames(tools, copier):
    Path("a.y4m").write_bytes(frames.to_y4m(video(7)))
    result = tools.run_model(copier, "-i", "a.y4m", "--std", 1, "--every", 3)
    assert [(line["frame"], line["time"]) for line in lines_of(result)] == [
        (0, 0),
        (3, 0.1),
        (6, 0.2),
    ]
    np.testing.assert_allclose(values_of(result)[:, 0, 0, 0], [0, 30, 60], atol=1)


def test_a_stream_writes_arrays_only_when_asked(tools):
    model = tools.save(identity(np.zeros((1, 3, 32, 32), np.float32)))
    Path("a.y4m").write_bytes(frames.to_y4m(video(2)))
    Path("photos").mkdir()
    Image.new("RGB", (32, 32)).save("photos/a.png")

    def written(*flags):
        said = tools.run_model(model, "--std", 1, "-o", "out", "--device", "host", *flags).stderr
        return sorted(path.name for path in Path("out").glob("*/*")), "--arrays" in said

    both = ["output_0.npy", "output_0.png"]
    assert written("-i", "a.y4m", "--arrays") == (sorted(both * 2), False)
    assert written("-i", "a.y4m") == ([], True)
    assert written("-i", "photos") == (["output_0.png"], False)
    assert written("-i", "photos", "--arrays") == (both, False)


@pytest.mark.parametrize(("name", "kind"), [("out.png", "PNG"), ("new/out.JPG", "JPEG")])
def test_a_picture_is_written_under_the_name_of_o(tools, copier, name, kind):
    Image.new("RGB", (WIDTH, HEIGHT), (200, 90, 30)).save("a.png")
    assert tools.report(copier, "-i", "a.png", "--std", 255, "-o", name)["files"] == [name]
    assert Image.open(name).format == kind
    np.testing.assert_allclose(Image.open(name).getpixel((5, 5)), (200, 90, 30), atol=2)


def test_a_name_for_o_that_does_not_suit_the_input_is_refused(tools, copier):
    Image.new("RGB", (WIDTH, HEIGHT)).save("a.png")
    Path("a.y4m").write_bytes(frames.to_y4m(video(2)))
    before = Path("a.png").read_bytes()
    for given, name, cause in [
        ("a.png", "a.png", "would replace this input"),
        ("a.png", "b.mp4", "gives no video"),
        ("a.y4m", "b.png", "many frames"),
        ("a.y4m", "b.flv", "this format is not written"),
        ("a.png", "b.webp", "this format is not written"),
    ]:
        assert (
            cause in tools.run_model(copier, "-i", given, "--std", 1, "-o", name, status=1).stderr
        )
    assert (Path("a.png").read_bytes(), list(Path().glob("b.*"))) == (before, [])


@pytest.mark.parametrize("channels", [1, 3])
def test_a_cache_that_was_warmed_for_a_format_serves_its_stream(tools, channels):
    model = tools.save(identity(np.zeros((1, channels, HEIGHT, WIDTH), np.float32)))
    Path("a.y4m").write_bytes(frames.to_y4m(video(1)))
    size = f"{WIDTH}x{HEIGHT}"
    tools.run_model(model, "--std", 1, "--warm", "--source", "i420", "--frame-size", size)
    said = tools.run_model(model, "--std", 1, "-i", "a.y4m", OCELLUS_LOG="info").stderr
    assert "kernels compiled" not in said
