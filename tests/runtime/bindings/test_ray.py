"""The examples for Ray, on a local cluster."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from PIL import Image

import ocellus
from helpers import ROOT


@pytest.fixture
def example(tools, monkeypatch):
    """Gives the command that runs an example on a cluster which stays on loopback."""
    pytest.importorskip("ray", reason="needs --full")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/python"), prepend=":")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Otherwise Ray puts the machine's outer address in place of 127.0.0.1.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Without this file it asks the clouds' metadata servers where it is, even with no statistics.
    monkeypatch.setenv("HOME", str(tools.folder))
    (tools.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    # It claims CPUs enough for reading and writing to run beside two workers.
    settings = "num_cpus=4, include_dashboard=False, _node_ip_address='127.0.0.1'"

    def command(name, *arguments):
        start = f"import ray, runpy; ray.init('local', {settings})"
        run = f"runpy.run_path({str(ROOT / 'examples' / name)!r}, run_name='__main__')"
        return [sys.executable, "-c", f"{start}; {run}", *map(str, arguments)]

    return command


def test_ray_data_finds_the_faces_of_a_folder(example, tools, shared):
    parquet = pytest.importorskip("pyarrow.parquet")
    ocellus.Model.load(ROOT / "models/recipes/ultraface.json", weight_folders=[shared]).save(
        "m.ocel"
    )
    (tools.folder / "pictures").mkdir()
    for number in range(20):
        Image.open(shared / "images" / ("astronaut.png", "coffee.png")[number % 2]).save(
            f"pictures/{number}.png"
        )
    folders = [tools.folder / name for name in ("pictures", "results")]
    subprocess.run(example("ray_batch.py", "m.ocel", *folders), check=True, timeout=600)
    rows = parquet.read_table("results").to_pylist()
    faces = {int(row["path"].split("/")[-1][:-4]): len(row["boxes"]) for row in rows}
    assert faces == {number: 1 - number % 2 for number in range(20)}


def test_ray_serve_batches_requests_and_gives_each_its_own_boxes(example, shared, monkeypatch):
    monkeypatch.delenv("OCELLUS_WAIT_FOR_DEVICE")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def post(body):
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            connection.request("POST", "/", body)
            response = connection.getresponse()
            return response.status, response.read()

    def is_serving():
        try:
            return post(b"no picture")[0] == 400
        except ConnectionError:
            return False

    # The best class and its box, by ONNX Runtime.
    expected = {"astronaut.png": (0, [11, 20, 369, 507]), "coffee.png": (41, [162, 16, 421, 295])}
    names = list(expected) * 16
    command = example("ray_serve.py", shared / "onnx/yolox_nano.onnx", "--port", port)
    with subprocess.Popen(command) as server:
        try:
            deadline = time.monotonic() + 600
            while not is_serving():
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.5)
            bodies = [(shared / "images" / name).read_bytes() for name in names]
            with ThreadPoolExecutor(len(names)) as threads:
                replies = [json.loads(text) for _, text in threads.map(post, bodies)]
        finally:
            server.terminate()
    for name, reply in zip(names, replies, strict=True):
        assert reply["classes"][0] == expected[name][0]
        # The example resizes a picture once more, which moves an edge by a few of its 500 pixels.
        assert reply["boxes"][0] == pytest.approx(expected[name][1], abs=10)
    assert max(reply["batch"] for reply in replies) > 1
