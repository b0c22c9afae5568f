"""YOLOX-nano on the tiles of a 4K picture, beside supervision's InferenceSlicer on ONNX Runtime."""

from collections.abc import Callable
from functools import partial

import numpy as np
import supervision

from cases import Array
from crowds import SIZE_4K, count_found, paste_people
from runners import OnnxRuntime
from settings import Settings
from table import Table, print_cells, print_head, take_turns
from timing import CORES, median_ms

SIDE, OVERLAP, SCORE, IOU = 416, 83, 0.3, 0.45
SIDES = [(48, 64), (64, 96), (96, 128), (128, 192), (192, 320)]
BACKGROUNDS = ["grey", "coffee", "cat"]


def slicer_of(network: OnnxRuntime) -> Callable[[Array], Array]:
    """Gives the people's boxes in an RGB picture."""
    cells = np.array(
        [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)], "f4"
    )

    def detect(tile: Array) -> supervision.Detections:
        image = np.full((1, 3, SIDE, SIDE), 114, np.float32)
        image[0, :, : tile.shape[0], : tile.shape[1]] = tile[..., ::-1].transpose(2, 0, 1)
        rows = network.run(image)[0][0]
        scores = rows[:, 4] * rows[:, 5:].max(1)
        rows, places, scores = (each[scores > SCORE] for each in (rows, cells, scores))
        centres = (rows[:, :2] + places[:, :2]) * places[:, 2:]
        radii = np.exp(rows[:, 2:4]) * places[:, 2:] / 2
        boxes = np.hstack([centres - radii, centres + radii])
        found = supervision.Detections(boxes, confidence=scores, class_id=rows[:, 5:].argmax(1))
        return found.with_nms(IOU)

    slicer = supervision.InferenceSlicer(detect, slice_wh=SIDE, overlap_wh=OVERLAP)

    def find_people(picture: Array) -> Array:
        found = slicer(picture)
        return np.asarray(found.xyxy[found.class_id == 0])

    return find_people


def seams() -> Array:
    """The points at which edges of Ocellus's tiles cross."""
    edges = []
    for length in SIZE_4K:
        starts = np.linspace(0, length - SIDE, -((SIDE - length) // (SIDE - OVERLAP)) + 1)
        edges.append(np.r_[starts[1:], starts[:-1] + SIDE])
    return np.array([(x, y) for x in edges[0] for y in edges[1]], int)


def run(settings: Settings) -> None:
    ocellus = settings.module()
    path, photos = settings.shared / "onnx/yolox_nano.onnx", settings.shared / "images"
    model = ocellus.Model.load(path).with_detection("yolox").with_tiles()
    session = ocellus.Session(model, device=settings.device, wait_for_device=True)

    def find_people(picture: Array) -> Array:
        found = session.run({model.inputs[0].name: picture[None]})
        return np.asarray(found["boxes"][found["classes"] == 0])

    finders = {"Ocellus": find_people, "supervision": slicer_of(OnnxRuntime(path, CORES))}
    if settings.takes("time"):
        picture = paste_people(photos, 0, SIDES[2], "coffee")[0]
        timers: dict[str, Callable[[], float]] = {}
        for name, find in finders.items():
            find(picture)
            timers[name] = partial(median_ms, partial(find, picture), 1, 0)
        table = Table("ms", list(finders), "supervision", settings.rounds)
        table.print_row("a 4K picture", take_turns(timers, table.rounds), "-")
    if not settings.takes("people"):
        return
    print_head("pixels", "background", *(f"{name}: found, twice, elsewhere" for name in finders))
    scenes = [(sides, background) for sides in SIDES for background in BACKGROUNDS]
    for seed, (sides, background) in enumerate(scenes):
        centres = seams() if background == "cat" else None
        picture, people = paste_people(photos, seed, sides, background, centres=centres)
        counts = (count_found(find(picture), people) for find in finders.values())
        place = background if centres is None else f"{background}, on the seams"
        print_cells(f"{sides[0]} to {sides[1]}", place, *(", ".join(map(str, c)) for c in counts))
