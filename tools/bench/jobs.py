"""Jobs in which no input repeats. Each runs on Ocellus or on ONNX Runtime."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cases import IMAGENET_MEAN, IMAGENET_STD, PHOTOS, ROOT, Array
from timing import CORES

Step = Callable[[], list[Array]]
Run = Callable[[dict[str, Array]], list[Array]]


@dataclass
class Place:
    """Where a job runs, and what it draws its inputs from."""

    is_ours: bool
    shared: Path
    exported: Path
    device: str
    random: np.random.Generator
    sessions: list[Any] = field(default_factory=list)

    def open(self, model: Any) -> Run:
        if self.is_ours:
            import ocellus

            session = ocellus.Session(model, device=self.device)
            self.sessions.append(session)
            return lambda inputs: list(session.run(inputs).values())
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES
        options.log_severity_level = 3
        peer = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return lambda inputs: list(peer.run(None, inputs))

    def photo(self, number: int, width: int, height: int) -> Array:
        photo = cv2.imread(
            str(self.shared / "images" / PHOTOS[number % len(PHOTOS)]), cv2.IMREAD_COLOR_RGB
        )
        assert photo is not None
        return cv2.resize(photo, (width, height))

    def lengths(self, low: int, high: int, count: int) -> list[int]:
        return [int(each) for each in self.random.permutation(np.arange(low, high))[:count]]


Job = tuple[Callable[[Place], Iterator[Step]], float]
"""Its steps, and the relative error that is allowed."""


def find_faces(network: Run, rgb: Array) -> Array:
    """What models/recipes/yunet.json does, with OpenCV around the network. Gives the scores."""
    scale = min(384 / rgb.shape[0], 640 / rgb.shape[1])
    small = cv2.cvtColor(cv2.resize(rgb, None, fx=scale, fy=scale), cv2.COLOR_RGB2BGR)
    top, left = (384 - small.shape[0]) // 2, (640 - small.shape[1]) // 2
    view = np.zeros((384, 640, 3), np.uint8)
    view[top : top + small.shape[0], left : left + small.shape[1]] = small
    outputs = network({"input": cv2.dnn.blobFromImage(view)})
    boxes, scores = [], []
    for level, stride in enumerate((8, 16, 32)):
        chances = (outputs[level] * outputs[3 + level]).ravel()
        for cell in np.flatnonzero(chances > 0.5):
            x, y, *size = outputs[6 + level][0, cell]
            width, height = np.exp(size) * stride
            row, column = divmod(cell, 640 // stride)
            boxes.append(
                [(column + x) * stride - width / 2, (row + y) * stride - height / 2, width, height]
            )
            scores.append(float(chances[cell]))
    return np.array([scores[i] for i in cv2.dnn.NMSBoxes(boxes, scores, 0.5, 0.45)], np.float32)


def photos(place: Place) -> Iterator[Step]:
    """20 photos of 18 sizes, through a face detector and ResNet-18, preprocessing included."""
    sizes = list(zip(place.lengths(500, 2000, 18), place.lengths(400, 1500, 18), strict=True))
    resnet = place.exported / "resnet18.onnx"
    if place.is_ours:
        import ocellus

        recipe = ocellus.Model.load(
            ROOT / "models/recipes/yunet.json", weight_folders=[place.shared / "onnx"]
        )
        detector = place.open(recipe.with_source("rgb"))
        fixed = ocellus.Model.load(resnet).with_shapes({"input": [1, 3, 224, 224]})
        # The other runtimes are fed by OpenCV's resize, which does not antialias.
        fed = fixed.with_preprocessing(mean=IMAGENET_MEAN, std=IMAGENET_STD, antialias=False)
        classifier = place.open(fed)
    else:
        detector = place.open(place.shared / "onnx/yunet_n_dynamic.onnx")
        classifier = place.open(resnet)

    def look_at(rgb: Array) -> list[Array]:
        if place.is_ours:
            detector({"frame": rgb[None]})
            return classifier({"input": rgb[None]})
        find_faces(detector, rgb)
        mean, std = np.array([IMAGENET_MEAN, IMAGENET_STD], np.float32)
        x = (cv2.resize(rgb, (224, 224)) - mean) / std
        return classifier({"input": np.ascontiguousarray(x.transpose(2, 0, 1)[None])})

    for number, size in enumerate(sizes + sizes[:2]):
        yield partial(look_at, place.photo(number + number // len(sizes), *size))


def pages(place: Place) -> Iterator[Step]:
    """Five pages of text through rapidocr-onnxruntime, with its three sessions replaced."""
    import rapidocr_onnxruntime

    reader = rapidocr_onnxruntime.RapidOCR(intra_op_num_threads=CORES)
    if place.is_ours:
        for part, name in (
            (reader.text_det, "infer"),
            (reader.text_cls, "infer"),
            (reader.text_rec, "session"),
        ):
            network = place.open(getattr(part, name).session._model_path)
            setattr(part, name, lambda x, network=network: network({"x": x}))

    def read(page: Array) -> list[Array]:
        return [np.frombuffer("".join(line[1] for line in reader(page)[0]).encode(), np.uint8)]

    words = (ROOT / "docs/architecture.md").read_text().split()
    words = [word for word in words if word.isalpha()]
    for width, height in zip(place.lengths(800, 1100, 5), place.lengths(900, 1300, 5), strict=True):
        page = np.full((height, width, 3), 255, np.uint8)
        for y in range(60, height - 30, 48):
            line = " ".join(place.random.choice(words, place.random.integers(2, 9)))
            cv2.putText(page, line, (30, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)
        yield partial(read, page)


def sentences(place: Place) -> Iterator[Step]:
    """MiniLM on 30 sentences of different lengths."""
    network = place.open(place.exported / "minilm.onnx")
    for length in place.lengths(5, 65, 30):
        tokens = place.random.integers(1000, 20000, (1, length))
        ones, zeros = np.ones_like(tokens), np.zeros_like(tokens)
        yield partial(
            network, {"input_ids": tokens, "attention_mask": ones, "token_type_ids": zeros}
        )


def key_points(place: Place) -> Iterator[Step]:
    """XFeat on 20 frames of a pan. Its points come in any order, so their sums are compared."""
    network = place.open(place.shared / "onnx/xfeat_1024.onnx")
    scene = place.photo(1, 900, 900).transpose(2, 0, 1)[None] / np.float32(255)

    def sums(frame: Array) -> list[Array]:
        return [each.sum(0, keepdims=True) for each in network({"images": frame})]

    for left, top in zip(sorted(place.lengths(0, 540, 20)), place.lengths(0, 260, 20), strict=True):
        yield partial(sums, scene[..., top : top + 640, left : left + 360].copy())


def speech(place: Place) -> Iterator[Step]:
    """Piper on six sentences, with its noise scaled to 0, so that the results can be compared."""
    network = place.open(place.exported / "piper.onnx")
    for length in place.lengths(20, 70, 6):
        phonemes = np.zeros((1, 2 * length), np.int64)
        phonemes[0, ::2] = place.random.integers(14, 40, length)
        scales = np.array([0, 1, 0], np.float32)
        yield partial(
            network, {"input": phonemes, "input_lengths": np.array([2 * length]), "scales": scales}
        )


def tokens(place: Place) -> Iterator[Step]:
    """distilgpt2 with a key-value cache: a prompt, and then 11 more tokens."""
    network = place.open(place.exported / "distilgpt2.onnx")
    inputs: dict[str, Array] = {
        f"past_{i}": np.zeros((1, 12, 0, 64), np.float32) for i in range(12)
    }
    inputs["tokens"] = place.random.integers(100, 5000, (1, place.lengths(5, 20, 1)[0]))

    def next_token() -> list[Array]:
        logits, *cache = network(inputs)
        inputs.update({f"past_{i}": each for i, each in enumerate(cache)}, tokens=logits.argmax(-1))
        return [logits]

    yield from [next_token] * 12


JOBS: dict[str, Job] = {
    "photos": (photos, 2e-2),  # OpenCV rounds its resized picture to bytes.
    "OCR": (pages, 0),
    "MiniLM": (sentences, 1e-4),
    "XFeat": (key_points, 1e-2),  # A point at the threshold may come or go.
    "Piper": (speech, 1e-3),
    "distilgpt2": (tokens, 1e-4),
}
