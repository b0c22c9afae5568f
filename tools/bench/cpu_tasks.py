"""RT-DETR and the networks for other tasks on the CPU, beside ONNX Runtime and OpenVINO.

A run takes up to seconds, so all three stay loaded in this process, and a turn is few runs.
"""

import functools
import sys
from collections.abc import Callable

import numpy as np

import cases
from cases import Array
from runners import OnnxRuntime, OpenVino
from settings import Settings
from table import Table
from timing import CORES, median_ms

TITLE = "other tasks"
# By models/export_networks.py. A number in a name is the side of a smaller input than a GPU gets.
NAMES = (
    "rt_detr_r18",
    "clip_b32",
    "depth_anything_s",
    "esrgan_128",
    "whisper_base_encoder",
    "sam_b_encoder_512",
    "sd_decoder_32",
)
MS_IN_TURN = 400


def add(table: Table, name: str, settings: Settings) -> None:
    model = settings.exported / f"networks/{name}_x1.onnx"
    if not model.exists():
        sys.path.append(str(cases.ROOT / "models"))
        import export_networks

        export_networks.export(name, 1, model.parent)
    session = settings.module().Session(model, device=settings.device)
    shape = tuple(session.model.inputs[0].shape)
    if len(shape) == 4 and shape[1] == 3:
        tensor = cases.network(name, 1, shape[2]).make_input(settings.photos())
    else:
        tensor = np.random.default_rng(0).standard_normal(shape, np.float32)
    runs: dict[str, Callable[[], list[Array]]] = {
        "Ocellus": lambda: list(session.run({"input": tensor}).values()),
        "ONNX Runtime": functools.partial(OnnxRuntime(model, CORES).run, tensor),
        "OpenVINO": functools.partial(OpenVino(model, CORES, [tensor]).run, tensor),
    }

    def result_of(column: str) -> list[Array]:
        # A DETR's queries that tie may come in any order.
        return [np.sort(each, 1) if "detr" in name else each for each in runs[column]()]

    ours, vino = result_of("Ocellus"), result_of("OpenVINO")
    expected: list[Array] = []
    peer_ms = median_ms(lambda: expected.extend(result_of("ONNX Runtime")), 1, 0)
    if not cases.relative_error(vino, expected) <= 1e-2:
        del runs["OpenVINO"]
    count = 1 + int(MS_IN_TURN / peer_ms)
    timers = {column: functools.partial(median_ms, run, count, 0) for column, run in runs.items()}
    table.add(name, dict(timers), cases.relative_error(ours, expected), 1e-4)


def run(settings: Settings) -> None:
    if names := [name for name in NAMES if settings.takes(f"{name} {TITLE}")]:
        columns = ["Ocellus", "ONNX Runtime", "OpenVINO"]
        table = Table(f"{TITLE}, ms", columns, "ONNX Runtime", settings.rounds, "OpenVINO")
        for name in names:
            add(table, name, settings)
        table.summarise()
