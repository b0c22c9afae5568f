"""Which nodes the execution provider takes, and the context models that it writes."""

import contextlib

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from contributed_cases import INVALID, NAMES, agrees, build
from helpers import make_model, noise
from onnx_helpers import MICROSOFT, onnx_runtime
from test_provider import expect_same, on_cpu, open_session, pytestmark, registered

__all__ = ["pytestmark", "registered"]


def with_open_sizes(model):
    for value in model.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            axis.Clear()
    return model


def in_a_branch(node):
    def branch(own):
        result = helper.make_tensor_value_info(own.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([own], "branch", [], [result])

    other = make_node("Neg", ["a"], ["other"])
    node.output[0] = "drawn"
    return make_node("If", ["c"], ["b"], then_branch=branch(node), else_branch=branch(other))


@pytest.mark.parametrize(
    "node",
    [
        make_node("RandomNormalLike", ["a"], ["b"]),
        make_node("RandomUniform", [], ["b"], shape=[4, 8]),
        make_node("RandomUniformLike", ["a"], ["b"], seed=3.0),
        make_node("Multinomial", ["a"], ["b"], sample_size=8),
        make_node("Dropout", ["a", "half", "c"], ["b"]),
        in_a_branch(make_node("RandomNormalLike", ["a"], ["b"])),
    ],
    ids=lambda node: node.op_type,
)
def test_a_seed_gives_onnx_runtimes_draws(node):
    feed = {"x": noise(4, 8), "c": np.array(True)}
    nodes = [make_node("Sigmoid", ["x"], ["a"]), node, make_node("Neg", ["b"], ["y"])]
    model = make_model(nodes, feed, {"half": np.float32(0.5)})
    onnxruntime.set_seed(5)
    expected = on_cpu(model).run(None, feed)
    onnxruntime.set_seed(5)
    expect_same(open_session(model, device="reference").run(None, feed), expected)


def test_a_seed_repeats_the_draws_of_a_function():
    """ONNX Runtime adds a node's number to the seed, and the provider's parts shift those."""
    feed = {"x": np.full(200, 0.5, np.float32)}
    model = make_model([make_node("Bernoulli", ["x"], ["y"])], feed)
    draws = []
    for seed in (1, 1, 2):
        onnxruntime.set_seed(seed)
        draws.append(open_session(model, device="reference").run(None, feed)[0].tolist())
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("form", ["fixed", "open", "length given", "size not inferred", "STFT"])
def test_a_long_fourier_transform_is_taken(form):
    x = noise(1, 65536, 1)
    feed, constants = {"x": x}, {}
    nodes = [make_node("Neg", ["x"], ["a"]), make_node("DFT", ["a"], ["y"])]
    if form == "length given":
        nodes[1].input.append("n")
        feed["n"] = np.array(65536)
    elif form == "size not inferred":
        nodes[0] = make_node("Compress", ["x", "all"], ["a"], axis=1)
        constants = {"all": np.ones(65536, bool)}
    elif form == "STFT":
        nodes[1] = make_node("STFT", ["a", "n", "", "n"], ["y"])
        constants = {"n": np.array(65536)}
    model = make_model(nodes, feed, constants)
    if form == "open":
        with_open_sizes(model)
    session = open_session(model, whole=True, device="host")
    expect_same(session.run(None, feed), on_cpu(model).run(None, feed), 1e-2)


@pytest.mark.parametrize("name", NAMES)
def test_onnx_runtimes_own_operators_are_taken_with_the_defaults_that_it_fills_in(name):
    for seed in range(NAMES.index(name), 100 * len(NAMES), len(NAMES)):
        contents, feed = build(seed)
        with contextlib.suppress(*INVALID):
            expected = onnx_runtime(contents, feed)
            break
    ours = open_session(contents, whole=True, device="reference").run(None, feed)
    assert all(map(agrees, ours, expected))


def test_the_report_says_how_much_of_a_model_was_taken(capfd):
    feed = {"x": noise(2, 5)}
    nodes = [
        make_node("MatMul", ["x", "small"], ["a"]),
        make_node("Softsign", ["a"], ["b"]),
        make_node("CDist", ["b", "large"], ["y"], domain=MICROSOFT, metric="euclidean"),
    ]
    model = make_model(nodes, feed, {"small": noise(5, 8), "large": noise(15, 8)})
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    open_session(model, device="reference", report="m").run(None, feed)
    assert capfd.readouterr().err.endswith(
        " in 1 part, and 1 of its nodes on ONNX Runtime (1 CDist). "
        "Ocellus took 2 of 3 nodes, with 25% of the weights\n"
    )


def test_a_short_transform_of_an_open_signal_is_taken():
    feed = {"x": noise(1, 200, 1)}
    node = make_node("STFT", ["x", "n", "", "n"], ["y"])
    model = make_model([node], feed, {"n": np.array(16)})
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "samples"
    session = open_session(model, whole=True, device="reference")
    expect_same(session.run(None, feed), on_cpu(model).run(None, feed), 1e-4)


@pytest.mark.parametrize("device", ["reference", ""])
@pytest.mark.parametrize("order", [["e", "x"], ["x", "e"]])
@pytest.mark.parametrize(("empty", "axis"), [((0, 0), 0), ((0, 0), 1), ((0, 5), 0)])
def test_an_empty_part_of_a_concat_may_have_any_extents(device, order, empty, axis):
    feed = {"e": noise(*empty), "x": noise(1, 2)}
    model = with_open_sizes(make_model([make_node("Concat", order, ["y"], axis=axis)], feed))
    expect_same(open_session(model, device=device).run(None, feed), [feed["x"]])


def test_a_node_that_fails_only_at_the_sizes_of_its_part_is_left():
    """ONNX Runtime does not infer Compress's length. The session opens, as it does there."""
    feed = {"x": noise(6)}
    nodes = [
        make_node("Compress", ["x", "kept"], ["a"], axis=0),
        make_node("Reshape", ["a", "shape"], ["b"]),
        make_node("Neg", ["b"], ["y"]),
    ]
    constants = {"kept": np.array([True] * 5 + [False]), "shape": np.array([2, -1])}
    session = open_session(make_model(nodes, feed, constants), device="reference")
    with pytest.raises(Exception, match="Reshape node"):
        session.run(None, feed)


def test_a_context_model_is_written_and_runs(tools):
    x, w = noise(2, 3), noise(3, 4)
    nodes = [
        make_node("MatMul", ["x", "w"], ["a"]),
        make_node("Cast", ["a"], ["text"], to=TensorProto.STRING),
        make_node("Cast", ["text"], ["b"], to=TensorProto.FLOAT),
        make_node("Add", ["b", "bias"], ["c"]),
        make_node("Softsign", ["c"], ["y"]),
    ]
    bias = noise(4)
    model = make_model(nodes, {"x": x, "bias": bias}, {"w": w, "bias": bias})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    entries = {"ep.context_enable": "1"}
    writing = open_session(tools.save(model), entries=entries, device="reference")
    written = onnx.load("model_ctx.onnx")
    assert [node.op_type for node in written.graph.node].count("EPContext") == 2
    (tools.folder / "model.onnx").unlink()
    for session in (writing, open_session("model_ctx.onnx", device="reference")):
        for feed in ({"x": x}, {"x": noise(5, 3)}):
            expect_same(session.run(None, feed), on_cpu(model).run(None, feed))

    (contents,) = (
        each
        for node in written.graph.node
        for each in node.attribute
        if each.name == "ep_cache_context" and "x" in node.input
    )
    contents.s = contents.s[:-9]
    with pytest.raises(Exception, match="EPContext"):
        open_session(written, device="reference")


def test_a_context_model_may_have_a_branch_that_is_left(tools):
    feed = {"x": noise(4, 8), "c": np.array(False)}
    branch = in_a_branch(make_node("RandomNormalLike", ["a"], ["b"]))
    model = make_model([make_node("Abs", ["x"], ["a"]), branch], feed)
    open_session(tools.save(model), entries={"ep.context_enable": "1"}, device="reference")
    session = open_session("model_ctx.onnx", device="reference")
    expect_same(session.run(None, feed), [-abs(feed["x"])])
