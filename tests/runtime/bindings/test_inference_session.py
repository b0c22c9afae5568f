"""Ocellus's own InferenceSession: each script gives what it gives on ONNX Runtime."""

import queue

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise

X, W = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([10, 20, 30])
SCRIPTS = []


def script(function):
    SCRIPTS.append(function)
    return function


@pytest.fixture(scope="module")
def model():
    nodes = [make_node("Add", ["x", "w"], ["y"]), make_node("Neg", ["x"], ["z"])]
    model = make_model(nodes, {"x": X, "w": W}, {"w": W}, outputs=["y", "z"])
    rows = model.graph.input[0].type.tensor_type.shape.dim[0]
    rows.dim_param, rows.denotation = "rows", "DATA_BATCH"
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "It adds.", "Two nodes."
    helper.set_model_props(model, {"character": "a\nβ", "stride": "32"})
    return model.SerializeToString()


def attributes(value, like):
    names = [name for name in dir(like) if name[0] != "_" and not callable(getattr(like, name))]
    found = {name: getattr(value, name) for name in names}
    return {name: getattr(each, "name", each) for name, each in found.items()}


@script
def metadata(ort, model):
    session = ort.InferenceSession(model, enable_fallback=0, unknown_keyword=1)
    meta = session.get_modelmeta()
    constants = [
        (each.name, each.type, each.shape) for each in session.get_overridable_initializers()
    ]
    return attributes(meta, onnxruntime.InferenceSession(model).get_modelmeta()), constants


@script
def options(ort, model):
    own, run = ort.SessionOptions(), ort.RunOptions()
    own.add_session_config_entry("a", "1")
    run.add_run_config_entry("b", "2")
    usual = attributes(own, onnxruntime.SessionOptions()), attributes(run, onnxruntime.RunOptions())
    own.intra_op_num_threads = 1
    kept = ort.InferenceSession(model, own).get_session_options()
    return (
        usual,
        kept.intra_op_num_threads,
        kept.get_session_config_entry("a"),
        run.get_run_config_entry("b"),
    )


@script
def free_dimensions(ort, model):
    named, denoted = ort.SessionOptions(), ort.SessionOptions()
    named.add_free_dimension_override_by_name("rows", 2)
    denoted.add_free_dimension_override_by_denotation("DATA_BATCH", 5)
    return [
        ort.InferenceSession(model, each).get_inputs()[0].shape for each in (None, named, denoted)
    ]


@script
def added_initialiser(ort, model):
    own, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(2 * W)
    own.add_initializer("w", value)
    return ort.InferenceSession(model, own).run(["y"], {"x": X})[0].tolist()


@script
def values(ort, model):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(2 * X)
    (result,) = ort.InferenceSession(model).run_with_ort_values(["z"], {"x": value})
    empty = ort.OrtValue.ortvalue_from_shape_and_type([2, 1], 7)
    facts = [
        (
            each.shape(),
            each.data_type(),
            each.element_type(),
            each.device_name(),
            each.tensor_size_in_bytes(),
        )
        for each in (result, empty)
    ]
    return (
        facts,
        array.tolist(),
        np.from_dlpack(result).tolist(),
        value.data_ptr() == array.ctypes.data,
    )


@script
def binding(ort, model):
    session = ort.InferenceSession(model)
    bound, x, z = session.io_binding(), X.copy(), np.zeros_like(X)
    bound.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    bound.bind_output("z", "cpu", 0, np.float32, z.shape, z.ctypes.data)
    bound.bind_output("y")
    session.run_with_iobinding(bound)
    first = [each.tolist() for each in bound.copy_outputs_to_cpu()], z.tolist()
    value = ort.OrtValue.ortvalue_from_shape_and_type([1, 3], np.float32)
    bound.clear_binding_outputs()
    bound.bind_cpu_input("x", X[1:])
    bound.bind_ortvalue_output("y", value)
    session.run_with_iobinding(bound)
    return first, value.numpy().tolist(), [each.shape() for each in bound.get_outputs()]


@script
def run_in_the_background(ort, model):
    own, results = ort.SessionOptions(), queue.Queue()
    own.intra_op_num_threads = 2
    session = ort.InferenceSession(model, own)
    session.run_async(["z"], {"x": X}, lambda y, *rest: results.put((y[0].tolist(), *rest)), 5)
    return results.get(timeout=120)


@pytest.mark.parametrize("each", SCRIPTS)
def test_a_script_gives_the_same(each, model):
    assert each(ocellus, model) == each(onnxruntime, model)


def test_the_providers_own_options_are_heeded_or_refused(model):
    name = ocellus.get_available_providers()[0]
    session = ocellus.InferenceSession(model, providers=[(name, {"device": "reference"})])
    assert session.get_provider_options()[name]["device"] == "reference"
    with pytest.raises(ocellus.Error, match="no option 'devise'"):
        ocellus.InferenceSession(model, None, [name], [{"devise": "gpu"}])


def test_what_cannot_be_done_is_said(model):
    session = ocellus.InferenceSession(model, device="reference")
    bound = session.io_binding()
    with pytest.raises(ocellus.Error, match="on 'cuda' cannot be bound"):
        bound.bind_input("x", "cuda", 0, np.float32, [2, 3], 4096)
    bound.bind_cpu_input("x", X)
    bound.bind_ortvalue_output("y", ocellus.OrtValue.ortvalue_from_numpy(noise(3)))
    with pytest.raises(ocellus.Error, match="does not fit"):
        session.run_with_iobinding(bound)
    options = ocellus.SessionOptions()
    options.optimized_model_filepath = "faster.onnx"
    with pytest.warns(UserWarning, match="does not write faster.onnx"):
        ocellus.InferenceSession(model, options, device="reference")


def test_a_seed_repeats_the_draws():
    model = make_model([make_node("RandomNormalLike", ["x"], ["y"])], {"x": X}).SerializeToString()
    draws = []
    for seed in (1, 1, 2):
        ocellus.set_seed(seed)
        draws.append(
            ocellus.InferenceSession(model, device="reference").run(None, {"x": X})[0].tolist()
        )
    assert draws[0] == draws[1] != draws[2]
