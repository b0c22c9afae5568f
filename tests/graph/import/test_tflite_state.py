"""TFLite's branches, loops and state, against one LiteRT interpreter over several runs."""

from pathlib import Path

import numpy as np
import pytest

import cases
import ocellus
from helpers import noise
from tflite_helpers import LiteRt, Operator, Subgraph, Tensor, const, file_of, single_operator


def floats(*shape):
    return Tensor(np.zeros(shape, np.float32))


def handle(name):
    """The operator, and the handle that it gives."""
    tensor = Tensor(np.zeros(()), is_handle=True)
    return Operator("VAR_HANDLE", [], [tensor], "VarHandle", {"sharedName": name}), tensor


def assigning(name, value):
    naming, own = handle(name)
    return [naming, Operator("ASSIGN_VARIABLE", [own, value], [])]


def adding_to_total(x, y):
    """y = total += x"""
    (naming, own), before = handle("total"), floats(3)
    return [
        naming,
        Operator("READ_VARIABLE", [own], [before]),
        Operator("ADD", [before, x], [y], "Add"),
        *assigning("total", y),
    ]


def initialiser():
    first = floats(3)
    return Subgraph(
        [],
        [],
        [
            Operator("DEQUANTIZE", [const([1, 2, 3], np.float16)], [first]),
            *assigning("total", first),
        ],
    )


ONCE = Operator("CALL_ONCE", [], [], "CallOnce", {"initSubgraphIndex": 1})


def running_total():
    x, y = floats(3), floats(3)
    return file_of(Subgraph([x], [y], [ONCE, *adding_to_total(x, y)]), initialiser())


def total_in_a_branch():
    x, y, top, is_large = floats(3), floats(3), floats(), Tensor(np.array(False))
    choice = [
        ONCE,
        Operator("REDUCE_MAX", [x, const([0])], [top], "Reducer"),
        Operator("GREATER", [top, const(0.5, np.float32)], [is_large]),
        Operator("IF", [is_large, x], [y], "If", {"thenSubgraphIndex": 2, "elseSubgraphIndex": 3}),
    ]
    arms = (
        Subgraph([x], [y], adding_to_total(x, y)),
        Subgraph([x], [y], [Operator("NEG", [x], [y])]),
    )
    return file_of(Subgraph([x], [y], choice), initialiser(), *arms)


def total_in_a_loop():
    count, later, goes_on = Tensor(np.int32(0)), Tensor(np.int32(0)), Tensor(np.array(False))
    x, y, same, last = (floats(3) for _ in range(4))
    loop = Operator(
        "WHILE",
        [const(0), x, x],
        [later, same, last],
        "While",
        {"condSubgraphIndex": 2, "bodySubgraphIndex": 3},
    )
    condition = Subgraph(
        [count, x, y], [goes_on], [Operator("LESS", [count, const(20)], [goes_on])]
    )
    body = Subgraph(
        [count, x, y],
        [later, x, last],
        [Operator("ADD", [count, const(1)], [later], "Add"), *adding_to_total(x, last)],
    )
    return file_of(Subgraph([x], [last, same], [ONCE, loop]), initialiser(), condition, body)


def run(session, arrays):
    return list(
        session.run(dict(zip((x.name for x in session.model.inputs), arrays, strict=True))).values()
    )


@pytest.mark.parametrize("make", [running_total, total_in_a_branch, total_in_a_loop])
def test_variables_carry_over_until_they_are_reset(device, make):
    session = ocellus.Session(
        ocellus.Model.from_bytes(make()).to_bytes(), device=device, cache_dir=""
    )
    for _ in range(2):
        litert = LiteRt(make())
        for seed in range(6):
            x = noise(3, seed=seed)
            np.testing.assert_allclose(run(session, [x]), litert.run([x]), 1e-5, 1e-5)
        session.reset_state()


def test_state_stays_on_the_device_and_out_of_sight(device):
    session = ocellus.Session(running_total(), device=device, cache_dir="")
    assert [len(session.model.inputs), len(session.model.outputs)] == [1, 1]
    session.prepare()
    pending = [session.submit({session.model.inputs[0].name: [10, 10, 10]}) for _ in range(4)]
    assert [list(each.get().values())[0][0] for each in pending] == [11, 21, 31, 41]
    assert session.counters.programs_compiled <= 1
    assert session.counters.downloads <= 4


def test_a_variable_that_is_never_given_a_value_is_named():
    x, y = floats(3), floats(3)
    with pytest.raises(ocellus.Error, match="variable 'total' is read before"):
        ocellus.Model.from_bytes(file_of(Subgraph([x], [y], adding_to_total(x, y))))


def test_a_subgraph_that_calls_itself_is_refused():
    x, y = floats(3), floats(3)
    with pytest.raises(ocellus.Error, match="nested more than 16"):
        ocellus.Model.from_bytes(
            file_of(Subgraph([x], [y], [Operator("IF", [const(True), x], [y], "If")]))
        )


def test_an_lstm_starts_from_state_that_is_an_input(device):
    gates = [const(noise(*shape, seed=i)) for shape in ((5, 4), (5, 5)) for i in range(4)]
    biases = [const(noise(5, seed=i)) for i in range(4)]
    x, y = Tensor(noise(3, 7, 4)), floats()
    state = [Tensor(noise(3, 5, seed=i), is_variable=True) for i in range(2)]
    inputs = [x, *gates, None, None, None, *biases, None, None, *state]
    layer = Operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        [y],
        "UnidirectionalSequenceLSTM",
        {"fusedActivationFunction": 4},
    )
    contents = file_of(Subgraph([x, *state], [y], [layer]))
    arrays = [each.values for each in (x, *state)]
    ours = run(ocellus.Session(contents, device=device, cache_dir=""), arrays)
    np.testing.assert_allclose(ours, LiteRt(contents).run(arrays), atol=1e-5)


def test_the_noise_suppressor_follows_litert_and_starts_afresh(shared, device):
    contents = (shared / "tflite/dtln_int8_lstm.tflite").read_bytes()
    session, litert = ocellus.Session(contents, device=device, cache_dir=""), LiteRt(contents)
    spectra = np.clip(np.abs(noise(50, 1, 1, 257)) * 12 - 128, -128, 127).astype(np.int8)
    ours = np.array([run(session, [frame]) for frame in spectra])
    steps = np.abs(ours.astype(int) - [litert.run([frame]) for frame in spectra])
    # The LSTMs are exact. One step in the last product is 2.5 behind the sigmoid.
    assert steps.max() <= 2
    assert np.mean(steps == 0) >= 0.998
    session.reset_state()
    np.testing.assert_array_equal([run(session, [frame]) for frame in spectra[:3]], ours[:3])


def test_the_text_reader_with_four_loops_agrees_with_litert(shared, device):
    contents = (shared / "tflite/captcha_crnn_dynamic_range.tflite").read_bytes()
    session, litert = ocellus.Session(contents, device=device), LiteRt(contents)
    x = np.clip(noise(1, 200, 50, 1) * 0.2 + 0.7, 0, 1)
    ours, theirs = run(session, [x]), litert.run([x])
    print("captcha", device, cases.relative_error(ours, theirs), session.counters)
    assert cases.relative_error(ours, theirs) <= 1e-2
    np.testing.assert_array_equal(ours[0].argmax(-1), theirs[0].argmax(-1))


def filling_a_list(iterations, step, past_the_end=-1):
    """As TensorFlow's converter writes it: list = concatenate(list[:i], h, list[i + step:])."""

    def integers(*shape):
        return Tensor(np.zeros(shape, np.int32))

    i, later, past, goes_on = integers(), integers(), integers(), Tensor(np.array(False))
    here, there, size, start = integers(1), integers(1), integers(2), integers(2)
    h, next_h, rows, next_rows = (
        floats(1, 3),
        floats(1, 3),
        floats(iterations, 3),
        floats(iterations, 3),
    )
    before, after, weights = floats(1, 3), floats(1, 3), const(noise(3, 3))
    body = [
        Operator("ADD", [i, const(1)], [later], "Add"),
        Operator("ADD", [i, const(step)], [past], "Add"),
        Operator(
            "FULLY_CONNECTED",
            [h, weights, None],
            [next_h],
            "FullyConnected",
            {"fusedActivationFunction": 2},
        ),
        Operator("RESHAPE", [i, const([1])], [here]),
        Operator("CONCATENATION", [here, const([-1])], [size], "Concatenation"),
        Operator("SLICE", [rows, const([0, 0]), size], [before]),
        Operator("RESHAPE", [past, const([1])], [there]),
        Operator("CONCATENATION", [there, const([0])], [start], "Concatenation"),
        Operator("SLICE", [rows, start, const([-1, -1])], [after]),
        Operator("CONCATENATION", [before, next_h, after], [next_rows], "Concatenation"),
    ]
    subgraphs = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    loop = Operator("WHILE", [const(0), h, rows], [later, next_h, next_rows], "While", subgraphs)
    return file_of(
        Subgraph([h, rows], [next_rows], [loop]),
        Subgraph(
            [i, h, rows],
            [goes_on],
            [Operator("LESS", [i, const(iterations + past_the_end)], [goes_on])],
        ),
        Subgraph([i, h, rows], [later, next_h, next_rows], body),
    )


def rows_written(h, count):
    rows = [h]
    for _ in range(count):
        rows.append(np.clip(rows[-1] @ noise(3, 3).T, -1, 1))
    return np.concatenate(rows[1:])


@pytest.mark.parametrize("iterations", [20, 200])
def test_a_write_past_the_end_of_a_list_is_an_error(iterations):
    session = ocellus.Session(filling_a_list(iterations, 1, past_the_end=1), device="reference")
    with pytest.raises(ocellus.Error, match="a place in the list is out of range"):
        run(session, [noise(1, 3), noise(iterations, 3)])


@pytest.mark.parametrize(("iterations", "most_waits"), [(60, 1), (200, 30)])
def test_a_loop_fills_a_list_without_a_wait_for_each_iteration(device, iterations, most_waits):
    contents, inputs = filling_a_list(iterations, 1), [noise(1, 3), noise(iterations, 3)]
    session = ocellus.Session(ocellus.Model.from_bytes(contents).to_bytes(), device=device)
    expected = np.concatenate([rows_written(inputs[0], iterations - 1), inputs[1][-1:]])
    np.testing.assert_allclose(run(session, inputs)[0], expected, 1e-4, 1e-5)
    assert session.counters.downloads <= most_waits


def test_the_iterations_of_an_unrolled_loop_share_their_weights(tools):
    held = []
    for iterations in (40, 80):
        Path("loop.tflite").write_bytes(filling_a_list(iterations, 1))
        held.append(tools.report("loop.tflite", "--bench", 1)["constant_bytes"])
    assert held[0] == held[1] > 0


def test_slices_that_insert_a_row_are_not_taken_for_a_write():
    contents, inputs = filling_a_list(5, 0), [noise(1, 3), noise(5, 3)]
    (ours,) = run(ocellus.Session(contents, device="reference"), inputs)
    expected = np.concatenate([rows_written(inputs[0], 4), inputs[1]])
    np.testing.assert_allclose(ours, expected, 1e-4, 1e-5)


def two_signatures():
    x, y = floats(3), floats(3)
    graphs = [Subgraph([x], [y], [Operator(name, [x], [y])]) for name in ("NEG", "ABS")]
    return file_of(
        *graphs,
        signatures={"negate": (0, ["t1"], ["minus"]), "serving_default": (1, ["x"], ["size"])},
    )


def test_the_usual_signature_runs_unless_another_is_named(tools):
    Path("two.tflite").write_bytes(two_signatures())
    x = np.float32([-1, 2, -3])
    assert tools.report("two.tflite", "--info")["signatures"] == ["negate", "serving_default"]
    assert ocellus.list_signatures("two.tflite") == ["negate", "serving_default"]
    assert tools.run("two.tflite", [x], "--device", "reference")[0].tolist() == [1, 2, 3]
    assert tools.last["outputs"][0]["name"] == "t1"
    session = ocellus.Session(
        ocellus.Model.load("two.tflite", signature="negate"), device="reference"
    )
    assert session.run({"t1": x})["minus"].tolist() == [1, -2, 3]
    assert "it has negate, serving_default" in tools.refusal("two.tflite", "--signature", "train")


def test_a_file_takes_another_size_than_it_declares(tools):
    contents, _ = single_operator("ABS", [noise(1, 4)], [noise(1, 4)])
    Path("model.tflite").write_bytes(contents)
    x = noise(3, 7)
    np.testing.assert_array_equal(tools.run("model.tflite", [x], "--shape", "3x7")[0], np.abs(x))
