"""Generated contributed operators against ONNX Runtime: each agrees, or is refused by name."""

import re

from onnxruntime.capi import onnxruntime_pybind11_state as native

import ocellus
from contributed_cases import INVALID, NAMES, WITHOUT_CPU_KERNEL, agrees, build
from helpers import FULL, IN_CPP, ROOT
from onnx_helpers import MICROSOFT, onnx_runtime


def check(seeds, device):
    """The seeds that ONNX Runtime runs, those of them that are refused, and those that differ."""
    valid, refused, wrong = [], [], []
    for seed in seeds:
        contents, inputs = build(seed)
        try:
            expected = onnx_runtime(contents, inputs)
        except INVALID:
            continue
        valid.append(seed)
        try:
            ours = ocellus.Session(contents, device=device, cache_dir="").run(inputs).values()
        except ocellus.Error as error:
            refused.append((seed, error.code, str(error)))
            continue
        if not all(map(agrees, ours, expected)):
            wrong.append(seed)
    return valid, refused, wrong


def test_generated_operators_agree_with_onnx_runtime(device):
    seeds = range(len(NAMES) * (100 if device in IN_CPP else 20 if FULL else 2))
    valid, refused, wrong = check(seeds, device)
    assert wrong == []
    assert {seed % len(NAMES) for seed in valid} == set(range(len(NAMES)))
    assert {code for _, code, _ in refused} <= {"unsupported"}, refused
    assert len(refused) <= 0.05 * len(valid), refused


def test_every_contributed_operator_of_the_manual_is_generated():
    table = (ROOT / "docs/operators.md").read_text()
    listed = re.findall(r"^\| com\.microsoft\.(\w+)", table, re.MULTILINE)
    assert listed == sorted(NAMES + WITHOUT_CPU_KERNEL)


def test_every_attribute_of_onnx_runtimes_own_operators_is_known():
    """It fills in the defaults of a node, so one unknown attribute would leave all of its kind."""
    table = (ROOT / "docs/operators.md").read_text()
    rows = dict(re.findall(r"^\| com\.microsoft\.(\w+) (.*)", table, re.MULTILINE))
    unknown = [
        (schema.name, attribute)
        for schema in native.get_all_operator_schema()
        if schema.domain == MICROSOFT and schema.name in rows
        for attribute in schema.attributes
        if f"`{attribute}`" not in rows[schema.name]
    ]
    assert unknown == []
