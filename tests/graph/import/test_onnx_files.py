"""Less usual things in ONNX files, which ONNX Runtime runs."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise, value_info
from onnx_helpers import check, check_node, integers

X = noise(3, 7)
REFERENCE = ("--device", "reference")


def with_weights():
    return make_model([make_node("Add", ["x", "w"], ["y"])], {"x": X}, {"w": noise(3, 7, seed=1)})


def test_a_model_and_its_weights_may_be_links_into_one_folder(tools):
    for folder in ("blobs", "snapshot", "elsewhere"):
        Path(folder).mkdir()
    onnx.save(
        with_weights(),
        "snapshot/model.onnx",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    for name, blob in (("model.onnx", "1f"), ("weights", "2e")):
        Path("snapshot", name).rename(f"blobs/{blob}")
        Path("snapshot", name).symlink_to(f"../blobs/{blob}")
    np.testing.assert_array_equal(
        tools.run("snapshot/model.onnx", [X], *REFERENCE)[0], X + noise(3, 7, seed=1)
    )
    Path("blobs/2e").rename("elsewhere/2e")
    Path("blobs/2e").symlink_to("../elsewhere/2e")
    assert "outside the model's folder" in tools.refusal("snapshot/model.onnx", "--info")


@pytest.mark.parametrize(("split", "keepdims"), [(None, 0), (None, 1), (3, 1), ([2, 0, 5], 1)])
def test_parts_of_a_split_sequence_are_taken(tools, split, keepdims):
    nodes = [
        make_node(
            "SplitToSequence",
            ["x", "split"][: 1 + bool(split)],
            ["parts"],
            axis=1,
            keepdims=keepdims,
        ),
        make_node("SequenceAt", ["parts", "first"], ["a"]),
        make_node("SequenceAt", ["parts", "last"], ["b"]),
    ]
    constants = {"first": 0, "last": -1, "split": split or 1}
    check(tools, make_model(nodes, {"x": X}, constants, ["a", "b"]), {"x": X}, *REFERENCE)


@pytest.mark.parametrize("indices", [[2, 20], [[0, 2], [2, 6]]])
def test_a_sparse_initialiser_is_filled_in(tools, indices):
    model = make_model([make_node("Add", ["x", "w"], ["y"])], {"x": X})
    parts = (
        numpy_helper.from_array(np.float32([5, 6]), "w"),
        numpy_helper.from_array(np.array(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, X.shape))
    check(tools, model, {"x": X}, *REFERENCE)


def test_an_initialiser_can_be_given_another_value(tools):
    model = with_weights()
    model.graph.input.append(value_info("w", X))
    path = tools.save(model)
    session = ocellus.InferenceSession(path, device="reference")
    assert [each.name for each in session.get_inputs()] == ["x"]
    np.testing.assert_array_equal(session.run(None, {"x": X, "w": X})[0], 2 * X)
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], X + noise(3, 7, seed=1))
    np.save("w.npy", X)
    np.testing.assert_array_equal(tools.run(path, [X], "-i", "w=w.npy", *REFERENCE)[0], 2 * X)
    with pytest.raises(ocellus.Error, match="with_inputs"):
        ocellus.Session(path, device="reference").run({"x": X, "w": X})


def test_a_reduction_may_name_an_axis_twice(tools):
    check_node(tools, "ReduceSum", [X, np.array([1, -1])], *REFERENCE)


@pytest.mark.parametrize("reduction", ["add", "mul"])
@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_a_scatter_combines_bools(tools, reduction, schedule):
    operands = [X > 0, integers(0, 3, 4, 1), noise(4, 7, seed=2) > 0]
    check_node(tools, "ScatterND", operands, "--schedule", schedule, reduction=reduction)


@pytest.mark.parametrize("producer", ["pytorch", "onnx.quantize"])
def test_aligned_corners_are_the_same_whoever_wrote_the_file(tools, producer):
    x = np.arange(5, dtype=np.float32)[None, None, None]
    node = make_node(
        "Resize",
        ["x", "", "scales"],
        ["y"],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    model = make_model([node], {"x": x}, {"scales": np.float32([1, 1, 1, 1.5])}, opset=13)
    model.producer_name = producer
    check(tools, model, {"x": x}, *REFERENCE)
    assert np.load("out/output_0.npy").max() == 4


@pytest.mark.parametrize("seed", range(12))
def test_a_transposed_convolution_spreads_infinity_only_where_it_has_taps(tools, device, seed):
    kernel, strides, dilations = np.random.default_rng(seed).integers(1, 5, (3, 2)).tolist()
    x = noise(1, 2, 5, 4)
    x[0, 0, 2, 1] = np.inf
    attributes = {
        "strides": strides,
        "dilations": dilations if seed % 2 else [1, 1],
        "pads": [1, 0, 0, 1],
    }
    check_node(tools, "ConvTranspose", [x, noise(2, 3, *kernel)], "--device", device, **attributes)
