"""Real exports beside their own libraries' post-processing of the same network output.

Ultralytics' networks get seeded weights here, and their class scores are calibrated on the photos.
"""

import os

import numpy as np
import pytest
from PIL import Image

import frames
from helpers import FULL, ROOT

pytestmark = pytest.mark.skipif(not FULL, reason="needs --full")
PHOTOS = ("astronaut", "cat", "coffee")
SIDE = 320


def seeded_yolo(architecture, photos):
    os.environ["YOLO_OFFLINE"] = "true"
    import torch
    from ultralytics import YOLO
    from ultralytics.data.augment import LetterBox

    torch.manual_seed(0)
    yolo = YOLO(f"{architecture}.yaml")
    fitted = np.stack([LetterBox((SIDE, SIDE))(image=photo) for photo in photos])
    batch = torch.from_numpy(fitted).permute(0, 3, 1, 2) / 255
    for module in yolo.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            module.reset_running_stats()

    def standardise(layer, _, logits):
        """So that each of a few classes passes the usual threshold in some cells of every photo."""
        factor = 0.5 / logits.std((0, 2, 3))
        high = logits.flatten(2).quantile(0.97, 2).amin(0)
        offsets = torch.where(torch.arange(len(factor)) < 4, -1.1, -20.0)
        layer.weight *= factor.view(-1, 1, 1, 1)
        layer.bias.copy_((layer.bias - high) * factor + offsets)

    head = yolo.model.model[-1]
    branches = [*head.cv3, *(getattr(head, "one2one_cv3", None) or [])]
    hooks = [branch[-1].register_forward_hook(standardise) for branch in branches]
    with torch.no_grad():
        yolo.model.train()(batch)
    for hook in hooks:
        hook.remove()
    return yolo


def agree(ours, theirs):
    boxes, scores, classes = ours[:3]
    np.testing.assert_array_equal(classes, theirs[2])
    np.testing.assert_allclose(scores, theirs[1], atol=1e-4)
    for box, expected in zip(boxes, theirs[0], strict=True):
        assert np.allclose(box, expected, atol=1e-2) or frames.overlap(box, expected) >= 0.99


@pytest.mark.parametrize(
    "architecture", ["yolov5n", "yolov8n", "yolo11n", "yolov10n", "yolov8n-pose", "yolo11n-seg"]
)
def test_ultralytics_exports(tools, shared, architecture):
    import torch
    from ultralytics.utils import nms, ops

    paths = [shared / f"images/{name}.png" for name in PHOTOS]
    photos = [np.array(Image.open(path).convert("RGB")) for path in paths]
    yolo = seeded_yolo(architecture, photos)
    model = yolo.export(format="onnx", imgsz=SIDE, simplify=False)
    count, has_masks = len(yolo.model.names), architecture.endswith("seg")
    flags = ["--detect", "yolo", "--tensor", "output0", "--max-boxes", 300]
    flags += ["--tensor", "output1", "--full-masks"] * has_masks
    for path, photo in zip(paths, photos, strict=True):
        outputs = tools.run(model, [path], *flags)
        raw = torch.from_numpy(outputs[-1 - has_masks])
        (kept,) = nms.non_max_suppression(raw.clone(), 0.25, 0.7, nc=count)
        boxes = ops.scale_boxes((SIDE, SIDE), kept[:, :4].clone(), photo.shape)
        assert len(kept) >= 10
        assert len(kept[:, 5].unique()) >= min(3, count)
        if raw.shape[-1] != 6:
            assert len(kept) < (raw[0, 4 : 4 + count].amax(0) > 0.25).sum()
        agree(outputs, [boxes.numpy(), kept[:, 4], kept[:, 5]])
        assert tools.last["detections"][0]["label"] == yolo.model.names[int(kept[0, 5])]
        if architecture.endswith("pose"):
            points = ops.scale_coords((SIDE, SIDE), kept[:, 6:].reshape(-1, 17, 3), photo.shape)
            np.testing.assert_allclose(outputs[3], points, atol=0.01)
        if has_masks:
            prototypes = torch.from_numpy(outputs[-1][0])
            masks = ops.process_mask_native(prototypes, kept[:, 6:], boxes, photo.shape[:2]).numpy()
            assert masks.any()
            equal = ((outputs[3] > 0) == (masks > 0)).mean((1, 2))
            print(f"masks: {equal.mean():.4f} equal, the worst {equal.min():.4f}")
            assert equal.mean() >= 0.99


@pytest.mark.skipif(not (ROOT / "build/transformers/detr.onnx").exists(), reason="needs --full")
def test_detr_agrees_with_transformers(tools, shared):
    import torch
    import transformers

    name = "facebook/detr-resnet-50"
    processor = transformers.DetrImageProcessor(size={"height": 480, "width": 640})
    detr = transformers.DetrForObjectDetection.from_pretrained(name).eval()
    for photo in PHOTOS:
        path = shared / f"images/{photo}.png"
        image = Image.open(path).convert("RGB")
        with torch.no_grad():
            raw = detr(processor(image, return_tensors="pt")["pixel_values"])
        (theirs,) = processor.post_process_object_detection(raw, 0.7, [image.size[::-1]])
        order = theirs["scores"].argsort(descending=True)
        model = ROOT / "build/transformers/detr.onnx"
        boxes, scores, classes = tools.run(model, [path], "--detect", "detr", "--score", 0.7)
        np.testing.assert_array_equal(classes, theirs["labels"][order])
        np.testing.assert_allclose(scores, theirs["scores"][order], atol=0.02)
        for box, expected in zip(boxes, theirs["boxes"][order].numpy(), strict=True):
            assert frames.overlap(box, np.clip(expected, 0, image.size * 2)) >= 0.99
