"""Exports the benchmark's networks to ONNX, with seeded random weights and fixed shapes.

python models/export_networks.py build/models/networks [--only NAME ...] [--batch N]

Without --only it writes the ten vision networks. The benchmark exports the others as it needs them.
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
from torch.nn.attention import SDPBackend, sdpa_kernel

import picture_makers
import single_layers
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


def enliven(model: nn.Module) -> nn.Module:
    """As initialised, tables of positions are 0, norms change nothing, and some layers fade out."""
    calibrate(model)
    for module in model.modules():
        if isinstance(module, nn.Conv1d | nn.Conv2d):
            nn.init.normal_(module.weight, std=module.weight[0].numel() ** -0.5)
        elif isinstance(module, nn.GroupNorm | nn.LayerNorm):
            nn.init.uniform_(module.weight, 0.5, 1.5)
    for parameter in model.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.1)
    return model


def clip() -> nn.Module:
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    return MainOutput(enliven(CLIPVisionModelWithProjection(CLIPVisionConfig())), 0)


def depth_anything() -> nn.Module:
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    model = DepthAnythingForDepthEstimation(DepthAnythingConfig())
    enliven(model)
    model.head.conv3.weight.data.abs_()  # A ReLU follows, which could leave nothing but zeros.
    return MainOutput(model, 0)


def whisper_encoder() -> nn.Module:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    base = WhisperConfig(
        d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048
    )
    return MainOutput(enliven(WhisperEncoder(base)), 0)


def sam_encoder(side: int = 1024) -> nn.Module:
    from transformers import SamVisionConfig, SamVisionModel

    return MainOutput(enliven(SamVisionModel(SamVisionConfig(image_size=side))), 0)


class Detections(nn.Module):
    """A DETR, with each query's box and logits in one row."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result = self.model(x)
        return torch.cat([result.pred_boxes, result.logits], -1)


def rt_detr() -> nn.Module:
    """RT-DETR-R18: three decoder layers behind a ResNet-18."""
    from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig

    backbone = RTDetrResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], out_indices=[2, 3, 4]
    )
    config = RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_labels=80,
    )
    model = Detections(RTDetrForObjectDetection(config))
    # As initialised, every query would give the same scores, and sample at the same offsets.
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.reset_parameters()
    calibrate(model, 2, 320)
    return model


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    side: int = 224
    batches: tuple[int, ...] = (1, 32)
    features: tuple[int, ...] = ()
    """The shape of one sample, if the input is no picture."""

    def example(self, batch: int) -> torch.Tensor:
        sample = torch.randn(1, *self.features) if self.features else pictures(1, self.side)
        return sample.expand(batch, *sample.shape[1:]).contiguous()


VISION = {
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
OTHERS = {
    "clip_b32": Network(clip, 224, (1,)),
    "depth_anything_s": Network(depth_anything, 518, (1,)),
    "esrgan": Network(lambda: enliven(picture_makers.esrgan()), 256, (1,)),
    "whisper_base_encoder": Network(whisper_encoder, batches=(1,), features=(80, 3000)),
    "sam_b_encoder": Network(sam_encoder, 1024, (1,)),
    "sd_decoder": Network(
        lambda: enliven(picture_makers.diffusion_decoder()), batches=(1,), features=(4, 64, 64)
    ),
}
SMALLER = {
    "esrgan_128": OTHERS["esrgan"]._replace(side=128),
    "sam_b_encoder_512": Network(partial(sam_encoder, 512), 512, (1,)),
    "sd_decoder_32": OTHERS["sd_decoder"]._replace(features=(4, 32, 32)),
}
"""For a CPU, on which one run at the full size takes several seconds."""


def layer(make: Callable[[], nn.Module], *features: int) -> Network:
    return Network(make, batches=(1,), features=features)


DEFORMABLE = single_layers.DeformableAttention
LAYERS = {
    "attention_8x160": layer(partial(single_layers.SelfAttention, 8, 160), 256, 1280),
    "attention_8x256": layer(partial(single_layers.SelfAttention, 8, 256), 1024, 2048),
    "attention_1x512": layer(partial(single_layers.SelfAttention, 1, 512), 4096, 512),
    "deformable_300": layer(partial(DEFORMABLE, 300), *DEFORMABLE.INPUT),
    "deformable_8400": layer(partial(DEFORMABLE, 8400), *DEFORMABLE.INPUT),
    "r3d_18": layer(single_layers.video_resnet, 3, 16, 112, 112),
    "unet_3d": layer(single_layers.volume_unet, 1, 64, 64, 64),
    "x3d_blocks": layer(single_layers.separable_video_blocks, 48, 16, 28, 28),
    "group_norm_block": layer(partial(picture_makers.decoder_block, 320, 320), 320, 64, 64),
}
NETWORKS = VISION | OTHERS | SMALLER | LAYERS | {"rt_detr_r18": Network(rt_detr, 640, (1,))}


def build(name: str) -> nn.Module:
    """The network, ready for inference. It has the same weights each time."""
    torch.manual_seed(0)
    return NETWORKS[name].make().eval()


def export(name: str, batch: int, folder: Path) -> Path:
    """Writes the file, unless it is there already."""
    path = folder / f"{name}_x{batch}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        model = build(name)
        example = NETWORKS[name].example(batch)
        # With a fused attention, the exporter takes a reshape in SAM for a view, and fails.
        with sdpa_kernel(SDPBackend.MATH):
            torch.onnx.export(
                model,
                (example,),
                unfinished,
                input_names=["input"],
                external_data=False,
                verbose=False,
            )
        unfinished.replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, help="just these")
    parser.add_argument("--batch", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.only or VISION:
        print(f"wrote {export(name, arguments.batch, arguments.folder)}", flush=True)


if __name__ == "__main__":
    main()
