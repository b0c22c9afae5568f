"""A model behaves inside a pipeline as it does alone, and an inner tensor as an output does."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ocellus
from helpers import call, identity, make_model, noise
from tflite_helpers import LiteRt

REFERENCE = ("--device", "reference")


def describe(path, kind, shape, name="pipeline.json"):
    """A description that hands its input to one model."""
    node = {"op": "Model", "name": "net", "inputs": ["in"], "outputs": ["out"]}
    description = {
        "inputs": [{"name": "in", "type": kind, "shape": shape}],
        "nodes": [node | {"attributes": {"path": str(path)}}],
        "outputs": ["out"],
    }
    Path(name).write_text(json.dumps(description))
    return name


def run(model, x):
    return next(
        iter(ocellus.Session(model, device="reference").run({model.inputs[0].name: x}).values())
    )


def test_a_model_node_refuses_an_input_of_another_type(tools, shared):
    path = shared / "tflite/vww_96_int8.tflite"
    name = ocellus.Model.load(path).inputs[0].name
    message = tools.refusal(describe(path, "u8", [1, 96, 96, 3]), "--info")
    assert f"input '{name}' takes i8 [?, 96, 96, 3], but was given u8" in message


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("f16", [1, 3, 4]), ("f32", [1, 4, 3]), ("f32", [5, 3, 5]), ("f32", [1, 12])],
)
def test_a_model_node_refuses_what_its_file_would(tools, kind, shape):
    pipeline = describe(tools.save(identity(noise(1, 3, 4))), kind, shape)
    assert "input 'x' takes f32 [1, 3, 4]" in tools.refusal(pipeline, "--info")


def test_a_model_node_checks_open_sizes_in_each_run(tools, device):
    pipeline = describe(tools.save(identity(noise(1, 4))), "f32", ["n", "length"])
    call("convert-model", pipeline, "-o", "m.ocel")
    session = ocellus.Session("m.ocel", device=device, cache_dir="")
    np.testing.assert_array_equal(session.run({"in": noise(3, 4)})["out"], noise(3, 4))
    with pytest.raises(ocellus.Error, match=r"input 'x' takes f32 \[1, 4\]"):
        session.run({"in": noise(3, 5)})


def test_the_source_of_a_converted_model_inside_a_description_can_change(tools):
    call("convert-model", tools.save(identity(noise(1, 3, 2, 2))), "--batch", "-o", "m.ocel")
    model = ocellus.Model.load(describe("m.ocel", "u8", ["n", "h", "w", 3])).with_source("grey")
    np.testing.assert_allclose(
        run(model, np.full((2, 4, 4, 1), 7, "u1")), np.full((2, 3, 2, 2), 7), 1e-6
    )


@pytest.mark.parametrize("name", ["vww_96_int8", "mobilenet_v1_025_128_uint8"])
def test_inner_tensors_of_a_tflite_file_keep_their_scales(tools, shared, name):
    path = shared / f"tflite/{name}.tflite"
    litert = LiteRt(path.read_bytes()).interpreter
    written = {tensor for step in litert._get_ops_details() for tensor in step["outputs"]}
    tensors = [each for each in litert.get_tensor_details() if each["index"] in written]
    names, expected = [t["name"] for t in tensors], [t["quantization"] for t in tensors]
    model = ocellus.Model.load(path)
    image = model.inputs[0]
    kind = "i8" if image.dtype == np.int8 else "u8"
    inlined = ocellus.Model.load(describe(path, kind, [1, *image.shape[1:]]))
    for exposed in (model.with_outputs(names), inlined.with_outputs([f"net/{n}" for n in names])):
        assert [(*each.scale, *each.zero_point) for each in exposed.outputs] == expected
    assert (*inlined.outputs[0].scale, *inlined.outputs[0].zero_point) == expected[-1]
    listed = tools.report(path, "--tensor", names[3], "--info")["outputs"][-1]
    assert (np.float32(*listed["scale"]), *listed["zero_point"]) == expected[3]


def test_inner_tensors_of_an_onnx_file_keep_their_scales(tools):
    nodes = [
        make_node("QuantizeLinear", ["x", "scale", "zero"], ["steps"]),
        make_node("Transpose", ["steps"], ["turned"]),
        make_node(
            "QLinearMatMul",
            ["turned", "scale", "zero", "steps", "scale", "zero", "wide", "low"],
            ["product"],
        ),
        make_node("ArgMax", ["product"], ["best"]),
    ]
    constants = {
        "scale": np.float32(0.25),
        "zero": np.uint8(7),
        "wide": np.float32(2),
        "low": np.uint8(3),
    }
    model = ocellus.Model.load(tools.save(make_model(nodes, {"x": noise(2, 3)}, constants)))
    outputs = model.with_outputs(["steps", "turned", "product", "best"]).outputs
    expected = [(0.25, 7), (0.25, 7), (2, 3), ()]
    assert [(*each.scale, *each.zero_point) for each in outputs] == expected


def embedder():
    nodes = [
        make_node("GlobalAveragePool", ["x"], ["pooled"]),
        make_node("Flatten", ["pooled"], ["embedding"]),
        make_node("Softmax", ["embedding"], ["y"]),
    ]
    return make_model(nodes, {"x": noise(1, 3, 4, 4)})


def test_an_inner_tensor_has_a_row_for_each_frame_in_either_order(tools):
    model = ocellus.Model.load(tools.save(embedder()))
    colours = np.arange(9, dtype="u1").reshape(3, 3)
    frames = colours.reshape(3, 1, 1, 3) * np.ones((1, 4, 4, 1), "u1")
    batched = model.with_preprocessing(batch=True)
    for each in (
        model.with_outputs(["embedding"]).with_preprocessing(batch=True),
        batched.with_outputs(["embedding"]),
        batched.with_outputs(["embedding"]).with_outputs(["y"]).with_outputs(["embedding"]),
    ):
        assert each.outputs[0].shape == [None, 3]
        np.testing.assert_array_equal(run(each, frames), colours.astype("f4"), strict=True)


def test_an_inner_tensor_of_nested_model_nodes_has_a_row_for_each_sample(tools):
    inner = describe(tools.save(embedder()), "f32", [1, 3, 4, 4], "inner.json")
    x = noise(5, 3, 4, 4)
    flags = ("--tensor", "net/net/embedding", *REFERENCE)
    _, embedding = tools.run(describe(inner, "f32", ["n", 3, 4, 4]), [x], *flags)
    np.testing.assert_allclose(embedding, x.mean((2, 3)), atol=1e-6, strict=True)


def test_a_picture_for_a_description_is_quantised_as_for_its_model(tools, shared):
    path, photo = shared / "tflite/vww_96_int8.tflite", shared / "images/astronaut.png"
    flags = ("--std", 255, *REFERENCE)
    (inlined,) = tools.run(describe(path, "i8", [1, 96, 96, 3]), [photo], *flags)
    litert = LiteRt(path.read_bytes())
    levels = np.array(Image.open(photo).convert("RGB").resize((96, 96), Image.BILINEAR))
    (expected,) = litert.run([(levels[None] - 128.0).astype("i1")])
    assert inlined.argmax() == expected.argmax() == 1
    assert np.abs(inlined.astype(int) - expected).max() <= 8


def test_a_description_may_not_normalise_levels_by_figures_for_0_to_1(tools):
    crop = {
        "op": "CropResize",
        "inputs": ["frame", "box"],
        "outputs": ["crop"],
        "attributes": {"size": [2, 2]},
    }
    normalise = {
        "op": "Normalize",
        "inputs": ["crop", "half", "half"],
        "outputs": ["y"],
        "attributes": {"layout": "nhwc"},
    }
    description = {
        "inputs": [{"name": "frame", "type": "u8", "shape": [1, 4, 4, 3]}],
        "constants": [
            {"name": "box", "type": "f32", "shape": [1, 4], "values": [0, 0, 1, 1]},
            {"name": "half", "type": "f32", "shape": [3], "values": [0.5] * 3},
        ],
        "nodes": [normalise, crop],
        "outputs": ["y"],
    }
    Path("m.json").write_text(json.dumps(description))
    assert "'crop' has levels of 0..255" in tools.refusal("m.json", "--info")
    description["inputs"][0]["type"] = "f32"
    Path("m.json").write_text(json.dumps(description))
    (y,) = tools.run("m.json", [np.ones((1, 4, 4, 3), "f4")], *REFERENCE)
    np.testing.assert_array_equal(y, np.ones((1, 2, 2, 3)))
