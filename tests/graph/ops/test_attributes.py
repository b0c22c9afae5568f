"""Operators with random attribute values against ONNX Runtime.

These run on the reference backend, which the random graphs in tests/backends tie to the kernels.
"""

import random

import numpy as np
import pytest
from onnx import helper

from helpers import make_model, noise
from runners import OnnxRuntime


def several(rank, low, high):
    return [random.randint(low, high) for _ in range(rank)]


def window(rank):
    kernel = several(rank, 1, 4)
    attributes = {"kernel_shape": kernel, "strides": several(rank, 1, 3)}
    if random.random() < 0.3:
        # ONNX Runtime mishandles the negative padding that a stride past the kernel implies.
        attributes["strides"] = [random.randint(1, extent) for extent in kernel]
        return attributes | {"auto_pad": random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    attributes["pads"] = [random.randint(0, extent - 1) for extent in kernel * 2]
    return attributes | {"dilations": several(rank, 1, random.randint(1, 2))}


def convolution(op):
    rank, groups = random.randint(1, 3), random.randint(1, 3)
    depth, channels = several(2, 1, 3)
    attributes = window(rank) | {"group": groups}
    leading = (groups * channels, depth) if op == "Conv" else (groups * depth, channels)
    if op == "ConvTranspose" and "pads" in attributes:
        attributes["output_padding"] = [random.randrange(s) for s in attributes["strides"]]
    weights = [noise(*leading, *attributes["kernel_shape"]), noise(groups * channels)]
    return noise(2, groups * depth, *several(rank, 7, 10)), weights, attributes


def pooling(op):
    rank = random.randint(1, 3)
    attributes = window(rank)
    if "pads" in attributes:
        attributes["ceil_mode"] = random.randint(0, 1)
    is_ambiguous = attributes.get("ceil_mode") and max(attributes["dilations"]) > 1
    if op == "AveragePool" and not is_ambiguous:
        attributes["count_include_pad"] = random.randint(0, 1)
    return noise(2, 3, *several(rank, 7, 10)), [], attributes


def resize(_):
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    attributes = {
        "mode": random.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": random.choice(modes),
        "nearest_mode": random.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    }
    x = noise(1, 2, 8, 16)
    if random.random() < 0.5:
        return x, [None, None, np.array([1, 2, *several(2, 2, 23)])], attributes
    scales = [1, 1, *random.choices([0.25, 0.5, 1.5, 2, 3], k=2)]
    return x, [None, np.array(scales, np.float32)], attributes


def slicing(_):
    steps = random.choices([-3, -1, 1, 2], k=2)
    lists = (several(2, -9, 9), several(2, -9, 9), random.sample([-1, 0, 1], 2), steps)
    return noise(5, 6, 7), [np.array(values) for values in lists], {}


def padding(_):
    mode = random.choice(["constant", "reflect", "edge", "wrap"])
    return noise(6, 7, 8), [np.array(several(6, -1 if mode != "wrap" else 0, 3))], {"mode": mode}


def gemm(_):
    flips = {"transA": random.randint(0, 1), "transB": random.randint(0, 1)}
    a, b = noise(3, 5), noise(5, 4)
    c = noise(*random.choice([(), (4,), (3, 1), (3, 4)]))
    scales = {"alpha": random.random(), "beta": random.random()}
    return a.T if flips["transA"] else a, [b.T if flips["transB"] else b, c], flips | scales


MAKERS = {
    "Conv": convolution,
    "ConvTranspose": convolution,
    "MaxPool": pooling,
    "AveragePool": pooling,
    "Resize": resize,
    "Slice": slicing,
    "Pad": padding,
    "Gemm": gemm,
}


@pytest.mark.parametrize("op", MAKERS)
def test_operator_agrees_with_onnx_runtime(tools, op):
    for seed in range(60):
        random.seed(seed)
        x, operands, attributes = MAKERS[op](op)
        names = ["" if operand is None else f"c{i}" for i, operand in enumerate(operands)]
        constants = {name: value for name, value in zip(names, operands, strict=True) if name}
        node = helper.make_node(op, ["x", *names], ["y"], **attributes)
        path = tools.save(make_model([node], {"x": x}, constants))
        (actual,) = tools.run(path, [x], "--device", "reference")
        (expected,) = OnnxRuntime(path, 1).run(np.ascontiguousarray(x))
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=f"{seed} {attributes}")
