"""Folders of JPEG files with the sizes and the detail of real photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

# Each kind's share, and the least and the most that its longer side has.
MIXES = {
    "web": [(1.0, 320, 800)],
    "mixed": [(0.6, 320, 800), (0.3, 1024, 2048), (0.1, 3000, 4032)],
}


def scene(photo: Path, side: int, random: np.random.Generator) -> Image.Image:
    """An enlarged photo has no detail, and would decode too quickly, so grain is added."""
    levels = np.asarray(Image.open(photo).convert("RGB").resize((side, side)), np.int16)
    grain = np.tile(random.normal(0, 4, (256, 256, 1)).astype(np.int16), (16, 16, 1))
    return Image.fromarray((levels + grain[:side, :side]).clip(0, 255).astype(np.uint8))


def write_photos(folder: Path, photos: Sequence[Path], mix: str, count: int) -> None:
    """They lie in ten sub-folders, and hardly two have one size."""
    random = np.random.default_rng(0)
    kinds = [kind for kind in MIXES[mix] for _ in range(round(kind[0] * count))]
    scenes = {kind: [scene(photo, kind[2], random) for photo in photos] for kind in MIXES[mix]}
    for number, position in enumerate(random.permutation(len(kinds))):
        _, least, most = kind = kinds[position]
        longer = int(random.integers(least, most + 1))
        sides = [longer, int(longer * random.choice([9 / 16, 2 / 3, 3 / 4, 3 / 4, 1]))]
        width, height = sides if random.random() < 0.7 else sides[::-1]
        left, top = (int(random.integers(most - side + 1)) for side in (width, height))
        path = folder / str(number % 10) / f"{number // 10}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = scenes[kind][number % len(photos)]
        picture.crop((left, top, left + width, top + height)).save(path, quality=90)
