"""A user's kernels, functions and bodies, in sessions."""

import gc
import os
import re
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper
from onnx.helper import make_node

import ocellus
from custom_operators import (
    KINDS,
    custom_node,
    onnx_file,
    sandwich,
    sandwich_of,
    session_of,
    shear,
    shear_operator,
)
from helpers import ROOT, noise, subgraph
from ocellus import CustomOperator

X = noise(2, 3, 5)
NODE = r"node 'shear' \(com\.example\.Shear\)"
SCHEDULES = pytest.mark.parametrize("schedule", ["cpu", "gpu"])


def one_node(inputs, outputs=("y",), shapes=None, **attributes):
    return onnx_file(
        [custom_node("Mine", list(inputs), outputs, **attributes)], inputs, shapes=shapes
    )


def mine(**fields):
    return CustomOperator("com.example.Mine", **fields)


def copies_in_a_run(session):
    session.run({"x": X})
    before = session.counters
    assert_array_equal(session.run({"x": X})["y"], sandwich_of(X))
    return [
        getattr(session.counters, n) - getattr(before, n) for n in ("uploads", "downloads", "waits")
    ]


def test_a_kernel_in_the_middle_makes_no_copy_to_the_host():
    plain = copies_in_a_run(session_of(sandwich(X), shear_operator("body")))
    assert max(plain) == 1
    assert copies_in_a_run(session_of(sandwich(X), shear_operator("kernel"))) == plain
    assert copies_in_a_run(session_of(sandwich(X), shear_operator("function"))) == [
        n + 1 for n in plain
    ]


def test_a_body_is_fused_with_its_neighbours():
    def body(factor, shift):
        g = ocellus.GraphBuilder()
        return g.build({"y": g.input("x", "f32") * factor + shift})

    session = session_of(sandwich(X), shear_operator("body", body=body), device="host")
    assert len(session.plan({"x": X}).kernels) == 1
    assert_allclose(session.run({"x": X})["y"], -(np.maximum(X, 0) * 2.5 + 1), 1e-6)


@pytest.mark.parametrize(("kind", "host_runs"), [("kernel", 0), ("both", 1), ("function", 1)])
def test_only_a_kernel_without_a_function_waits_for_the_device(kind, host_runs):
    session = session_of(sandwich(X), shear_operator(kind), wait_for_device=False, cache_dir="")
    assert_array_equal(session.run({"x": X})["y"], sandwich_of(X))
    assert session.counters.host_runs == host_runs
    deadline = time.monotonic() + 120
    while session.counters.device_runs == 0 and time.monotonic() < deadline:
        assert_array_equal(session.run({"x": X})["y"], sandwich_of(X))
        time.sleep(0.05)
    assert session.counters.device_runs > 0


@SCHEDULES
def test_open_sizes_compile_once(schedule):
    double = mine(
        inputs=["x: T [n, h, w]"],
        outputs=["y: T [n, h * times, (w + 1) / 2]"],
        attributes={"times": 2},
        kernel="""const int half_w = y_shape[2], row = item / half_w;
                  y[item] = x[row / times * w + item % half_w * 2];""",
    )
    contents = one_node({"x": X}, shapes={"x": ["n", "h", "w"]}, times=3)
    session = session_of(contents, double, schedule=schedule, cache_dir="")
    compiled = []
    for shape in [(2, 30, 41), (3, 7, 500), (1, 720, 1280), (2, 33, 18)]:
        x = noise(*shape)
        assert_array_equal(session.run({"x": x})["y"], x.repeat(3, 1)[..., ::2])
        compiled.append(session.counters.programs_compiled)
    assert compiled == compiled[:1] * 4
    assert session.run({"x": noise(0, 4, 4)})["y"].shape == (0, 12, 2)


@pytest.mark.parametrize("kind", ["kernel", "function"])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_tensors_between_convolutions_are_dense_floats(kind, precision):
    x, w = np.round(noise(1, 16, 9, 9)), np.round(noise(16, 16, 1, 1, seed=1))
    nodes = [
        make_node("Conv", ["x", "w"], ["a"]),
        custom_node("Shear", ["a"], ["b"], shift=2),
        make_node("Conv", ["b", "w"], ["y"]),
    ]
    contents = onnx_file(nodes, {"x": x}, {"w": w})
    session = session_of(contents, shear_operator(kind), precision=precision, schedule="gpu")
    mixed = np.einsum("oc,nchw->nohw", w[..., 0, 0], x)
    expected = np.einsum("oc,nchw->nohw", w[..., 0, 0], shear(mixed, 1, 2))
    assert_array_equal(session.run({"x": np.asfortranarray(x)})["y"], expected)


@pytest.mark.parametrize("kind", ["both", "function"])
def test_an_f16_tensor_comes_as_f32(device, kind):
    x = X.astype(np.float16)
    contents = onnx_file([custom_node("Shear", ["x"], ["y"], shift=1)], {"x": x})
    result = session_of(contents, shear_operator(kind), device=device).run({"x": x})["y"]
    assert result.dtype == np.float16
    assert_array_equal(result, np.roll(x, 1, -1))


SPLIT = {
    "inputs": ["x: f32 [n, c]", "bias?: f32 [c]"],
    "outputs": ["best: f32 [n]", "place: i64 [n]", "signs: bool [n, c]"],
    "function": lambda x, bias: (
        (x := x + (bias if bias.size else 0)).max(1),
        x.argmax(1),
        x > 0,
    ),
    "kernel": """
        best[item] = -INFINITY;
        for (int k = 0; k < c; ++k) {
          const float value = x[item * c + k] + (bias_size > 0 ? bias[k] : 0);
          signs[item * c + k] = value > 0;
          if (value > best[item]) best[item] = value, place[item] = k;
        }""",
}


@pytest.mark.parametrize("has_bias", [False, True])
def test_several_outputs_of_different_types_and_an_optional_input(device, has_bias):
    inputs = {"x": noise(7, 5)} | ({"bias": noise(5, seed=1)} if has_bias else {})
    session = session_of(one_node(inputs, ["a", "b", "c"]), mine(**SPLIT), device=device)
    total = inputs["x"] + inputs.get("bias", 0)
    results = session.run(inputs)
    for name, expected in zip("abc", [total.max(1), total.argmax(1), total > 0], strict=True):
        assert results[name].dtype == expected.dtype
        assert_array_equal(results[name], expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_node_runs_the_operator_on_each_sample(kind):
    inner = ocellus.Model.from_bytes(sandwich(X[:1]), operators=[shear_operator(kind)])
    g = ocellus.GraphBuilder()
    model = g.build({"y": g.call(inner, g.input("x", "f32", ["n", 3, 5]))})
    session = ocellus.Session(model, **({"device": "host"} if kind == "both" else {}))
    for samples in (4, 1, 9):
        x = noise(samples, 3, 5)
        assert_array_equal(session.run({"x": x})["y"], sandwich_of(x))


@SCHEDULES
def test_samples_share_the_inputs_that_have_none(schedule):
    x, bias = noise(6, 5), noise(5, seed=1)
    node = custom_node("Mine", ["x", "bias"], ["a", "b", "c"])
    contents = onnx_file([node], {"x": x[:1]}, {"bias": bias})
    g = ocellus.GraphBuilder()
    inner = ocellus.Model.from_bytes(contents, operators=[mine(**SPLIT)])
    model = g.build(dict(zip("abc", g.call(inner, g.input("x", "f32", ["n", 5])), strict=True)))
    results = ocellus.Session(model, schedule=schedule).run({"x": x})
    assert_array_equal(results["a"], (x + bias).max(1))
    assert_array_equal(results["b"], (x + bias).argmax(1))
    assert_array_equal(results["c"], x + bias > 0)


def test_a_shape_may_follow_an_input_and_a_result_may_decide_one(device):
    fill = mine(
        inputs=["size: i64 [2]"],
        outputs=["y: i64 [size[0] - size[-1]]"],
        kernel="y[item] = size[item];",
        function=lambda size: size[: size[0] - size[1]],
    )
    nodes = [
        custom_node("Mine", ["size"], ["shape"]),
        make_node("ConstantOfShape", ["shape"], ["y"]),
    ]
    size = np.array([5, 3])
    session = session_of(onnx_file(nodes, {"size": size}), fill, device=device)
    assert session.run({"size": size})["y"].shape == (5, 3)
    assert session.run({"size": size - [1, 0]})["y"].shape == (4,)
    from_constant = session_of(onnx_file(nodes, {}, {"size": size}), fill, device=device)
    assert from_constant.run({})["y"].shape == (5, 3)


@SCHEDULES
def test_a_work_group_shares_local_memory(schedule):
    total = mine(
        inputs=["x: f32 [n, c]"],
        outputs=["y: f32 [n]"],
        items="n * 32",
        group_size=32,
        helpers="float twice(x_type v) { return 2 * v; }",
        kernel="""__local float sums[32];
            float own = 0;
            for (int k = item % 32; k < c; k += 32) own += twice(x[item / 32 * c + k]);
            sums[item % 32] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item % 32 > 0) return;
            for (int k = 1; k < 32; ++k) own += sums[k];
            y[item / 32] = own;""",
    )
    x = np.round(noise(5, 100) * 9)
    session = session_of(one_node({"x": x}), total, schedule=schedule)
    assert_array_equal(session.run({"x": x})["y"], 2 * x.sum(1))
    too_wide = mine(kernel="y[item] = 0;", group_size=1 << 20)
    with pytest.raises(ocellus.Error, match="node 'mine'.*group_size is 1048576.*at most"):
        session_of(one_node({"x": x}), too_wide, schedule=schedule).run({"x": x})


def test_names_and_attributes_reach_a_kernel_as_data():
    text = '"; */ y[0] = 9; // \\\n#error é'
    attributes = {"text": text, "kernel": 2**40, "a-b;": [0.1, -np.inf], "table": np.eye(2)[0]}
    stored = attributes | {"table": numpy_helper.from_array(attributes["table"].astype("f4"))}
    node = custom_node("Mine", ["x*/"], ["y\n}"], **stored)
    node.name = "*/ #error\n"
    op = mine(
        outputs=["y: f32 [40]"],
        required_attributes=list(attributes),
        kernel="""const float head[] = {kernel_, a_b_[0], a_b_[1], table[0], table_size};
            y[item] = item < 5 ? head[item] : item - 5 < text_size ? (uchar)text[item - 5] : -1;""",
    )
    result = session_of(onnx_file([node], {"x*/": X}), op).run({"x*/": X})["y\n}"]
    expected = [2**40, 0.1, -np.inf, 1, 2, *text.encode()]
    assert_array_equal(result, np.float32(expected + [-1] * (40 - len(expected))))


def test_a_changed_definition_never_gets_an_earlier_plan(tmp_path):
    def scaled(number):
        g = ocellus.GraphBuilder()
        return g.build({"y": g.input("x", "f32") * np.full(5, number, np.float32)})

    def run(**fields):
        session = session_of(one_node({"x": X}), mine(**fields), cache_dir=tmp_path)
        return session.run({"x": X})["y"], session.counters.programs_compiled

    by_macro = {"kernel": "y[item] = x[item] * K;"}
    for number in (2, 3):
        for fields in (
            {"kernel": f"y[item] = x[item] * {number};"},
            by_macro | {"helpers": f"#define K {number}"},
            by_macro | {"attributes": {"K": number}},
            {"body": scaled(number)},
            {"function": lambda x, k=number: x * k},
        ):
            assert_array_equal(run(**fields)[0], X * number)
            assert run(**fields)[1] == 0
        cut, _ = run(kernel="y[item] = x[item];", outputs=[f"y: f32 [{number}]"])
        assert_array_equal(cut, X.ravel()[:number])


def test_a_kernel_that_does_not_compile_is_named_and_the_session_goes_on():
    branches = {
        "then_branch": subgraph([custom_node("Shear", ["x"], ["t"])], {}, ["t"]),
        "else_branch": subgraph([make_node("Neg", ["x"], ["e"])], {}, ["e"]),
    }
    contents = onnx_file([make_node("If", ["c"], ["y"], **branches)], {"x": X, "c": np.True_})
    session = session_of(contents, shear_operator("kernel", kernel="int a;\n\ny[item] = oops;"))
    for _ in range(2):
        with pytest.raises(ocellus.Error, match=rf"(?s){NODE}: .*kernel:3:11: .*oops"):
            session.run({"x": X, "c": np.True_})
        assert_array_equal(session.run({"x": X, "c": np.False_})["y"], -X)


def raises(error):
    raise error


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x: raises(ValueError("no")), "its function failed: ValueError: no"),
        (lambda x: x[0], r"output 'y' must be f32 \[2, 3, 5\], but its function gave f32 \[3, 5\]"),
        (lambda x: x.astype(float), r"output 'y' must be f32 .*, but its function gave f64"),
        (lambda x: (x, x), "its function must give 1 output.*, but gave 2"),
        (lambda x: None, "its function failed: TypeError: it must give arrays, but gave NoneType"),
        (lambda x: x.astype(complex), "its function failed: .*complex128, which is not supported"),
    ],
)
def test_a_function_that_fails_is_named_and_the_session_goes_on(device, wrong, message):
    answers = iter([wrong, lambda x: shear(x, 2.5, 1)] * 2)
    op = shear_operator("function", function=lambda x, **_: next(answers)(x))
    session = session_of(sandwich(X), op, device=device)
    for run in (session.run, lambda inputs: session.submit(inputs).get()):
        with pytest.raises(ocellus.Error, match=f"{NODE}: {message}"):
            run({"x": X})
        assert_array_equal(run({"x": X})["y"], sandwich_of(X))


def test_an_exception_is_the_cause_and_an_interrupt_stays_itself():
    def failing(error):
        op = shear_operator("function", function=lambda x, **_: raises(error))
        return session_of(sandwich(X), op, device="host")

    cause = KeyError("k")
    with pytest.raises(ocellus.Error) as caught:
        failing(cause).run({"x": X})
    assert caught.value.__cause__ is cause
    with pytest.raises(KeyboardInterrupt):
        failing(KeyboardInterrupt()).run({"x": X})
    with pytest.raises(ocellus.Error, match=f"{NODE}: its body failed: KeyError") as caught:
        session_of(sandwich(X), shear_operator("body", body=lambda **_: raises(cause)))
    assert caught.value.__cause__ is cause


def test_a_function_may_run_another_session_but_not_its_own():
    inner = session_of(sandwich(X), shear_operator("function"), device="host")
    called = [inner]
    op = mine(function=lambda x: called[0].run({"x": x})["y"])
    outer = session_of(one_node({"x": X}), op, device="host")
    assert_array_equal(outer.run({"x": X})["y"], sandwich_of(X))
    called[0] = outer
    with pytest.raises(ocellus.Error, match="from within one of its own calls"):
        outer.run({"x": X})
    called.clear()


@pytest.mark.parametrize("kind", ["kernel", "function"])
def test_runs_from_several_threads_and_submitted_runs_keep_apart(kind):
    session = session_of(sandwich(X), shear_operator(kind))
    inputs = [noise(2, 3, 5, seed=seed) for seed in range(24)]
    pending = [session.submit({"x": x}) for x in inputs[:4]]
    with ThreadPoolExecutor(4) as pool:
        later = list(pool.map(lambda x: session.run({"x": x}), inputs[4:]))
    for x, results in zip(inputs, [each.get() for each in pending] + later, strict=True):
        assert_array_equal(results["y"], sandwich_of(x))
    assert len(session.profile({"x": X}, runs=1).kernel_ms) == len(session.plan({"x": X}).kernels)


def test_verify_compares_the_kernel_with_the_function():
    assert session_of(sandwich(X), shear_operator("both")).verify({"x": X}) is None
    wrong = shear_operator("both", kernel="y[item] = x[item];")
    assert re.match(NODE, session_of(sandwich(X), wrong).verify({"x": X}).node)


def test_a_function_is_freed_with_its_last_model():
    class Function:
        def __call__(self, x):
            return x

    function = Function()
    watched = weakref.ref(function)
    session = session_of(one_node({"x": X}), mine(function=function), device="host")
    del function
    gc.collect()
    assert_array_equal(session.run({"x": X})["y"], X)
    del session
    time.sleep(0.01)  # Python drops it between two instructions.
    gc.collect()
    assert watched() is None


EXITING = """
import sys, threading, time
import numpy as np, ocellus

called = threading.Event()
def slow(x, **_):
    called.set()
    time.sleep(0.001)
    return x
op = ocellus.CustomOperator("com.example.Mine", function=slow)
session = ocellus.Session(ocellus.Model.load(sys.argv[1], operators=[op]), device=sys.argv[2])
def work():
    while True:
        session.run({"x": np.ones((2, 3, 5), "f4")})
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
called.wait()
sys.exit(3)
"""


def test_python_exits_while_a_function_runs(tmp_path, device):
    (tmp_path / "m.onnx").write_bytes(one_node({"x": X}))
    command = [sys.executable, "-c", EXITING, tmp_path / "m.onnx", device]
    environment = os.environ | {"PYTHONPATH": str(Path(ocellus.__file__).parents[1])}
    done = subprocess.run(command, env=environment, capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (3, b"")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kernel": ""}, "it needs a body, a kernel or a function"),
        ({"body": len}, "it has a body, and so takes no kernel"),
        ({"inputs": ["x: float32"]}, "input 'x: float32': 'float32' is no element type"),
        ({"inputs": ["x: f32 [n, 2 *]"]}, r"expected a name, or a whole number .* at '\]'"),
        ({"inputs": ["x y"]}, "expected its end at 'y'"),
        ({"outputs": ["y: f32 [m]"]}, "'m' is no size of an input, and no attribute"),
        ({"outputs": ["y: U"]}, "no input has the type 'U'"),
        ({"outputs": ["y: f32 [...]"]}, "no input has '...'"),
        ({"outputs": ["x"]}, "the name 'x' has two meanings"),
        ({"inputs": []}, "it needs a type and a shape"),
        ({"items": "(" * 100_000}, "passes the limit of 1000 characters"),
        ({"attributes": {"a": None}}, "list it in required_attributes"),
    ],
)
def test_a_wrong_definition_is_refused_where_it_is_made(fields, message):
    with pytest.raises(ocellus.Error, match=f"operator 'com.example.Mine': .*{message}"):
        mine(**({"kernel": ";"} | fields))


def test_the_name_of_an_operator_of_ocellus_is_refused():
    with pytest.raises(ocellus.Error, match="that name is Ocellus's own"):
        CustomOperator("Relu", function=abs)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"inputs": ["x: f32 [n, n, w]"]}, r"is f32 \[2, 3, 5\], which does not suit .* n = 2"),
        ({"inputs": ["x: u8"]}, "which does not suit 'x: u8'"),
        ({"inputs": ["x", "z"]}, "it has 1 inputs, but takes 2"),
        ({"outputs": ["y: f32 [x_shape[0] - 3]"]}, "gives an extent of -1"),
        ({"outputs": ["y: f32 [x_shape[3]]"]}, r"reads x_shape\[3\], of 3 elements"),
        ({"outputs": ["y: f32 [1 / (x_rank - 3)]"]}, "divides by 0"),
        ({"outputs": ["y: f32 [2000000000 * x_size]"]}, "which is too large"),
        ({"items": "0"}, "its kernel would have 0 items"),
    ],
)
def test_a_node_that_breaks_its_shape_rule_is_named(fields, message):
    with pytest.raises(ocellus.Error, match=f"node 'mine' .*{message}"):
        session_of(one_node({"x": X}), mine(kernel=";", **fields))


def test_the_examples_of_the_manual_do_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [
        make_node("Relu", ["x"], ["features"]),
        custom_node("Scale", ["features"], ["y"], factor=3.0),
    ]
    Path("model.onnx").write_bytes(onnx_file(nodes, {"x": X}))
    names = {"x": X}
    page = (ROOT / "docs/custom-operators.md").read_text()
    for code in re.findall(r"^```python\n(.*?)^```", page, re.S | re.M):
        exec(code, names)
    assert_array_equal(names["y"], 3 * np.maximum(X, 0))
    assert names["backbone"].operator_counts == {"Relu": 1}

    def run(op, x, **attributes):
        g = ocellus.GraphBuilder()
        g.define(op)
        y = g.op(op.name, g.input("x", x.dtype, x.shape), **attributes)
        return ocellus.Session(g.build({"y": y})).run({"x": x})["y"]

    image = noise(2, 3, 4, 5)
    assert_allclose(run(names["swish"], X, beta=2.0), X / (1 + np.exp(-2 * X)), 1e-5)
    assert_array_equal(run(names["repeat"], image, times=3), image.repeat(3, 3))
    assert_array_equal(run(names["median"], X), np.sort(X)[..., 2])
    assert_allclose(run(names["row_sums"], X[0]), X[0].sum(1), 1e-5)
    wide = ocellus.Session(names["wide"]).run({"image": np.ones((1, 1, 2, 3), np.uint8)})
    assert wide["wide"].shape == (1, 1, 2, 12)
