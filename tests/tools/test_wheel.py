"""The wheel that `tools/dev wheel` has left in dist, in a fresh Debian root."""

import json
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from helpers import FULL, ROOT

WHEELS = sorted(ROOT.glob("dist/*.whl"))
pytestmark = pytest.mark.skipif(not (FULL and WHEELS), reason="needs --full, and tools/dev wheel")
# Each release has another Python: 3.12 is conda-forge's, in Debian 12; Debian 13 has 3.13.
RELEASES = {"bookworm": "3.12", "trixie": "3.13"}
SCRIPT = """import numpy, onnxruntime
session = onnxruntime.InferenceSession("/shared/onnx/ultraface_rfb_320.onnx")
print(round(float(session.run(None, {"input": numpy.zeros((1, 3, 240, 320), "f4")})[0].sum())))"""
# OpenCV brings an FFmpeg of its own, which must not meet the wheel's.
VIDEO_SCRIPT = """import cv2, ocellus
assert cv2.VideoCapture("h264.mp4").read()[0]
detector = ocellus.Detector("m.ocel", labels=["человек 人"] * 80, classes=[0])
results = detector.stream("h264.mp4", track=True, output="python.webm")
print([result.tracks.tolist() for result in results])
print([len(list(ocellus.Source(name))) for name in ("hevc.mkv", "av1.mp4", "python.webm")])"""
CLIPS = {
    "h264.mp4": ["libx264"],
    "hevc.mkv": ["libx265"],
    "av1.mp4": ["libaom-av1", "-cpu-used", 8],
}


def test_it_is_one_small_wheel_with_its_notices():
    (wheel,) = WHEELS
    assert wheel.name.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 35e6
    archive = zipfile.ZipFile(wheel)
    (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
    assert "License-Expression: MIT" in archive.read(metadata).decode()
    notices = " ".join(name for name in archive.namelist() if ".dist-info/licenses/" in name)
    for name in ("licenses/LICENSE", "libprotobuf", "ocl-icd", "nanobind", "onnxruntime", "cereal"):
        assert name in notices
    for name in ("ffmpeg/COPYING.LGPL", "ffmpeg.patch", "dav1d", "FTL", "fribidi/recipe", "dejavu"):
        assert name in notices
    (codecs,) = (name for name in archive.namelist() if "libavcodec" in name)
    assert b"libavcodec license: LGPL version 2.1 or later" in archive.read(codecs)


def test_it_needs_only_what_the_smallest_system_has(tmp_path):
    zipfile.ZipFile(WHEELS[0]).extractall(tmp_path)
    files = [*tmp_path.rglob("*.so*"), *tmp_path.rglob("ocellus-commands")]
    listing = subprocess.check_output(["readelf", "--dynamic", *files], text=True)
    needed = set(re.findall(r"Shared library: \[(.*)\]", listing)) - {file.name for file in files}
    allowed = "ld-linux-x86-64 libc libdl libgcc_s libm libpthread librt libstdc++ libz"
    assert {name.partition(".so")[0] for name in needed} <= set(allowed.split())
    for name in ("libcrypto", "libfontconfig"):
        (library,) = tmp_path.glob(f"ocellus.libs/{name}*")
        assert b"build-conda" not in library.read_bytes(), "it would read the builder's settings"


def check_videos(root, shared, outside, inside):
    inside("command -v ffmpeg || ls /usr/lib/*/libavcodec* /etc/fonts", status=2)
    for name, codec in CLIPS.items():
        picture = ("-loop", 1, "-i", shared / "images/astronaut.png", "-f", "lavfi", "-i", "sine")
        flags = ("-t", 0.2, "-s", "256x256", "-pix_fmt", "yuv420p", "-c:v", *codec)
        outside("ffmpeg", "-v", "error", *picture, *flags, root / name)
    printed = inside("run-model m.ocel -i h264.mp4 --classes 0 --track -o command.mp4 2>/dev/null")
    found = [json.loads(line)["detections"] for line in printed.splitlines()]
    assert [[box["track"] for box in boxes] for boxes in found] == [[1]] * 5
    (root / "video.py").write_text(VIDEO_SCRIPT)
    inside("pip install --no-index --find-links /wheels opencv-python-headless")
    tracks, lengths, warning = inside("python video.py").splitlines()
    assert (tracks, lengths) == (str([[1]] * 5), "[5, 5, 5]")
    assert "no font has the character U+4EBA" in warning

    def pixels(name):
        command = [
            "ffmpeg",
            "-v",
            "error",
            "-i",
            root / name,
            "-pix_fmt",
            "rgb24",
            "-f",
            "rawvideo",
        ]
        levels = np.frombuffer(subprocess.check_output([*command, "-"]), np.uint8)
        return levels.reshape(5, 256, 256, 3).astype(int)

    _, y0, x1, y1 = (round(side) for side in found[-1][0]["box"])
    for name, codecs in {"command.mp4": "mpeg4 aac", "python.webm": "vp9 opus"}.items():
        command = ["ffprobe", "-v", "error", "-show_entries", "stream=codec_name", "-of", "csv=p=0"]
        assert subprocess.check_output([*command, root / name], text=True).split() == codecs.split()
        change = abs(pixels(name) - pixels("h264.mp4"))[-1].max(axis=2)
        assert np.median(change) < 8
        assert np.median(change[y0:y1, x1 - 2 : x1 + 1].max(axis=1)) > 40


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the root folder")
@pytest.mark.parametrize("release", RELEASES)
def test_it_runs_a_model_with_nothing_but_a_driver(release, tmp_path, shared):
    root = tmp_path / "root"

    def outside(*command):
        subprocess.run(list(map(str, command)), check=True)

    def inside(command, status=0):
        start = (
            "mount -t proc proc $0/proc && mount --rbind /dev $0/dev && mount --rbind /sys $0/sys"
        )
        enter = 'exec chroot $0 env -i HOME=/root PATH=/venv/bin:/usr/sbin:/usr/bin sh -c "$1"'
        words = ["unshare", "--mount", "sh", "-c", f"{start} && {enter}", root, command]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    version = RELEASES[release]
    packages = "pocl-opencl-icd" + (",python3-venv" if release == "trixie" else "")
    outside("mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", release, root)
    if release == "bookworm":
        outside(
            "micromamba",
            "create",
            "-qy",
            "-c",
            "conda-forge",
            "-p",
            root / "opt/python",
            "--relocate-prefix",
            "/opt/python",
            f"python={version}",
        )
    outside(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "--only-binary=:all:",
        f"--python-version={version}",
        "-d",
        root / "wheels",
        "numpy",
        "onnxruntime",
        "opencv-python-headless",
    )
    outside("cp", "-r", shared, root / "shared")
    outside("cp", *WHEELS, root / "wheels")
    (root / "app.py").write_text(SCRIPT)
    inside(f"PATH=/opt/python/bin:$PATH python{version} -m venv /venv")
    inside("pip install --no-index --find-links /wheels ocellus")

    inside("convert-model /shared/onnx/yolox_nano.onnx --detect yolox -o m.ocel")
    found = inside(
        "run-model m.ocel -i /shared/images/astronaut.png --labels /shared/images/coco_labels.txt"
    )
    assert "person" in found
    check_videos(root, shared, outside, inside)
    # A TFLite file may end in an archive, which the bundled minizip reads.
    assert "input_1" in inside("run-model /shared/tflite/selfie_segmentation.tflite --info")
    assert "with compiling" in inside(
        "run-model m.ocel -i /shared/images/cat.png --wait-for-device"
    )
    for installed in ("", "onnxruntime"):
        inside(f"pip install --no-index --find-links /wheels numpy {installed}")
        printed = inside("python -m ocellus run app.py")
        # Each of the 4,420 anchors has two scores, which add up to 1.
        assert printed.startswith("4420\n")
        assert "ultraface_rfb_320.onnx runs on" in printed
    inside("rm -f /usr/lib/*/libOpenCL*")  # Debian 13's driver brings no loader.
    assert "Portable" in inside("run-model --list-devices")
    assert "Portable" in inside("python -c 'import ocellus; print(ocellus.list_devices())'")
    inside("rm -r /etc/OpenCL")
    found = inside(
        "run-model m.ocel -i /shared/images/astronaut.png --labels /shared/images/coco_labels.txt"
    )
    assert "models run on the host" in found
    assert "person" in found
    assert inside("python -m ocellus run app.py").startswith("4420\n")
