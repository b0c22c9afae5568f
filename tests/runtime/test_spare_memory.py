import subprocess
import sys

import numpy as np
from onnx.helper import make_node

from helpers import make_model

SCRIPT = """import sys, numpy, ocellus
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096
frame = numpy.ones((2160, 3840, 3), numpy.uint8)
session = ocellus.Session(sys.argv[1], cache_dir="")
session.run({"x": frame})
before = resident()
runs = [session.submit({"x": frame}) for _ in range(40)]
assert [run.get()["y"].item() for run in runs] == [1] * 40
print((resident() - before) / frame.nbytes)"""


def test_a_burst_of_runs_leaves_only_a_few_spare_buffers(tools):
    frame = np.ones((2160, 3840, 3), np.uint8)
    ends = {"start": np.zeros(3, np.int64), "end": np.ones(3, np.int64)}
    model = make_model([make_node("Slice", ["x", "start", "end"], ["y"])], {"x": frame}, ends)
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}; {SCRIPT}"]
    assert float(subprocess.check_output([*command, tools.save(model)])) < 6
