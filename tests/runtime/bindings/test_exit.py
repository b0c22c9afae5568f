"""Python exits with its own status while daemon threads are in the library."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from onnx.helper import make_node

import ocellus
from helpers import HAS_PROVIDER, make_model, noise
from test_run_controls import endless_loop

SCRIPT = """
import pathlib, sys, threading, time
import numpy as np
import ocellus

x = dict(x=np.ones((64, 64), "f4"))
path = pathlib.Path("model.onnx")
model = ocellus.Model.load(path)
started = threading.Event()
{setup}

def work():
    started.set()
    while True:
        try:
            {call}
        except ocellus.Error:
            pass

for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.2)
sys.exit(3)
"""
PLAIN = "session = ocellus.Session(model, device='reference')"
COMPILED = "session = ocellus.Session(model); session.run(x)"
INSTALLED = "ocellus.install(device='reference'); import onnxruntime as ort; "
needs_provider = pytest.mark.skipif(not HAS_PROVIDER, reason="built without the provider")
CASES = {
    "run": (PLAIN, "session.run(x)"),
    "run on a device": (COMPILED, "session.run(x)"),
    "submit": (COMPILED, "session.submit(x).get()"),
    "a long benchmark": (COMPILED, "session.benchmark(x, 10**9)"),
    "compile": ("", "ocellus.Session(model, cache_dir='').run(x)"),
    "load": ("", "ocellus.Model.load(path)"),
    "an error": (PLAIN, "session.run({})"),
    "quantise": ("", "ocellus.quantise(model, [x], device='reference')"),
    "an endless loop": (
        "session = ocellus.Session('loop.onnx', device='reference')",
        "session.run(dict(x=np.ones((256, 256), 'f4')))",
    ),
    "a busy sink": (
        "ocellus.set_log_sink(lambda *_: [time.sleep(0.001) for _ in iter(int, 1)])",
        "ocellus.Session(model)",
    ),
    "a blocked sink": (
        "ocellus.set_log_sink(lambda *_: threading.Event().wait())",
        "ocellus.Session(model)",
    ),
    "the provider": (INSTALLED + "session = ort.InferenceSession(path)", "session.run(None, x)"),
    "an endless loop in the provider": (
        INSTALLED + "session = ort.InferenceSession('loop.onnx')",
        "session.run(None, dict(x=np.ones((256, 256), 'f4')))",
    ),
    "the provider's sessions": (INSTALLED, "ort.InferenceSession(path)"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_provider] * ("provider" in n)) for n in CASES]
)
def test_the_status_is_the_scripts_own(name, tools):
    x = noise(64, 64)
    tools.save(make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": x}, {"w": x}))
    tools.save(endless_loop(), "loop.onnx")
    setup, call = CASES[name]
    environment = {"PYTHONPATH": str(Path(ocellus.__file__).parents[1])}
    if name == "compile":
        environment["POCL_CACHE_DIR"] = str(tools.folder / "driver")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(setup=setup, call=call)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 3, done.stderr
    assert "Traceback" not in done.stderr
