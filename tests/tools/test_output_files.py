"""What the tools do to the files that are already there."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from helpers import call, identity, make_model, noise

REFERENCE = ("--device", "reference")
X = noise(1, 3)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


@pytest.fixture
def negate(tools):
    np.save("x.npy", X)
    return tools.save(make_model([make_node("Neg", ["x"], ["y"])], {"x": X}), "negate.onnx")


@pytest.fixture
def finder(tools):
    """A model that can be drawn, with the flags that it needs."""
    nodes = [make_node("Neg", ["x"], ["y"]), make_node("Identity", ["box"], ["boxes"])]
    box = np.float32([[0, 0, 2, 2]])
    model = make_model(nodes, {"x": noise(1, 3, 2, 2)}, {"box": box}, ["y", "boxes"])
    return (tools.save(model, "finder.onnx"), "--std", 255, *REFERENCE)


def video(name, count):
    Path(name).write_bytes(frames.to_y4m([frames.to_nv12(np.zeros((4, 4, 3), np.uint8))] * count))
    return name


def test_no_result_of_an_earlier_run_remains(tools, negate, finder):
    Image.new("RGB", (4, 4)).save("photo.png")
    tools.run_model(*finder, "-i", "photo.png", "--draw", "-o", "out")
    assert files_in("out") == ["drawn.png", "output_0.npy", "output_1.npy"]
    tools.run_model(negate, "--plan", "--profile", "-o", "out")
    assert files_in("out") == ["output_0.npy", "plan.dot", "pool.svg", "trace.json"]
    tools.run_model(
        *finder, "-i", video("a.y4m", 3), "-i", video("b.y4m", 1), "-o", "out/", "--arrays"
    )
    assert sorted(os.listdir("out")) == ["stream_0", "stream_1"]
    tools.run_model(*finder, "-i", "a.y4m", "--draw", "-o", "./out", "--arrays")
    assert sorted(os.listdir("out")) == ["000000", "000001", "000002", "drawn.mp4"]
    tools.run_model(*finder, "-i", "b.y4m", "-o", "out", "--arrays")
    assert files_in("out") == ["000000", "000000/output_0.npy", "000000/output_1.npy"]
    tools.run_model(negate, "-i", "x.npy", "-o", "out", *REFERENCE)
    assert files_in("out") == ["output_0.npy"]


def test_the_users_own_files_stay(tools, negate, finder):
    tools.run_model(*finder, "-i", video("a.y4m", 2), "-o", "out", "--arrays")
    own = ["000001/notes.txt", "240131/output_0.npy", "best/output_0.npy", "output_01.npy"]
    own += ["output_1.npy.bak", "output_final.npy", "plan.dot", "trace.json"]
    for name in own:
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text("mine")
    tools.run_model(negate, "-i", "x.npy", "-o", "out", *REFERENCE)
    left = {name for name in files_in("out") if Path("out", name).is_file()}
    assert left == {*own, "output_0.npy"}


def test_a_run_that_is_refused_leaves_the_earlier_results(tools, negate, finder):
    tools.run_model(*finder, "-i", video("a.y4m", 2), "-o", "out", "--arrays")
    before = files_in("out")
    tools.run_model(negate, "-i", "absent.npy", "-o", "out", *REFERENCE, status=1)
    assert files_in("out") == before


@pytest.mark.parametrize("name", ["output_0.npy", "output_1.npy", "000000/output_0.npy"])
@pytest.mark.parametrize("way", ["directly", "a link to it", "a link from it", "a linked folder"])
def test_an_input_is_not_replaced_by_a_result(tools, negate, name, way):
    result = Path("out", name)
    result.parent.mkdir(parents=True)
    given = Path("x.npy")
    if way == "a link from it":
        result.symlink_to(given.absolute())
    else:
        given = given.rename(result)
    if way == "a link to it":
        (given := Path("link.npy")).symlink_to(result)
    if way == "a linked folder":
        Path("other").symlink_to("out")
        given = Path("other", name)
    said = tools.run_model(negate, "-i", f"x={given}", "-o", "out", *REFERENCE, status=1).stderr
    assert f"{given}: the results in out would replace this input" in said
    np.testing.assert_array_equal(np.load(given), X)


def test_nor_is_a_picture_of_a_folder_or_the_model_or_its_labels(tools, negate, finder):
    Path("out").mkdir()
    Image.new("RGB", (4, 4)).save("out/drawn.png")
    streams = ("-i", video("a.y4m", 1), "-i", "out")
    assert "drawn.png" in tools.run_model(*finder, *streams, "-o", "out", status=1).stderr
    Path("labels.txt").write_text("a\nb\nc\n")
    flags = ("-i", "x.npy", "--labels", "labels.txt", "-o", "out", *REFERENCE)
    for file in (negate, Path("labels.txt")):
        before = file.read_bytes()
        Path("out/output_0.npy").symlink_to(file.absolute())
        assert "would replace" in tools.run_model(negate, *flags, status=1).stderr
        assert file.read_bytes() == before
        Path("out/output_0.npy").unlink()
    assert files_in("out") == ["drawn.png"]


@pytest.mark.parametrize("target", ["weights", "labels.txt", "part.ocel", "samples/a.npy", "link"])
def test_convert_model_replaces_nothing_that_it_reads(tools, target):
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": X}, {"w": noise(3, 3)})
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    call("convert-model", "m.onnx", "-o", "part.ocel")
    Path("labels.txt").write_text("a\nb\nc\n")
    Path("samples").mkdir()
    np.save("samples/a.npy", X)
    Path("link").symlink_to("weights")
    before = Path(target).read_bytes()
    source = target if target == "part.ocel" else "m.onnx"
    flags = ("--labels", "labels.txt", "--quantise", "samples", *REFERENCE)
    assert "would replace" in call("convert-model", source, *flags, "-o", target, status=1).stderr
    assert Path(target).read_bytes() == before


@pytest.fixture(params=["convert-model", "save", "run-model", "--draw"])
def writer(request, tools, negate, finder):
    """A file in out/, and what writes it."""
    Path("out").mkdir()
    if request.param == "convert-model":
        return Path("out/m.ocel"), lambda: call("convert-model", negate, "-o", "out/m.ocel")
    if request.param == "save":
        return Path("out/m.ocel"), lambda: ocellus.Model.load(negate).save("out/m.ocel")
    if request.param == "run-model":
        flags = (negate, "-i", "x.npy", *REFERENCE)
        return Path("out/output_0.npy"), lambda: tools.run_model(*flags, "-o", "out")
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    flags = (*finder, "-i", video("a.mkv", 2), "--draw")
    return Path("out/drawn.mp4"), lambda: tools.run_model(*flags, "-o", "out")


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_permissions_and_owner(writer, mode):
    file, write = writer
    file.write_text("old")
    file.chmod(mode)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(file, *owner)
    write()
    status = file.stat()
    assert status.st_size > 3
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (mode, *owner)


def test_a_replaced_file_keeps_its_extended_attributes(writer):
    file, write = writer
    file.write_text("old")
    try:
        os.setxattr(file, "user.origin", b"lab")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    write()
    assert os.getxattr(file, "user.origin") == b"lab"


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through(writer, exists):
    file, write = writer
    if exists:
        Path("real").write_text("old")
    file.symlink_to("../real")
    write()
    assert file.is_symlink()
    assert Path("real").stat().st_size > 3


def test_a_loop_of_links_is_refused(tools):
    Path("m.ocel").symlink_to("m.ocel")
    result = call("convert-model", tools.save(identity(X)), "-o", "m.ocel", status=1)
    assert "m.ocel: cannot write" in result.stderr
