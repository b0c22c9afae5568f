"""What Python takes as an input: lists, and arrays with any strides."""

import itertools

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import identity, make_model, noise

ROW = np.uint8([1, 2])


def through_session(model, value):
    return ocellus.Session(model, device="reference").run({"x": value})["y"]


def through_inference_session(model, value):
    return ocellus.InferenceSession(model, device="reference").run(None, {"x": value})[0]


def through_quantise(model, value):
    return ocellus.quantise(ocellus.Model.from_bytes(model), [{"x": value}], device="reference")


def copying(dtype):
    return identity(np.zeros((2, 2), dtype)).SerializeToString()


def holding_itself():
    rows = []
    rows.append(rows)
    return rows


@pytest.mark.parametrize("route", [through_session, through_inference_session, through_quantise])
@pytest.mark.parametrize(
    ("dtype", "value", "words"),
    [
        ("u1", [np.float32([300, 1]), np.float32([2, 3])], "u8, but was given a list of f32"),
        ("u1", (ROW, np.int64([2, 3])), "u8, but was given a list of i64"),
        ("u1", [[1, 2], [300, 4]], "cannot hold 300"),
        ("u1", [[1, 2], [np.int64(300), 4]], "cannot hold 300"),
        ("u1", [[1, 2], [np.array(300), 4]], "cannot hold 300"),
        ("u8", [[1, 2], [-1, 4]], "cannot hold -1"),
        ("i8", [[1, 2], [2**63, 4]], f"cannot hold {2**63}"),
        ("i4", [[1, 2], [0.5, 4]], "cannot hold 0.5"),
        ("i4", [[1, 2], [np.nan, 4]], "cannot hold nan"),
        ("?", [[0, 1], [2, 1]], "cannot hold 2"),
        ("f2", [[1, 2], [70000, 4]], "cannot hold 70000"),
        ("f4", [[1, 2], [1e39, 4]], r"cannot hold 1e\+39"),
        ("f4", [[1, 2], [10**400, 4]], "cannot hold 1000"),
        ("f4", [[1, 2], [None, 4]], "holds a NoneType"),
        ("f4", [[1, 2], ["3", 4]], "holds a str"),
        ("f4", [[1, 2], [3j, 4]], "holds a complex"),
        ("f4", [[1, 2], [3]], "rows differ"),
        ("u1", [ROW, ROW[:1]], "rows differ"),
        ("f4", holding_itself(), "nested too deeply"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(route, dtype, value, words):
    with pytest.raises(ocellus.Error, match=f"input 'x' .*{words}") as caught:
        route(copying(dtype), value)
    assert caught.value.code == "invalid_input"


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("u1", [ROW, ROW]),
        ("u1", [[0, 255.0], [True, np.int64(7)]]),
        ("u8", [[2**64 - 1, 0], [2**53 + 1, 1.0]]),
        ("i8", [range(2), (-(2**63), 2**63 - 1)]),
        ("?", [[0, 1], [True, 1.0]]),
        ("f4", [[0.1, np.inf], [np.nan, 2**70]]),
    ],
)
def test_a_list_that_fits_keeps_its_values(dtype, value):
    expected = np.array([[np.dtype(dtype).type(x) for x in row] for row in value])
    np.testing.assert_array_equal(through_session(copying(dtype), value), expected, strict=True)


def test_a_name_that_is_no_string_is_refused():
    with pytest.raises(ocellus.Error, match=r"with the keys \['x'\]"):
        ocellus.Session(copying("u1"), device="reference").run({0: [ROW, ROW]})


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_a_picture_in_any_order_of_axes_is_read_as_numpy_reads_it(dtype, device):
    model = make_model([make_node("Identity", ["x"], ["y"])], {"x": np.zeros((1, 1, 1), dtype)})
    for number, axis in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
        axis.dim_param = f"axis{number}"
    session = ocellus.Session(model.SerializeToString(), device=device)
    whole = (abs(noise(131, 150, 4)) * 50).astype(dtype)
    pictures = [whole, whole[..., :3], whole[..., :3].copy(), whole[::2, 1::3]]
    for picture, order in itertools.product(pictures, itertools.permutations(range(3))):
        for flipped in ((), (0,), (2,), (0, 1, 2)):
            view = np.flip(picture.transpose(order), flipped)
            np.testing.assert_array_equal(session.run({"x": view})["y"], view, strict=True)


def test_a_reversed_view_is_not_copied_in_python():
    from ocellus._session import to_arrays

    frame = np.zeros((4, 4, 3), np.uint8)
    ((_, _, handed),) = to_arrays({"x": frame[..., ::-1]}, {"x": frame.dtype})
    assert np.shares_memory(handed, frame)
