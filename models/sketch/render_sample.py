"""Ray-traces sample.jpg, the demo's picture: balls on a tiled floor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Vectors = NDArray[np.float64]

EYE = np.array([0.0, 1.7, -5.0])
LIGHT = np.array([-0.5, 0.75, -0.43])
# The x and z of each ball, its radius, and its colour.
BALLS = (
    (-1.5, 0.9, 0.8, (0.85, 0.2, 0.15)),
    (0.3, 1.6, 1.1, (0.15, 0.4, 0.85)),
    (1.5, -0.2, 0.55, (0.95, 0.75, 0.15)),
    (-0.4, -0.9, 0.35, (0.2, 0.7, 0.35)),
)


def nearest_ball(origins: Vectors, rays: Vectors) -> tuple[Vectors, NDArray[np.intp]]:
    distances = []
    for x, z, radius, _ in BALLS:
        offset = np.array([x, radius, z]) - origins
        along = (offset * rays).sum(-1)
        depth = radius**2 - (offset**2).sum(-1) + along**2
        distance = along - np.sqrt(np.abs(depth))
        distances.append(np.where((depth > 0) & (distance > 1e-3), distance, np.inf))
    return np.min(distances, axis=0), np.argmin(distances, axis=0)


def render(width: int, height: int) -> Vectors:
    x, y = np.meshgrid(np.linspace(-0.48, 0.48, width), np.linspace(0.18, -0.54, height))
    rays = np.stack([x, y, np.ones_like(x)], -1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    to_ball, ball = nearest_ball(EYE, rays)
    to_floor = -EYE[1] / np.minimum(rays[..., 1], -1e-6)
    distance = np.minimum(np.minimum(to_ball, to_floor), (4.9 - EYE[2]) / rays[..., 2])
    points = EYE + rays * distance[..., None]

    tile = (np.floor(points[..., 0] + 0.5) + np.floor(points[..., 2])) % 2
    on_ball, on_floor = (distance == to_ball)[..., None], (distance == to_floor)[..., None]
    floor = np.where(tile[..., None] == 0, (0.85, 0.8, 0.7), (0.45, 0.33, 0.25))
    colours = np.array([colour for *_, colour in BALLS])[ball]
    colours = np.where(on_ball, colours, np.where(on_floor, floor, (0.8, 0.9, 0.95)))
    outward = points - np.array([(x, r, z) for x, z, r, _ in BALLS])[ball]
    outward /= np.linalg.norm(outward, axis=-1, keepdims=True)
    normals = np.where(on_ball, outward, np.where(on_floor, (0, 1, 0), (0, 0, -1)))
    lit = np.isinf(nearest_ball(points, LIGHT)[0])[..., None]
    facing = np.maximum(normals @ LIGHT, 0)[..., None]
    return np.asarray(colours * (0.5 + 0.6 * facing * lit) + 0.5 * on_ball * facing**80)


if __name__ == "__main__":
    pixels = render(1920, 1440).reshape(480, 3, 640, 3, 3).mean(axis=(1, 3)) * 255
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    picture.save(Path(__file__).with_name("sample.jpg"), quality=92, subsampling=0)
