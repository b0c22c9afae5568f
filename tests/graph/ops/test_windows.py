"""Operators on pictures that are large enough for a CPU to take them in several kernels."""

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise
from onnx_helpers import programs_after_each_run

pytestmark = pytest.mark.parametrize("device", ["host", "cpu"], indirect=True)

WIDE = {"kernel_shape": [9, 9], "pads": [4] * 4}
UNEVEN = {"kernel_shape": [7, 5], "pads": [3, 0, 1, 4], "strides": [1, 2], "ceil_mode": 1}
DILATED = {"kernel_shape": [5, 4], "pads": [4, 3, 2, 1], "dilations": [2, 3]}
POOLINGS = [
    ("MaxPool", WIDE),
    ("MaxPool", UNEVEN),
    ("MaxPool", DILATED),
    ("AveragePool", UNEVEN),
    ("AveragePool", WIDE | {"count_include_pad": 1}),
]


def side_by_side(nodes, x, constants=None):
    return make_model(nodes, {"x": x}, constants, [node.output[0] for node in nodes])


def poolings(cases, x="x"):
    return [make_node(op, [x], [f"y{i}"], **given) for i, (op, given) in enumerate(cases)]


def with_open_picture(model):
    for axis in (2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    return model


def count_kernels(model, x, device):
    return len(ocellus.Session(model.SerializeToString(), device=device).plan({"x": x}).kernels)


def assert_same_as_reference(model, x, device, **options):
    file = model.SerializeToString()
    ours = ocellus.Session(file, device=device, **options).run({"x": x})
    for name, expected in ocellus.Session(file, device="reference").run({"x": x}).items():
        np.testing.assert_array_equal(ours[name], expected, name, strict=True)


def test_wide_poolings_take_two_kernels_and_agree_with_onnx_runtime(device):
    x = noise(2, 3, 45, 51)
    model = side_by_side(poolings(POOLINGS), x)
    assert count_kernels(model, x, device) == 2 * len(POOLINGS)
    programs_after_each_run(model, device, [{"x": x}], rtol=0, atol=1e-6)


def test_windows_that_do_not_overlap_keep_one_kernel(device):
    x = noise(1, 8, 64, 64)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    assert count_kernels(side_by_side(poolings([("MaxPool", halving)]), x), x, device) == 1


def test_poolings_and_resizes_of_open_sizes_compile_once(device):
    nodes = poolings([("MaxPool", WIDE), ("AveragePool", WIDE)])
    nodes.append(make_node("Resize", ["x", "", "scales"], ["large"], mode="cubic"))
    runs = [{"x": noise(1, 3, *size)} for size in [(60, 70), (9, 11), (33, 130), (20, 17)]]
    model = side_by_side(nodes, runs[0]["x"], {"scales": np.float32([1, 1, 3, 2])})
    counts = programs_after_each_run(with_open_picture(model), device, runs, rtol=0, atol=1e-5)
    assert counts[-1] == counts[0]
    assert count_kernels(model, runs[0]["x"], device) >= 6


def test_a_window_of_three_axes_agrees_with_onnx_runtime(device):
    x = noise(1, 2, 14, 20, 37)
    cube = {"kernel_shape": [9, 7, 5], "pads": [4, 3, 2] * 2}
    model = side_by_side(poolings([("MaxPool", cube)]), x)
    assert count_kernels(model, x, device) >= 2
    programs_after_each_run(model, device, [{"x": x}], rtol=0, atol=0)


def test_nan_infinities_and_indices_are_those_of_the_reference(device):
    x = noise(1, 3, 40, 50).round()
    x[0, 0, :14, :14] = x[0, 1, ::3, ::2] = np.nan
    x[0, 2, 10:30, 20:40] = -np.inf
    x[0, 2, 35, 5] = np.inf
    nodes = poolings([("MaxPool", WIDE), ("MaxPool", DILATED)])
    nodes[0].output.append("places")
    assert_same_as_reference(make_model(nodes, {"x": x}, None, ["y0", "places", "y1"]), x, device)


@pytest.mark.parametrize("instructions", ["best", "avx2", "portable"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8])
def test_rows_of_any_width_are_picked_from_exactly(device, dtype, instructions):
    if device != "host" and (dtype, instructions) != (np.float32, "best"):
        pytest.skip("the kernels have one form, for f32")
    for width in (7, 16, 33, 100) if device == "host" else (7, 37):
        x = (noise(1, 4, 30, width) * 40).astype(np.int64).astype(dtype)
        halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
        nodes = poolings([("MaxPool", WIDE), ("MaxPool", halving)])
        nodes.append(make_node("Resize", ["x", "", "scales"], ["near"], mode="nearest"))
        nodes.append(make_node("Pad", ["x", "pads"], ["mirrored"], mode="reflect"))
        constants = {"scales": np.float32([1, 1, 1, 0.6]), "pads": [0, 0, 0, 5] * 2}
        model = side_by_side(nodes, x, constants)
        assert_same_as_reference(model, x, device, instructions=instructions)


@pytest.mark.parametrize("axis", [1, 2])
def test_poolings_that_read_a_part_of_the_concat_that_they_write(device, axis):
    x = noise(1, 16, 20, 20)
    same = {"kernel_shape": [7, 7], "pads": [3] * 4}
    nodes = [
        make_node("Conv", ["x", "w"], ["a"]),
        make_node("MaxPool", ["a"], ["b"], **same),
        make_node("MaxPool", ["b"], ["c"], **same),
        make_node("Concat", ["a", "b", "c"], ["y"], axis=axis),
    ]
    model = make_model(nodes, {"x": x}, {"w": noise(32, 16, 1, 1)})
    programs_after_each_run(model, device, [{"x": x}], rtol=0, atol=1e-5)


def test_resizes_agree_with_onnx_runtime(device):
    x = noise(1, 4, 40, 37)
    nodes = [
        make_node("Resize", ["x", "", "", "large"], ["linear"], mode="linear"),
        make_node("Resize", ["x", "", "", "large"], ["cubic"], mode="cubic", exclude_outside=1),
        make_node("Resize", ["x", "", "", "small"], ["smooth"], mode="linear", antialias=1),
    ]
    model = side_by_side(nodes, x, {"large": [1, 4, 130, 99], "small": [1, 4, 15, 17]})
    assert count_kernels(model, x, device) > len(nodes)
    programs_after_each_run(model, device, [{"x": x}], rtol=0, atol=1e-4)


def test_a_transposed_convolution_writes_many_planes_through_a_transpose(device):
    runs = [{"x": noise(2, 5, *size)} for size in [(12, 9), (3, 20)]]
    nodes = [
        make_node("ConvTranspose", ["x", "w", "b"], ["y"], strides=[2, 2]),
        make_node("Relu", ["y"], ["z"]),
    ]
    model = make_model(nodes, runs[0], {"w": noise(5, 19, 2, 2), "b": noise(19)})
    assert count_kernels(model, runs[0]["x"], device) == 2
    programs_after_each_run(model, device, runs[:1], rtol=0, atol=1e-5)
    counts = programs_after_each_run(with_open_picture(model), device, runs, rtol=0, atol=1e-5)
    assert counts[-1] == counts[0]


def test_the_classes_of_many_pixels_are_found_before_they_are_widened(device):
    runs = [{"x": noise(1, 5, *size).round()} for size in [(40, 37), (3, 2)]]
    model = make_model([make_node("ArgMax", ["x"], ["y"], axis=1, keepdims=0)], runs[0])
    assert count_kernels(model, runs[0]["x"], device) >= 2
    programs_after_each_run(model, device, runs[:1], rtol=0, atol=0)
    counts = programs_after_each_run(with_open_picture(model), device, runs, rtol=0, atol=0)
    assert counts[-1] == counts[0]
