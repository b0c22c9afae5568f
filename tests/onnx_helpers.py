"""Runs a model, or one node, beside ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper
from onnx.helper import make_node

import ocellus
from helpers import make_model

MICROSOFT = "com.microsoft"


def plain_session(model):
    """ONNX Runtime on a file or its contents, with no optimisations."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options)


def onnx_runtime(path, inputs):
    return plain_session(path).run(None, inputs)


def programs_after_each_run(model, device, runs, rtol, atol):
    """Checks each set of inputs in one session, and gives how many programs it had by then."""
    contents = model.SerializeToString()
    session = ocellus.Session(contents, device=device, cache_dir="")
    peer = plain_session(contents)
    counts = []
    for inputs in runs:
        results = session.run(inputs)
        for output, theirs in zip(model.graph.output, peer.run(None, inputs), strict=True):
            ours = results[output.name]
            message = f"{output.name} of {[np.shape(x) for x in inputs.values()]}"
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), message
            np.testing.assert_allclose(ours, theirs, rtol, atol, err_msg=message)
        assert list(results) == [output.name for output in model.graph.output]
        counts.append(session.counters.programs_compiled)
    return counts


def check(tools, model, inputs, *flags, tolerance=1e-4):
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    path = tools.save(model)
    for ours, theirs in zip(
        tools.run(path, inputs.values(), *flags), onnx_runtime(path, inputs), strict=True
    ):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, 1e-4 if ours.dtype.kind == "f" else 0, tolerance)


def check_node(tools, op, operands, *flags, outputs=1, tolerance=1e-4, **attributes):
    """The first operand is the model's input, and the others are constants."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    constants = {n: x for n, x in zip(names[1:], operands[1:], strict=True) if n}
    node = make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    inputs = {"x0": operands[0]}
    check(tools, make_model([node], inputs, constants), inputs, *flags, tolerance=tolerance)


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng(1).integers(low, high, shape).astype(dtype)
