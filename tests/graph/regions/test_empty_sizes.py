"""Sizes that data decides, and that are 0 or 1 in some runs, against NumPy."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.helper import make_node as node

import ocellus
from helpers import make_model

X = np.arange(1, 25, dtype="f4").reshape(6, 4)
CONSTANTS = {
    "zero": [0],
    "one": [1],
    "open": [-1],
    "two": [2],
    "halves": [2, 2],
    "w": X[:4],
    "row": X[:1],
    "blank": np.zeros_like(X),
}
# `rows` are the rows of x that `mask` picks, and `at` their positions.
PICK = [
    node("NonZero", ["mask"], ["found"]),
    node("Squeeze", ["found", "zero"], ["at"]),
    node("Gather", ["x", "at"], ["rows"]),
    node("Shape", ["rows"], ["shape"]),
    node("Shape", ["at"], ["count"]),
]


def scattered(rows):
    return np.concatenate([rows, np.zeros((6 - len(rows), 4), "f4")])


FOR_ANY_COUNT = {
    "product": ([node("MatMul", ["rows", "w"], ["y"])], lambda rows: rows @ X[:4]),
    "shape": ([node("Add", ["shape", "count"], ["y"])], lambda rows: np.add(rows.shape, len(rows))),
    "concat": (
        [node("Concat", ["rows", "row", "rows"], ["y"], axis=0)],
        lambda rows: np.concatenate([rows, X[:1], rows]),
    ),
    "slice": ([node("Slice", ["rows", "one", "two"], ["y"])], lambda rows: rows[1:2]),
    "first": ([node("Slice", ["rows", "zero", "one"], ["y"])], lambda rows: rows[:1]),
    "split": (
        [node("Split", ["rows", "halves"], ["a", "b"], axis=1), node("Sub", ["b", "a"], ["y"])],
        lambda rows: rows[:, 2:] - rows[:, :2],
    ),
    "reshape": (
        [node("Concat", ["count", "halves"], ["s"], axis=0), node("Reshape", ["rows", "s"], ["y"])],
        lambda rows: rows.reshape(len(rows), 2, 2),
    ),
    "scatter": (
        [node("Transpose", ["found"], ["i"]), node("ScatterND", ["blank", "i", "rows"], ["y"])],
        scattered,
    ),
    "second count": (
        [
            node("Cast", ["rows"], ["b"], to=9),
            node("Not", ["b"], ["n"]),
            node("NonZero", ["n"], ["y"]),
        ],
        lambda rows: np.zeros((2, 0), "i8"),
    ),
    "at least one element": (
        [
            node("Flatten", ["rows"], ["flat"], axis=2),
            node("Shape", ["flat"], ["size"], end=1),
            node("Max", ["size", "one"], ["n"]),
            node("ConstantOfShape", ["n"], ["y"]),
        ],
        lambda rows: np.zeros(max(rows.size, 1), "f4"),
    ),
    "at least one": (
        [
            node("Max", ["count", "one"], ["n"]),
            node("ConstantOfShape", ["n"], ["y"], value=numpy_helper.from_array(np.float32([7]))),
        ],
        lambda rows: np.full(max(len(rows), 1), 7, "f4"),
    ),
}

BY_EMPTINESS = {
    "sum": ([node("ReduceSum", ["rows", "zero"], ["y"])], lambda rows: rows.sum(0, keepdims=True)),
    "square": (
        [
            node("Gemm", ["rows", "rows"], ["square"], transB=1),
            node("Concat", ["count", "open"], ["s"], axis=0),
            node("Reshape", ["square", "s"], ["y"]),
        ],
        lambda rows: rows @ rows.T if len(rows) else np.zeros((0, 1), "f4"),
    ),
    "outer": ([node("Gemm", ["rows", "rows"], ["y"], transA=1)], lambda rows: rows.T @ rows),
    "pad": (
        [node("Pad", ["rows", "halves", "", "zero"], ["y"])],
        lambda rows: np.pad(rows, [(2, 2), (0, 0)]),
    ),
}


def open_session(nodes, device):
    model = make_model(PICK + nodes, {"x": X, "mask": np.ones(6, bool)}, CONSTANTS, ["y"])
    return ocellus.Session(model.SerializeToString(), device=device, cache_dir="")


def first_rows(count):
    return {"x": X, "mask": np.arange(6) < count}


def programs_after_each(case, device, counts):
    nodes, expected = case
    session = open_session(nodes, device)
    programs = []
    for count in counts:
        result = session.run(first_rows(count))["y"]
        np.testing.assert_array_equal(result, expected(X[:count]), strict=True)
        programs.append(session.counters.programs_compiled)
    return programs


@pytest.mark.parametrize("counts", [(3, 0, 1, 6), (0, 1, 5, 0)])
@pytest.mark.parametrize("name", FOR_ANY_COUNT)
def test_one_plan_serves_no_rows_one_and_several(device, name, counts):
    programs = programs_after_each(FOR_ANY_COUNT[name], device, counts)
    assert programs[0] == programs[-1]


@pytest.mark.parametrize("counts", [(3, 0, 1, 6, 0), (0, 1, 5, 0, 2)])
@pytest.mark.parametrize("name", BY_EMPTINESS)
def test_what_is_computed_from_no_rows_takes_one_more_plan(device, name, counts):
    programs = programs_after_each(BY_EMPTINESS[name], device, counts)
    assert programs[1] == programs[-1]


def test_an_index_into_no_rows_is_an_error(device):
    session = open_session([node("Gather", ["rows", "zero"], ["y"])], device)
    np.testing.assert_array_equal(session.run(first_rows(2))["y"], X[:1])
    with pytest.raises(ocellus.Error, match="out of range"):
        session.run(first_rows(0))


def test_a_divisor_of_no_rows_is_no_error(device):
    nodes = [
        node("Cast", ["rows"], ["whole"], to=7),
        node("Unsqueeze", ["at", "one"], ["column"]),
        node("Div", ["whole", "column"], ["y"]),
    ]
    session = open_session(nodes, device)
    assert session.run({"x": X, "mask": np.arange(6) == 2})["y"].tolist() == [[4, 5, 5, 6]]
    assert session.run(first_rows(0))["y"].shape == (0, 4)
    with pytest.raises(ocellus.Error, match="divided by zero"):
        session.run(first_rows(1))


def test_rows_cannot_be_reshaped_to_none(device):
    nodes = [
        node("Concat", ["count", "halves"], ["s"], axis=0),
        node("Reshape", ["row", "s"], ["y"], allowzero=1),
    ]
    session = open_session(nodes, device)
    np.testing.assert_array_equal(session.run(first_rows(1))["y"], X[:1].reshape(1, 2, 2))
    with pytest.raises(ocellus.Error, match=r"cannot reshape \[1, 4\] to \[0, 2, 2\]"):
        session.run(first_rows(0))
