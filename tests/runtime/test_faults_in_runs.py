"""A run whose values allow no right answer is an Error that names the node."""

import json

import numpy as np
import pytest
from onnx import helper
from onnx.helper import make_node

import ocellus
from helpers import IN_CPP, make_model, noise, subgraph

VALUES = np.array([10, 20, 30], np.float32)
TABLE = np.arange(6, dtype=np.float32).reshape(2, 3)


def i64(*values):
    return np.array(values, np.int64)


def i32(*values):
    return np.array(values, np.int32)


def session_for(model, device, **options):
    return ocellus.Session(model.SerializeToString(), device=device, cache_dir="", **options)


def with_open_sizes(model):
    for each in model.graph.input:
        for axis, dimension in enumerate(each.type.tensor_type.shape.dim):
            dimension.dim_param = f"{each.name}{axis}"
    return model


def only(outputs):
    (value,) = outputs.values()
    return value.tolist()


# The operator, its attributes, its inputs, which of them is at fault, and bad values for that.
PICTURE = noise(2, 1, 4, 4)
CASES = {
    "Gather": ({}, [VALUES, i64(-3, 2)], 1, [i64(0, 7), i64(3, 0), i64(-4, 0), i64(0, 2**32)]),
    "GatherElements": ({"axis": 1}, [TABLE, i32([2], [-3])], 1, [i32([3], [0])]),
    "GatherND": ({}, [TABLE, i64([1, 2])], 1, [i64([2, 1]), i64([1, 3])]),
    "ScatterElements": ({}, [VALUES, i64(2), VALUES[:1]], 1, [i64(3), i64(-4)]),
    "ScatterND": ({}, [TABLE, i64([1, 2]), VALUES[:1]], 1, [i64([2, 0])]),
    "Div": ({}, [i32(6, 6), i32(2, -1)], 1, [i32(2, 0)]),
    "Mod": ({}, [i64(6, 6), i64(4)], 1, [i64(0)]),
    "ReverseSequence": ({}, [TABLE, i64(0, 1, 2)], 1, [i64(0, 1, 3), i64(-1, 1, 1)]),
    "NegativeLogLikelihoodLoss": ({"ignore_index": -100}, [TABLE, i64(2, -100)], 1, [i64(3, 0)]),
    "RoiAlign": ({}, [PICTURE, np.float32([[0, 0, 2, 2]]), i64(1)], 2, [i64(2), i64(-1)]),
    "MaxRoiPool": (
        {"pooled_shape": [1, 1]},
        [PICTURE, np.float32([[1, 0, 0, 2, 2]])],
        1,
        [np.float32([[2, 0, 0, 2, 2]])],
    ),
    "MaxUnpool": (
        {"kernel_shape": [2]},
        [noise(1, 1, 1), i64([[1]])],
        1,
        [i64([[2]]), i64([[-1]])],
    ),
    "RNN": (
        {"hidden_size": 1},
        [noise(2, 1, 1), noise(1, 1, 1), noise(1, 1, 1), noise(1, 2), i32(2)],
        4,
        [i32(3)],
    ),
}


@pytest.mark.parametrize("op", CASES)
def test_a_bad_value_names_the_node_and_the_next_run_is_right(op, device):
    attributes, arrays, position, bad_values = CASES[op]
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    model = make_model([make_node(op, list(inputs), ["y"], name="culprit", **attributes)], inputs)
    session = session_for(model, device)
    expected = session.run(inputs)["y"]
    for bad in bad_values:
        with pytest.raises(ocellus.Error, match=rf"node 'culprit' \({op}\): "):
            session.run(inputs | {f"x{position}": bad})
    np.testing.assert_array_equal(session.run(inputs)["y"], expected)


def test_an_index_that_repeats_along_a_row_is_checked(device):
    nodes = [
        make_node("Expand", ["rows", "shape"], ["places"]),
        make_node("ScatterElements", ["x", "places", "updates"], ["y"], name="put"),
    ]
    inputs = {"x": noise(3, 4), "rows": i64([2], [0]), "updates": noise(2, 4, seed=1)}
    session = session_for(make_model(nodes, inputs, {"shape": i64(2, 4)}, ["y"]), device)
    with pytest.raises(ocellus.Error, match="'put'"):
        session.run(inputs | {"rows": i64([2], [3])})
    np.testing.assert_array_equal(session.run(inputs)["y"][[2, 0]], inputs["updates"])


def gather_model(**constants):
    inputs = {"x": VALUES, "i": i64(0)}
    node = make_node("Gather", ["x", "i"], ["y"], name="pick")
    return make_model([node], {k: v for k, v in inputs.items() if k not in constants}, constants)


def test_the_tool_fails_and_writes_nothing(tools):
    np.save("x.npy", VALUES)
    np.save("i.npy", i64(7))
    message = tools.refusal(tools.save(gather_model()), "-i", "x.npy", "-i", "i.npy")
    assert "node 'pick' (Gather): an index is out of range: it must be from -3 to 2" in message


def test_an_index_is_checked_against_each_size_of_one_plan(device):
    session = session_for(with_open_sizes(gather_model()), device)
    many = np.full(9000, 2)
    assert only(session.run({"x": VALUES, "i": many})) == [30] * 9000
    compiled = session.counters.programs_compiled
    many[-1] = 4
    with pytest.raises(ocellus.Error, match="'pick'"):
        session.run({"x": VALUES, "i": many})
    assert only(session.run({"x": np.arange(5, dtype=np.float32), "i": many[-3:]})) == [2, 2, 4]
    assert session.counters.programs_compiled == compiled


def test_a_constant_index_is_checked_against_an_open_size(device):
    session = session_for(with_open_sizes(gather_model(i=i64(4))), device)
    assert only(session.run({"x": np.arange(5, dtype=np.float32)})) == [4]
    with pytest.raises(ocellus.Error, match="'pick'"):
        session.run({"x": VALUES})


def test_a_bad_index_that_decides_a_shape_is_an_error(device):
    nodes = [
        make_node("Shape", ["x"], ["shape"]),
        make_node("Gather", ["shape", "i"], ["length"], name="pick"),
        make_node("ConstantOfShape", ["length"], ["y"]),
    ]
    with pytest.raises(ocellus.Error, match="'pick'"):
        session_for(make_model(nodes, {"x": VALUES}, {"i": i64(1)}), device).run({"x": VALUES})


def test_the_earliest_fault_is_named_also_before_a_shape_that_data_decides(device):
    inputs = {"x": i32(6, 8), "d": i32(2), "i": i64(0, 1)}
    nodes = [
        make_node("Div", ["x", "d"], ["q"], name="first"),
        make_node("Gather", ["q", "i"], ["g"], name="second"),
        make_node("NonZero", ["g"], ["y"]),
    ]
    session = session_for(make_model(nodes, inputs), device)
    assert only(session.run(inputs)) == [[0, 1]]
    for change, name in [({"i": i64(0, 2)}, "second"), ({"d": i32(0), "i": i64(0, 2)}, "first")]:
        with pytest.raises(ocellus.Error, match=f"node '{name}'"):
            session.run(inputs | change)


def summing_loop():
    """Adds x[i] // d[i] for i up to n, which is an input."""
    nodes = [
        make_node("Gather", ["x", "i"], ["term"], name="pick"),
        make_node("Gather", ["d", "i"], ["by"]),
        make_node("Div", ["term", "by"], ["part"], name="divide"),
        make_node("Add", ["sum", "part"], ["next"]),
    ]
    state = {"i": np.array(0), "going": np.array(True), "sum": np.array(0, np.int32)}
    body = subgraph(nodes, state, ["going", "next"])
    loop = make_node("Loop", ["n", "", "zero"], ["y"], body=body, name="loop")
    inputs = {"x": i32(6, 8, 9), "d": i32(2, 4, 0), "n": np.array(2)}
    return make_model([loop], inputs, {"zero": state["sum"]}), inputs


def test_iterations_past_the_end_of_a_loop_cannot_fail(device):
    model, inputs = summing_loop()
    session = session_for(model, device)
    assert only(session.run(inputs)) == 5
    with pytest.raises(ocellus.Error, match=r"'loop' \(Loop\): node 'divide' \(Div\): .* zero"):
        session.run(inputs | {"n": np.array(3)})
    with pytest.raises(ocellus.Error, match="'pick'"):
        session.run(inputs | {"d": i32(1, 1, 1), "n": np.array(4)})


def test_preparing_on_zeros_cannot_fail(device):
    model, inputs = summing_loop()
    model.graph.input.pop()
    model.graph.initializer.append(helper.make_tensor("n", 7, [], [20]))
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[0].dim_value = 20
    session = session_for(model, device)
    session.prepare()
    assert only(session.run({"x": np.full(20, 7, np.int32), "d": np.full(20, 2, np.int32)})) == 60


@pytest.mark.parametrize("flags", [["--bench", 2], ["--warm"], ["--verify"]])
def test_made_up_inputs_cannot_fail(tools, flags):
    inputs = {"x": np.ones(64, np.int32), "d": np.ones(64, np.int32)}
    model = make_model([make_node("Div", ["x", "d"], ["y"])], inputs)
    assert tools.report(tools.save(model), *flags)["outputs"][0]["shape"] == [64]


def test_a_branch_that_is_not_taken_cannot_fail(device):
    inputs = {"x": VALUES, "i": i64(7), "takes": np.array(False)}
    choice = make_node(
        "If",
        ["takes"],
        ["y"],
        then_branch=subgraph([make_node("Gather", ["x", "i"], ["a"], name="pick")], {}, ["a"]),
        else_branch=subgraph([make_node("Neg", ["x"], ["b"])], {}, ["b"]),
    )
    session = session_for(make_model([choice], inputs), device)
    assert only(session.run(inputs)) == [-10, -20, -30]
    with pytest.raises(ocellus.Error, match="'pick'"):
        session.run(inputs | {"takes": np.array(True)})


def test_a_run_that_fails_leaves_the_state_as_it_was(device):
    inputs = {"state": i32(60), "d": i32(2)}
    nodes = [make_node("Div", list(inputs), ["next"]), make_node("Identity", ["next"], ["y"])]
    session = session_for(make_model(nodes, inputs, outputs=["next", "y"]), device)
    session.feed_back("next", "state")
    session.run(inputs)
    bad, good = session.submit({"d": i32(0)}), session.submit({"d": i32(3)})
    with pytest.raises(ocellus.Error, match="zero"):
        bad.get()
    assert good.get()["y"] == 10
    with pytest.raises(ocellus.Error, match="zero"):
        session.run({"d": i32(0)})
    assert session.run({"d": i32(5)})["y"] == 2


def test_only_the_live_rows_of_a_list_are_checked(tools, device):
    """Each box that is found divides 12 by its own number. The rows past those hold zeros."""
    description = {
        "inputs": [
            {"name": "boxes", "type": "f32", "shape": [1, 3, 4]},
            {"name": "scores", "type": "f32", "shape": [1, 3, 1]},
            {"name": "numbers", "type": "f32", "shape": [1, 3, 1]},
        ],
        "constants": [{"name": "twelve", "type": "i32", "shape": [], "values": [12]}],
        "nodes": [
            {
                "op": "SelectBoxes",
                "inputs": ["boxes", "scores", "numbers"],
                "outputs": ["found", "best", "own"],
                "attributes": {"capacity": 8, "score_threshold": 0.5},
            },
            {"op": "Cast", "inputs": ["own"], "outputs": ["d"], "attributes": {"to": "i32"}},
            {"op": "Div", "name": "share", "inputs": ["twelve", "d"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }
    (tools.folder / "list.json").write_text(json.dumps(description))
    session = ocellus.Session("list.json", device=device, cache_dir="")
    boxes = np.float32([[[0, 0, 0.1, 0.1], [0.3, 0.3, 0.4, 0.4], [0.6, 0.6, 0.7, 0.7]]])
    numbers = np.float32([[[3], [4], [0]]])

    def run(*scores):
        given = {"boxes": boxes, "scores": np.float32(scores).reshape(1, 3, 1), "numbers": numbers}
        return np.ravel(only(session.run(given))).tolist()

    assert run(0.9, 0.8, 0.1) == [4, 3]
    assert run(0.1, 0.1, 0.1) == []
    with pytest.raises(ocellus.Error, match="'share'"):
        run(0.9, 0.8, 0.7)


def test_a_model_that_cannot_fail_has_no_further_kernel():
    x = noise(1, 40)
    top = make_node("TopK", ["x", "k"], ["best", "at"])

    def kernels(*nodes):
        constants = {"k": i64(3), "eight": i64(8), "table": noise(8), "rows": noise(5)}
        model = make_model([top, *nodes], {"x": x}, constants, [node.output[0] for node in nodes])
        return len(session_for(model, "reference").plan({"x": x}).kernels)

    # On the reference backend each node is a kernel, and so is the copy of each output.
    least = kernels(make_node("Neg", ["best"], ["y"])) - 2
    assert least + 10 == kernels(
        make_node("GatherElements", ["x", "at"], ["same"], axis=1),
        make_node("Mod", ["at", "eight"], ["column"]),
        make_node("Div", ["at", "eight"], ["row"]),
        make_node("Gather", ["table", "column"], ["a"]),
        make_node("Gather", ["rows", "row"], ["b"]),
    )


def layers(after):
    """The first layer's results are 300 times its input's."""
    x = np.ones((1, 16, 9, 9), np.float32)
    eye = np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1)
    nodes = [
        make_node("Conv", ["x", "up"], ["large"], name="grow"),
        make_node("Conv", ["large", "down"], ["small"]),
        make_node("Relu", ["small"], ["positive"]),
        make_node("Conv", ["positive", "down"], ["last"]),
        make_node(after, ["last"], ["y"], **({"axis": 1} if after == "ArgMax" else {})),
    ]
    return make_model(nodes, {"x": x}, {"up": eye * 300, "down": eye / 256}), x


@pytest.mark.parametrize("after", ["Identity", "Sigmoid", "ArgMax"])
@pytest.mark.parametrize("precision", ["fp16", "fp16-fast"])
def test_a_value_too_large_for_fp16_is_an_error(after, precision, device):
    if device in IN_CPP:
        pytest.skip("it has no half precision")
    model, x = layers(after)
    session = session_for(model, device, precision=precision)
    expected = session_for(model, "reference").run({"x": x * 218})["y"]
    for place, value in [((0, 0, 0, 0), 219), ((0, 15, 8, 8), -219)]:
        one = x.copy()
        one[place] = value
        with pytest.raises(ocellus.Error, match=r"node 'grow' \(Conv\).*65,504.*fp32"):
            session.run({"x": one})
        np.testing.assert_allclose(session.run({"x": x * 218})["y"], expected, 2e-3)


def test_runs_under_way_together_each_have_their_own_status(device):
    session = session_for(gather_model(), device)
    pending = [session.submit({"x": VALUES, "i": i64(i)}) for i in (0, 5, 2)]
    assert only(pending[2].get()) == [30]
    with pytest.raises(ocellus.Error, match="'pick'"):
        pending[1].get()
    assert only(pending[0].get()) == [10]
