"""Long Fourier transforms, and TFLite's complex tensors."""

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import IN_CPP, make_model, noise
from tflite_helpers import LiteRt, Operator, Subgraph, Tensor, const, file_of


def as_complex(x):
    x = x.astype(float)
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def expect_spectrum(ours, expected, tolerance=2e-6):
    assert ours.shape[:-1] == expected.shape
    assert np.abs(as_complex(ours) - expected).max() <= tolerance * np.abs(expected).max()


def transform(x, length=None, is_open=False, **attributes):
    node = make_node("DFT", ["x", "n"] if length else ["x"], ["y"], **attributes)
    model = make_model([node], {"x": x}, {"n": np.array(length)} if length else {})
    if is_open:
        model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "samples"
    return model


def session_of(model, device):
    return ocellus.Session(model.SerializeToString(), device=device, cache_dir="")


FORMS = {
    "real": (1, {}, np.fft.fft),
    "one side": (1, {"onesided": 1}, np.fft.rfft),
    "complex": (2, {}, np.fft.fft),
    "inverse": (2, {"inverse": 1}, np.fft.ifft),
    "to real": (2, {"inverse": 1, "onesided": 1}, np.fft.irfft),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("length", [2048, 3 * 5 * 7 * 11, 2 * 211 * 3, 4099])
@pytest.mark.parametrize("samples", [1000, 5000])
def test_a_signal_is_cut_or_padded_to_any_length(form, length, samples):
    parts, attributes, peer = FORMS[form]
    x = noise(2, samples, 3, parts)
    ours = session_of(transform(x, length, **attributes), "host").run({"x": x})["y"]
    expect_spectrum(ours, peer(as_complex(x), length, axis=1))


@pytest.mark.parametrize("length", [16000, 4099])
def test_every_device_takes_long_transforms(device, length):
    x = noise(2, length, 2)
    ours = session_of(transform(x), device).run({"x": x})["y"]
    expect_spectrum(ours, np.fft.fft(as_complex(x)))


@pytest.mark.parametrize("length", [1 << 18, 100_003])
def test_a_long_transform_takes_memory_in_proportion_to_its_length(tools, length):
    x = noise(1, length, 1)
    (ours,) = tools.run(tools.save(transform(x)), [x], "--device", "host")
    expect_spectrum(ours, np.fft.fft(as_complex(x)))
    assert tools.last["pool_bytes"] + tools.last["constant_bytes"] < 200 * length


@pytest.mark.parametrize("form", ["one side", "inverse"])
def test_long_open_lengths_compile_once(device, form):
    parts, attributes, peer = FORMS[form]
    session = session_of(transform(noise(1, 9, parts), is_open=True, **attributes), device)
    counts = []
    for length in (2000, 1025, 4099, 16000, 3375):
        x = noise(1, length, parts)
        expect_spectrum(session.run({"x": x})["y"], peer(as_complex(x)))
        counts.append(session.counters.programs_compiled)
    assert device in IN_CPP or counts[-1] == counts[0]


def test_doubles_keep_their_precision():
    x = np.random.default_rng(0).standard_normal((1, 4099, 2))
    ours = session_of(transform(x), "host").run({"x": x})["y"]
    expect_spectrum(ours, np.fft.fft(as_complex(x)), 1e-13)


def test_long_frames_are_windowed(device):
    x, window = noise(2, 6000, 1), np.hanning(2048).astype("f4")
    node = make_node("STFT", ["x", "step", "window"], ["y"])
    model = make_model([node], {"x": x}, {"step": np.array(512), "window": window})
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), 2048, 1)[:, ::512]
    expect_spectrum(session_of(model, device).run({"x": x})["y"], np.fft.rfft(frames * window))


def spectrum_tensor(*shape):
    return Tensor(np.zeros(shape, np.complex64))


def run_both(device, inputs, outputs, operators):
    contents, arrays = file_of(Subgraph(inputs, outputs, operators)), [x.values for x in inputs]
    session = ocellus.Session(contents, device=device, cache_dir="")
    feed = {
        info.name: x[..., None].view("f4") if x.dtype.kind == "c" else x
        for info, x in zip(session.model.inputs, arrays, strict=True)
    }
    return session.run(feed).values(), LiteRt(contents).run(arrays)


@pytest.mark.parametrize("lengths", [(4, 8), (8, 4), (1, 2048)])
def test_rfft2d_cuts_or_pads_both_axes(device, lengths):
    x, y = Tensor(noise(2, 5, 6)), spectrum_tensor(2, lengths[0], lengths[1] // 2 + 1)
    (ours,), (theirs,) = run_both(device, [x], [y], [Operator("RFFT2D", [x, const(lengths)], [y])])
    expect_spectrum(ours, theirs)


def test_a_spectrum_is_moved_before_its_magnitude_and_parts_are_taken(device):
    x, wide = Tensor(noise(3, 1, 16)), spectrum_tensor(3, 1, 9)
    flat, turned, cut = spectrum_tensor(3, 9), spectrum_tensor(9, 3), spectrum_tensor(4, 3)
    outputs = [Tensor(noise(4, 3)) for _ in range(3)]
    operators = [
        Operator("RFFT2D", [x, const([1, 16])], [wide]),
        Operator("RESHAPE", [wide, const([3, 9])], [flat]),
        Operator("TRANSPOSE", [flat, const([1, 0])], [turned]),
        Operator("SLICE", [turned, const([1, 0]), const([4, 3])], [cut]),
    ]
    names = ("COMPLEX_ABS", "REAL", "IMAG")
    operators += [Operator(name, [cut], [y]) for name, y in zip(names, outputs, strict=True)]
    for ours, theirs in zip(*run_both(device, [x], outputs, operators), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)


def test_a_magnitude_neither_overflows_nor_vanishes(device):
    x = Tensor(np.complex64([0, 3e30 + 4e30j, 3e-30 - 4e-30j, -2 + 2j, np.inf, 5j]))
    y = Tensor(noise(6))
    (ours,), (theirs,) = run_both(device, [x], [y], [Operator("COMPLEX_ABS", [x], [y])])
    np.testing.assert_allclose(ours, theirs, 1e-6)


def test_arithmetic_on_complex_tensors_is_refused():
    x, y = spectrum_tensor(3), spectrum_tensor(3)
    with pytest.raises(ocellus.Error, match=r"MUL.*complex64"):
        ocellus.Session(file_of(Subgraph([x], [y], [Operator("MUL", [x, x], [y], "Mul")])))
