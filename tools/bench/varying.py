"""The jobs of jobs.py and large_jobs.py beside ONNX Runtime. Each turn is a new process."""

import functools
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from caches import Caches
from cases import Array
from jobs import JOBS, Job, Place
from large_jobs import LARGE_JOBS
from residents import mebibytes
from table import print_cells, print_head

if TYPE_CHECKING:  # It loads ONNX Runtime, which would count in Ocellus's memory.
    from settings import Settings

SETTLING_INPUTS = 2
ALL_JOBS = JOBS | LARGE_JOBS


@dataclass
class Turn:
    seconds: float = 0
    """From loading the models to the last result."""
    steps: list[float] = field(default_factory=list)
    compiled: list[int] = field(default_factory=list)
    """Programs so far, after each input."""
    outputs: list[Array] = field(default_factory=list)
    mebibytes: float = 0

    def settled_ms(self) -> float:
        return statistics.mean(self.steps[SETTLING_INPUTS:]) * 1e3


def take_turn(job: str, place: Place, environment: dict[str, str], module: Path) -> Turn:
    os.environ.update(environment)
    sys.path.insert(0, str(module))
    return run_job(ALL_JOBS[job], place)


def run_job(job: Job, place: Place) -> Turn:
    turn = Turn(mebibytes=-mebibytes("VmHWM"))
    start = time.perf_counter()
    for step in job[0](place):
        before = time.perf_counter()
        turn.outputs += step()
        turn.steps.append(time.perf_counter() - before)
        turn.compiled.append(sum(each.counters.programs_compiled for each in place.sessions))
    turn.seconds = time.perf_counter() - start
    turn.mebibytes += mebibytes("VmHWM")
    return turn


def error_of(ours: Turn, theirs: Turn) -> float:
    return max(
        float(np.linalg.norm(a - b.astype(float)) / max(float(np.linalg.norm(b)), 1e-30))
        if a.shape == b.shape
        else np.inf
        for a, b in zip(ours.outputs, theirs.outputs, strict=True)
    )


def in_new_process(
    settings: "Settings", job: str, seed: int, device: str, caches: Caches, waits: bool = False
) -> Turn:
    """Without a device it is the peer's turn."""
    random = np.random.default_rng(seed)
    place = Place(bool(device), settings.shared, settings.exported, device, random)
    environment, module = caches.environment(waits), settings.programs.parent / "python"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(take_turn, job, place, environment, module).result()


def checked_error(name: str, job: Job, pairs: list[tuple[Turn, Turn]]) -> str:
    error = max(error_of(*pair) for pair in pairs)
    if not error <= job[1]:
        sys.exit(f"{name}: the outputs differ by {error:.2e}, past the {job[1]:.2e} allowed")
    return f"{error:.0e}"


def compare_cold(settings: "Settings", job: str) -> dict[str, object]:
    """Every turn finds the caches empty, and none waits for the device."""
    ours = {"by default": settings.device} if settings.device != "host" else {}
    devices = ours | {"host alone": "host", "ONNX Runtime": ""}
    rounds = [
        [in_new_process(settings, job, seed, device, Caches()) for device in devices.values()]
        for seed in range(settings.rounds)
    ]
    pairs = [(own, turns[-1]) for turns in rounds for own in turns[:-1]]
    error = checked_error(job, ALL_JOBS[job], pairs)
    seconds = [statistics.median(turn.seconds for turn in own) for own in zip(*rounds, strict=True)]
    row: dict[str, object] = {
        column: f"{each:.2f}" for column, each in zip(devices, seconds, strict=True)
    }
    return row | {"ratio": f"{seconds[0] / seconds[-1]:.2f}", "error": error}


def compare_warm(settings: "Settings", job: str) -> dict[str, object]:
    """Every turn waits for the device, and the first fills the caches."""
    turn = functools.partial(in_new_process, settings, job, caches=Caches(), waits=True)
    pairs = [(turn(seed, settings.device), turn(seed, "")) for seed in range(1 + settings.rounds)]
    error = checked_error(job, ALL_JOBS[job], pairs)
    cold, warm = pairs[0][0], pairs[1:]
    late = cold.compiled[-1] - cold.compiled[SETTLING_INPUTS - 1]
    again = sum(pair[0].compiled[-1] for pair in warm)
    seconds = [statistics.median(pair[side].seconds for pair in warm) for side in (0, 1)]
    ours, theirs = (statistics.median(pair[side].settled_ms() for pair in warm) for side in (0, 1))
    return {
        "programs: all, late, warm": f"{cold.compiled[-1]}, {late}, {again}",
        "cold, s": f"{cold.seconds:.1f}",
        "warm, s": f"{seconds[0]:.2f}",
        "peer, s": f"{seconds[1]:.2f}",
        "an input, ms": ours,
        "peer, ms": theirs,
        "ratio": f"{ours / theirs:.2f}",
        "memory ratio": f"{statistics.median(a.mebibytes / b.mebibytes for a, b in warm):.2f}",
        "error": error,
    }


def run(settings: "Settings") -> None:
    tables = {"cold": ("whole job from empty caches, s", compare_cold)}
    if settings.device != "host":
        tables["warm"] = ("waiting for the device", compare_warm)
    for key, (title, compare) in tables.items():
        for number, job in enumerate(job for job in ALL_JOBS if settings.takes(f"{key} {job}")):
            row = compare(settings, job)
            if number == 0:
                print_head(title, *row)
            print_cells(job, *row.values())
