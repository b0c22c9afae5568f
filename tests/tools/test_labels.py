"""Labels, from a file, from Python and from a TFLite file's metadata."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from detectors import yolo
from helpers import call, identity, make_model, noise

SCORES = np.float32([[0.7, 0.2, 0.1]])
PETS = ["cat", "dog", "bird"]


@pytest.fixture
def flags(tools):
    np.save("x.npy", SCORES)
    return (tools.save(identity(SCORES)), "-i", "x.npy", "--labels", "labels.txt")


def labels_of(tools, flags):
    return [best["label"] for best in tools.report(*flags, "--device", "reference")["top"]]


@pytest.mark.parametrize(
    ("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-be", 1), ("gbk", 2)]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_that_is_not_utf8_is_refused_at_its_line(tools, flags, encoding, line, end):
    Path("labels.txt").write_bytes(end.join(["tea", "café", "milk"]).encode(encoding))
    words = f"labels.txt: line {line} is"
    assert words in tools.refusal(*flags, "--device", "reference")
    assert words in call("convert-model", flags[0], *flags[3:], "-o", "m.ocel", status=1).stderr


@pytest.mark.parametrize("first", ["background", "__background__", "0: BG", "???", "dummy", ""])
def test_a_background_line_is_dropped(tools, flags, first):
    Path("labels.txt").write_text("\n".join([first, *PETS]))
    assert labels_of(tools, flags) == PETS
    assert ocellus.Model.load(flags[0]).with_labels([first, *PETS]).labels == PETS


@pytest.mark.parametrize(
    "labels", [[*PETS, "unknown"], [*PETS, "background"], ["猫", *PETS], ["0", "1", "2", "3"]]
)
def test_any_other_line_too_many_is_refused(tools, flags, labels):
    Path("labels.txt").write_text("\n".join(labels))
    words = "4 labels, but the model has 3 classes"
    assert words in tools.refusal(*flags, "--device", "reference")
    assert words in call("convert-model", flags[0], *flags[3:], "-o", "m.ocel", status=1).stderr
    with pytest.raises(ocellus.Error, match=words):
        ocellus.Model.load(flags[0]).with_labels(labels)


def test_a_detectors_labels_are_fitted_too(tools):
    detector = ocellus.Model.load(tools.save(yolo())).with_detection("yolo")
    assert detector.with_labels(["background", *PETS]).labels == PETS
    with pytest.raises(ocellus.Error, match="4 labels, but the model has 3 classes"):
        detector.with_labels([*PETS, "unknown"])


def test_labels_that_fit_a_later_output_are_kept(tools):
    nodes = [make_node("Neg", ["a"], ["box"]), make_node("Neg", ["b"], ["scores"])]
    model = make_model(nodes, {"a": noise(1, 4), "b": noise(1, 5)}, outputs=["box", "scores"])
    labels = ["background", "fish", *PETS]
    assert ocellus.Model.load(tools.save(model)).with_labels(labels).labels == labels


def test_attached_labels_follow_the_same_rules(tools, shared):
    contents = (shared / "tflite/mobilenet_v1_025_128_uint8.tflite").read_bytes()
    names = [f"café {i}" for i in range(1001)]

    def attach(text):
        file = io.BytesIO()
        file.write(contents)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("imagenet_labels.txt", text)
        Path("m.tflite").write_bytes(file.getvalue())
        return tools.report("m.tflite", "--info")["labels"]

    assert attach("\r\n".join(names).encode("utf-8-sig")) == names
    assert attach("\n".join(["background", *names]).encode()) == names
    assert attach("\n".join([*names, "unknown"]).encode()) == []
    assert attach("\n".join(names).encode("cp1252")) == []
    assert "line 1 is not UTF-8" in tools.run_model("m.tflite", "--info").stderr
