"""Semantic segmenters, on made-up networks that give each pixel the class of its nearest colour."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from detectors import network
from helpers import call, make_model, noise

COLOURS = np.uint8([[0, 0, 0], [250, 0, 0], [0, 250, 0], [0, 0, 250], [250, 250, 250]])
NAMES = ["background", "poppy", "grass", "sky", "snow"]
PAINTS = np.array([[0, 80, 255], [0, 235, 235], [255, 150, 0], [215, 200, 255], [255, 235, 0]])
SIDE = 40
FLAGS = ("--mean", "0", "--std", "1", "--no-antialias", "--device", "host")
LABELLED = (*FLAGS, "--labels", "labels.txt")


def choice(axis, keeps, to=TensorProto.INT64):
    return [
        make_node("ArgMax", ["ordered"], ["best"], axis=axis, keepdims=keeps),
        make_node("Cast", ["best"], ["y"], to=to),
    ]


FIRST, LAST = [0, 1, 2, 3], [0, 2, 3, 1]
PLAIN = [make_node("Identity", ["ordered"], ["y"])]
HEADS = {
    "scores first": (FIRST, PLAIN),
    "scores last": (LAST, PLAIN),
    "quantised scores": (LAST, [make_node("QuantizeLinear", ["ordered", "step", "zero"], ["y"])]),
    "classes": (FIRST, choice(1, 0)),
    "i32 classes, a channel first": (FIRST, choice(1, 1, TensorProto.INT32)),
    "u8 classes, a channel last": (LAST, choice(-1, 1, TensorProto.UINT8)),
    "float classes": (FIRST, choice(1, 0, TensorProto.FLOAT)),
}


def segmenter(head="scores first", classes=5, stride=1, is_open=False):
    order, nodes = HEADS.get(head, head) if isinstance(head, str) else head
    colours = COLOURS[:classes].astype("f4") / 250
    constants = {
        "w": 2 * colours[..., None, None] / 250,
        "b": -(colours**2).sum(1),
        "step": np.float32(0.05),
        "zero": np.uint8(128),
    }
    steps = [
        make_node("AveragePool", ["x"], ["p"], kernel_shape=[stride] * 2, strides=[stride] * 2),
        make_node("Conv", ["p", "w", "b"], ["scores"]),
        make_node("Transpose", ["scores"], ["ordered"], perm=order),
    ]
    model = make_model([*steps, *nodes], {"x": np.zeros((1, 3, SIDE, SIDE), "f4")}, constants)
    for axis in (2, 3) if is_open else ():
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side_{axis}"
    return model


def scene(classes=5):
    """320 x 160, in blocks of 16 x 16, which every fit lays on whole cells."""
    blocks = np.random.default_rng(3).integers(0, classes, (10, 20))
    return blocks.repeat(16, 0).repeat(16, 1).astype(np.uint8)


@pytest.fixture(autouse=True)
def files(tools):
    Image.fromarray(COLOURS[scene()]).save("photo.png")
    Path("labels.txt").write_text("\n".join(NAMES))


def written(name="out/output_0.png"):
    with Image.open(name) as picture:
        return np.array(picture)


def areas_of(truth, names=NAMES):
    counts = np.bincount(truth[truth != 255])
    return [
        {"class": i, "label": names[i], "pixels": n, "share": pytest.approx(n / truth.size)}
        for i, n in sorted(enumerate(counts), key=lambda pair: -pair[1])
        if n
    ]


def predictor(path, fit="stretch", **options):
    model = ocellus.Model.load(path).with_preprocessing(mean=0, std=1, fit=fit, antialias=False)
    return ocellus.Predictor(model.with_labels(NAMES), device="host", **options)


@pytest.mark.parametrize("head", HEADS)
def test_each_layout_gives_an_indexed_png_and_areas_beside_its_own_array(tools, head):
    model = tools.save(segmenter(head))
    (own,) = tools.run(model, ["photo.png"], *FLAGS)
    (kept,) = tools.run(model, ["photo.png"], *LABELLED)
    np.testing.assert_array_equal(kept, own)
    assert Image.open("out/output_0.png").mode == "P"
    np.testing.assert_array_equal(written(), scene())
    assert tools.last["areas"] == areas_of(scene())
    assert "top" not in tools.last
    assert tools.report(model, "-i", "photo.png", *LABELLED)["areas"] == areas_of(scene())


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "corner", "crop"])
@pytest.mark.parametrize("is_tall", [False, True])
def test_the_map_lies_on_the_frame_whatever_the_fit(tools, fit, is_tall):
    truth = scene()
    Image.fromarray(COLOURS[truth.T if is_tall else truth]).save("photo.png")
    if fit == "crop":
        truth[:, :80] = truth[:, 240:] = 255
    truth = truth.T if is_tall else truth
    model = tools.save(segmenter())
    tools.run(model, ["photo.png"], *LABELLED, "--fit", fit)
    np.testing.assert_array_equal(written(), truth)
    assert tools.last["areas"] == areas_of(truth)
    result = predictor(model, fit)("photo.png")
    np.testing.assert_array_equal(result.class_map, truth)
    assert list(result.outputs) == ["y"]


@pytest.mark.parametrize("size", [(1, 1), (23, 17), (333, 97)])
def test_a_pixel_has_the_class_of_the_cell_under_its_centre(tools, size):
    scores = noise(1, 5, 64, 64)
    result = predictor(tools.save(network({"y": scores})))(np.zeros((*size, 3), np.uint8))
    rows, columns = ((2 * np.arange(side) + 1) * 64 // (2 * side) for side in size)
    np.testing.assert_array_equal(result.class_map, scores[0].argmax(0)[rows][:, columns])
    assert sum(area.pixels for area in result.areas) == size[0] * size[1]


def test_the_device_gives_bytes_in_place_of_scores_that_nobody_wants(tools, device):
    flags = ("--mean", "0", "--std", "1", "--no-antialias", "--labels", "labels.txt")
    report = tools.report(tools.save(segmenter()), "-i", "photo.png", *flags, "--device", device)
    assert report["outputs"] == [{"name": "class_map", "type": "u8", "shape": [1, SIDE, SIDE]}]
    assert report["areas"] == areas_of(scene())


@pytest.mark.parametrize("is_open", [False, True])
def test_coarse_scores_are_interpolated_before_the_choice(tools, is_open):
    picture = cv2.resize(np.uint8(np.abs(noise(10, 10, 3)).clip(0, 2) * 125), (SIDE, SIDE))
    result = predictor(tools.save(segmenter(stride=4, is_open=is_open)))(picture)
    scores = cv2.resize(result.outputs["y"][0].transpose(1, 2, 0), (SIDE, SIDE))
    chosen = np.take_along_axis(scores, result.class_map[..., None], 2)[..., 0]
    np.testing.assert_allclose(chosen, scores.max(2), atol=1e-5)


@pytest.mark.parametrize("head", ["scores first", "scores last", "classes"])
def test_a_network_of_any_size_and_one_in_tiles_give_each_pixel_its_own_class(tools, head):
    truth = np.random.default_rng(0).integers(0, 5, (90, 131))
    Image.fromarray(COLOURS[truth]).save("photo.png")
    tools.run(tools.save(segmenter(head, is_open=True)), ["photo.png"], *LABELLED)
    np.testing.assert_array_equal(written(), truth)
    model = tools.save(segmenter(head))
    tools.run(model, ["photo.png"], *LABELLED, "--tile")
    np.testing.assert_array_equal(written(), truth)
    np.testing.assert_array_equal(predictor(model, tile=True)("photo.png").class_map, truth)


def test_classes_are_tinted_but_not_the_background_and_a_legend_names_them(tools):
    model = tools.save(segmenter())
    tools.run(model, ["photo.png"], *LABELLED, "--fit", "letterbox", "--draw")
    drawn, photo = written("out/drawn.png"), COLOURS[scene()]
    tinted = np.where(scene()[..., None] == 0, photo, 0.55 * photo + 0.45 * PAINTS[scene()])
    is_legend = np.abs(drawn - tinted).max(2) > 1
    assert not is_legend[70:].any()
    assert not is_legend[:, 110:].any()
    assert list(dict.fromkeys(map(tuple, drawn[:, 0][is_legend[:, 0]]))) == [
        *map(tuple, PAINTS[1:])
    ]
    palette = np.reshape(Image.open("out/output_0.png").getpalette(), (-1, 3))
    np.testing.assert_array_equal(palette[:5], [[0, 0, 0], *PAINTS[1:]])
    assert len(np.unique(palette, axis=0)) == 256
    np.testing.assert_array_equal(predictor(model, "letterbox")("photo.png").drawn, drawn)


def test_videos_and_folders_give_a_map_for_each_frame(tools):
    truths = [scene(), scene()[::-1]]
    Path("clip.y4m").write_bytes(frames.to_y4m([frames.to_nv12(COLOURS[t]) for t in truths]))
    Path("photos").mkdir()
    for number, truth in enumerate(truths):
        Image.fromarray(COLOURS[truth]).save(f"photos/{number}.png")
    model = tools.save(segmenter())
    for source, flags in (
        ("clip.y4m", ["--arrays"]),
        ("clip.y4m", ["--arrays", "--batch"]),
        ("photos", []),
    ):
        said = tools.run_model(model, "-i", source, *LABELLED, *flags, "-o", "out").stdout
        for number, (line, truth) in enumerate(zip(said.splitlines(), truths, strict=True)):
            assert json.loads(line)["areas"] == areas_of(truth)
            np.testing.assert_array_equal(written(f"out/{number:06}/output_0.png"), truth)
    tools.run_model(model, "-i", "clip.y4m", *LABELLED, "-o", "drawn.mp4")
    for frame, truth in zip(ocellus.Source("drawn.mp4"), truths, strict=True):
        centres = truth[8::16, 120::16]
        tinted = 0.55 * COLOURS[centres] + 0.45 * PAINTS[centres] * (centres[..., None] > 0)
        np.testing.assert_allclose(frame.picture[8::16, 120::16], tinted, atol=20)


def test_a_converted_model_keeps_its_labels_and_its_choice(tools):
    model = tools.save(segmenter())
    flags = (*FLAGS[:5], "--fit", "letterbox", "--labels", "labels.txt")
    for more, output in (((), "y"), (("--class-map",), "class_map")):
        call("convert-model", model, *flags, *more, "-o", "m.ocel")
        result = ocellus.Predictor("m.ocel", device="host")("photo.png")
        assert list(result.outputs) == [output]
        result.save_class_map("map.png")
        np.testing.assert_array_equal(written("map.png"), scene())
        assert tools.report("m.ocel", "-i", "photo.png", *FLAGS[5:])["areas"] == areas_of(scene())


def test_preprocessing_may_follow_the_choice(tools):
    model = ocellus.Model.load(tools.save(segmenter())).with_class_map()
    model = model.with_preprocessing(mean=0, std=1, fit="letterbox", antialias=False)
    result = ocellus.Predictor(model, device="host")("photo.png")
    np.testing.assert_array_equal(result.class_map, scene())
    assert {area.label for area in result.areas} == {f"class {i}" for i in range(5)}


def test_an_array_as_the_input_gives_a_map_of_its_own_size(tools):
    truth = scene()[:SIDE, :SIDE]
    x = COLOURS[truth].transpose(2, 0, 1)[None].astype("f4")
    tools.run(tools.save(segmenter()), [x], *LABELLED[5:])
    np.testing.assert_array_equal(written(), truth)


@pytest.mark.parametrize("head", ["scores last", "classes"])
@pytest.mark.parametrize("names", [NAMES[1:], [*NAMES, "void"]])
def test_labels_must_be_as_many_as_the_classes(tools, head, names):
    Path("labels.txt").write_text("\n".join(names))
    model = tools.save(segmenter(head))
    words = f"{len(names)} labels, but the model has 5 classes"
    assert words in tools.refusal(model, "-i", "photo.png", *LABELLED)
    assert words in call("convert-model", model, *LABELLED[7:], "-o", "m.ocel", status=1).stderr
    with pytest.raises(ocellus.Error, match=words):
        ocellus.Model.load(model).with_labels(names).with_class_map()


def test_an_arg_max_needs_no_flag_and_bare_scores_are_drawn_with_a_word(tools):
    drawings = []
    for head, is_said in (("classes", False), ("scores first", True)):
        flags = (tools.save(segmenter(head)), "-i", "photo.png", *FLAGS)
        assert ("areas" in tools.report(*flags)) != is_said
        said = tools.run_model(*flags, "-o", "drawn.png").stderr
        assert ("is taken for the scores of 5 classes" in said) == is_said
        assert "taken" not in tools.run_model(*flags, "--class-map", "-o", "drawn.png").stderr
        drawings.append(written("drawn.png"))
    np.testing.assert_array_equal(*drawings)


def test_three_channels_are_a_picture_until_labels_or_the_flag_say_otherwise(tools):
    Image.fromarray(COLOURS[scene(3)]).save("photo.png")
    Path("labels.txt").write_text("\n".join(NAMES[:3]))
    softmax = (FIRST, [make_node("Softmax", ["ordered"], ["y"], axis=1)])
    flags = (tools.save(segmenter(softmax, classes=3)), "-i", "photo.png", *FLAGS)
    assert "written as a picture" in tools.run_model(*flags, "-o", "out").stderr
    assert written().shape == (SIDE, SIDE, 3)
    assert "a picture or a class map" in tools.refusal(*flags, "--draw")
    for more in (["--class-map"], ["--labels", "labels.txt"]):
        assert tools.run_model(*flags, *more, "-o", "out").stderr == ""
        np.testing.assert_array_equal(written(), scene(3))


def test_one_channel_has_two_classes_only_behind_a_sigmoid(tools):
    logits = noise(1, 1, 64, 64)
    model = network({"z": logits})
    flags = ("-i", "photo.png", *FLAGS, "--class-map")
    assert "one channel and no sigmoid" in tools.refusal(tools.save(model), *flags)
    model.graph.node.append(make_node("Sigmoid", ["z"], ["y"]))
    model.graph.output[0].name = "y"
    Image.new("RGB", (64, 64)).save("photo.png")
    tools.run(tools.save(model), [], *flags)
    np.testing.assert_array_equal(written(), logits[0, 0] > 0)


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ((1, 10), "a class map needs"),
        ((1, 2, 4, 64), "proportions"),
        ((1, 8, 8, 8), "first or last"),
    ],
)
def test_what_is_no_clear_map_is_refused(tools, shape, words):
    model = tools.save(network({"y": noise(*shape)}))
    assert words in tools.refusal(model, "-i", "photo.png", *FLAGS, "--class-map")


def test_more_than_255_classes_take_16_bits(tools):
    scores = noise(1, 300, 64, 64)
    Image.new("RGB", (128, 64)).save("photo.png")
    tools.run(
        tools.save(network({"y": scores})), ["photo.png"], *FLAGS, "--class-map", "--fit", "crop"
    )
    expected = np.pad(scores[0].argmax(0), ((0, 0), (32, 32)), constant_values=65535)
    np.testing.assert_array_equal(written(), expected)
