"""A second model on each box, against ONNX Runtime and LiteRT on crops that Pillow has cut."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx.helper import make_node
from PIL import Image

import blobs
import ocellus
from helpers import ROOT, call, make_model, noise, value_info

SIZE = (64, 48)
BOXES = np.array([[2, 3, 30, 20], [35, 5, 45, 44], [8, 26, 28, 40]])
LABELS = ["plain", "striped, or not", "grün", "斑点", "{}"]
MEAN, STD = [120, 100, 90], [60, 50, 70]
FLAGS = ("--then-mean", "120,100,90", "--then-std", "60,50,70")
HEIGHT, WIDTH = 12, 8


def frame_with(boxes, size=SIZE):
    """The detector does not look at blue, which gives each crop a pattern of its own."""
    frame = blobs.picture(boxes, *size)
    frame[..., 2] = np.random.default_rng(0).integers(0, 256, frame.shape[:3])
    return frame


def classifier(last="Identity"):
    nodes = [
        make_node("Conv", ["x", "filters"], ["features"]),
        make_node("Reshape", ["features", "one_row"], ["flat"]),
        make_node("MatMul", ["flat", "weights"], ["sums"]),
        make_node(last, ["sums"], ["scores"]),
    ]
    constants = {
        "filters": noise(2, 3, 3, 3) / 5,
        "one_row": np.array([1, -1]),
        "weights": noise(120, 5, seed=1) / 10,
    }
    return make_model(nodes, {"x": noise(1, 3, HEIGHT, WIDTH)}, constants)


def loaded(model):
    return ocellus.Model.from_bytes(model.SerializeToString())


def detector(**options):
    return loaded(blobs.detector()).with_detection("yolo", **options)


def crop(frame, box, size=(WIDTH, HEIGHT)):
    """f32 [H, W, 3], not rounded."""
    planes = (Image.fromarray(frame[0, ..., channel].astype("f4")) for channel in range(3))
    box = tuple(map(float, box))
    return np.dstack([each.resize(size, Image.Resampling.BILINEAR, box) for each in planes])


def expected_rows(model, crops):
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    inputs = (((each - MEAN) / STD).astype("f4").transpose(2, 0, 1)[None] for each in crops)
    return np.vstack([peer.run(None, {"x": x})[0] for x in inputs])


def run(model, frame, device="host"):
    return ocellus.Session(model, device=device).run({"images": frame})


@pytest.mark.parametrize("last", ["Identity", "Softmax", "LogSoftmax", "Sigmoid"])
def test_a_classifier_gives_each_box_its_row_and_its_best_class(last):
    frame = frame_with(BOXES)
    found = run(detector().with_second_model(loaded(classifier(last)), mean=MEAN, std=STD), frame)
    rows = expected_rows(classifier(last), [crop(frame, box) for box in BOXES])
    np.testing.assert_allclose(found["boxes"], BOXES, atol=1e-3)
    np.testing.assert_allclose(found["second/scores"], rows, atol=1e-3)
    if last in ("Identity", "LogSoftmax"):
        rows = np.exp(rows) / np.exp(rows).sum(1, keepdims=True)
    np.testing.assert_array_equal(found["second_classes"], rows.argmax(1))
    np.testing.assert_allclose(found["second_scores"], rows.max(1), atol=1e-3)


def test_any_number_of_boxes_takes_no_further_compile(tmp_path):
    model = detector().with_tiles().with_second_model(loaded(classifier()), mean=MEAN, std=STD)
    session = ocellus.Session(model, cache_dir=tmp_path)
    boxes = blobs.scattered(400, 300, 0)
    compiled = []
    for count in (0, 3, 1, 67, 2, 0):
        frame = frame_with(boxes[:count], (400, 300))
        found = session.run({"images": frame})
        assert found["second/scores"].shape == (count, 5)
        assert found["second_classes"].shape == (count,)
        if count > 0:
            rows = expected_rows(classifier(), [crop(frame, box) for box in boxes[:count]])
            np.testing.assert_allclose(found["second/scores"], rows, atol=2e-3)
        compiled.append(session.counters.programs_compiled)
    assert compiled[1] == compiled[-1]


def test_it_combines_with_classes_tiles_and_a_batch_in_any_order():
    second = loaded(classifier()).with_preprocessing(mean=MEAN, std=STD, batch=True)
    lists = [blobs.scattered(200, 130, seed)[:6] for seed in (0, 1)]
    frames = [frame_with(boxes, (200, 130)) for boxes in lists]
    crops = [crop(f, box) for f, boxes in zip(frames, lists, strict=True) for box in boxes[1::3]]
    for model in (
        detector(batch=True).with_second_model(second).with_tiles().with_classes("bee"),
        detector(batch=True).with_classes("bee").with_tiles().with_second_model(second),
    ):
        found = run(model, np.vstack(frames))
        assert found["frames"].tolist() == [0, 0, 1, 1]
        np.testing.assert_allclose(
            found["second/scores"], expected_rows(classifier(), crops), atol=2e-3
        )


def test_each_model_gets_its_own_order_of_channels():
    frame = frame_with(BOXES)
    crops = [crop(frame, box) for box in BOXES]
    second = loaded(classifier())
    found = run(detector().with_second_model(second, mean=MEAN, std=STD, order="bgr"), frame)
    swapped = expected_rows(classifier(), [each[..., ::-1] for each in crops])
    np.testing.assert_allclose(found["second/scores"], swapped, atol=1e-3)
    model = detector(order="bgr").with_second_model(second, mean=MEAN, std=STD)
    found = run(model, frame[..., ::-1])
    np.testing.assert_allclose(found["second/scores"], swapped, atol=1e-3)


def test_a_crop_has_its_margin_and_its_fit():
    same = make_model([make_node("Identity", ["x"], ["y"])], {"x": noise(1, 16, 16, 3)})
    frame = frame_with([[16, 20, 48, 36]])

    def seen(**options):
        found = run(detector().with_second_model(loaded(same), mean=0, std=1, **options), frame)
        assert "second_classes" not in found
        return found["second/y"][0]

    np.testing.assert_allclose(seen(margin=0.25), crop(frame, (8, 16, 56, 40), (16, 16)), atol=0.01)
    np.testing.assert_allclose(seen(fit="crop"), frame[0, 20:36, 24:40], atol=0.01)
    for fit, top in (("letterbox", 4), ("corner", 0)):
        expected = np.zeros((16, 16, 3))
        expected[top : top + 8] = crop(frame, (16, 20, 48, 36), (16, 8))
        np.testing.assert_allclose(seen(fit=fit), expected, atol=0.01)


def test_a_second_models_crop_fraction_applies_to_each_box():
    same = make_model([make_node("Identity", ["x"], ["y"])], {"x": noise(1, 8, 8, 3)})
    frame = frame_with([[16, 20, 48, 36]])
    for keywords in ({"crop_fraction": 0.5, "interpolation": "bicubic"}, {"resize": (32, 16)}):
        second = loaded(same).with_preprocessing(**keywords)
        found = run(detector().with_second_model(second), frame)
        np.testing.assert_allclose(found["second/y"][0], frame[0, 24:32, 28:36], atol=0.01)


def test_the_labels_are_kept_in_the_file_and_printed(tools):
    frame = frame_with(BOXES)
    Image.fromarray(frame[0]).save("photo.png")
    Path("labels.txt").write_text("\n".join(LABELS), encoding="utf-8")
    first, second = tools.save(blobs.detector()), tools.save(classifier("Softmax"), "second.onnx")
    own = ("--mean", FLAGS[1], "--std", FLAGS[3], "--labels", "labels.txt")
    call("convert-model", second, *own, "-o", "second.ocel")
    call("convert-model", first, "--then", "second.ocel", "-o", "both.ocel")
    both = ocellus.Model.load("both.ocel")
    assert (both.labels, both.second_labels) == (list(blobs.NAMES.values()), LABELS)
    rows = expected_rows(classifier("Softmax"), [crop(frame, box) for box in BOXES])
    for model in (("both.ocel",), (first, "--then", second, *FLAGS, "--then-labels", "labels.txt")):
        found = tools.report(*model, "-i", "photo.png", "--device", "host")["detections"]
        assert [each["second"]["label"] for each in found] == [LABELS[i] for i in rows.argmax(1)]
        assert [each["second"]["class"] for each in found] == rows.argmax(1).tolist()
        np.testing.assert_allclose(
            [each["second"]["score"] for each in found], rows.max(1), atol=1e-3
        )


def test_a_detector_in_python_gives_each_box_its_second_class():
    boxes = blobs.scattered(200, 130, 0)
    frame = frame_with(boxes, (200, 130))
    second = loaded(classifier()).with_preprocessing(mean=MEAN, std=STD).with_labels(LABELS)
    result = ocellus.Detector(loaded(blobs.detector()), tile=True, then=second, device="host")(
        frame[0]
    )
    best = expected_rows(classifier(), [crop(frame, box) for box in boxes]).argmax(1)
    np.testing.assert_allclose(result.boxes, boxes, atol=0.01)
    assert [each.label for each in result.second] == [LABELS[i] for i in best]


def test_several_streams_share_the_tiles_and_the_second_model(tools):
    lists = [blobs.scattered(200, 130, seed)[:count] for seed, count in enumerate((4, 7))]
    frames = [frame_with(boxes, (200, 130)) for boxes in lists]
    flags = ["--then", tools.save(classifier(), "second.onnx"), *FLAGS, "--tile", "--json"]
    for name, frame in zip("ab", frames, strict=True):
        Path(name).mkdir()
        Image.fromarray(frame[0]).save(f"{name}/0.png")
        flags += ["-i", name]
    said = tools.run_model(tools.save(blobs.detector()), *flags, "--device", "host").stdout
    lines = [each for each in map(json.loads, said.splitlines()) if "detections" in each]
    lines.sort(key=lambda line: line["stream"])
    for line, frame, boxes in zip(lines, frames, lists, strict=True):
        best = expected_rows(classifier(), [crop(frame, box) for box in boxes]).argmax(1)
        assert [each["second"]["class"] for each in line["detections"]] == best.tolist()


def test_nothing_is_guessed_and_what_does_not_fit_is_refused(tools):
    first, second = tools.save(blobs.detector()), tools.save(classifier(), "second.onnx")
    Path("three.txt").write_text("a\nb\nc\n")

    def refusal(*arguments):
        return call("convert-model", *arguments, "-o", "m.ocel", status=1).stderr

    assert "--then-mean" in refusal(first, "--then", second)
    assert "--then-mean" in refusal(first, "--then", second, "--then-order", "bgr")
    said = refusal(first, "--then", second, *FLAGS, "--then-labels", "three.txt")
    assert "3 labels, but the model has 5" in said
    assert "needs a detector" in refusal(second, "--then", second, *FLAGS)
    assert "missing.onnx" in refusal(first, "--then", "missing.onnx")
    assert "margin" in refusal(first, "--then", second, *FLAGS, "--then-margin", "-1")
    detector().save("detector.ocel")
    assert "finds boxes itself" in refusal(first, "--then", "detector.ocel")
    assert "already" in refusal(first, "--then", "detector.ocel", *FLAGS)
    call("convert-model", first, "--then", second, *FLAGS, "-o", "both.ocel")
    assert "second model already" in refusal("both.ocel", "--then", second, *FLAGS)
    any_size = classifier()
    any_size.graph.input[0].CopyFrom(value_info("x", noise(1), [1, 3, "h", "w"]))
    flags = (first, "--then", tools.save(any_size, "any.onnx"), *FLAGS)
    assert "--then-shape" in refusal(*flags)
    call("convert-model", *flags, "--then-shape", f"1x3x{HEIGHT}x{WIDTH}", "-o", "m.ocel")


def test_a_quantised_tflite_classifier_follows_yolox(shared):
    path = shared / "tflite/mobilenet_v1_025_128_uint8.tflite"
    first = ocellus.Model.load(shared / "onnx/yolox_nano.onnx").with_detection("yolox")
    photos = (
        Image.open(shared / "images" / name).convert("RGB") for name in ("cat.png", "coffee.png")
    )
    frame = np.hstack([photo.resize((450, 300)) for photo in photos])[None]
    session = ocellus.Session(first.with_second_model(path), device="host")
    found = session.run({first.inputs[0].name: frame})
    assert len(found["boxes"]) >= 2
    peer = Interpreter(str(path))
    peer.allocate_tensors()
    result = peer.get_output_details()[0]
    for box, kind, score in zip(
        found["boxes"], found["second_classes"], found["second_scores"], strict=True
    ):
        pixels = np.rint(crop(frame, box, (128, 128))).astype(np.uint8)
        peer.set_tensor(peer.get_input_details()[0]["index"], pixels[None])
        peer.invoke()
        scale, zero = result["quantization"]
        chances = (peer.get_tensor(result["index"])[0].astype(int) - zero) * scale
        assert kind == chances.argmax()
        assert score == pytest.approx(chances.max(), abs=0.05)


def test_a_recipe_without_classes_takes_a_second_model(tools, shared):
    photo = shared / "images/astronaut.png"
    recipe = (ROOT / "models/recipes/ultraface.json", "--weights", shared, "--device", "host")
    tools.run(recipe[0], [photo], *recipe[1:], "--then", tools.save(classifier()), *FLAGS)
    names = [each["name"] for each in tools.last["outputs"]]
    found = dict(
        zip(names, (np.load(f) for f in tools.last["files"] if f.endswith(".npy")), strict=True)
    )
    frame = np.array(Image.open(photo).convert("RGB"))[None]
    rows = expected_rows(classifier(), [crop(frame, box) for box in found["boxes"]])
    np.testing.assert_allclose(found["second/scores"], rows, atol=2e-3)
