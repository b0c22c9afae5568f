"""Exports ResNet-18, ResNet-50, MobileNetV2 and ViT-B/16 to ONNX, for the tests and the benchmark.

The ResNets are timm's pretrained ones, from the Hugging Face hub. The others have seeded random
weights, and so do the ResNets with --random; such a file's name ends in _random.

    python models/export_classifiers.py build/models
"""

import argparse
from pathlib import Path

import timm
import torch
from torch import nn

ARCHITECTURES = {
    "resnet18": "resnet18",
    "resnet50": "resnet50",
    "mobilenetv2": "mobilenetv2_100",
    "vit_b16": "vit_base_patch16_224",
}
PRETRAINED = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}


def pictures(count: int, side: int = 224) -> torch.Tensor:
    """Random inputs with structure at several scales, as normalised photos have."""
    layers = [
        nn.functional.interpolate(torch.randn(count, 3, size, size), size=side, mode="bilinear")
        for size in (1, 4, 16, 64, side)
    ]
    return torch.stack(layers).sum(0) * 0.6


def calibrate(model: nn.Module, count: int = 16, side: int = 224) -> None:
    """Makes random weights behave like trained ones, so that comparing outputs means something.

    As initialised, residual branches are switched off by a zero scale, and batch norm's statistics
    are so far from the truth that MobileNetV2's features fade to nothing.
    """
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            ends_branch = not module.weight.any()
            nn.init.uniform_(module.weight, *((0.1, 0.3) if ends_branch else (0.5, 1.0)))
            nn.init.uniform_(module.bias, 0.0, 0.6)
            module.momentum = None
            module.reset_running_stats()
        elif isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=module.in_features**-0.5)
            if module.bias is not None:
                nn.init.normal_(module.bias, std=0.1)
        elif isinstance(getattr(module, "gamma", None), nn.Parameter):
            nn.init.uniform_(module.gamma, 0.1, 0.3)
    if any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        model.train()
        with torch.no_grad():
            model(pictures(count, side))


def is_random(name: str, random: bool) -> bool:
    return random or name not in PRETRAINED


def file_name(name: str, random: bool) -> str:
    return f"{name}_random.onnx" if is_random(name, random) else f"{name}.onnx"


def build(name: str, random: bool) -> nn.Module:
    """The model, ready for inference. The same arguments give the same weights."""
    torch.manual_seed(0)
    model: nn.Module
    if is_random(name, random):
        model = timm.create_model(ARCHITECTURES[name])
        calibrate(model)
    else:
        model = timm.create_model(f"hf-hub:{PRETRAINED[name]}", pretrained=True)
    model.eval()
    with torch.no_grad():
        logits = model(pictures(4))
    assert logits.std(dim=1).min() > 0.05, f"{name}: the logits hardly vary between classes"
    assert logits.std(dim=0).mean() > 0.02, f"{name}: the logits hardly vary between pictures"
    return model


def export(model: nn.Module, path: Path, any_batch: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    torch.onnx.export(
        model,
        (pictures(2 if any_batch else 1),),
        partial,
        dynamic_shapes=({0: "batch"},) if any_batch else None,
        input_names=["input"],
        output_names=["logits"],
        external_data=False,
        verbose=False,
    )
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    parser.add_argument("--random", action="store_true", help="download nothing")
    parser.add_argument("--only", nargs="+", choices=ARCHITECTURES, help="just these")
    arguments = parser.parse_args()
    for name in arguments.only or ARCHITECTURES:
        path = arguments.folder / file_name(name, arguments.random)
        if not path.exists():
            # A transformer with an open batch is full of shape arithmetic, which slows the peers.
            export(build(name, arguments.random), path, any_batch=name != "vit_b16")
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
