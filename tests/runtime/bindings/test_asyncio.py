"""Results that asyncio awaits."""

import asyncio
import gc
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from detectors import CELLS, SIDE, Candidates, yolo
from helpers import ROOT, make_model

ONE = np.ones(1, "f4")


def load(model):
    return ocellus.Model.from_bytes(model.SerializeToString())


def digits(device="host"):
    """Each run appends `x` to a decimal number, which so shows which runs were made, in order."""
    nodes = [make_node("Mul", ["last", "ten"], ["up"]), make_node("Add", ["up", "x"], ["next"])]
    nodes.append(make_node("Identity", ["next"], ["y"]))
    model = make_model(nodes, {"x": ONE, "last": ONE}, {"ten": 10 * ONE}, ["next", "y"])
    session = ocellus.Session(load(model), device=device)
    session.feed_back("next", "last")
    session.run({"x": [0], "last": [0]})
    return session


class Gate:
    """An input that holds its run up, in whichever thread reads it, until it is opened."""

    dtype = ONE.dtype

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __array__(self, dtype=None, copy=None):
        self.reached.set()
        assert self.opened.wait(60), "the event loop was blocked"
        return ONE


def test_runs_start_and_end_in_order(device):
    session = digits(device)
    ended = []

    async def run(digit):
        ended.append((await session.run_async({"x": [digit]}))["y"][0])

    async def main():
        await asyncio.gather(*map(run, range(1, 8)))

    asyncio.run(main())
    assert ended == [1, 12, 123, 1234, 12345, 123456, 1234567]


def test_the_loop_goes_on_and_a_cancelled_run_is_made_only_if_it_has_started():
    session, gate = digits(), Gate()

    async def main():
        started, waiting, last = (
            asyncio.create_task(session.run_async({"x": x})) for x in (gate, [2], [3])
        )
        await asyncio.to_thread(gate.reached.wait)
        started.cancel()
        waiting.cancel()
        await asyncio.wait([started, waiting])
        gate.opened.set()
        return await last

    assert asyncio.run(main())["y"] == 13


def test_errors_go_to_their_own_callers(device):
    table = {"table": np.array([10, 20], "f4")}
    model = make_model([make_node("Gather", ["table", "i"], ["y"])], {"i": np.zeros(1, int)}, table)
    session = ocellus.Session(load(model), device=device)

    async def main():
        given = [{"i": [0]}, {"i": [9]}, {"j": [0]}, None] * 3 + [{"i": [1]}]
        return await asyncio.gather(*map(session.run_async, given), return_exceptions=True)

    results = asyncio.run(main())
    assert [results[at]["y"] for at in (0, 4, 8, 12)] == [10, 10, 10, 20]
    for error, words in zip(results[9:12], ("out of range", "'j'", "as a dict"), strict=True):
        assert isinstance(error, ocellus.Error) and words in str(error)


def test_a_submitted_run_keeps_its_results_when_its_wait_is_cancelled(device):
    session, gate = digits(device), Gate()

    async def main():
        pending = session.submit({"x": [7]})
        ahead = asyncio.create_task(session.run_async({"x": gate}))
        await asyncio.to_thread(gate.reached.wait)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pending, 0.01)
        gate.opened.set()
        return (await pending)["y"], pending.get()["y"], (await ahead)["y"]

    assert asyncio.run(main()) == (7, 7, 71)


def test_loops_in_several_threads_share_a_session():
    session = ocellus.Session(ROOT / "tests/runtime/double.json", device="host")
    (given,), (made,) = session.model.inputs, session.model.outputs
    shape = [extent if isinstance(extent, int) else 2 for extent in given.shape]

    async def many(first):
        runs = [
            session.run_async({given.name: np.full(shape, first + i, "f4")}) for i in range(200)
        ]
        return [each[made.name].flat[0] for each in await asyncio.gather(*runs)]

    async def main():
        return await asyncio.gather(*(asyncio.to_thread(asyncio.run, many(n)) for n in (0, 200)))

    assert np.ravel(asyncio.run(main())).tolist() == list(range(0, 800, 2))


def test_a_detector_gives_each_picture_its_own_result():
    detector = ocellus.Detector(load(yolo()), device="host")

    async def main():
        pictures = [np.full((SIDE, SIDE, 3), level, "u1") for level in (255, 204, 153)]
        return await asyncio.gather(*map(detector.run_async, pictures))

    best = Candidates.draw(CELLS).chances.max()
    scores = [result.scores[0] for result in asyncio.run(main())]
    assert scores == pytest.approx([best, 0.8 * best, 0.6 * best], abs=1e-5)


def test_its_threads_end_with_the_session():
    before = set(threading.enumerate())
    session = digits()
    asyncio.run(session.run_async({"x": [1]}))
    threads = set(threading.enumerate()) - before
    assert threads
    del session
    gc.collect()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


def test_a_forked_child_awaits_its_own_runs():
    script = """
import asyncio, os, sys
from test_asyncio import digits
session = digits()
asyncio.run(session.run_async({"x": [1]}))
if os.fork() == 0:
    os._exit(int(asyncio.run(asyncio.wait_for(session.run_async({"x": [2]}), 60))["y"][0]))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 12
