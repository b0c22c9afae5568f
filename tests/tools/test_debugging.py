"""The dump of the IR, and the replay of kernels, from run-model."""

import numpy as np
import pytest
from onnx.helper import make_node

from helpers import make_model, noise, value_info


def scaled_sum(tools):
    nodes = [
        make_node("Mul", ["x", "half"], ["scaled"]),
        make_node("ReduceSum", ["scaled", "last"], ["y"], keepdims=0),
    ]
    model = make_model(nodes, {}, {"half": np.float32(0.5), "last": [1]})
    model.graph.input.append(value_info("x", noise(1), ["rows", 4]))
    np.save("x.npy", noise(3, 4))
    return tools.save(model)


def test_the_program_is_dumped_after_each_pass(tools):
    tools.run_model(scaled_sum(tools), "-i", "x.npy", OCELLUS_DUMP_IR="dump")
    (folder,) = (tools.folder / "dump").iterdir()
    files = sorted(folder.iterdir())
    passes = [file.stem.split("_", 1)[1] for file in files]
    assert passes[:3] == ["lowering", "remove_dead_code", "fold_constants"]
    assert passes[-1] == "assign_memory"
    assert "constant f32 [] = {0.5}" in files[0].read_text()
    last = files[-1].read_text()
    assert "t0: input f32 [s0, 4]" in last
    assert ", now 3\n" in last
    assert "value = reduce(+, r32 < 4, t0[i0, r32] * 0.5f32)" in last
    assert "for i0 < s0" in last
    assert "launch 0: primitives 0 to 0" in last


def test_a_second_dump_keeps_the_first_and_a_bad_folder_is_an_error(tools):
    arguments = (scaled_sum(tools), "-i", "x.npy", "--device", "reference")
    for _ in range(2):
        tools.run_model(*arguments, OCELLUS_DUMP_IR="dump")
    folders = sorted(each.name for each in (tools.folder / "dump").iterdir())
    assert folders == ["program_000", "program_001"]
    assert "OCELLUS_DUMP_IR: x.npy/dump: " in tools.refusal(
        *arguments, OCELLUS_DUMP_IR="x.npy/dump"
    )


def test_replay_names_the_kernel_that_differs(tools):
    """The interpreter sums in doubles, and so keeps a 1 that a sum of floats loses."""
    x = np.float32([1e8, 1, -1e8])
    nodes = [
        make_node("ReduceSum", ["x"], ["sum"], "lossy"),
        make_node("MatMul", ["sum", "weights"], ["y"], "sound"),
    ]
    np.save("x.npy", x)
    model = tools.save(make_model(nodes, {"x": x}, {"weights": noise(1, 64)}, ["sum", "y"]))
    arguments = (model, "-i", "x.npy", "--verify", "--replay")
    for choice in ("all", 0):
        message = tools.refusal(*arguments, choice)
        assert "kernel 0 differs from the interpreter" in message
        assert "[lossy]" in message
    assert tools.report(*arguments, 1)["replayed"] == {"kernels": 1, "covers_model": True}
    assert "there is no kernel 2 to replay: the model has 2" in tools.refusal(*arguments, 2)
    assert "no kernels to replay" in tools.refusal(*arguments, 0, "--device", "reference")


@pytest.mark.parametrize("flags", [["--replay", "all"], ["--verify", "--replay", "1st"]])
def test_replay_needs_verify_and_a_kernel(tools, flags):
    assert "--replay" in tools.run_model(scaled_sum(tools), *flags, status=2).stderr


def test_replay_takes_sorts_scans_and_suppression_up_to_a_read_back(tools):
    corners = 20 * noise(1, 50, 2)
    inputs = {
        "boxes": np.concatenate([corners, corners + 15], 2),
        "scores": np.round(noise(1, 2, 50, seed=1), 1),
    }
    nodes = [
        make_node("TopK", ["scores", "ten"], ["best", "places"]),
        make_node("CumSum", ["places", "last"], ["sums"]),
        make_node("NonMaxSuppression", ["boxes", "scores", "ten", "overlap"], ["kept"]),
    ]
    constants = {"ten": [10], "last": -1, "overlap": np.float32([0.3])}
    model = tools.save(make_model(nodes, inputs, constants, ["best", "sums", "kept"]))
    tools.run(model, inputs.values(), "--verify", "--replay", "all", "--plan")
    replayed = tools.last["replayed"]
    assert not replayed["covers_model"]
    covered = tools.last["plan"][: replayed["kernels"]]
    operators = {name for kernel in covered for name in kernel["operators"]}
    assert operators == {"TopK", "CumSum", "NonMaxSuppression"}
