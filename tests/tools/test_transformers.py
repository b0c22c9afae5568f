"""The large models of models/export_transformers.py against ONNX Runtime, on the CPU."""

import numpy as np
import pytest

import cases
from helpers import FULL, ROOT
from runners import OnnxRuntime

FOLDER = ROOT / "build/transformers"
pytestmark = pytest.mark.skipif(not (FULL and FOLDER.exists()), reason="needs --full")


def check(tools, name, inputs):
    path = FOLDER / f"{name}.onnx"
    outputs = tools.run(path, inputs.values(), "--device", "cpu")
    error = cases.relative_error(outputs, OnnxRuntime(path, 1).session.run(None, inputs))
    print(name, f"error {error:.1e}, {tools.last['kernels']} kernels")
    assert error <= 1e-4
    assert tools.last["pool_bytes"] <= 1.1 * tools.last["peak_live_bytes"]


@pytest.mark.parametrize(("name", "size"), [("vit", (224, 224)), ("detr", (480, 640))])
def test_vision_transformer(tools, shared, name, size):
    case = cases.Case(name, "", (1, 3, *size), cases.IMAGENET_MEAN, cases.IMAGENET_STD)
    for photo in cases.PHOTOS:
        check(tools, name, {"pixels": case.make_input([shared / "images" / photo])})


@pytest.mark.parametrize("length", [11, 128])
def test_sentence_encoder(tools, length):
    words = np.random.default_rng(0).integers(1000, 20000, (2, length))
    mask = np.ones_like(words)
    mask[1, length // 2 :] = 0
    inputs = {"input_ids": words, "attention_mask": mask, "token_type_ids": np.zeros_like(words)}
    check(tools, "minilm", inputs)
