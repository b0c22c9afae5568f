"""The wheel for x86-64 in a fresh Debian root, which has nothing but a driver and Python."""

import json
import os
import subprocess

import pytest

import trials
from helpers import FULL
from systems import X86

pytestmark = pytest.mark.skipif(not FULL, reason="needs --full")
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


def check_videos(root, shared, inside):
    inside("command -v ffmpeg || ls /usr/lib/*/libavcodec* /etc/fonts", status=2)
    for name in trials.CLIPS:
        trials.write_clip(shared, root / name)
    printed = inside("run-model m.ocel -i h264.mp4 --classes 0 --track -o command.mp4 2>/dev/null")
    found = [json.loads(line)["detections"] for line in printed.splitlines()]
    assert [[box["track"] for box in boxes] for boxes in found] == [[1]] * trials.FRAMES
    (root / "video.py").write_text(VIDEO_SCRIPT)
    inside("pip install --no-index --find-links /wheels opencv-python-headless")
    tracks, lengths, warning = inside("python video.py").splitlines()
    assert (tracks, lengths) == (str([[1]] * trials.FRAMES), str([trials.FRAMES] * 3))
    assert "no font has the character U+4EBA" in warning

    for name, codecs in {"command.mp4": "mpeg4 aac", "python.webm": "vp9 opus"}.items():
        trials.check_drawn_clip(root / name, root / "h264.mp4", found[-1][0]["box"], codecs)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the root folder")
@pytest.mark.parametrize("release", RELEASES)
def test_it_runs_a_model_with_nothing_but_a_driver(release, tmp_path, shared):
    X86.require()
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
    X86.download(version, root / "wheels", "numpy", "onnxruntime", "opencv-python-headless")
    outside("cp", "-r", shared, root / "shared")
    outside("cp", X86.wheel(version), root / "wheels")
    (root / "app.py").write_text(SCRIPT)
    inside(f"PATH=/opt/python/bin:$PATH python{version} -m venv /venv")
    inside("pip install --no-index --find-links /wheels ocellus")

    inside("convert-model /shared/onnx/yolox_nano.onnx --detect yolox -o m.ocel")
    found = inside(
        "run-model m.ocel -i /shared/images/astronaut.png --labels /shared/images/coco_labels.txt"
    )
    assert "person" in found
    check_videos(root, shared, inside)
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
