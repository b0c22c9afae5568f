"""ONNX's own test cases, node by node through the builder. Each is valid, so none may be refused,
and what the builder says of a result must hold of the case's expected one."""

from pathlib import Path

import onnx
import pytest
from onnx import helper, numpy_helper

import ocellus
from helpers import FULL

CASES = sorted(Path("/usr/share/libonnx-testdata/data/node").glob("test_*"))
pytestmark = pytest.mark.skipif(not CASES, reason="needs libonnx-testdata")


def read_tensors(case, kind, count):
    files = (case / f"test_data_set_0/{kind}_{i}.pb" for i in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def read_attribute(attribute):
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [each.decode() if isinstance(each, bytes) else each for each in value]
    return value.decode() if isinstance(value, bytes) else value


@pytest.fixture(scope="module")
def cases():
    """Those without subgraphs that Ocellus takes from their files."""
    taken = []
    for case in CASES[:: 1 if FULL else 5]:
        model = onnx.load(case / "model.onnx")
        if any(each.HasField("g") for node in model.graph.node for each in node.attribute):
            continue
        try:
            types = [each.dtype for each in ocellus.Model.load(case / "model.onnx").inputs]
        except ocellus.Error:
            continue
        if "BFLOAT16" not in case.name:
            inputs = read_tensors(case, "input", len(types))
            taken.append(
                (case.name, model, inputs, read_tensors(case, "output", len(model.graph.output)))
            )
    return taken


def is_short(array):
    return array.ndim <= 1 and array.size <= 8


WAYS = {
    "fixed": lambda g, name, x: g.input(name, x.dtype, x.shape),
    "constant": lambda g, name, x: g.constant(x),
    "open": lambda g, name, x: g.input(name, x.dtype, [None] * x.ndim),
    "open_rank": lambda g, name, x: g.input(name, x.dtype),
    "open_data": lambda g, name, x: WAYS["constant" if is_short(x) else "open"](g, name, x),
    "open_first": lambda g, name, x: WAYS["open" if name == "0" else "constant"](g, name, x),
}


def follow(model, inputs, way):
    g = ocellus.GraphBuilder(opset=next(o.version for o in model.opset_import if not o.domain))
    values = {"": None}
    for i, (info, array) in enumerate(zip(model.graph.input, inputs, strict=True)):
        # An open size is taken to be at least 1.
        values[info.name] = WAYS[way if array.size else "fixed"](g, str(i), array)
    for node in model.graph.node:
        attributes = {each.name: read_attribute(each) for each in node.attribute}
        operands = (values[name] for name in node.input)
        results = g.op(node.op_type, *operands, outputs=len(node.output), **attributes)
        values |= {name: x for name, x in zip(node.output, results, strict=True) if name}
    return [values[each.name] for each in model.graph.output]


@pytest.mark.parametrize("way", WAYS)
def test_no_case_is_refused_and_what_is_known_of_its_results_is_true(cases, way):
    faults, untyped, count = [], [], 0
    for name, model, inputs, outputs in cases:
        try:
            values = follow(model, inputs, way)
        except ocellus.Error as error:
            faults.append(f"{name}: {error}")
            continue
        for value, array in zip(values, outputs, strict=True):
            count += 1
            shape = array.shape if value.shape is None else value.shape
            fits = len(shape) == array.ndim and all(
                not isinstance(said, int) or said == size
                for said, size in zip(shape, array.shape, strict=True)
            )
            if value.dtype is None:
                untyped.append(name)
            elif value.dtype != array.dtype or not fits:
                faults.append(f"{name}: {value} is {array.dtype} {array.shape}")
    assert not faults, "\n".join(faults)
    assert len(untyped) < count / 20, " ".join(untyped)
