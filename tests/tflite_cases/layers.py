"""Convolutions, products, pooling, recurrent cells and suppression."""

import numpy as np

from tflite_helpers import Tensor

from .draw import REAL, dtype_of, makes

MAKERS = {}


def operands(draw, input_shape, weight_shape, axis):
    """The input, the weights with their channels along `axis`, the bias and the output."""
    kind = draw.pick((*REAL, "hybrid"))
    channels = weight_shape[axis]
    if kind == "float32":
        return [
            draw.tensor(kind, shape, -1, 1) for shape in (input_shape, weight_shape, [channels])
        ] + [draw.output(kind)]
    is_unsigned = kind == "q-uint8" or (kind == "hybrid" and draw.chance(0.3))
    scales = draw.random.uniform(0.008, 0.02, 1 if is_unsigned or draw.chance() else channels)
    steps = {
        "scale": tuple(scales),
        "zero_point": draw.number(110, 140) * is_unsigned,
        "axis": axis,
    }
    weights = draw.tensor(
        "q-uint8" if is_unsigned else "q-int8", weight_shape, -1, 1, draw.chance(0.9), **steps
    )
    if kind == "hybrid":
        # LiteRT quantises the input as it goes, which keeps 0 and 1 exact.
        x = Tensor(draw.random.integers(0, 2, input_shape).astype(np.float32))
        return [x, weights, draw.tensor("float32", [channels]), draw.output("float32")]
    x = draw.tensor(kind, input_shape, -1, 1)
    declared = scales * x.scale[0] * (1 if draw.chance(0.8) else 1.5)
    wide = "int64" if kind == "q-int16" else "int32"
    return [
        x,
        weights,
        draw.tensor(wide, [channels], -1, 1, scale=tuple(declared), zero_point=0),
        draw.output(kind),
    ]


def with_optional(draw, inputs, last):
    return draw.pick(([*inputs, last],) * 4 + ([*inputs, None], inputs))


def window(draw):
    return {
        "padding": draw.number(0, 1),
        "strideH": draw.number(1, 3),
        "strideW": draw.number(1, 3),
    } | draw.activation()


def image(draw, channels):
    return [draw.number(1, 2), draw.number(5, 9), draw.number(5, 9), channels]


@makes(MAKERS, "CONV_2D DEPTHWISE_CONV_2D")
def convolution(draw, name):
    depth, factor, kernel = (
        draw.number(1, 4),
        draw.number(1, 3),
        [draw.number(1, 3), draw.number(1, 3)],
    )
    fields = window(draw) | {f"dilation{axis}Factor": draw.pick((1, 1, 2)) for axis in "HW"}
    if name == "CONV_2D":
        groups = draw.pick((1, 1, 2))
        x, weights, bias, y = operands(
            draw, image(draw, depth * groups), [factor * groups, *kernel, depth], 0
        )
        return with_optional(draw, [x, weights], bias), [y], "Conv2D", fields
    x, weights, bias, y = operands(draw, image(draw, depth), [1, *kernel, depth * factor], 3)
    return (
        with_optional(draw, [x, weights], bias),
        [y],
        "DepthwiseConv2D",
        fields | {"depthMultiplier": factor},
    )


@makes(MAKERS, "TRANSPOSE_CONV")
def transposed(draw, name):
    fields, kernel, result = (
        window(draw),
        [draw.number(1, 4), draw.number(1, 4)],
        image(draw, draw.number(1, 3)),
    )
    strides, reach = (
        [fields["strideH"], fields["strideW"]],
        np.subtract(kernel, 1) * fields["padding"],
    )
    shape = [result[0], *-((reach - result[1:3]) // strides), draw.number(1, 4)]
    x, weights, bias, y = operands(draw, shape, [result[3], *kernel, shape[3]], 0)
    return (
        with_optional(draw, [draw.operand(result), weights, x], bias),
        [y],
        "TransposeConv",
        fields,
    )


@makes(MAKERS, "FULLY_CONNECTED")
def dense(draw, name):
    shape, keeps_rank = draw.shape(), draw.chance()
    depth = shape[-1] if keeps_rank else int(np.prod(shape[draw.number(0, len(shape) - 1) :]))
    x, weights, bias, y = operands(draw, shape, [draw.number(1, 6), depth], 0)
    fields = {
        "keepNumDims": keeps_rank,
        "asymmetricQuantizeInputs": draw.chance(),
    } | draw.activation()
    return with_optional(draw, [x, weights], bias), [y], "FullyConnected", fields


@makes(MAKERS, "BATCH_MATMUL")
def product(draw, name):
    (rows, depth, columns), stack = draw.shape(3, 3), draw.shape(0, 3)
    fields = {
        "adjX": draw.chance(),
        "adjY": draw.chance(),
        "asymmetricQuantizeInputs": draw.chance(),
    }
    shapes = [
        draw.narrower(stack) + matrix[:: -1 if fields[flag] else 1]
        for flag, matrix in (("adjX", [rows, depth]), ("adjY", [depth, columns]))
    ]
    kind = draw.pick(REAL)
    a, b = (draw.tensor(kind, shape, -1, 1) for shape in shapes)
    # In a stack, LiteRT's hybrid kernel takes the wrong row's scale.
    if kind == "float32" and not stack:
        a.values, b = (
            (a.values > 0).astype(np.float32),
            draw.tensor("q-int8", shapes[1], -1, 1, scale=(0.01,), zero_point=0),
        )
    return (
        [a, b],
        [draw.output("int32" if kind == "q-int8" and draw.chance() else kind)],
        "BatchMatMul",
        fields,
    )


@makes(MAKERS, "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D")
def pooling(draw, name):
    x = draw.tensor(draw.pick(REAL), image(draw, draw.number(1, 4)))
    return (
        [x],
        [draw.result_like(x)],
        "Pool2D",
        window(draw) | {"filterHeight": draw.number(1, 4), "filterWidth": draw.number(1, 4)},
    )


@makes(MAKERS, "LOCAL_RESPONSE_NORMALIZATION")
def response(draw, name):
    fields = {
        "radius": draw.number(0, 3),
        "bias": draw.pick((1, 2.5)),
        "alpha": 0.3,
        "beta": draw.pick((0.5, 0.75, 1)),
    }
    return (
        [draw.tensor("float32", draw.shape(4))],
        [draw.output("float32")],
        "LocalResponseNormalization",
        fields,
    )


@makes(MAKERS, "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def memory_cell(draw, name):
    batch, steps, depth, cells = (n + 1 for n in draw.shape(4))
    is_integer = draw.chance(0.4)
    is_coupled, peeps = draw.chance(0.25), draw.chance(0.25)
    projects, normalises = (not is_integer and draw.chance(0.25) for _ in range(2))
    size = draw.number(1, 5) if projects else cells
    kind = "q-int8" if is_integer else "float32"

    def parameter(shape, whole):
        if not is_integer:
            return draw.tensor("float32", shape, -1, 1, True)
        scale = draw.steps("q-int8" if whole == "int8" else "q-int16", 1)["scale"]
        return draw.tensor(whole, shape, -1, 1, True, scale=scale, zero_point=0)

    def parameters(shape, count=4, is_present=True, whole="int8"):
        return [
            parameter(shape, whole)
            if is_present and not (is_coupled and gate == 0 and count > 1)
            else None
            for gate in range(count)
        ]

    fields = {
        "fusedActivationFunction": 4 if is_integer else draw.pick((4, 4, 4, 1, 3, 0)),
        "cellClip": draw.pick((0, 0.7)),
        "projClip": draw.pick((0, 0.4)),
    }
    shape = [batch, depth]
    if name != "LSTM":
        fields["timeMajor"] = draw.chance()
        shape = [steps, batch, depth] if fields["timeMajor"] else [batch, steps, depth]
    steps_of_hidden = draw.steps(kind, 1)
    hidden = Tensor(np.zeros((batch, size), dtype_of(kind)), is_variable=True, **steps_of_hidden)
    memory = Tensor(np.zeros((batch, cells), np.float32), is_variable=True)
    if is_integer:
        memory.values, memory.scale = memory.values.astype(np.int16), (2 ** draw.number(-15, -9),)
        fields["intermediates"] = [draw.output(kind, **steps_of_hidden) for _ in range(5)]
    inputs = [
        draw.tensor(kind, shape, -1, 1),
        *parameters([cells, depth]),
        *parameters([cells, size]),
        *parameters([cells], 3, peeps, "int16"),
        *parameters([cells], whole="int32"),
        *parameters([size, cells], 1, projects),
        *parameters([size], 1, projects and draw.chance()),
        hidden,
        memory,
        *(parameters([cells], 4, normalises) if normalises or draw.chance() else []),
    ]
    return (
        inputs,
        [draw.output(kind, **steps_of_hidden)],
        "LSTM" if name == "LSTM" else "UnidirectionalSequenceLSTM",
        fields,
    )


@makes(MAKERS, "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def suppression(draw, name):
    count, is_soft = draw.number(1, 30), name.endswith("5")
    settings = [draw.pick((0.2, 0.5, 1)), draw.pick((-1, 0.3)), draw.pick((0, 0.5))][: 2 + is_soft]
    inputs = [
        draw.tensor("float32", [count, 4], 0, 1),
        draw.tensor("float32", [count], 0, 1),
        draw.operand(draw.number(1, 12)),
        *(draw.operand(value, "float32") for value in settings),
    ]
    return (
        inputs,
        [draw.output(kind) for kind in ("int32", *["float32"] * is_soft, "int32")],
        None,
        {},
    )
