"""Frigate's side of its `zmq` detector: a client that behaves as its plugin does, and its decoding.

The benchmark and the tests use it. It shares no code with the detector.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import zmq
from numpy.typing import NDArray

Array = NDArray[Any]
HANDSHAKE_MS = 30_000


class Client:
    def __init__(self, endpoint: str, model: Path, model_type: str, limit_ms: int = 200) -> None:
        self.endpoint, self.model, self.model_type = endpoint, model, model_type
        self.limit_ms = limit_ms
        self.error = ""
        """Of the last reply."""
        self._connect()
        self.is_ready = self.shake_hands()

    def _connect(self) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
        self.socket.setsockopt(zmq.LINGER, 0)
        self.socket.connect(self.endpoint)

    def close(self) -> None:
        self.socket.close()

    def ask(self, parts: Sequence[bytes], limit_ms: int = HANDSHAKE_MS) -> bytes | None:
        self.socket.send_multipart(parts)
        if not self.socket.poll(limit_ms):
            return None
        (reply,) = self.socket.recv_multipart()
        return reply

    def _says(self, request: str, *body: bytes) -> dict[str, Any]:
        header = json.dumps({request: True, "model_name": self.model.name}).encode()
        reply: dict[str, Any] = json.loads(self.ask([header, *body]) or "{}")
        self.error = reply.get("error", "")
        return reply

    def shake_hands(self) -> bool:
        if not (reply := self._says("model_request")) or reply.get("model_available"):
            return bool(reply.get("model_loaded"))
        reply = self._says("model_data", self.model.read_bytes())
        return bool(reply.get("model_saved") and reply.get("model_loaded"))

    def detect(self, tensor: Array) -> Array | None:
        """None for a frame that is lost. A late one costs a new socket and another handshake."""
        if not self.is_ready:
            return None
        header = {"shape": tensor.shape, "dtype": tensor.dtype.name, "model_type": self.model_type}
        reply = self.ask([json.dumps(header).encode(), tensor.tobytes()], self.limit_ms)
        if reply is None:
            self.close()
            self._connect()
            self.shake_hands()
            return None
        if len(reply) != 20 * 6 * 4:
            self.error = json.loads(reply)["error"]
            return None
        return np.frombuffer(reply, np.float32).reshape(20, 6)


class DetectorProcess:
    """`python ARGUMENTS`, once it has said where it listens."""

    def __init__(self, *arguments: str | Path, environment: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, *arguments],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | dict(environment),
        )
        self.log: list[str] = []
        lines = iter(self.process.stderr or ())
        for line in lines:
            self.log.append(line)
            if "listening on " in line and "another" not in line:
                self.endpoint = line.partition("listening on ")[2].strip()
                break
        else:
            self.process.wait()
            raise RuntimeError("".join(self.log))
        self._reader = threading.Thread(target=self.log.extend, args=[lines], daemon=True)
        self._reader.start()

    def stop(self, is_killed: bool = False) -> int:
        self.process.kill() if is_killed else self.process.terminate()
        status = self.process.wait(60)
        self._reader.join(60)
        return status


def to_rows(corners: Array, scores: Array, classes: Array, iou: float = 0.4) -> Array:
    """The reply for candidates whose `corners` are x0, y0, x1, y1, as fractions."""
    live = np.flatnonzero(scores > 0.4)
    sized = np.hstack([corners[live, :2], corners[live, 2:] - corners[live, :2]])
    kept = live[np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores[live].tolist(), 0.4, iou), int)][
        :20
    ]
    rows = np.zeros((20, 6), np.float32)
    boxes = corners[kept][:, [1, 0, 3, 2]].clip(0, 1)
    rows[: len(kept)] = np.column_stack([classes[kept], scores[kept], boxes])
    return rows


def to_corners(centres: Array, sizes: Array) -> Array:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


class YoloxDecoder:
    def __init__(self, side: int) -> None:
        grids = [
            np.mgrid[: side // step, : side // step][::-1].reshape(2, -1).T for step in (8, 16, 32)
        ]
        self._cells = np.vstack(grids)
        self._steps = np.repeat([8, 16, 32], list(map(len, grids)))[:, None] / side

    def __call__(self, output: Array) -> Array:
        # No score is above its objectness, so the rest need not be decoded.
        live = output[0, :, 4] > 0.4
        rows, steps = output[0, live], self._steps[live]
        corners = to_corners(
            (rows[:, :2] + self._cells[live]) * steps, np.exp(rows[:, 2:4]) * steps
        )
        return to_rows(corners, rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1))
