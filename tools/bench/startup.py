"""ResNet-50's time to its first result, and its peak memory, each in a new process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile

import cases
from runners import CORES
from settings import Settings
from table import Table

# The interpreter's own time and memory, and the time of the import, are not held against the peer.
PEER = """
import json, re, sys, time, numpy
memory = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
tensor, before = numpy.load(sys.argv[2]), memory()
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
start = time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1], options).run(None, {"input": tensor})
print(json.dumps([(time.perf_counter() - start) * 1e3, memory() - before]))
"""


def run(settings: Settings) -> None:
    case = next(c for c in cases.classifiers(settings.exported) if c.name.startswith("resnet50"))
    model = settings.exported / case.file
    ocellus = settings.ocellus(model)
    ocellus.run(case.make_input(settings.photos()))

    def peer() -> list[float]:
        arguments = [str(model), ocellus.inputs[1], str(CORES)]
        return list(json.loads(subprocess.check_output([sys.executable, "-c", PEER, *arguments])))

    def ours(is_cold: bool) -> list[float]:
        with tempfile.TemporaryDirectory() as empty:
            command = [*ocellus.command, *ocellus.inputs, "--json"]
            environment = dict(os.environ)
            if is_cold:
                command[command.index("--cache-dir") + 1] = f"{empty}/ocellus"
                environment |= {"POCL_CACHE_DIR": f"{empty}/pocl", "CUDA_CACHE_DISABLE": "1"}
            # Through GNU time, since a child of this process would start with its peak.
            timed = ["/usr/bin/time", "--format", "%M", *command]
            result = subprocess.run(timed, env=environment, capture_output=True, check=True)
        return [json.loads(result.stdout)["first_result_ms"], int(result.stderr.split()[-1]) / 1024]

    table = Table("ResNet-50", ["Ocellus", "ONNX Runtime"], "ONNX Runtime", settings.rounds)
    table.add(
        "first result, warm cache, ms",
        {"Ocellus": lambda: ours(False)[0], table.peer: lambda: peer()[0]},
        0,
        0,
    )
    table.add(
        "peak memory, warm cache, MiB",
        {"Ocellus": lambda: ours(False)[1], table.peer: lambda: peer()[1]},
        0,
        0,
    )
    times, peaks = zip(*(ours(True) for _ in range(3)), strict=True)
    print(f"\nwith every cache empty: {statistics.median(times):.0f} ms, {max(peaks):.0f} MiB")
