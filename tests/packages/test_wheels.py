"""The wheels in dist: what they hold, and each in a new environment of its system's Python."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import trials
from helpers import identity
from systems import SYSTEMS, VERSIONS

DETECT = """import sys, ocellus
detector = ocellus.Detector(sys.argv[1], device="host")
print(detector(sys.argv[2]).boxes.tolist())"""
VIDEO = """import json, ocellus
detector = ocellus.Detector("m.ocel", labels=["человек"] * 80, classes=[0], device="host")
results = list(detector.stream("h264.mp4", track=True, output="drawn.webm"))
names = ("hevc.mkv", "av1.mp4", "drawn.webm")
print(json.dumps({"tracks": [result.tracks.tolist() for result in results],
                  "box": results[-1].boxes[0].tolist(),
                  "lengths": [len(list(ocellus.Source(name))) for name in names]}))"""
PROVIDER = """import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
print(*session.get_providers())
numpy.save("y.npy", session.run(None, {session.get_inputs()[0].name: numpy.load("x.npy")})[0])"""
WINDOWS_LIBRARIES = """advapi32 bcrypt gdi32 kernel32 ntdll ole32 oleaut32 psapi python3
secur32 shell32 shlwapi user32 ws2_32"""


@pytest.fixture(scope="module", params=SYSTEMS, ids=lambda system: system.name)
def system(request):
    return request.param.require()


@pytest.fixture(scope="module")
def installed(system, tmp_path_factory):
    return system.install(VERSIONS[-1], tmp_path_factory)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_is_small_and_has_its_notices(system, version):
    wheel = system.wheel(version)
    assert wheel.stat().st_size < 35e6
    archive = zipfile.ZipFile(wheel)
    (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
    assert "License-Expression: MIT" in archive.read(metadata).decode()
    notices = " ".join(name for name in archive.namelist() if ".dist-info/licenses/" in name)
    wanted = """licenses/LICENSE protobuf nanobind robin_map onnxruntime cereal ffmpeg/COPYING.LGPL
        ffmpeg.patch dav1d freetype fribidi/COPYING fribidi/README dejavu"""
    for name in [*wanted.split(), "mingw-w64" if system.is_windows else "ocl-icd"]:
        assert name in notices
    (codecs,) = (name for name in archive.namelist() if "avcodec-ocellus" in name)
    assert b"libavcodec license: LGPL version 2.1 or later" in archive.read(codecs)


def test_it_needs_only_what_the_smallest_system_has(system, tmp_path):
    wheel = system.wheel(VERSIONS[-1])
    zipfile.ZipFile(wheel).extractall(tmp_path)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    files = [file for file in files if file.read_bytes().startswith((b"\x7fELF", b"MZ"))]
    if system.is_windows:
        listing = subprocess.check_output([system.tool("objdump"), "-p", *files], text=True)
        needed = {name.lower() for name in re.findall(r"DLL Name: (?!api-ms-win-)(.*)", listing)}
        allowed = WINDOWS_LIBRARIES
    else:
        listing = subprocess.check_output(["readelf", "--dynamic", *files], text=True)
        needed = set(re.findall(r"Shared library: \[(.*)\]", listing))
        allowed = "ld-linux-x86-64 ld-linux-aarch64 libc libdl libgcc_s libm libpthread librt"
        audit = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel])
        verdict = re.search(r'platform tag: "manylinux_2_(\d+)', " ".join(audit.decode().split()))
        assert int(verdict[1]) <= 28
    needed -= {file.name for file in files}
    assert needed and {name.partition(".")[0] for name in needed} <= set(allowed.split())
    for file in files:
        assert b"build-conda/" + system.name.encode() + b"/etc" not in file.read_bytes(), (
            f"{file.name} would read the builder's settings"
        )


@pytest.mark.parametrize("version", VERSIONS)
def test_it_installs_and_detects(system, version, tmp_path_factory, shared, tools):
    own = system.install(version, tmp_path_factory)
    trials.convert_detector(own, shared)
    printed = own.run("python", "-c", DETECT, "m.ocel", shared / "images/astronaut.png").stdout
    np.testing.assert_allclose(json.loads(printed), [trials.PERSON], atol=1)


def test_its_commands_track_a_person_through_a_video(installed, shared, tools):
    trials.check_commands(installed, shared, tools.folder)


def test_it_compiles_in_a_process_of_its_own(installed, tools):
    trials.check_compiler_process(installed)


def test_python_reads_and_writes_videos(installed, shared, tools):
    trials.convert_detector(installed, shared)
    for name in trials.CLIPS:
        trials.write_clip(shared, tools.folder / name)
    (tools.folder / "video.py").write_text(VIDEO, encoding="utf-8")
    found = json.loads(installed.run("python", "video.py").stdout)
    assert (found["tracks"], found["lengths"]) == ([[1]] * trials.FRAMES, [trials.FRAMES] * 3)
    trials.check_drawn_clip("drawn.webm", "h264.mp4", found["box"], "vp9 opus")


@pytest.mark.parametrize("compression", ["lerc", "lzma", "lzw", "webp:p100", "zip", "zstd"])
def test_it_reads_a_tiff_in_any_compression(installed, tools, compression):
    pixels = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
    Image.fromarray(pixels).save("plain.tif")
    subprocess.run(["tiffcp", "-c", compression, "plain.tif", "packed.tif"], check=True)
    tools.save(identity(pixels[None]))
    installed.run("run-model", "model.onnx", "-i", "packed.tif", "-o", "out", *trials.ON_HOST)
    np.testing.assert_array_equal(np.load("out/output_0.npy")[0], pixels)


def test_the_systems_onnx_runtime_takes_the_provider(installed, shared, tools):
    (tools.folder / "app.py").write_text(PROVIDER)
    command = ("python", "-m", "ocellus", "run", *trials.ON_HOST, "app.py")
    printed = trials.check_provider(shared, lambda model: installed.run(*command, model))
    assert "OcellusExecutionProvider" in printed
