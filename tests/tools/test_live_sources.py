"""Cameras and servers, which the tests start on loopback."""

import base64
import contextlib
import itertools
import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from clips import ffmpeg, flat, lines_of, pictures_of
from helpers import FULL, PROGRAMS, identity
from http_server import CAMERA_COLOUR, certificate, serving
from rtsp_server import RtspServer

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
slow = pytest.mark.skipif(not FULL, reason="takes long: tools/dev test --full")
LEVELS = np.arange(20, 220, 10)
H264 = ("-pix_fmt", "yuv420p", "-bf", 0, "-g", 5, "-qp", 1)


@pytest.fixture
def copier(tools):
    model = tools.save(identity(np.zeros((1, 2, 2, 3), np.float32)))
    return (model, "--std", "1", "--device", "reference")


@pytest.fixture
def stream(tools):
    return Path(ffmpeg(*H264, "a.h264", frames=flat(LEVELS))).read_bytes()


@pytest.fixture
def camera(stream):
    with contextlib.closing(RtspServer(stream, rate=25)) as server:
        yield server


@contextlib.contextmanager
def running(*words):
    """Gives the process, and its lines as they come."""
    command = [PROGRAMS / "run-model", *map(str, words), "--cache-dir", ""]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        try:
            yield process, map(json.loads, process.stdout)
        finally:
            process.kill()


def wait_for_words(process, words):
    assert any(words in line for line in process.stderr)


def levels_in(lines):
    return pictures_of(lines)[:, 0, 0, 0]


def test_each_frame_of_a_camera_has_its_number_and_its_time(copier, camera):
    with running(*copier, "-i", f"rtsp://{camera.address}/live") as (_, lines):
        seen = list(itertools.islice(lines, 15))
    numbers = np.array([line["frame"] for line in seen])
    np.testing.assert_allclose(levels_in(seen), LEVELS[numbers % len(LEVELS)], atol=2)
    np.testing.assert_allclose([line["time"] for line in seen], numbers / 25, atol=1e-3)


def test_a_live_source_drops_frames_unless_it_is_said_not_to_be_live(tools, copier, stream):
    many = stream * 50
    address = f"rtsp://{RtspServer(many).address}/live"
    result = tools.run_model(*copier, "-i", address, "--reconnect", 0, status=1)
    numbers = [line["frame"] for line in lines_of(result) if "error" not in line]
    assert numbers[-1] == 50 * len(LEVELS) - 1
    assert len(numbers) < numbers[-1]
    assert "the source is lost" in result.stderr
    lines = lines_of(
        tools.run_model(*copier, "-i", f"rtsp://{RtspServer(many).address}", "--no-live")
    )
    np.testing.assert_allclose(levels_in(lines), np.tile(LEVELS, 50), atol=2)


@pytest.mark.parametrize("seconds", [1, pytest.param(20, marks=slow)])
def test_a_camera_that_is_lost_comes_back_and_its_times_go_on(copier, camera, seconds):
    with running(*copier, "-i", f"rtsp://{camera.address}/live") as (process, lines):
        seen = [next(lines)]
        camera.is_away = True
        wait_for_words(process, "the source is lost")
        time.sleep(seconds)
        before, camera.is_away = len(camera.due), False
        while seen[-1]["frame"] < before + 5:
            seen.append(next(lines))
    assert np.diff([line["frame"] for line in seen]).min() > 0
    gaps = np.diff([line["time"] for line in seen])
    assert gaps.min() > 0
    assert gaps.max() >= seconds


@slow
def test_a_camera_that_goes_silent_is_connected_again(copier, camera):
    with running(*copier, "-i", f"rtsp://{camera.address}/live") as (process, lines):
        next(lines)
        camera.is_frozen = True
        wait_for_words(process, "silent for 10 s")
        camera.is_frozen = False
        assert any(line["time"] >= 10 for line in lines)


@pytest.mark.parametrize(
    ("status", "patience", "words"),
    [("503 Busy", 0.5, "has not come back in 0.5 s"), ("401 Unauthorized", 1e6, "password")],
)
def test_giving_a_camera_up_is_a_failure(copier, camera, status, patience, words):
    flags = ("-i", f"rtsp://me:tiger@{camera.address}/live", "--reconnect", patience)
    with running(*copier, *flags) as (process, lines):
        next(lines)
        camera.status, camera.is_away = status, True
        wait_for_words(process, "the source is lost")
        camera.is_away = False
        wait_for_words(process, words)
        assert process.wait(60) == 1


def test_a_silent_server_holds_up_neither_other_streams_nor_the_end(copier, camera):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = (f"127.0.0.1:{silent.getsockname()[1]}", camera.address)
        with running(*copier, *(f"-irtsp://{host}/live" for host in hosts)) as (process, lines):
            first = next(lines)
            process.send_signal(signal.SIGINT)
            said = "".join(process.communicate(timeout=60))
    assert first["stream"] == 1
    assert "silent" not in said


def test_a_usb_camera_that_is_missing_is_named(tools, copier):
    flags = ("--camera-format", "mjpeg", "--frame-size", "1280x720", "--frame-rate", 30)
    message = tools.refusal(*copier, "-i", "/dev/video250", *flags)
    assert "/dev/video250" in message
    assert "No such file" in message


@pytest.fixture
def usb_camera(tools, monkeypatch):
    ffmpeg("-pix_fmt", "yuyv422", "-f", "rawvideo", "frame.yuyv", frames=flat([CAMERA_COLOUR]))
    ffmpeg("-pix_fmt", "yuvj422p", "-q", 2, "frame.jpg", frames=flat([(0, 180, 0)], (1280, 720)))
    source = Path(__file__).with_name("fake_camera.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", "camera.so"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(Path("camera.so").resolve()))


@pytest.mark.usefixtures("usb_camera")
@pytest.mark.parametrize(
    ("flags", "colour"), [((), CAMERA_COLOUR), (("--camera-format", "mjpeg"), (0, 180, 0))]
)
def test_a_usb_camera_is_asked_for_a_size_a_rate_and_a_format(copier, flags, colour):
    words = (*copier, "-i", 250, "--frame-size", "1280x720", "--frame-rate", 30, *flags)
    with running(*words) as (process, lines):
        np.testing.assert_allclose(pictures_of([next(lines)])[0, 0, 0], colour, atol=3)
        process.terminate()
        said = process.communicate(timeout=60)[1]
    assert ("the camera gives 64x48 at 10 frames a second" in said) == (not flags)


@pytest.mark.usefixtures("usb_camera")
def test_a_usb_camera_that_is_plugged_in_again_comes_back(copier):
    with running(*copier, "-i", "/dev/video250") as (process, lines):
        next(lines)
        Path("unplugged").touch()
        wait_for_words(process, "the source is lost")
        Path("frame.yuyv").write_bytes(bytes([235, 128]) * 64 * 48)
        Path("unplugged").unlink()
        assert any(levels_in([line]) > 250 for line in lines)


def test_a_cameras_sound_is_written_on_both_sides_of_an_outage(copier, stream):
    with contextlib.closing(RtspServer(stream, rate=25, has_sound=True)) as camera:
        flags = ("-i", f"rtsp://{camera.address}/live", "-o", "out.mkv", "--draw")
        with running(*copier, *flags) as (process, lines):
            # The video starts here, and a live source may have dropped frames before it.
            start = next(lines)["time"]
            assert any(line["frame"] >= 10 for line in lines)
            camera.is_away = True
            wait_for_words(process, "the source is lost")
            time.sleep(1)
            before, camera.is_away = len(camera.due), False
            last = next(line for line in lines if line["frame"] >= before + 15)
            process.terminate()
            process.communicate(timeout=60)
    command = ["ffprobe", "-v", "error", "-select_streams", "a", "-show_packets", "-of", "json"]
    packets = json.loads(subprocess.check_output([*command, "out.mkv"]))["packets"]
    times = np.array([float(packet["pts_time"]) for packet in packets])
    assert times[0] < 0.2
    assert np.abs(start + times - last["time"] + 0.2).min() < 0.1


def test_an_mjpeg_camera_over_http_gets_the_password_and_is_read(copier):
    with serving() as server:
        address = server.url.replace("//", "//me:ti%2Fger@") + "/camera"
        with running(*copier, "-i", address) as (_, lines):
            seen = list(itertools.islice(lines, 5))
    np.testing.assert_allclose(pictures_of(seen)[:, 0, 0], [CAMERA_COLOUR] * 5, atol=3)
    assert np.diff([line["time"] for line in seen]).min() > 0
    assert any(base64.b64encode(b"me:ti/ger").decode() in each for each in server.requests)


@pytest.mark.parametrize("name", ["a.mkv", "a.m3u8"])
def test_an_address_with_a_length_gives_every_frame(tools, copier, name):
    ffmpeg(*H264, name, frames=flat(LEVELS))
    with serving() as server:
        lines = lines_of(tools.run_model(*copier, "-i", f"{server.url}/{name}"))
    np.testing.assert_allclose(levels_in(lines), LEVELS, atol=2)


def test_an_mp4_with_its_index_last_is_read_from_a_server_that_cannot_seek(tools, copier):
    speckles = np.random.default_rng(0).integers(0, 30, (len(LEVELS), 120, 160, 1))
    sound = ("-f", "lavfi", "-i", "sine=d=0.6")
    ffmpeg(*sound, *H264, "a.mp4", frames=flat(LEVELS, (160, 120)) + speckles)
    assert Path("a.mp4").read_bytes().index(b"moov") > 200_000
    with serving() as server:
        lines = lines_of(tools.run_model(*copier, "-i", f"{server.url}/a.mp4"))
    assert lines == lines_of(tools.run_model(*copier, "-i", "a.mp4"))
    assert len(server.requests) == 2


def test_a_recording_without_a_length_is_not_replayed_for_ever(tools, copier):
    levels = np.tile(LEVELS, 50)
    ffmpeg(*H264, "a.ts", frames=flat(levels))
    with serving() as server:
        address = f"{server.url}/a.ts?bare"
        result = tools.run_model(*copier, "-i", address, status=1)
        assert "--no-live" in result.stderr
        lines = lines_of(tools.run_model(*copier, "-i", address, "--no-live"))
    np.testing.assert_allclose(levels_in(lines), levels, atol=2)


def test_a_download_that_ends_early_says_so(tools, copier):
    ffmpeg(*H264, "a.ts", frames=flat(LEVELS))
    with serving() as server:
        result = tools.run_model(*copier, "-i", f"{server.url}/a.ts?cut", status=1)
    assert "damaged or cut short" in result.stderr
    np.testing.assert_allclose(levels_in(lines_of(result)[:3]), LEVELS[:3], atol=2)


def test_a_servers_playlist_does_not_lead_to_a_local_file(tools, copier):
    video = Path(ffmpeg(*H264, "a.ts", frames=flat(LEVELS))).resolve()
    entry = f"#EXTINF:1,\nfile:{video}\n"
    Path("a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{entry}#EXT-X-ENDLIST\n")
    with serving() as server:
        assert "cannot read" in tools.refusal(*copier, "-i", f"{server.url}/a.m3u8")


@pytest.mark.parametrize("way", ["directly", "by a redirection", "by a playlist"])
def test_https_needs_a_trusted_certificate_for_its_host(tools, copier, way):
    ffmpeg(*H264, "a.ts", frames=flat(LEVELS))

    def address_of(secure):
        url = f"{secure.url}/a.ts"
        entry = f"#EXTINF:1,\n{url}\n"
        Path("a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{entry}#EXT-X-ENDLIST\n")
        ways = {"by a redirection": f"{plain.url}/to/{url}", "by a playlist": f"{plain.url}/a.m3u8"}
        return ways.get(way, url)

    with (
        serving() as plain,
        serving(certificate("right")) as right,
        serving(certificate("other", "DNS:other.invalid")) as other,
    ):
        tools.refusal(*copier, "-i", address_of(right))
        tools.refusal(*copier, "-i", address_of(other), "--ca-file", "other.pem")
        assert right.requests == other.requests == []
        for server, flags in ((right, ("--ca-file", "right.pem")), (other, ("--no-verify-tls",))):
            lines = lines_of(tools.run_model(*copier, "-i", address_of(server), *flags))
            assert len(lines) == len(LEVELS)


def test_rtsps_is_checked_or_else_refused(tools, copier, stream):
    def attempt(context, *flags):
        with contextlib.closing(RtspServer(stream, tls=context)) as server:
            words = (*copier, "-i", f"rtsps://{server.address}/live", "--no-live", *flags)
            with running(*words) as (process, lines):
                return len(list(lines)), server.requests, process.stderr.read()

    right, other = certificate("right"), certificate("other", "DNS:other.invalid")
    assert attempt(right)[:2] == (0, [])
    assert attempt(other, "--ca-file", "other.pem")[:2] == (0, [])
    assert attempt(other, "--no-verify-tls")[0] == len(LEVELS)
    count, _, said = attempt(right, "--ca-file", "right.pem")
    assert count == (0 if "this FFmpeg cannot check" in said else len(LEVELS))
