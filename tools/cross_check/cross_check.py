"""Compiles the kernels of models for GPUs that are not present, and prints registers and spills.

It fails if a kernel does not compile, or spills. It says nothing of results or of speed.
"""

import argparse
import functools
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import desktop
import mesa
from program import Program, Usage, make_program

BUILD = Path(__file__).resolve().parents[2] / "build"
Compiler = Callable[[Program, str, Path], dict[str, Usage]]
COMPILERS: dict[str, Compiler] = {
    **dict.fromkeys(("tgllp", "dg2"), desktop.compile_for_intel),
    **dict.fromkeys(("gfx90c", "gfx1035"), desktop.compile_for_amd),
    **dict.fromkeys(mesa.DRIVERS, functools.partial(mesa.compile_for_mobile, root=BUILD / "mesa")),
}


def usual_models() -> list[Path]:
    models = [BUILD / "models/resnet18.onnx", BUILD / "models/mobilenetv2_random.onnx"]
    if shared := os.environ.get("OCELLUS_MODELS"):
        return [*models, Path(shared) / "onnx/yolox_nano.onnx"]
    print("YOLOX-nano is left out, as OCELLUS_MODELS is not set", file=sys.stderr)
    return models


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="default: three usual networks")
    parser.add_argument("--mesa", action="store_true", help="Mali and Adreno too, which is slow")
    parser.add_argument("--devices", nargs="+", choices=COMPILERS, help="just these")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fp16-fast"])
    parser.add_argument("--family", default="", help="take it wherever it can run")
    parser.add_argument("--kernels", action="store_true", help="list every kernel")
    return parser.parse_args()


def check(arguments: argparse.Namespace, job: tuple[str, str, Path]) -> tuple[str, int]:
    """The lines to print, and how many kernels spill."""
    device, precision, model = job
    program = make_program(BUILD / "bin/kernel-source", model, device, precision, arguments.family)
    with tempfile.TemporaryDirectory() as folder:
        usages = COMPILERS[device](program, device, Path(folder))
    if missing := set(program.convolutions) - set(usages):
        sys.exit(f"the compiler for {device} said nothing of {', '.join(missing)}")
    spilling = sum(usage.spills > 0 for usage in usages.values())
    costs = [
        usage.instructions_for_product
        for name, usage in usages.items()
        if usage.instructions_for_product and "depthwise" not in program.schedules[name]
    ]
    cost = f"{statistics.median(costs):.2f}" if costs else ""
    registers = max(usage.registers for usage in usages.values())
    cells = (device, precision, model.stem, len(usages), registers, spilling, cost)
    lines = ["| " + " | ".join(map(str, cells)) + " |"]
    lines += [
        f"    {name}: {usage.registers} registers, {usage.spills} spills; {program.schedules[name]}"
        for name, usage in usages.items()
        if arguments.kernels or usage.spills > 0
    ]
    return "\n".join(lines), spilling


def main() -> None:
    arguments = parse_arguments()
    devices = arguments.devices or [d for d in COMPILERS if arguments.mesa or d not in mesa.DRIVERS]
    jobs = itertools.product(devices, arguments.precisions, arguments.models or usual_models())
    print(
        "| device | precision | model | kernels | most registers | kernels that spill "
        "| instructions per multiply-add |\n|---|---|---|---|---|---|---|"
    )
    total = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for lines, spilling in pool.map(functools.partial(check, arguments), jobs):
            print(lines, flush=True)
            total += spilling
    if total > 0:
        sys.exit(f"{total} kernels spill")


if __name__ == "__main__":
    main()
