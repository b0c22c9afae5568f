"""Exports torchvision's Mask R-CNN R50-FPN to ONNX, with seeded random weights that find boxes.

The file has an open height and width, and the Loop, the Ifs and the NonZeros of torchvision's own
export. The slow tests and the benchmark use a small one:

    python models/export_mask_rcnn.py build/models/mask_rcnn_small.onnx \\
        --min-size 224 --max-size 384 --proposals 100 --detections 20
"""

import argparse
import warnings
from pathlib import Path

import torch
import torchvision
from torch import nn

from export_classifiers import calibrate, pictures

# The boxes that an average picture has, as a share of the most allowed. Few then reach the limit.
FILL = 0.4
SCORE_THRESHOLD = 0.3
# The logarithm of how much larger a proposal is than its anchor. The smallest anchors are so many
# that they make most proposals, and the coarser levels of the pyramid would get none.
GROWTH = 0.7
# The arguments of `build` for the small model.
SMALL = (224, 384, 100, 20)


def photo(height: int) -> torch.Tensor:
    """A random picture in [0, 1], which the model resizes and pads as it does a photo."""
    square = nn.functional.interpolate(pictures(1), size=height * 4 // 3, mode="bilinear")
    return (square[0, :, :height] * 0.225 + 0.45).clamp(0, 1)


def standardise(layer: nn.Module, deviation: float) -> torch.utils.hooks.RemovableHandle:
    """At its next call, the layer is scaled to give each channel this deviation around zero."""

    def rescale(
        _layer: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor
    ) -> torch.Tensor:
        hook.remove()
        channels = output.transpose(0, 1).flatten(1)
        factor = deviation / channels.std(1).mean()
        layer.weight *= factor
        layer.bias.copy_((layer.bias - channels.mean(1)) * factor)
        return layer.forward(*inputs)

    hook = layer.register_forward_hook(rescale)
    return hook


def raise_background(model: nn.Module, images: list[torch.Tensor], share: float) -> None:
    """Makes the background so likely that only this share of the proposals is an object."""
    classifier = model.roi_heads.box_predictor.cls_score
    seen: list[torch.Tensor] = []
    classifier.weight[0] = 0
    with classifier.register_forward_hook(lambda _layer, _inputs, output: seen.append(output)):
        model(images)
    objects = seen[0][:, 1:].exp()
    # The background's weight in the softmax at which each proposal is just at the threshold.
    critical = objects.amax(1) / SCORE_THRESHOLD - objects.sum(1)
    classifier.bias[0] = critical.quantile(1 - share).log()


def build(min_size: int, max_size: int, proposals: int, detections: int) -> nn.Module:
    torch.manual_seed(0)
    model: nn.Module = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        min_size=min_size,
        max_size=max_size,
        rpn_pre_nms_top_n_test=proposals,
        rpn_post_nms_top_n_test=proposals,
        box_detections_per_img=detections,
        box_score_thresh=SCORE_THRESHOLD,
    )
    for module in model.modules():
        if isinstance(module, torchvision.models.resnet.Bottleneck):
            nn.init.zeros_(module.bn3.weight)
    calibrate(model.backbone.body, count=4)
    model.eval()

    predictor = model.roi_heads.box_predictor
    deviations = {model.rpn.head.bbox_pred: 0.4, predictor.cls_score: 3.0}
    for module in model.modules():
        if (
            isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear)
            and module.bias is not None
        ):
            standardise(module, deviations.get(module, 1.0))
    images = [photo(min_size * tenths // 10) for tenths in (8, 9, 11, 13)]
    with torch.no_grad():
        model(images)
        model.rpn.head.bbox_pred.bias.view(-1, 4)[:, 2:] += GROWTH
        raise_background(model, images, FILL * detections / proposals)
    return model


def export(model: nn.Module, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    found = {0: "found"}
    with warnings.catch_warnings():
        # The tracer warns of each size that torchvision reads, though it traces them.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            ([photo(model.transform.min_size[0] + 10)],),
            file,
            input_names=["image"],
            output_names=["boxes", "labels", "scores", "masks"],
            dynamic_axes={
                "image": {1: "height", 2: "width"},
                "boxes": found,
                "labels": found,
                "scores": found,
                "masks": found | {2: "height", 3: "width"},
            },
            opset_version=17,
            dynamo=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="the .onnx file to write")
    parser.add_argument("--min-size", type=int, default=800, help="of the resized picture's sides")
    parser.add_argument("--max-size", type=int, default=1333, help="of the resized picture's sides")
    parser.add_argument("--proposals", type=int, default=1000, help="before and after suppression")
    parser.add_argument("--detections", type=int, default=100, help="the most that are given")
    options = parser.parse_args()
    model = build(options.min_size, options.max_size, options.proposals, options.detections)
    export(model, options.file)


if __name__ == "__main__":
    main()
