"""Small videos and pictures, made by the program ffmpeg."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np


def ffmpeg(*words, frames=None, rate=30):
    """`frames` are RGB, [count, height, width, 3]. Gives the last word, which names the file."""
    command = ["ffmpeg", "-v", "error", "-y"]
    if frames is not None:
        frames = np.asarray(frames, np.uint8)
        command += ["-f", "rawvideo", "-pix_fmt", "rgb24", "-r", str(rate)]
        command += ["-s", f"{frames.shape[2]}x{frames.shape[1]}", "-i", "-"]
    data = None if frames is None else frames.tobytes()
    subprocess.run([*command, *map(str, words)], input=data, check=True)
    return words[-1]


def flat(colours, size=(64, 48)):
    """A frame of each colour or level."""
    return np.stack([np.broadcast_to(colour, (size[1], size[0], 3)) for colour in colours])


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def pictures_of(lines):
    """What a model that copies its input has given."""
    return np.array([line["outputs"][0]["values"][0] for line in lines])


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind.encode()) + body


def tiled_heic(name, tiles, columns, size, quarter_turns):
    """As a phone stores a photo: a grid of HEVC pictures, cropped to `size`, and then turned."""

    def body_of(kind, data):
        at = data.index(kind.encode())
        return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at], "big")]

    flags = ("-c:v", "libx265", "-x265-params", "log-level=none:qp=1", "-pix_fmt", "yuv420p")
    coded = [Path(ffmpeg(*flags, "tile.mp4", frames=[tile])).read_bytes() for tile in tiles]
    grid = struct.pack(">4B2H", 0, 0, len(tiles) // columns - 1, columns - 1, *size)
    items = [grid, *(body_of("mdat", each) for each in coded)]
    ids = range(1, len(items) + 1)
    properties = [
        box("hvcC", body_of("hvcC", coded[0])),
        box("ispe", struct.pack(">3I", 0, *tiles[0].shape[1::-1])),
        box("ispe", struct.pack(">3I", 0, *size)),
        box("irot", bytes([quarter_turns])),
    ]
    links = [struct.pack(">H3B", i, 2, *((3, 4) if i == 1 else (1, 2))) for i in ids]
    kinds = [struct.pack(">I2H4sx", 2 << 24, i, 0, b"grid" if i == 1 else b"hvc1") for i in ids]

    def head(start):
        places = np.cumsum([start, *map(len, items)])
        extents = [struct.pack(">3H2I", i, 0, 1, places[i - 1], len(items[i - 1])) for i in ids]
        return box("ftyp", b"heic\0\0\0\0mif1heic") + box(
            "meta",
            bytes(4),
            box("hdlr", bytes(8), b"pict", bytes(13)),
            box("pitm", struct.pack(">IH", 0, 1)),
            box("iinf", struct.pack(">IH", 0, len(ids)), *(box("infe", kind) for kind in kinds)),
            box("iloc", struct.pack(">I2BH", 0, 0x44, 0, len(ids)), *extents),
            box(
                "iref", bytes(4), box("dimg", np.array([1, len(tiles), *ids[1:]], ">u2").tobytes())
            ),
            box(
                "iprp",
                box("ipco", *properties),
                box("ipma", struct.pack(">2I", 0, len(ids)), *links),
            ),
        )

    Path(name).write_bytes(head(len(head(0)) + 8) + box("mdat", *items))
    return name
