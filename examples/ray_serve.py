"""Serves a detector with Ray Serve. Requests that arrive together share one run.

python examples/ray_serve.py yolo11n.onnx [--port 8000] [--replicas N] [--gpus 1]
curl --data-binary @street.jpg http://127.0.0.1:8000/
"""

import argparse
import asyncio
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

import ocellus

BATCH = 8
# The frames of a batch must have one size, so each picture is fitted into the corner of a square.
SIDE = 640


def read_picture(contents: bytes) -> tuple[NDArray[np.uint8], float]:
    """The square, and the picture's pixels for each of its own."""
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert("RGB")
    square = ImageOps.pad(picture, (SIDE, SIDE), color=(114, 114, 114), centering=(0, 0))
    return np.asarray(square), max(picture.size) / SIDE


class Detector:
    def __init__(self, model: ocellus.Model) -> None:
        self.session = ocellus.Session(model)

    # With two batches under way, one is uploaded while the device computes the other.
    @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=0.005, max_concurrent_batches=2)  # type: ignore[untyped-decorator]
    async def detect(self, frames: Any) -> Any:
        """Ray gathers the frames into a list, and gives each caller its part of the result."""
        found = await self.session.run_async({self.session.model.inputs[0].name: np.stack(frames)})
        return [
            ({name: rows[found["frames"] == number] for name, rows in found.items()}, len(frames))
            for number in range(len(frames))
        ]

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            frame, scale = await asyncio.to_thread(read_picture, await request.body())
        except (OSError, ValueError, Image.DecompressionBombError):
            return JSONResponse({"error": "the body is no picture that can be read"}, 400)
        found, batch = await self.detect(frame)
        found["boxes"] = found["boxes"] * scale
        lists = {name: found[name].tolist() for name in ("boxes", "scores", "classes")}
        return JSONResponse({**lists, "batch": batch})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--gpus", type=float, default=0, help="for each replica")
    arguments = parser.parse_args()

    model = ocellus.Model.load(arguments.model).with_detection(batch=True)
    deployment = serve.deployment(
        Detector,
        num_replicas=arguments.replicas,
        max_ongoing_requests=2 * BATCH,
        ray_actor_options={"num_gpus": arguments.gpus},
    )
    serve.start(http_options={"host": "127.0.0.1", "port": arguments.port})
    serve.run(deployment.bind(model), blocking=True)


if __name__ == "__main__":
    main()
