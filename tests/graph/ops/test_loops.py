"""Loop and Scan against ONNX Runtime, and that their bodies are compiled once."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise, subgraph, value_info
from onnx_helpers import programs_after_each_run

YES, ZERO = np.array(True), np.array(0)
ITERATION = {"iteration": ZERO, "going": YES}


def body(nodes, inputs, outputs):
    """The shapes of its inputs are left open."""
    return subgraph(nodes, inputs, outputs, lambda x: [None] * x.ndim)


def assert_settles(model, device, runs, after=1):
    counts = programs_after_each_run(model, device, runs, rtol=1e-4, atol=1e-5)
    assert counts[after - 1] == counts[-1]


def counting_loop():
    count = body(
        [
            make_node("Add", ["sum", "step"], ["next"]),
            make_node("Less", ["next", "end"], ["more"]),
            make_node("Mul", ["iteration", "iteration"], ["square"]),
        ],
        ITERATION | {"sum": np.float32(0)},
        ["more", "next", "square"],
    )
    node = make_node("Loop", ["", "yes", "start"], ["total", "squares"], body=count)
    return make_model([node], dict.fromkeys(("start", "step", "end"), np.float32(0)), {"yes": YES})


def counts_to(end, step=1):
    return {name: np.array(x, "f4") for name, x in {"start": 0, "step": step, "end": end}.items()}


def test_a_while_loop_of_any_length_compiles_once(device):
    assert_settles(
        counting_loop(), device, [counts_to(end) for end in (5, 1, 31, 32, 33, 1000, 12_345)]
    )


def test_a_loop_may_make_no_iteration(device):
    x = noise(3)
    double = body(
        [make_node("Add", ["v", "v"], ["w"]), make_node("Identity", ["going"], ["on"])],
        ITERATION | {"v": x},
        ["on", "w"],
    )
    node = make_node("Loop", ["most", "go", "x"], ["y"], body=double)
    runs = [
        {"most": np.array(most), "go": np.array(go), "x": x}
        for most, go in ((3, True), (0, True), (9, False), (40, True))
    ]
    assert_settles(make_model([node], runs[0]), device, runs)


def test_a_loop_indexes_by_its_iteration(device):
    x = noise(200, 6)
    nodes = [
        make_node("Gather", ["x", "iteration"], ["row"]),
        make_node("Unsqueeze", ["iteration", "zero"], ["start"]),
        make_node("Add", ["start", "one"], ["end"]),
        make_node("Slice", ["x", "zero", "end"], ["head"]),
        make_node("ReduceMax", ["head", "zero"], ["most"], keepdims=0),
        make_node("Sum", ["v", "row", "most"], ["w"]),
        make_node("Identity", ["going"], ["on"]),
    ]
    node = make_node(
        "Loop", ["count", "", "none"], ["y"], body=body(nodes, ITERATION | {"v": x[0]}, ["on", "w"])
    )
    runs = [{"x": x, "count": np.array(count)} for count in (3, 200, 77)]
    assert_settles(
        make_model([node], runs[0], {"none": x[0] * 0, "zero": [0], "one": [1]}), device, runs
    )


def test_a_state_may_grow(device):
    x = noise(1, 4)
    nodes = [
        make_node("ReduceMean", ["v", "zero"], ["mean"]),
        make_node("Cos", ["mean"], ["row"]),
        make_node("Concat", ["v", "row"], ["w"], axis=0),
        make_node("Identity", ["going"], ["on"]),
    ]
    loop = make_node(
        "Loop",
        ["count", "yes", "x"],
        ["grown"],
        body=body(nodes, ITERATION | {"v": x}, ["on", "w"]),
    )
    runs = [{"x": x, "count": np.array(count)} for count in (4, 60, 2)]
    model = make_model(
        [loop, make_node("Add", ["grown", "x"], ["y"])], runs[0], {"yes": YES, "zero": [0]}
    )
    assert_settles(model, device, runs)


def test_loops_nest_around_a_branch(device):
    x = noise(5)
    on = make_node("Identity", ["going"], ["on"])
    inner = body(
        [make_node("Sin", ["a"], ["b"]), make_node("Identity", ["go"], ["still"])],
        {"i": ZERO, "go": YES, "a": x},
        ["still", "b"],
    )
    nodes = [
        make_node("Loop", ["iteration", "", "v"], ["turned"], body=inner),
        make_node("Mod", ["iteration", "two"], ["rest"]),
        make_node("Cast", ["rest"], ["odd"], to=9),
        make_node(
            "If",
            ["odd"],
            ["w"],
            then_branch=body([make_node("Add", ["turned", "early"], ["sum"])], {}, ["sum"]),
            else_branch=body([make_node("Neg", ["turned"], ["negated"])], {}, ["negated"]),
        ),
        make_node("Abs", ["w"], ["each"]),
        on,
    ]
    outer = make_node(
        "Loop",
        ["count", "yes", "x"],
        ["last", "all"],
        body=body(nodes, ITERATION | {"v": x}, ["on", "w", "each"]),
    )
    graph = [
        make_node("Exp", ["x"], ["early"]),
        outer,
        make_node("Sum", ["last", "all", "early"], ["y"]),
    ]
    runs = [{"x": x, "count": np.array(count)} for count in (3, 20, 6)]
    assert_settles(make_model(graph, runs[0], {"yes": YES, "two": np.array(2)}), device, runs)


def recurrent_scan(width, length):
    h = noise(2, width)
    nodes = [
        make_node("MatMul", ["h", "w"], ["mixed"]),
        make_node("Add", ["mixed", "step"], ["sum"]),
        make_node("Tanh", ["sum"], ["next"]),
        make_node("Neg", ["next"], ["each"]),
    ]
    scan = make_node(
        "Scan",
        ["start", "x"],
        ["last", "all"],
        body=body(nodes, {"h": h, "step": h}, ["next", "each"]),
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_input_directions=[1],
        scan_output_axes=[2],
        scan_output_directions=[1],
    )
    model = make_model([scan], {}, {"start": h, "w": noise(width, width) / width})
    model.graph.input.append(value_info("x", h, [2, length, width]))
    return model


@pytest.mark.parametrize("width", [3, 200])
def test_a_scan_of_any_length_compiles_once(device, width):
    assert_settles(
        recurrent_scan(width, "length"),
        device,
        [{"x": noise(2, length, width)} for length in (9, 2, 50, 131)],
    )


def test_a_short_scan_whose_length_a_later_node_fixes(device):
    model = recurrent_scan(3, "length")
    model.graph.node.append(make_node("Add", ["all", "four"], ["y"]))
    model.graph.initializer.append(numpy_helper.from_array(noise(4), "four"))
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    assert_settles(model, device, [{"x": noise(2, 4, 3, seed=seed)} for seed in range(2)])


def test_a_long_scan_has_its_shapes_and_can_be_prepared():
    session = ocellus.Session(recurrent_scan(3, 100).SerializeToString(), cache_dir="")
    assert [each.shape for each in session.model.outputs] == [[2, 3], [2, 3, 100]]
    session.prepare()
    prepared = session.counters.programs_compiled
    session.run({"x": noise(2, 100, 3)})
    assert session.counters.programs_compiled == prepared


def test_each_iteration_draws_other_random_numbers(device):
    draw = body(
        [
            make_node("RandomUniform", [], ["u"], shape=[2]),
            make_node("Identity", ["going"], ["on"]),
        ],
        ITERATION,
        ["on", "u"],
    )
    model = make_model([make_node("Loop", ["count", ""], ["y"], body=draw)], {"count": ZERO})
    drawn = ocellus.Session(model.SerializeToString(), device=device, seed=1).run({"count": 50})[
        "y"
    ]
    assert len(np.unique(drawn)) == 100


def test_a_loop_that_its_data_keeps_going_ends_in_an_error():
    stay = body(
        [make_node("Add", ["v", "v"], ["w"]), make_node("Equal", ["w", "v"], ["more"])],
        ITERATION | {"v": ZERO},
        ["more", "w"],
    )
    model = make_model(
        [make_node("Loop", ["", "yes", "x"], ["y"], body=stay)], {"x": ZERO}, {"yes": YES}
    )
    with pytest.raises(ocellus.Error, match="limit of 2000000 iterations"):
        ocellus.Session(model.SerializeToString()).run({"x": 0})
