"""The execution provider, inside ONNX Runtime."""

import contextlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import ocellus
from helpers import FULL, HAS_PROVIDER, ROOT, make_model, noise

pytestmark = pytest.mark.skipif(not HAS_PROVIDER, reason="built without ONNX Runtime's headers")
PROVIDER = "OcellusExecutionProvider"
CASES = ROOT / "build/onnx-cases/node"
REFUSED = set((ROOT / "tests/conformance/refused_newest.txt").read_text().split())
PARTS = 4
MINOR_VERSION = int(onnxruntime.__version__.split(".")[1])


@pytest.fixture(scope="module", autouse=True)
def registered():
    onnxruntime.register_execution_provider_library(PROVIDER, ocellus.provider_path())
    yield
    onnxruntime.unregister_execution_provider_library(PROVIDER)


def open_session(model, whole=False, entries=None, **own):
    """If it must be `whole`, ONNX Runtime refuses to take any node itself."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, {"cache_dir": "", **own})
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, enable_fallback=0)


def on_cpu(model):
    return onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )


def expect_same(ours, theirs, tolerance=1e-5):
    for actual, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, list):
            expect_same(actual, expected, tolerance)
        elif isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


def read_case(folder, values):
    """The tensors that the files of a case hold, for these inputs or outputs."""
    for value, file in zip(values, sorted(folder, key=lambda f: (len(f.name), f)), strict=True):
        kind = value.type.WhichOneof("value")
        stored, convert = {
            "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
            "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
            "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
        }[kind]
        yield convert(stored.FromString(file.read_bytes()))


def is_loaded_by_onnx_runtime(model):
    """With the provider or without. Its CPU need not have the kernels."""
    with contextlib.suppress(Exception):
        open_session(model, device="reference")
        return True
    try:
        on_cpu(model)
    except Exception as error:
        return "Could not find an implementation" in str(error)
    return True


def is_refused(folder):
    """ONNX Runtime would hand over a bfloat16 as it is, so the provider leaves those too."""
    return f"node/{folder.name}" in REFUSED or re.search("(?i)bf(loat)?16", folder.name) is not None


def may_draw(model):
    return any(
        node.op_type in ("Bernoulli", "RandomUniformLike")
        or (node.op_type == "Dropout" and len(node.input) == 3)
        for node in model.graph.node
    )


def check_case(folder, device):
    """Gives whether the provider has run all of it."""
    model = onnx.load(folder / "model.onnx")
    data = folder / "test_data_set_0"
    names = [each.name for each in model.graph.input]
    inputs = dict(zip(names, read_case(data.glob("input_*"), model.graph.input), strict=True))
    if is_refused(folder) or may_draw(model):
        onnxruntime.set_seed(1)
        try:
            expected = on_cpu(model).run(None, inputs)
        except Exception:
            return False
        onnxruntime.set_seed(1)
        actual = open_session(model, device=device).run(None, inputs)
        if "bernoulli" in folder.name:
            actual, expected = ([each.shape for each in side] for side in (actual, expected))
        expect_same(actual, expected)
        return False
    try:
        session = open_session(model, whole=MINOR_VERSION >= 27, device=device)
    except Exception:
        if is_loaded_by_onnx_runtime(model):
            raise
        return False
    expected = list(read_case(data.glob("output_*"), model.graph.output))
    expect_same(session.run(None, inputs), expected)
    return True


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("where", ["reference", "opencl"])
def test_each_node_case_is_claimed_and_passes_or_falls_back(where, part):
    step = PARTS if FULL or where == "reference" else 40 * PARTS
    claimed, failures = 0, []
    for folder in sorted(CASES.iterdir())[part::step]:
        try:
            claimed += check_case(folder, where.replace("opencl", ""))
        except Exception as error:
            failures.append(f"{folder.name}: {' '.join(str(error).split())[:400]}")
    assert not failures, "\n".join(failures)
    assert claimed > 0


def test_the_cases_that_must_be_claimed_are_as_many_as_the_docs_say():
    page = " ".join((ROOT / "docs/accuracy.md").read_text().split())
    runtime, loaded, suite = re.search(
        r"ONNX Runtime ([\d.]+) loads ([\d,]+) of onnx ([\d.]+)'s cases", page
    ).groups()
    if not (onnxruntime.__version__.startswith(runtime) and onnx.__version__.startswith(suite)):
        pytest.skip(f"the figures are for ONNX Runtime {runtime} and onnx {suite}")
    models = [onnx.load(each / "model.onnx") for each in CASES.iterdir() if not is_refused(each)]
    models = list(filter(is_loaded_by_onnx_runtime, models))
    assert f"{len(models):,}" == loaded
    assert f"all but the {sum(map(may_draw, models))} that may draw random numbers" in page


def through_text(source, result):
    return [
        make_node("Cast", [source], [f"{result}/text"], to=TensorProto.STRING),
        make_node("StringConcat", ["one", f"{result}/text"], [f"{result}/longer"]),
        make_node("Cast", [f"{result}/longer"], [result], to=TensorProto.INT32),
    ]


def test_a_string_operator_in_the_middle_makes_two_parts(capfd):
    x = np.int32([[3, -4], [5, 6]])
    nodes = [
        make_node("DequantizeLinear", ["steps", "scale"], ["w"]),
        make_node("Abs", ["x"], ["a"]),
        make_node("Neg", ["x"], ["beside"]),
        *through_text("a", "b"),
        make_node("Add", ["b", "beside"], ["c"]),
        make_node("Cast", ["c"], ["d"], to=TensorProto.FLOAT),
        make_node("MatMul", ["d", "w"], ["y"]),
    ]
    constants = {
        "one": np.array("1", object),
        "steps": np.int8([[2], [4]]),
        "scale": np.float32(0.5),
    }
    session = open_session(make_model(nodes, {"x": x}, constants, opset=21), report="m")
    for _ in range(2):
        assert session.run(None, {"x": x})[0].tolist() == [[10 + 2 * 18], [10 + 2 * 10]]
    (line,) = capfd.readouterr().err.splitlines()
    assert re.search(
        r" in 2 parts, and 3 of its nodes on ONNX Runtime \(2 Cast, 1 StringConcat\)\. "
        r"Ocellus took \d of \d nodes, with 100% of the weights$",
        line,
    )


@pytest.mark.parametrize("has_text", [False, True])
def test_an_if_is_taken_whole_or_else_its_bodies_are(has_text, capfd):
    def branch(*nodes):
        result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.INT32, None)
        return helper.make_graph(nodes, "branch", [], [result])

    second = through_text("x", "t") if has_text else [make_node("Abs", ["x"], ["t"])]
    node = make_node(
        "If",
        ["c"],
        ["y"],
        then_branch=branch(make_node("Mul", ["x", "two"], ["a"])),
        else_branch=branch(*second, make_node("Add", ["t", "two"], ["b"])),
    )
    x = np.int32([3, 4])
    constants = {"one": np.array("1", object), "two": np.int32(2)}
    model = make_model([node], {"c": np.array(True), "x": x}, constants, opset=21)
    session = open_session(model, whole=not has_text and MINOR_VERSION >= 27, report="m")
    assert session.run(None, {"c": np.array(True), "x": x})[0].tolist() == [6, 8]
    other = session.run(None, {"c": np.array(False), "x": x})[0]
    assert other.tolist() == ([15, 16] if has_text else [5, 6])
    is_divided = MINOR_VERSION >= 25 and (has_text or MINOR_VERSION < 27)
    assert ("in 2 parts" in capfd.readouterr().err) == is_divided


def test_open_sizes_stay_open(shared, tmp_path):
    session = open_session(shared / "onnx/mtcnn_pnet.onnx", whole=True, cache_dir=str(tmp_path))
    peer = on_cpu(onnx.load(shared / "onnx/mtcnn_pnet.onnx"))
    (info,) = session.get_inputs()
    entries = []
    for side in (40, 57, 88):
        shape = [size if isinstance(size, int) else side for size in [2, *info.shape[1:]]]
        feed = {info.name: noise(*shape)}
        expect_same(session.run(None, feed), peer.run(None, feed), 1e-4)
        entries.append(len(list(tmp_path.rglob("*"))))
    assert entries[0] == entries[2] > 0


def test_a_run_may_replace_an_initialiser():
    x, w = noise(2, 3), noise(3, 4)
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": x, "w": w}, {"w": w})
    session = open_session(model, whole=True, device="reference")
    expect_same(session.run(None, {"x": x}), [x @ w])
    expect_same(session.run(None, {"x": x, "w": 2 * w}), [2 * x @ w])
    expect_same(session.run(None, {"x": x}), [x @ w])


def test_weights_of_four_bits_are_taken():
    steps = helper.make_tensor("steps", TensorProto.INT4, [3, 1], [-8, 7, 1])
    nodes = [
        make_node("DequantizeLinear", ["steps", "s"], ["w"]),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    x = np.float32([[1, 10, 100]])
    model = make_model(nodes, {"x": x}, {"s": np.float32(0.5)}, opset=21)
    model.graph.initializer.append(steps)
    assert open_session(model, whole=True, device="reference").run(None, {"x": x})[0] == 81


def test_runs_from_several_threads_each_get_their_own_result():
    nodes = [make_node("Relu", ["x"], ["a"]), make_node("NonZero", ["a"], ["y"])]
    session = open_session(make_model(nodes, {"x": noise(300)}), whole=True)

    def check(seed):
        x = noise(300, seed=seed)
        assert session.run(None, {"x": x})[0].tolist() == [np.flatnonzero(x > 0).tolist()]

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(check, range(120)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precison": "fp16"}, "no option 'precison'"),
        ({"precision": "f8"}, "one of fp32"),
        ({"device": "99"}, "device 99"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(Exception, match=words):
        open_session(make_model([make_node("Neg", ["x"], ["y"])], {"x": noise(2)}), **options)


def test_the_precision_is_an_option():
    x, weights = noise(8, 64), {"v": noise(64, 64, seed=1), "w": noise(64, 8, seed=2)}
    nodes = [make_node("MatMul", ["x", "v"], ["a"]), make_node("MatMul", ["a", "w"], ["y"])]
    model = make_model(nodes, {"x": x}, weights)
    exact = x @ weights["v"] @ weights["w"]
    (rounded,) = open_session(model, precision="fp16").run(None, {"x": x})
    assert 2e-5 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 1e-2


def test_the_library_can_be_unloaded_and_loaded_again(tools):
    tools.save(make_model([make_node("Neg", ["x"], ["y"])], {"x": noise(2)}))
    script = f"""
import numpy, onnxruntime as ort
for _ in range(3):
    ort.register_execution_provider_library("{PROVIDER}", "{ocellus.provider_path()}")
    options = ort.SessionOptions()
    devices = [each for each in ort.get_ep_devices() if each.ep_name == "{PROVIDER}"]
    options.add_provider_for_devices(devices, dict(report="m"))
    session = ort.InferenceSession("model.onnx", options)
    print(*session.run(None, dict(x=numpy.float32([1, 2]))))
    del session, options, devices
    ort.unregister_execution_provider_library("{PROVIDER}")"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[-1. -2.]\n" * 3
    assert done.stderr.count("ocellus: m runs on") == 3


def test_a_cpp_program_needs_only_the_lines_that_register_it(tools):
    runtime = ROOT / "build-conda/onnxruntime"
    if not runtime.exists():
        pytest.skip("tools/dev has not installed ONNX Runtime's C++ library")
    example = ROOT / "examples/onnxruntime/classify.cpp"
    flags = [f"-I{runtime}/include/onnxruntime/core/session", f"{runtime}/lib/libonnxruntime.so"]
    flags += [f"-Wl,-rpath,{runtime}/lib", f"-L{runtime}/lib"]
    subprocess.run(["c++", "-std=c++20", example, *flags], check=True)
    x = noise(1, 5)
    weights = np.float32(np.eye(5)[[3]].repeat(5, 0))
    tools.save(make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": x}, {"w": weights}))
    command = ["./a.out", "model.onnx", ocellus.provider_path()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "class 3\n"
    assert "ocellus: model.onnx runs on" in done.stderr
    assert "ONNX Runtime" not in done.stderr
    lines = example.read_text().partition("// From here")[2].partition("  // To here")[0]
    assert lines.partition("\n")[2] in Path(ROOT / "docs/onnxruntime.md").read_text()
