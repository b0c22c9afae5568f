"""The Python package, from the build tree."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import ocellus
from helpers import ROOT, identity, make_model, noise
from tflite_helpers import single_operator

DOUBLE = ROOT / "tests/runtime/double.json"


def session_of(model, **options):
    return ocellus.Session(model, cache_dir="", **options)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i8", "u8", "?"])
def test_arrays_of_every_type_and_layout_go_through(dtype):
    x = (noise(3, 4) * 9 + 40).astype(dtype)
    session = session_of(
        ocellus.Model.from_bytes(identity(x).SerializeToString()), device="reference"
    )
    wide = np.repeat(x, 2, 1)[:, ::2]
    for form in (
        x,
        wide,
        np.asfortranarray(x),
        x[::-1].copy()[::-1],
        x.astype(">" + dtype),
        x.tolist(),
    ):
        np.testing.assert_array_equal(session.run({"x": form})["y"], x, strict=True)
    repeated = np.broadcast_to(x[0], x.shape)
    np.testing.assert_array_equal(session.run({"x": repeated})["y"], repeated)


def test_outputs_are_the_callers_own():
    session = session_of(DOUBLE)
    runs = [session.submit({"x": np.full(3, i, "f4")}) for i in range(5)]
    first = session.run({"x": [1, 2, 3]})["y"]
    first += 1
    assert session.run({"x": np.zeros(0, "f4")})["y"].shape == (0,)
    del session
    assert [run.get()["y"][0] for run in runs] == [0, 2, 4, 6, 8]
    assert first.tolist() == [3, 5, 7]
    with pytest.raises(ocellus.Error, match="taken already"):
        runs[0].get()


def test_a_benchmark_gives_a_time_for_each_run():
    x = noise(100)
    timings = ocellus.Session(identity(x).SerializeToString(), chains=False).benchmark({"x": x}, 4)
    assert len(timings.latency_ms) == len(timings.device_latency_ms) == 4


def test_errors_have_a_code_and_survive_pickling():
    session = session_of(DOUBLE, device="reference")
    for action, code, words in (
        (lambda: ocellus.Model.load("missing.onnx"), "io", "missing.onnx"),
        (lambda: ocellus.Model.from_bytes(b"<html>"), "invalid_model", "web page"),
        (lambda: session.run({"x": np.zeros(2)}), "invalid_input", "takes f32"),
        (lambda: session.run({"x": np.array(["a"])}), "invalid_input", "not supported"),
        (lambda: session.run(np.zeros(2)), "invalid_input", r"dict, with the keys \['x'\]"),
        (lambda: session_of(DOUBLE, precision="int8"), "invalid_input", "fp32, fp16"),
        (lambda: session_of(DOUBLE, device=99), "device", "no OpenCL device 99"),
    ):
        with pytest.raises(ocellus.Error, match=words) as caught:
            action()
        assert pickle.loads(pickle.dumps(caught.value)).code == code


def test_a_pickled_model_needs_no_file(tools):
    path = tools.save(identity(noise(1, 3, 2, 2)))
    model = (
        ocellus.Model.load(path)
        .with_preprocessing(mean=10, std=(1, 2, 5), order="bgr")
        .with_labels(["é"])
    )
    path.unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.labels, copy.inputs[0].shape) == (["é"], [1, "height", "width", 3])
    y = session_of(copy).run({"x": np.full((1, 9, 7, 3), (60, 30, 11), np.uint8)})["y"]
    assert y[0, :, 0, 0].tolist() == [1, 10, 10]


def test_tflite_is_known_by_its_contents(tools):
    contents, (x,) = single_operator("NEG", [noise(4)], [noise(4)])
    (tools.folder / "model.lite").write_bytes(contents)
    for model in (contents, "model.lite"):
        (y,) = ocellus.InferenceSession(model, device="reference").run(None, {"t0": x})
        np.testing.assert_array_equal(y, -x)


def test_a_model_in_bytes_reads_no_file(tools):
    model = make_model(
        [helper.make_node("Add", ["x", "w"], ["y"])], {"x": noise(2)}, {"w": noise(2)}
    )
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    loaded = ocellus.Model.load("m.onnx")
    assert (loaded.weight_bytes, loaded.operator_counts) == (8, {"Add": 1})
    with pytest.raises(ocellus.Error, match="load the model by its path"):
        ocellus.Model.from_bytes((tools.folder / "m.onnx").read_bytes())


def test_the_counters_show_that_the_cache_has_served(tools):
    any_rank = make_model([helper.make_node("ReduceSum", ["x"], ["y"])], {"x": noise(1)})
    any_rank.graph.input[0].type.tensor_type.ClearField("shape")

    def counts(**options):
        session = ocellus.Session(any_rank.SerializeToString(), cache_dir="cache", **options)
        assert session.device in ocellus.list_devices()
        for shape in ([2], [2, 2], [3]):
            session.prepare({"x": shape})
        return session.counters.programs_compiled, session.counters.programs_loaded

    assert counts(cache_limit_bytes=1) == (2, 0)
    assert len(list((tools.folder / "cache").iterdir())) == 1
    assert counts() == (1, 1)
    assert counts(max_plans=1) == (0, 3)


def test_a_script_for_onnx_runtime_needs_only_another_import(tools):
    x = noise(2, 3)
    nodes = [helper.make_node("Relu", ["x"], ["y"]), helper.make_node("ArgMax", ["x"], ["best"])]
    path = str(tools.save(make_model(nodes, {"x": x}, outputs=["y", "best"])))

    def script(ort):
        ort.set_default_logger_severity(3)
        assert ort.get_device() in ("CPU", "GPU")
        with pytest.raises(TypeError):
            ort.SessionOptions(precision="fp16")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        described = [
            (a.name, a.type, a.shape) for a in session.get_inputs() + session.get_outputs()
        ]
        return described, [
            y.tolist() for names in (None, ["best"]) for y in session.run(names, {"x": x})
        ]

    assert script(ocellus) == script(onnxruntime)


def test_other_threads_go_on_during_a_run():
    x = noise(400, 400)
    model = make_model([helper.make_node("MatMul", ["x", "x"], ["y"])], {"x": x})
    session = session_of(ocellus.Model.from_bytes(model.SerializeToString()), device="reference")
    events = []
    started = threading.Event()

    def run():
        started.set()
        session.run({"x": x})
        events.append("finished")

    # With this, a thread gives the lock up only where it says so.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    with ThreadPoolExecutor() as pool:
        pool.submit(run)
        started.wait()
        events.append("meanwhile")
    sys.setswitchinterval(interval)
    assert events == ["meanwhile", "finished"]


def test_a_fed_back_output_is_left_out():
    nodes = [helper.make_node("Add", ["x", "x"], ["next"]), helper.make_node("Neg", ["x"], ["y"])]
    model = make_model(nodes, {"x": noise(1)}, outputs=["next", "y"]).SerializeToString()
    session = session_of(ocellus.Model.from_bytes(model))
    session.feed_back("next", "x")
    assert [session.run(inputs) for inputs in ({"x": [1]}, {}, {})] == [
        {"y": -1},
        {"y": -2},
        {"y": -4},
    ]
