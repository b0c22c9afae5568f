"""One way to run and time a model for each runtime. Times are medians, in milliseconds."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from cases import Array


def median_ms(action: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs + 3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:]) * 1e3


class Ocellus:
    """Runs run-model, with its files in `folder`."""

    def __init__(self, programs: Path, model: Path, folder: Path, options: list[str]) -> None:
        self.folder = folder
        converted = folder / "model.ocel"
        convert: list[str | Path] = [programs / "convert-model", model, "-o", converted]
        subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
        self.command = [
            f"{programs}/run-model",
            str(converted),
            "-i",
            f"{folder}/input.npy",
            *options,
        ]

    def report(self, *options: str) -> dict[str, Any]:
        output = subprocess.check_output([*self.command, "--json", *options])
        return dict(json.loads(output))

    def run(self, tensor: Array) -> list[Array]:
        np.save(self.folder / "input.npy", tensor)
        files = self.report("-o", str(self.folder))["files"]
        return [np.load(file) for file in files if file.endswith(".npy")]


def with_exact_sigmoids(path: Path) -> bytes:
    """The model with each Sigmoid spelled out, to give ONNX Runtime's results as a reference.

    Its own Sigmoid is off by up to 1e-7 however small the result. That is a relative error of 1e-3
    in an output that is near zero throughout, such as YuNet's scores for a photo without a face.
    """
    model = onnx.load(path)
    make = onnx.helper.make_node
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Sigmoid":
            nodes.append(node)
            continue
        x, y = node.input[0], node.output[0]
        nodes += [
            make("Neg", [x], [f"{y}/negated"]),
            make("Softplus", [f"{y}/negated"], [f"{y}/softplus"]),
            make("Neg", [f"{y}/softplus"], [f"{y}/logarithm"]),
            make("Exp", [f"{y}/logarithm"], [y]),
        ]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


class OnnxRuntime:
    """ONNX Runtime on the CPU, with all its graph optimisations."""

    def __init__(self, model: Path | bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, tensor: Array) -> list[Array]:
        return list(self.session.run(None, {self.session.get_inputs()[0].name: tensor}))

    def time(self, tensor: Array, runs: int) -> float:
        feed = {self.session.get_inputs()[0].name: tensor}
        return median_ms(lambda: self.session.run(None, feed), runs)
