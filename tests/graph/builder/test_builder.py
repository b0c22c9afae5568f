import json
import operator
import re

import numpy as np
import pytest

import ocellus
from helpers import ROOT

RANDOM = np.random.default_rng(3)


def run(model, device="reference", **inputs):
    return ocellus.Session(model, device=device, cache_dir="").run(inputs)


def result(g, value, **inputs):
    return run(g.build({"result": value}), **inputs)["result"]


def refusal(action):
    with pytest.raises(ocellus.Error) as caught:
        action()
    return str(caught.value)


@pytest.fixture
def g():
    return ocellus.GraphBuilder()


def test_a_pyramid_and_arithmetic_serve_any_size(g, device):
    x = g.input("x", "f32", [1, "h", "w", 1])
    _, small = g.GaussianPyramid(x, outputs=2)
    session = ocellus.Session(g.build({"y": small * 2 + 1}), device=device, cache_dir="")
    row = np.float32([10, 20, 40, 80, 160]).reshape(1, 1, 5, 1)
    y = session.run({"x": row.repeat(4, 1)})["y"]
    np.testing.assert_allclose(y[0, ..., 0], [np.array([14.375, 50.625, 132.5]) * 2 + 1] * 2)
    assert session.run({"x": np.ones((1, 9, 12, 1), "f4")})["y"].shape == (1, 5, 6, 1)


SIGNS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "and_",
    "or_",
    "xor",
]


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8"])
@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_means_what_it_does_in_numpy(g, sign, dtype):
    apply, x = getattr(operator, sign), g.input("x", dtype, ["n"])
    is_float = dtype == "float32"
    if sign in (("and_", "or_", "xor") if is_float else ("truediv",)):
        assert {"float32": "f32", "int32": "i32", "uint8": "u8"}[dtype] in refusal(
            lambda: apply(x, 3)
        )
        return
    array = np.array([1, 2, 3, 7] if sign == "pow" or dtype == "uint8" else [-7, -3, 3, 7], dtype)
    values = {"left": apply(x, 3), "right": apply(3, x), "array": apply(array[::-1], x)}
    expected = {
        "left": apply(array, 3),
        "right": apply(3, array),
        "array": apply(array[::-1], array),
    }
    for name, actual in run(g.build(values), x=array).items():
        assert actual.dtype == expected[name].dtype == values[name].dtype
        np.testing.assert_allclose(actual, expected[name], rtol=1e-6)


def test_the_other_signs(g):
    x, array = g.input("x", "f32", [2, 2]), np.float32([[1, -2], [3, 4]])
    np.testing.assert_array_equal(
        result(g, -x @ [[1, 2], [3, 4]], x=array), -array @ [[1, 2], [3, 4]]
    )
    np.testing.assert_array_equal(result(g, ~(x > 1) & (x > 0), x=array), array == 1)
    np.testing.assert_array_equal(result(g, ~g.Cast(x, to=np.int8), x=array), ~array.astype("i1"))
    assert "if_else" in refusal(lambda: bool(x > 0))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("u8", 0.5), ("u8", 256), ("u8", -1), ("i32", 2**31), ("i64", 2**63), ("i64", 2**70),
     ("i32", float("nan")), ("f16", 70000), ("f16", 1e-9), ("f32", 1e39), ("bool", 2)],
)  # fmt: skip
def test_a_number_that_does_not_fit_the_tensor_is_refused(g, dtype, number):
    x = g.input("x", dtype, [2])
    assert f"does not fit in {dtype}" in refusal(lambda: x == number)
    assert f"does not fit in {dtype}" in refusal(lambda: g.constant(number, dtype))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [("int64", 2**62 + 1), ("uint64", 2**64 - 1), ("uint8", 255.0), ("float64", 0.1)],
)
def test_a_number_that_fits_keeps_every_bit(g, dtype, number):
    assert result(g, g.input("x", dtype, []) + number, x=0).item() == number


def test_plain_numbers_take_the_type_of_their_place(g):
    image = RANDOM.integers(0, 256, (1, 2, 2, 2), "u1")
    x = g.input("x", "u8", image.shape)
    floats = g.Cast(x, to="f32")
    for value, expected in [
        (g.Clip(x, None, 100), image.clip(None, 100)),
        (g.Where(x > 99, 7, x), np.where(image > 99, 7, image)),
        (g.Gather(floats, [1, 1, 0], axis=3), image[..., [1, 1, 0]]),
        (g.Reshape(floats, [2, -1]), image.reshape(2, 4)),
        (
            g.Pad(floats, [0] * 7 + [1], 9),
            np.pad(image, [(0, 0)] * 3 + [(0, 1)], constant_values=9),
        ),
        (g.Normalize(x, [1, 2], [2, 4], layout="nhwc"), (image - [1, 2]) / [2, 4]),
        (g.CropResize(x, [[0, 0, 1, 1]], [0], size=(2, 2)), image),
        (g.Resize(floats, None, [1, 2, 1, 1]), image.repeat(2, 1)),
        (g.Range(0, 1, 0.25), [0, 0.25, 0.5, 0.75]),
        (g.Concat([x, x], axis=np.int64(0)), np.concatenate([image, image])),
        (floats * np.sqrt(4), image * 2.0),
    ]:
        np.testing.assert_array_equal(result(g, value, x=image), expected)


def test_a_constant_is_a_copy_of_any_array(g):
    array = np.arange(12, dtype=">f4").reshape(3, 4)
    constant = g.constant(array.T[::-1], name="c")
    expected = array.T[::-1].copy()
    array[:] = 0
    np.testing.assert_array_equal(result(g, constant), expected)
    assert [x.name for x in g.build({"y": constant + 1}).with_inputs(["c"]).inputs] == ["c"]


def test_a_value_tells_its_type_and_shape(g):
    y, uv = g.input("y", "u8", [1, "h", "w", 1]), g.input("uv", "u8", [1, None, None, 2])
    rgb = g.YuvToRgb(y, uv)
    crops = g.CropResize(rgb, g.input("boxes", "f32", ["n", 4]), size=[24, 32])
    rows = g.Concat(g.Shape(crops, end=1), [-1], axis=0)
    for value, dtype, shape in [
        (rgb, "f4", [1, "h", "w", 3]),
        (rgb + rgb * [1, 2, 3] > 0, "bool", [1, "h", "w", 3]),
        (g.GaussianPyramid(y, outputs=2)[1], "u1", [1, None, None, 1]),
        (crops, "f4", ["n", 24, 32, 3]),
        (g.Reshape(crops, rows), "f4", ["n", 24 * 32 * 3]),
        (g.TopK(crops, [2])[1], "i8", ["n", 24, 32, 2]),
        (g.NonZero(y), "i8", [4, None]),
        (g.Slice(y, [0], [2], [1]), "u1", [1, None, "w", 1]),
        (g.Squeeze(y), "u1", None),
        (g.Reshape(rgb, g.input("shape", "i64", [2])), "f4", [None, None]),
        (g.Relu(g.input("any", "f16")) * 2, "f2", None),
    ]:
        assert (value.dtype, value.shape) == (np.dtype(dtype), shape)


MISTAKES = {
    "did you mean 'GaussianPyramid'": lambda g, x: g.GausianPyramid(x),
    "did you mean 'Relu'": lambda g, x: g.relu(x),
    "did you mean 'Concat'": lambda g, x: g.Concatenate(x, x, axis=0),
    "did you mean 'axis'": lambda g, x: g.Softmax(x, axes=1),
    "attribute 'size' is missing": lambda g, x: g.CropResize(x, [[0, 0, 1, 1]]),
    "attribute 'axis' must be an integer": lambda g, x: g.Softmax(x, axis=1.5),
    "it has 2 inputs, but takes 1": lambda g, x: g.Relu(x, x),
    "it has 2 outputs, but takes 1": lambda g, x: g.Relu(x, outputs=2),
    "different types, f32 and f64": lambda g, x: x - np.zeros(3),
    "different types, f32 and i32": lambda g, x: x + g.Cast(x, to="i32"),
    r"Add\(f32 \[1, h, w, 3\], \[1, 2, 3, 4\]\): .* do not broadcast": lambda g, x: (
        x + [1, 2, 3, 4]
    ),
    "do not broadcast, whatever": lambda g, x: x * np.ones((5, 7, 2), "f4"),
    "do not broadcast": lambda g, x: x * g.Concat(x, x, axis=3),
    "cannot join": lambda g, x: g.Concat(x, g.Concat(x, x, axis=3), axis=0),
    "MatMul": lambda g, x: x @ np.ones((4, 2), "f4"),
    "Conv": lambda g, x: g.Conv(g.Transpose(x, perm=[0, 3, 1, 2]), np.ones((8, 4, 3, 3), "f4")),
    "Normalize": lambda g, x: g.Normalize(x, [1, 2], [1, 2], layout="nhwc"),
    "axis 4": lambda g, x: g.ReduceSum(x, [4]),
    "Reshape": lambda g, x: g.Reshape(g.CropResize(x, [[0, 0, 1, 1]], size=[2, 2]), [5, -1]),
    "another builder": lambda g, x: x + ocellus.GraphBuilder().input("x", "f32", [1]),
    "'x' is defined twice": lambda g, x: g.Relu(x, name="x"),
    "give an open size a name": lambda g, x: g.input("z", "f32", [-1]),
    'unknown type "f31"': lambda g, x: g.input("z", "f31", [1]),
    "must be a value, an array or numbers": lambda g, x: x + "1",
    "has the name of another tensor": lambda g, x: g.build({"x": x + 1}),
    "no outputs": lambda g, x: g.build({}),
    "must be one bool": lambda g, x: g.if_else(x > 0, lambda: x, lambda: x),
    "f32 .* in one branch, and bool": lambda g, x: g.if_else(True, lambda: x, lambda: x > 0),
    "turns its state": lambda g, x: g.loop(2, [x], lambda i, x: x > 0),
    "never end": lambda g, x: g.loop(None, [x], lambda i, x: x),
    "Mul": lambda g, x: g.loop(2, [x], lambda i, x: g.Relu(x, name="kept") * i),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_by_its_call_and_adds_nothing(g, message):
    x = g.input("x", "f32", [1, "h", "w", 3])
    assert re.search(message, refusal(lambda: MISTAKES[message](g, x)))
    model = g.build({"y": g.Neg(x, name="kept")})
    assert (model.operator_counts["Neg"], model.weight_bytes) == (1, 0)
    assert run(model, x=[[[[1, 2, 3]]]])["y"].ravel().tolist() == [-1, -2, -3]


def test_statistics_for_another_scale_are_refused(g):
    crop = g.CropResize(g.input("x", "u8", [1, "h", "w", 1]), [[0, 0, 1, 1]], size=[2, 2])
    assert "are for 0..1" in refusal(lambda: g.Normalize(crop, [0.5], [0.2], layout="nhwc"))


@pytest.mark.parametrize(
    ("shape", "make"),
    [
        ((5, 7), lambda g, x: x + np.ones((5, 7), "f4")),
        ((11, 13), lambda g, x: g.Reshape(x, [143])),
        ((1, 1009), lambda g, x: g.Squeeze(x, [0]) @ np.ones(1009, "f4")),
        ((3, 10), lambda g, x: g.Split(x, [3, 7], axis=1, outputs=2)[0]),
        ((1, 1, 401), lambda g, x: g.MaxPool(x, kernel_shape=[401])),
        ((1, 2), lambda g, x: g.Concat(g.Slice(x, [0], [4], [1]), np.ones((1, 2), "f4"), axis=0)),
    ],
)
def test_a_node_that_only_some_sizes_suit_is_taken(g, shape, make):
    value = make(g, g.input("x", "f32", [None] * len(shape))) * 0.5
    assert result(g, value, x=np.ones(shape, "f4")).min() >= 0.5


def test_outputs_have_their_names_and_only_what_they_need(g):
    x = g.input("x", "f32", [2])
    g.Exp(x * 5)
    inner = g.Relu(x, name="inner")
    y = inner + 1
    model = g.build({"b": y, "a": y, "x": x, "copy": inner})
    assert model.operator_counts == {"Add": 1, "Identity": 2, "Relu": 1}
    outputs = {name: x.tolist() for name, x in run(model, x=[-1, 2]).items()}
    assert list(outputs.items()) == [("b", [1, 3]), ("a", [1, 3]), ("x", [-1, 2]), ("copy", [0, 2])]
    assert run(model.with_outputs(["inner"]), x=[-1, 2])["inner"].tolist() == [0, 2]


def scorer():
    """Its reshape assumes a batch of one."""
    g = ocellus.GraphBuilder()
    flat = g.Reshape(g.input("x", "f32", [1, 2, 2]), [1, 4], name="flat")
    return g.build({"score": flat @ [[1], [2], [3], [4]], "most": g.ReduceMax(flat, [1])})


def test_a_model_is_a_node_and_runs_on_each_sample(g, device):
    x = g.input("x", "f32", ["n", 2, "w"])
    score, most = g.call(scorer(), x, name="net")
    assert (score.dtype, score.shape) == (np.float32, [None, 1])
    model = g.build({"y": score - most + g.call(scorer(), x * 2)[1]})
    batch = RANDOM.random((3, 2, 2), "f4")
    flat = batch.reshape(3, 4)
    expected = flat @ [1, 2, 3, 4] + flat.max(1)
    np.testing.assert_allclose(run(model, device, x=batch)["y"][:, 0], expected, rtol=1e-5)
    np.testing.assert_array_equal(run(model.with_outputs(["net/flat"]), x=batch)["net/flat"], flat)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("u8", [1, 2, 2]), ("f32", [1, "h", 3]), ("f32", ["n", 4])]
)
def test_a_model_refuses_an_input_that_it_cannot_take(g, dtype, shape):
    x = g.input("frame", dtype, shape)
    assert "input 'x' takes f32 [1, 2, 2]" in refusal(lambda: g.call(scorer(), x))


def test_a_branch_is_chosen_in_each_run(g, device):
    x = g.input("x", "f32", ["n"])
    y, z = g.if_else(g.ReduceSum(x) > 0, lambda: (x * 2, x), lambda: (-x, g.Concat(x, x, axis=0)))
    assert (y.shape, z.shape) == (["n"], [None])
    session = ocellus.Session(g.build({"y": y, "z": z}), device=device, cache_dir="")
    assert [x.tolist() for x in session.run({"x": [1, 2]}).values()] == [[2, 4], [1, 2]]
    assert [x.tolist() for x in session.run({"x": [-3]}).values()] == [[3], [-3, -3]]


def test_a_loop_with_a_branch_in_it_ends_by_its_condition(g, device):
    def collatz(iteration, n):
        n = g.if_else(n % 2 == 0, lambda: n // 2, lambda: n * 3 + 1)
        return ocellus.LoopStep(n, go_on=n != 1, collected=[n, iteration])

    last, seen, numbers = g.loop(100, [g.input("n", "i32", [])], collatz)
    model = ocellus.Model.from_bytes(g.build({"last": last, "seen": seen, "i": numbers}).to_bytes())
    outputs = [x.tolist() for x in run(model, device, n=6).values()]
    assert outputs == [1, [3, 10, 5, 16, 8, 4, 2, 1], list(range(8))]


def test_a_loop_may_grow_its_state(g):
    count = g.input("count", "i64", [])
    grown = g.loop(count, [[1.0]], lambda i, x: g.Concat(x, x * 2, axis=0))
    assert grown.shape == [None]
    assert result(g, grown, count=2).tolist() == [1, 2, 2, 4]


def test_a_value_of_a_branch_stays_in_it_and_an_exception_passes_through(g):
    x, leaked = g.input("x", "f32", []), []
    g.if_else(x > 0, lambda: leaked.append(x + 1) or x, lambda: x)
    assert "only as a result" in refusal(lambda: leaked[0] * 2)
    with pytest.raises(ZeroDivisionError):
        g.if_else(x > 0, lambda: x, lambda: 1 / 0)
    assert result(g, x + 1, x=1) == 2


def test_thousands_of_nodes_are_built(g):
    value = g.input("x", "i32", ["n"])
    for _ in range(5000):
        value += 1
    assert g.build({"y": value}).operator_counts == {"Add": 5000}


def test_a_graph_has_the_plan_of_its_description_and_is_saved(g, tmp_path):
    scorer().save(tmp_path / "net.ocel")
    crop = {"size": [2, 2], "sampling": "half_pixel"}
    nodes = [
        ("GaussianPyramid", ["frame"], ["whole", "half"], {}),
        ("CropResize", ["half", "boxes"], ["crops"], crop),
        ("Normalize", ["crops", "mean", "std"], ["x"], {"layout": "nhwc"}),
        ("Reshape", ["x", "shape"], ["square"], {}),
        ("Model", ["square"], ["score", "most"], {"path": "net.ocel"}),
        ("Concat", ["score", "most"], ["y"], {"axis": 1}),
    ]
    constants = [
        ("mean", "f32", [1], [128]),
        ("std", "f32", [1], [64]),
        ("shape", "i64", [3], [-1, 2, 2]),
    ]
    inputs = [("frame", "u8", [1, "h", "w", 1]), ("boxes", "f32", ["n", 4])]
    keys = ("name", "type", "shape", "values")
    description = {
        "inputs": [dict(zip(keys, each, strict=False)) for each in inputs],
        "constants": [dict(zip(keys, each, strict=True)) for each in constants],
        "nodes": [
            dict(zip(("op", "inputs", "outputs", "attributes"), x, strict=True))
            for x in nodes[::-1]
        ],
        "outputs": ["y"],
    }
    twin = ocellus.Model.from_json(json.dumps(description), weight_folders=[tmp_path])
    frame, boxes = (g.input(*each) for each in inputs)
    crops = g.CropResize(g.GaussianPyramid(frame, outputs=2)[1], boxes, **crop)
    square = g.Reshape(g.Normalize(crops, [128], [64], layout="nhwc"), [-1, 2, 2])
    g.build({"y": g.Concat(g.call(scorer(), square), axis=1)}).save(tmp_path / "built.ocel")

    feed = {
        "frame": RANDOM.integers(0, 256, (1, 30, 40, 1), "u1"),
        "boxes": RANDOM.random((3, 4), "f4"),
    }
    seen = []
    for model in (twin, ocellus.Model.load(tmp_path / "built.ocel")):
        session = ocellus.Session(model, cache_dir=tmp_path)
        plan = session.plan(feed)
        kernels = [(k.kind, sorted(k.operators), k.shape, k.schedule) for k in plan.kernels]
        seen.append((kernels, plan.launches, plan.pool_bytes, session.run(feed)["y"].tolist()))
    assert seen[0] == seen[1]


def constant_from(path, **keys):
    text = json.dumps({"constants": [{"name": "c", "path": str(path), **keys}], "outputs": ["c"]})
    return run(ocellus.Model.from_json(text))["c"]


def test_a_description_takes_a_constant_from_an_npy_file(tmp_path):
    array = np.asfortranarray(np.arange(300.0).reshape(5, 6, 10).astype(">f8"))
    np.save(path := tmp_path / "c.npy", array)
    for keys, dtype in [({}, "f8"), ({"type": "i16", "shape": [5, 6, 10]}, "i2")]:
        np.testing.assert_array_equal(constant_from(path, **keys), array.astype(dtype), strict=True)
    assert "256 does not fit in u8" in refusal(lambda: constant_from(path, type="u8"))
    assert "c.npy holds [5, 6, 10]" in refusal(lambda: constant_from(path, shape=[300]))
    assert "both" in refusal(lambda: constant_from(path, values=[1]))
    assert "No such file" in refusal(lambda: constant_from(tmp_path / "other.npy"))
    (beside := tmp_path / "beside.json").write_text(
        '{"constants": [{"name": "c", "path": "c.npy"}], "outputs": ["c"]}'
    )
    assert ocellus.Model.load(beside).weight_bytes == 2400
    assert "not a NumPy array" in refusal(lambda: constant_from(beside))


@pytest.mark.parametrize("page", ["graph-builder.md", "arm-compute-library.md"])
def test_the_manuals_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = ocellus.GraphBuilder()
    g.build({"y": g.ReduceMean(g.input("x", "f32", [1, 3, 24, 24]), [2, 3], keepdims=0)}).save(
        "net.ocel"
    )
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    assert blocks
    exec("\n".join(blocks), {})
