"""How far --precision fp16 moves the outputs of the pretrained models, on the photos."""

import sys

import numpy as np

import cases
from settings import Settings

CLASSIFIERS = ("resnet", "squeezenet")


def run(settings: Settings) -> None:
    members = [
        (c, settings.exported)
        for c in cases.classifiers(settings.exported)
        if "random" not in c.name
    ]
    members += [(case, settings.shared / "onnx") for case in (*cases.SHARED, cases.TRACKER)]
    members += [(case, settings.shared / "tflite") for case in cases.FLOAT_TFLITE]
    print("\n| fp16 against fp32 | all outputs | the worst output |\n|---|---|---|")
    failures = []
    for case, folder in members:
        if settings.only not in case.name:
            continue
        runners = [settings.ocellus(folder / case.file, "--precision", p) for p in ("fp16", "fp32")]
        together, worst = 0.0, 0.0
        for first in range(len(cases.PHOTOS)):
            halves, floats = (
                each.run(*case.make_inputs(settings.photos(first))) for each in runners
            )
            joined = [[np.concatenate([y.ravel() for y in each])] for each in (halves, floats)]
            together = max(together, cases.relative_error(*joined))
            worst = max(worst, cases.relative_error(halves, floats))
            if case.name.startswith(CLASSIFIERS) and halves[0].argmax() != floats[0].argmax():
                failures.append(f"{case.name} gives {cases.PHOTOS[first]} another class")
        print(f"| {case.name} | {together:.0e} | {worst:.0e} |", flush=True)
        if together > 1e-2:
            failures.append(f"{case.name} is off by more than 1e-2")
    if failures:
        sys.exit("\n".join(failures))
