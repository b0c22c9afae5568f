"""The names of tensors, and how -i tells them from the names of files."""

from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ocellus
from helpers import ROOT, make_model, noise
from tflite_helpers import Tensor, single_operator

REFERENCE = ("--device", "reference")
A, B = noise(3), noise(3, seed=1)


def result_of(tools, model, *flags):
    return tools.run(tools.save(model), [], *flags, *REFERENCE)[0]


def test_an_input_and_its_file_may_have_equals_signs_in_their_names(tools):
    model = make_model([make_node("Sub", ["a", "a=b"], ["y"])], {"a": A, "a=b": B})
    np.save("lr=0.1.npy", A)
    np.save("b.npy", B)
    for flags in (
        ("-i", "a=b=b.npy", "-i", "a=lr=0.1.npy"),
        ("-i", "a=b=b.npy", "-i", "lr=0.1.npy", "--shape", "a=b=3"),
    ):
        np.testing.assert_array_equal(result_of(tools, model, *flags), A - B)
    assert "absent.npy: cannot open" in tools.refusal("model.onnx", "-i", "a=b=absent.npy")
    assert "no input 'c'" in tools.refusal("model.onnx", "-i", "c=b.npy")


def test_so_may_a_constant_and_an_input_that_takes_a_folder(tools):
    pixels = np.full((1, 2, 2, 3), 7, np.uint8)
    node = make_node("Add", ["a=b", "c=d"], ["y"])
    model = tools.save(make_model([node], {"a=b": pixels}, {"c=d": np.uint8([1])}))
    Path("day=1").mkdir()
    Image.fromarray(pixels[0]).save("day=1/photo.png")
    np.save("two.npy", np.uint8([2]))
    tools.run_model(
        model, "-i", "a=b=day=1", "-i", "c=d=two.npy", "-o", "out", "--arrays", *REFERENCE
    )
    np.testing.assert_array_equal(np.load("out/000000/output_0.npy"), pixels + 2)


def test_a_file_that_starts_with_a_constants_name_is_only_a_file(tools):
    model = make_model([make_node("Sub", ["x", "w"], ["y"])], {"x": A}, {"w": B})
    np.save("w=1.npy", A)
    np.testing.assert_array_equal(result_of(tools, model, "-i", "w=1.npy"), A - B)


def test_an_argument_that_can_mean_two_files_is_refused_with_both_spellings(tools):
    model = make_model([make_node("Neg", ["x"], ["y"])], {"x": A})
    np.save("x=1.npy", A)
    np.save("1.npy", B)
    assert "./x=1.npy or x=./1.npy" in tools.refusal(tools.save(model), "-i", "x=1.npy")
    np.testing.assert_array_equal(result_of(tools, model, "-i", "./x=1.npy"), -A)
    np.testing.assert_array_equal(result_of(tools, model, "-i", "x=./1.npy"), -B)


@pytest.mark.parametrize("name", [b"given", b"const", b"inner", b"first"])
def test_a_tensors_name_that_is_not_utf8_is_refused_at_load(tools, name):
    nodes = [
        make_node("Add", ["given", "const"], ["inner"]),
        make_node("Neg", ["inner"], ["first"]),
    ]
    contents = make_model(nodes, {"given": A}, {"const": B}).SerializeToString()
    Path("m.onnx").write_bytes(contents.replace(name, name[:4] + b"\xe9"))
    assert f"tensor '{name[:4].decode()}\\xe9' is not UTF-8" in tools.refusal("m.onnx", "--info")
    with pytest.raises(ocellus.Error, match="not UTF-8"):
        ocellus.Model.from_bytes(Path("m.onnx").read_bytes())
    Path("m.onnx").write_bytes(contents.replace(name, name[:3] + "é".encode()))
    assert len(ocellus.Model.load("m.onnx").outputs) == 1


def test_likewise_in_tflite_and_in_a_description(tools):
    contents, _ = single_operator("NEG", [Tensor(A, name="given")], [A])
    Path("m.tflite").write_bytes(contents.replace(b"given", b"give\xe9"))
    assert "not UTF-8" in tools.refusal("m.tflite", "--info")
    text = (ROOT / "tests/runtime/double.json").read_bytes()
    Path("m.json").write_bytes(text.replace(b'"y"', b'"\xe9"'))
    assert "UTF-8" in tools.refusal("m.json", "--info")
