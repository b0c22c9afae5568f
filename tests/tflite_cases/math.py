"""Element-wise operators and reductions."""

import numpy as np

from tflite_helpers import TYPES

from .draw import ANY, INDEX, NUMBERS, QUANTISED, REAL, WHOLE, makes

MAKERS = {}


@makes(
    MAKERS,
    "ABS CEIL COS ELU FLOOR HARD_SWISH NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1",
    "ROUND SIGN SIN SQUARE",
)
def unary(draw, name):
    kind = draw.pick((*REAL, "float32", "int32", "int64"))
    return [draw.tensor(kind, draw.shape(0))], [draw.output(kind)], None, {}


@makes(MAKERS, "EXP LOG RSQRT SQRT")
def positive(draw, name):
    kind = draw.pick(REAL)
    return [draw.tensor(kind, draw.shape(), 0.2, 2)], [draw.output(kind)], None, {}


@makes(MAKERS, "LOGISTIC TANH SOFTMAX LOG_SOFTMAX L2_NORMALIZATION")
def bounded(draw, name):
    """Their kernels ask for one scale and zero point of the output."""
    kind = draw.pick(REAL)
    scale, zero = {"LOGISTIC": (256, -128), "SOFTMAX": (256, -128), "LOG_SOFTMAX": (16, 127)}.get(
        name, (128, 0)
    )
    steps = {
        "q-int8": {"scale": (1 / scale,), "zero_point": zero},
        "q-uint8": {"scale": (1 / scale,), "zero_point": zero + 128},
        "q-int16": {"scale": (2.0**-15,), "zero_point": 0},
    }.get(kind, {})
    options = {
        "SOFTMAX": ("Softmax", {"beta": draw.pick((1, 0.3, 2))}),
        "L2_NORMALIZATION": ("L2Norm", {}),
    }
    return (
        [draw.tensor(kind, draw.shape())],
        [draw.output(kind, **steps)],
        *options.get(name, (None, {})),
    )


@makes(MAKERS, "GELU LEAKY_RELU")
def with_a_setting(draw, name):
    kind = draw.pick(REAL)
    options = (
        ("Gelu", {"approximate": draw.chance()})
        if name == "GELU"
        else ("LeakyRelu", {"alpha": draw.pick((0.1, 1.5, -0.5))})
    )
    return [draw.tensor(kind, draw.shape())], [draw.output(kind)], *options


def pair(draw, kind, first=(-4, 4), second=(-4, 4)):
    shape = draw.shape(0, 5)
    return [draw.tensor(kind, draw.narrower(shape), *reach) for reach in (first, second)]


@makes(MAKERS, "ADD SUB MUL DIV")
def arithmetic(draw, name):
    kind = draw.pick(NUMBERS)
    # LiteRT's quantised division overflows a shift if the quotient is small.
    reaches = [draw.pick(((1, 4), (-4, -1))) if name == "DIV" else (-4, 4) for _ in range(2)]
    operands = pair(draw, kind, *reaches)
    return operands, [draw.output(kind, 8)], name.title(), draw.activation()


@makes(MAKERS, "SQUARED_DIFFERENCE")
def squared_difference(draw, name):
    kind = draw.pick(NUMBERS)
    return pair(draw, kind), [draw.output(kind, 30)], None, {}


@makes(MAKERS, "PRELU")
def leaky(draw, name):
    kind, shape = draw.pick(REAL), draw.shape()
    narrow = "q-int8" if kind == "q-int16" and draw.chance(0.7) else kind
    slopes = draw.tensor(narrow, draw.narrower(shape), -1, 1)
    return [draw.tensor(kind, shape), slopes], [draw.output(kind)], None, {}


@makes(MAKERS, "MAXIMUM MINIMUM ADD_N")
def alike(draw, name):
    x = draw.tensor(draw.pick(NUMBERS), draw.shape())
    shapes = (
        [x.values.shape] * draw.number(1, 3) if name == "ADD_N" else [draw.narrower(x.values.shape)]
    )
    return [x, *(draw.like(x, shape) for shape in shapes)], [draw.result_like(x)], None, {}


@makes(MAKERS, "FLOOR_DIV FLOOR_MOD POW BITWISE_XOR")
def unquantised(draw, name):
    kind = draw.pick(("float32", "float32", "int32", *WHOLE))
    reaches = ((0.1, 4), (0, 3)) if name == "POW" else ((-128, 127), draw.pick(((1, 9), (-9, -1))))
    return pair(draw, kind, *reaches), [draw.output(kind)], None, {}


@makes(MAKERS, "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL")
def comparison(draw, name):
    return pair(draw, draw.pick(ANY)), [draw.output("bool")], None, {}


@makes(MAKERS, "LOGICAL_AND LOGICAL_OR LOGICAL_NOT")
def logic(draw, name):
    return pair(draw, "bool")[: 1 if name == "LOGICAL_NOT" else 2], [draw.output("bool")], None, {}


@makes(MAKERS, "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL")
def reduction(draw, name):
    kind = "bool" if name in ("REDUCE_ANY", "REDUCE_ALL") else draw.pick(NUMBERS)
    shape = draw.shape(1, 2 if name == "REDUCE_PROD" else 5)
    x = draw.tensor(kind, shape, *((-1.4, 1.4) if name == "REDUCE_PROD" else (-4, 4)))
    axes = (
        draw.axis(len(shape))
        if draw.chance(0.2)
        else [draw.axis(len(shape)) for _ in range(draw.number(0, 3))]
    )
    y = draw.result_like(x) if name in ("REDUCE_MAX", "REDUCE_MIN") else draw.output(kind, 8)
    return [x, draw.operand(axes)], [y], "Reducer", {"keepDims": draw.chance()}


@makes(MAKERS, "ARG_MAX ARG_MIN")
def argument(draw, name):
    shape, kind = draw.shape(), draw.pick(INDEX)
    axis = draw.operand(np.reshape(draw.axis(len(shape)), draw.pick(((), (1,)))), draw.pick(INDEX))
    return (
        [draw.tensor(draw.pick(ANY), shape), axis],
        [draw.output(kind)],
        name.title().replace("_", ""),
        {"outputType": TYPES[kind]},
    )


@makes(MAKERS, "TOPK_V2")
def top(draw, name):
    x = draw.tensor(draw.pick(NUMBERS), draw.shape())
    count = draw.operand(draw.number(1, x.values.shape[-1]), draw.pick(("int32", "int16")))
    return [x, count], [draw.result_like(x), draw.output(draw.pick(("int32", "int16")))], None, {}


@makes(MAKERS, "CUMSUM")
def running_sum(draw, name):
    kind, shape = draw.pick(("float32", *INDEX)), draw.shape()
    fields = {"exclusive": draw.chance(), "reverse": draw.chance()}
    return (
        [draw.tensor(kind, shape), draw.operand(draw.axis(len(shape)))],
        [draw.output(kind)],
        "Cumsum",
        fields,
    )


@makes(MAKERS, "RANGE")
def count(draw, name):
    kind, step = draw.pick(("float32", *INDEX)), draw.pick((1, 3, -2))
    start = draw.number(-5, 5)
    values = np.array([start, start + np.sign(step) * draw.number(0, 9), step]) * (
        0.25 if kind == "float32" else 1
    )
    return [draw.operand(value, kind) for value in values], [draw.output(kind)], None, {}


@makes(MAKERS, "CAST")
def cast(draw, name):
    """A float that the other type cannot hold has no defined result."""
    source, target = draw.pick(ANY), draw.pick((*ANY, "float64", "uint16"))
    return (
        [draw.tensor(source, draw.shape(0), 0 if "uint" in target else -100, 100)],
        [draw.output(target)],
        None,
        {},
    )


@makes(MAKERS, "QUANTIZE DEQUANTIZE")
def rescale(draw, name):
    shape = draw.shape()
    steps = [draw.output(kind) for kind in (draw.pick(QUANTISED),) * 2]
    if draw.chance(0.2):
        axis = draw.number(0, len(shape) - 1)
        steps[0].scale, steps[0].axis = (
            tuple(steps[0].scale[0] * draw.random.uniform(1, 2, shape[axis])),
            axis,
        )
    if name == "DEQUANTIZE":
        x = draw.tensor(
            "q-" + steps[0].values.dtype.name,
            shape,
            scale=steps[0].scale,
            zero_point=steps[0].zero_point,
            axis=steps[0].axis,
        )
        return (
            [draw.tensor("float16", shape) if draw.chance(0.2) else x],
            [draw.output("float32")],
            None,
            {},
        )
    wide = {"scale": (0.003,), "zero_point": 0}
    x = (
        draw.tensor("int32", shape, **wide)
        if draw.chance(0.1)
        else draw.tensor(draw.pick(REAL), shape)
    )
    y = (
        steps[0]
        if x.values.dtype == np.float32
        else draw.output("int32", **wide)
        if draw.chance(0.3)
        else steps[1]
    )
    return [x], [y], None, {}
