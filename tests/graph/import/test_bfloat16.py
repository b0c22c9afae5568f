"""bfloat16, which a graph holds as f32."""

import numpy as np
from onnx import TensorProto, helper
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise
from onnx_helpers import onnx_runtime

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def run(model, device, feed):
    session = ocellus.Session(model.SerializeToString(), device=device, cache_dir="")
    return list(session.run(feed).values())


def test_a_cast_rounds_every_tie_and_its_neighbours_as_onnx_runtime_does(device):
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    x = (upper | np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])).view("f4")
    nodes = [
        make_node("Cast", ["x"], ["narrow"], to=TensorProto.BFLOAT16),
        make_node("Cast", ["narrow"], ["y"], to=TensorProto.FLOAT),
    ]
    model = make_model(nodes, {"x": x})
    (ours,), (theirs,) = (
        run(model, device, {"x": x}),
        onnx_runtime(model.SerializeToString(), {"x": x}),
    )
    np.testing.assert_array_equal(ours, theirs, strict=True)
    np.testing.assert_array_equal(np.signbit(ours[~np.isnan(x)]), np.signbit(x[~np.isnan(x)]))


def test_weights_are_widened_and_an_output_is_rounded(device):
    x, weights = noise(3, 4), noise(4, seed=1).astype(BFLOAT16)
    nodes = [
        make_node("CastLike", ["x", "w"], ["narrow"]),
        make_node("Mul", ["narrow", "w"], ["y"]),
    ]
    model = make_model(nodes, {"x": x}, {"w": weights})
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.BFLOAT16
    expected = (x.astype(BFLOAT16) * weights).astype("f4")
    np.testing.assert_array_equal(run(model, device, {"x": x})[0], expected, strict=True)
