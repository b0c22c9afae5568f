"""Float layers whose weights alone are quantised, to 8 or 4 bits."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node, make_tensor

from helpers import in_pairs, make_model, noise
from onnx_helpers import MICROSOFT, check, check_node, integers
from tflite_helpers import const, single_operator

DEPTH, CHANNELS = 256, 70
SCHEDULES = pytest.mark.parametrize("schedule", ["cpu", "gpu", "mobile"])


def with_nibbles(nodes, inputs, constants, nibbles, kind):
    model = make_model(nodes, inputs, constants, opset=21)
    model.ir_version = 10
    for name, values in nibbles.items():
        packed = in_pairs(values).tobytes()
        model.graph.initializer.append(make_tensor(name, kind, values.shape, packed, raw=True))
    return model


def bits_for_a_weight(tools):
    return 8 * tools.last["constant_bytes"] / (DEPTH * CHANNELS)


@SCHEDULES
@pytest.mark.parametrize(("kind", "low"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
def test_onnx_weights_of_4_bits_stay_packed(tools, schedule, kind, low):
    inputs, blocks = {"x": noise(5, DEPTH)}, (DEPTH // 64, CHANNELS)
    nodes = [
        make_node("DequantizeLinear", ["w", "scale", "zero"], ["f"], axis=0, block_size=64),
        make_node("MatMul", ["x", "f"], ["y"]),
    ]
    nibbles = {
        "w": integers(low, low + 16, DEPTH, CHANNELS),
        "zero": integers(low, low + 16, *blocks),
    }
    model = with_nibbles(nodes, inputs, {"scale": noise(*blocks) / 50}, nibbles, kind)
    check(tools, model, inputs, "--schedule", schedule)
    assert bits_for_a_weight(tools) < 9


@SCHEDULES
def test_matmulnbits_stays_packed(tools, schedule):
    blocks = DEPTH // 64
    steps = integers(0, 256, CHANNELS, blocks, 32, dtype=np.uint8)
    operands = [noise(5, DEPTH), steps, noise(CHANNELS, blocks) / 50]
    attributes = {"K": DEPTH, "N": CHANNELS, "block_size": 64, "domain": MICROSOFT}
    check_node(tools, "MatMulNBits", operands, "--schedule", schedule, **attributes)
    assert bits_for_a_weight(tools) < 9


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("kind", "low"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
def test_a_table_of_4_bits_is_gathered(tools, kind, low, gathered, blocked, has_zeros):
    inputs, blocks = {"rows": integers(-35, 35, 2, 3)}, [35, 35]
    blocks[blocked] = 3
    nibbles = {"table": integers(low, low + 16, 35, 35), "zero": integers(low, low + 16, *blocks)}
    names = ["table", "rows", "scale", *["zero"] * has_zeros]
    axes = {"gather_axis": gathered, "quantize_axis": blocked}
    node = make_node("GatherBlockQuantized", names, ["y"], domain=MICROSOFT, block_size=16, **axes)
    model = with_nibbles([node], inputs, {"scale": noise(*blocks)}, nibbles, kind)
    check(tools, model, inputs, "--device", "host")


def test_an_operator_that_could_tell_bytes_from_4_bits_refuses_them(tools):
    nodes = [make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)]
    model = with_nibbles(nodes, {}, {}, {"w": integers(-8, 8, 3)}, TensorProto.INT4)
    assert "'w' has 4 bits" in tools.refusal(tools.save(model))


@SCHEDULES
@pytest.mark.parametrize("bits", [4, 8])
def test_tflite_dynamic_range_weights_stay_packed(tools, schedule, bits):
    x, limit = noise(3, DEPTH), 1 << (bits - 1)
    steps = integers(1 - limit, limit, CHANNELS, DEPTH, dtype=np.int8)
    scale = np.abs(noise(CHANNELS)) / limit / 8
    expected = x @ (steps * scale[:, None]).T
    weights = const(steps, scale=tuple(scale), has_nibbles=bits == 4)
    contents, _ = single_operator(
        "FULLY_CONNECTED", [x, weights, None], [expected], "FullyConnected"
    )
    (tools.folder / "model.tflite").write_bytes(contents)
    (ours,) = tools.run("model.tflite", [x], "--schedule", schedule)
    np.testing.assert_allclose(ours, expected, atol=1e-5)
    assert bits_for_a_weight(tools) < 2 * bits
