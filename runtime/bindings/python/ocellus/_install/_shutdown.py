"""Keeps daemon threads out of ONNX Runtime while Python shuts down.

Its module aborts the process if one of its calls returns then.
"""

import atexit
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

# A longer call, such as an endless loop, is left running: the provider holds its thread at exit.
_LONGEST_WAIT_SECONDS = 5
# A thread that is held for so long is probably being joined, and is let go.
_LONGEST_HOLD_SECONDS = 10


class ShutdownGate:
    def __init__(self) -> None:
        self._calls: set[object] = set()
        self._closed_at: float | None = None
        atexit.register(self._close)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._calls.clear)

    def guard(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def guarded(*arguments: Any, **keywords: Any) -> Any:
            call = object()
            # Counted first, so that either the shutdown sees this call or this call sees it.
            self._calls.add(call)
            try:
                if self._closed_at is not None and threading.current_thread().daemon:
                    self._calls.discard(call)
                    time.sleep(max(self._closed_at + _LONGEST_HOLD_SECONDS - time.monotonic(), 0))
                return method(*arguments, **keywords)
            finally:
                self._calls.discard(call)

        return guarded

    def _close(self) -> None:
        self._closed_at = time.monotonic()
        while self._calls and time.monotonic() < self._closed_at + _LONGEST_WAIT_SECONDS:
            time.sleep(0.001)
