"""Heads of one shape and different meanings give the box that they encode, or are refused."""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx.helper import make_node
from PIL import Image

import ocellus
from detectors import CELLS, SIDE, network
from helpers import make_model, noise
from tflite_helpers import Operator, Subgraph, Tensor, const, file_of, filled, pack

# One box in the network's pixels, and where it lies in a frame of twice the size.
CENTRED, CORNERS = np.array([24, 36, 32, 16]), np.array([8, 28, 40, 44])
BOX = 2 * CORNERS
PIXEL = (90, 120, 150)
GRID_SAMPLE = [
    *(make_node("Constant", [], [n], value_ints=[v]) for n, v in (("0", 0), ("2", 2), ("3", 3))),
    make_node("Slice", ["images", "0", "2", "3"], ["grid"]),
    make_node("GridSample", ["images", "grid"], ["sampled"]),
]


def arguments(tools, model, family):
    Image.new("RGB", (2 * SIDE, 2 * SIDE), PIXEL).save("photo.png")
    if isinstance(model, bytes):
        Path("m.tflite").write_bytes(model)
    path = "m.tflite" if isinstance(model, bytes) else tools.save(model)
    return path, "-i", "photo.png", "--detect", family, "--device", "reference"


def the_box(tools, model, family, *flags, score=0.9, kind=1):
    """Checks that the one detection is the box above."""
    (found,) = tools.report(*arguments(tools, model, family), *flags)["detections"]
    np.testing.assert_allclose(found["box"], BOX, atol=1e-3)
    assert (found["score"], found["class"]) == (pytest.approx(score, abs=1e-4), kind)
    return found


def refusal(tools, model, family):
    return tools.refusal(*arguments(tools, model, family))


def rows(count, *fields, others=0.0):
    """[1, count, fields], of which one row is in use."""
    row = np.hstack(fields)
    table = np.full((1, count, len(row)), others, np.float32)
    table[0, 5] = row
    return table


def columns(*fields):
    return rows(CELLS, *fields).transpose(0, 2, 1).copy()


def tflite(head, shape=(1, SIDE, SIDE, 3)):
    result = Tensor(head)
    adding = Operator("ADD", [const(head), const(np.zeros(1, "f4"))], [result], "Add")
    return file_of(Subgraph([Tensor(np.zeros(shape, "f4"))], [result], [adding]))


def onnx_channels_last(head):
    model = network({"y": head})
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    dimensions[1].dim_value, dimensions[3].dim_value = SIDE, 3
    return model


FILES = {
    "onnx": lambda head: network({"y": head}),
    "onnx, channels last": onnx_channels_last,
    "tflite": tflite,
    "tflite, channels first": lambda head: tflite(head, (1, 3, SIDE, SIDE)),
}
HEADS = {
    "v8": lambda unit: columns(CENTRED / unit, 0, 0.9, 0),
    "v5": lambda unit: rows(3 * CELLS, CENTRED / unit, 1, 0, 0.9),
    "suppressed": lambda unit: rows(30, CORNERS / unit, 0.9, 1),
}


@pytest.mark.parametrize("unit", [1, SIDE], ids=["pixels", "fractions"])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("file", FILES)
def test_pixels_or_fractions_follow_from_the_heads_values(tools, file, head, unit):
    the_box(tools, FILES[file](HEADS[head](unit)), "yolo")


def with_dictionary(contents, name, dictionary):
    """Attaches it as Ultralytics 8.1 does: as the labels of the first output."""
    builder = flatbuffers.Builder()

    def table(slot, offset, kind=0):
        builder.StartObject(8)
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        builder.PrependInt8Slot(2, kind, 0)
        return builder.EndObject()

    def list_of(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    attached = table(0, builder.CreateString(name), kind=2)
    builder.Finish(table(3, list_of(table(3, list_of(table(6, list_of(attached)))))), b"M001")
    model = schema.ModelT.InitFromPackedBuf(contents)
    model.metadata = [filled(schema.MetadataT, name="TFLITE_METADATA", buffer=len(model.buffers))]
    model.buffers.append(filled(schema.BufferT, data=np.frombuffer(builder.Output(), np.uint8)))
    file = io.BytesIO(pack(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, str(dictionary))
    return file.getvalue()


@pytest.mark.parametrize("name", ["temp_meta.txt", "other.txt"])
def test_a_python_dictionary_in_the_labels_place_gives_the_class_names(tools, name):
    names = {0: 'a "cat": \\', 1: "baker's\xa0dozen", 2: "grün \U000e0041"}
    dictionary = {"task": "detect", "imgsz": (64, 64), "half": False, "args": None, "names": names}
    contents = with_dictionary(tflite(HEADS["v8"](SIDE)), name, dictionary)
    assert the_box(tools, contents, "yolo")["label"] == names[1]
    model = ocellus.Model.load("m.tflite")
    assert (model.labels, model.with_detection("yolo").labels) == ([], list(names.values()))


def test_class_names_may_be_a_list(tools):
    model = network({"y": HEADS["v5"](1)}, {"names": ["cat", "dog"]})
    assert the_box(tools, model, "yolo")["label"] == "dog"


POINTS = np.random.default_rng(0).uniform((8, 8, 0), (56, 56, 1), (17, 3))


@pytest.mark.parametrize("has_metadata", [True, False])
def test_an_older_pose_model_has_boxes_in_fractions_and_points_in_pixels(tools, has_metadata):
    contents = tflite(columns(CENTRED / SIDE, 0.9, POINTS.ravel()))
    if has_metadata:
        dictionary = {"task": "pose", "names": {0: "person"}, "kpt_shape": [17, 3]}
        contents = with_dictionary(contents, "temp_meta.txt", dictionary)
    found = the_box(tools, contents, "yolo", kind=0)
    np.testing.assert_allclose(found["points"], POINTS * [2, 2, 1], atol=1e-3)


def test_points_without_a_confidence_need_their_shape(tools):
    model = network({"y": columns(CENTRED, 0.9, POINTS[:, :2].ravel())})
    assert "--points 17x2" in refusal(tools, model, "yolo")
    found = the_box(tools, model, "yolo", "--points", "17x2", kind=0)
    np.testing.assert_allclose(found["points"], POINTS[:, :2] * 2, atol=1e-3)
    detector = ocellus.Model.load("model.onnx").with_detection("yolo", points=(17, 2))
    assert detector.outputs[3].shape[1:] == [17, 2]


def test_an_angle_is_not_taken_for_a_score(tools):
    model = network({"y": columns(24, 36, 16, 32, 0, 0.9, np.pi / 2)})
    the_box(tools, model, "yolo")
    assert "radians" in refusal(tools, network({"y": columns(CENTRED, 0, 0.9, 70)}), "yolo")


def layered(last_part):
    """A head of 1x1 convolutions: a box, two classes, and what `last_part` makes of `raw`."""
    nodes, constants = [], {"shape": np.array([1, 7, -1]), "sizes": np.array([4, 2, 1])}
    for stride in (8, 16, 32):
        constants[f"w{stride}"] = np.zeros((7, 3, 1, 1), "f4")
        nodes += [
            make_node("Conv", ["images", f"w{stride}"], [f"c{stride}"], strides=[stride] * 2),
            make_node("Reshape", [f"c{stride}", "shape"], [f"r{stride}"]),
        ]
    nodes += [
        make_node("Concat", ["r8", "r16", "r32"], ["all"], axis=2),
        make_node("Split", ["all", "sizes"], ["box", "logits", "raw"], axis=1),
        make_node("Sigmoid", ["logits"], ["chances"]),
        *last_part,
        make_node("Concat", ["box", "chances", "last"], ["y"], axis=1),
    ]
    constants |= {"quarter": np.float32(0.25), "pi": np.float32(np.pi)}
    return make_model(nodes, {"images": noise(1, 3, SIDE, SIDE)}, constants)


def test_an_angle_is_known_by_its_arithmetic_even_while_it_is_under_1(tools):
    angle = [
        make_node("Sigmoid", ["raw"], ["share"]),
        make_node("Sub", ["share", "quarter"], ["turns"]),
        make_node("Mul", ["turns", "pi"], ["last"]),
    ]
    detector = ocellus.Model.load(tools.save(layered(angle))).with_detection("yolo")
    assert detector.outputs[3].name == "corners"
    plain = layered([make_node("Sigmoid", ["raw"], ["last"])])
    assert tools.report(*arguments(tools, plain, "yolo"))["detections"][0]["score"] == 0.5


def test_yolov9s_main_head_follows_its_auxiliary_one(tools):
    outputs = {"auxiliary": columns(CENTRED / 2, 0.5, 0, 0), "main": HEADS["v8"](1)}
    the_box(tools, network(outputs), "yolo")


def test_feature_maps_are_not_taken_for_prototypes(tools):
    outputs = {"y": columns(CENTRED, 0, 0.9, [0] * 8), "map": noise(1, 9, 8, 8)}
    the_box(tools, network(outputs), "yolo")
    assert "masks" not in str(tools.report(*arguments(tools, network(outputs), "yolo"))["outputs"])


def test_heads_of_different_kinds_need_a_choice(tools):
    model = network({"dense": columns(CENTRED / 2, 0.5, 0), "boxes": HEADS["suppressed"](1)})
    assert "'dense' or 'boxes': name one with --head" in refusal(tools, model, "yolo")
    the_box(tools, model, "yolo", "--head", "boxes")


@pytest.mark.parametrize("chances", [[0.9], [0, 0.9, 0]])
def test_yolov6_is_a_yolo_though_it_has_yoloxs_shape(tools, chances):
    head = rows(CELLS, CENTRED, 1, chances)
    head[..., 4] = 1
    the_box(tools, network({"y": head}), "yolo", kind=np.argmax(chances))
    assert "Use the family 'yolo'" in refusal(tools, network({"y": head}), "yolox")


def test_yolox_is_known_to_be_decoded_by_its_head_alone(tools):
    the_box(tools, network({"y": rows(CELLS, CENTRED, 0.9, 0, 1)}), "yolox")
    # Row 5 is the cell at x = 5 and y = 0, of the stride 8.
    codes = rows(CELLS, CENTRED[:2] / 8 - [5, 0], np.log(CENTRED[2:] / 8), 0.9, 0, 1)
    elsewhere = [make_node("Exp", ["images"], ["unrelated"])]
    the_box(tools, network({"y": codes}, nodes=elsewhere), "yolox")
    assert "'yolox'" in refusal(tools, network({"y": codes}), "yolo")


@pytest.mark.parametrize("scores", [(0.9, 1), (0.1, 0.9)], ids=["best", "two classes"])
def test_rt_detr_is_told_its_family(tools, scores):
    model = network({"y": rows(300, CENTRED / SIDE, scores)})
    assert "Use the family 'detr'" in refusal(tools, model, "yolo")
    the_box(tools, model, "detr")


def test_a_yolo_is_told_its_family(tools):
    assert "Use the family 'yolo'" in refusal(tools, network({"y": HEADS["suppressed"](1)}), "detr")


def logit(chance):
    return np.log(chance / (1 - chance))


def softmax_logits():
    logits = rows(20, np.log([0.03, 0.9, 0.03, 0.04]))
    logits[0, np.arange(20) != 5, 3] = 6
    return logits


@pytest.mark.parametrize("names", [("pred_boxes", "logits"), ("a", "b")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_detr_of_three_classes_has_its_boxes_in_either_output(tools, names, order):
    outputs = list(zip(names, (rows(20, CENTRED / SIDE), softmax_logits()), strict=True))
    the_box(tools, network(dict(outputs[::order])), "detr")


def test_logits_that_are_low_for_every_class_take_a_sigmoid(tools):
    logits = rows(300, -6, -6, -6, -6, logit(0.9), others=-6)
    model = network({"logits": logits, "pred_boxes": rows(300, CENTRED / SIDE)})
    the_box(tools, model, "detr", kind=4)


def test_a_detr_with_reference_points_takes_a_sigmoid(tools):
    """Conditional DETR adds them to the centre alone, before the boxes' sigmoid."""
    nodes = [
        make_node("GlobalAveragePool", ["images"], ["pooled"]),
        make_node("Flatten", ["pooled"], ["features"]),
        make_node("MatMul", ["features", "weights"], ["product"]),
        make_node("Add", ["product", "bias"], ["codes"]),
        make_node("Split", ["codes"], ["offset", "size"], axis=2, num_outputs=2),
        make_node("Add", ["offset", "reference"], ["centre"]),
        make_node("Concat", ["centre", "size"], ["joined"], axis=2),
        make_node("Sigmoid", ["joined"], ["pred_boxes"]),
        make_node("Identity", ["table"], ["logits"]),
    ]
    constants = {
        "weights": np.zeros((3, 4), "f4"),
        "bias": rows(20, logit(CENTRED / SIDE) - [1, 1, 0, 0]),
        "reference": np.ones((1, 20, 2), "f4"),
        "table": rows(20, -0.5, logit(0.9), -0.5, others=-0.5),
    }
    inputs = {"images": noise(1, 3, SIDE, SIDE)}
    the_box(tools, make_model(nodes, inputs, constants, ["logits", "pred_boxes"]), "detr")


@pytest.mark.parametrize(
    ("names", "nodes", "expected"),
    [
        (("dets", "labels"), [], [-0.577, 0.065, 0.810]),
        (
            ("pred_boxes", "logits"),
            [
                make_node("Constant", [], ["ones"], value_floats=[1.0] * 3),
                make_node("InstanceNormalization", ["images", "ones", "ones"], ["normalised"]),
            ],
            [-0.577, 0.065, 0.810],
        ),
        (("pred_boxes", "logits"), [], np.divide(PIXEL, 255)),
    ],
    ids=["RF-DETR", "Deformable DETR", "RT-DETR"],
)
def test_each_deformable_detr_gets_its_own_normalisation(tools, names, nodes, expected):
    values = (rows(20, CENTRED / SIDE), rows(20, -6, logit(0.9), -6, others=-6))
    model = network(dict(zip(names, values, strict=True)), nodes=GRID_SAMPLE + nodes)
    the_box(tools, model, "detr", "--tensor", "images/preprocessing/result", "-o", "out")
    np.testing.assert_allclose(np.load("out/output_3.npy")[0, :, 9, 9], expected, atol=1e-3)
