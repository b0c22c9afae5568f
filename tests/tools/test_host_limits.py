"""PoCL on a host that is short of stack, memory, disk, cores or a linker."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from helpers import PROGRAMS, call, identity, limited, make_model, noise, value_info


@pytest.fixture(autouse=True)
def only_pocl():
    devices = json.loads(call("run-model", "--list-devices", "--json").stdout)["devices"]
    if [each["platform"] for each in devices] != ["Portable Computing Language"]:
        pytest.skip("needs PoCL as the only driver")


def test_a_small_stack_gets_smaller_tiles(tools):
    x = noise(1, 256, 28, 28)
    model = tools.save(
        make_model(
            [make_node("Conv", ["x", "w"], ["y"])],
            {"x": x},
            {"w": noise(256, 256, 3, 3, seed=1) / 48},
        )
    )
    (expected,) = tools.run(model, [x])
    result = limited(
        {resource.RLIMIT_STACK: 512 << 10},
        "run-model",
        model,
        "-i",
        "input_0.npy",
        "-o",
        ".",
        "--cache-dir",
        "cache",
    )
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load("output_0.npy"), expected, atol=1e-3)


def test_too_little_memory_is_an_error_that_gives_the_bytes(tools, monkeypatch):
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "2")
    nodes = [
        make_node("Conv", ["x", "a"], ["wide"], pads=[1] * 4),
        make_node("Conv", ["wide", "b"], ["y"], strides=[8, 8]),
    ]
    model = make_model(nodes, {"x": noise(1)}, {"a": noise(64, 1, 3, 3), "b": noise(1, 64, 3, 3)})
    model.graph.input[0].CopyFrom(value_info("x", noise(1), [1, 1, 2160, 3840]))
    result = limited(
        {resource.RLIMIT_AS: 2_000_000 << 10},
        "run-model",
        tools.save(model),
        "--bench",
        1,
        "--cache-dir",
        "",
    )
    assert result.returncode == 1
    assert f"allocate {64 * 2160 * 3840 * 4} bytes" in result.stderr


def test_a_home_that_cannot_be_written_names_the_remedy(tools, monkeypatch):
    for name in ("POCL_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    Path("file").write_text("")
    message = tools.refusal(
        tools.save(identity(noise(2))), "--bench", 1, HOME=os.path.abspath("file")
    )
    assert "file/.cache/pocl" in message
    assert "POCL_CACHE_DIR" in message


def test_listing_devices_names_a_folder_that_cannot_be_written(tools, monkeypatch):
    Path("file").write_text("")
    monkeypatch.setenv("POCL_CACHE_DIR", "file/pocl")
    assert "file/pocl: Not a directory" in call("run-model", "--list-devices", status=1).stderr


def test_an_empty_name_for_the_drivers_folder_is_an_error(tools):
    message = tools.refusal(tools.save(identity(noise(2))), "--bench", 1, POCL_CACHE_DIR="")
    assert "POCL_CACHE_DIR is empty" in message


def test_listing_devices_in_python_names_that_folder_too(tools):
    Path("file").write_text("")
    environment = {"POCL_CACHE_DIR": "file/pocl", "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, "-c", "import ocellus; ocellus.list_devices()"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Error: no OpenCL device can be used" in result.stderr
    assert "file/pocl: Not a directory" in result.stderr


@pytest.fixture
def system_linker(tools):
    (device,) = tools.report("--list-devices")["devices"]
    if "+debian" not in device["driver"]:
        pytest.skip("needs a PoCL that takes its linker from PATH")


@pytest.mark.usefixtures("system_linker")
def test_without_a_linker_a_cached_kernel_runs_on_any_grid(tools):
    model = make_model([make_node("Neg", ["x"], ["y"])], {"x": noise(1)})
    model.graph.input[0].CopyFrom(value_info("x", noise(1), ["length"]))
    np.save("short.npy", noise(1000))
    np.save("long.npy", noise(1_000_000))
    command = [tools.save(model), "--schedule", "gpu", "-i"]
    tools.run_model(*command, "short.npy")
    bare = {"PATH": "/nowhere", "POCL_CACHE_DIR": "empty"}
    tools.run_model(*command, "short.npy", **bare)
    tools.run_model(*command, "long.npy", "-o", "out", **bare)
    np.testing.assert_array_equal(np.load("out/output_0.npy"), -np.load("long.npy"))


@pytest.mark.usefixtures("system_linker")
@pytest.mark.parametrize("check", ["always", "never"])
@pytest.mark.parametrize("path", [None, "/nowhere"])
def test_without_a_linker_a_miss_is_an_error_and_a_hit_runs(tools, monkeypatch, path, check):
    command = [tools.save(identity(noise(2))), "--bench", 1, "--self-check", check]
    with monkeypatch.context() as bare:
        bare.setenv("PATH", path) if path else bare.delenv("PATH")
        message = tools.refusal(*command, POCL_CACHE_DIR="first")
    assert "linker 'ld'" in message
    assert (path or "PATH is not set") in message
    tools.run_model(*command)
    monkeypatch.setenv("PATH", path) if path else monkeypatch.delenv("PATH")
    tools.run_model(*command, POCL_CACHE_DIR="second")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("size=8k", "small: No space left on device"),
        ("noexec", "small, which is mounted with noexec"),
    ],
)
@pytest.mark.parametrize("is_warm", [False, True])
def test_an_unfit_disk_under_the_drivers_cache_is_named(tools, is_warm, options, cause):
    Path("small").mkdir()
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o {options} none small"
    if subprocess.run([*in_namespace, mount], capture_output=True, check=False).returncode != 0:
        pytest.skip("cannot mount a small file system")
    model = tools.save(identity(noise(2)))
    if is_warm:
        tools.run_model(model, "--warm")
    command = (
        f"{mount} && POCL_CACHE_DIR=small {PROGRAMS}/run-model {model} --bench 1 --cache-dir cache"
    )
    result = subprocess.run([*in_namespace, command], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert cause in result.stderr


def test_there_are_no_more_workers_than_cores(tools):
    x = noise(8, 8)
    nodes = [make_node("MatMul", ["x", "x"], ["a"]), make_node("MatMul", ["a", "a"], ["y"])]
    model = tools.save(make_model(nodes, {"x": x}))
    said = tools.run_model(
        model, "--bench", 1, OCELLUS_LOG="debug", POCL_MAX_PTHREAD_COUNT="200"
    ).stderr
    assert 1 <= int(said.split("workers: ")[1].split()[0]) <= len(os.sched_getaffinity(0))


# Prints the cores that have a pinned thread after the first run. It ends once busy processes, which
# last as long as it does, have made it free those threads.
PINNED = """
import contextlib, os, subprocess, sys, numpy, ocellus
session = ocellus.Session(sys.argv[1])
def pinned_after_run():
    session.run(dict(x=numpy.ones((8, 8), "f4")))
    masks = []
    for task in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            masks.append(os.sched_getaffinity(int(task)))
    return sorted(min(mask) for mask in masks if mask != os.sched_getaffinity(0))
print(pinned := pinned_after_run())
spin = f"import os\\nwhile os.getppid() == {os.getpid()}: pass"
rivals = [subprocess.Popen([sys.executable, "-c", spin]) for _ in 2 * pinned]
while pinned_after_run():
    pass
"""


@pytest.mark.parametrize(
    ("spare_threads", "choice"), [(0, {}), (1, {}), (0, {"POCL_AFFINITY": "0"})]
)
def test_a_thread_is_pinned_to_each_core_until_others_need_those(tools, spare_threads, choice):
    cores = sorted(os.sched_getaffinity(0))
    x = noise(8, 8)
    nodes = [make_node("MatMul", ["x", "x"], ["a"]), make_node("MatMul", ["a", "a"], ["y"])]
    settings = {
        "PYTHONPATH": str(PROGRAMS.parent / "python"),
        "POCL_MAX_PTHREAD_COUNT": str(len(cores) + spare_threads),
        "OCELLUS_LOG": "debug",
    }
    done = subprocess.run(
        [sys.executable, "-c", PINNED, tools.save(make_model(nodes, {"x": x}))],
        env=os.environ | settings | choice,
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    if len(cores) < 2 or f"workers: {len(cores)}\n" not in done.stderr:
        pytest.skip("needs several cores, and no quota")
    assert json.loads(done.stdout) == ([] if spare_threads or choice else cores)


def test_a_relative_folder_of_caches_is_the_one_that_is_checked(tools, monkeypatch):
    monkeypatch.delenv("POCL_CACHE_DIR", raising=False)
    (tools.folder / "caches").write_text("")
    model = tools.save(identity(noise(3)))
    said = tools.refusal(model, "--device", "cpu", "--warm", XDG_CACHE_HOME="caches")
    assert "needs to write to its cache, caches/pocl/kcache" in said
