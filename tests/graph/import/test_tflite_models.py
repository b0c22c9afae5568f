"""Real TFLite models against LiteRT, on the photos."""

from pathlib import Path

import numpy as np
import pytest

import cases
import ocellus
from helpers import call
from tflite_helpers import LiteRt, pack, schema

# The mean and std of each.
FLOAT = {
    "blazeface_short_range": (127.5, 127.5),
    "face_landmark": (0, 255),
    "selfie_segmentation": (0, 255),
    "resnet8_cifar10_float": (0, 1),
}
QUANTISED = {"vww_96_int8": (128, 1), "mobilenet_v1_025_128_uint8": (0, 1)}
# From LiteRT's default delegate, which rescales in f32 too. Its built-in kernels round twice.
MOST_STEPS = {"vww_96_int8": 0, "mobilenet_v1_025_128_uint8": 1}


def photos_for(litert, shared, mean, std):
    (details,) = litert.inputs
    shape, dtype = tuple(details["shape"]), np.dtype(details["dtype"]).name
    case = cases.Case("", "", shape, (mean,), (std,), channels_last=True, dtype=dtype)
    return [case.make_input([shared / "images" / photo]) for photo in cases.PHOTOS]


@pytest.mark.parametrize("name", [*FLOAT, *QUANTISED])
def test_model_agrees_with_litert(tools, shared, device, name):
    source = shared / f"tflite/{name}.tflite"
    call("convert-model", source, "-o", "model.ocel")
    contents = source.read_bytes()
    litert = LiteRt(contents, kernels="AUTO") if name in QUANTISED else LiteRt(contents)
    for tensor in photos_for(litert, shared, *(FLOAT | QUANTISED)[name]):
        outputs, expected = (
            tools.run("model.ocel", [tensor], "--device", device),
            litert.run([tensor]),
        )
        if name in FLOAT:
            assert cases.relative_error(outputs, expected) <= 1e-4
        else:
            assert outputs[0].argmax() == expected[0].argmax()
            assert tools.report("model.ocel", "-i", "input_0.npy", "--verify", "--device", device)
            assert np.abs(outputs[0].astype(int) - expected[0]).max() <= MOST_STEPS[name]

    described = tools.report("model.ocel", "--info")
    for ours, theirs in zip(
        described["inputs"] + described["outputs"], litert.inputs + litert.outputs, strict=True
    ):
        shape = [-1 if extent == "?" else extent for extent in ours["shape"]]
        assert (ours["name"], shape) == (theirs["name"], theirs["shape_signature"].tolist())
        assert (ours.get("scale", [0])[0], ours.get("zero_point", [0])[0]) == theirs["quantization"]
    if name in QUANTISED:
        assert described["weight_bytes"] < source.stat().st_size
        # Where weights have a zero point, each of 15 dense layers may sum its windows first.
        window_sums = 15 if name.endswith("uint8") else 0
        assert device == "reference" or tools.last["kernels"] <= 32 + window_sums


@pytest.mark.parametrize("name", QUANTISED)
def test_each_quantised_operator_is_within_one_step(tools, shared, name):
    """Cuts each operator out of the model, and gives it the input that it had in LiteRT."""
    contents = (shared / f"tflite/{name}.tflite").read_bytes()
    litert = LiteRt(contents, keeps_tensors=True)
    litert.run(photos_for(litert, shared, *QUANTISED[name])[:1])
    model = schema.ModelT.InitFromPackedBuf(contents)
    graph = model.subgraphs[0]
    for operator in list(graph.operators):
        graph.operators, graph.inputs, graph.outputs = (
            [operator],
            operator.inputs[:1],
            operator.outputs,
        )
        (tools.folder / "part.tflite").write_bytes(pack(model))
        x, expected = (
            litert.interpreter.get_tensor(i) for i in (graph.inputs[0], graph.outputs[0])
        )
        (actual,) = tools.run("part.tflite", [x], "--device", "reference")
        assert np.abs(actual.astype(int) - expected).max() <= 1


def test_a_quantised_classifier_takes_a_picture(tools, shared):
    model, images = shared / "tflite/mobilenet_v1_025_128_uint8.tflite", shared / "images"
    arguments = (
        model,
        "-i",
        images / "coffee.png",
        "--labels",
        images / "imagenet_labels.txt",
        "--device",
        "reference",
    )
    stretched = tools.report(*arguments)["top"]
    assert stretched[0]["label"] == "espresso"
    assert 0 < stretched[0]["score"] <= 1
    assert tools.report(*arguments, "--mean", 127.5, "--std", 127.5)["top"] == stretched


def test_metadata_gives_labels_and_normalisation_but_leaves_the_inputs(tools, shared):
    source, photo = (
        shared / "tflite/mobilenet_v1_025_128_uint8.tflite",
        shared / "images/coffee.png",
    )
    call("convert-model", source, "-o", "model.ocel")
    assert Path("model.ocel").read_bytes()[4] == 2
    model = ocellus.Model.load("model.ocel")
    (image,) = model.inputs
    assert (image.name, image.dtype, image.shape) == ("input", np.uint8, [1, 128, 128, 3])
    assert (image.mean, image.std, len(model.labels)) == ([127.5], [127.5], 1001)
    assert (
        model.with_preprocessing().to_bytes()
        == model.with_preprocessing(mean=127.5, std=127.5).to_bytes()
    )
    for flags in ((), ("--fit", "crop")):
        assert tools.report("model.ocel", "-i", photo, *flags)["top"][0]["label"] == "espresso"
    Path("own.txt").write_text("".join(f"class {i}\n" for i in range(1001)))
    assert (
        tools.report(source, "-i", photo, "--labels", "own.txt")["top"][0]["label"] == "class 968"
    )


def test_labels_that_are_lost_bring_a_warning(tools, shared):
    contents = (shared / "tflite/mobilenet_v1_025_128_uint8.tflite").read_bytes()
    Path("cut.tflite").write_bytes(contents[:-100])
    assert "'imagenet_labels.txt' is not attached" in tools.run_model("cut.tflite", "--info").stderr
