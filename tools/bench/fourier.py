"""Fourier transforms beside ONNX Runtime: whole signals, and the frames of speech and music."""

from functools import partial

import numpy as np
from onnx import helper

from cases import relative_error
from runners import OnnxRuntime
from selection import Case, to_file, uniform
from settings import Settings
from table import Table
from timing import CORES, timer


def whole(length: int) -> Case:
    return helper.make_node("DFT", ["x"], ["y"]), {"x": uniform(1, length, 1) - 0.5}, {}


def framed(length: int) -> Case:
    """300 frames, each a quarter of its length after the last."""
    constants = {"step": np.array(length // 4), "window": np.hanning(length).astype(np.float32)}
    signal = uniform(1, length + 299 * (length // 4), 1) - 0.5
    return helper.make_node("STFT", ["x", *constants], ["y"]), {"x": signal}, constants


def run(settings: Settings) -> None:
    ocellus = settings.module()
    cases = {f"DFT of {n:,}": partial(whole, n) for n in (4096, 16000, 16001, 262144)}
    cases |= {f"STFT of {n:,}": partial(framed, n) for n in (400, 1024, 2048)}
    table = Table("ms", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    for name in (name for name in cases if settings.takes(name)):
        case = cases[name]()
        file = to_file([case[0]], case[1], case[2])
        ours = partial(ocellus.Session(file, device=settings.device).run, case[1])
        theirs = partial(OnnxRuntime(file, CORES).run, *case[1].values())
        error = relative_error(list(ours().values()), theirs())
        # ONNX Runtime's own error passes 1e-4 at lengths that are no power of 2.
        table.add(name, {"Ocellus": timer(ours), table.peer: timer(theirs)}, error, 1e-2)
