"""Quantising loses no channel, however small it is beside the others."""

import json
import re

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import call, make_model, noise

EYE = np.eye(6, dtype=np.float32)


def detections(rows, seed):
    """Four pixel coordinates and two probabilities."""
    return (np.random.default_rng(seed).random((rows, 6)) * ([640] * 4 + [1] * 2)).astype("f4")


def product(x, weights, y):
    return make_node("MatMul", [x, weights], [y], y)


NETWORKS = {
    "a product": ([product("x", "eye", "y")], {"eye": EYE}),
    "a Gemm": ([make_node("Gemm", ["x", "eye"], ["y"], alpha=2.0, transB=1)], {"eye": EYE}),
    "the probabilities alone": ([product("x", "w", "y")], {"w": EYE[:, 4:]}),
    "two layers": ([product("x", "eye", "a"), product("a", "eye", "y")], {"eye": EYE}),
    "a small channel of weights": ([product("x", "w", "y")], {"w": EYE * ([1] * 5 + [1e-9])}),
    "a convolution": (
        [
            make_node("Transpose", ["x"], ["a"]),
            make_node("Unsqueeze", ["a", "zero"], ["b"]),
            make_node("Conv", ["b", "w"], ["c"]),
            make_node("Squeeze", ["c", "zero"], ["d"]),
            make_node("Transpose", ["d"], ["y"]),
        ],
        {"w": EYE[..., None], "zero": np.array([0])},
    ),
    "a way around the layer": (
        [
            make_node("Split", ["x", "parts"], ["boxes", "scores"], axis=1),
            product("boxes", "w", "a"),
            make_node("Concat", ["a", "scores"], ["y"], axis=1),
        ],
        {"w": EYE[:4, :4], "parts": np.array([4, 2])},
    ),
    "an output that a later layer reads": (
        [
            product("x", "eye", "a"),
            product("a", "w", "b"),
            make_node("Concat", ["b", "a"], ["y"], axis=1),
        ],
        {"eye": EYE, "w": EYE[:, :4]},
    ),
}


def network(name, rows):
    nodes, constants = NETWORKS[name]
    constants = {k: v.astype("f4") if v.dtype.kind == "f" else v for k, v in constants.items()}
    return make_model(nodes, {"x": detections(rows, 0)}, constants)


def results(model, rows):
    session = ocellus.Session(model, device="reference")
    return np.vstack([session.run({"x": detections(rows, seed)})["y"] for seed in range(50, 70)])


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("name", NETWORKS)
def test_probabilities_beside_coordinates_are_kept(name, rows):
    model = ocellus.Model.from_bytes(network(name, rows).SerializeToString())
    samples = [{"x": detections(rows, seed)} for seed in range(40 if rows == 1 else 4)]
    quantised = ocellus.quantise(model, samples, device="reference").model
    actual, expected = results(quantised, rows), results(model, rows)
    assert (np.sqrt(np.mean((actual - expected) ** 2, 0)) < 0.05 * expected.std(0)).all()


def test_the_report_names_the_channel_that_would_be_lost(tools):
    (tools.folder / "samples").mkdir()
    samples = [detections(50, seed) for seed in range(4)]
    for number, sample in enumerate(samples):
        np.save(f"samples/{number}.npy", sample)
    flags = ("--quantise", "samples", "--device", "reference", "-o", "out.ocel")
    report = call("convert-model", tools.save(network("a product", 50)), *flags).stdout
    assert "0 quantised, 1 left in float" in report
    error, channel = re.search(r"\(([\d.]+)% in channel (\d) of 'y'\), so it", report).groups()
    # Each probability would be rounded to 0.
    scores = np.vstack(samples)[:, 4:]
    errors = 100 * np.sqrt(np.mean(scores**2, 0)) / scores.std(0)
    assert (int(channel), float(error)) == (4 + errors.argmax(), pytest.approx(errors.max(), 1e-3))


@pytest.mark.parametrize("count", [1, 8])
def test_a_score_that_lies_near_zero_by_chance_is_no_lost_channel(count):
    x = noise(1, 64)
    model = make_model([product("x", "w", "y")], {"x": x}, {"w": noise(64, 1000, seed=1)})
    samples = [{"x": x + noise(1, 64, seed=seed) / 1000} for seed in range(count)]
    model = ocellus.Model.from_bytes(model.SerializeToString())
    result = ocellus.quantise(model, samples, device="reference")
    assert not result.layers[0].stays_float
    assert 0 < result.error < result.worst_channel.error < 0.1


def test_a_layer_that_reads_the_models_state_is_calibrated_on_later_states(tools):
    """The state is the frame before, and starts as zeros."""
    description = {
        "inputs": [{"name": "x", "type": "f32", "shape": [20, 4]}],
        "constants": [
            {"name": "first", "type": "f32", "shape": [20, 4], "values": [0] * 80},
            {"name": "w", "type": "f32", "shape": [4, 4], "values": np.eye(4).ravel().tolist()},
        ],
        "nodes": [
            {"op": "ocellus.State", "inputs": ["first"], "outputs": ["before"]},
            {"op": "MatMul", "inputs": ["before", "w"], "outputs": ["y"]},
            {"op": "ocellus.KeepState", "inputs": ["before", "x"], "outputs": ["kept"]},
        ],
        "outputs": ["y"],
    }
    (tools.folder / "delay.json").write_text(json.dumps(description))
    frames = [noise(20, 4, seed=seed) / 10 for seed in range(4)]
    model = ocellus.Model.load("delay.json")
    for samples in (frames, frames[:1]):
        result = ocellus.quantise(model, [{"x": x} for x in samples], device="reference")
        session = ocellus.Session(result.model, device="reference")
        session.run({"x": frames[0]})
        np.testing.assert_allclose(session.run({"x": frames[1]})["y"], frames[0], atol=0.01)
        assert result.error > 0
