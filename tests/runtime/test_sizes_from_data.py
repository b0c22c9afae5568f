"""Mask R-CNN and Kokoro, whose sizes depend on their data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import ocellus
from cases import relative_error
from helpers import FULL, ROOT, noise
from large_jobs import clouds
from onnx_helpers import plain_session

MASK_RCNN = ROOT / "build/models/mask_rcnn_small.onnx"
KOKORO = ROOT / "build/transformers/kokoro.onnx"
pytestmark = pytest.mark.skipif(not FULL, reason="needs --full")


def run_each(model, device, runs):
    """The outputs of each run, and how many programs the runs after the second have compiled."""
    if device == "reference":
        pytest.skip("the reference backend compiles nothing, and takes minutes for this")
    session = ocellus.Session(model, device=device, cache_dir="")
    outputs, programs = [], []
    for inputs in runs:
        outputs.append(session.run(inputs))
        programs.append(session.counters.programs_compiled)
    print("programs compiled after each run:", programs)
    return outputs, programs[-1] - programs[1]


def assert_close(name, ours, theirs, tolerance=1e-4):
    error = relative_error([ours], [theirs])
    print(f"{name} {list(theirs.shape)}: {error:.1e}")
    assert error <= tolerance, name


def test_mask_rcnn_agrees_and_compiles_nothing_after_its_second_picture(device):
    sizes = [(240, 320), (300, 260), (256, 256), (197, 311), (333, 250), (180, 400)]
    runs = [{"image": clouds(np.random.default_rng(h), w, h)} for h, w in sizes]
    outputs, compiled_late = run_each(MASK_RCNN, device, runs)
    peer = plain_session(MASK_RCNN)
    for inputs, ours in zip(runs, outputs, strict=True):
        boxes, labels, scores, masks = peer.run(None, inputs)
        np.testing.assert_array_equal(ours["labels"], labels, strict=True)
        for name, theirs in {"boxes": boxes, "scores": scores, "masks": masks}.items():
            assert_close(name, ours[name], theirs)
    assert len({len(each["labels"]) for each in outputs}) >= 3
    assert compiled_late == 0


def sentences():
    """Phonemes between the two marks that Kokoro expects, and a voice drawn at random."""
    voice = {"style": 0.1 * noise(1, 256), "speed": np.ones(1, "f4")}
    return [
        voice | {"input_ids": np.pad(np.random.default_rng(n).integers(43, 69, n), 1)[None]}
        for n in (7, 12, 4, 9, 16)
    ]


def test_kokoro_compiles_nothing_after_its_second_sentence(device):
    outputs, compiled_late = run_each(KOKORO, device, sentences())
    peer = plain_session(KOKORO)
    for inputs, ours in zip(sentences(), outputs, strict=True):
        assert ours["waveform"].shape == peer.run(None, inputs)[0].shape
        assert np.isfinite(ours["waveform"]).all()
    assert compiled_late == 0


def hand_over(graph, name):
    """What reads this tensor reads a new input instead. Gives that input's name."""
    given = f"{name}/given"
    for node in graph.node:
        node.input[:] = [given if each == name else each for each in node.input]
    graph.input.append(helper.make_tensor_value_info(given, TensorProto.FLOAT, None))
    return given


def magnified_tensors(nodes):
    (phase,) = (n.input[0] for n in nodes if n.op_type == "Sin" and "l_sin_gen" in n.name)
    (spectrum,) = (n.output[0] for n in nodes if n.op_type == "STFT")
    return [phase, spectrum]


def compare_in_stages(model, device, names, runs):
    """Each tensor's name and both results, where ONNX Runtime goes on from Ocellus's `names`."""
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    outputs, _ = run_each(model.SerializeToString(), device, runs)
    given = {hand_over(model.graph, name): name for name in names}
    peer = plain_session(model.SerializeToString())
    for inputs, ours in zip(runs, outputs, strict=True):
        expected = peer.run(list(ours), inputs | {new: ours[old] for new, old in given.items()})
        yield from zip(ours, ours.values(), expected, strict=True)


def test_each_stage_of_kokoro_agrees(device):
    """Two operators magnify rounding, so ONNX Runtime goes on from Ocellus's input to each.

    One is the sine of a running sum that reaches thousands of radians. The other is the angle of
    each bin of that tone's spectrum, where most bins hold only rounding. With its optimisations on
    and off, ONNX Runtime's own spectra differ by 1e-3, and its waveforms by 0.5 and more. Compared
    in these three stages, every node is still checked, and at the usual tolerance.
    """
    model = onnx.load(KOKORO)
    for stage in compare_in_stages(model, device, magnified_tensors(model.graph.node), sentences()):
        assert_close(*stage)


def test_each_stage_of_kokoro_in_8_bits_agrees(device):
    """A value that rounds the other way changes the next layer's by a step, and so on.

    So a stage also ends wherever values are quantised. An LSTM quantises its own state, and one
    such step there is 1/255 of the state's range.
    """
    from huggingface_hub import hf_hub_download

    model = onnx.load(
        hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx")
    )
    nodes = model.graph.node
    states = [n.output[0] for n in nodes if n.op_type == "DynamicQuantizeLSTM"]
    quantised = [n.input[0] for n in nodes if n.op_type.startswith("DynamicQuantize")]
    names = sorted({*magnified_tensors(nodes), *states, *quantised})
    for name, ours, theirs in compare_in_stages(model, device, names, sentences()[:2]):
        assert_close(name, ours, theirs, 2e-2 if name in states else 1e-4)
