"""The models that the benchmark and the model tests run, and the photos that they run on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
ROOT = Path(__file__).resolve().parents[2]

PHOTOS = ("astronaut.png", "cat.png", "coffee.png")
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    shape: tuple[int, int, int, int]
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    bgr: bool = False
    channels_last: bool = False
    dtype: str = "float32"
    tolerance: float = 1e-4
    """The most relative L2 error allowed against the model's own runtime."""
    template_side: int = 0
    """A tracker's first input is a smaller picture."""
    states: tuple[tuple[int, ...], ...] = ()
    """The shapes of further inputs, which are zero."""
    drops_batch: bool = False
    first_compared: int = 0
    """Of its outputs. Boxes with equal scores may come in any order."""

    def make_inputs(self, photos: list[Path]) -> list[Array]:
        template = replace(self, shape=(1, 3, self.template_side, self.template_side))
        pictures = [each.make_input(photos) for each in (template, self) if each.shape[2] > 0]
        states = [np.zeros(shape, self.dtype) for shape in self.states]
        return [each[0] if self.drops_batch else each for each in pictures] + states

    def make_input(self, photos: list[Path]) -> Array:
        """The photos in turn, each repeat cropped a little more, as the network wants them."""
        batch, *rest = self.shape
        height, width, channels = rest if self.channels_last else (*rest[1:], rest[0])
        samples = []
        for index in range(batch):
            photo = Image.open(photos[index % len(photos)]).convert("RGB" if channels == 3 else "L")
            margin = 20 * (index // len(photos)) % 130
            box = (margin, margin, photo.width - margin, photo.height - margin)
            resized = photo.resize((width, height), Image.Resampling.BILINEAR, box)
            pixels = np.atleast_3d(np.asarray(resized, np.float32))
            samples.append(((pixels[..., ::-1] if self.bgr else pixels) - self.mean) / self.std)
        stacked = np.stack(samples)
        laid_out = stacked if self.channels_last else stacked.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(laid_out, dtype=self.dtype)


class VoiceCase(Case):
    """Takes a chunk of sound, a state and the rate. A line of a photo is the sound."""

    def make_inputs(self, photos: list[Path]) -> list[Array]:
        line, *states = super().make_inputs(photos)
        return [line.reshape(1, -1), *states, np.array(16000)]


def mtcnn(net: str, batch: int, height: int, width: int) -> Case:
    shape = (batch, height, width, 3)
    file = f"mtcnn_{net}.onnx"
    return Case(f"mtcnn_{net}_x{batch}", file, shape, (127.5,), (128,), channels_last=True)


SHARED = (
    Case("yunet_320x320", "yunet_n_dynamic.onnx", (1, 3, 320, 320), bgr=True),
    Case("yunet_640x480", "yunet_n_dynamic.onnx", (1, 3, 480, 640), bgr=True),
    Case("ultraface", "ultraface_rfb_320.onnx", (1, 3, 240, 320), (127,), (128,)),
    *(
        mtcnn(net, batch, height, width)
        for net, height, width in (("pnet", 161, 120), ("rnet", 24, 24), ("onet", 48, 48))
        for batch in (1, 7)
    ),
    Case("super_resolution", "super_resolution_x3.onnx", (1, 1, 224, 224), std=(255,)),
    Case(
        "squeezenet_fp16",
        "squeezenet_fp16.onnx",
        (1, 3, 224, 224),
        (104, 117, 123),
        bgr=True,
        dtype="float16",
        tolerance=1e-2,
    ),
)


TRACKER = Case(
    "vittrack", "vittrack.onnx", (1, 3, 256, 256), IMAGENET_MEAN, IMAGENET_STD, template_side=128
)
YOLOX = Case("yolox_nano", "yolox_nano.onnx", (1, 3, 416, 416), bgr=True)
VOICE = VoiceCase(
    "silero_vad", "silero_vad_16k.onnx", (1, 1, 1, 576), (128,), (128,), states=((2, 1, 128),)
)
QUANTISED_ONNX = Case(
    "vww_qdq", "vww_mobilenet_qdq.onnx", (1, 3, 96, 96), std=(255,), tolerance=0.1
)


def tflite(name: str, side: int, mean: float, std: float, dtype: str = "float32") -> Case:
    # Runtimes round a quantised layer differently, and the steps add up.
    tolerance = 1e-4 if dtype == "float32" else 0.25
    return Case(
        name, f"{name}.tflite", (1, side, side, 3), (mean,), (std,), False, True, dtype, tolerance
    )


FLOAT_TFLITE = (
    tflite("blazeface_short_range", 128, 127.5, 127.5),
    tflite("face_landmark", 192, 0, 255),
    tflite("selfie_segmentation", 256, 0, 255),
    tflite("resnet8_cifar10_float", 32, 0, 1),
)
QUANTISED_TFLITE = (
    tflite("vww_96_int8", 96, 128, 1, "int8"),
    tflite("mobilenet_v1_025_128_uint8", 128, 0, 1, "uint8"),
    replace(
        tflite("ssd_traffic_uint8", 256, 0, 1, "uint8"),
        states=((1, 8, 8, 320),) * 2,
        first_compared=2,
    ),
    # A line of a photo stands for a spectrum.
    replace(
        tflite("dtln_int8_lstm", 0, 128, 1, "int8"),
        shape=(1, 1, 1, 257),
        channels_last=False,
        drops_batch=True,
    ),
    replace(tflite("captcha_crnn_dynamic_range", 0, 0, 255), shape=(1, 200, 50, 1), tolerance=0.25),
)


def classifiers(folder: Path) -> list[Case]:
    """The models that models/export_classifiers.py has written to `folder`."""
    return [
        Case(path.stem, path.name, (1, 3, 224, 224), IMAGENET_MEAN, IMAGENET_STD)
        for path in sorted(folder.glob("*.onnx"))
    ]


def network(name: str, batch: int, side: int) -> Case:
    """One that models/export_networks.py writes."""
    return Case(name, f"{name}_x{batch}.onnx", (batch, 3, side, side), IMAGENET_MEAN, IMAGENET_STD)


def relative_error(actual: list[Array], expected: list[Array]) -> float:
    """The largest relative L2 error among the outputs; infinite for a wrong shape or a NaN."""
    errors = []
    for ours, theirs in zip(actual, expected, strict=True):
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            return float("inf")
        wide = theirs.astype(np.float64)
        errors.append(np.linalg.norm(ours - wide) / max(float(np.linalg.norm(wide)), 1e-30))
    return float(np.nan_to_num(np.max(errors), nan=np.inf))
