"""Starts run-model and convert-model. It stands outside `ocellus`, which would load NumPy."""

import os
import signal
import sys


def _become(command: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "ocellus-commands")
    os.execv(program, [command, *sys.argv[1:]])


def run_model() -> None:
    _become("run-model")


def convert_model() -> None:
    _become("convert-model")
