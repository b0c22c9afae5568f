"""A camera on loopback, which sends H.264 over its client's own connection."""

import base64
import contextlib
import itertools
import re
import socket
import ssl
import struct
import threading
import time
from collections.abc import Iterator

SLICES, PARAMETER_SETS, FRAGMENT = (1, 5), (7, 8), 28
MOST_BYTES = 60_000
TICKS_IN_SECOND = 90_000
SAMPLES_IN_SECOND = 8000


def payloads_of(unit: bytes) -> list[bytes]:
    """As RFC 6184 parts a large unit."""
    if len(unit) <= MOST_BYTES:
        return [unit]
    starts = range(1, len(unit), MOST_BYTES)
    return [
        bytes([unit[0] & 224 | FRAGMENT, unit[0] & 31 | 128 * (at == 1) | 64 * (at == starts[-1])])
        + unit[at : at + MOST_BYTES]
        for at in starts
    ]


class RtspServer:
    """`stream` is in Annex B's form, with one slice to a frame and no B-frames.

    Without a `rate`, one client gets it all at once. With one, each client gets it again and again
    at so many frames a second, until `close`."""

    def __init__(
        self,
        stream: bytes,
        rate: float | None = None,
        *,
        tls: ssl.SSLContext | None = None,
        has_sound: bool = False,
    ) -> None:
        self.units = [unit for unit in re.split(b"\0?\0\0\1", stream) if unit]
        self.rate, self.tls, self.has_sound = rate, tls, has_sound
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests: list[str] = []
        self.due: list[float] = []
        """When each frame was taken, by time.monotonic(). A slow client gets it later."""
        self.is_away = False
        """While it is set, every connection is dropped."""
        self.is_frozen = False
        """While it is set, no frame is sent."""
        self.status = "200 OK"
        threading.Thread(target=self.serve, daemon=True).start()

    def close(self) -> None:
        self.is_away = True
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)

    def serve(self) -> None:
        with self.listener, contextlib.suppress(OSError):
            while self.rate:
                client = self.listener.accept()[0]
                threading.Thread(target=self.attend, args=[client], daemon=True).start()
            self.attend(self.listener.accept()[0])

    def attend(self, plain: socket.socket) -> None:
        with plain, contextlib.suppress(OSError):
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client = self.tls.wrap_socket(plain, server_side=True) if self.tls else plain
            with client, client.makefile("rb") as lines:
                request, channels = "", 0
                while not request.startswith("PLAY"):
                    request = b"".join(iter(lambda: lines.readline().lstrip(), b"")).decode()
                    if self.is_away or not request:
                        return
                    self.requests.append(request)
                    channels += 2 * request.startswith("SETUP")
                    client.sendall(self.answer(request))
                for packet in self.packets(with_sound=channels > 2):
                    client.sendall(packet)
                if not self.rate:
                    client.shutdown(socket.SHUT_WR)
                    lines.read()

    def describe(self) -> str:
        sets = [base64.b64encode(u).decode() for u in self.units if u[0] & 31 in PARAMETER_SETS]
        return (
            "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
            f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={','.join(sets[:2])}\r\n"
        ) + "m=audio 0 RTP/AVP 0\r\na=control:sound\r\n" * self.has_sound

    def answer(self, request: str) -> bytes:
        body = self.describe() if request.startswith("DESCRIBE") else ""
        echoed = "".join(re.findall(r"(?:CSeq|Transport): .*\n", request))
        return (
            f"RTSP/1.0 {self.status}\r\n{echoed}Session: 1\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    def packets(self, with_sound: bool) -> Iterator[bytes]:
        counts = [itertools.count(), itertools.count()]

        def packet(track: int, kind: int, stamp: int, payload: bytes) -> bytes:
            head = struct.pack(">BBHII", 128, kind, next(counts[track]) % 65536, stamp, track + 1)
            return struct.pack(">cBH", b"$", 2 * track, len(head + payload)) + head + payload

        rate, start, frame = self.rate or 25, time.monotonic(), 0
        for unit in itertools.cycle(self.units) if self.rate else self.units:
            is_slice = unit[0] & 31 in SLICES
            if is_slice and self.rate:
                self.due.append(start + frame / rate)
                time.sleep(max(self.due[-1] - time.monotonic(), 0))
            while self.is_frozen and not self.is_away:
                time.sleep(0.05)
            if self.is_away:
                return
            payloads = payloads_of(unit)
            for count, payload in enumerate(payloads, 1):
                marker = 128 * (is_slice and count == len(payloads))
                yield packet(0, 96 + marker, round(frame * TICKS_IN_SECOND / rate), payload)
            if is_slice and with_sound:
                samples = round(SAMPLES_IN_SECOND / rate)
                yield packet(1, 0, frame * samples, b"\x90" * samples)
            frame += is_slice
