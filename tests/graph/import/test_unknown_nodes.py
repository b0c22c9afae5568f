"""Files with nodes that Ocellus lacks: defined by the user, listed, or cut off."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_array_equal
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
from helpers import call, noise, subgraph
from tflite_helpers import Operator, Subgraph, Tensor, file_of, single_operator

X = noise(2, 3, 5)


def tflite_sandwich():
    x, a, b, y = (Tensor(X, name=name) for name in "xaby")
    options = bytes(flexbuffers.Dumps({"factor": 2.5, "shift": 1}))
    steps = [Operator("RELU", [x], [a]), Operator("Shear", [a], [b], options)]
    return file_of(Subgraph([x], [y], [*steps, Operator("NEG", [b], [y])]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["com.example.Shear", "tflite.Shear"])
def test_each_kind_serves_a_file_or_says_that_it_needs_a_device(device, kind, name):
    contents = tflite_sandwich() if name == "tflite.Shear" else sandwich(X)
    session = session_of(contents, shear_operator(kind, name), device=device)
    if kind == "kernel" and device in ("host", "reference"):
        with pytest.raises(ocellus.Error, match=rf"\({name}\) has only a kernel.*OpenCL device"):
            session.run({"x": X})
    else:
        assert_array_equal(session.run({"x": X})["y"], sandwich_of(X))


@pytest.mark.parametrize("kind", ["body", "both", "function"])
def test_nodes_in_a_branch_and_a_loop_are_served(device, kind):
    def branch(name, **attributes):
        return subgraph([custom_node("Shear", ["x"], [name], **attributes)], {}, [name])

    step = subgraph(
        [custom_node("Shear", ["s"], ["next"], shift=1, factor=2.0)],
        {"i": np.int64(0), "go": np.True_, "s": X},
        ["go", "next"],
    )
    choice = {"then_branch": branch("t", shift=2), "else_branch": branch("e", factor=3)}
    nodes = [
        make_node("If", ["c"], ["a"], **choice),
        make_node("Loop", ["n", "", "a"], ["y"], body=step),
    ]
    inputs = {"x": X, "c": np.array(True), "n": np.array(3)}
    session = session_of(onnx_file(nodes, inputs), shear_operator(kind), device=device)
    assert_array_equal(session.run(inputs)["y"], shear(X, 8, 5))
    assert_array_equal(session.run(inputs | {"c": np.array(False)})["y"], shear(X, 24, 3))


def test_a_saved_model_names_its_operator_and_holds_none_of_its_code(tmp_path):
    for kind in KINDS:
        model = ocellus.Model.from_bytes(sandwich(X), operators=[shear_operator(kind)])
        model.save(tmp_path / "m.ocel")
        assert b"item" not in model.to_bytes()
        assert b"Slice" not in model.to_bytes()
        with pytest.raises(ocellus.Error, match="com.example.Shear: 1 node, 'shear'") as refusal:
            ocellus.Model.load(tmp_path / "m.ocel")
        assert refusal.value.code == "unsupported"
        opened = ocellus.Model.load(tmp_path / "m.ocel", operators=[shear_operator("function")])
        assert opened.outputs[0].shape == [2, 3, 5]
        assert_array_equal(
            ocellus.Session(opened, device="host").run({"x": X})["y"], sandwich_of(X)
        )


@pytest.mark.parametrize("kind", ["body", "both"])
def test_a_pickled_model_brings_its_operators(kind):
    model = ocellus.Model.from_bytes(sandwich(X), operators=[shear_operator(kind)])
    session = ocellus.Session(pickle.loads(pickle.dumps(model)), device="host")
    assert_array_equal(session.run({"x": X})["y"], sandwich_of(X))


def test_an_unknown_node_is_refused_as_the_file_is_opened_unless_it_is_kept():
    for open_it in (ocellus.Model.from_bytes, ocellus.InferenceSession):
        with pytest.raises(Exception, match="1 unsupported operator"):
            open_it(sandwich(X))
    model = ocellus.Model.from_bytes(sandwich(X), keeps_unknown_nodes=True)
    attributes = {"factor": 2.5, "shift": 1}
    assert model.unknown_nodes == [
        ocellus.UnknownNode("com.example.Shear", "shear", ["a"], ["b"], attributes)
    ]
    assert model.tensor_names == ["x", "a", "b", "y"]
    for unfit in (model, model.with_outputs(["a", "b"])):
        with pytest.raises(ocellus.Error, match="com.example.Shear: 1 node, 'shear'"):
            ocellus.Session(unfit)
    cut = model.with_outputs(["a"])
    assert (cut.unknown_nodes, cut.outputs[0].shape) == ([], [2, 3, 5])
    assert_array_equal(ocellus.Session(cut, device="host").run({"x": X})["a"], np.maximum(X, 0))
    whole = ocellus.Session(model.with_operators([shear_operator("function")]), device="host")
    assert_array_equal(whole.run({"x": X})["y"], sandwich_of(X))


def test_a_cut_keeps_the_state_that_its_outputs_read():
    x, a, b, total = (Tensor(X, name=name) for name in ["x", "a", "b", "total"])
    handle = Tensor(np.zeros((), np.int32), is_handle=True)
    again = Tensor(np.zeros((), np.int32), is_handle=True)

    def variable(tensor):
        return Operator("VAR_HANDLE", [], [tensor], "VarHandle", {"sharedName": "sum"})

    start = Subgraph(
        [], [], [variable(again), Operator("ASSIGN_VARIABLE", [again, Tensor(0 * X, True)], [])]
    )
    steps = [
        Operator("CALL_ONCE", [], [], "CallOnce", {"initSubgraphIndex": 1}),
        variable(handle),
        Operator("READ_VARIABLE", [handle], [a]),
        Operator("ADD", [a, x], [total]),
        Operator("ASSIGN_VARIABLE", [handle, total], []),
        Operator("Shear", [total], [b]),
    ]
    contents = file_of(Subgraph([x], [b], steps), start)
    model = ocellus.Model.from_bytes(contents, keeps_unknown_nodes=True).with_outputs(["total"])
    session = ocellus.Session(model, device="host")
    session.run({"x": X})
    assert_array_equal(session.run({"x": X})["total"], 2 * X)


@pytest.mark.parametrize("name", ["model.onnx", "model.tflite"])
def test_the_tools_list_unknown_nodes_and_cut_before_them(tools, name):
    is_onnx = name.endswith("onnx")
    Path(name).write_bytes(sandwich(X) if is_onnx else tflite_sandwich())
    op, node = ("com.example.Shear", "shear") if is_onnx else ("tflite.Shear", "b")
    info = json.loads(tools.run_model(name, "--info", "--json").stdout)
    (unknown,) = info["unknown_nodes"]
    assert (unknown["op"], unknown["name"], unknown["inputs"]) == (op, node, ["a"])
    assert unknown["attributes"] == {"factor": 2.5, "shift": 1}
    assert {"x", "a", "b", "y"} <= set(info["tensors"])
    text = tools.run_model(name, "--info").stdout
    assert f"unknown  {op} '{node}': from a to " in text
    assert f"tensors  {', '.join(info['tensors'])}\n" in text

    assert f"{op}: 1 node" in tools.refusal(name)
    assert f"{op}: 1 node" in tools.refusal(name, "--tensor", "b")
    for flags in ([], ["--tensor", "b"]):
        assert op in call("convert-model", name, "-o", "cut.ocel", *flags, status=1).stderr
    said = call("convert-model", name, "-o", "cut.ocel", "--tensor", "a").stderr
    assert "output 'y' is left out, since it needs an unknown node" in said
    for model, flags in ((name, ["--tensor", "a"]), ("cut.ocel", [])):
        (result,) = tools.run(model, [X], "--device", "host", *flags)
        assert_array_equal(result, np.maximum(X, 0))


def options_as_attributes(options):
    contents, _ = single_operator("Mine", [X], [X], options)
    return ocellus.Model.from_bytes(contents, keeps_unknown_nodes=True).unknown_nodes[0].attributes


def test_flexbuffer_options_become_attributes_and_other_options_stay_bytes():
    plain = {"n": -3, "f": 0.5, "s": "é", "is": [1, 2], "fs": [1, 0.5], "ss": ["a", "b"], "e": []}
    assert options_as_attributes(bytes(flexbuffers.Dumps(plain | {"b": True}))) == plain | {"b": 1}
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.TypedVectorFromElements("typed", [4, 5, 6, 7, 8])
        builder.FixedTypedVectorFromElements("pair", [0.25, 2.0])
    assert options_as_attributes(bytes(builder.Finish())) == {
        "typed": [4, 5, 6, 7, 8],
        "pair": [0.25, 2],
    }
    assert options_as_attributes(b"") == {}
    whole = bytes(flexbuffers.Dumps(plain))
    for raw in (struct.pack("3i", 1, 2, 3), whole[1:-2], bytes(flexbuffers.Dumps({"a": {"b": 1}}))):
        assert options_as_attributes(raw)["options"].tobytes() == raw


def test_a_quantised_tflite_node_gets_real_values():
    levels = np.array([[0, 10, 20, 250]], np.uint8)
    ports = (
        [Tensor(levels, scale=(0.5,), zero_point=10)],
        [Tensor(levels, scale=(2,), zero_point=5)],
    )
    contents, _ = single_operator("Sin", *ports)
    plus_one = ocellus.CustomOperator("tflite.Sin", inputs=["x: f32"], function=lambda x: x + 3)
    (result,) = session_of(contents, plus_one, device="host").run({"t0": levels}).values()
    assert result.tolist() == [[4, 7, 9, 67]]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"shift": 1, "mode": "a"}, "unknown attribute 'mode'; its definition takes shift, factor"),
        ({}, "attribute 'shift' is missing"),
        ({"shift": 1, "factor": "two"}, "attribute 'factor' must be a number"),
    ],
)
def test_attributes_that_a_definition_does_not_take_are_refused(attributes, message):
    op = shear_operator("function", attributes={"factor": 1.0}, required_attributes=["shift"])
    contents = onnx_file([custom_node("Shear", ["x"], ["y"], **attributes)], {"x": X})
    with pytest.raises(ocellus.Error, match=rf"node 'shear' \(com.example.Shear\): {message}"):
        session_of(contents, op)
