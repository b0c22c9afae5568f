"""A web server on loopback, with the files of the working folder and an MJPEG camera."""

import contextlib
import http.server
import io
import ssl
import subprocess
import threading
import time
from pathlib import Path

from PIL import Image

CAMERA_COLOUR = (200, 30, 90)


def certificate(name, host="IP:127.0.0.1"):
    """Writes NAME.pem, which is its own authority, and gives a server's settings with it."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.pem", f"{name}.key")
    return context


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(f"{self.path}\n{self.headers}")
        name = self.path[1:].partition("?")[0]
        with contextlib.suppress(OSError):
            if name == "camera" and "Authorization" not in self.headers:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
            elif name == "camera":
                self.send_frames()
            elif name.startswith("to/"):
                self.send_response(302)
                self.send_header("Location", name.removeprefix("to/"))
                self.end_headers()
            else:
                self.send_file(name)

    def send_file(self, name):
        """With the query "cut", the connection ends halfway. With "bare", no length is sent."""
        contents = (self.server.folder / name).read_bytes()
        self.send_response(200)
        if not self.path.endswith("?bare"):
            self.send_header("Content-Length", str(len(contents)))
        self.end_headers()
        self.wfile.write(contents[: len(contents) // (1 + self.path.endswith("?cut"))])

    def send_frames(self):
        picture = io.BytesIO()
        Image.new("RGB", (64, 48), CAMERA_COLOUR).save(picture, "jpeg", subsampling="4:2:2")
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {picture.tell()}\r\n\r\n"
        while not self.server.is_closed:
            self.wfile.write(head.encode() + picture.getvalue() + b"\r\n")
            time.sleep(0.1)


@contextlib.contextmanager
def serving(tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.folder, server.requests, server.is_closed = Path.cwd(), [], False
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.is_closed = True
            server.shutdown()
