"""The jobs of jobs.py beside ONNX Runtime. Each turn is a new process, with new inputs."""

import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cases import Array
from jobs import JOBS, Place

if TYPE_CHECKING:  # It loads ONNX Runtime, which would count in Ocellus's memory.
    from settings import Settings

SETTLING_INPUTS = 2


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


def peak_mebibytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def take_turn(job: str, place: Place, caches: str, module: Path) -> Turn:
    os.environ.update(
        XDG_CACHE_HOME=caches, POCL_CACHE_DIR=f"{caches}/pocl", CUDA_CACHE_DISABLE="1"
    )
    sys.path.insert(0, str(module))
    turn = Turn(mebibytes=-peak_mebibytes())
    start = time.perf_counter()
    for step in JOBS[job][0](place):
        before = time.perf_counter()
        turn.outputs += step()
        turn.steps.append(time.perf_counter() - before)
        turn.compiled.append(sum(each.counters.programs_compiled for each in place.sessions))
    turn.seconds = time.perf_counter() - start
    turn.mebibytes += peak_mebibytes()
    return turn


def error_of(ours: Turn, theirs: Turn) -> float:
    return max(
        float(np.linalg.norm(a - b.astype(float)) / np.linalg.norm(b))
        if a.shape == b.shape
        else np.inf
        for a, b in zip(ours.outputs, theirs.outputs, strict=True)
    )


def compare(settings: "Settings", job: str, caches: str) -> list[str]:
    def turn(is_ours: bool, seed: int) -> Turn:
        place = Place(
            is_ours,
            settings.shared,
            settings.exported,
            settings.device,
            np.random.default_rng(seed),
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(
                take_turn, job, place, caches, settings.programs.parent / "python"
            ).result()

    pairs = [(turn(True, seed), turn(False, seed)) for seed in range(1 + settings.rounds)]
    error = max(error_of(*pair) for pair in pairs)
    if not error <= JOBS[job][1]:
        sys.exit(f"{job}: the outputs differ by {error:.2e}, past the {JOBS[job][1]:.2e} allowed")
    cold, warm = pairs[0][0], pairs[1:]
    late = cold.compiled[-1] - cold.compiled[SETTLING_INPUTS - 1]
    ours, theirs = (statistics.median(pair[side].settled_ms() for pair in warm) for side in (0, 1))
    return [
        job,
        f"{cold.compiled[-1]}, {late}, {sum(pair[0].compiled[-1] for pair in warm)}",
        f"{cold.seconds:.1f}",
        *(f"{statistics.median(pair[side].seconds for pair in warm):.2f}" for side in (0, 1)),
        f"{ours:.4g}",
        f"{theirs:.4g}",
        f"{ours / theirs:.2f}",
        f"{statistics.median(a.mebibytes / b.mebibytes for a, b in warm):.2f}",
        f"{error:.0e}",
    ]


def run(settings: "Settings") -> None:
    head = [
        "job",
        "programs: all, late, warm",
        "cold, s",
        "warm, s",
        "peer, s",
        "an input, ms",
        "peer, ms",
        "ratio",
        "memory ratio",
        "error",
    ]
    print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|", flush=True)
    for job in (name for name in JOBS if settings.takes(name)):
        with tempfile.TemporaryDirectory() as caches:
            print(f"| {' | '.join(compare(settings, job, caches))} |", flush=True)
