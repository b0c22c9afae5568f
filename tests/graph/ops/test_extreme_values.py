"""NaN, infinities, and numbers near the ends of their types."""

import math

import numpy as np
import pytest
from onnx.helper import make_node

from helpers import make_model, noise
from onnx_helpers import check, check_node, onnx_runtime

BACKENDS = {
    "reference": ("--device", "reference"),
    "host": ("--device", "host"),
    "cpu": ("--schedule", "cpu"),
    "gpu": ("--schedule", "gpu"),
}
REFERENCE = BACKENDS["reference"]


@pytest.fixture(params=BACKENDS)
def backend(request):
    return BACKENDS[request.param]


def all_of(nodes, inputs, constants=None):
    """A model whose outputs are those of all its nodes."""
    return make_model(nodes, inputs, constants, [name for node in nodes for name in node.output])


def rows_with_nan(length):
    """A NaN comes first, second, last, everywhere, in a run, and all but first."""
    x = np.tile(np.arange(length, dtype=np.float32) % 7, (6, 1))
    x[0, 0] = x[1, 1] = x[2, -1] = x[3] = x[4, 1:3] = x[5, 1:] = np.nan
    return x


def test_extremes_take_a_leading_nan_and_pass_over_others(tools, backend):
    inputs = {"rows": rows_with_nan(40), "columns": rows_with_nan(40).T.copy()}
    nodes = []
    for axis, x in enumerate(["columns", "rows"]):
        for op in ("ReduceMax", "ReduceMin"):
            nodes.append(make_node(op, [x, f"axis{axis}"], [f"{op}{axis}"]))
        for op, last in (("ArgMax", 0), ("ArgMax", 1), ("ArgMin", 0)):
            name = f"{op}{axis}{last}"
            nodes.append(make_node(op, [x], [name], axis=axis, select_last_index=last))
    nodes.append(make_node("Hardmax", ["rows"], ["marks"]))
    check(tools, all_of(nodes, inputs, {"axis0": [0], "axis1": [1]}), inputs, *backend)


def test_a_nan_hides_no_value_on_any_schedule(tools, backend):
    x = noise(4, 256)
    x[:, 1:64] = np.nan
    x[range(4), [65, 130, 200, 255]] = 9
    nodes = [
        make_node("ReduceMax", ["x", "axis"], ["y"]),
        make_node("ArgMax", ["x"], ["i"], axis=1),
    ]
    largest, places = tools.run(tools.save(all_of(nodes, {"x": x}, {"axis": [1]})), [x], *backend)
    assert largest.ravel().tolist() == [9] * 4
    assert places.ravel().tolist() == [65, 130, 200, 255]


def test_a_pooling_of_nothing_but_nan_is_nan(tools, backend):
    x = np.float32([[[np.nan, np.nan], [np.nan, 2], [-np.inf, -np.inf]]])
    nodes = [
        make_node("MaxPool", ["x"], ["y", "places"], kernel_shape=[2]),
        make_node("GlobalMaxPool", ["x"], ["z"]),
    ]
    y, places, z = tools.run(tools.save(all_of(nodes, {"x": x})), [x], *backend)
    for result in (y, z):
        np.testing.assert_array_equal(result.ravel(), [np.nan, 2, -np.inf])
    assert places.ravel().tolist() == [0, 3, 4]


def test_a_softmax_that_is_spelled_out_still_makes_an_attention(tools):
    inputs = {"q": noise(2, 32, 16), "k": noise(2, 16, 32, seed=1), "v": noise(2, 32, 16, seed=2)}
    nodes = [
        make_node("MatMul", ["q", "k"], ["scores"]),
        make_node("ReduceMax", ["scores", "last"], ["top"]),
        make_node("Sub", ["scores", "top"], ["below"]),
        make_node("Exp", ["below"], ["powers"]),
        make_node("ReduceSum", ["powers", "last"], ["sum"]),
        make_node("Div", ["powers", "sum"], ["weights"]),
        make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    check(tools, make_model(nodes, inputs, {"last": [-1]}), inputs, "--schedule", "cpu")
    assert "attention" in tools.run_model("model.onnx", "--plan", "--schedule", "cpu").stdout


def test_a_grid_far_outside_reads_the_padding(tools, backend):
    far = [50, 2e7, -2e7, 1e10, 3e38, -3e38, np.inf, -np.inf, np.nan]
    grid = np.float32([[[[x, 0] for x in far], [[0, y] for y in far], [[x, x] for x in far]]])
    inputs = {"picture": np.full((1, 1, 3, 4), 5, np.float32), "grid": grid}
    cases = [
        (mode, padding, corners)
        for mode in ("nearest", "bilinear", "bicubic")
        for padding, corners in (("zeros", 0), ("border", 0), ("border", 1), ("reflection", 0))
    ]
    nodes = [
        make_node("GridSample", inputs, [f"y{i}"], mode=m, padding_mode=p, align_corners=c)
        for i, (m, p, c) in enumerate(cases)
    ]
    results = tools.run(tools.save(all_of(nodes, inputs)), inputs.values(), *backend)
    for case, y in zip(cases, results, strict=True):
        np.testing.assert_allclose(y, 0 if case[1] == "zeros" else 5, 1e-5, err_msg=str(case))


@pytest.mark.parametrize("padding", ["border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_a_grid_some_periods_outside_is_as_in_onnx_runtime(tools, mode, padding):
    operands = [noise(1, 2, 3, 4), noise(1, 8, 8, 2, seed=1) * 6]
    for corners in (0, 1):
        options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        check_node(tools, "GridSample", operands, *REFERENCE, **options)


def test_integer_reductions_are_right_where_only_the_result_fits(tools, backend):
    time, top = 1_700_000_000_000_000_001, 2**63 - 1
    means = [[time] * 8, [top] * 7 + [top - 1], [-top - 1] * 8, [-7] + [0] * 6 + [16], [-17, 8] * 4]
    sides = [[3_000_000_003, -4_000_000_004], [300_000_003, 400_000_003], [0, 0], [1, 1]]
    inputs = {"means": np.int64(means), "sides": np.int64(sides), "times": np.int64(means[:1])}
    nodes = [
        make_node("ReduceMean", ["means", "axis"], ["mean"], keepdims=0),
        make_node("ReduceL2", ["sides", "axis"], ["norm"], keepdims=0),
        make_node("ReduceLogSum", ["times", "axis"], ["log"], keepdims=0),
        make_node("ReduceLogSumExp", ["times", "axis"], ["soft"], keepdims=0),
    ]
    model = tools.save(all_of(nodes, inputs, {"axis": [1]}))
    mean, norm, log, soft = (y.tolist() for y in tools.run(model, inputs.values(), *backend))
    assert mean == [abs(sum(row)) // 8 * (1 if sum(row) > 0 else -1) for row in means]
    assert norm == [math.isqrt(a * a + b * b) for a, b in sides]
    assert log == [int(math.log(8 * time))]
    assert soft == [time + int(math.log(8))]


def open_axes(model, *places):
    for position, axis in places:
        model.graph.input[position].type.tensor_type.shape.dim[axis].dim_param = "n"
    return model


@pytest.mark.parametrize("is_input", [False, True])
def test_a_range_of_times_takes_an_open_length(tools, is_input):
    start = np.array(1_700_000_000_000)
    nodes = [
        make_node("Size", ["x"], ["length"]),
        make_node("Add", ["t", "length"], ["end"]),
        make_node("Range", ["t", "end", "one"], ["y"]),
    ]
    given, constants = ({"t": start}, {}) if is_input else ({}, {"t": start})
    model = make_model(nodes, {"x": noise(5), **given}, {"one": 1, **constants})
    path = tools.save(open_axes(model, (0, 0)))
    stored = []
    for length in (5, 9):
        first = start + length * is_input
        (y,) = tools.run(path, [noise(length), first][: 1 + is_input])
        assert y.tolist() == list(range(first, first + length))
        stored.append(sorted((tools.folder / "cache").rglob("*")))
    assert stored[0] == stored[1], "the second run compiled again"


@pytest.mark.parametrize(
    ("dtype", "ends"),
    [
        (np.int32, (-2_000_000_000, 2**31 - 1, 1_000_000_000)),
        (np.int64, (2**63 - 1, -(2**63), -(2**62))),
        (np.int64, (2**60, 2**60 + 7, 3)),
        (np.int64, (2**60, 0, 1)),
    ],
)
def test_a_range_may_span_more_than_its_type(tools, dtype, ends):
    constants = {name: dtype(x) for name, x in zip("abc", ends, strict=True)}
    model = make_model([make_node("Range", constants, ["y"])], {}, constants)
    assert tools.run(tools.save(model), [], *REFERENCE)[0].tolist() == list(range(*ends))


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1, 2**31 - 2, 2**31])
@pytest.mark.parametrize("step", [-1, -2])
def test_a_backward_slice_to_the_largest_integer_runs_to_the_start(tools, end, step):
    operands = [np.arange(3), *(np.int64([x]) for x in (-1, end, 0, step))]
    check_node(tools, "Slice", operands, *REFERENCE)


def test_a_slice_takes_the_largest_integer_from_an_input(tools):
    inputs = {"x": np.arange(3), "end": np.int64([2**31 - 1])}
    node = make_node("Slice", ["x", "back", "end", "axis", "back"], ["y"])
    path = tools.save(open_axes(make_model([node], inputs, {"back": [-1], "axis": [0]}), (0, 0)))
    for end, expected in ((2**31 - 1, [2, 1, 0]), (0, [2, 1]), (2**63 - 1, [2, 1, 0])):
        assert tools.run(path, [inputs["x"], np.int64([end])])[0].tolist() == expected


def dequantised(op, a, b, bias=None, zero=0, **attributes):
    nodes = [make_node("DequantizeLinear", [x, "one", "zero"], [f"real_{x}"]) for x in "ab"]
    constants = {"b": b, "one": np.float32(1), "zero": np.uint8(zero)}
    if bias is not None:
        constants["bias"] = np.float32(bias)
    operands = ["real_a", "real_b"] + ["bias"] * (bias is not None)
    return make_model([*nodes, make_node(op, operands, ["y"], **attributes)], {"a": a}, constants)


def full(*shape, value=255):
    return np.full(shape, value, np.uint8)


@pytest.mark.parametrize(
    ("op", "a", "b", "options", "expected"),
    [
        ("MatMul", full(2, 33026), full(33026, 3), {}, 33026 * 255**2),
        ("MatMul", full(1, 200000), full(200000, 1, value=0), {"zero": 128}, -200000 * 127 * 128),
        ("Gemm", full(1, 33000), full(2, 33000), {"bias": [2**24], "transB": 1}, 2162602216),
        ("Conv", full(1, 7400, 3, 3), full(2, 3700, 3, 3), {"group": 2}, 33300 * 255**2),
    ],
)
def test_a_product_too_deep_for_i32_is_exact(tools, backend, op, a, b, options, expected):
    (y,) = tools.run(tools.save(dequantised(op, a, b, **options)), [a], *backend)
    np.testing.assert_array_equal(y, np.float32(expected))


def test_an_open_depth_may_grow_past_i32(tools):
    nodes = [make_node("DequantizeLinear", [x, "one"], [f"real_{x}"]) for x in "ab"]
    nodes.append(make_node("MatMul", ["real_a", "real_b"], ["y"]))
    model = make_model(nodes, {"a": full(2, 9), "b": full(9, 2)}, {"one": np.float32(1)})
    path = tools.save(open_axes(model, (0, 1), (1, 0)))
    for depth in (100, 70000):
        (y,) = tools.run(path, [full(2, depth), full(depth, 2)])
        np.testing.assert_array_equal(y, np.float32(depth * 255**2))


def test_quantised_operators_bear_a_deep_sum_and_a_large_bias(tools):
    def run(op, x, w, unit, *bias):
        one, zero = np.float32(1), np.uint8(0)
        operands = [one, zero, w, one, zero, np.float32(unit), zero, *bias]
        constants = {f"c{i}": operand for i, operand in enumerate(operands)}
        model = make_model([make_node(op, ["x", *constants], ["y"])], {"x": x}, constants)
        return tools.run(tools.save(model), [x], *REFERENCE)[0].item()

    assert run("QLinearMatMul", full(1, 40000), full(40000, 1), 400 * 255**2) == 100
    assert run("QLinearConv", full(1, 1, 1), full(1, 1, 1), 2**24, np.int32([2**31 - 1])) == 128


@pytest.mark.parametrize("outlier", [1e9, 65535, np.inf, np.nan])
def test_an_outlier_touches_only_its_own_windows(tools, outlier):
    """Through two layers, so that the second meets what the first has made of it."""
    x = noise(1, 64, 22, 21)
    constants = {"v": noise(64, 64, 3, 3, seed=1) / 24, "w": noise(24, 64, 3, 3, seed=2) / 24}
    nodes = [
        make_node("Conv", ["x", "v"], ["inner"], pads=[1] * 4),
        make_node("Conv", ["inner", "w"], ["y"], pads=[1] * 4),
    ]
    path = tools.save(make_model(nodes, {"x": x}, constants))
    (clean,) = onnx_runtime(path, {"x": x})
    is_touched = np.zeros(x.shape[2:], bool)
    for row, column in ((0, 0), (9, 6), (14, 15), (21, 20)):
        x[0, 5, row, column] = outlier
        is_touched[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = True
    (y,) = tools.run(path, [x], "--schedule", "cpu")
    assert tools.run_model(path, "--plan", "--schedule", "cpu").stdout.count("winograd") >= 2
    np.testing.assert_allclose(y[..., ~is_touched], clean[..., ~is_touched], atol=1e-4)
    if np.isfinite(outlier):
        np.testing.assert_allclose(y, onnx_runtime(path, {"x": x})[0], atol=1e-5 * outlier)
    else:
        assert not np.isfinite(y[..., is_touched]).any()


@pytest.mark.parametrize("floor", [1e-10, 1])
def test_half_precision_keeps_the_faint_bins_of_a_spectrogram(tools, floor):
    """A loud tone over faint noise, as decibels scaled to 0..1, and then two layers."""
    phases = 2 * np.pi * np.outer(np.arange(4, 36), np.arange(128)) / 128
    tone = np.sin(np.arange(4096) * 0.37, dtype=np.float32)
    x = (1000 * tone + noise(4096) / 10).reshape(1, 1, -1)
    constants = {
        "cos": np.float32(np.cos(phases) * np.hanning(128))[:, None],
        "sin": np.float32(np.sin(phases) * np.hanning(128))[:, None],
        "floor": np.float32(floor),
        "last": [-1],
        "v": noise(32, 32, 3, seed=1) / 10,
        "w": noise(8, 32, 3, seed=2) / 10,
    }
    steps = [
        ("Unsqueeze", "real last", "a"),
        ("Unsqueeze", "imaginary last", "b"),
        ("Concat", "a b", "pairs"),
        ("Mul", "pairs pairs", "squares"),
        ("ReduceSum", "squares last", "sums"),
        ("Squeeze", "sums last", "power"),
        ("Add", "power floor", "raised"),
        ("Log", "raised", "level"),
        ("ReduceMin", "level", "least"),
        ("Sub", "level least", "above"),
        ("ReduceMax", "above", "span"),
        ("Div", "above span", "scaled"),
        ("Conv", "scaled v", "hidden"),
        ("Relu", "hidden", "active"),
        ("Conv", "active w", "y"),
    ]
    nodes = [
        make_node("Conv", ["x", "cos"], ["real"], strides=[64]),
        make_node("Conv", ["x", "sin"], ["imaginary"], strides=[64]),
        *(
            make_node(op, names.split(), [y], **({"axis": -1} if op == "Concat" else {}))
            for op, names, y in steps
        ),
    ]
    path = tools.save(make_model(nodes, {"x": x}, constants))
    (y,) = tools.run(path, [x], "--precision", "fp16")
    (expected,) = onnx_runtime(path, {"x": x})
    assert 0 < np.abs(y - expected).max() < 5e-3 * np.abs(expected).max()


def test_verify_sees_a_lost_score_beside_coordinates(tools):
    """In halves 2048.4 is 2048, so the last column comes out as 0 where it is 0.4."""
    x = np.tile(np.float32([100, 200, 300, 400, 2048.4, 2048]), (16, 1))
    w = np.eye(6, 5, dtype=np.float32)
    w[5, 4] = -1
    nodes = [
        make_node("MatMul", ["x", "same"], ["inner"]),
        make_node("MatMul", ["inner", "w"], ["y"]),
    ]
    path = tools.save(make_model(nodes, {"x": x}, {"same": np.eye(6, dtype=np.float32), "w": w}))
    (y,) = tools.run(path, [x], "--precision", "fp16")
    assert y[0].tolist() == [100, 200, 300, 400, 0]
    flags = ("-i", "input_0.npy", "--verify", "--precision", "fp16")
    assert "tensor 'y'" in tools.run_model(path, *flags, status=1).stderr


@pytest.mark.parametrize("pad", [0, 2])
def test_a_region_without_readings_spoils_no_neighbour_at_any_size(tools, pad):
    node = make_node("Conv", ["x", "w", "b"], ["y"], pads=[pad] * 4)
    constants = {"w": np.abs(noise(21, 19, 3, 3, seed=1)), "b": noise(21)}
    path = tools.save(open_axes(make_model([node], {"x": noise(2, 19, 9, 14)}, constants), (0, 2)))
    flags = ("--schedule", "cpu", "--kernel-family", "winograd")
    for rows in (13, 7):
        x = np.abs(noise(2, 19, rows, 14))
        x[0, 18, :, 5:] = x[1, :, 4:] = 1e9
        np.testing.assert_allclose(
            tools.run(path, [x], *flags)[0], onnx_runtime(path, {"x": x})[0], 1e-4
        )


@pytest.mark.parametrize(("k", "largest"), [(1, 1), (3, 0), (6, 1), (9, 0)])
def test_top_k_takes_nan_as_the_largest_and_both_zeros_as_equal(tools, backend, k, largest):
    values = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, -2])
    x = np.random.default_rng(0).choice(values, (700, 9))
    node = make_node("TopK", ["x", "k"], ["y", "places"], largest=largest)
    _, places = tools.run(tools.save(make_model([node], {"x": x}, {"k": [k]})), [x], *backend)
    ranks = np.nan_to_num(x, nan=9, posinf=8, neginf=-8)
    expected = np.argsort(-ranks if largest else ranks, kind="stable")[:, :k]
    np.testing.assert_array_equal(places, expected)


@pytest.mark.parametrize("length", [3, 21, 1024, 2500])
def test_the_host_folds_rows_that_lie_apart_in_memory(tools, length):
    inputs = {"whole": noise(37, length + 5), "weights": noise(length, seed=1)}
    nodes = [
        make_node("Slice", ["whole", "start", "end", "axis"], ["x"]),
        make_node("Mul", ["weights", "x"], ["products"]),
        make_node("ReduceSum", ["products", "axis"], ["dots"]),
        make_node("ReduceSumSquare", ["x", "axis"], ["squares"]),
        make_node("ReduceMin", ["x", "axis"], ["least"]),
    ]
    constants = {"start": [2], "end": [length + 2], "axis": [1]}
    model = make_model(nodes, inputs, constants, ["dots", "squares", "least"])
    check(tools, model, inputs, *BACKENDS["host"])
