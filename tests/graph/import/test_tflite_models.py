"""Real TFLite models against LiteRT, on the photos."""

import numpy as np
import pytest

import cases
from helpers import call
from tflite_helpers import LiteRt, flatbuffers, schema

# The mean and std of each.
FLOAT = {
    "blazeface_short_range": (127.5, 127.5),
    "face_landmark": (0, 255),
    "selfie_segmentation": (0, 255),
    "resnet8_cifar10_float": (0, 1),
}
QUANTISED = {"vww_96_int8": (128, 1), "mobilenet_v1_025_128_uint8": (0, 1)}


def photos_for(litert, shared, mean, std):
    (details,) = litert.inputs
    shape, dtype = tuple(details["shape"]), np.dtype(details["dtype"]).name
    case = cases.Case("", "", shape, (mean,), (std,), channels_last=True, dtype=dtype)
    return [case.make_input([shared / "images" / photo]) for photo in cases.PHOTOS]


@pytest.mark.parametrize("name", [*FLOAT, *QUANTISED])
def test_model_agrees_with_litert(tools, shared, device, name):
    source = shared / f"tflite/{name}.tflite"
    call("convert-model", source, "-o", "model.ocel")
    litert = LiteRt(source.read_bytes())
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
            print(name, device, "steps apart:", np.abs(outputs[0].astype(int) - expected[0]).max())

    described = tools.report("model.ocel", "--info")
    for ours, theirs in zip(
        described["inputs"] + described["outputs"], litert.inputs + litert.outputs, strict=True
    ):
        shape = [-1 if extent == "?" else extent for extent in ours["shape"]]
        assert (ours["name"], shape) == (theirs["name"], theirs["shape_signature"].tolist())
        assert (ours.get("scale", [0])[0], ours.get("zero_point", [0])[0]) == theirs["quantization"]
    if name in QUANTISED:
        assert described["weight_bytes"] < source.stat().st_size
        assert device == "reference" or tools.last["kernels"] <= 32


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
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        (tools.folder / "part.tflite").write_bytes(builder.Output())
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
    assert tools.report(*arguments, "--mean", 128, "--std", 128)["top"] == stretched
