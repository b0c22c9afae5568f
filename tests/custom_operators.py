"""One made-up operator in each of its kinds, and files that use it."""

import numpy as np
from onnx import helper
from onnx.helper import make_node

import ocellus
from helpers import make_model, value_info

DOMAIN = "com.example"
KINDS = ["body", "kernel", "function", "both"]


def shear(x, factor=1.0, shift=0):
    """What the operator means: a roll along the last axis, scaled."""
    return np.roll(x, shift, -1) * np.float32(factor)


def shear_body(factor, shift):
    g = ocellus.GraphBuilder()
    x = g.input("x", "f32")
    tail, head = g.Slice(x, [-shift], [2**31], [-1]), g.Slice(x, [0], [-shift], [-1])
    return g.build({"y": g.Concat(tail, head, axis=-1) * factor})


SHEAR_KERNEL = "y[item] = x[item - item % w + (item % w + w - shift) % w] * factor;"


def shear_operator(kind, name=f"{DOMAIN}.Shear", **changes):
    fields = {
        "body": {"body": shear_body},
        "kernel": {"kernel": SHEAR_KERNEL},
        "function": {"function": shear},
        "both": {"kernel": SHEAR_KERNEL, "function": shear},
    }[kind]
    usual = {"inputs": ["x: T [..., w]"], "attributes": {"factor": 1.0, "shift": 0}}
    return ocellus.CustomOperator(name, **(usual | fields | changes))


def custom_node(op, inputs, outputs, **attributes):
    return make_node(op, inputs, outputs, name=op.lower(), domain=DOMAIN, **attributes)


def onnx_file(nodes, inputs, constants=None, outputs=None, shapes=None):
    """`shapes` declares some of the inputs otherwise than their arrays do."""
    model = make_model(nodes, inputs, constants, outputs)
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    for declared in model.graph.input:
        if declared.name in (shapes or {}):
            declared.CopyFrom(
                value_info(declared.name, inputs[declared.name], shapes[declared.name])
            )
    return model.SerializeToString()


def sandwich(x, shape=None):
    """y = -shear(relu(x)), by 2.5 and 1. The tensors between are a and b."""
    nodes = [
        make_node("Relu", ["x"], ["a"]),
        custom_node("Shear", ["a"], ["b"], factor=2.5, shift=1),
        make_node("Neg", ["b"], ["y"]),
    ]
    return onnx_file(nodes, {"x": x}, shapes={"x": shape})


def sandwich_of(x):
    return -shear(np.maximum(x, 0), 2.5, 1)


def session_of(contents, *operators, **options):
    model = ocellus.Model.from_bytes(contents, operators=operators)
    return ocellus.Session(model, **options)
