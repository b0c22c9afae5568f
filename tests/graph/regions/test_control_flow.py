"""What Ifs, Loops and Scans give at their edges, and how much they compile and download."""

import itertools
import shutil

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise, subgraph, value_info

YES, ZERO = np.array(True), np.array(0)
ITERATION = {"i": ZERO, "going": YES}
GO_ON = make_node("Identity", ["going"], ["on"])
A, B = np.float32([1, 2, 3]), np.float32([10, 20, 30])


def body(nodes, inputs, outputs):
    """It declares no shapes."""
    return subgraph(nodes, inputs, outputs, lambda x: None)


def open_session(model, device):
    return ocellus.Session(model.SerializeToString(), device=device, cache_dir="")


def assert_gives(session, inputs, *expected):
    for ours, theirs in zip(session.run(inputs).values(), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def trade_places(through_nodes):
    """The nodes and the results of a body that swaps its states `a` and `b`."""
    if not through_nodes:
        return [], ["b", "a"]
    return [make_node("Identity", ["b"], ["c"]), make_node("Identity", ["a"], ["d"])], ["c", "d"]


def swapped(times):
    return (B, A) if times % 2 else (A, B)


def swapping_loop(inputs, constants, through_nodes):
    nodes, results = trade_places(through_nodes)
    swap = body([GO_ON, *nodes], ITERATION | {"a": A, "b": B}, ["on", *results])
    loop = make_node("Loop", ["count", "", "x", "y"], ["p", "q"], body=swap)
    return make_model([loop], {"x": A, "y": B} | inputs, constants)


@pytest.mark.parametrize("through_nodes", [False, True])
def test_states_of_a_loop_trade_places_as_often_as_an_input_says(device, through_nodes):
    session = open_session(swapping_loop({"count": ZERO}, {}, through_nodes), device)
    for count in (3, 0, 1, 2, 32, 33, 100, 101):
        assert_gives(session, {"x": A, "y": B, "count": count}, *swapped(count))


@pytest.mark.parametrize("count", [3, 100, 101])
def test_states_of_a_loop_trade_places_as_often_as_a_constant_says(device, count):
    session = open_session(swapping_loop({}, {"count": count}, True), device)
    assert_gives(session, {"x": A, "y": B}, *swapped(count))


@pytest.mark.parametrize(("declared", "lengths"), [("length", (3, 1, 2, 100, 101)), (101, (101,))])
def test_states_of_a_scan_trade_places(device, declared, lengths):
    nodes, results = trade_places(True)
    nodes.append(make_node("Add", ["a", "row"], ["sum"]))
    swap = body(nodes, {"a": A, "b": B, "row": A}, [*results, "sum"])
    scan = make_node("Scan", ["x", "y", "rows"], ["p", "q", "sums"], body=swap, num_scan_inputs=1)
    model = make_model([scan], {"x": A, "y": B})
    model.graph.input.append(value_info("rows", A, [declared, 3]))
    session = open_session(model, device)
    for length in lengths:
        rows = noise(length, 3)
        sums = rows + np.stack([swapped(i)[0] for i in range(length)])
        assert_gives(session, {"x": A, "y": B, "rows": rows}, *swapped(length), sums)


def collecting_loop(x, inputs, constants):
    """Row i of its output is x + i."""
    nodes = [
        GO_ON,
        make_node("CastLike", ["i", "x"], ["number"]),
        make_node("Add", ["x", "number"], ["row"]),
    ]
    loop = make_node("Loop", ["count", "go"], ["y"], body=body(nodes, ITERATION, ["on", "row"]))
    return make_model([loop], {"x": x} | inputs, constants)


def rows_from(x, count):
    return x + np.arange(count, dtype="f4")[:, None]


def test_a_loop_of_no_iterations_collects_rows_of_its_bodys_shape(device):
    x = A[:2]
    session = open_session(collecting_loop(x, {"count": ZERO, "go": YES}, {}), device)
    for count, go, rows in ((0, True, 0), (3, True, 3), (3, False, 0), (-1, True, 0)):
        assert_gives(session, {"x": x, "count": count, "go": go}, rows_from(x, rows))


@pytest.mark.parametrize(("count", "go"), [(0, True), (3, False)])
def test_a_loop_that_constants_give_no_iterations_has_that_shape_too(device, count, go):
    session = open_session(collecting_loop(A[:2], {}, {"count": count, "go": go}), device)
    assert_gives(session, {"x": A[:2]}, np.zeros((0, 2), "f4"))


@pytest.mark.parametrize("count", ["constant", "input", ""])
def test_a_body_stops_a_loop_that_has_no_condition_input(device, count):
    nodes = [make_node("Add", ["v", "one"], ["w"]), make_node("Less", ["w", "three"], ["more"])]
    start = np.array(0, "f4")
    until_three = body(nodes, ITERATION | {"v": start}, ["more", "w", "v"])
    loop = make_node("Loop", [count, "", "x"], ["y", "seen"], body=until_three)
    inputs = {"x": start} | ({"input": np.array(5)} if count == "input" else {})
    constants = {"one": np.float32(1), "three": np.float32(3), "constant": 5}
    session = open_session(make_model([loop], inputs, constants), device)
    assert_gives(session, inputs, np.float32(3), np.float32([0, 1, 2]))
    # The count still ends a loop whose body would go on.
    seen = np.arange(-7, -2 if count else 3, dtype="f4")
    assert_gives(session, inputs | {"x": start - 7}, seen[-1] + 1, seen)


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(0, 16, 1), (0, 1, 1), (0, 1000, 1), (-16, 2**31, 1), (2, 16, 1), (0, 16, 2), (15, 0, -1)],
)
def test_a_slice_of_an_open_length_is_reported_as_open(device, start, end, step):
    bounds = {"start": [start], "end": [end], "axis": [1], "step": [step]}
    model = make_model([make_node("Slice", ["x", *bounds], ["y"])], {}, bounds)
    model.graph.input.append(value_info("x", A, [1, "length"]))
    session = ocellus.InferenceSession(model.SerializeToString())
    batch, length = session.get_outputs()[0].shape
    assert batch == 1
    assert not isinstance(length, int)
    session = open_session(model, device)
    for x in (noise(1, 5), noise(1, 40), noise(1, 0)):
        assert_gives(session, {"x": x}, x[:, start:end:step])


def test_a_slice_of_a_fixed_length_is_reported_as_fixed_beside_an_open_batch():
    bounds = {"start": [0], "end": [16], "axis": [1]}
    model = make_model([make_node("Slice", ["x", *bounds], ["y"])], {}, bounds)
    model.graph.input.append(value_info("x", A, ["batch", 40]))
    batch, length = ocellus.InferenceSession(model.SerializeToString()).get_outputs()[0].shape
    assert not isinstance(batch, int)
    assert length == 16


def test_ten_ifs_in_a_row_compile_each_branch_once(device):
    nodes, constants = [], {}
    for k in range(10):
        constants |= {f"k{k}": np.float32(k + 2), f"at{k}": k}
        yes = body([make_node("Add", [f"x{k}", f"k{k}"], ["sum"])], {}, ["sum"])
        no = body([make_node("Sub", [f"k{k}", f"x{k}"], ["rest"])], {}, ["rest"])
        nodes += [
            make_node("Gather", ["choices", f"at{k}"], [f"choice{k}"]),
            make_node("If", [f"choice{k}"], [f"taken{k}"], then_branch=yes, else_branch=no),
            make_node("Add", [f"taken{k}", f"taken{k}"], [f"x{k + 1}"]),
        ]
    inputs = {"x0": A, "choices": np.zeros(10, bool)}
    session = open_session(make_model(nodes, inputs, constants), device)

    def run(choices):
        x = A
        for k, choice in enumerate(choices):
            x = 2 * (x + (k + 2) if choice else (k + 2) - x)
        assert_gives(session, {"x0": A, "choices": np.array(choices)}, x)

    run([True] * 10)
    run([False] * 10)
    # Twenty branches, what follows each If, and what comes before the first.
    programs = session.counters.programs_compiled
    assert programs <= 20 + 10 + 1
    for choices in itertools.islice(itertools.product([False, True], repeat=10), 0, None, 7):
        run(choices)
        assert session.counters.programs_compiled == programs


@pytest.mark.parametrize("first_rows", [0, 1, 2])
def test_a_loop_whose_state_grows_compiles_a_few_programs(device, first_rows):
    nodes = [
        GO_ON,
        make_node("CastLike", ["i", "row"], ["number"]),
        make_node("Add", ["row", "number"], ["next"]),
        make_node("Concat", ["v", "next"], ["w"], axis=0),
    ]
    inputs = {"count": ZERO, "x": noise(first_rows, 3), "row": A[None]}
    grow = body(nodes, ITERATION | {"v": A}, ["on", "w"])
    loop = make_node("Loop", ["count", "", "x"], ["grown"], body=grow)
    session = open_session(make_model([loop, make_node("Neg", ["grown"], ["y"])], inputs), device)
    programs = []
    for count in (5, 70, 2, 300):
        grown = np.concatenate([inputs["x"], rows_from(A, count)])
        assert_gives(session, inputs | {"count": count}, -grown)
        programs.append(session.counters.programs_compiled)
    # Before the loop and after it, and the body for a state of no rows, of one and of more.
    assert programs[0] <= 5
    assert programs[-1] == programs[0]


def test_what_a_loop_collects_is_not_downloaded_in_each_iteration(device):
    # The rows are so long that no launch takes several iterations.
    x = np.round(10 * noise(1 << 18))
    session = open_session(collecting_loop(x, {"count": ZERO}, {"go": YES}), device)
    downloads = []
    for count in (3, 4, 40):
        before = session.counters.downloads
        assert_gives(session, {"x": x, "count": count}, rows_from(x, count))
        downloads.append(session.counters.downloads - before)
    assert downloads[2] == downloads[1]


def test_a_count_that_follows_from_iteration_0_is_not_kept_for_later_ones(device):
    table = np.float32([[-2, 1], [-1, 0], [2, 2]])
    nodes = [
        make_node("Gather", ["table", "i"], ["pair"]),
        make_node("Greater", ["pair", "zero"], ["positive"]),
        make_node("Compress", ["pair", "positive"], ["kept"], axis=0),
        make_node("ReduceSum", ["kept"], ["sum"], keepdims=0),
        GO_ON,
    ]
    loop = make_node("Loop", ["count", ""], ["y"], body=body(nodes, ITERATION, ["on", "sum"]))
    constants = {"table": table, "zero": np.float32(0)}
    session = open_session(make_model([loop], {"count": ZERO}, constants), device)
    assert_gives(session, {"count": np.array(3)}, np.float32([1, 0, 4]))


def test_a_decoder_whose_cache_grows_needs_the_disk_for_no_later_token(device, tmp_path):
    """Optimum's merged decoders have this form."""
    prompt = body([make_node("Relu", ["x"], ["first"])], {}, ["first"])
    token = body([make_node("Concat", ["past", "x"], ["later"], axis=0)], {}, ["later"])
    choose = make_node("If", ["has_past"], ["present"], then_branch=token, else_branch=prompt)
    x, past = np.abs(noise(1, 8)), noise(0, 8)
    model = make_model([choose], {"has_past": YES, "x": x, "past": past}, outputs=["present"])
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "tokens"
    cache = tmp_path / "cache"
    session = ocellus.Session(model.SerializeToString(), device=device, cache_dir=cache)
    for count in range(1, 20):
        (past,) = session.run({"has_past": np.array(count > 1), "x": x, "past": past}).values()
        np.testing.assert_array_equal(past, x.repeat(count, 0))
        if count == 3:
            shutil.rmtree(cache, ignore_errors=True)
            cache.mkdir(0o700)
    # A plan that was looked for there would have been made and stored again.
    assert not list(cache.iterdir())
