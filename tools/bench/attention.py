"""Attention as exporters spell it out, beside ONNX Runtime."""

from functools import partial
from typing import NamedTuple

import numpy as np
import onnx.numpy_helper
import onnx.parser

from cases import relative_error
from runners import OnnxRuntime
from settings import Settings
from table import Table
from timing import CORES, timer

MODEL = """<ir_version: 9, opset_import: ["": 19]>
attention (float{shape} q, float{shape} k, float{shape} v) => (float{shape} y)
<float scale = {{{scale}}}> {{
    across = Transpose <perm = [0, 1, 3, 2]> (k)
    products = MatMul(q, across)
    scaled = Mul(products, scale)
    scores = {scores}
    weights = Softmax(scores)
    y = MatMul(weights, v)
}}"""


class Heads(NamedTuple):
    shape: tuple[int, int, int, int]
    """Windows, heads, tokens and features."""
    bias: tuple[int, ...] = ()

    def model(self) -> bytes:
        scores = "Add(scaled, bias)" if self.bias else "Identity(scaled)"
        text = MODEL.format(shape=list(self.shape), scale=self.shape[3] ** -0.5, scores=scores)
        model = onnx.parser.parse_model(text)
        if self.bias:
            bias = np.random.default_rng(1).standard_normal(self.bias, np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(bias, "bias"))
        return bytes(model.SerializeToString())


ROWS = {
    "197 tokens": Heads((1, 6, 197, 64)),
    "197 tokens, with a bias": Heads((1, 6, 197, 64), (6, 197, 197)),
    "128 tokens, with a mask of keys": Heads((1, 12, 128, 32), (128,)),
    "64 windows of 49 tokens, with a bias": Heads((64, 3, 49, 32), (3, 49, 49)),
    "256 tokens, heads of 160": Heads((1, 8, 256, 160)),
    "1,024 tokens, a head of 512": Heads((1, 1, 1024, 512)),
    "2,000 tokens": Heads((1, 6, 2000, 64)),
}


def run(settings: Settings) -> None:
    table = Table("attention, ms", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    for name, heads in ROWS.items():
        if not settings.takes(name):
            continue
        file = heads.model()
        arrays = np.random.default_rng(0).standard_normal((3, *heads.shape), np.float32)
        session = settings.module().Session(file, device=settings.device)
        ours = partial(session.run, dict(zip("qkv", arrays, strict=True)))
        theirs = partial(OnnxRuntime(file, CORES).run, *arrays)
        error = relative_error(list(ours().values()), theirs())
        table.add(name, {"Ocellus": timer(ours), table.peer: timer(theirs)}, error, 1e-5)
