"""Networks on the CPU, from host inputs to host outputs, beside runtimes on the same cores."""

import functools
from pathlib import Path

import cases
import cpu_tasks
from cases import Case
from runners import LiteRt, OnnxRuntime, OpenVino, with_exact_sigmoids
from settings import Settings
from table import Table
from timing import CORES, timer

# By models/export_networks.py, with the sides of their inputs.
EXPORTED = dict.fromkeys(
    ("resnet18", "resnet50", "mobilenetv2", "efficientnet_b0", "convnext_t", "vit_b16"), 224
) | {"yolov8n": 640}


def add(table: Table, case: Case, model: Path, settings: Settings) -> None:
    is_onnx = model.suffix == ".onnx"
    peer = OnnxRuntime(model, CORES) if is_onnx else LiteRt(model, CORES)
    reference = OnnxRuntime(with_exact_sigmoids(model), CORES) if is_onnx else peer
    ocellus = settings.ocellus(model)
    error = 0.0
    for first in range(len(cases.PHOTOS)):
        inputs = case.make_inputs(settings.photos(first))
        expected = reference.run(*inputs)
        error = max(error, cases.relative_error(ocellus.run(*inputs), expected))
    timers = {
        "Ocellus": ocellus.timer("latency_ms"),
        table.peer: timer(functools.partial(peer.run, *inputs)),
    }
    if settings.tune:
        tuned = settings.tuned(model, inputs)
        error = max(error, cases.relative_error(tuned.run(*inputs), expected))
        timers["tuned"] = tuned.timer("latency_ms")
    try:
        vino = OpenVino(model, CORES, inputs)
        if cases.relative_error(vino.run(*inputs), expected) <= max(case.tolerance, 1e-2):
            timers["OpenVINO"] = timer(functools.partial(vino.run, *inputs))
    except (ImportError, RuntimeError):
        pass  # Its column stays empty, as it does for wrong outputs.
    table.add(case.name, timers, error, case.tolerance)


def run(settings: Settings) -> None:
    onnx, tflite = settings.shared / "onnx", settings.shared / "tflite"
    exported = [
        (cases.network(name, 1, side), settings.exported / "networks")
        for name, side in EXPORTED.items()
    ]
    small = (cases.YOLOX, *cases.SHARED, cases.TRACKER)
    for title, peer, members in (
        ("large ONNX, ms", "ONNX Runtime", exported),
        ("small ONNX, ms", "ONNX Runtime", [(case, onnx) for case in small]),
        ("a chunk of sound, ms", "ONNX Runtime", [(cases.VOICE, onnx)]),
        ("float TFLite, ms", "LiteRT", [(case, tflite) for case in cases.FLOAT_TFLITE]),
    ):
        if not (taken := [member for member in members if settings.takes(member[0].name)]):
            continue
        table = Table(
            title, ["Ocellus", "tuned", peer, "OpenVINO"], peer, settings.rounds, "OpenVINO"
        )
        for case, folder in taken:
            add(table, case, folder / case.file, settings)
        table.summarise()
    cpu_tasks.run(settings)
