"""The programs for Windows, under Wine. `tools/dev windows --test` builds them, and runs this."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clips import ffmpeg, flat, lines_of
from helpers import ROOT, call, identity, noise

BUILD = Path(os.environ.get("OCELLUS_WINDOWS_BUILD", ""))
pytestmark = pytest.mark.skipif(not BUILD.name, reason="tools/dev windows --test runs these")
WINE = ROOT / "tools/wheel/in-wine"
FOLDER = "мои файлы é猫😀"
# The low byte of STATUS_CONTROL_C_EXIT, which is all that Linux sees of it.
CTRL_C_STATUS = 0x3A


def on_drive(path):
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def start(program, *arguments, folder=None, **environment):
    return subprocess.Popen(
        [WINE, (folder or BUILD / "bin") / f"{program}.exe", *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process, status=0, given=None):
    try:
        output, said = process.communicate(given, timeout=120)
    finally:
        process.kill()
    assert process.returncode == status, said
    return subprocess.CompletedProcess([], status, output, said.decode())


def run(*arguments, status=0, given=None, **options):
    return finish(start(*arguments, **options), status, given)


def compilers():
    listing = subprocess.check_output(["ps", "-e", "-ww", "-o", "args"], text=True)
    return [line for line in listing.splitlines() if line.startswith("ocellus-compiler ")]


@pytest.fixture
def copier(tools):
    """A model whose output is its picture."""
    return tools.save(identity(np.zeros((1, 4, 4, 3), np.uint8))).name


@pytest.mark.parametrize("device", ["host", "cpu"])
def test_a_detector_finds_in_a_video_what_it_finds_on_linux(tools, shared, device):
    Path(FOLDER).mkdir()
    shutil.copy(shared / "onnx/yolox_nano.onnx", f"{FOLDER}/сеть.onnx")
    photo = shared / "images/astronaut.png"
    ffmpeg("-loop", 1, "-i", photo, "-frames:v", 5, "-pix_fmt", "yuv420p", f"{FOLDER}/видео.mp4")
    run(
        "convert-model", f"{FOLDER}\\сеть.onnx", "--detect", "yolox", "-o", f"{FOLDER}\\модель.ocel"
    )
    words = (f"{FOLDER}/модель.ocel", "-i", f"{FOLDER}/видео.mp4", "--device", device, "--json")
    ours = run("run-model", *words, "--draw", "-o", f"{FOLDER}/итог.mp4", "--cache-dir", FOLDER)
    theirs = tools.run_model(*words)
    assert b"\r" not in ours.stdout
    assert len(lines_of(ours)) == 5
    for own, other in zip(lines_of(ours), lines_of(theirs), strict=True):
        assert len(own["detections"]) == len(other["detections"]) > 0
        for box, twin in zip(own["detections"], other["detections"], strict=True):
            assert box["class"] == twin["class"]
            np.testing.assert_allclose(box["box"], twin["box"], atol=0.01)
    drawn = tools.run_model(words[0], "-i", f"{FOLDER}/итог.mp4", "--device", "host", "--json")
    assert len(lines_of(drawn)) == 5


def test_a_folder_of_pictures_in_any_script_is_read_in_order(tools, copier):
    Path(FOLDER).mkdir()
    for level in (10, 9, 100):
        Image.new("RGB", (4, 4), (level,) * 3).save(f"{FOLDER}/кадр {level}.png")
    lines = lines_of(run("run-model", copier, "-i", FOLDER, "--device", "host", "--json"))
    assert [np.ravel(line["outputs"][0]["values"])[0] for line in lines] == [9, 10, 100]
    assert lines[0]["file"] == f"{FOLDER}\\кадр 9.png"


def test_standard_input_is_binary(tools, copier):
    # In text mode the first would end the stream, and the others become one byte.
    frames = bytes([0x1A, 0x0D, 0x0A]) * 16 * 3
    words = ("-i", "-", "--source", "rgb", "--frame-size", "4x4", "--device", "host", "--json")
    lines = lines_of(run("run-model", copier, *words, given=frames))
    assert bytes(np.ravel([line["outputs"][0]["values"] for line in lines]).tolist()) == frames


def test_the_cache_lies_under_localappdata_and_serves_the_next_run(tools):
    model = tools.save(identity(noise(3, 5))).name
    # Wine sets that variable itself, whatever it inherits.
    command = f"set LOCALAPPDATA={on_drive('local data')}&& {on_drive(BUILD / 'bin/run-model.exe')}"
    Path("warm.bat").write_text(f"@{command} {model} --warm --device cpu --json\r\n")
    runs = [subprocess.check_output([WINE, "cmd", "/c", "warm.bat"]) for _ in range(2)]
    first, second = (json.loads(text)["programs_compiled"] for text in runs)
    assert (first > 0, second) == (True, 0)
    assert list(Path("local data/ocellus").glob("*.plan"))


def test_a_model_is_replaced_while_a_run_uses_it(tools, copier):
    call("convert-model", copier, "-o", "model.ocel")
    words = ("-i", "-", "--source", "rgb", "--frame-size", "4x4", "--device", "host", "--json")
    running = start("run-model", "model.ocel", *words)
    running.stdin.write(bytes(48 * 100))
    running.stdin.flush()
    assert json.loads(running.stdout.readline())["frame"] == 0
    run("convert-model", tools.save(identity(noise(7))).name, "-o", "model.ocel")
    last = finish(running, given=bytes([5] * 48)).stdout.splitlines()[-1]
    assert np.ravel(json.loads(last)["outputs"][0]["values"]).tolist() == [5] * 48
    assert "[7]" in call("run-model", "model.ocel", "--info").stdout


def test_an_input_is_spared_under_another_spelling(tools, copier):
    Path("out").mkdir()
    Image.new("RGB", (4, 4)).save("out/output_0.png")
    words = ("-i", "OUT\\Output_0.PNG", "-o", "out", "--device", "host")
    assert "would replace this input" in run("run-model", copier, *words, status=1).stderr


@pytest.mark.parametrize("wait", [("--device", "host", "--bench", 10**8), ("--self-test",)])
def test_ctrl_c_ends_a_long_wait_and_its_compilers(tools, wait):
    model = () if "--self-test" in wait else (tools.save(identity(noise(256, 256))).name,)
    cold = {"POCL_CACHE_DIR": str(tools.folder / "driver")}
    running = start("run-model", *model, *wait, "--cache-dir", "cache", **cold)
    assert running.stderr.readline().endswith(b"...\n")
    running.send_signal(signal.SIGINT)
    finish(running, CTRL_C_STATUS)
    assert list(Path().rglob("*.part")) == []


def test_ctrl_c_finishes_the_video_that_is_being_written(tools, shared):
    ffmpeg("long.mp4", frames=flat([100] * 3000))
    model = (shared / "onnx/yolox_nano.onnx", "--detect", "yolox", "--device", "host")
    running = start("run-model", *model, "-i", "long.mp4", "--draw", "-o", "out.mp4", "--json")
    assert running.stdout.readline(), running.stderr.read()
    running.send_signal(signal.SIGINT)
    finish(running, CTRL_C_STATUS)
    count = ["-show_entries", "stream=nb_frames", "-of", "csv=p=0"]
    assert 0 < int(subprocess.check_output(["ffprobe", "-v", "error", *count, "out.mp4"])) < 3000


def test_a_killed_run_leaves_no_compiler(tools):
    before = compilers()
    cold = {"POCL_CACHE_DIR": str(tools.folder / "driver")}
    running = start("run-model", "--self-test", "--cache-dir", "", **cold)
    while not (own := set(compilers()) - set(before)):
        assert running.poll() is None
    running.kill()
    finish(running, -signal.SIGKILL)
    deadline = time.monotonic() + 10
    while own & set(compilers()):
        assert time.monotonic() < deadline


def test_a_c_program_loads_the_dll_from_any_folder_and_exits_in_a_compile(tools):
    Path(FOLDER).mkdir()
    for name in ("ocellus.dll", "ocellus-compiler.exe", "libstdc++-6.dll", "libgcc_s_seh-1.dll"):
        shutil.copy(BUILD / "bin" / name, FOLDER)
    call("convert-model", ROOT / "tests/runtime/double.json", "-o", f"{FOLDER}/модель.ocel")
    source = Path(__file__).with_name("windows_caller.c")
    compile_it = ["x86_64-w64-mingw32-gcc", "-municode", f"-I{ROOT}/include", source]
    subprocess.run([*compile_it, "-o", "caller.exe"], check=True)
    words = (on_drive(f"{FOLDER}/ocellus.dll"), f"{FOLDER}/модель.ocel")
    for waits in "01":
        settings = {"OCELLUS_WAIT_FOR_DEVICE": waits, "OCELLUS_LOG": "info"}
        result = run("caller", *words, folder=tools.folder, **settings)
        assert result.stdout == b"2 4 6 8 "
        assert "cannot be started" not in result.stderr


def test_the_report_names_windows_and_no_user(tools):
    report = run("run-model", "--self-test", "--cache-dir", "").stdout.decode()
    assert "system    Windows 10.0." in report
    assert "\\users\\" not in report.lower() and str(tools.folder) not in report
