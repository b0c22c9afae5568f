"""Each TFLite operator alone, against LiteRT."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from helpers import ROOT, call, noise
from tflite_cases import NAMES
from tflite_helpers import LiteRt, Tensor, const, filled, schema, single_operator

X, Y = noise(2, 5, 6, 4), noise(2, 5, 6, 4, seed=1)
FLOAT, INT, BOOL = (np.zeros(1, dtype) for dtype in (np.float32, np.int32, bool))
IMAGE = np.zeros((1, 1, 1, 1), np.float32)
WHOLE = (X * 5).astype(np.int32)
VALID = 1
CASES = []


def case(name, inputs, options=None, outputs=(FLOAT,), **fields):
    CASES.append(pytest.param(name, inputs, outputs, options, fields, id=f"{name}-{len(CASES)}"))


def weights(*shape):
    return const(noise(*shape, seed=len(CASES)))


def quantised(shape, dtype=np.int8, scale=(0.02,), zero_point=0, **fields):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(len(CASES)).integers(limits.min + 1, limits.max, shape, dtype)
    return Tensor(values, scale=scale, zero_point=zero_point, **fields)


UNARY = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_0_TO_1
RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"""
for name in UNARY.split():
    case(name, [X * 4])
for name in ("LOG", "SQRT", "RSQRT"):
    case(name, [np.abs(X)])
for name in ("ADD", "SUB", "MUL", "DIV"):
    case(name, [X, Y[0, 0]], name.title(), fusedActivationFunction=2)
for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "ADD_N"):
    case(name, [X, Y])
for name in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
    case(name, [WHOLE, const([3, -2, 5, -7])], outputs=[INT])
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(name, [X.round(), Y.round()], outputs=[BOOL])
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    case(name, [X > 0, Y > 0], outputs=[BOOL])
for name in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    case(name, [X, const([1, -1])], "Reducer", keepDims=name == "MEAN")
for name in ("REDUCE_ANY", "REDUCE_ALL"):
    case(name, [X > 0, const(3)], "Reducer", [BOOL])
for name in ("Max", "Min"):
    case(f"ARG_{name.upper()}", [X, const([2])], f"Arg{name}", [INT], outputType=2)
for padding, bias in ((0, [weights(3)]), (VALID, [])):
    steps = {"strideD": 2, "strideH": 1, "strideW": 3, "dilationHFactor": 2}
    volume = [noise(2, 5, 7, 8, 4), weights(2, 3, 4, 4, 3), *bias]
    case("CONV_3D", volume, "Conv3D", padding=padding, fusedActivationFunction=3 * padding, **steps)
case("LOGICAL_NOT", [X > 0], outputs=[BOOL])
case("POW", [np.abs(X), Y])
case("PRELU", [X, weights(1, 1, 4)])
case("LEAKY_RELU", [X], "LeakyRelu", alpha=0.3)
case("GELU", [X], "Gelu", approximate=True)
case("SOFTMAX", [X], "Softmax", beta=0.5)
case("CAST", [X * 9], outputs=[INT])
case("SELECT", [np.array([True, False]), X, Y])
case("SELECT_V2", [X[0, 0] > 0, X, Y])
case("L2_NORMALIZATION", [X], "L2Norm")
case(
    "LOCAL_RESPONSE_NORMALIZATION",
    [X],
    "LocalResponseNormalization",
    radius=1,
    bias=2,
    alpha=0.4,
    beta=0.6,
)
case("CUMSUM", [X, const(2)], "Cumsum", exclusive=True, reverse=True)
case("TOPK_V2", [X, const(2)], outputs=[FLOAT, INT])
case("WHERE", [X > 1], outputs=[np.zeros(1, np.int64)])

case("RESHAPE", [X, const([4, -1])])
case("RESHAPE", [X], "Reshape", newShape=[10, 24])
case("SQUEEZE", [X[:1, :1]], "Squeeze", squeezeDims=[1])
case("EXPAND_DIMS", [X, const(-1)])
case("SHAPE", [X], "Shape", [INT], outType=2)
case("TRANSPOSE", [X, const([2, 0, 3, 1])])
case("CONCATENATION", [X, Y[:, :, :2]], "Concatenation", axis=-2)
case("PACK", [X, Y], "Pack", valuesCount=2, axis=-1)
case("UNPACK", [X], "Unpack", [FLOAT] * 4, num=4, axis=3)
case("SPLIT", [const(2), X], "Split", [FLOAT] * 3, numSplits=3)
case("SPLIT_V", [X, const([1, -1, 2]), const(2)], "SplitV", [FLOAT] * 3, numSplits=3)
case(
    "SLICE",
    [X, const([0, 1, 2, 0]), const([1, -1, 3, 4])],
    outputs=[np.zeros((1, 4, 3, 4), np.float32)],
)
case("REVERSE_V2", [X, const([2])])
case("TILE", [X, const([1, 2, 1, 3])])
case("BROADCAST_TO", [X[0, 0], const([3, 6, 4])])
case("FILL", [const([2, 3]), np.float32(7).reshape(())])
case("RANGE", [const(2), const(11), const(3)], outputs=[INT])
case("GATHER", [X, const([[3, 0], [1, 1]])], "Gather", axis=2)
case("GATHER", [X, const([[3, 0], [1, 4]])], "Gather", axis=1, batchDims=1)
case("GATHER_ND", [X, const([[1, 2], [0, 4]])])
case("EMBEDDING_LOOKUP", [np.array([4, 0], np.int32), weights(5, 3)])
case(
    "ONE_HOT",
    [np.array([1, -1, 3], np.int32), const(3), const(5, np.float32), const(2, np.float32)],
    "OneHot",
    axis=0,
)
PADS = const([[0, 0], [1, 2], [3, 0], [0, 1]])
case("PAD", [X, PADS])
case("PADV2", [X, PADS, const([7], np.float32)])
for mode in (0, 1):
    case("MIRROR_PAD", [X, PADS], "MirrorPad", mode=mode)
BOUNDS = [const([1, -2, 1]), const([2, 0, 3]), const([1, -2, 1])]
for masks in (
    {},
    {"beginMask": 3, "endMask": 6},
    {"shrinkAxisMask": 5},
    {"ellipsisMask": 1, "shrinkAxisMask": 4},
    {"newAxisMask": 1, "shrinkAxisMask": 4},
):
    case("STRIDED_SLICE", [X, *BOUNDS], "StridedSlice", **masks)
case("SPACE_TO_DEPTH", [X[:, :4]], "SpaceToDepth", blockSize=2)
case("DEPTH_TO_SPACE", [noise(1, 2, 3, 8)], "DepthToSpace", blockSize=2)
case("SPACE_TO_BATCH_ND", [X, const([2, 2]), const([[1, 0], [2, 2]])])
case("BATCH_TO_SPACE_ND", [noise(8, 3, 4, 2), const([2, 2]), const([[1, 0], [2, 1]])])

for padding in (0, VALID):
    window = {"padding": padding, "strideH": 2, "strideW": 1, "fusedActivationFunction": 3}
    case("CONV_2D", [X, weights(3, 2, 3, 4), weights(3)], "Conv2D", dilationWFactor=2, **window)
    case("CONV_2D", [X, weights(6, 3, 3, 2), weights(6)], "Conv2D", **window)
    case(
        "DEPTHWISE_CONV_2D",
        [X, weights(1, 2, 3, 8), weights(8)],
        "DepthwiseConv2D",
        depthMultiplier=2,
        **window,
    )
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        case(name, [X], "Pool2D", filterHeight=2, filterWidth=4, **window)
    size = const([2, 11, 8, 3] if padding == VALID else [2, 10, 6, 3])
    case("TRANSPOSE_CONV", [size, weights(3, 3, 3, 4), X, weights(3)], "TransposeConv", **window)
for aligned, centred in ((False, False), (True, False), (False, True)):
    for name, options in (
        ("BILINEAR", "ResizeBilinear"),
        ("NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    ):
        case(
            f"RESIZE_{name}",
            [X, const([9, 4])],
            options,
            alignCorners=aligned,
            halfPixelCenters=centred,
        )
case(
    "FULLY_CONNECTED", [X, weights(3, 24), weights(3)], "FullyConnected", fusedActivationFunction=1
)
case("FULLY_CONNECTED", [X, weights(3, 4), None], "FullyConnected", keepNumDims=True)
case("BATCH_MATMUL", [X, Y[:1]], "BatchMatMul", adjY=True)
case("BATCH_MATMUL", [X, Y], "BatchMatMul", adjX=True)
CELL = [noise(2, 3), noise(2, 4), weights(16, 7), weights(16), noise(2, 4, seed=1)]
case("LSTM", CELL, "LSTM", [FLOAT] * 4, kernelType=1, fusedActivationFunction=4)
GATES = [const(noise(*shape, seed=i)) for shape in ((5, 4), (5, 5)) for i in range(4)]
BIASES = [const(noise(5, seed=i)) for i in range(4)]
STATE = [Tensor(np.zeros((3, 5), np.float32), is_variable=True) for _ in range(2)]
SEQUENCE = [noise(3, 7, 4), *GATES, None, None, None, *BIASES, None, None, *STATE]
case(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    SEQUENCE,
    "UnidirectionalSequenceLSTM",
    fusedActivationFunction=4,
    cellClip=0.8,
)

for padding, shape in ((1, (2, 10, 12, 3)), (2, (2, 10, 12, 3))):
    options = struct.pack("3i", padding, 2, 2)
    case(
        "Convolution2DTransposeBias",
        [X, weights(3, 2, 2, 4), weights(3)],
        options,
        [np.zeros(shape, np.float32)],
    )
for by_class in (False, True):
    settings = {
        "num_classes": 3,
        "max_detections": 12,
        "max_classes_per_detection": 1,
        "detections_per_class": 5,
        "use_regular_nms": by_class,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.4,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    anchors = const(np.abs(noise(60, 4)) * 0.2 + 0.3)
    case(
        "TFLite_Detection_PostProcess",
        [noise(1, 60, 4, seed=1), noise(1, 60, 4, seed=2), anchors],
        bytes(flexbuffers.Dumps(settings)),
        [FLOAT] * 4,
    )

for dtype, zero in ((np.int8, -5), (np.uint8, 120)):
    a, b = (quantised(X.shape, dtype, (scale,), zero) for scale in (0.02, 0.035))
    result = [quantised(1, dtype, (0.05,), zero + 9)]
    case("ADD", [a, b], "Add", result, fusedActivationFunction=1)
    case("MUL", [a, b], "Mul", result)
    case("MEAN", [a, const([1, 2])], "Reducer", result)
    case("HARD_SWISH", [a], outputs=result)
    case("AVERAGE_POOL_2D", [a], "Pool2D", [a], filterHeight=2, filterWidth=2, strideH=1, strideW=1)
    case("PAD", [a, PADS], outputs=[a])
    case("QUANTIZE", [X], outputs=result)
    case("DEQUANTIZE", [a])
    scales = (0.002, 0.001, 0.003) if dtype == np.int8 else (0.002,)
    kernel = quantised(
        (3, 3, 3, 4), dtype, scales, 0 if dtype == np.int8 else 131, is_constant=True
    )
    bias = const([500, -900, 30], scale=tuple(0.02 * scale for scale in scales))
    case("CONV_2D", [a, kernel, bias], "Conv2D", result, strideH=1, strideW=1)
case("DEQUANTIZE", [const(X, np.float16)])

# Rows 0 and 2 of a 3 by 2 grid of 1x2 blocks hold one block each.
LEVELS = [
    filled(schema.DimensionMetadataT, denseSize=3),
    filled(
        schema.DimensionMetadataT,
        format=1,
        arraySegmentsType=1,
        arraySegments=filled(schema.Int32VectorT, values=[0, 1, 1, 2]),
        arrayIndicesType=3,
        arrayIndices=filled(schema.Uint8VectorT, values=[1, 0]),
    ),
    filled(schema.DimensionMetadataT, denseSize=2),
]
SPARSITY = filled(
    schema.SparsityParametersT, traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=LEVELS
)
case("DENSIFY", [const(np.zeros((3, 4), np.float32), sparse=(noise(4), SPARSITY))])


def run(tools, contents, arrays, device="reference"):
    Path("model.tflite").write_bytes(contents)
    return tools.run("model.tflite", arrays, "--device", device)


@pytest.mark.parametrize(("name", "inputs", "outputs", "options", "fields"), CASES)
def test_operator_agrees_with_litert(tools, device, name, inputs, outputs, options, fields):
    contents, arrays = single_operator(name, inputs, outputs, options, **fields)
    expected = LiteRt(contents).run(arrays)
    for ours, theirs in zip(run(tools, contents, arrays, device), expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        steps = 1 if theirs.dtype in (np.int8, np.uint8) else 1e-5
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), 1e-5, steps)


def in_steps(values, scale, zero_point=0, dtype=np.int8, **fields):
    return Tensor(np.array(values, dtype), scale=scale, zero_point=zero_point, **fields)


ROW = np.arange(26, dtype=np.float32).reshape(1, 1, 26, 1)
STRIDES = {"strideH": 1, "strideW": 1}
# The operator, its inputs and output, its options, and what it must give.
KNOWN = {
    "old hybrid weights are signed": (
        "FULLY_CONNECTED",
        [np.float32([[1]]), in_steps([[0x81]], (1 / 127,), 0, np.uint8, is_constant=True), None],
        FLOAT,
        "FullyConnected",
        {},
        [-1],
    ),
    "a bias has the scale of the products": (
        "CONV_2D",
        [
            in_steps([[[[10], [20]]]], (0.5,)),
            in_steps([[[[2]]], [[[4]]]], (0.5, 0.25), is_constant=True),
            const([40, 80], scale=(1.25, 0.625)),
        ],
        in_steps(0, (1,)),
        "Conv2D",
        STRIDES,
        [15, 15, 20, 20],
    ),
    "a cast ignores scales": (
        "CAST",
        [np.float32([1, 2, 3])],
        in_steps(0, (0.5,), 3, np.uint8),
        None,
        {},
        [1, 2, 3],
    ),
    "a reshape keeps the bytes": (
        "RESHAPE",
        [in_steps([[4, 9]], (0.5,)), const([2])],
        in_steps(0, (2,), 7),
        None,
        {},
        [4, 9],
    ),
    "nearest with both flags": (
        "RESIZE_NEAREST_NEIGHBOR",
        [ROW[:, :, :4], const([1, 8])],
        FLOAT,
        "ResizeNearestNeighbor",
        {"alignCorners": True, "halfPixelCenters": True},
        [0, 1, 1, 2, 2, 2, 3, 3],
    ),
    "nearest rounds in f32": (
        "RESIZE_NEAREST_NEIGHBOR",
        [ROW, const([1, 22])],
        FLOAT,
        None,
        {},
        [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24],
    ),
    "an empty constant": (
        "CONCATENATION",
        [np.float32([[5]]), const(np.zeros((0, 1), np.float32))],
        FLOAT,
        None,
        {},
        [5],
    ),
}


@pytest.mark.parametrize("known", KNOWN)
def test_operator_gives_litert_known_result(tools, known):
    name, inputs, output, options, fields, expected = KNOWN[known]
    (result,) = run(tools, *single_operator(name, inputs, [output], options, **fields))
    np.testing.assert_allclose(result.ravel(), expected, 1e-6)


def test_an_operand_or_an_option_without_a_meaning_is_refused(tools):
    Path("model.tflite").write_bytes(single_operator("RELU6", [X, Y], [FLOAT])[0])
    assert "(RELU6): input 1 is not supported" in tools.refusal("model.tflite")
    Path("model.tflite").write_bytes(
        single_operator("ADD", [X, Y], [FLOAT], "Add", fusedActivationFunction=4)[0]
    )
    assert "fused TANH" in tools.refusal("model.tflite")


def test_an_i8_resize_drifts_along_a_long_row_as_litert_does(tools):
    image = quantised((1, 3, 100, 2))
    contents, arrays = single_operator("RESIZE_BILINEAR", [image, const([4, 333])], [image])
    np.testing.assert_array_equal(run(tools, contents, arrays), LiteRt(contents).run(arrays))


def test_the_resampler_reads_between_pixels(tools):
    image = np.array([[1, 2], [3, 4]], np.float32).reshape(1, 2, 2, 1)
    warp = np.array([[[[1, 0], [0.5, 0.5], [1.5, 1], [-3, 0]]]], np.float32)
    (result,) = run(tools, *single_operator("Resampler", [image, warp], [IMAGE]))
    assert result.ravel().tolist() == [2, 2.5, 2, 0]


def test_unpooling_puts_each_maximum_back(tools):
    image = np.array([[1, 5, 0, 2], [3, 4, 7, 6]], np.float32).reshape(1, 2, 4, 1)
    options = struct.pack("6i", 1, 2, 2, 2, 2, 0)
    pooled = run(tools, *single_operator("MaxPoolingWithArgmax2D", [image], [IMAGE] * 2, options))
    (result,) = run(tools, *single_operator("MaxUnpooling2D", pooled, [IMAGE], options))
    assert result.ravel().tolist() == [0, 5, 0, 0, 0, 0, 7, 0]


def test_unsupported_operators_and_cut_files_are_named(tools):
    Path("model.tflite").write_bytes(single_operator("SVDF", [X], [FLOAT])[0])
    assert "tflite.SVDF: 1 node, 't1'" in tools.refusal("model.tflite")
    Path("model.tflite").write_bytes(single_operator("ABS", [X], [FLOAT])[0][:-20])
    assert "cut short" in call("convert-model", "model.tflite", "-o", "m.ocel", status=1).stderr


def test_every_documented_operator_has_a_case():
    section = (ROOT / "docs/operators.md").read_text().split("## TFLite")[1]
    documented = set(section.split("<!-- generated -->")[1].replace(",", " ").split())
    tested = {case.values[0] for case in CASES} | set(NAMES)
    for others in ("import/test_tflite_state.py", "ops/test_fourier.py"):
        tested |= set(re.findall(r'"([A-Z_2]+)"', (Path(__file__).parents[1] / others).read_text()))
    assert documented - tested == {"Resampler", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"}
