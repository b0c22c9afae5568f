"""Oriented boxes: their layouts, their corners, and suppression by their Gaussians' overlap."""

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from detectors import CELLS, NAMES, SIDE, Candidates, network

RANDOM = np.random.default_rng(1)
ALL = Candidates(
    RANDOM.uniform(4, 60, (CELLS, 2)),
    RANDOM.uniform((20, 5), (50, 20), (CELLS, 2)),
    Candidates.draw(CELLS).chances,
)
ANGLES = RANDOM.uniform(-np.pi / 4, 3 * np.pi / 4, CELLS)
TURNS = np.array([[np.cos(ANGLES), -np.sin(ANGLES)], [np.sin(ANGLES), np.cos(ANGLES)]]).T.swapaxes(
    1, 2
)
HALVES = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2
CORNERS = ALL.centres[:, None] + np.einsum("nij,nkj->nki", TURNS, HALVES * ALL.sizes[:, None])
SCORES, CLASSES = ALL.chances.max(1), ALL.chances.argmax(1)
OBB = {"task": "obb", "names": NAMES}


def overlap(a, b):
    """1 minus the Hellinger distance of the boxes' Gaussians (arXiv:2106.06072)."""
    first, second = (TURNS[i] @ np.diag(ALL.sizes[i] ** 2 / 12) @ TURNS[i].T for i in (a, b))
    mean, apart, det = (first + second) / 2, ALL.centres[a] - ALL.centres[b], np.linalg.det
    distance = apart @ np.linalg.solve(mean, apart) / 8
    distance += np.log(det(mean) / np.sqrt(det(first) * det(second))) / 2
    return 1 - np.sqrt(1 - np.exp(-distance))


def winners(iou, level=1.0, only_winners_remove=False):
    kept, rivals = [], []
    for own in np.argsort(-SCORES):
        if SCORES[own] * level <= 0.25:
            break
        others = kept if only_winners_remove else rivals
        if all(CLASSES[i] != CLASSES[own] or overlap(i, own) <= iou for i in others):
            kept.append(own)
        rivals.append(own)
    return kept


def columns(unit=1, metadata=OBB):
    rows = np.column_stack([ALL.centres / unit, ALL.sizes / unit, ALL.chances, ANGLES])
    return network({"y": rows.T[None]}, metadata, np.s_[:, 4:7])


def selected(metadata):
    rows = np.column_stack([ALL.centres, ALL.sizes, SCORES, CLASSES, ANGLES])
    return network({"y": np.vstack([rows, np.zeros((16, 7))])[None]}, metadata, np.s_[..., 4])


def frames_of(*levels):
    """Twice the network's width and its height, so that there are bars of 16 pixels."""
    return {"images": np.stack([np.full((SIDE, 2 * SIDE, 3), x, np.uint8) for x in levels])}


def check(found, kept):
    corners = (CORNERS[kept] - [0, 16]) * 2
    assert corners.min() < 0
    np.testing.assert_array_equal(found["classes"], CLASSES[kept])
    np.testing.assert_allclose(found["corners"], corners, atol=1e-3)
    around = np.hstack([corners.min(1), corners.max(1)])
    np.testing.assert_allclose(found["boxes"], around.clip(0, [2 * SIDE, SIDE] * 2), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "iou"),
    [
        (columns(), 0.7),
        (columns(SIDE), 0.7),
        (columns(metadata=None), 0.7),
        (columns(metadata={"names": NAMES}), 0.7),
        (selected(OBB | {"end2end": True}), 1),
        (selected(OBB), 1),
        (selected(None), 1),
    ],
    ids=["pixels", "fractions", "bare", "names", "end to end", "nms", "end to end, bare"],
)
def test_each_layout_gives_the_corners_and_the_box_around_them(tools, model, iou):
    detector = ocellus.Model.load(tools.save(model)).with_detection("yolo")
    assert [each.name for each in detector.outputs] == ["boxes", "scores", "classes", "corners"]
    check(ocellus.Session(detector, device="reference").run(frames_of(255)), winners(iou))


@pytest.mark.parametrize(
    "options",
    [{"device": "host"}, {"schedule": "cpu"}, {"schedule": "gpu"}],
    ids=lambda options: next(iter(options.values())),
)
def test_any_better_box_removes_one_that_it_overlaps(tools, options):
    assert len(winners(0.2)) < len(winners(0.2, only_winners_remove=True)) < len(winners(0.7))
    bare = ocellus.Model.load(tools.save(columns()))
    detector = bare.with_detection(batch=True, max_boxes=40).with_inputs(["iou_threshold"])
    session = ocellus.Session(detector, wait_for_device=True, **options)
    assert len(winners(0.7)) > 40
    for iou in (0.2, 0.7):
        found = session.run(frames_of(255, 120, 200) | {"iou_threshold": np.array(iou, "f4")})
        kept = [winners(iou, level / 255)[:40] for level in (255, 120, 200)]
        check(found, np.hstack(kept))
        np.testing.assert_array_equal(np.bincount(found["frames"]), list(map(len, kept)))


def test_an_angle_under_1_is_known_by_the_turn_of_the_boxes(tools):
    head = np.zeros((1, 7, CELLS))
    head[0, :, 5] = 24, 36, 32, 16, 0, 0.9, 0
    model = network({"rows": head})
    model.graph.node.extend(
        [
            make_node("Cos", ["level"], ["cosine"]),
            make_node("Sin", ["level"], ["sine"]),
            make_node("Max", ["cosine", "sine"], ["most"]),
            make_node("Ceil", ["most"], ["one"]),
            make_node("Mul", ["rows", "one"], ["y"]),
        ]
    )
    model.graph.output[0].name = "y"
    detector = ocellus.Model.load(tools.save(model)).with_detection()
    found = ocellus.Session(detector, device="reference").run(frames_of(255))
    np.testing.assert_allclose(found["corners"], [[[80, 56], [80, 24], [16, 24], [16, 56]]], 1e-5)
