"""--tile for a model from picture to picture, against ONNX Runtime's run on the whole picture."""

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node
from PIL import Image

import ocellus
from helpers import make_model, noise, value_info

SCALING = ("--mean", 0, "--std", 255, "--device", "host")
PHOTO = np.random.default_rng(0).integers(0, 256, (91, 140, 3), np.uint8)


def doubling(side=None, last=()):
    nodes = [
        make_node("Conv", ["x", "first"], ["sums"], pads=[2] * 4),
        make_node("Relu", ["sums"], ["features"]),
        make_node("Conv", ["features", "second"], ["phases"], pads=[1] * 4),
        make_node("DepthToSpace", ["phases"], ["y"], blocksize=2),
        *last,
    ]
    weights = {"first": noise(4, 3, 5, 5) / 9, "second": noise(12, 4, 3, 3, seed=1) / 6}
    model = make_model(nodes, {"x": noise(1)}, weights)
    model.graph.input[0].CopyFrom(value_info("x", noise(1), [1, 3, side or "h", side or "w"]))
    return model


def whole_run(model, planes):
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    return peer.run(None, {peer.get_inputs()[0].name: planes.astype("f4")})[0]


def test_a_photo_and_an_array_give_what_the_whole_run_gives(tools):
    Image.fromarray(PHOTO).save("photo.png")
    planes = (PHOTO.transpose(2, 0, 1)[None] / 255).astype("f4")
    expected = whole_run(doubling(), planes)
    for model, flags in ((doubling(), ("--tile", 40)), (doubling(32), ("--tile",))):
        found = tools.run(tools.save(model), ["photo.png"], *flags, *SCALING)[0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
        found = tools.run(tools.save(model), [planes], *flags, "--device", "host")[0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    model = ocellus.Model.load(tools.save(doubling(32))).with_preprocessing(mean=0, std=255)
    result = ocellus.Predictor(model, tile=True, device="host")(PHOTO)
    np.testing.assert_allclose(result.outputs["y"], expected, atol=1e-4)


def test_a_photo_is_neither_shrunk_nor_blended_in_silence(tools):
    Image.fromarray(PHOTO).save("photo.png")
    said = tools.run_model(tools.save(doubling(32)), "-i", "photo.png", *SCALING).stderr
    assert all(word in said for word in ("140x91", "32x32", "--tile"))
    assert tools.run_model("model.onnx", "-i", "photo.png", "--tile", *SCALING).stderr == ""
    last = [
        make_node("GlobalAveragePool", ["y"], ["mean"], name="squeeze"),
        make_node("Mul", ["y", "mean"], ["z"]),
    ]
    model = tools.save(doubling(32, last))
    said = tools.run_model(model, "-i", "photo.png", "--tile", *SCALING).stderr
    assert "blended" in said
    assert "'squeeze'" in said


def test_a_trained_network_of_a_fixed_size_enlarges_a_whole_photo(tools, shared):
    path = shared / "onnx/super_resolution_x3.onnx"
    photo = Image.open(shared / "images/cat.png").convert("L").crop((0, 0, 301, 243))
    photo.save("photo.png")
    found = tools.run(path, ["photo.png"], "--tile", *SCALING)[0]
    # The same layers for the photo's size, with the pixel shuffle in NumPy.
    model = onnx.load(path)
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Relu")]
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    planes = (np.array(photo)[None, None] / 255).astype("f4")
    phases = whole_run(make_model(layers, {layers[0].input[0]: planes}, weights), planes)
    expected = phases.reshape(3, 3, 243, 301).transpose(2, 0, 3, 1).reshape(1, 1, 729, 903)
    np.testing.assert_allclose(found, expected, atol=1e-3)
