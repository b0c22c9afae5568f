"""The aarch64 wheel's kernels, on Debian's PoCL under QEMU."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from PIL import Image

from helpers import make_model
from systems import ARM, VERSIONS

WITH_DOTS, WITHOUT_DOTS = "cortex-a76", "cortex-a53"
# Masks and values of instructions, from Arm's reference manual.
SDOT = 0xFFE0FC00, 0x4E809400
FCVTL = 0xBFFFFC00, 0x0E217800
FCVTN = 0xBFFFFC00, 0x0E216800


@pytest.fixture
def run(tools, tmp_path_factory):
    installed = ARM.require().install(VERSIONS[-1], tmp_path_factory)

    def run(model, inputs, *options, core=WITH_DOTS, device="cpu"):
        for position, value in enumerate(inputs):
            np.save(f"{position}.npy", value)
            options += ("-i", f"{position}.npy")
        options += ("-o", device, "--device", device, "--self-check", "never")
        said = installed.run("run-model", model, *options, QEMU_CPU=core).stderr
        assert "are not used" not in said
        return [np.load(file) for file in sorted(Path(device).glob("output_*.npy"))]

    return run


def count(instruction):
    """In the machine code that PoCL has left in its cache."""
    mask, value = instruction
    files = list(Path("cache").rglob("*.so"))
    assert files
    words = (np.fromfile(file, "<u4") for file in files)
    return sum(int(np.sum(each & mask == value)) for each in words)


def face(shared, side):
    picture = Image.open(shared / "images/astronaut.png").convert("RGB")
    return np.array(picture.crop((150, 40, 300, 190)).resize((side, side)))[None]


@pytest.mark.parametrize("core", [WITH_DOTS, WITHOUT_DOTS])
def test_integer_sums_are_exact_and_take_sdot_where_the_core_has_it(run, core):
    random = np.random.default_rng(0)
    # Ragged depths and channels, and a row of sums that no float holds.
    x = random.integers(0, 256, (7, 1031), np.uint8)
    w = random.integers(-128, 128, (1031, 21), np.int8)
    x[0], w[:, 0] = 255, -127
    picture = random.integers(-128, 128, (1, 10, 6, 7), np.int8)
    taps = random.integers(-128, 128, (13, 10, 3, 3), np.int8)
    nodes = [
        make_node("MatMulInteger", ["x", "w", "x_zero"], ["y"]),
        make_node("ConvInteger", ["picture", "taps", "picture_zero"], ["z"], pads=[1] * 4),
    ]
    constants = {"w": w, "taps": taps, "x_zero": np.uint8(2), "picture_zero": np.int8(-5)}
    onnx.save(make_model(nodes, {"x": x, "picture": picture}, constants, ["y", "z"]), "m.onnx")
    y, z = run("m.onnx", [x, picture], core=core)

    np.testing.assert_array_equal(y, (x.astype(int) - 2) @ w.astype(int))
    padded = np.pad(picture.astype(int) + 5, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    np.testing.assert_array_equal(z, np.einsum("ncyxij,mcij->nmyx", windows, taps.astype(int)))
    # The probe has one, and a register tile has many.
    assert count(SDOT) > 16 if core == WITH_DOTS else count(SDOT) == 0


def test_every_half_is_converted_as_numpy_does_by_the_cores_instructions(run):
    # An odd count, so that some are converted singly.
    halves = np.arange(2**16 + 3).astype(np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype("f4")
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520]))
    floats = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    nodes = [
        make_node("Cast", ["halves"], ["wide"], to=TensorProto.FLOAT),
        make_node("Cast", ["floats"], ["narrow"], to=TensorProto.FLOAT16),
    ]
    inputs = {"halves": halves, "floats": floats}
    onnx.save(make_model(nodes, inputs, outputs=["wide", "narrow"]), "m.onnx")
    wide, narrow = run("m.onnx", inputs.values(), core=WITHOUT_DOTS)
    with np.errstate(over="ignore", invalid="ignore"):
        np.testing.assert_array_equal(wide, halves.astype("f4"))
        np.testing.assert_array_equal(narrow.view("u2"), floats.astype("f2").view("u2"))
    assert count(FCVTL) > 0 and count(FCVTN) > 0


@pytest.mark.parametrize(
    ("name", "side", "precision", "tolerance"),
    [("mtcnn_rnet", 24, "fp32", 1e-5), ("mtcnn_pnet", 40, "fp16", 1e-2)],
)
def test_a_float_model_agrees_with_onnx_runtime(run, shared, name, side, precision, tolerance):
    model = shared / f"onnx/{name}.onnx"
    x = (face(shared, side).astype("f4") - 127.5) / 128
    session = onnxruntime.InferenceSession(model)
    expected = session.run(None, {session.get_inputs()[0].name: x})
    for ours, theirs in zip(run(model, [x], "--precision", precision), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def test_a_quantised_model_gives_the_bytes_of_the_reference_backend(run, shared):
    model = shared / "tflite/vww_96_int8.tflite"
    x = (face(shared, 96).astype(int) - 128).astype(np.int8)
    features = ("--tensor", "model/average_pooling2d/AvgPool")
    found, expected = (run(model, [x], *features, device=device) for device in ("cpu", "reference"))
    assert len(np.unique(expected[1])) > 4
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert count(SDOT) > 16
