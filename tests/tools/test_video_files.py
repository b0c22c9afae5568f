"""Reading videos: their formats, times, turns and levels, and what is wrong with them."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from clips import ffmpeg, flat, lines_of, pictures_of
from helpers import PROGRAMS, identity

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
COLOURS = [(0, 180, 0), (200, 30, 90), (40, 90, 220), (250, 250, 250)]
LEVELS = np.arange(20, 220, 5)


@pytest.fixture
def copier(tools):
    """Gives the colour of each quarter of a frame."""
    model = tools.save(identity(np.zeros((1, 2, 2, 3), np.float32)))
    return (model, "--std", "1", "--no-antialias", "--device", "reference")


@pytest.fixture
def read(tools, copier):
    return lambda name, *flags: lines_of(tools.run_model(*copier, "-i", name, *flags))


@pytest.mark.parametrize(
    "words",
    [
        "-pix_fmt yuv420p -muxrate 200k a.mts",
        "-pix_fmt yuv420p -f mpegts -mpegts_m2ts_mode 1 a.m2ts",
        "-s 176x144 -q 2 a.3gp",
        "-pix_fmt yuv420p a.264",
        "-pix_fmt yuvj422p -q 2 a.mjpeg",
        "-q 2 a.mxf",
        "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse a.gif",
        "-pix_fmt yuv420p -f mp4 download",
        "-pix_fmt yuv444p10 -strict -1 a.y4m",
        "-c:v prores a.mov",
        "-c:v rawvideo -pix_fmt yuyv422 a.avi",
        "-c:v rawvideo -pix_fmt nv12 a.nut",
        "-c:v libaom-av1 -cpu-used 8 -crf 4 -pix_fmt yuv420p a.avif",
    ],
)
def test_the_library_says_what_a_file_is(read, words):
    lines = read(ffmpeg(*words.split(), frames=flat(COLOURS), rate=25))
    np.testing.assert_allclose(pictures_of(lines)[:, 0, 0], COLOURS, atol=4)
    np.testing.assert_allclose([line["time"] for line in lines], np.arange(4) / 25, atol=1e-3)


def test_a_pipe_may_carry_a_compressed_video(copier):
    video = Path(ffmpeg("-pix_fmt", "yuv420p", "a.mkv", frames=flat(COLOURS))).read_bytes()
    command = [PROGRAMS / "run-model", *copier, "-i", "-"]
    result = subprocess.run(command, input=video, capture_output=True, check=True)
    np.testing.assert_allclose(pictures_of(lines_of(result))[:, 0, 0], COLOURS, atol=4)


def test_frames_of_a_variable_rate_have_their_own_times(read):
    flags = ("-vf", "setpts=(7+N*N/10)/TB", "-fps_mode", "vfr")
    lines = read(ffmpeg(*flags, "a.mkv", frames=flat(COLOURS)))
    np.testing.assert_allclose([line["time"] for line in lines], [0, 0.1, 0.4, 0.9], atol=0.034)


def test_times_go_on_where_a_transport_streams_clock_wraps_or_restarts(read):
    # Its 33 bits of 1/90,000 s run out at 95,443.7 s.
    parts = [
        Path(ffmpeg("-output_ts_offset", start, "a.ts", frames=flat(LEVELS), rate=10)).read_bytes()
        for start in (95_440, 500)
    ]
    Path("a.ts").write_bytes(parts[0] + parts[1])
    times = [line["time"] for line in read("a.ts")]
    np.testing.assert_allclose(times, np.arange(2 * len(LEVELS)) / 10, atol=1e-3)


@pytest.mark.parametrize(("flags", "rate"), [((), 12), (("--frame-rate", 5), 5)])
def test_bare_h264_has_the_rate_that_it_names_or_is_given(read, flags, rate):
    lines = read(ffmpeg("a.h264", frames=flat(COLOURS), rate=12), *flags)
    np.testing.assert_allclose([line["time"] for line in lines], np.arange(4) / rate, atol=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264", "a.mjpeg", "copied.mp4"])
@pytest.mark.parametrize("every", [2, 7])
def test_every_gives_the_same_frames_as_a_whole_run(read, name, every):
    levels = flat(np.arange(20, 220, 2))
    flags = ("-b_strategy", 0, "-bf", 3, "-g", 30) if name != "a.mjpeg" else ()
    if name == "copied.mp4":
        ffmpeg("-i", ffmpeg(*flags, "a.h264", frames=levels), "-c", "copy", name)
    else:
        ffmpeg(*flags, name, frames=levels)
    some, whole = read(name, "--every", every), read(name)
    assert len(some) > 10
    assert some == whole[::every]


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_phones_video_is_upright(read, turns, is_mirrored):
    quarters = np.reshape(COLOURS, (2, 2, 3))
    frame = quarters.repeat(24, 0).repeat(32, 1)
    data = Path(ffmpeg("-pix_fmt", "yuv420p", "a.mp4", frames=[frame])).read_bytes()
    # A row (x, y) times this is turned clockwise, as y points down.
    matrix = np.linalg.matrix_power([[0, 1], [-1, 0]], turns) @ np.diag([1 - 2 * is_mirrored, 1])
    at = data.index(b"tkhd") + 44
    rows = struct.pack(">2i4x2i", *(matrix.ravel() << 16))
    Path("a.mp4").write_bytes(data[:at] + rows + data[at + len(rows) :])
    expected = np.rot90(quarters, -turns)[:, :: 1 - 2 * is_mirrored]
    np.testing.assert_allclose(pictures_of(read("a.mp4"))[0], expected, atol=5)


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_gives_the_colours_that_it_was_made_of(read, transfer):
    colours = [(255, 255, 255), (128, 128, 128), (0, 0, 0), (200, 60, 90), (70, 160, 110)]
    to_hdr = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=2020_ncl:r=tv:npl=203"
    flags = ("-vf", f"format=gbrp,{to_hdr},format=yuv420p10", "-c:v", "ffv1")
    flags += ("-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", "bt2020nc")
    actual = pictures_of(read(ffmpeg(*flags, "a.mkv", frames=flat(colours))))[:, 0, 0]
    assert actual[0].min() >= 248
    np.testing.assert_allclose(actual[1:], colours[1:], atol=3)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.flv", "a.gif", "a.mjpeg", "a.ts"])
def test_a_video_that_is_cut_anywhere_gives_whole_frames_and_says_so(tools, copier, read, name):
    speckles = np.random.default_rng(0).integers(0, 30, (len(LEVELS), 48, 64, 1))
    flags = ("-movflags", "faststart") * (name == "a.mp4")
    whole = Path(ffmpeg("-bf", 0, *flags, name, frames=flat(LEVELS) + speckles)).read_bytes()
    expected = read(name)
    for share in (0.61, 0.77):
        Path(name).write_bytes(whole[: int(len(whole) * share)])
        result = tools.run_model(*copier, "-i", name, status=1)
        assert f"{name}: the video is damaged or cut short" in result.stderr
        lines = [line for line in lines_of(result) if "error" not in line]
        assert len(lines) > 5
        assert lines == expected[: len(lines)]


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_does_not_lead_to_other_files(tools, copier, text):
    ffmpeg("a.ts", frames=flat(COLOURS))
    Path("list.m3u8").write_text(text)
    assert "playlist" in tools.refusal(*copier, "-i", "list.m3u8")


def test_sound_and_text_are_no_videos(tools, copier):
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.1", "sound.mp4")
    Path("notes.txt").write_text(json.dumps(LEVELS.tolist()) * 50)
    assert "no video" in tools.refusal(*copier, "-i", "sound.mp4")
    assert "notes.txt: FFmpeg" in tools.refusal(*copier, "-i", "notes.txt")


def test_a_png_and_plain_y4m_load_no_ffmpeg(tools, copier):
    for name in ("a.png", "a.y4m", "a.mp4"):
        ffmpeg(*("-pix_fmt", "yuv420p") * (name == "a.y4m"), name, frames=flat(COLOURS[:1]))
        said = tools.run_model(*copier, "-i", name, LD_DEBUG="files").stderr
        assert ("libavformat" in said) == (name == "a.mp4")
        assert "libavdevice" not in said
