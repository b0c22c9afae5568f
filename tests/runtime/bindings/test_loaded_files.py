"""A loaded model is the same whatever happens to its files."""

import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import ocellus
from helpers import limited, make_model
from tflite_helpers import const, single_operator

# In a process of its own, as the fault would be a SIGBUS.
PROGRAM = """
import os, shutil, subprocess, sys
sys.path.insert(0, {package!r})
import numpy as np, ocellus
name, file, other = {name!r}, {file!r}, {other!r}
def show(model, device="reference"):
    x = np.zeros(model.inputs[0].shape, np.float32)
    session = ocellus.Session(model, device=device, cache_dir="cache")
    (y,) = session.run({{model.inputs[0].name: x}}).values()
    print(*np.unique(y), flush=True)
"""


def save(kind, folder, weights):
    """A model that adds `weights`. Gives its file, and the one that holds those."""
    Path(folder).mkdir()
    path = Path(folder, f"m.{kind}")
    if kind == "tflite":
        path.write_bytes(single_operator("ADD", [weights, const(weights)], [weights])[0])
        return path, path
    model = make_model([make_node("Add", ["x", "w"], ["y"])], {"x": weights}, {"w": weights})
    if kind == "ocel":
        ocellus.Model.from_bytes(model.SerializeToString()).save(path)
        return path, path
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    return path, Path(folder, "weights")


def answers(steps, kind="ocel", size=300_000):
    """What `steps` show, given a model that adds 1, and another that adds 2."""
    name, file = save(kind, "one", np.full(size, 1, np.float32))
    _, other = save(kind, "two", np.full(size, 2, np.float32))
    package = str(Path(ocellus.__file__).parents[1])
    start = PROGRAM.format(package=package, name=str(name), file=str(file), other=str(other))
    return subprocess.check_output([sys.executable, "-c", start + steps], text=True).split()


@pytest.mark.parametrize("kind", ["ocel", "tflite", "onnx"])
@pytest.mark.parametrize(
    "change", ["subprocess.run(['cp', other, file], check=True)", "os.truncate(file, 0)"]
)
def test_writing_over_a_loaded_model_changes_nothing(tools, kind, change):
    assert answers(f"model = ocellus.Model.load(name); {change}; show(model)", kind) == ["1.0"]


def test_nor_does_it_for_a_small_file(tools):
    steps = "model = ocellus.Model.load(name); shutil.copy(other, file); show(model)"
    assert answers(steps, size=64) == ["1.0"]


def test_nor_by_a_writer_that_opened_the_file_first(tools):
    steps = """
with open(file, "r+b") as writer:
    model = ocellus.Model.load(name)
    writer.write(open(other, "rb").read())
show(model)"""
    assert answers(steps) == ["1.0"]


def test_nor_in_a_child_that_outlives_its_parent(tools):
    steps = """
model = ocellus.Model.load(name)
reader, writer = os.pipe()
if os.fork() == 0:
    os.close(writer)
    os.read(reader, 1)
    shutil.copy(other, file)
    show(model)
    show(ocellus.Model.load(name))"""
    assert answers(steps) == ["1.0", "2.0"]


def test_the_cache_gets_the_loaded_models_weights(tools):
    steps = """
shutil.copy(file, "first.ocel")
model = ocellus.Model.load(name)
session = ocellus.Session(model, cache_dir="cache")
shutil.copy(other, file)
session.prepare()
for each in (model, model, ocellus.Model.load("first.ocel"), ocellus.Model.load(name)):
    show(each, session.device.kind)"""
    assert answers(steps) == ["1.0", "1.0", "1.0", "2.0"]


def test_external_data_is_mapped_once(tools):
    # 64 MiB in all; once for each tensor would be 4 GiB.
    weights = {f"w{i}": np.full(1 << 18, i, np.float32) for i in range(64)}
    model = make_model([make_node("Sum", ["x", *weights], ["y"])], {"x": weights["w0"]}, weights)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights")
    result = limited({resource.RLIMIT_AS: 1 << 30}, "convert-model", "m.onnx", "-o", "m.ocel")
    assert result.returncode == 0, result.stderr
    session = ocellus.Session(ocellus.Model.load("m.ocel"), device="reference")
    np.testing.assert_array_equal(session.run({"x": weights["w0"]})["y"], sum(range(64)))


def test_weights_are_not_copied_until_their_file_is_written_to(tools):
    system = subprocess.check_output(["stat", "-f", "-c", "%T", "."], text=True).strip()
    if system not in ("ext2/ext3", "xfs", "btrfs", "tmpfs", "overlayfs"):
        pytest.skip(f"a file on {system} is copied at once")
    steps = """
count = lambda: print(open("/proc/self/maps").read().count(file))
count()
model = ocellus.Model.load(name)
count()
shutil.copy(other, file)
count()"""
    assert answers(steps) == ["0", "1", "0"]
