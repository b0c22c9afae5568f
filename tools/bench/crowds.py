"""Large pictures with small people in known places."""

from pathlib import Path

import numpy as np
from PIL import Image

from cases import Array

SIZE_4K = (3840, 2160)


def paste_people(
    photos: Path,
    seed: int,
    sides: tuple[int, int],
    background: str,
    count: int = 20,
    centres: Array | None = None,
) -> tuple[Array, Array]:
    """u8 [H, W, 3], and the squares in which the astronaut's photo lies. None touches another.

    `background` is "grey", "noise" or a photo's name. The people stand at random ones of `centres`,
    or anywhere.
    """
    random = np.random.default_rng(seed)
    if background == "grey":
        frame = Image.new("RGB", SIZE_4K, (110, 110, 110))
    elif background == "noise":
        frame = Image.fromarray(random.integers(60, 200, (270, 480, 3), np.uint8)).resize(SIZE_4K)
    else:
        frame = Image.open(photos / f"{background}.png").convert("RGB").resize(SIZE_4K)
    person = Image.open(photos / "astronaut.png").convert("RGB")
    squares = np.zeros((0, 4), int)
    while len(squares) < count:
        side = int(random.integers(sides[0], sides[1] + 1))
        centre = random.integers(0, SIZE_4K) if centres is None else random.choice(centres)
        low = centre - side // 2
        touches = ((low < squares[:, 2:] + 8) & (low + side + 8 > squares[:, :2])).all(1).any()
        if not touches and (low >= 0).all() and (low + side <= SIZE_4K).all():
            frame.paste(person.resize((side, side)), (int(low[0]), int(low[1])))
            squares = np.vstack([squares, [*low, *(low + side)]])
    return np.array(frame), squares


def count_found(boxes: Array, squares: Array) -> tuple[int, int, int]:
    """The people that have a box of half their square's area or more, the further boxes on people,
    and the boxes elsewhere."""
    low = np.maximum(boxes[:, None, :2], squares[:, :2])
    common = (np.minimum(boxes[:, None, 2:], squares[:, 2:]) - low).clip(0).prod(2)
    is_on = common > (boxes[:, 2:] - boxes[:, :2]).prod(1)[:, None] / 2
    is_whole = is_on & (common >= (squares[:, 2:] - squares[:, :2]).prod(1) / 2)
    twice = (is_on.sum(0) - 1).clip(0).sum()
    return int(is_whole.any(0).sum()), int(twice), int((~is_on.any(1)).sum())
