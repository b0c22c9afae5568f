"""Networks on a GPU, beside the faster of eager and compiled PyTorch in the same precision.

Each network and batch has a process. All export and compile at once, and are then timed in turn.
"""

import functools
import multiprocessing
import os
import statistics
import sys
import tempfile
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Semaphore
from typing import NamedTuple

import numpy as np

import cases
import cuda_graph
from settings import Settings
from table import Table, Timer, take_turns
from timing import median_ms, timer

sys.path.append(str(cases.ROOT / "models"))
import export_networks  # noqa: E402

GROUPS = {
    "": export_networks.VISION,
    ", other tasks": export_networks.OTHERS,
    ", kinds of layer": export_networks.LAYERS,
}
PRECISIONS = {1: ("fp16", "fp32"), 32: ("fp16",)}
COLUMNS = ["Ocellus", "tuned", "eager", "compiled"]
SECONDS_IN_TURN = 0.03
MOST_COMPILING = 4
"""Each starts compiler processes, and the driver fails to open for too many at once."""


class Row(NamedTuple):
    title: str
    name: str
    times: dict[str, float]
    error: float
    tolerance: float


def title_of(name: str, precision: str, batch: int) -> str:
    (suffix,) = (suffix for suffix, networks in GROUPS.items() if name in networks)
    return f"{precision}, batch {batch}{suffix}"


def input_of(name: str, batch: int, settings: Settings) -> cases.Array:
    network = export_networks.NETWORKS[name]
    if network.features:
        return np.random.default_rng(0).standard_normal((batch, *network.features), np.float32)
    return cases.network(name, batch, network.side).make_input(settings.photos())


class Contest:
    """One network at one batch and precision, ready to be timed."""

    def __init__(
        self, name: str, batch: int, precision: str, settings: Settings, gate: Semaphore
    ) -> None:
        self.name, self.title, self.settings = name, title_of(name, precision, batch), settings
        self.is_half = precision == "fp16"
        self.tensor = input_of(name, batch, settings)
        self.cache = tempfile.TemporaryDirectory()
        self.open = functools.partial(
            settings.module().Session,
            export_networks.export(name, batch, settings.exported / "networks"),
            device="gpu",
            precision=precision,
            cache_dir=self.cache.name,
        )
        with gate:
            self.session = self.open()
            self.session.prepare()
        model = export_networks.build(name)
        self.expected = cuda_graph.run_plainly(model, self.tensor, "fp64")
        self.peer_error = self.error_of(cuda_graph.run_plainly(model, self.tensor, precision))
        self.graphs = cuda_graph.capture(model, self.tensor, precision) if settings.peer else []

    def error_of(self, output: cases.Array) -> float:
        return cases.relative_error([output], [self.expected])

    def peers(self) -> dict[str, cuda_graph.CudaGraph]:
        if not self.graphs:
            return {}
        *eager, compiled = self.graphs
        for graph in self.graphs:
            if not (error := self.error_of(graph.run(self.tensor))) <= 3 * self.peer_error + 1e-4:
                sys.exit(f"PyTorch's CUDA graph of {self.name} is off by {error:.1e}")
        fastest = min(eager, key=lambda graph: median_ms(graph.replay, 10))
        return {"eager": fastest, "compiled": compiled}

    def measure(self) -> list[Row]:
        inputs = {"input": self.tensor}
        sessions = {"Ocellus": self.session}
        if self.settings.tune:
            sessions["tuned"] = self.open()
            sessions["tuned"].tune(inputs, self.settings.tune)
        error = max(self.error_of(*each.run(inputs).values()) for each in sessions.values())
        tolerance = 1.5 * self.peer_error if self.is_half else 1e-4
        peers = self.peers()

        def resident_ms(column: str) -> float:
            return float(
                statistics.median(sessions[column].benchmark(inputs, 20).device_latency_ms)
            )

        timers: dict[str, Timer] = {each: functools.partial(resident_ms, each) for each in sessions}
        timers |= {form: timer(graph.replay, SECONDS_IN_TURN) for form, graph in peers.items()}
        tables = {self.title: timers}
        if self.is_half:
            runs = {
                column: functools.partial(each.run, inputs) for column, each in sessions.items()
            }
            runs |= {form: functools.partial(each.run, self.tensor) for form, each in peers.items()}
            tables[f"{self.title}, host to host"] = {
                column: timer(action, SECONDS_IN_TURN) for column, action in runs.items()
            }
        return [
            Row(title, self.name, take_turns(each, self.settings.rounds, 0), error, tolerance)
            for title, each in tables.items()
        ]


def work(
    name: str,
    batch: int,
    precisions: list[str],
    settings: Settings,
    pipe: Connection,
    gate: Semaphore,
) -> None:
    contests = [Contest(name, batch, precision, settings, gate) for precision in precisions]
    pipe.send("ready")
    pipe.recv()
    pipe.send([row for contest in contests for row in contest.measure()])
    pipe.poll(None)  # A process that is ending would disturb the next one's timing.


def run(settings: Settings) -> None:
    os.environ |= {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    context = multiprocessing.get_context("spawn")
    gate = context.Semaphore(MOST_COMPILING)
    workers = []
    for name, network in (row for group in GROUPS.values() for row in group.items()):
        for batch in network.batches:
            precisions = PRECISIONS[batch] if name in export_networks.VISION else ("fp16",)
            wanted = [p for p in precisions if settings.takes(f"{name} {title_of(name, p, batch)}")]
            if wanted:
                ours, theirs = context.Pipe()
                process = context.Process(
                    target=work, args=(name, batch, wanted, settings, theirs, gate), daemon=True
                )
                process.start()
                theirs.close()
                workers.append((f"{name} at batch {batch}", ours))

    failures = []
    rows: list[Row] = []
    for is_timing in (False, True):
        for label, pipe in list(workers):
            try:
                if is_timing:
                    pipe.send("go")
                    measured = pipe.recv()
                    rows += measured
                    print(*measured, sep="\n", file=sys.stderr, flush=True)
                else:
                    print(label, "is", pipe.recv(), file=sys.stderr, flush=True)
            except EOFError:
                failures.append(f"the process for {label} failed")
                workers.remove((label, pipe))

    for title in sorted({row.title for row in rows}):
        table = Table(f"{title}, ms", COLUMNS, "eager", settings.rounds, "compiled")
        for row in (row for row in rows if row.title == title):
            table.print_row(row.name, row.times, f"{row.error:.1e} of {row.tolerance:.1e}")
            if not row.error <= row.tolerance:
                failures.append(f"{row.name} is off by too much in {title}")
        table.summarise()
    if settings.peer:
        import gpu_jobs  # Not above, where every worker would wait for its imports.

        gpu_jobs.run(settings)
    if failures:
        sys.exit("\n".join(failures))
