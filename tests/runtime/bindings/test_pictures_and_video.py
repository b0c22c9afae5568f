"""Detector, Predictor, Source and VideoWriter."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from detectors import CELLS, NAMES, Candidates, to_frame, yolo
from helpers import identity, make_model

DRAWN = Candidates.draw(CELLS)


@pytest.fixture
def detector(tools):
    return ocellus.Detector(tools.save(yolo()), device="host")


def one_box(chance):
    """A detector of one box, whose score is `chance` times the picture's brightest level."""
    chances = np.zeros((CELLS, len(NAMES)))
    chances[0, 0] = chance
    return yolo(Candidates(np.full((CELLS, 2), 32.0), np.full((CELLS, 2), 20.0), chances))


def predictor_of(tools, model, **preprocessing):
    network = ocellus.Model.load(tools.save(model))
    return ocellus.Predictor(network.with_preprocessing(**preprocessing), device="host")


@pytest.fixture
def copier(tools):
    model = identity(np.zeros((1, 2, 2, 3), np.float32))
    for axis in (1, 2):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    return predictor_of(tools, model, std=1)


def grey(level, width=64, height=48):
    return np.full((height, width, 3), level, np.uint8)


def clip(name, levels):
    Path(name).write_bytes(frames.to_y4m([frames.to_nv12(grey(level)) for level in levels]))
    return name


def levels_of(video):
    return [frame.picture[24, 32, 1] for frame in ocellus.Source(video)]


def test_a_picture_gives_boxes_with_their_labels(detector):
    result = detector(grey(255, 128, 96))
    winners = DRAWN.winners(0.25, 0.7)
    np.testing.assert_allclose(result.boxes, to_frame(DRAWN.corners[winners], 128, 96), atol=0.01)
    np.testing.assert_allclose(result.scores, DRAWN.chances[winners].max(1), atol=1e-5)
    assert result.labels == [NAMES[kind] for kind in DRAWN.chances[winners].argmax(1)]
    assert (result.tracks, result.masks, result.lines) == (None, None, [])
    assert (result.drawn != result.picture).any()
    assert (result.picture == 255).all()


def test_a_picture_is_the_same_in_every_form(copier):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save("turned.png", exif=exif)
    alpha = np.dstack([pixels, pixels[..., :1]])
    forms = ["a.png", Path("a.png"), "turned.png", Image.open("a.png"), Image.open("turned.png")]
    for form in [*forms, pixels, pixels[None], np.asfortranarray(pixels), alpha]:
        np.testing.assert_array_equal(copier(form).outputs["y"][0], pixels)
    np.testing.assert_array_equal(copier(pixels[..., ::-1], order="bgr").outputs["y"][0], pixels)
    plane = pixels[..., 0]
    for form in (plane, Image.fromarray(plane), Image.fromarray(plane.astype(np.uint16) * 257)):
        np.testing.assert_array_equal(copier(form).drawn, np.dstack([plane] * 3))


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((8, 8, 3), np.float32), "not f32"),
        (np.zeros((3, 8, 8), np.uint8), r"not u8 \[3, 8, 8\]"),
        (np.zeros((0, 8, 3), np.uint8), r"not u8 \[0, 8, 3\]"),
        (None, "not a NoneType"),
        ("absent.png", "absent.png"),
    ],
)
def test_what_is_no_picture_is_refused(detector, picture, cause):
    with pytest.raises(ocellus.Error, match=cause):
        detector(picture)


def test_a_session_takes_a_frame_without_its_first_axis(copier):
    session = ocellus.Session(copier.model, device="host")
    np.testing.assert_array_equal(session.run({"x": grey(7)})["y"], grey(7)[None])


def test_a_converted_detector_takes_other_thresholds_labels_and_classes(tools):
    ocellus.Model.load(tools.save(yolo())).with_detection().save("a.ocel")
    Path("labels.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\nc\r\n")
    detector = ocellus.Detector(
        "a.ocel", labels="labels.txt", classes=["b"], score=0.6, iou=0.4, device="host"
    )
    chances = DRAWN.chances[DRAWN.winners(0.6, 0.4)]
    result = detector(grey(255))
    np.testing.assert_allclose(result.scores, chances[chances.argmax(1) == 1, 1], atol=1e-5)
    assert set(result.labels) == {"b"}


def test_calls_from_several_threads_get_their_own_results(copier):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda level: copier(grey(level)).outputs["y"].max(), range(40))
    assert list(found) == list(range(40))


def test_a_stream_gives_every_nth_frame_with_its_time(copier):
    results = list(copier.stream(clip("a.y4m", range(0, 100, 10)), every=3))
    assert [result.frame.number for result in results] == [0, 3, 6, 9]
    np.testing.assert_allclose([result.time for result in results], np.arange(0, 10, 3) / 30)
    np.testing.assert_allclose([r.outputs["y"].mean() for r in results], [0, 30, 60, 90], atol=1)


def test_a_low_score_continues_a_track_and_starts_none(tools):
    detector = ocellus.Detector(tools.save(one_box(1)), score=0.9, device="host")
    pictures = [grey(level, 64, 64) for level in (150, 150, 250, 250, 250, 150, 150, 250)]
    results = list(detector.stream(pictures, track=True))
    assert [result.tracks.tolist() for result in results[:2]] == [[], []]
    assert [result.tracks.tolist() for result in results[3:]] == [[1]] * 5
    assert [len(result.boxes) for result in results] == [len(result.tracks) for result in results]
    assert len(detector(pictures[0]).boxes) == 0


def test_each_stream_has_its_own_tracks_and_zones(tools):
    detector = ocellus.Detector(tools.save(one_box(1)), device="host")
    zone = np.array([[0, 0], [64, 0], [64, 48], [0, 48]])
    sources = clip("a.y4m", [250] * 4), clip("b.y4m", [250] * 7)
    last = {result.stream: result for result in detector.stream(*sources, zones=[zone])}
    assert [last[stream].zones[0].inside for stream in (0, 1)] == [
        {1: pytest.approx(3 / 30)},
        {1: pytest.approx(6 / 30)},
    ]


def test_a_video_is_whole_after_a_break(copier):
    for result in copier.stream(clip("a.y4m", range(50, 250, 10)), output="out.mp4"):
        if result.frame.number == 4:
            break
    np.testing.assert_allclose(levels_of("out.mp4"), range(50, 100, 10), atol=4)


@pytest.mark.parametrize("scale", [1, 255])
def test_a_fade_from_black_does_not_flash(tools, scale):
    x = np.zeros((1, 3, 48, 64), np.float32)
    predictor = predictor_of(
        tools, make_model([make_node("Relu", ["x"], ["y"])], {"x": x}), std=scale
    )
    levels = [0, 1, 2, 60, 200, 2]
    drawn = [result.drawn.mean() for result in predictor.stream(map(grey, levels))]
    np.testing.assert_allclose(drawn, levels, atol=2)


def test_a_cut_video_raises_after_its_frames_which_are_written(copier):
    Path("a.y4m").write_bytes(Path(clip("a.y4m", [100] * 5)).read_bytes()[:-9])
    results = copier.stream("a.y4m", output="out.mp4")
    assert [next(results).frame.number for _ in range(4)] == [0, 1, 2, 3]
    with pytest.raises(ocellus.Error, match="inside frame 4"):
        next(results)
    assert len(levels_of("out.mp4")) == 4


def test_a_bad_picture_of_a_folder_raises_only_when_it_is_used(detector):
    Path("photos").mkdir()
    Path("photos/1.png").write_text("no picture")
    Image.fromarray(grey(255)).save("photos/2.png")
    bad, good = detector.stream("photos")
    assert (good.error, Path(good.frame.file).name) == (None, "2.png")
    with pytest.raises(ocellus.Error, match=r"1\.png"):
        _ = bad.boxes


def test_a_video_cannot_replace_its_source(copier):
    with ocellus.VideoWriter("a.mp4") as video:
        video.write(grey(90))
    before = Path("a.mp4").read_bytes()
    Path("link.mp4").symlink_to("a.mp4")
    with pytest.raises(ocellus.Error, match="would replace its source"):
        copier.stream("a.mp4", output="link.mp4")
    assert Path("a.mp4").read_bytes() == before


@pytest.mark.usefixtures("tools")
def test_written_pictures_come_back_at_their_times():
    times = [0, 0.1, 0.5, 0.6]
    with ocellus.VideoWriter("a.mkv", rate=10) as video:
        for level, time in zip((40, 80, 120, 160), (None, None, 0.5, None), strict=True):
            video.write(grey(level), time)
    np.testing.assert_allclose([frame.time for frame in ocellus.Source("a.mkv")], times, atol=1e-3)
    np.testing.assert_allclose(levels_of("a.mkv"), [40, 80, 120, 160], atol=4)


def test_mistakes_in_a_stream_are_refused_at_the_call(detector, copier):
    video = clip("a.y4m", [0])
    used = ocellus.Source(video)
    list(used)
    for call, cause in [
        (lambda: detector.stream("absent.mp4"), "absent.mp4"),
        (lambda: detector.stream(video, lines=[(1, 2, 3)]), "x0, y0, x1, y1"),
        (lambda: detector.stream(video, video, output="out.mp4"), "one for each"),
        (lambda: detector.stream(video, lines=[(0.5, 0, 0.5, 1)]), "in pixels"),
        (lambda: detector.stream(used), "has been read"),
        (lambda: detector.stream(grey(0)), "several pictures"),
        (lambda: copier.stream(video, track=True), "need a detector"),
    ]:
        with pytest.raises(ocellus.Error, match=cause):
            call()


def test_a_stream_that_is_dropped_leaves_no_thread(copier):
    video = clip("a.y4m", range(200))
    list(copier.stream(video))
    before = len(os.listdir("/proc/self/task"))
    for _ in range(20):
        next(copier.stream(video))
        copier.stream(video)
    gc.collect()
    assert len(os.listdir("/proc/self/task")) < before + 10


def test_a_model_that_shrinks_a_photo_says_so(tools):
    x = np.zeros((1, 3, 32, 32), np.float32)
    predictor = predictor_of(tools, make_model([make_node("Relu", ["x"], ["y"])], {"x": x}), std=1)
    with pytest.warns(UserWarning, match="shrunk from 64x48"):
        assert predictor(grey(9)).drawn.shape == (32, 32, 3)
    tiled = ocellus.Predictor(predictor.model, tile=True, device="host")
    np.testing.assert_array_equal(tiled(grey(9)).drawn, grey(9))


@pytest.mark.usefixtures("tools")
def test_the_librarys_warnings_are_shown():
    Path("photos").mkdir()
    Path("photos/notes.txt").write_text("")
    Image.fromarray(grey(0)).save("photos/1.png")
    done = subprocess.run(
        [sys.executable, "-c", "import ocellus; list(ocellus.Source('photos'))"],
        env=with_package(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert "notes.txt is passed over" in done.stderr


def with_package():
    return os.environ | {"PYTHONPATH": str(Path(ocellus.__file__).parents[1])}


WAITS_ON_A_PIPE = """
import ocellus
results = ocellus.Detector("model.onnx", device="host").stream("-", output="out.mp4")
try:
    for result in results:
        print(result.frame.number, flush=True)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.usefixtures("detector")
def test_ctrl_c_ends_a_stream_that_waits_and_keeps_its_video():
    with subprocess.Popen(
        [sys.executable, "-c", WAITS_ON_A_PIPE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=with_package(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(Path(clip("a.y4m", [200] * 2)).read_bytes())
        assert [process.stdout.readline() for _ in range(2)] == [b"0\n", b"1\n"]
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait(60)) == (b"interrupted\n", 0)
    assert len(levels_of("out.mp4")) == 2
