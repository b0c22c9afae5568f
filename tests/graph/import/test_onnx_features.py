"""What ONNX's cases leave out, against ONNX Runtime: larger sizes, subgraphs, its operators."""

import numpy as np
import pytest
from onnx import helper
from onnx.helper import make_node
from onnxruntime import quantization

from helpers import make_model, noise, subgraph, value_info
from onnx_helpers import MICROSOFT, check, check_node, integers, onnx_runtime


def boxes(count):
    corners = np.abs(noise(2, count, 2)) * 3
    return np.concatenate([corners, corners + 0.5 + np.abs(noise(2, count, 2, seed=1))], axis=2)


def recurrent(gates, states):
    lengths = np.array([9, 4, 1], np.int32)
    parameters = [noise(2, gates * 19, 5), noise(2, gates * 19, 19) / 4, noise(2, 2 * gates * 19)]
    return [noise(9, 3, 5), *parameters, lengths, *[noise(2, 3, 19, seed=i) for i in range(states)]]


BOTH_WAYS = {"direction": "bidirectional", "hidden_size": 19}
LARGER = {
    "TopK": ([noise(3, 301, 2).round(1), np.array([37])], {"axis": 1, "outputs": 2}),
    "CumSum": ([noise(2, 301), np.array(1)], {"reverse": 1}),
    "NonZero": ([noise(5, 61) > 1], {}),
    "Unique": ([integers(0, 40, 101)], {"sorted": 0, "outputs": 4}),
    "ScatterND": ([noise(9, 7, 5), integers(0, 7, 70, 2), noise(70, 5)], {"reduction": "add"}),
    "NonMaxSuppression": (
        [boxes(150), noise(2, 3, 150), np.array([20]), np.float32([0.3]), np.float32([-0.5])],
        {},
    ),
    "LSTM": ([*recurrent(4, 2), noise(2, 57)], {"outputs": 3, **BOTH_WAYS}),
    "GRU": (recurrent(3, 1), {"outputs": 2, "clip": 2.0, **BOTH_WAYS}),
    "RNN": (
        recurrent(1, 1),
        {"activations": ["LeakyRelu", "Tanh"], "activation_alpha": [0.2, 0], **BOTH_WAYS},
    ),
    "Det": ([noise(3, 6, 6)], {}),
    "Einsum": (
        [noise(2, 3, 4, 5), noise(2, 5, 6), noise(6, 3)],
        {"equation": "b...ij,bjk,kl->b...l"},
    ),
    "MatMulInteger": (
        [integers(200, 256, 3, 2001, dtype=np.uint8), integers(200, 256, 2001, 19, dtype=np.uint8)],
        {},
    ),
    "MaxRoiPool": (
        [noise(2, 3, 12, 14), np.float32([[1, 2, 3, 20, 17], [0, 0, 0, 4, 4]])],
        {"pooled_shape": [3, 2], "spatial_scale": 0.5},
    ),
}


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
@pytest.mark.parametrize("op", LARGER)
def test_operator_at_a_larger_size(tools, op, schedule):
    operands, attributes = LARGER[op]
    check_node(tools, op, operands, "--schedule", schedule, **attributes)


TOKENS, VECTOR = noise(2, 5, 8), noise(8, seed=1)
IDS = integers(0, 2, 2, 5, dtype=np.int32)
PADDING = np.array([[1, 1, 1, 0, 0], [1] * 5], np.int32)
BYTES = integers(0, 255, 2, 5, 7, 3, dtype=np.uint8)
STEPS = [np.float32(0.1), np.uint8(100), np.float32(0.07), np.uint8(90)]
CONTRIBUTED = [
    (
        "FusedConv",
        [noise(1, 2, 5, 5), noise(3, 2, 3, 3), noise(3), noise(1, 3, 3, 3)],
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
    ),
    (
        "FusedGemm",
        [noise(3, 4), noise(5, 4), noise(5)],
        {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3},
    ),
    ("FusedMatMul", [TOKENS, TOKENS], {"transB": 1, "alpha": 0.5}),
    ("FusedMatMul", [noise(4, 2, 3), noise(3, 2, 5)], {"transBatchA": 1, "transBatchB": 1}),
    ("Gelu", [TOKENS], {}),
    ("BiasGelu", [TOKENS, VECTOR], {}),
    ("FastGelu", [TOKENS, VECTOR], {}),
    ("QuickGelu", [TOKENS], {}),
    ("SkipLayerNormalization", [TOKENS, TOKENS[::-1], VECTOR, VECTOR, -VECTOR], {}),
    ("SkipSimplifiedLayerNormalization", [TOKENS, TOKENS[::-1], VECTOR], {}),
    (
        "EmbedLayerNormalization",
        [IDS, 1 - IDS, noise(2, 8), noise(6, 8), noise(2, 8, seed=2), VECTOR, VECTOR, PADDING],
        {"outputs": 2},
    ),
    ("Attention", [TOKENS, noise(8, 24), noise(24), PADDING], {"num_heads": 2}),
    (
        "Attention",
        [TOKENS, noise(8, 24), noise(24), np.int32([3, 5])],
        {"num_heads": 4, "unidirectional": 1},
    ),
    ("MultiHeadAttention", [TOKENS, -TOKENS, TOKENS[::-1], noise(24), PADDING], {"num_heads": 2}),
    ("SkipLayerNormalization", [TOKENS, TOKENS[::-1], VECTOR, VECTOR], {"outputs": 4}),
    ("SkipSimplifiedLayerNormalization", [TOKENS, TOKENS[::-1], VECTOR, VECTOR], {"outputs": 4}),
    ("Attention", [TOKENS, noise(8, 24), noise(24)], {"num_heads": 2, "outputs": 2}),
    (
        "Attention",
        [TOKENS, noise(8, 24), noise(24), None, noise(2, 2, 2, 3, 4)],
        {"num_heads": 2, "outputs": 2, "unidirectional": 1},
    ),
    ("MultiHeadAttention", [TOKENS, -TOKENS, TOKENS[::-1]], {"num_heads": 2, "outputs": 3}),
    ("QLinearAveragePool", [BYTES, *STEPS], {"kernel_shape": [3, 3], "channels_last": 1}),
    ("QLinearGlobalAveragePool", [BYTES, *STEPS], {"channels_last": 1}),
    (
        "DynamicQuantizeMatMul",
        [TOKENS, integers(0, 255, 8, 3, dtype=np.uint8), np.float32([0.1, 0.2, 0.3])],
        {},
    ),
]


@pytest.mark.parametrize(
    ("op", "operands", "attributes"), CONTRIBUTED, ids=[c[0] for c in CONTRIBUTED]
)
def test_operator_of_onnx_runtime(tools, op, operands, attributes):
    check_node(tools, op, operands, "--device", "reference", domain=MICROSOFT, **attributes)


def test_multi_head_attention_gives_its_scores(tools):
    past = noise(2, 2, 3, 4)
    constants = {"k": -TOKENS, "v": TOKENS[::-1], "bias": noise(24), "keys": past, "values": -past}
    node = make_node(
        "MultiHeadAttention",
        ["q", "k", "v", "bias", "", "", "keys", "values"],
        ["y", "all_keys", "all_values", "scores"],
        domain=MICROSOFT,
        num_heads=2,
    )
    model = make_model([node], {"q": TOKENS}, constants)
    # ONNX Runtime cannot infer this one's type.
    model.graph.output[3].CopyFrom(value_info("scores", TOKENS, [None] * 4))
    check(tools, model, {"q": TOKENS}, "--device", "reference")


def test_a_branch_and_a_loop_follow_the_data(tools, device):
    x = noise(3, 4)
    halve = subgraph(
        [
            make_node("Mul", ["v", "half"], ["next"]),
            make_node("ReduceL2", ["next"], ["size"], keepdims=0),
            make_node("Greater", ["size", "half"], ["more"]),
        ],
        {"iteration": np.int64(0), "going": True, "v": x},
        ["more", "next", "size"],
    )
    nodes = [
        make_node("MatMul", ["x", "w"], ["mixed"]),
        make_node("ReduceSum", ["mixed"], ["sum"], keepdims=0),
        make_node("Greater", ["sum", "half"], ["positive"]),
        make_node(
            "If",
            ["positive"],
            ["picked"],
            then_branch=subgraph([make_node("Exp", ["mixed"], ["a"])], {}, ["a"]),
            else_branch=subgraph([make_node("Add", ["mixed", "x"], ["b"])], {}, ["b"]),
        ),
        make_node("Loop", ["", "yes", "picked"], ["small", "sizes"], body=halve),
    ]
    for given in (np.abs(x), -np.abs(x)):
        model = make_model(
            nodes, {"x": x}, {"half": np.float32(0.5), "yes": True, "w": np.abs(noise(4, 4)) / 4}
        )
        check(tools, model, {"x": given}, "--device", device)
        # A later region takes over what an earlier one computed.
        plan = tools.report("model.onnx", "-i", "input_0.npy", "--plan", "--device", device)["plan"]
        assert sum("MatMul" in kernel["operators"] for kernel in plan) == 1


def test_local_functions_are_inlined(tools):
    leak = make_node("LeakyRelu", ["a"], ["b"])
    leak.attribute.append(helper.make_attribute_ref("alpha", 1))
    leak.attribute[0].ref_attr_name = "slope"
    twice = [
        make_node("Leak", ["a"], ["t"], domain="my", slope=0.5),
        make_node("Leak", ["t"], ["b"], domain="my", slope=0.25),
    ]
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("my", 1)]
    x = noise(9)
    model = make_model([make_node("Twice", ["x"], ["y"], domain="my")], {"x": x})
    model.opset_import.append(opsets[1])
    model.functions.append(
        helper.make_function("my", "Leak", ["a"], ["b"], [leak], opsets, ["slope"])
    )
    model.functions.append(helper.make_function("my", "Twice", ["a"], ["b"], twice, opsets))
    (y,) = tools.run(tools.save(model), [x], "--device", "reference")
    np.testing.assert_allclose(y, np.where(x < 0, x / 8, x))
    model.functions[1].node[0].op_type = "Twice"
    assert "calls itself" in tools.refusal(tools.save(model))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.batches = iter([{"x": x}])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_models_from_onnx_runtimes_quantiser(tools, form, per_channel):
    x = noise(2, 4, 9, 9)
    nodes = [
        make_node("Conv", ["x", "w", "b"], ["conv"], pads=[1] * 4),
        make_node("LeakyRelu", ["conv"], ["leaky"]),
        make_node("Sigmoid", ["x"], ["gate"]),
        make_node("Mul", ["leaky", "gate"], ["gated"]),
        make_node("Add", ["gated", "x"], ["sum"]),
        make_node("Concat", ["sum", "conv"], ["both"], axis=1),
        make_node("AveragePool", ["both"], ["pooled"], kernel_shape=[3, 3]),
        make_node("GlobalAveragePool", ["pooled"], ["means"]),
        make_node("Flatten", ["means"], ["flat"]),
        make_node("Gemm", ["flat", "m", "c"], ["logits"], transB=1),
        make_node("Softmax", ["logits"], ["y"]),
    ]
    constants = {"w": noise(4, 4, 3, 3) / 4, "b": noise(4), "m": noise(5, 8) / 3, "c": noise(5)}
    model = make_model(nodes, {"x": x}, constants)
    model.graph.output[0].CopyFrom(value_info("y", noise(2, 5)))
    types = {
        "activation_type": quantization.QuantType.QUInt8,
        "weight_type": quantization.QuantType.QUInt8,
    }
    quantization.quantize_static(
        tools.save(model),
        "quantised.onnx",
        Calibration(x),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        **types,
    )
    (y,) = tools.run("quantised.onnx", [x])
    np.testing.assert_allclose(y, onnx_runtime("quantised.onnx", {"x": x})[0], atol=1.01 / 255)


def test_an_encoder_layer_exported_in_parts_is_fused(tools):
    """Its kernels: layer norm, three projections, attention, a layer with GELU."""
    text = """
        ReduceMean x,last mean; Sub x,mean centred; Pow centred,two squares;
        ReduceMean squares,last variance; Add variance,two padded; Sqrt padded deviation;
        Div centred,deviation unit; Mul unit,gain normal; MatMul normal,wq q; MatMul normal,wk k;
        MatMul normal,wv v; Reshape q,heads q4; Reshape k,heads k4; Reshape v,heads v4;
        Transpose q4 qt 0213; Transpose k4 kt 0231; Transpose v4 vt 0213; MatMul qt,kt raw;
        Div raw,two scores; ReduceMax scores,last top; Sub scores,top shifted;
        Exp shifted powers; ReduceSum powers,last total; Div powers,total weights;
        MatMul weights,vt mixed; Transpose mixed mt 0213; Reshape mt,flat joined;
        MatMul joined,wq wide; Div wide,two half; Erf half erf; Add erf,two gate;
        Mul wide,gate y"""
    nodes = []
    for op, inputs, output, *order in map(str.split, text.split(";")):
        attributes = {"perm": list(map(int, order[0]))} if order else {}
        nodes.append(make_node(op, inputs.split(","), [output], **attributes))
    constants = {name: noise(192, 192, seed=i) / 14 for i, name in enumerate(("wq", "wk", "wv"))}
    constants |= {
        "last": [-1],
        "two": np.float32(2),
        "gain": noise(192),
        "heads": [1, -1, 3, 64],
        "flat": [1, -1, 192],
    }
    inputs = {"x": noise(1, 197, 192)}
    check(tools, make_model(nodes, inputs, constants), inputs)
    assert tools.last["kernels"] == 6


def test_any_tensor_can_be_an_output(tools):
    x = noise(4)
    model = tools.save(
        make_model(
            [make_node("Neg", ["x"], ["inner"]), make_node("Relu", ["inner"], ["y"])], {"x": x}
        )
    )
    np.testing.assert_array_equal(
        tools.run(model, [x], "--tensor", "inner", "--verify"), [np.maximum(-x, 0), -x]
    )
    assert tools.last["verified"]
    assert "'outer' is not defined" in tools.refusal(model, "--tensor", "outer")


def test_verify_names_the_first_node_that_differs(tools):
    """The reference sums in doubles, and so keeps a 1 that a sum of floats loses."""
    x = np.float32([1e8, 1, -1e8])
    nodes = [
        make_node("Neg", ["x"], ["a"]),
        make_node("ReduceSum", ["a"], ["b"], "lossy"),
        make_node("Exp", ["b"], ["y"]),
    ]
    np.save("x.npy", x)
    message = tools.refusal(tools.save(make_model(nodes, {"x": x})), "-i", "x.npy", "--verify")
    assert "node 'lossy' (ReduceSum) is the first to differ" in message
