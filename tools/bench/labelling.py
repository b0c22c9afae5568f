"""From a folder of photos to a table of ResNet-18's labels, beside Pillow with ONNX Runtime."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from caches import Caches
from photo_folders import MIXES, write_photos
from settings import Settings
from table import Table, take_turns

# What timm/resnet18.a1_in1k was trained with.
CONFIG = {
    "input_size": [3, 224, 224],
    "interpolation": "bicubic",
    "crop_pct": 0.95,
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}
# Each program writes a table, and prints its seconds. Python's start and imports are left out.
PROGRAM = """
import csv, json, os, sys, time
{imports}
model, config, labels, folder, table, mode = sys.argv[1:]
start = time.perf_counter()
{work}
with open(table, "w") as file:
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(rows)
print(time.perf_counter() - start)
"""
OURS = PROGRAM.format(
    imports="import ocellus",
    work="""
model = ocellus.Model.load(model).with_preprocessing(config).with_labels(labels)
rows = ocellus.Predictor(model, device=mode).classify(folder)
""",
)
# With a thread for each core, each takes whole photos, so no core ever waits.
THEIRS = PROGRAM.format(
    imports="""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np, onnxruntime
from PIL import Image
""",
    work="""
cores, how = len(os.sched_getaffinity(0)), json.load(open(config))["pretrained_cfg"]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1 if mode == "threads" else cores
session = onnxruntime.InferenceSession(model, options)
names = open(labels).read().splitlines()[-1000:]
mean, std = (np.float32(how[key]) * 255 for key in ("mean", "std"))

def classify(path):
    picture = Image.open(path).convert("RGB")
    size = [int(int(224 / how["crop_pct"]) * side / min(picture.size)) for side in picture.size]
    left, top = (round((side - 224) / 2) for side in size)
    crop = picture.resize(size, Image.BICUBIC).crop((left, top, left + 224, top + 224))
    x = ((np.asarray(crop, np.float32) - mean) / std).transpose(2, 0, 1)[None]
    scores = session.run(None, {"input": x})[0][0]
    return [
        {"file": path, "rank": rank, "class": i, "label": names[i], "score": scores[i]}
        for rank, i in enumerate(np.argsort(-scores)[:5], 1)
    ]

each = ThreadPoolExecutor(cores).map if mode == "threads" else map
rows = [row for own in each(classify, sorted(Path(folder).rglob("*.jpg"))) for row in own]
""",
)
LOOP, THREADS, COLD = "the peer, in a loop", "the peer, in threads", "run-model from empty caches"


def best_classes(table: Path) -> dict[str, str]:
    with table.open() as file:
        return {row["file"]: row["class"] for row in csv.DictReader(file) if row["rank"] == "1"}


def add_folder(table: Table, settings: Settings, name: str, folder: Path, warm: Caches) -> None:
    model, labels = settings.exported / "resnet18.onnx", settings.shared / "images"
    labels /= "imagenet_labels.txt"
    config = folder.with_suffix(".json")
    config.write_text(json.dumps({"pretrained_cfg": CONFIG}))
    tables = {side: folder.parent / f"{side}.csv" for side in ("command", "python", "peer")}

    def command(caches: Caches | None, *further: str) -> float:
        caches = caches or Caches()
        flags = ["--preprocess", config, "--labels", labels, "--table", tables["command"]]
        flags += ["-i", folder, "--device", settings.device, *further]
        start = time.perf_counter()
        subprocess.run(
            [settings.programs / "run-model", model, *map(str, flags)],
            env=os.environ | caches.environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        return time.perf_counter() - start

    def program(text: str, side: str, mode: str) -> float:
        python = {"PYTHONPATH": str(settings.programs.parent / "python")}
        printed = subprocess.check_output(
            [sys.executable, "-c", text, model, config, labels, folder, tables[side], mode],
            env=os.environ | warm.environment() | python,
        )
        return float(printed.split()[-1])

    command(warm, "--warm")
    timers = {
        "run-model": partial(command, warm),
        "Python": partial(program, OURS, "python", settings.device),
        COLD: partial(command, None),
        LOOP: partial(program, THEIRS, "peer", "loop"),
        THREADS: partial(program, THEIRS, "peer", "threads"),
    }
    times = take_turns(dict(timers), table.rounds)
    theirs = best_classes(tables["peer"])
    # Where two classes all but tie, a third of a level decides between them.
    differing = max(
        sum(ours[file] != theirs[file] for file in theirs) / len(theirs)
        for ours in map(best_classes, (tables["command"], tables["python"]))
    )
    if differing > 0.05:
        sys.exit(f"{name}: {differing:.0%} of the photos get another class than the peer gives")
    table.print_row(name, times, f"{differing:.1%}")


def run(settings: Settings) -> None:
    columns = ["run-model", "Python", COLD, LOOP, THREADS]
    table, warm = Table("s", columns, THREADS, settings.rounds, LOOP), Caches()
    for mix in MIXES:
        for count in (100, 1000):
            if settings.takes(name := f"{mix}, {count}, ResNet-18"):
                with tempfile.TemporaryDirectory() as scratch:
                    write_photos(Path(scratch, "photos"), settings.photos(), mix, count)
                    add_folder(table, settings, name, Path(scratch, "photos"), warm)
