"""Made-up scenes of things that move, as a fallible detector would report them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cases import Array

RATE = 30


@dataclass
class Sighted:
    """One frame's detections."""

    time: float
    boxes: Array
    scores: Array
    classes: Array
    truth: Array
    """The thing that each box shows, from 1; 0 for a false box."""


@dataclass
class Crowd:
    """Lengths are in pixels. A thing that leaves the picture is replaced by one that enters."""

    count: int
    shape: tuple[float, float] = (60, 160)
    """Of a thing in the middle of the picture. Those below it are nearer, and larger."""
    speed: float = 120
    """In a second."""
    wander: float = 0.3
    """By what share of that a thing's velocity changes in a second."""
    picture: tuple[int, int] = (1920, 1080)
    noise: float = 0.04
    """Of each edge, as a share of the box."""
    misses: float = 0.05
    flicker: float = 0
    """The share of boxes that get another class."""
    seconds: float = 20

    def frames(self, seed: int = 0) -> Iterator[Sighted]:
        random = np.random.default_rng(seed)
        picture = np.array(self.picture)
        names = np.arange(self.count) + 1
        places = random.uniform(0, picture, (self.count, 2))
        velocities = self._velocities(random, self.count)
        builds = random.uniform(0.85, 1.15, (self.count, 2)) * self.shape
        for number in range(round(self.seconds * RATE)):
            change = random.normal(0, self.wander * self.speed / RATE**0.5, places.shape)
            velocities += change * [1, 0.5]
            speeds = np.linalg.norm(velocities, axis=1, keepdims=True)
            velocities *= np.minimum(1, 1.6 * self.speed / speeds)
            nearness = 0.6 + 0.8 * places[:, 1:] / picture[1]
            places += velocities * nearness / RATE
            halves = builds * nearness / 2
            for gone in np.flatnonzero((abs(places - picture / 2) > picture / 2 + halves).any(1)):
                names[gone] = names.max() + 1
                velocities[gone] = self._velocities(random, 1)[0]
                places[gone] = picture[0] * (velocities[gone, 0] < 0), random.uniform(0, picture[1])
                halves[gone] = 0
            whole = np.hstack([places - halves, places + halves])
            yield self._detect(random, number / RATE, whole, names)

    def _velocities(self, random: np.random.Generator, count: int) -> Array:
        angles = random.normal(0, self.wander, count) + np.pi * random.integers(0, 2, count)
        speeds = self.speed * random.uniform(0.6, 1.4, (count, 1))
        return np.asarray(np.stack([np.cos(angles), np.sin(angles)], 1) * speeds)

    def _detect(
        self, random: np.random.Generator, time: float, whole: Array, names: Array
    ) -> Sighted:
        """A score falls with the share that the picture's edge or a nearer thing hides."""
        boxes = np.clip(whole, 0, np.tile(self.picture, 2))
        sides = boxes[:, 2:] - boxes[:, :2]
        shared = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
            boxes[:, None, :2], boxes[:, :2]
        )
        hidden = (shared.clip(0).prod(2) * (whole[:, 3] > whole[:, None, 3])).max(1)
        shown = (sides.prod(1) - hidden) / (whole[:, 2:] - whole[:, :2]).prod(1).clip(1)
        scores = np.clip(1.2 * shown - 0.35 + random.normal(0, 0.08, len(shown)), 0, 1)
        seen = (scores > 0.1) & (shown > 0.2) & (random.random(len(shown)) > self.misses)
        boxes += random.normal(0, self.noise, boxes.shape) * np.tile(sides, 2)

        false = random.poisson(0.3 + self.count / 30)
        corners = random.uniform(0, self.picture, (false, 2))
        ends = corners + random.uniform(0.5, 1.5, (false, 2)) * self.shape
        boxes = np.vstack([boxes[seen], np.hstack([corners, ends])])
        scores = np.append(scores[seen], np.minimum(0.1 + random.exponential(0.12, false), 1))
        truth = np.append(names[seen], np.zeros(false, int))
        classes = (random.random(len(scores)) < self.flicker).astype(int)
        order = np.argsort(-scores)
        return Sighted(time, boxes[order], scores[order], classes[order], truth[order])
