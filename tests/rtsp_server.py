"""A camera on loopback: it answers one RTSP client, and sends H.264 over the same connection."""

import base64
import re
import socket
import struct
import threading

SLICES, PARAMETER_SETS = (1, 5), (7, 8)


class RtspServer:
    """`stream` is in Annex B's form, with one small slice to a frame."""

    def __init__(self, stream):
        self.units = [unit for unit in re.split(b"\0?\0\0\1", stream) if unit]
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests = []
        threading.Thread(target=self.serve, daemon=True).start()

    def describe(self):
        sets = [base64.b64encode(u).decode() for u in self.units if u[0] & 31 in PARAMETER_SETS]
        return (
            "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
            f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={','.join(sets[:2])}\r\n"
        )

    def serve(self):
        with self.listener, self.listener.accept()[0] as client, client.makefile("rb") as lines:
            while not self.requests or not self.requests[-1].startswith("PLAY"):
                request = b"".join(iter(lambda: lines.readline().lstrip(b"\r\n"), b"")).decode()
                self.requests.append(request)
                body = self.describe() if request.startswith("DESCRIBE") else ""
                number = re.search(r"CSeq: (\d+)", request)[1]
                client.sendall(
                    f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\n"
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
            time = 0
            for number, unit in enumerate(self.units):
                ends_frame = unit[0] & 31 in SLICES
                packet = struct.pack(">BBHII", 128, 96 + 128 * ends_frame, number, time, 1) + unit
                client.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
                time += 3600 * ends_frame
            client.shutdown(socket.SHUT_WR)
            lines.read()
