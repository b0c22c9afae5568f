"""Real exports beside their own libraries' post-processing of the same network output.

Ultralytics' networks get seeded weights here, and their class scores are calibrated on the photos.
"""

import os

import numpy as np
import onnx
import pytest
from PIL import Image

import frames
import ocellus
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


def parts_of_photos(shared, height):
    """As wide as the networks' images, so that no library resizes them."""
    photos = (np.array(Image.open(shared / f"images/{name}.png").convert("RGB")) for name in PHOTOS)
    return [
        np.pad(photo, ((0, SIDE), (0, 0), (0, 0)), "reflect")[:height, :SIDE] for photo in photos
    ]


def pair_up(ours, boxes, scores, classes):
    """Our row for each of theirs. Two runtimes round differently, so close scores may swap."""
    apart = np.abs(ours["boxes"] - boxes[:, None]).max(2)
    apart += np.abs(ours["scores"] - np.asarray(scores)[:, None])
    places = (apart + SIDE * (ours["classes"] != np.asarray(classes)[:, None])).argmin(1)
    assert sorted(places) == list(range(len(ours["scores"])))
    np.testing.assert_array_equal(ours["classes"][places], classes)
    np.testing.assert_allclose(ours["scores"][places], scores, atol=1e-3)
    np.testing.assert_allclose(ours["boxes"][places], boxes, atol=0.5)
    return places


def each_frame(detector, photos):
    """What a batch of the photos gives for each."""
    session = ocellus.Session(detector, device="host")
    found = session.run({detector.inputs[0].name: np.stack(photos)})
    return [{name: found[name][found["frames"] == i] for name in found} for i in range(len(photos))]


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("yolo11n-obb", {}),
        ("yolo11n-obb", {"nms": True}),
        ("yolo26n-obb", {"nms": False}),
        ("yolo11n", {"nms": True}),
        ("yolo11n", {"nms": True, "dynamic": True}),
    ],
    ids=str,
)
def test_a_batch_agrees_with_ultralytics_predict(tools, shared, architecture, options):
    photos = parts_of_photos(shared, 240)
    yolo = seeded_yolo(architecture, photos)
    path = yolo.export(format="onnx", imgsz=SIDE, simplify=False, **options)
    peer = type(yolo)(path)
    # Above this score fewer than 300 boxes are left, so no two compete for the last place.
    score = 0.3
    expected = [peer.predict(x[..., ::-1], imgsz=SIDE, rect=False, conf=score)[0] for x in photos]
    assert sum(map(len, expected)) >= 100
    bare = onnx.load(path)
    del bare.metadata_props[:]
    for file in (path, tools.save(bare)):
        model = ocellus.Model.load(file)
        if "dynamic" in options:
            model = model.with_shapes({"images": (1, 3, SIDE, SIDE)})
        if file == path or "obb" in architecture:
            assert model.recognise_family() == "yolo"
        found = each_frame(model.with_detection("yolo", score=score, batch=True), photos)
        for ours, result in zip(found, expected, strict=True):
            theirs = result.obb if "obb" in architecture else result.boxes
            assert len(ours["scores"]) == len(theirs)
            if not theirs:
                continue
            places = pair_up(
                ours, theirs.xyxy.numpy().clip(0, [SIDE, 240] * 2), theirs.conf, theirs.cls
            )
            if "obb" in architecture:
                np.testing.assert_allclose(ours["corners"][places], theirs.xyxyxyxy, atol=0.5)


@pytest.mark.parametrize("name", ["RTDetr", "DFine"])
def test_real_time_detrs_agree_with_transformers(tools, shared, name):
    """With logits and boxes, and with the inputs and outputs of the authors' own exports."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"num_labels": 5, "num_queries": 30, "decoder_layers": 2, "encoder_ffn_dim": 64}
    sizes |= {"decoder_ffn_dim": 64, "freeze_backbone_batch_norms": False}
    config = getattr(transformers, f"{name}Config")(**sizes)
    detr = getattr(transformers, f"{name}ForObjectDetection")(config)
    processor = transformers.RTDetrImageProcessor(size={"height": SIDE, "width": SIDE})
    photos = parts_of_photos(shared, SIDE)
    pixels = processor(photos, return_tensors="pt")["pixel_values"]
    # With the weights and statistics that it starts with, every query would give the same scores.
    for module in detr.eval().modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
            module.reset_parameters()
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = None
    with torch.no_grad():
        detr(pixels)
    detr.eval()

    class Export(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.detr = detr

        def forward(self, images, sides=None):
            raw = self.detr(images)
            if sides is None:
                return raw.logits, raw.pred_boxes
            centres, sizes = raw.pred_boxes.split(2, -1)
            corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
            corners = corners * sides.repeat(1, 2)[:, None]
            scores, places = raw.logits.sigmoid().flatten(1).topk(30)
            return places % 5, corners.gather(1, (places // 5)[..., None].repeat(1, 1, 4)), scores

    with torch.no_grad():
        expected = processor.post_process_object_detection(detr(pixels), 0, [(SIDE, SIDE)] * 3)
    for inputs, outputs in (
        ({"pixel_values": pixels[:1]}, ["logits", "pred_boxes"]),
        (
            {"images": pixels[:1], "orig_target_sizes": torch.tensor([[SIDE, SIDE]])},
            ["labels", "boxes", "scores"],
        ),
    ):
        names = {"input_names": list(inputs), "output_names": outputs}
        names["dynamic_axes"] = {name: {0: "N"} for name in inputs}
        torch.onnx.export(
            Export().eval(), (*inputs.values(),), "m.onnx", **names, opset_version=16, dynamo=False
        )
        detector = ocellus.Model.load("m.onnx").with_detection(score=0, max_boxes=30, batch=True)
        for ours, theirs in zip(each_frame(detector, photos), expected, strict=True):
            boxes = theirs["boxes"].numpy().clip(0, SIDE)
            assert boxes.std(0).min() > 1
            pair_up(ours, boxes, theirs["scores"], theirs["labels"])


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
