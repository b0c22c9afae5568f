"""How far --precision fp16 moves the outputs of the pretrained models, on the photos."""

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


def measure(settings: Settings, case: cases.Case, folder: Path) -> Errors:
    runners = [settings.ocellus(folder / case.file, "--precision", p) for p in ("fp16", "fp32")]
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
    print("\n| fp16 against fp32 | all outputs | the worst output |\n|---|---|---|")
    failures = []
    for case, folder in members(settings):
        if not settings.takes(case.name):
            continue
        errors = measure(settings, case, folder)
        print(f"| {case.name} | {errors.together:.0e} | {errors.worst:.0e} |", flush=True)
        if errors.changes_class:
            failures.append(f"{case.name} gives a photo another class")
        if errors.together > 1e-2:
            failures.append(f"{case.name} is off by more than 1e-2")
    if failures:
        sys.exit("\n".join(failures))
