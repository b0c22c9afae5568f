"""The exported classifiers on a GPU, data resident, beside PyTorch in the same precision."""

import dataclasses
import sys

import cases
import cuda_graph
from runners import timer
from settings import Settings
from table import Table

sys.path.append(str(cases.ROOT / "models"))
import export_classifiers  # noqa: E402


def add(table: Table, case: cases.Case, precision: str, settings: Settings) -> None:
    name = case.name.removesuffix("_random")
    network = export_classifiers.build(name, name != case.name)
    model = settings.exported / case.file
    tensor = case.make_input(settings.photos())
    expected = cuda_graph.run_plainly(network, tensor)
    graph = cuda_graph.capture(network, tensor, precision)
    peer_error = cases.relative_error(graph.outputs(), expected)
    if peer_error > (1e-3 if precision == "fp32" else 0.1):
        sys.exit(f"PyTorch's CUDA graph of {name} is off by {peer_error:.1e}")
    runners = {"Ocellus": settings.ocellus(model, "--precision", precision)}
    if settings.tune:
        runners["tuned"] = settings.tuned(model, [tensor], "--precision", precision)
    error = max(cases.relative_error(each.run(tensor), expected) for each in runners.values())
    timers = {column: each.timer("device_latency_ms") for column, each in runners.items()}
    timers["PyTorch"] = timer(graph.replay)
    if precision == "fp32":
        table.add(name, timers, error, case.tolerance)
    else:
        table.add(f"{name} (PyTorch's error {peer_error:.0e})", timers, error, 2 * peer_error)


def run(settings: Settings) -> None:
    for precision, batch in (("fp32", 1), ("fp16", 1), ("fp16", 32)):
        title = f"{precision}, batch {batch}, ms"
        table = Table(title, ["Ocellus", "tuned", "PyTorch"], "PyTorch", settings.rounds)
        for case in cases.classifiers(settings.exported):
            if settings.only in f"{case.name} {title}" and (batch == 1 or "vit" not in case.name):
                add(
                    table,
                    dataclasses.replace(case, shape=(batch, 3, 224, 224)),
                    precision,
                    settings,
                )
