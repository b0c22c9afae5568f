"""PoCL on a host that is short of stack, memory, disk or cores."""

import json
import os
import resource
import subprocess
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


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_full_disk_under_the_drivers_cache_is_named(tools, is_warm):
    Path("small").mkdir()
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=8k none small"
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
    assert "small: No space left on device" in result.stderr


def test_there_are_no_more_workers_than_cores(tools):
    x = noise(8, 8)
    nodes = [make_node("MatMul", ["x", "x"], ["a"]), make_node("MatMul", ["a", "a"], ["y"])]
    model = tools.save(make_model(nodes, {"x": x}))
    said = tools.run_model(
        model, "--bench", 1, OCELLUS_LOG="debug", POCL_MAX_PTHREAD_COUNT="200"
    ).stderr
    assert 1 <= int(said.split("workers: ")[1].split()[0]) <= len(os.sched_getaffinity(0))
