"""Suppression, TopK, scatters and a while loop beside ONNX Runtime, from 10^4 to 10^6 elements."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases import Array
from runners import OnnxRuntime
from settings import Settings
from table import Table
from timing import CORES, timer

Case = tuple[onnx.NodeProto, dict[str, Array], dict[str, Array]]
"""A node, its inputs and its constants."""

RANDOM = np.random.default_rng(0)


def uniform(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def suppression(count: int, classes: int, passing: int) -> Case:
    corners = uniform(1, count, 2) * 600
    boxes = np.concatenate([corners, corners + 10 + uniform(1, count, 2) * 60], 2)
    scores = uniform(1, classes, count) / 4
    scores.flat[RANDOM.permutation(scores.size)[:passing]] += 0.5
    limits = {
        "most": np.array([100]),
        "overlap": np.array([0.45], "f4"),
        "least": np.array([0.25], "f4"),
    }
    node = helper.make_node("NonMaxSuppression", ["boxes", "scores", *limits], ["y"])
    return node, {"boxes": boxes, "scores": scores}, limits


def top_k(count: int) -> Case:
    return (
        helper.make_node("TopK", ["x", "k"], ["y", "at"]),
        {"x": uniform(1, count)},
        {"k": np.array([300])},
    )


def scatter(count: int) -> Case:
    inputs = {
        "x": uniform(count),
        "at": RANDOM.permutation(count)[: count // 2, None],
        "new": uniform(count // 2),
    }
    return helper.make_node("ScatterND", list(inputs), ["y"]), inputs, {}


def unpool(count: int) -> Case:
    channels = count // 10_000
    at = np.arange(channels * 10_000).reshape(1, channels, 100, 100)[..., ::2, 1::2].copy()
    node = helper.make_node("MaxUnpool", ["x", "at"], ["y"], kernel_shape=[2, 2], strides=[2, 2])
    return node, {"x": uniform(*at.shape), "at": at}, {}


def declare(name: str, value: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
    )


def while_loop(iterations: int) -> Case:
    zero, yes = np.array(0, np.float32), np.array(True)
    body = helper.make_graph(
        [
            helper.make_node("Add", ["sum", "one"], ["next"]),
            helper.make_node("Less", ["next", "end"], ["more"]),
        ],
        "body",
        [declare("iteration", np.array(0)), declare("goes", yes), declare("sum", zero)],
        [declare("more", yes), declare("next", zero)],
    )
    node = helper.make_node("Loop", ["", "yes", "start"], ["y"], body=body)
    return (
        node,
        {"start": zero, "end": np.array(iterations, np.float32)},
        {"yes": yes, "one": np.array(1, np.float32)},
    )


def to_file(
    nodes: list[onnx.NodeProto], inputs: dict[str, Array], constants: dict[str, Array]
) -> bytes:
    """The model's outputs are those of the last node."""
    graph = helper.make_graph(
        nodes,
        "case",
        [declare(*each) for each in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    return bytes(model.SerializeToString())


def run(settings: Settings) -> None:
    ocellus = settings.module()
    cases: dict[str, Callable[[], Case]] = {
        "suppression, 200 of 8,400 x 80 pass": partial(suppression, 8400, 80, 200),
        "while loop, 1,000 iterations": partial(while_loop, 1000),
    }
    families: dict[str, Callable[[int], Case]] = {
        "suppression, all pass": lambda count: suppression(count, 1, count),
        "TopK of 300": top_k,
        "ScatterND": scatter,
        "MaxUnpool": unpool,
        "while loop": while_loop,
    }
    for name, make in families.items():
        cases |= {f"{name}, 10^{power}": partial(make, 10**power) for power in (4, 5, 6)}

    table = Table("ms", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    for name in (name for name in cases if settings.takes(name)):
        node, inputs, constants = cases[name]()
        file = to_file([node], inputs, constants)
        ours = partial(ocellus.Session(file, device=settings.device).run, inputs)
        theirs = partial(OnnxRuntime(file, CORES).run, *inputs.values())
        agrees = all(map(np.array_equal, ours().values(), theirs()))
        table.add(name, {"Ocellus": timer(ours), table.peer: timer(theirs)}, 0 if agrees else 1, 0)
