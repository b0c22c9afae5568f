"""run-model with YOLOv8n on an RTSP camera that is faster than the model, and is then lost."""

import contextlib
import json
import statistics
import subprocess
import threading
import time

from rtsp_server import RtspServer
from settings import Settings
from table import print_cells, print_head

RATE = 60
SECONDS = 60
LAST_SECONDS = 10
OUTAGE_SECONDS = 20


def panning_clip(settings: Settings) -> bytes:
    """Two seconds of 720p, with a key frame each second."""
    command = ["ffmpeg", "-v", "error", "-i", str(settings.photos()[0]), "-frames", str(2 * RATE)]
    command += ["-vf", "scale=1600:900,loop=-1:1,crop=1280:720:2*n:n,format=yuv420p"]
    command += ["-r", str(RATE), "-g", str(RATE), "-bf", "0", "-preset", "veryfast"]
    return subprocess.check_output([*command, "-f", "h264", "-"])


def run(settings: Settings) -> None:
    camera = RtspServer(panning_clip(settings), RATE)
    model = settings.exported / "networks/yolov8n_x1.onnx"
    command = [f"{settings.programs}/run-model", str(model), "--detect", "yolo"]
    command += ["--device", settings.device, "-i", f"rtsp://{camera.address}/live"]
    with contextlib.closing(camera), subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            frames = (json.loads(line)["frame"] for line in process.stdout or ())
            lags: dict[int, float] = {}
            for frame in frames:
                if frame >= SECONDS * RATE:
                    break
                if frame >= (SECONDS - LAST_SECONDS) * RATE:
                    lags[frame] = time.monotonic() - camera.due[frame]
            camera.is_away = True
            back = time.monotonic() + OUTAGE_SECONDS
            threading.Timer(OUTAGE_SECONDS, setattr, [camera, "is_away", False]).start()
            wait = next(time.monotonic() - back for _ in frames if time.monotonic() > back)
        finally:
            process.kill()
    print_head(f"720p H.264 at {RATE} frames a second", "figure")
    print_cells("Results a second", len(lags) / LAST_SECONDS)
    print_cells("Seconds from a frame to its line: median", statistics.median(lags.values()))
    print_cells("The same: longest", max(lags.values()))
    print_cells(f"Seconds to the first line after an outage of {OUTAGE_SECONDS} s", wait)
