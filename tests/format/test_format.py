"""Files that a release wrote must open in every later one. Never write these again."""

from pathlib import Path

import numpy as np

import cases
import ocellus

HERE = Path(__file__).parent


def test_a_file_of_format_1_gives_its_recorded_outputs(tools, device):
    recorded = np.load(HERE / "format_1.npz")
    assert (HERE / "format_1.ocel").read_bytes()[:8] == b"OCEL\1\0\0\0"
    inputs = [recorded[name] for name in ("y", "uv", "steps")]
    outputs = tools.run(HERE / "format_1.ocel", inputs, "--device", device)
    for info, actual in zip(tools.last["outputs"], outputs, strict=True):
        assert cases.relative_error([actual], [recorded[info["name"]]]) <= 1e-4, info["name"]
    assert len(outputs) == 6
    assert tools.report(HERE / "format_1.ocel", "--info")["labels"] == ["y0", "x0", "y1", "é"]


def test_a_quantised_network_behind_preprocessing_does_too(tools, device):
    recorded = np.load(HERE / "format_1_quantised.npz")
    (actual,) = tools.run(HERE / "format_1_quantised.ocel", [recorded["t0"]], "--device", device)
    np.testing.assert_array_equal(actual, recorded["t3"], strict=True)
    (info,) = tools.last["outputs"]
    assert (np.float32(info["scale"]), info["zero_point"]) == ([np.float32(0.02)], [9])


def test_a_file_of_format_1_is_saved_in_the_newest_format_with_the_same_outputs():
    recorded = np.load(HERE / "format_1_quantised.npz")
    saved = ocellus.Model.load(HERE / "format_1_quantised.ocel").to_bytes()
    assert saved[:8] == b"OCEL\2\0\0\0"
    outputs = ocellus.Session(saved, device="reference").run({"t0": recorded["t0"]})
    np.testing.assert_array_equal(outputs["t3"], recorded["t3"], strict=True)


def test_a_file_of_format_2_keeps_its_state(device):
    """It adds each input to a variable that starts at 1, 2, 3."""
    assert (HERE / "format_2.ocel").read_bytes()[:8] == b"OCEL\2\0\0\0"
    session = ocellus.Session(HERE / "format_2.ocel", device=device, cache_dir="")
    (x,) = session.model.inputs
    totals = [next(iter(session.run({x.name: [10, 20, 30]}).values())).tolist() for _ in range(2)]
    assert totals == [[11, 22, 33], [21, 42, 63]]


def test_names_that_are_not_utf8_open_with_escapes():
    """Its outputs are -(given - [5, 1]) and the magnitude of that."""
    outputs = ocellus.Session(HERE / "latin_1_names.ocel", device="reference").run(
        {"given": [1, 2]}
    )
    assert {name: value.tolist() for name, value in outputs.items()} == {
        r"out_\xe9": [4, -1],
        r"out_\xe8": [4, 1],
    }
