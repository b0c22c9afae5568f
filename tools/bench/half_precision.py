"""How far fp16 and fp16-fast move the outputs of the pretrained models, on the photos."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cases
from settings import Settings

CLASSIFIERS = ("resnet", "squeezenet")


class Errors(NamedTuple):
    together: float
    worst: float
    changes_class: bool


def members(settings: Settings) -> list[tuple[cases.Case, Path]]:
    """Each model, and its folder."""
    exported = [case for case in cases.classifiers(settings.exported) if "random" not in case.name]
    return [
        *((case, settings.exported) for case in exported),
        *((case, settings.shared / "onnx") for case in (*cases.SHARED, cases.TRACKER)),
        *((case, settings.shared / "tflite") for case in cases.FLOAT_TFLITE),
    ]


def measure(settings: Settings, case: cases.Case, folder: Path, precision: str = "fp16") -> Errors:
    # A CPU's own kernels never multiply in half.
    style = "mobile" if precision == "fp16-fast" and settings.device == "cpu" else "auto"
    runners = [
        settings.ocellus(folder / case.file, "--precision", precision, "--schedule", style),
        settings.ocellus(folder / case.file),
    ]
    together, worst, changes_class = 0.0, 0.0, False
    for first in range(len(cases.PHOTOS)):
        halves, floats = (each.run(*case.make_inputs(settings.photos(first))) for each in runners)
        joined = [[np.concatenate([y.ravel() for y in each])] for each in (halves, floats)]
        together = max(together, cases.relative_error(*joined))
        worst = max(worst, cases.relative_error(halves, floats))
        if case.name.startswith(CLASSIFIERS) and halves[0].argmax() != floats[0].argmax():
            changes_class = True
    return Errors(together, worst, changes_class)


def run(settings: Settings) -> None:
    print("\n| against fp32 | precision | all outputs | the worst output |\n|---|---|---|---|")
    failures = []
    for case, folder in members(settings):
        if not settings.takes(case.name):
            continue
        for precision in ("fp16", "fp16-fast"):
            errors = measure(settings, case, folder, precision)
            figures = f"{errors.together:.1e} | {errors.worst:.1e}"
            print(f"| {case.name} | {precision} | {figures} |", flush=True)
            if errors.changes_class:
                failures.append(f"{case.name} in {precision} gives a photo another class")
            if errors.together > 1e-2:
                failures.append(f"{case.name} in {precision} is off by more than 1e-2")
    if failures:
        sys.exit("\n".join(failures))
