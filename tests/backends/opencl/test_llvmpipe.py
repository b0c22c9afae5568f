"""Mesa's driver for CPUs, where it is installed and RUSTICL_ENABLE has it."""

import json
import subprocess

import numpy as np
import pytest
from onnx.helper import make_node

from helpers import PROGRAMS, call, make_model


@pytest.fixture
def llvmpipe():
    devices = json.loads(call("run-model", "--list-devices", "--json").stdout)["devices"]
    for position, device in enumerate(devices):
        if "llvmpipe" in device["name"]:
            return str(position)
    pytest.skip("needs llvmpipe")


@pytest.mark.parametrize(("depth", "may_fail"), [(1_001, False), (100_001, True)])
def test_a_long_sum_is_right_or_an_error(tools, llvmpipe, depth, may_fail):
    x = np.ones((1, depth), np.float32)
    np.save("x.npy", x)
    model = tools.save(make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": x}, {"w": x.T}))
    arguments = ["-i", "x.npy", "-o", "out", "--device", llvmpipe, "--cache-dir", ""]
    result = subprocess.run(
        [PROGRAMS / "run-model", model, *arguments], capture_output=True, text=True, check=False
    )
    if may_fail and result.returncode == 1:
        assert "65,535 iterations" in result.stderr
    else:
        assert result.returncode == 0, result.stderr
        assert np.load("out/output_0.npy").item() == depth
