"""The five core operators, and a pipeline of them all, beside OpenCV on the same device.

OpenCV has all cores, writes into outputs that it keeps, and takes the fastest of its ways. On a GPU
both sides are timed with the data resident, and from host to host. The suite needs just the Python
module, and no compiler.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import cv2
import numpy as np

from camera import node
from cases import IMAGENET_MEAN, IMAGENET_STD, Array, relative_error
from settings import Settings
from table import Table
from timing import CORES, median_ms, runs_for, timer

SIZES = {"640x480": (480, 640), "4K": (2160, 3840)}
SECONDS_IN_TURN = 0.02
BOXES = np.array([[0, 0, 40, 40], [4, 2, 24, 17], [10, 20, 36, 38], [20, 8, 30, 16]]) / 40
"""Their corners lie on even pixels at both sizes."""
SIDE = 224
SCALES = [1 / x for x in IMAGENET_STD]
SHIFTS = [-mean / x for mean, x in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)]
ROW_PADDING = 64
PEER_ROUNDING = 1e-2

Place = Literal["cpu", "resident", "host to host"]
Image = Any
"""An array, or a UMat."""


class Kept:
    """Calls OpenCV's functions with the `dst` that the same step had in the run before."""

    def __init__(self) -> None:
        self.outputs: dict[object, Image] = {}

    def __call__(self, step: object, function: Any, *arguments: Any, **options: Any) -> Image:
        self.outputs[step] = function(*arguments, dst=self.outputs.get(step), **options)
        return self.outputs[step]


Way = Callable[[Kept, Sequence[Image]], Sequence[Image]]


@dataclass
class Job:
    inputs: dict[str, Array]
    nodes: list[dict[str, Any]]
    images: list[Array]
    """The inputs, as OpenCV takes them."""
    ways: list[Way]
    tolerance: float = 0
    outputs: list[str] = field(default_factory=lambda: ["y"])


def pixels(*shape: int) -> Array:
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def part(image: Image, rows: tuple[int, int], columns: tuple[int, int]) -> Image:
    if isinstance(image, np.ndarray):
        return image[slice(*rows), slice(*columns)]
    return cv2.UMat(image, rows, columns)


def side_by_side(height: int, width: int) -> Job:
    pair = pixels(2, 1, height, width, 3)

    def by_copies(kept: Kept, images: Sequence[Image]) -> list[Image]:
        """On a UMat, hconcat and copyTo take hundreds of times as long as this."""
        if 0 not in kept.outputs:
            kept(0, cv2.hconcat, images)
        for i, image in enumerate(images):
            own = part(kept.outputs[0], (0, height), (i * width, (i + 1) * width))
            cv2.bitwise_or(image, image, own)
        return [kept.outputs[0]]

    return Job(
        {"a": pair[0], "b": pair[1]},
        [node("Concat", "a b", "y", axis=2)],
        list(pair[:, 0]),
        [lambda kept, images: [kept(0, cv2.hconcat, images)], by_copies],
    )


def interleaved(height: int, width: int) -> Job:
    planes = pixels(3, 1, height, width, 1)
    return Job(
        dict(zip("abc", planes, strict=True)),
        [node("Concat", "a b c", "y", axis=3)],
        list(planes[:, 0]),
        [lambda kept, images: [kept(0, cv2.merge, images)]],
    )


def reshaped(height: int, width: int) -> Job:
    """An output has memory of its own, so OpenCV copies the reshaped header too."""
    frame = pixels(1, height, width, 3)
    return Job(
        {"x": frame},
        [node("Reshape", "x rows_of_three", "y")],
        [frame.reshape(height, -1)],
        [lambda kept, images: [kept(0, cv2.copyTo, images[0], None)]],
    )


def resized_crops(kept: Kept, frame: Image, height: int, width: int) -> Iterator[Image]:
    corners = np.rint(BOXES * [height, width, height, width]).astype(int).tolist()
    for i, (top, left, bottom, right) in enumerate(corners):
        crop = part(frame, (top, bottom), (left, right))
        yield kept(("crop", i), cv2.resize, crop, (SIDE, SIDE))


def scaled(kept: Kept, step: object, image: Image, scale: float, shift: float) -> Image:
    """Python has no Mat::convertTo."""
    return kept(step, cv2.addWeighted, image, scale, image, 0, shift, dtype=cv2.CV_32F)


def looked_up(kept: Kept, step: object, image: Image, table: Array) -> Image:
    return kept(step, cv2.LUT, image, table)


def table_of(scales: Sequence[float], shifts: Sequence[float]) -> Array:
    table: Array = np.arange(256)[None, :, None] * np.array(scales) + shifts
    return table.astype(np.float32)


def crop_node(image: str, crops: str) -> dict[str, Any]:
    return node("CropResize", f"{image} boxes", crops, size=[SIDE, SIDE], sampling="half_pixel")


def crops(height: int, width: int) -> Job:
    frame = cv2.blur(pixels(height, width, 3), (9, 9))

    def way(convert: Callable[..., Image], kept: Kept, images: Sequence[Image]) -> list[Image]:
        small = resized_crops(kept, images[0], height, width)
        return [convert(kept, i, each) for i, each in enumerate(small)]

    return Job(
        {"x": frame[None], "boxes": BOXES.astype(np.float32)},
        [crop_node("x", "y")],
        [frame],
        [
            partial(way, partial(scaled, scale=1, shift=0)),
            partial(way, partial(looked_up, table=table_of([1], [0]))),
        ],
        # OpenCV rounds to whole levels, and reads nothing outside a box.
        tolerance=5e-3,
    )


def normalised(height: int, width: int) -> Job:
    planes = pixels(1, 3, height, width)
    tables = [table_of([SCALES[c]], [SHIFTS[c]]) for c in range(3)]
    return Job(
        {"x": planes},
        [node("NormalizePlanarYUV", "x mean std", "y")],
        list(planes[0]),
        [
            lambda kept, images: [
                scaled(kept, c, images[c], SCALES[c], SHIFTS[c]) for c in range(3)
            ],
            lambda kept, images: [looked_up(kept, c, images[c], tables[c]) for c in range(3)],
        ],
        tolerance=1e-6,
    )


def halvings(kept: Kept, step: object, image: Image, count: int) -> list[Image]:
    return [image := kept((step, level), cv2.pyrDown, image) for level in range(count)]


def pyramid(channels: int, height: int, width: int) -> Job:
    frame = pixels(1, height, width, channels)
    return Job(
        {"x": frame},
        [node("GaussianPyramid", "x", "l0 l1 l2 l3", convention="opencv")],
        [frame[0]],
        [lambda kept, images: halvings(kept, 0, images[0], 3)],
        outputs=["l1", "l2", "l3"],
    )


def pipeline(height: int, width: int) -> Job:
    """From a camera's NV12 with padded rows to one list of the pixels of each crop's pyramid."""
    buffer = cv2.blur(pixels(height * 3 // 2, width + ROW_PADDING), (9, 9))[:, :width]
    luma, chroma = buffer[:height], buffer[height:].reshape(height // 2, width // 2, 2)
    table = table_of(SCALES, SHIFTS)
    columns = SIDE // 4

    def way(kept: Kept, images: Sequence[Image]) -> list[Image]:
        frame = kept("rgb", cv2.cvtColor, images[0], cv2.COLOR_YUV2RGB_NV12)
        levels = []
        for i, crop in enumerate(resized_crops(kept, frame, height, width)):
            first = looked_up(kept, i, crop, table)
            levels += [first, *halvings(kept, i, first, 2)]
        if not isinstance(frame, np.ndarray):
            return levels  # Python cannot reshape a UMat, so OpenCV is spared the last step.
        return [kept("all", cv2.vconcat, [each.reshape(-1, columns, 3) for each in levels])]

    return Job(
        {"luma": luma[None, ..., None], "chroma": chroma[None], "boxes": BOXES.astype(np.float32)},
        [
            node("YuvToRgb", "luma chroma", "frame"),
            crop_node("frame", "crops"),
            node("NormalizePlanarYUV", "crops mean std", "levels", layout="nhwc"),
            node("GaussianPyramid", "levels", "l0 l1 l2", convention="opencv"),
            *(node("Reshape", f"l{i} rows_of_three", f"r{i}") for i in range(3)),
            node("Concat", "r0 r1 r2", "y", axis=1),
        ],
        [buffer],
        [way],
        tolerance=3e-2,
    )


JOBS: dict[str, Callable[[int, int], Job]] = {
    "Concat of two RGB frames, side by side": side_by_side,
    "Concat of three planes, as channels": interleaved,
    "Reshape, as a copy": reshaped,
    "CropResize, four boxes": crops,
    "NormalizePlanarYUV": normalised,
    "GaussianPyramid, grey": partial(pyramid, 1),
    "GaussianPyramid, RGB": partial(pyramid, 3),
    "pipeline": pipeline,
}


def open_session(settings: Settings, job: Job) -> Any:
    """One plan serves both sizes, as the frames' extents are open."""
    inputs = [
        {
            "name": name,
            "type": f"{x.dtype.kind}{8 * x.itemsize}",
            "shape": [f"{name}{i}" if extent > 4 else extent for i, extent in enumerate(x.shape)],
        }
        for name, x in job.inputs.items()
    ]
    constants = [
        {"name": "mean", "type": "f32", "shape": [3], "values": IMAGENET_MEAN},
        {"name": "std", "type": "f32", "shape": [3], "values": IMAGENET_STD},
        {"name": "rows_of_three", "type": "i64", "shape": [3], "values": [0, -1, 3]},
    ]
    graph = {"inputs": inputs, "constants": constants, "nodes": job.nodes, "outputs": job.outputs}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(graph, file)
        file.flush()
        return settings.module().Session(file.name, device=settings.device)


def as_one_list(outputs: Sequence[Image]) -> list[Array]:
    return [np.concatenate([np.ravel(x.get() if isinstance(x, cv2.UMat) else x) for x in outputs])]


def add_row(table: Table, name: str, job: Job, session: Any, place: Place) -> None:
    resident = [cv2.UMat(x) for x in job.images] if place == "resident" else []

    def finish(way: Way, kept: Kept) -> Sequence[Image]:
        if place == "host to host":
            return [each.get() for each in way(kept, [cv2.UMat(x) for x in job.images])]
        outputs = way(kept, resident or job.images)
        if resident:
            cv2.ocl.finish()
        return outputs

    ways = [partial(finish, way, Kept()) for way in job.ways]
    theirs = min(ways, key=lambda way: median_ms(way, 5))
    ours = partial(session.run, job.inputs)
    # OpenCV's OpenCL path rounds a pyramid otherwise than its CPU path, which is the reference.
    expected = as_one_list(job.ways[0](Kept(), job.images))
    if (
        not (error := relative_error(as_one_list(theirs()), expected))
        <= job.tolerance + PEER_ROUNDING
    ):
        sys.exit(f"{name}: OpenCV's own ways differ by {error:.2e}")
    error = relative_error(as_one_list(list(ours().values())), expected)
    runs = runs_for(median_ms(ours, 1), SECONDS_IN_TURN)

    def in_library() -> float:
        timings = session.benchmark(job.inputs, runs)
        return float(
            statistics.median(timings.device_latency_ms if resident else timings.latency_ms)
        )

    timers = {"C++": in_library, table.peer: timer(theirs, SECONDS_IN_TURN)}
    if not resident:
        timers["Python"] = timer(ours, SECONDS_IN_TURN)
    table.add(name, timers, error, job.tolerance)


def compare(settings: Settings, place: Place) -> None:
    cv2.setNumThreads(CORES)
    cv2.ocl.setUseOpenCL(place != "cpu")
    title = "ms"
    if place != "cpu":
        if not cv2.ocl.useOpenCL():
            raise SystemExit("OpenCV has no OpenCL GPU: set OCL_ICD_VENDORS")
        title = f"{place}, OpenCV on {cv2.ocl.Device.getDefault().name()}, ms"
    table = Table(title, ["C++", "Python", "OpenCV"], "OpenCV", settings.rounds)
    for name, make in JOBS.items():
        session = None
        for size, extents in SIZES.items():
            if settings.takes(f"{name}, {size}"):
                job = make(*extents)
                session = session or open_session(settings, job)
                add_row(table, f"{name}, {size}", job, session, place)
    table.summarise()


def run(settings: Settings) -> None:
    places: list[Place] = ["resident", "host to host"] if settings.device == "gpu" else ["cpu"]
    for place in places:
        compare(settings, place)
