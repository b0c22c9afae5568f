"""A detector that really looks at its picture, and pictures whose right boxes are known.

An object is a rectangle of full green, whose red level gives its number. The detector's box is that
of the pixels which it sees, so an object that a tile cuts gives a piece, as with a trained network.
"""

import numpy as np
from onnx import helper, numpy_helper
from onnx.helper import make_node

from detectors import CELLS, SIDE
from helpers import make_model

NAMES = {0: "ant", 1: "bee", 2: "cow"}
FEWEST_PIXELS = 12
"""Of the network's image. It misses a smaller object."""


def class_of(number):
    return number % len(NAMES)


def score_of(number):
    return 0.9 - 0.005 * number


def picture(boxes, width, height):
    """u8 [1, H, W, 3]. A later box covers the earlier ones."""
    pixels = np.zeros((1, height, width, 3), np.uint8)
    for number, (x0, y0, x1, y1) in enumerate(boxes):
        pixels[0, y0:y1, x0:x1] = (3 * number + 3, 255, 0)
    return pixels


def detector(task="detect"):
    """In YOLOv8's layout. A pose is the box's centre, and a mask is all that is green."""
    numbers = np.arange(CELLS)
    places = np.arange(SIDE, dtype="f4")
    constants = {
        "levels": ((3 * numbers + 3) / 255).astype("f4").reshape(1, CELLS, 1, 1),
        "chances": (np.eye(3)[class_of(numbers)].T * score_of(numbers)).astype("f4")[None],
        "from_start": places + 1,
        "from_end": SIDE - places,
        "row": np.array([0, 1, CELLS]),
        **{f"axis_{name}": np.array(list(map(int, name))) for name in ("2", "3", "23")},
        **{
            name: np.float32(value)
            for name, value in {
                "near": 0.5 / 255,
                "full": 0.998,
                "half": 0.5,
                "side": SIDE,
                "few": FEWEST_PIXELS - 0.5,
                "zero": 0,
            }.items()
        },
    }
    nodes = [make_node("Split", ["images"], ["red", "green", "blue"], axis=1, num_outputs=3)]

    def add(op, *inputs, name=None, **attributes):
        nodes.append(make_node(op, inputs, [name or f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    is_own = add("Less", add("Abs", add("Sub", "red", "levels")), "near")
    own = add("Cast", add("And", is_own, add("Greater", "green", "full")), to=1)
    centres, sizes = [], []
    for across in ("axis_2", "axis_3"):
        line = add("ReduceMax", own, across, keepdims=0)
        end, rest = (
            add("Reshape", add("ReduceMax", add("Mul", line, ramp), "axis_2"), "row")
            for ramp in ("from_start", "from_end")
        )
        start = add("Sub", "side", rest)
        centres.append(add("Mul", add("Add", start, end), "half"))
        sizes.append(add("Sub", end, start))
    area = add("Reshape", add("ReduceSum", own, "axis_23"), "row")
    seen = add("Cast", add("Greater", area, "few"), to=1)
    rows = [*centres, *sizes, add("Mul", seen, "chances")]
    outputs, metadata = ["output0"], {"task": task, "names": NAMES}
    if task == "pose":
        rows += [*centres, seen]
        metadata["kpt_shape"] = [1, 3]
    elif task == "obb":
        rows.append(add("Mul", seen, "zero"))
    elif task == "segment":
        constants["first"] = np.eye(32, dtype="f4")[0].reshape(1, 32, 1)
        constants["planes"] = constants["first"][..., None]
        rows.append(add("Mul", seen, "first"))
        green = add("AveragePool", "green", kernel_shape=[4, 4], strides=[4, 4])
        outputs.append(add("Mul", add("Sub", green, "half"), "planes", name="output1"))
    add("Concat", *rows, axis=1, name="output0")
    model = make_model(nodes, {"images": np.zeros((1, 3, SIDE, SIDE), "f4")}, constants, outputs)
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model


def suppressing_detector():
    """In YOLOv7's layout: a row of the frame's number, two corners, the class and the score."""
    model = detector()
    constants = {"parts": [2, 2, 3], "columns": [1, 1, 1], "most": [CELLS]}
    constants |= {"by_four": [-1, 4], "by_one": [-1, 1], "least": np.float32([0.1])}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array(values), name) for name, values in constants.items()
    )
    model.graph.node.extend(
        [
            make_node("Split", ["output0", "parts"], ["centres", "sizes", "kinds"], axis=1),
            make_node("Mul", ["sizes", "half"], ["radii"]),
            make_node("Sub", ["centres", "radii"], ["low"]),
            make_node("Add", ["centres", "radii"], ["high"]),
            make_node("Concat", ["low", "high"], ["ends"], axis=1),
            make_node("Transpose", ["ends"], ["all"], perm=[0, 2, 1]),
            make_node("NonMaxSuppression", ["all", "kinds", "most", "half", "least"], ["won"]),
            make_node("Split", ["won", "columns"], ["frame", "kind", "cell"], axis=1),
            make_node("Reshape", ["all", "by_four"], ["list"]),
            make_node("GatherND", ["list", "cell"], ["box"]),
            make_node("GatherND", ["kinds", "won"], ["scores"]),
            make_node("Reshape", ["scores", "by_one"], ["score"]),
            make_node("Cast", ["frame"], ["real_frame"], to=1),
            make_node("Cast", ["kind"], ["real_kind"], to=1),
            make_node("Concat", ["real_frame", "box", "real_kind", "score"], ["output"], axis=1),
        ]
    )
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("output", 1, ["n", 7]))
    del model.metadata_props[:]
    return model


def scattered(width, height, seed, sides=(5, 12), cell=40):
    """One box in each of some cells of a grid, so that none covers another."""
    random = np.random.default_rng(seed)
    cells = [(x, y) for y in range(height // cell) for x in range(width // cell)]
    boxes = []
    for place in random.permutation(cells)[: CELLS - 4]:
        size = random.integers(*sides, 2)
        corner = place * cell + random.integers(0, cell - size)
        boxes.append([*corner, *(corner + size)])
    return np.array(boxes)
