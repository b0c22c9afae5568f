"""Exports the benchmark's ten networks to ONNX, with seeded random weights and fixed shapes.

python models/export_networks.py build/models/networks [--only NAME ...] [--batch N]
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import timm
import torch
from torch import nn

from export_classifiers import ARCHITECTURES, calibrate, pictures


class MainOutput(nn.Module):
    """A model that gives several results, with just one of them."""

    def __init__(self, model: nn.Module, key: int | str) -> None:
        super().__init__()
        self.model = model
        self.key = key

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[self.key]


def classifier(architecture: str) -> nn.Module:
    model = timm.create_model(architecture)
    calibrate(model)
    return model


def yolo(architecture: str) -> nn.Module:
    os.environ["YOLO_OFFLINE"] = "true"
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{architecture}.yaml", verbose=False)
    calibrate(model, 4, 320)
    return MainOutput(model.eval().fuse(verbose=False), 0)


def deeplab() -> nn.Module:
    from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large

    model = deeplabv3_mobilenet_v3_large(weights_backbone=None)
    calibrate(model, 8, 256)
    return MainOutput(model, "out")


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    side: int = 224
    batches: tuple[int, ...] = (1, 32)


NETWORKS = {
    "resnet18": Network(partial(classifier, ARCHITECTURES["resnet18"])),
    "resnet50": Network(partial(classifier, ARCHITECTURES["resnet50"])),
    "mobilenetv2": Network(partial(classifier, ARCHITECTURES["mobilenetv2"])),
    "efficientnet_b0": Network(partial(classifier, "efficientnet_b0")),
    "convnext_t": Network(partial(classifier, "convnext_tiny")),
    "vit_b16": Network(partial(classifier, ARCHITECTURES["vit_b16"])),
    "swin_t": Network(partial(classifier, "swin_tiny_patch4_window7_224")),
    "yolov8n": Network(partial(yolo, "yolov8n"), 640),
    "yolo11s": Network(partial(yolo, "yolo11s"), 640, (1,)),
    "deeplabv3": Network(deeplab, 512, (1,)),
}


def build(name: str) -> nn.Module:
    """The network, ready for inference. It has the same weights each time."""
    torch.manual_seed(0)
    return NETWORKS[name].make().eval()


def export(name: str, batch: int, folder: Path) -> Path:
    """Writes the file, unless it is there already."""
    path = folder / f"{name}_x{batch}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        side = NETWORKS[name].side
        unfinished = path.with_suffix(".part")
        model = build(name)
        example = pictures(1, side).expand(batch, 3, side, side).contiguous()
        torch.onnx.export(
            model, (example,), unfinished, input_names=["input"], external_data=False, verbose=False
        )
        unfinished.replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, help="just these")
    parser.add_argument("--batch", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.only or NETWORKS:
        print(f"wrote {export(name, arguments.batch, arguments.folder)}", flush=True)


if __name__ == "__main__":
    main()
