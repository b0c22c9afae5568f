"""YUV frames, and the detection pipelines done on the host with OpenCV and each model's runtime."""

import functools

import cv2
import numpy as np

from runners import OnnxRuntime
from tflite_helpers import LiteRt


def to_nv12(rgb):
    """The two planes, as the recipes take them."""
    height, width, _ = rgb.shape
    packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    chroma = packed[height:].reshape(2, height // 2, width // 2).transpose(1, 2, 0)
    return [packed[None, :height, :, None], np.ascontiguousarray(chroma[None])]


def to_rgb(planes):
    return cv2.cvtColorTwoPlane(planes[0][0], planes[1][0], cv2.COLOR_YUV2RGB_NV12).astype("f4")


def to_y4m(frames):
    _, height, width, _ = frames[0][0].shape
    return f"YUV4MPEG2 W{width} H{height} F30:1 Ip A1:1 C420jpeg\n".encode() + b"".join(
        b"FRAME\n" + y.tobytes() + uv[..., 0].tobytes() + uv[..., 1].tobytes() for y, uv in frames
    )


def crop(image, box, width, height):
    """Of a box x0, y0, x1, y1 in pixels, with black outside the image."""
    across, down = (box[2] - box[0]) / width, (box[3] - box[1]) / height
    x = box[0] + (np.arange(width) + 0.5) * across
    y = box[1] + (np.arange(height) + 0.5) * down
    places = np.meshgrid((x - 0.5).astype("f4"), (y - 0.5).astype("f4"))
    inside = np.outer((y >= 0) & (y <= image.shape[0]), (x >= 0) & (x <= image.shape[1]))
    sampled = cv2.remap(image, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return sampled * inside[..., None]


def letterbox(image, width, height):
    """The picture, and the zoom and the corner that lead from its pixels back to the image's."""
    zoom = max(image.shape[1] / width, image.shape[0] / height)
    corner = (np.array(image.shape[1::-1]) - np.array([width, height]) * zoom) / 2
    return crop(image, [*corner, *(image.shape[1::-1] - corner)], width, height), zoom, corner


def overlap(a, b, over="union"):
    sides = np.clip(np.minimum(a[2:], b[..., 2:]) - np.maximum(a[:2], b[..., :2]), 0, None)
    areas = np.prod(a[2:] - a[:2]), np.prod(b[..., 2:] - b[..., :2], -1)
    common = np.prod(sides, -1)
    return common / (sum(areas) - common if over == "union" else np.minimum(*areas))


def groups(boxes, scores, least, threshold, over="union"):
    """For each winner, itself and then the boxes that it suppresses."""
    left = np.array([i for i in np.argsort(-scores, kind="stable") if scores[i] > least], int)
    while len(left):
        beaten = overlap(boxes[left[0]], boxes[left], over) > threshold
        beaten[0] = True
        yield left[beaten]
        left = left[~beaten]


def winners(capacity, *arguments):
    return np.array([group[0] for group in groups(*arguments)][:capacity], int)


def cells(height, width):
    return np.mgrid[:height, :width][::-1].reshape(2, -1).T.astype("f4")


def squares(boxes, scale=1):
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) * scale / 2
    return np.hstack([centres - reach, centres + reach])


@functools.cache
def network(shared, name):
    if name.endswith(".onnx"):
        return OnnxRuntime(shared / "onnx" / name, 1).run
    litert = LiteRt((shared / "tflite" / name).read_bytes())
    return lambda x: litert.run([x])


def ultraface(shared, rgb):
    x = (cv2.resize(rgb, (320, 240)) - 127) / 128
    scores, boxes = network(shared, "ultraface_rfb_320.onnx")(x.transpose(2, 0, 1)[None])
    boxes = boxes[0] * (rgb.shape[1::-1] * 2)
    return boxes[winners(32, boxes, scores[0, :, 1], 0.7, 0.3)], None


def yunet(shared, rgb):
    small, zoom, corner = letterbox(rgb[..., ::-1], 640, 384)
    heads = network(shared, "yunet_n_dynamic.onnx")(small.transpose(2, 0, 1)[None])
    classes, objects, codes, marks = (np.hstack(heads[i : i + 3])[0] for i in range(0, 12, 3))
    grids = [(cells(384 // stride, 640 // stride), stride) for stride in (8, 16, 32)]
    origins = np.vstack([grid for grid, _ in grids])
    steps = np.vstack([np.full((len(grid), 1), stride * zoom) for grid, stride in grids])
    centres, reach = (codes[:, :2] + origins) * steps + corner, np.exp(codes[:, 2:]) * steps / 2
    boxes = np.hstack([centres - reach, centres + reach])
    points = (marks.reshape(-1, 5, 2) + origins[:, None]) * steps[:, None] + corner
    kept = winners(64, boxes, (classes * objects)[:, 0], 0.5, 0.45)
    return boxes[kept], points[kept]


def face_landmarks(shared, rgb):
    small, zoom, corner = letterbox(rgb, 128, 128)
    codes, logits = network(shared, "blazeface_short_range.tflite")(small[None] / 127.5 - 1)
    anchors = np.vstack(
        [np.repeat((cells(n, n) + 0.5) * 128 / n, each, 0) for n, each in ((16, 2), (8, 6))]
    )
    places = (codes[0].reshape(-1, 8, 2) + anchors[:, None]) * zoom + corner
    reach = codes[0, :, 2:4] * zoom / 2
    # The box, then the eyes.
    all_faces = np.hstack([places[:, 0] - reach, places[:, 0] + reach, places[:, 2], places[:, 3]])
    scores = 1 / (1 + np.exp(-np.clip(logits[0, :, 0], -80, 80)))
    found = list(groups(all_faces[:, :4], scores, 0.5, 0.3))[:4]
    faces = np.reshape([np.average(all_faces[g], 0, scores[g]) for g in found], (-1, 8))

    meshes = []
    for face, square in zip(faces, squares(faces[:, :4], 1.5), strict=True):
        angle = np.degrees(np.arctan2(*(face[6:] - face[4:6])[::-1]))
        centre, scale = (square[:2] + square[2:]) / 2 - 0.5, 192 / (square[2] - square[0])
        forward = cv2.getRotationMatrix2D(tuple(centre), angle, scale)
        forward[:, 2] += 95.5 - centre
        upright = cv2.warpAffine(rgb, forward, (192, 192), borderMode=cv2.BORDER_REPLICATE)
        mesh = network(shared, "face_landmark.tflite")(upright[None] / 255)[0].reshape(-1, 3)
        flat = cv2.transform(mesh[None, :, :2] - 0.5, cv2.invertAffineTransform(forward))[0] + 0.5
        meshes.append(np.hstack([flat, mesh[:, 2:] / scale]))
    return faces[:, :4], np.reshape(meshes, (-1, 468, 3))


def hand_landmarks(folder, rgb):
    """Each hand's landmarks, presence and handedness. `folder` holds MediaPipe's modules."""

    def run(name, picture):
        return LiteRt((folder / name / f"{name}_full.tflite").read_bytes()).run(
            [picture[None] / 255]
        )

    small, zoom, corner = letterbox(rgb, 192, 192)
    codes, logits = run("palm_detection", small)
    anchors = np.vstack(
        [np.repeat((cells(n, n) + 0.5) * 192 / n, each, 0) for n, each in ((24, 2), (12, 6))]
    )
    places = (codes[0].reshape(-1, 9, 2) + anchors[:, None]) * zoom + corner
    reach = codes[0, :, 2:4] * zoom / 2
    # The box, the wrist, and the base of the middle finger.
    palms = np.hstack([places[:, 0] - reach, places[:, 0] + reach, places[:, 2], places[:, 4]])
    scores = 1 / (1 + np.exp(-np.clip(logits[0, :, 0], -80, 80)))
    hands = []
    for group in list(groups(palms[:, :4], scores, 0.5, 0.3))[:2]:
        palm = np.average(palms[group], 0, scores[group])
        side, up = (palm[2:4] - palm[:2]).max(), palm[6:] - palm[4:6]
        centre = (palm[:2] + palm[2:4] + side * up / np.linalg.norm(up)) / 2 - 0.5
        scale = 224 / (2.6 * side)
        forward = cv2.getRotationMatrix2D(
            tuple(centre), np.degrees(np.arctan2(*up[::-1])) + 90, scale
        )
        forward[:, 2] += 111.5 - centre
        upright = cv2.warpAffine(rgb, forward, (224, 224), borderMode=cv2.BORDER_REPLICATE)
        joints, presence, handedness, _ = run("hand_landmark", upright)
        joints = joints.reshape(21, 3)
        flat = cv2.transform(joints[None, :, :2] - 0.5, cv2.invertAffineTransform(forward))[0] + 0.5
        hands.append(
            (np.hstack([flat, joints[:, 2:] / 0.4 / scale]), presence.item(), handedness.item())
        )
    return sorted((hand for hand in hands if hand[1] > 0.5), key=lambda hand: -hand[1])


def mtcnn(shared, rgb):
    def run(name, pictures):
        turned = ((np.array(pictures, "f4") - 127.5) / 128).transpose(0, 2, 1, 3)
        return network(shared, f"mtcnn_{name}.onnx")(turned)

    def refine(name, proposals, side):
        boxes = squares(proposals)
        codes, *rest, classes = run(name, [crop(rgb, box, side, side) for box in boxes])
        sides = boxes[:, 2:3] - boxes[:, :1]
        marks = [m.reshape(-1, 2, 5).transpose(0, 2, 1) * sides[:, None] for m in rest]
        return boxes + codes * sides, classes[:, 1], [m + boxes[:, None, :2] for m in marks]

    levels = [letterbox(rgb, side, side)[0] for side in (256, 181)]
    for _ in range(6):
        levels.append(cv2.pyrDown(levels[-2]))
    _, whole, corner = letterbox(rgb, 1, 1)
    proposals = []
    for level in levels:
        codes, classes = (y[0].transpose(1, 0, 2) for y in run("pnet", [level]))
        starts = 2 * cells(*codes.shape[:2])
        boxes = np.hstack([starts, starts + 12]) + codes.reshape(-1, 4) * 12
        boxes, scores = boxes * whole / len(level) + np.tile(corner, 2), classes[..., 1].ravel()
        proposals.append(np.c_[boxes, scores][winners(32, boxes, scores, 0.6, 0.5)])
    boxes, scores = np.vstack(proposals)[:, :4], np.vstack(proposals)[:, 4]
    boxes, scores, _ = refine("rnet", boxes[winners(64, boxes, scores, 0, 0.7)], 24)
    boxes, scores, (points,) = refine("onet", boxes[winners(16, boxes, scores, 0.7, 0.7)], 48)
    kept = winners(8, boxes, scores, 0.7, 0.7, "min")
    return boxes[kept], points[kept]
