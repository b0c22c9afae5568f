"""Single operators at the shapes of real vision, speech and language models, beside ONNX Runtime.

An operator on pictures has two rows. "nchw" is the operator alone, and "nhwc" has it between two
Transposes, as in a model that was converted from TensorFlow.
"""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from cases import Array, relative_error
from runners import OnnxRuntime
from selection import to_file
from settings import Settings
from table import Table
from timing import CORES, timer

ALLOWANCE_MS = 0.1
"""For what a run costs, whatever it computes."""
LIMIT = 2
"""On Ocellus's time, over the peer's with that allowance."""
SECONDS_IN_TURN = 0.02

Shape = tuple[int, ...]


@dataclass
class Operator:
    """Each shape stands for random floats. A constant of None is an input that is left out."""

    op: str
    inputs: Sequence[Shape | Array]
    constants: Sequence[Shape | Array | None] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1


def on(op: str, x: Shape, *constants: Shape | Array | None, **attributes: Any) -> Operator:
    return Operator(op, [x], constants, attributes)


def pool(op: str, x: Shape, taps: int, stride: int, pad: int) -> Operator:
    return on(op, x, kernel_shape=[taps] * 2, strides=[stride] * 2, pads=[pad] * 4)


def resize(mode: str, x: Shape, height: int, width: int) -> Operator:
    return on("Resize", x, None, None, np.array([*x[:2], height, width]), mode=mode)


def top_k(x: Shape, count: int) -> Operator:
    return Operator("TopK", [x], [np.array([count])], outputs=2)


def recurrent(op: str, x: Shape, hidden: int, directions: int) -> Operator:
    rows = hidden * (4 if op == "LSTM" else 3)
    weights = [(directions, rows, x[2]), (directions, rows, hidden), (directions, 2 * rows)]
    direction = "bidirectional" if directions == 2 else "forward"
    return on(op, x, *weights, hidden_size=hidden, direction=direction)


def on_pictures() -> dict[str, Operator]:
    maps = (1, 64, 80, 80)
    return {
        "MaxPool 2x2/2, VGG": pool("MaxPool", (1, 128, 112, 112), 2, 2, 0),
        "MaxPool 3x3/2, ResNet": pool("MaxPool", (1, 64, 112, 112), 3, 2, 1),
        "MaxPool 5x5, YOLOv8": pool("MaxPool", (1, 128, 20, 20), 5, 1, 2),
        "MaxPool 13x13, YOLOX": pool("MaxPool", (1, 256, 20, 20), 13, 1, 6),
        "MaxPool 9x9, SuperPoint": pool("MaxPool", (1, 1, 480, 640), 9, 1, 4),
        "MaxPool 9x9, heat maps": pool("MaxPool", (1, 17, 128, 128), 9, 1, 4),
        "AveragePool 2x2/2, DenseNet": pool("AveragePool", (1, 128, 56, 56), 2, 2, 0),
        "AveragePool 3x3, Inception": pool("AveragePool", (1, 192, 35, 35), 3, 1, 1),
        "AveragePool 11x11, SSIM": pool("AveragePool", (1, 3, 256, 256), 11, 1, 5),
        "GlobalAveragePool, EfficientNet": on("GlobalAveragePool", (1, 144, 56, 56)),
        "Resize nearest x2, YOLOv8": resize("nearest", (1, 128, 40, 40), 80, 80),
        "Resize nearest, FPN": resize("nearest", (1, 256, 25, 34), 50, 67),
        "Resize linear x2, DPT": resize("linear", (1, 64, 74, 74), 148, 148),
        "Resize linear x8, DeepLabV3": resize("linear", (1, 21, 64, 64), 512, 512),
        "Resize linear, a photo": resize("linear", (1, 3, 720, 1280), 360, 600),
        "Resize cubic, a depth map": resize("cubic", (1, 1, 384, 384), 720, 1280),
        "ConvTranspose 2x2/2, U-Net": on(
            "ConvTranspose", maps, (64, 32, 2, 2), (32,), strides=[2, 2]
        ),
        "ConvTranspose 4x4/2, pose": on(
            "ConvTranspose", (1, 128, 32, 24), (128, 128, 4, 4), strides=[2, 2], pads=[1] * 4
        ),
        "ConvTranspose 3x3/2, ENet": on(
            "ConvTranspose", (1, 16, 128, 128), (16, 16, 3, 3), strides=[2, 2], pads=[1] * 4
        ),
        "Conv 3x3 depthwise, MobileNet": on(
            "Conv", (1, 144, 56, 56), (144, 1, 3, 3), group=144, pads=[1] * 4
        ),
        "DepthToSpace, ESPCN": on("DepthToSpace", (1, 12, 240, 320), blocksize=2, mode="CRD"),
        "Pad reflect, style transfer": on("Pad", maps, np.array([0, 0, 1, 1] * 2), mode="reflect"),
        "InstanceNormalization, style transfer": on("InstanceNormalization", maps, (64,), (64,)),
        "PRelu, ArcFace": on("PRelu", maps, (64, 1, 1)),
        "Softmax of channels, DeepLabV3": on("Softmax", (1, 21, 128, 128), axis=1),
        "ArgMax of channels, DeepLabV3": on("ArgMax", (1, 21, 256, 256), axis=1),
        "GridSample, RAFT": Operator("GridSample", [(1, 32, 60, 80), (1, 60, 80, 2)]),
    }


def on_sequences() -> dict[str, Operator]:
    return {
        "TopK 50 of a vocabulary": top_k((1, 50257), 50),
        "TopK 300 of 24,000, RT-DETR": top_k((1, 24000), 300),
        "TopK 5 of 1,000, classes": top_k((32, 1000), 5),
        "TopK 2 of 64, experts": top_k((512, 64), 2),
        "ArgMax of a vocabulary, CTC": on("ArgMax", (1, 80, 6625), axis=2),
        "LSTM, CRNN": recurrent("LSTM", (26, 1, 512), 256, 2),
        "LSTM, one step of Silero": recurrent("LSTM", (1, 1, 128), 128, 1),
        "GRU, DeepFilterNet": recurrent("GRU", (100, 1, 256), 256, 1),
        "ConvTranspose 16/8, HiFi-GAN": on(
            "ConvTranspose", (1, 128, 200), (128, 64, 16), strides=[8], pads=[4, 4]
        ),
        "Conv 7 dilated, HiFi-GAN": on(
            "Conv", (1, 32, 8000), (32, 32, 7), dilations=[3], pads=[9, 9]
        ),
        "Resize linear x300, Kokoro": on(
            "Resize", (1, 9, 200), None, np.array([1, 1, 300], "f4"), mode="linear"
        ),
        "CumSum, Kokoro": on("CumSum", (1, 9, 24000), np.array(2)),
        "Softmax, BERT": on("Softmax", (1, 12, 128, 128)),
        "LayerNormalization, BERT": on("LayerNormalization", (1, 128, 768), (768,), (768,)),
        "Erf, BERT": on("Erf", (1, 128, 3072)),
        "Transpose of heads, BERT": on("Transpose", (1, 128, 12, 64), perm=[0, 2, 3, 1]),
        "Gather of tokens, RT-DETR": Operator("Gather", [(1000, 256), np.arange(300) * 3]),
    }


def make_file(operator: Operator, channels_last: bool) -> tuple[bytes, dict[str, Array]]:
    """The model, and its inputs."""
    random = np.random.default_rng(0)

    def filled(given: Shape | Array, spread: float) -> Array:
        if isinstance(given, tuple):
            return (random.random(given, np.float32) * 2 - 1) * np.float32(spread)
        return given

    inputs = {f"x{i}": filled(each, 1) for i, each in enumerate(operator.inputs)}
    constants = {
        f"c{i}": filled(each, 0.1) for i, each in enumerate(operator.constants) if each is not None
    }
    names = [*inputs, *(f"c{i}" * (f"c{i}" in constants) for i in range(len(operator.constants)))]
    results = [f"y{i}" for i in range(operator.outputs)]
    nodes = [helper.make_node(operator.op, names, results, **operator.attributes)]
    if channels_last:
        inputs["x0"] = inputs["x0"].transpose(0, 2, 3, 1).copy()
        nodes[0].input[0] = "planes"
        nodes.insert(0, helper.make_node("Transpose", ["x0"], ["planes"], perm=[0, 3, 1, 2]))
        nodes.append(helper.make_node("Transpose", results, ["pixels"], perm=[0, 2, 3, 1]))
    return to_file(nodes, inputs, constants), inputs


def rows() -> Iterator[tuple[str, Operator, bool]]:
    for name, operator in on_pictures().items():
        yield f"{name}, nchw", operator, False
        yield f"{name}, nhwc", operator, True
    for name, operator in on_sequences().items():
        yield name, operator, False


def run(settings: Settings) -> None:
    ocellus = settings.module()
    table = Table("ms", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    for name, operator, channels_last in rows():
        if not settings.takes(name):
            continue
        file, inputs = make_file(operator, channels_last)
        ours = partial(ocellus.Session(file, device=settings.device).run, inputs)
        theirs = partial(OnnxRuntime(file, CORES).run, *inputs.values())
        error = relative_error(list(ours().values()), theirs())
        timers = {
            "Ocellus": timer(ours, SECONDS_IN_TURN),
            table.peer: timer(theirs, SECONDS_IN_TURN),
        }
        table.add(name, timers, error, 1e-4)

    allowed = {
        name: times["Ocellus"] / (times[table.peer] + ALLOWANCE_MS)
        for name, times in table.times.items()
    }
    if not allowed:
        return
    misses = {name: ratio for name, ratio in allowed.items() if ratio > LIMIT}
    print(
        f"\nover ONNX Runtime's time plus {ALLOWANCE_MS} ms: geometric mean "
        f"{statistics.geometric_mean(allowed.values()):.2f}, "
        f"and {len(misses)} of {len(allowed)} rows over {LIMIT}"
    )
    for name, ratio in misses.items():
        print(f"  {ratio:.1f}  {name}")
