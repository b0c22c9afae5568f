"""Times Ocellus beside a peer, alternating in one run, after checking the outputs of both.

On the CPU the peer is ONNX Runtime on the same cores, from host inputs to host outputs. On a GPU it
is PyTorch with cuDNN as a CUDA graph, with the data resident, for the exported classifiers.
"""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cases
from cases import Array, Case
from runners import Ocellus, OnnxRuntime, with_exact_sigmoids

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))
Timer = Callable[[int], float]


@dataclass
class Row:
    name: str
    device: str
    error: float
    kernels: int
    ours: list[float]
    peer: list[float]

    def ratio(self) -> float:
        return statistics.median(a / b for a, b in zip(self.ours, self.peer, strict=True))

    def __str__(self) -> str:
        peer = f"{statistics.median(self.peer):.3f} | {self.ratio():.2f}" if self.peer else "- | -"
        ours = statistics.median(self.ours)
        return f"| {self.name} | {self.error:.1e} | {self.kernels} | {ours:.3f} | {peer} |"


def check(name: str, error: float, tolerance: float) -> None:
    if error > tolerance:
        sys.exit(f"{name} differs from ONNX Runtime: relative L2 error {error:.2e}")


def gpu_peer(case: Case, tensor: Array, expected: list[Array]) -> Timer | None:
    if case in cases.SHARED:
        return None
    sys.path.append(str(ROOT / "models"))
    import cuda_graph
    import export_classifiers

    name = case.name.removesuffix("_random")
    graph = cuda_graph.capture(export_classifiers.build(name, name != case.name), tensor)
    check(f"PyTorch's {case.name}", cases.relative_error(graph.outputs(), expected), 1e-3)
    return graph.time


def measure(case: Case, model: Path, arguments: argparse.Namespace, folder: Path) -> Row:
    ocellus = Ocellus(arguments.programs, model, folder, ["--device", arguments.device])
    reference = OnnxRuntime(with_exact_sigmoids(model), CORES)
    photos = [arguments.shared / "images" / name for name in cases.PHOTOS]
    error = 0.0
    for first in range(len(photos)):
        tensor = case.make_input(photos[first:] + photos[:first])
        expected = reference.run(tensor)
        error = max(error, cases.relative_error(ocellus.run(tensor), expected))
    check(case.name, error, case.tolerance)

    on_gpu = arguments.device == "gpu"
    peer = (
        gpu_peer(case, tensor, expected)
        if on_gpu
        else functools.partial(OnnxRuntime(model, CORES).time, tensor)
    )
    key = "device_latency_ms" if on_gpu else "latency_ms"
    report = ocellus.report("--bench", "5")
    runs = max(10, min(1000, int(200 / report[key]["median"])))
    row = Row(case.name, report["device"], error, report["kernels"], [], [])
    for _ in range(arguments.rounds):
        time.sleep(0.1)  # ONNX Runtime's threads spin for a while after a run.
        row.ours.append(ocellus.report("--bench", str(runs))[key]["median"])
        if peer:
            row.peer.append(peer(runs))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shared = os.environ.get("OCELLUS_MODELS")
    parser.add_argument(
        "--shared",
        type=Path,
        default=shared,
        required=not shared,
        help="the third-party models and photos (default: $OCELLUS_MODELS)",
    )
    parser.add_argument(
        "--exported",
        type=Path,
        default=ROOT / "build/models",
        help="where models/export_classifiers.py wrote its files",
    )
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each runtime takes")
    parser.add_argument("--only", default="", help="just the models whose name holds this")
    arguments = parser.parse_args()

    print("| model | error | kernels | Ocellus, ms | peer, ms | ratio |\n|---|---|---|---|---|---|")
    groups = {
        "exported": (cases.classifiers(arguments.exported), arguments.exported),
        "shared": (list(cases.SHARED), arguments.shared / "onnx"),
    }
    summary = []
    for group, (members, folder) in groups.items():
        rows = []
        for case in members:
            if arguments.only in case.name:
                with tempfile.TemporaryDirectory() as scratch:
                    rows.append(measure(case, folder / case.file, arguments, Path(scratch)))
                print(rows[-1], flush=True)
        if ratios := [row.ratio() for row in rows if row.peer]:
            mean = statistics.geometric_mean(ratios)
            summary.append(f"{group} models on {rows[0].device}: geometric mean ratio {mean:.2f}")
    print("", *summary, sep="\n")


if __name__ == "__main__":
    main()
