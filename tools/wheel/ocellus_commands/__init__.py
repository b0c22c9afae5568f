"""Starts run-model and convert-model. It stands outside `ocellus`, which would load NumPy."""

import os
import signal
import sys


def _become(command: str) -> None:
    folder = os.path.dirname(__file__)
    words = [command, *sys.argv[1:]]
    if sys.platform == "win32":
        import subprocess

        # No process can become another there. Ctrl-C reaches both, and is the program's to answer.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        program = os.path.join(folder, "..", "ocellus", "ocellus-commands.exe")
        status = subprocess.call(words, executable=program)
        sys.exit(int.from_bytes(status.to_bytes(4, "little"), "little", signed=True))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(folder, "ocellus-commands"), words)


def run_model() -> None:
    _become("run-model")


def convert_model() -> None:
    _become("convert-model")
