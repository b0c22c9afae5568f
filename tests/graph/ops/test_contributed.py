"""ONNX Runtime's own operators, in the forms that contributed_cases.py cannot draw."""

import itertools
import math

import numpy as np
import pytest
from onnx import helper

import ocellus
from helpers import IN_CPP, make_model, noise
from onnx_helpers import MICROSOFT, integers, onnx_runtime, programs_after_each_run


def single(op, operands, outputs=1, **attributes):
    """The model, of which every operand is an input, and those inputs."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    feed = {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    model = make_model([helper.make_node(op, names, results, domain=MICROSOFT, **attributes)], feed)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return model.SerializeToString(), feed


def ours(device, *node, **attributes):
    contents, feed = single(*node, **attributes)
    return list(ocellus.Session(contents, device=device, cache_dir="").run(feed).values())


def theirs(*node, **attributes):
    return onnx_runtime(*single(*node, **attributes))


def expect_close(results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, wanted.astype("f4"), 1e-4, 2e-5, strict=True)


def group_norm(x, groups, gamma, beta, activation):
    """Of NHWC."""
    grouped = x.astype(float).reshape(len(x), -1, groups, x.shape[-1] // groups)
    centred = grouped - grouped.mean((1, 3), keepdims=True)
    y = (centred / np.sqrt(grouped.var((1, 3), keepdims=True) + 0.01)).reshape(x.shape)
    y = y * gamma + beta
    return y / (1 + np.exp(-y)) if activation else y


@pytest.mark.parametrize(("channels_last", "activation"), [(1, 1), (0, 0)])
def test_group_norm_takes_both_layouts(device, channels_last, activation):
    x, (gamma, beta) = noise(2, 3, 5, 6) + 3, noise(2, 6)
    order = (0, 1, 2, 3) if channels_last else (0, 3, 1, 2)
    attributes = {"groups": 3, "activation": activation, "channels_last": channels_last}
    results = ours(
        device, "GroupNorm", [x.transpose(order), gamma, beta], epsilon=0.01, **attributes
    )
    expect_close(results, [group_norm(x, 3, gamma, beta, activation).transpose(order)])


@pytest.mark.parametrize("shape", [(2, 3, 5, 6), (2, 1, 1, 6), (2, 6)])
def test_skip_group_norm_adds_before_it_normalises(device, shape):
    x, skip, (gamma, beta, bias) = noise(2, 3, 5, 6), noise(*shape, seed=1), noise(3, 6)
    total = x + (skip[:, None, None] if len(shape) == 2 else skip) + bias
    operands = [x, gamma, beta, skip, bias]
    results = ours(device, "SkipGroupNorm", operands, 2, groups=2, activation=1, epsilon=0.01)
    expect_close(results, [group_norm(total, 2, gamma, beta, 1), total])


def test_nhwc_conv_has_the_channels_of_its_weights_last_too(device):
    x, weights, bias = noise(2, 7, 6, 4), noise(6, 3, 2, 2), noise(6)
    padded = np.pad(x, [(0, 0), (1, 1), (0, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (1, 2))[:, ::2]
    halves = zip(np.split(windows, 2, 3), np.split(weights, 2), strict=True)
    sums = np.concatenate([np.einsum("nhwcij,mijc->nhwm", a, b) for a, b in halves], 3)
    attributes = {"group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1], "kernel_shape": [3, 2]}
    expect_close(ours(device, "NhwcConv", [x, weights, bias], **attributes), [sums + bias])


def test_bias_split_gelu_gates_the_left_half_by_the_right(device):
    x, bias = noise(2, 3, 10), noise(10, seed=1)
    left, right = np.split(x + bias, 2, 2)
    gate = right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2
    expect_close(ours(device, "BiasSplitGelu", [x, bias]), [left * gate])


def test_bias_add_adds_a_row_and_a_residual(device):
    x, bias, skip = noise(2, 3, 5), noise(5, seed=1), noise(2, 3, 5, seed=2)
    expect_close(ours(device, "BiasAdd", [x, bias, skip]), [x + bias + skip])


@pytest.mark.parametrize("count", [2, 3])
def test_packed_attention_is_that_of_its_parts(device, count):
    packed = noise(2, 5, 3, count, 8)
    query = [noise(2, 4, 24, seed=1)] * (count == 2)
    parts = [packed[:, :, :, i].reshape(2, 5, 24) for i in range(count)]
    rest = [noise(72, seed=2), np.int32([5, 3])]
    expect_close(
        ours(device, "MultiHeadAttention", [*query, packed, None, None][:3] + rest, num_heads=3),
        theirs("MultiHeadAttention", query + parts + rest, num_heads=3),
    )


GROUPED = {"num_heads": 4, "kv_num_heads": 2}


def grouped_operands(batch, queries, stored, lengths):
    parts = [noise(batch, queries, heads * 16, seed=i) for i, heads in enumerate((4, 2, 2))]
    angles = noise(40, 8)
    counts = [np.int32(lengths) - 1, np.int32(max(lengths))]
    return [*parts, *noise(2, batch, 2, stored, 16), *counts, np.cos(angles), np.sin(angles)]


def test_group_query_attention_normalises_each_head_before_it_turns_it(device):
    operands, weights = grouped_operands(1, 3, 2, [5]), noise(2, 16, seed=5)
    attributes = GROUPED | {"do_rotary": 1}
    epsilons = {"qk_norm_epsilon": 0.1, "k_norm_epsilon": 0.5}
    given = [*operands, *[None] * 5, *weights]
    for i, epsilon in enumerate(epsilons.values()):
        heads = operands[i].reshape(1, 3, -1, 16)
        scaled = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * weights[i]
        operands[i] = scaled.reshape(1, 3, -1)
    expect_close(
        ours(device, "GroupQueryAttention", given, 3, **attributes, **epsilons),
        theirs("GroupQueryAttention", operands, 3, **attributes),
    )


def test_group_query_attention_takes_padded_chunks(device):
    lengths, counts = [6, 3, 2], np.int32([4, 1, 0])
    operands = [*grouped_operands(3, 4, 9, lengths), *[None] * 7, counts]
    attributes = GROUPED | {"do_rotary": 1, "local_window_size": 3}
    results = ours(device, "GroupQueryAttention", operands, 3, **attributes)
    expected = theirs("GroupQueryAttention", operands, 3, **attributes)
    for sample, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        specified = [(sample, slice(count)), *[(sample, slice(None), slice(length))] * 2]
        expect_close(
            *([x[at] for x, at in zip(y, specified, strict=True)] for y in (results, expected))
        )


def test_group_query_attention_may_only_read_a_cache(device):
    operands = grouped_operands(1, 2, 6, [6])
    operands[1:3] = [noise(1, 0, 32)] * 2
    node = ("GroupQueryAttention", operands, 3)
    expect_close(ours(device, *node, do_rotary=1, **GROUPED), theirs(*node, do_rotary=1, **GROUPED))


def test_a_length_beyond_the_cache_is_an_error(device):
    with pytest.raises(ocellus.Error, match="a count of cached tokens"):
        ours(device, "GroupQueryAttention", grouped_operands(1, 1, 2, [6]), **GROUPED)


def decoder_layer():
    """As exporters write it: the lengths come from the mask."""
    operands = grouped_operands(1, 3, 2, [5])
    names = ["q", "k", "v", "past_k", "past_v", "last", "total", "cos", "sin"]
    feed = dict(zip(names[:5], operands[:5], strict=True)) | {"mask": np.ones((1, 5), np.int32)}
    node = helper.make_node
    nodes = [
        node("ReduceSum", ["mask", "ones"], ["count"]),
        node("Sub", ["count", "one"], ["last"]),
        node("Shape", ["mask"], ["shape"]),
        node("Gather", ["shape", "one"], ["width"]),
        node("Cast", ["width"], ["total"], to=6),
        node("GroupQueryAttention", names, list("yKV"), domain=MICROSOFT, do_rotary=1, **GROUPED),
    ]
    constants = {"cos": operands[7], "sin": operands[8], "one": np.int32(1), "ones": np.array([1])}
    model = make_model(nodes, feed, constants)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    axes = [(1, "new")] * 3 + [(2, "past")] * 2 + [(1, "all")]
    for value, (axis, name) in zip(model.graph.input, axes, strict=True):
        value.type.tensor_type.shape.dim[axis].dim_param = name
    return model


def test_a_growing_cache_compiles_nothing_more(device):
    def step(new, past):
        operands = [*grouped_operands(1, new, past, [1])[:5], np.ones((1, new + past), np.int32)]
        return dict(zip(["q", "k", "v", "past_k", "past_v", "mask"], operands, strict=True))

    steps = [(5, 0), (1, 5), (1, 6), (1, 17), (1, 32), (9, 0), (3, 0), (1, 3)]
    runs = list(itertools.starmap(step, steps))
    counts = programs_after_each_run(decoder_layer(), device, runs, 1e-4, 2e-5)
    assert device in IN_CPP or counts[-1] == counts[1]


def test_group_query_attention_is_fused(tools):
    operands = [*grouped_operands(1, 20, 4, [24])[:5], np.ones((1, 24), np.int32)]
    flags = ["--plan", "--device", "cpu"]
    for i, array in enumerate(operands):
        np.save(f"{i}.npy", array)
        flags += ["-i", f"{i}.npy"]
    plan = tools.run_model(tools.save(decoder_layer()), *flags).stdout
    assert " attention: " in plan


def test_the_samples_of_a_quantised_lstm_each_quantise_their_own_state(device):
    """Both have the same range of inputs, which ONNX Runtime quantises together."""
    x = np.clip(noise(6, 2, 5), -1, 1)
    x[0, :, :2] = [-1, 1]
    weights = [integers(-60, 60, 1, n, 28, dtype=np.int8) for n in (5, 7)]
    rest = [*weights, *[None] * 5, *[np.float32([0.02]), np.int8([0])] * 2]
    alone = [theirs("DynamicQuantizeLSTM", [x[:, [i]], *rest], hidden_size=7)[0] for i in (0, 1)]
    results = ours(device, "DynamicQuantizeLSTM", [x, *rest], hidden_size=7)
    expect_close(results, [np.concatenate(alone, 2)])


def test_empty_packed_weights_give_the_bias():
    operands = [noise(3, 32), np.zeros((0, 1, 16), "u1"), noise(0, 1), None, None, noise(4)]
    node, attributes = ("MatMulNBits", operands), {"K": 32, "N": 4, "block_size": 32}
    expect_close(ours("host", *node, **attributes), theirs(*node, **attributes))


@pytest.mark.parametrize(
    ("op", "inputs", "needed", "feature"),
    [
        ("MatMulNBits", 3, {"K": 16, "N": 1, "block_size": 16}, {"weight_prepacked": 1}),
        ("GroupQueryAttention", 7, GROUPED, {"k_quant_type": "PER_TENSOR"}),
        ("GroupQueryAttention", 7, GROUPED, {"sliding_window_cache": 1}),
        ("QAttention", 5, {"num_heads": 1}, {"do_rotary": 1}),
        ("Attention", 3, {"num_heads": 1}, {"past_present_share_buffer": 1}),
        ("RotaryEmbedding", 4, {}, {"is_packed_batching": 1}),
        ("RotaryEmbedding", 4, {}, {"scale": 2.0}),
        ("GroupNorm", 3, {"groups": 1}, {"activation": 2}),
    ],
)
def test_a_feature_that_is_not_supported_is_refused_by_name(op, inputs, needed, feature):
    with pytest.raises(ocellus.Error, match=f"'{next(iter(feature))}'") as caught:
        ours("reference", op, [noise(1, 1, 16)] * inputs, **needed, **feature)
    assert caught.value.code == "unsupported"
