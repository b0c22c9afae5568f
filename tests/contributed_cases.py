"""Seeded single operators of ONNX Runtime's own domain, over their operands and attributes."""

import numpy as np
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from helpers import make_model
from onnx_helpers import MICROSOFT
from tflite_cases.draw import Draw, makes

MAKERS = {}
BYTES = ("uint8", "int8")
INVALID = (
    failures.Fail,
    failures.InvalidArgument,
    failures.InvalidGraph,
    failures.NotImplemented,
    failures.RuntimeException,
)


class Choices(Draw):
    def floats(self, *shape):
        return self.random.uniform(-2, 2, shape).astype(np.float32)

    def whole(self, kind, *shape):
        limits = np.iinfo(kind)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(kind)

    def below(self, limit, *shape):
        return self.random.integers(0, limit, shape).astype(np.int32)

    def scale(self, *shape, about=0.02):
        return (self.random.uniform(0.5, 2, shape) * about).astype(np.float32)

    def maybe(self, operand):
        return operand if self.chance(0.6) else None

    def some(self, **attributes):
        return {name: value for name, value in attributes.items() if self.chance()}

    def quantised(self, kind, *shape):
        return [self.whole(kind, *shape), self.scale(), self.maybe(self.whole(kind))]


def generate(seed):
    """The operator's name, its operands, its attributes, and how many outputs it has."""
    name = NAMES[seed % len(NAMES)]
    operands, attributes, *outputs = MAKERS[name](Choices(seed), name)
    return name, operands, attributes, outputs[0] if outputs else 1


def build(seed):
    """The model's bytes, and its inputs. After the first, one operand in three is an input."""
    name, operands, attributes, outputs = generate(seed)
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    given = {n: np.asarray(x) for n, x in zip(names, operands, strict=True) if n}
    random = np.random.default_rng(seed)
    inputs = {n: given.pop(n) for n in list(given) if n == "x0" or random.random() < 0.3}
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(name, names, results, domain=MICROSOFT, **attributes)
    model = make_model([node], inputs, given)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return model.SerializeToString(), inputs


def agrees(ours, theirs):
    tolerances = (1e-4, 2e-5) if theirs.dtype.kind == "f" else (0, theirs.dtype.itemsize <= 2)
    return (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape) and np.allclose(
        ours.astype(float), theirs.astype(float), *tolerances
    )


@makes(MAKERS, "FusedConv")
def convolution(draw, name):
    groups, depth, channels = draw.number(1, 2), draw.number(1, 3), draw.number(1, 3)
    activation, settings = draw.pick(
        (
            ("Relu", []),
            ("Tanh", []),
            ("Sigmoid", []),
            ("LeakyRelu", [0.2]),
            ("Clip", [-1.0, 2.0]),
            ("HardSigmoid", [0.3, 0.4]),
        )
    )
    stride = draw.number(1, 2)
    operands = [
        draw.floats(2, groups * depth, 6, 4),
        draw.floats(groups * channels, depth, 3, 3),
        draw.maybe(draw.floats(groups * channels)),
        draw.maybe(draw.floats(2, groups * channels, 6 // stride, 4 // stride)),
    ]
    attributes = {"activation": activation, "group": groups, "strides": [stride] * 2}
    attributes |= draw.pick(({"pads": [1] * 4}, {"auto_pad": "SAME_LOWER"}))
    return operands, attributes | ({"activation_params": settings} if settings else {})


def matrices(draw):
    """Their shapes, the product's, and the attributes that say which are transposed."""
    rows, depth, columns = draw.shape(3, 3)
    turns = {"transA": draw.number(0, 1), "transB": draw.number(0, 1)}
    a, b = [rows, depth][:: 1 - 2 * turns["transA"]], [depth, columns][:: 1 - 2 * turns["transB"]]
    return a, b, [rows, columns], turns | draw.some(alpha=0.7)


@makes(MAKERS, "FusedGemm")
def gemm(draw, name):
    a, b, result, attributes = matrices(draw)
    activation, *settings = draw.pick(
        (
            ("Relu",),
            ("Softplus",),
            ("Softsign",),
            ("Elu", "alpha"),
            ("LeakyRelu", "alpha"),
            ("ThresholdedRelu", "alpha"),
            ("HardSigmoid", "alpha", "beta"),
            ("Selu", "alpha", "gamma"),
        )
    )
    attributes |= {f"activation_{key}": 0.3 * place for place, key in enumerate(settings, 1)}
    operands = [draw.floats(*a), draw.floats(*b), draw.maybe(draw.floats(*draw.narrower(result)))]
    return operands, attributes | {"activation": activation} | draw.some(beta=-2.0)


@makes(MAKERS, "FusedMatMul TransposeMatMul")
def product(draw, name):
    *shapes, _, attributes = matrices(draw)
    stack, operands = draw.shape(0, 2), []
    for letter, (rows, columns) in zip("AB", shapes, strict=True):
        if stack and name == "FusedMatMul" and draw.chance(0.3):
            attributes[f"transBatch{letter}"] = 1
            operands.append(draw.floats(rows, *stack, columns))
        else:
            operands.append(draw.floats(*draw.narrower(stack), rows, columns))
    return operands, attributes


@makes(MAKERS, "Gelu BiasGelu FastGelu QuickGelu")
def gelu(draw, name):
    shape = draw.shape()
    has_bias = name == "BiasGelu" or (name == "FastGelu" and draw.chance())
    operands = [draw.floats(*shape), *[draw.floats(shape[-1])] * has_bias]
    return operands, draw.some(alpha=1.0) if name == "QuickGelu" else {}


@makes(MAKERS, "SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip(draw, name):
    shape = [*draw.shape(1, 2), draw.number(3, 9)]
    skipped = draw.pick((shape, shape[-2:], [1, *shape[-2:]]))
    rows = [draw.maybe(draw.floats(shape[-1])) for _ in range(1 if "Simplified" in name else 2)]
    operands = [draw.floats(*shape), draw.floats(*skipped), draw.floats(shape[-1]), *rows]
    return operands, draw.some(epsilon=0.1), draw.number(1, 4)


@makes(MAKERS, "EmbedLayerNormalization")
def embedding(draw, name):
    (batch, length), width, has_segments = draw.shape(2, 2), draw.number(3, 9), draw.chance()
    operands = [
        draw.below(7, batch, length),
        draw.below(2, batch, length) if has_segments else None,
        draw.floats(7, width),
        draw.floats(6, width),
        draw.floats(2, width) if has_segments else None,
        draw.floats(width),
        draw.floats(width),
        draw.maybe(draw.below(2, batch, length)),
        draw.maybe(draw.below(6, draw.pick((1, batch)), length)),
    ]
    return operands, draw.some(epsilon=0.1, mask_index_type=draw.number(0, 1)), draw.number(2, 3)


def mask(draw, batch, queries, keys):
    """Each query sees the first key: otherwise -10,000 is added to all, and rounding decides."""
    flags = draw.below(2, *draw.pick(((batch, keys), (batch, queries, keys))))
    flags[..., 0] = 1
    ends = draw.below(keys, batch) + 1
    return draw.pick((None, flags, flags, ends, np.concatenate([ends, 0 * ends])))


@makes(MAKERS, "Attention MultiHeadAttention")
def attention(draw, name):
    batch, heads, queries, size = draw.shape(4)
    past = draw.pick((0, 0, 3))
    own = queries if name == "Attention" else draw.pick((queries, draw.number(1, 5)))
    widths = [heads * size] * 2 + [heads * (size if past else draw.pick((size, 2)))]
    padding = mask(draw, batch, queries, past + own)
    bias = draw.floats(draw.pick((1, batch)), draw.pick((1, heads)), queries, past + own)
    attributes = {"num_heads": heads} | draw.some(
        scale=0.3, mask_filter_value=-3.0, unidirectional=1
    )
    before = draw.floats(2, batch, heads, past, size)
    if name == "Attention":
        if len(set(widths)) > 1:
            attributes["qkv_hidden_sizes"] = widths
        projection = [draw.floats(6, sum(widths)) / 2, draw.floats(sum(widths))]
        operands = [draw.floats(batch, queries, 6), *projection, padding]
        rest = [before] if past else [None, draw.maybe(bias)]
        return operands + rest, attributes, 2 if past else 1
    parts = [draw.floats(batch, n, w) for n, w in zip((queries, own, own), widths, strict=True)]
    if not past and draw.chance(0.2):
        parts[1:] = [draw.floats(batch, heads, own, width // heads) for width in widths[1:]]
    operands = [*parts, draw.maybe(draw.floats(sum(widths))), padding, draw.maybe(bias)]
    return [*operands, *before[: 2 * bool(past)]], attributes, 3 if past else 1


@makes(MAKERS, "QuantizeLinear DequantizeLinear")
def rescale(draw, name):
    kind, shape = draw.pick((*BYTES, "int16", "uint16")), draw.shape(2)
    axis = draw.axis(len(shape))
    row = draw.pick(((), (shape[axis],)))
    x = draw.floats(*shape) if name == "QuantizeLinear" else draw.whole(kind, *shape)
    return [x, draw.scale(*row), draw.maybe(draw.whole(kind, *row))], {"axis": axis}


@makes(MAKERS, "QLinearAdd QLinearMul")
def arithmetic(draw, name):
    kind, shape = draw.pick(BYTES), draw.shape()
    # ONNX Runtime insists on the zero points.
    a, b = ([*draw.quantised(kind, *draw.narrower(shape))[:2], draw.whole(kind)] for _ in range(2))
    return [*a, *b, draw.scale(about=0.1), draw.whole(kind)], {}


@makes(MAKERS, "QLinearSigmoid QLinearLeakyRelu QLinearSoftmax")
def activation(draw, name):
    kind, shape = draw.pick(BYTES), draw.shape(2)
    x, zero = draw.quantised(kind, *shape), draw.maybe(draw.whole(kind))
    if name == "QLinearSoftmax":
        attributes = {"opset": draw.pick((11, 13))} | draw.some(axis=draw.axis(len(shape)))
        return [*x, np.float32(1 / 256), np.array(np.iinfo(kind).min, kind)], attributes
    return [*x, draw.scale(), zero], draw.some(alpha=0.3) if "Relu" in name else {}


@makes(MAKERS, "QLinearAveragePool QLinearGlobalAveragePool")
def pooling(draw, name):
    kind, rank = draw.pick(BYTES), draw.number(1, 3)
    x = draw.quantised(kind, *(draw.number(4, 7) for _ in range(rank + 2)))
    attributes = draw.some(channels_last=1)
    if name == "QLinearAveragePool":
        attributes["kernel_shape"] = [draw.number(2, 3)] * rank
        attributes |= draw.some(strides=[2] * rank, ceil_mode=1, count_include_pad=1)
        attributes |= draw.pick(({}, {"pads": [1] * 2 * rank}, {"auto_pad": "SAME_UPPER"}))
    return [*x[:2], draw.whole(kind), draw.scale(), draw.whole(kind)], attributes


@makes(MAKERS, "QLinearConcat")
def join(draw, name):
    kind, shape = draw.pick(BYTES), draw.shape()
    axis, operands = draw.axis(len(shape)), [draw.scale(), draw.whole(kind)]
    for _ in range(draw.number(1, 3)):
        shape[axis] = draw.number(1, 3)
        operands += [draw.whole(kind, *shape), draw.scale(), draw.whole(kind)]
    return operands, {"axis": axis}


def weights(draw, shape, columns):
    """Of 7 bits, since ONNX Runtime saturates the sum of two products on some processors."""
    kind, row = draw.pick(BYTES), draw.pick(((), (columns,)))
    return draw.whole(kind, *shape) // 2, draw.scale(*row), draw.whole(kind, *row) // 4


@makes(MAKERS, "DynamicQuantizeMatMul MatMulIntegerToFloat")
def product_to_float(draw, name):
    shape, columns = draw.shape(2), draw.number(1, 5)
    b, scale, zero = weights(draw, [shape[-1], columns], columns)
    rest = [draw.maybe(zero), draw.maybe(draw.floats(columns))]
    if name == "DynamicQuantizeMatMul":
        return [draw.floats(*shape), b, scale, *rest], {}
    a = draw.quantised(draw.pick(("uint8", b.dtype)), *shape)
    return [a[0], b, a[1], scale, a[2], *rest], {}


@makes(MAKERS, "QGemm")
def quantised_gemm(draw, name):
    a, b, result, attributes = matrices(draw)
    second = weights(draw, b, result[1])
    kind = draw.pick(("uint8", second[0].dtype))
    bias = draw.maybe(draw.below(5000, *draw.narrower(result)))
    output = [draw.scale(about=0.1), draw.whole(kind)] * draw.chance()
    return [
        draw.whole(kind, *a),
        draw.scale(),
        draw.whole(kind),
        *second,
        bias,
        *output,
    ], attributes


@makes(MAKERS, "MatMulNBits")
def packed_product(draw, name):
    bits, block = draw.pick((4, 4, 8)), draw.pick((16, 32))
    depth, columns = draw.number(1, 80), draw.number(1, 20)
    blocks = -(-depth // block)
    zeros = draw.whole("uint8", columns, -(-blocks * bits // 8))
    return [
        draw.floats(*draw.shape(1, 2), depth),
        draw.whole("uint8", columns, blocks, block * bits // 8),
        draw.scale(columns, blocks),
        draw.maybe(zeros),
        None,
        draw.maybe(draw.floats(columns)),
    ], {"K": depth, "N": columns, "bits": bits, "block_size": block}


def rotary_tables(draw, length, pairs):
    angles = draw.floats(length, pairs)
    return [np.cos(angles), np.sin(angles)]


@makes(MAKERS, "RotaryEmbedding")
def rotary(draw, name):
    (batch, heads, length), pairs = draw.shape(3, 3), draw.number(1, 4)
    size, attributes = 2 * pairs, draw.some(interleaved=1, scale=1.0)
    if draw.chance():
        size += 2 * draw.number(0, 2)
        attributes |= {"num_heads": heads, "rotary_embedding_dim": 2 * pairs}
    x = draw.floats(*draw.pick(((batch, length, heads * size), (batch, heads, length, size))))
    positions = draw.pick((draw.below(4, 1), draw.below(9, batch, length))).astype(np.int64)
    return [x, positions, *rotary_tables(draw, 9, pairs)], attributes


@makes(MAKERS, "GroupQueryAttention")
def grouped_attention(draw, name):
    """A padded prompt, the next token of each sample, or more tokens of one sample."""
    shared, size = draw.number(1, 2), draw.pick((16, 32))
    heads = shared * draw.number(1, 3)
    batch, queries, past = draw.pick(((2, 5, 0), (1, 1, 0), (3, 1, 4), (1, 3, 4)))
    total = past + queries
    last = np.append(draw.below(total, batch - 1), total - 1).astype(np.int32)
    parts = [draw.floats(batch, queries, n * size) for n in (heads, shared, shared)]
    if draw.chance(0.3):
        parts = [np.concatenate(parts, 2), None, None]
    cache = list(draw.floats(2, batch, shared, draw.pick((past, past, total + 2)), size))
    if not past and draw.chance():
        cache = [None, None]
    attributes = {"num_heads": heads, "kv_num_heads": shared} | draw.some(scale=0.3, softcap=2.0)
    attributes |= draw.pick(({}, {}, {"local_window_size": draw.number(1, 3)}, {"causal": 0}))
    turning = [None] * 3
    if draw.chance():
        attributes |= {"do_rotary": 1} | draw.some(rotary_interleaved=1)
        positions = draw.below(5, batch, queries).astype(np.int64)
        turning = [*rotary_tables(draw, 12, draw.pick((8, size // 2))), draw.maybe(positions)]
    bias = draw.floats(draw.pick((1, batch)), draw.pick((1, heads)), queries, total)
    extras = [draw.pick((None, None, x)) for x in (bias, draw.floats(heads))]
    attributes |= draw.pick(({}, {}, {}, {"smooth_softmax": 1}))
    attributes |= draw.pick(({}, {}, {}, {"qk_output": draw.number(1, 2)}))
    operands = [*parts, *cache, last, np.int32(total), *turning, *extras]
    return operands, attributes, 4 if "qk_output" in attributes else 3


@makes(MAKERS, "QAttention")
def quantised_attention(draw, name):
    batch, heads, queries, size = draw.shape(4)
    past, width = draw.pick((0, 0, 3)), 3 * heads * size
    x, scale, zero = draw.quantised("uint8", batch, queries, 6)
    w, scales, zeros = weights(draw, [6, width], width)
    operands = [x, w, draw.floats(width), scale / 4, scales / 2]
    operands += [mask(draw, batch, queries, past + queries), zero, draw.maybe(zeros)]
    operands += [draw.floats(2, batch, heads, past, size)] * bool(past)
    attributes = draw.some(scale=0.3, mask_filter_value=-3.0, unidirectional=1)
    return operands, attributes | {"num_heads": heads}, 2 if past else 1


@makes(MAKERS, "DynamicQuantizeLSTM")
def quantised_lstm(draw, name):
    """Of one sample: how ONNX Runtime quantises the state of several depends on its threads."""
    steps, depth, size = draw.shape(3, 3)
    direction = draw.pick(("forward", "reverse", "bidirectional"))
    ways, kind = 1 + (direction == "bidirectional"), draw.pick(BYTES)
    row = draw.pick(((ways,), (ways, 4 * size)))
    zero = np.full(row, 0 if kind == "int8" else 60, kind)
    operands = [
        draw.floats(steps, 1, depth),
        *(draw.whole(kind, ways, n, 4 * size) // 2 for n in (depth, size)),
        draw.maybe(draw.floats(ways, 8 * size)),
        draw.maybe(np.int32([steps])),
        *(draw.maybe(draw.floats(ways, 1, size)) for _ in range(2)),
        draw.maybe(draw.floats(ways, 3 * size)),
        *(x for _ in range(2) for x in (draw.scale(*row, about=0.01), zero)),
    ]
    return operands, {"direction": direction, "hidden_size": size} | draw.some(input_forget=1), 3


@makes(MAKERS, "QEmbedLayerNormalization")
def quantised_embedding(draw, name):
    (batch, length), width, has_segments = draw.shape(2, 2), draw.number(3, 9), draw.chance()
    kind = draw.pick(BYTES)
    tables = [
        (draw.whole(kind, *rows, width), draw.scale(), draw.whole(kind))
        for rows in ([7], [6], [2], [], [])
    ]
    if not has_segments:
        tables[2] = (None,) * 3
    values, scales, zeros = zip(*tables, strict=True)
    tokens = [draw.below(7, batch, length), draw.below(2, batch, length) if has_segments else None]
    flags = (np.arange(length) <= draw.below(length, batch, 1)).astype(np.int32)
    return [*tokens, *values, draw.maybe(flags), *scales, *zeros], draw.some(epsilon=0.1), 2


@makes(MAKERS, "GatherBlockQuantized")
def packed_rows(draw, name):
    bits, block, rows = draw.pick((2, 4, 8)), draw.pick((16, 32)), draw.shape(1, 2)
    width = 4 * draw.number(1, 20)
    blocks = -(-width // block)
    indices = draw.below(2 * rows[0] + 2, *draw.shape(0, 2)) - rows[0] - 1
    return [
        draw.whole("uint8", *rows, width * bits // 8),
        np.asarray(indices, draw.pick((np.int32, np.int64))),
        draw.scale(*rows, blocks),
        draw.maybe(draw.whole("uint8", *rows, -(-blocks * bits // 8))),
    ], {"bits": bits, "block_size": block, "quantize_axis": draw.pick((-1, len(rows)))}


NAMES = sorted(MAKERS)
WITHOUT_CPU_KERNEL = ["BiasAdd", "BiasSplitGelu", "GroupNorm", "NhwcConv", "SkipGroupNorm"]
"""ONNX Runtime has these for GPUs alone, so test_contributed.py compares them with NumPy."""
