"""A camera's password reaches the camera, and nothing else."""

import base64
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import PROGRAMS, call, identity
from http_server import serving


@pytest.fixture
def flags(tools):
    model = tools.save(identity(np.zeros((1, 2, 2, 3), np.float32)))
    return (str(model), "--std", "1", "--device", "reference")


@pytest.fixture
def camera():
    """A port on loopback, which refuses connections until it is made to listen."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        own.settimeout(60)
        yield own, f"127.0.0.1:{own.getsockname()[1]}"


@pytest.mark.parametrize(
    "form",
    [
        "RTSP://admin:tiger@{}/live",
        "rtsps://admin:tiger@{}/live?key=lily",
        "http://admin:tiger@{}/live.mp4",
        "https://admin:tiger@{}/photo.jpg",
        "HTTP://{}/video.cgi?user=admin&pwd=tiger",
        "http://{}/tiger/list.m3u8",
        "rtmp://admin:tiger@{}/live",
        "rtsp://{}/user=admin_password=tiger_channel=1.sdp",
        "rtsp://{}/admin/tiger/live",
        "rtsp://{}/live?user=admin&pwd=tiger@lily",
        "rtsp://{}?pwd=tiger",
        "rtsp://admin:tiger lily@{}/live",
        "rtsp://admin:tiger@lily='é@{}/live",
        "rtsp://admin:" + "tiger" * 60 + "@{}/live",
        "x=rtsp://{}/live?pwd=tiger",
        "y=rtsp://{}/live?pwd=tiger",
        "admin:tiger@{}/live",
    ],
)
def test_no_output_holds_the_password(tools, flags, camera, form):
    address = form.format(camera[1])
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W2 H2\nFRAME\n123456")
    for more in ((), ("-i", "a.y4m", "-o", "out")):
        result = tools.run_model(*flags, "-i", address, *more, status=1, OCELLUS_LOG="debug")
        shown = result.stdout + result.stderr + str(list(Path().rglob("*")))
        assert "tiger" not in shown
        assert "lily" not in shown


def test_nor_when_the_address_is_in_the_wrong_place(tools, flags, camera):
    address = f"rtsp://admin:tiger@{camera[1]}/live"
    for result in (
        tools.run_model(*flags, address, status=2),
        tools.run_model(address, status=1),
        tools.run_model(*flags, "--bench", 1, "-o", address, status=1),
        call("convert-model", address, "-o", "m.ocel", status=1),
    ):
        assert f"rtsp://{camera[1]}/***" in result.stderr
        assert "tiger" not in result.stderr


def test_a_password_that_breaks_the_address_is_refused_with_its_spelling(tools, flags, camera):
    for mark in "/?#":
        address = f"rtsp://admin:tiger{mark}lily@{camera[1]}/live"
        message = tools.refusal(*flags, "-i", address)
        assert "%2F" in message
        assert "tiger" not in message
        assert "lily" not in message


def test_the_camera_gets_it_but_not_the_list_of_processes_nor_our_echo_of_its_answer(flags, camera):
    listener, host = camera
    listener.listen()
    command = [PROGRAMS / "run-model", *flags, "-i", f"Rtsp://admin:ti'ger%2F $@{host}/a?key=lily"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with listener.accept()[0] as client:
            listed = Path(f"/proc/{process.pid}/cmdline").read_text()
            requests = []
            for number, answer in enumerate(("401 Unauthorized", "403 Wrong key: lily"), 1):
                requests.append(client.recv(4096).decode())
                client.sendall(
                    f"RTSP/1.0 {answer}\r\nCSeq: {number}\r\n"
                    'WWW-Authenticate: Basic realm="camera"\r\n\r\n'.encode()
                )
        message = process.stderr.read()
    assert requests[1].startswith(f"OPTIONS rtsp://{host}/a?key=lily ")
    assert base64.b64encode(b"admin:ti'ger/ $").decode() in requests[1]
    assert f"{host}/***: " in message
    assert "403" in message
    for text in (listed, message):
        assert "ger%2F" not in text
        assert "lily" not in text


def test_nor_does_ffmpegs_log_of_a_playlist_and_its_segments(tools, flags):
    entry = "#EXTINF:1,\nsegment.ts?key=lily\n"
    Path("tiger.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{entry}#EXT-X-ENDLIST\n")
    Path("segment.ts").write_text("no video")
    with serving() as server:
        address = server.url.replace("//", "//admin:tiger@") + "/tiger.m3u8"
        result = tools.run_model(*flags, "-i", address, status=1, OCELLUS_LOG="debug")
    assert any("key=lily" in request for request in server.requests)
    assert "***" in result.stderr
    assert "tiger" not in result.stderr
    assert "lily" not in result.stderr
