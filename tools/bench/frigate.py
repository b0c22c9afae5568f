"""YOLOX-nano behind Frigate's protocol, from empty caches, beside ONNX Runtime behind the same.

As a program, with a model and an endpoint, this file is that peer.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import zmq
from PIL import Image

from caches import Caches
from frigate_client import Array, Client, DetectorProcess, YoloxDecoder
from table import print_cells, print_head
from timing import CORES

if TYPE_CHECKING:
    from settings import Settings

SIDE = 416
FIRST_REQUESTS = 5
REQUESTS = 5000
REQUESTS_IN_TURN = 30


def peer_of(model: Path) -> Callable[[Array], Array]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    decode = YoloxDecoder(SIDE)
    return lambda tensor: decode(session.run(None, {"images": tensor})[0])


def serve_peer(model: Path, endpoint: str) -> None:
    detect = peer_of(model)
    listener = zmq.Context().socket(zmq.REP)
    listener.bind(endpoint)
    print("listening on", endpoint, file=sys.stderr, flush=True)
    while True:
        header, *body = listener.recv_multipart(copy=False)
        if not body:
            listener.send_json({"model_available": True, "model_loaded": True})
            continue
        tensor = np.frombuffer(body[0].buffer, "f4").reshape(json.loads(header.bytes)["shape"])
        listener.send(detect(tensor).tobytes())


def as_floats(frame: Array) -> Array:
    """What Frigate does for `input_tensor: nchw` and `input_dtype: float_denorm`."""
    return frame.transpose(0, 3, 1, 2).astype(np.float32)


class Camera:
    """It sends the photos in turn, each as soon as the last is answered, and checks the boxes."""

    def __init__(self, photos: Sequence[Path], model: Path) -> None:
        pictures = (Image.open(photo).convert("RGB").resize((SIDE, SIDE)) for photo in photos)
        self.frames = [np.array(picture)[None, :, :, ::-1].copy() for picture in pictures]
        detect = peer_of(model)
        self.expected = [detect(as_floats(frame)) for frame in self.frames]
        assert all(rows[0, 1] > 0 for rows in self.expected)

    def send(self, client: Client, count: int) -> Array:
        """The milliseconds of each request, or NaN for a miss."""
        times = np.full(count, np.nan)
        for number in range(count):
            which = number % len(self.frames)
            start = time.perf_counter()
            rows = client.detect(as_floats(self.frames[which]))
            if rows is not None:
                times[number] = (time.perf_counter() - start) * 1e3
                if not np.abs(rows - self.expected[which]).max() < 1e-3:
                    sys.exit(f"the boxes are {rows}, and not {self.expected[which]}")
        return times


def print_misses(title: str, times: Array) -> None:
    answered = times[~np.isnan(times)]
    spread = np.percentile(answered, [50, 99, 100]) if len(answered) else ["-"] * 3
    print_cells(title, len(times), len(times) - len(answered), *spread)


def run(settings: "Settings") -> None:
    model = settings.shared / "onnx/yolox_nano.onnx"
    camera = Camera(settings.photos(), model)
    caches = Caches()
    environment = caches.environment() | {"PYTHONPATH": str(settings.programs.parent / "python")}
    command = ["-m", "ocellus", "frigate", "--state-dir", str(caches.root / "state")]
    with contextlib.ExitStack() as stack:

        def start(*arguments: str) -> DetectorProcess:
            process = DetectorProcess(*arguments, environment=environment)
            stack.callback(process.stop)
            return process

        def connect(process: DetectorProcess) -> Client:
            return stack.enter_context(contextlib.closing(Client(process.endpoint, model, "yolox")))

        detector = start(*command, "--device", settings.device)
        client = connect(detector)
        print_head(
            "limit of 200 ms", "requests", "missed", "median ms", "99th percentile", "longest"
        )
        print_misses("The first, from empty caches", camera.send(client, FIRST_REQUESTS))
        count = REQUESTS if settings.takes("long") else REQUESTS // 10
        print_misses("Those after them", camera.send(client, count))
        log = "".join(detector.log)
        detector.stop(is_killed=True)
        detector = start(*command, "--device", settings.device)
        print_misses("After the detector's restart", camera.send(client, REQUESTS_IN_TURN))
        client.close()
        client = connect(detector)
        print_misses("After the client's restart", camera.send(client, REQUESTS_IN_TURN))
        print(f"\n{log}{''.join(detector.log)}", end="")

        peer = connect(start(__file__, str(model), f"ipc://{caches.root}/peer"))
        times: dict[str, list[float]] = {"Ocellus": [], "ONNX Runtime": []}
        for _ in range(settings.rounds):
            for column, each in zip(times, (client, peer), strict=True):
                time.sleep(0.05)
                times[column].append(float(np.nanmedian(camera.send(each, REQUESTS_IN_TURN))))
        own, other = (float(np.median(each)) for each in times.values())
        print_head("a request, in ms", *times, "ratio")
        print_cells("f32 [1, 3, 416, 416]", own, other, f"{own / other:.2f}")


if __name__ == "__main__":
    serve_peer(Path(sys.argv[1]), sys.argv[2])
