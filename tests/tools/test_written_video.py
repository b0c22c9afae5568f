"""The videos that run-model writes, as the program ffmpeg reads them."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import frames
from detectors import yolo
from helpers import PROGRAMS, identity

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
HOST = ("--device", "host")
EXTENSIONS = ["mp4", "mov", "mkv", "webm", "avi", "ts"]
# A flash and a beep, both from 1 s to 1.2 s.
FLASH = "color=black:s=64x48:r=25:d=2,negate=enable='between(t,0.99,1.19)'"
BEEP = "aevalsrc='sin(6000*t)*between(t,1,1.2)':d={}:s={}"


def ffmpeg(*words):
    return subprocess.check_output(["ffmpeg", "-v", "error", "-y", *map(str, words)])


def make(name, *sources, flags=()):
    inputs = [word for source in sources for word in ("-f", "lavfi", "-i", source)]
    ffmpeg(*inputs, "-pix_fmt", "yuv420p", *flags, name)
    return name


def probe(path, kind="v"):
    """The stream's fields, with its frames' `times` and the file's `length`."""
    command = ["ffprobe", "-v", "error", "-select_streams", kind, "-of", "json", path]
    command += [
        "-show_streams",
        "-show_format",
        "-show_entries",
        "frame=best_effort_timestamp_time",
    ]
    found = json.loads(subprocess.check_output(command))
    times = [float(frame["best_effort_timestamp_time"]) for frame in found["frames"]]
    return found["streams"][0] | {"times": times, "length": float(found["format"]["duration"])}


def beep_and_end(path):
    """In seconds from the first frame, by the sound's own times."""
    start = probe(path)["times"][0]
    fill = f"asetpts=PTS-{start}/TB,aresample=8000:async=1:min_hard_comp=0.01:first_pts=0"
    sound = ffmpeg("-copyts", "-i", path, "-af", fill, "-ac", 1, "-f", "f32le", "-")
    samples = np.frombuffer(sound, np.float32)
    return np.argmax(abs(samples) > 0.3) / 8000, len(samples) / 8000


def first_picture(path):
    ffmpeg("-i", path, "-frames", 1, "first.png")
    return np.array(Image.open("first.png"))


@pytest.fixture
def detector(tools):
    return [tools.save(yolo()), "--detect", "yolo", "--max-boxes", 1, *HOST]


@pytest.mark.parametrize(("flags", "name"), [((), "a.MP4"), (("--draw",), "a/drawn.mp4")])
def test_a_stream_is_drawn_as_one_video(tools, detector, flags, name):
    make("in.y4m", "color=0xc8c8c8:r=30,scale=321:181", flags=("-frames", 7))
    result = tools.run_model(*detector, "-i", "in.y4m", *flags, "-o", Path(name).parts[0])
    assert [str(path) for path in Path().glob("a*/**/*")] == [name] * len(flags)
    video = probe(name)
    assert (len(video["times"]), video["r_frame_rate"], video["width"]) == (7, "30/1", 322)
    x0, y0, _, y1 = json.loads(result.stdout.splitlines()[0])["detections"][0]["box"]
    assert np.ptp(first_picture(name)[round((y0 + y1) / 2), round(x0)]) > 60


def test_a_model_whose_output_is_a_picture_gives_a_video_of_it(tools):
    make("in.mp4", "color=0xc81e5a:s=64x48:d=0.2", BEEP.format(0.2, 44100))
    model = tools.save(identity(np.zeros((1, 48, 64, 3), np.float32)))
    tools.run_model(model, "-i", "in.mp4", "--std", 255, "-o", "out.mp4", *HOST)
    np.testing.assert_allclose(first_picture("out.mp4")[24, 32], (200, 30, 90), atol=6)
    assert len(probe("out.mp4")["times"]) == 5
    assert probe("out.mp4", "a")["codec_name"] == "aac"


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm"])
def test_a_variable_rate_keeps_its_times_and_its_length(tools, detector, extension):
    # 30 frames in the first second, and then 20 that are 0.3 s apart.
    uneven = "testsrc=s=64x48:r=30,settb=1/600,setpts='if(lt(N,30),N*20,600+(N-30)*180)'"
    flags = ("-frames", 50, "-fps_mode", "passthrough", "-enc_time_base", "1/600", "-bf", 0)
    source = probe(make("in.mp4", uneven, flags=flags))
    assert source["times"][-1] == pytest.approx(6.7)
    tools.run_model(*detector, "-i", "in.mp4", "-o", f"out.{extension}")
    written = probe(f"out.{extension}")
    np.testing.assert_allclose(written["times"], source["times"], atol=1e-3)
    assert written["length"] == pytest.approx(source["length"], abs=2e-3)


@pytest.mark.parametrize("every", [1, 4, 7])
def test_skipping_frames_keeps_the_length(tools, detector, every):
    make("in.mp4", "testsrc=s=64x48:r=30000/1001", flags=("-frames", 30))
    tools.run_model(*detector, "-i", "in.mp4", "--every", every, "-o", "out.mp4")
    written = probe("out.mp4")
    np.testing.assert_allclose(written["times"], np.arange(0, 30, every) * 1.001 / 30, atol=1e-5)
    assert written["length"] == pytest.approx(1.001, abs=1e-3)


def test_a_folder_is_written_at_25_frames_a_second_without_its_bad_pictures(tools, detector):
    Path("in").mkdir()
    for number in range(5):
        Image.new("RGB", (64 + number, 48), (200,) * 3).save(f"in/{number}.png")
    Path("in/2.png").write_text("damaged")
    tools.run_model(*detector, "-i", "in", "-o", "out.mp4", status=1)
    written = probe("out.mp4")
    np.testing.assert_allclose(written["times"], [0, 0.04, 0.12, 0.16])
    assert (written["length"], written["width"]) == (0.2, 64)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("in.mp4", "aac", 44100), ("in.ts", "aac", 48000), ("in.mkv", "pcm_mulaw", 8000)],
)
def test_sound_stays_in_step_and_ends_with_the_video(tools, detector, name, codec, rate, extension):
    make(name, FLASH, BEEP.format(3, rate), flags=("-c:a", codec))
    tools.run_model(*detector, "-i", name, "-o", f"out.{extension}")
    beep, end = beep_and_end(f"out.{extension}")
    assert beep == pytest.approx(1, abs=0.02)
    assert end == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("extension", ["mp4", "avi"])
@pytest.mark.parametrize("codec", ["aac", "flac"])
def test_sound_that_starts_late_and_has_a_gap_stays_in_step(tools, detector, codec, extension):
    holes = BEEP.format(2, 48000) + ",aselect='between(t,0.3,0.5)+gt(t,0.8)'"
    make("in.mkv", FLASH, holes, flags=("-c:a", codec, "-frame_size", 1024))
    tools.run_model(*detector, "-i", "in.mkv", "-o", f"out.{extension}")
    assert beep_and_end(f"out.{extension}")[0] == pytest.approx(
        beep_and_end("in.mkv")[0], abs=0.025
    )


def test_sound_that_the_file_can_hold_is_copied_exactly(tools, detector):
    make("in.mp4", FLASH, BEEP.format(1.5, 44100))
    tools.run_model(*detector, "-i", "in.mp4", "-o", "out.mp4")
    before, after = (ffmpeg("-i", name, "-f", "s16le", "-") for name in ("in.mp4", "out.mp4"))
    assert after == before


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm"])
def test_the_aspect_of_the_pixels_and_the_colour_tags_stay(tools, detector, extension):
    tags = ("-colorspace", "bt709", "-color_range", "tv")
    make("in.mkv", "color=s=96x72:d=0.2,setsar=4/3", flags=tags)
    tools.run_model(*detector, "-i", "in.mkv", "-o", f"out.{extension}")
    video = probe(f"out.{extension}")
    found = [video[key] for key in ("display_aspect_ratio", "color_space", "color_range")]
    assert found == ["16:9", "bt709", "tv"]


@pytest.mark.parametrize(("fit", "shown"), [("stretch", "16:9"), ("crop", "4:3")])
def test_a_square_networks_picture_is_shown_undistorted(tools, fit, shown):
    make("in.mkv", "color=s=96x72:d=0.2,setsar=4/3")
    model = tools.save(identity(np.zeros((1, 3, 96, 96), np.float32)))
    tools.run_model(model, "--std", 1, "--fit", fit, "-i", "in.mkv", "-o", "out.mp4", *HOST)
    video = probe("out.mp4")
    assert (video["width"], video["height"], video["display_aspect_ratio"]) == (96, 96, shown)


def test_a_full_disk_is_a_failure_that_leaves_the_older_video(tools, detector):
    make("in.mp4", "color=gray:s=128x96:d=4,noise=alls=80:allf=t")
    Path("out.mp4").write_text("older")
    words = (*detector, "-i", "in.mp4", "-o", "out.mp4", "--cache-dir", "")
    limit = ("sh", "-c", 'trap "" XFSZ; ulimit -f 100; exec "$0" "$@"', PROGRAMS / "run-model")
    result = subprocess.run(map(str, limit + words), capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "out.mp4: FFmpeg cannot write it: File too large" in result.stderr
    assert [path.read_text() for path in Path().glob("out.*")] == ["older"]


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, -signal.SIGTERM)]
)
def test_an_interrupted_run_leaves_a_whole_video_and_says_so(detector, sent, status):
    header, frame = frames.to_y4m([frames.to_nv12(np.zeros((48, 64, 3), np.uint8))]).split(b"\n", 1)
    words = [PROGRAMS / "run-model", *detector, "-i", "-", "-o", "out.mp4", "--cache-dir", ""]
    with subprocess.Popen(map(str, words), stdin=-1, stdout=-1, stderr=-1, bufsize=0) as process:
        process.stdin.write(header + b"\n" + frame * 3)
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(sent)
        assert process.wait(120) == status
        assert "out.mp4 has the first 3 frame" in process.stderr.read().decode()
    assert len(probe("out.mp4")["times"]) == 3
    assert not list(Path().glob("*.part"))


def test_a_video_is_finished_when_the_reader_of_the_lines_goes_away(detector):
    header, frame = frames.to_y4m([frames.to_nv12(np.zeros((48, 64, 3), np.uint8))]).split(b"\n", 1)
    words = [PROGRAMS / "run-model", *detector, "-i", "-", "-o", "out.mp4", "--cache-dir", ""]
    with subprocess.Popen(map(str, words), stdin=-1, stdout=-1, bufsize=0) as process:
        process.stdin.write(header + b"\n" + frame)
        process.stdout.readline()
        process.stdout.close()
        process.stdin.write(frame)
        assert process.wait(120) == 1
    assert len(probe("out.mp4")["times"]) == 2
