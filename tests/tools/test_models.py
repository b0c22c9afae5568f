"""Real models against ONNX Runtime, on the photos."""

import numpy as np
import pytest

import cases
from helpers import FULL, ROOT, call
from runners import OnnxRuntime, with_exact_sigmoids

EXPORTED = ROOT / "build/models"
CASES = [*cases.SHARED, *(cases.classifiers(EXPORTED) if FULL else [])]
IMAGENET = ("--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375")


def joined(outputs):
    return [np.concatenate([output.ravel() for output in outputs])]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_model_agrees_with_onnx_runtime(tools, shared, device, case):
    source = (shared / "onnx" if case in cases.SHARED else EXPORTED) / case.file
    call("convert-model", source, "-o", "model.ocel")
    unchanged, exact = OnnxRuntime(source, 1), OnnxRuntime(with_exact_sigmoids(source), 1)
    photos = [shared / "images" / name for name in cases.PHOTOS]
    for first in range(len(photos)):
        tensor = case.make_input(photos[first:] + photos[:first])
        outputs = tools.run("model.ocel", [tensor], "--device", device)
        assert cases.relative_error(outputs, exact.run(tensor)) <= case.tolerance
        assert (
            cases.relative_error(joined(outputs), joined(unchanged.run(tensor))) <= case.tolerance
        )
        if device != "reference":
            assert tools.last["programs_compiled"] == (1 if first == 0 else 0)
            assert tools.last["pool_bytes"] <= 1.1 * tools.last["peak_live_bytes"]
    if case.name.startswith("resnet50") and device != "reference":
        assert tools.last["kernels"] <= 58
        assert tools.last["pool_bytes"] <= 10e6


def top_label(tools, shared, model, *flags):
    labels = shared / "images/imagenet_labels.txt"
    report = tools.report(model, "-i", shared / "images/coffee.png", "--labels", labels, *flags)
    return report["top"][0]["label"]


def test_squeezenet_calls_the_coffee_espresso(tools, shared):
    flags = ("--mean", "104,117,123", "--order", "bgr", "--device", "reference")
    assert top_label(tools, shared, shared / "onnx/squeezenet_fp16.onnx", *flags) == "espresso"


@pytest.mark.skipif(not (FULL and (EXPORTED / "resnet18.onnx").exists()), reason="needs --full")
def test_resnet18_calls_the_coffee_espresso(tools, shared, device):
    model = EXPORTED / "resnet18.onnx"
    assert top_label(tools, shared, model, *IMAGENET, "--device", device) == "espresso"
