"""TFLite's operators at the ends of axes, on empty tensors and on NaN."""

import numpy as np
import pytest

import ocellus
from tflite_helpers import LiteRt, const, single_operator

FLOAT = np.zeros(1, np.float32)
SIX = np.arange(6, dtype=np.float32)


def ours_and_file(tools, name, inputs, options=None, output=FLOAT, **fields):
    contents, fed = single_operator(name, inputs, [output], options, **fields)
    (tools.folder / "model.tflite").write_bytes(contents)
    return tools.run("model.tflite", fed, "--device", "reference")[0], contents, fed


def check(tools, *operator, **fields):
    ours, contents, fed = ours_and_file(tools, *operator, **fields)
    np.testing.assert_array_equal(ours, LiteRt(contents).run(fed)[0], strict=True)


@pytest.mark.parametrize(
    ("begin", "end", "step", "fields"),
    [
        (-3, 3, 1, {"offset": True}),
        (-5, 4, 2, {"offset": True}),
        (-1, -3, -1, {"offset": True}),
        (4, 2, 1, {"offset": True, "beginMask": 1}),
        (-9, 2, 1, {"offset": True}),
        (-1, 2**31 - 1, -1, {}),
        (-9, 0, -1, {"endMask": 1}),
    ],
)
def test_a_strided_slice_ends_where_litert_does(tools, begin, end, step, fields):
    inputs = [SIX, const([begin]), const([end]), const([step])]
    check(tools, "STRIDED_SLICE", inputs, "StridedSlice", **fields)


@pytest.mark.parametrize(("end", "step", "expected"), [(-3, -1, [2, 1, 0]), (9, 1, [2, 3, 4, 5])])
def test_an_offset_stops_at_the_end_of_its_axis(tools, end, step, expected):
    inputs = [SIX, const([2]), const([end]), const([step])]
    ours, *_ = ours_and_file(tools, "STRIDED_SLICE", inputs, "StridedSlice", offset=True)
    assert ours.tolist() == expected


@pytest.mark.parametrize("shape", [[0, -1], [-1, 0], [0, 4, -1], [-1, 8]])
def test_no_boxes_can_be_reshaped(tools, shape):
    check(tools, "RESHAPE", [np.zeros((0, 2, 4), np.float32), const(shape)])


def test_an_empty_batch_can_be_padded_by_a_mirror(tools):
    inputs = [np.zeros((0, 4), np.float32), const([[0, 0], [1, 2]])]
    check(tools, "MIRROR_PAD", inputs, "MirrorPad", mode=1)


@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN"])
def test_an_extreme_passes_over_a_leading_nan(tools, name):
    x = np.float32([[np.nan, 1, 3, 2], [np.nan] * 4])
    check(tools, name, [x, const([1])], "Reducer")


@pytest.mark.parametrize("index", [-1, 6])
@pytest.mark.parametrize("name", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"])
def test_an_index_that_litert_refuses_is_an_error(name, index):
    inputs = [SIX.reshape(6, 1), np.array([index], np.int32)]
    contents, fed = single_operator(name, inputs[:: -1 if "LOOKUP" in name else 1], [FLOAT])
    with pytest.raises(RuntimeError):
        LiteRt(contents).run(fed)
    session = ocellus.Session(contents, device="reference")
    with pytest.raises(ocellus.Error, match="out of range: it must be from 0 to 5"):
        session.run({each.name: x for each, x in zip(session.model.inputs, fed, strict=True)})
