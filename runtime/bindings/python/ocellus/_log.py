import atexit
from collections.abc import Callable
from typing import Literal

from . import _native

LogLevel = Literal["debug", "info", "warning"]
LogSink = Callable[[LogLevel, str], object]

_sink: LogSink | None = None


def set_log_sink(sink: LogSink | None, least: LogLevel = "info") -> None:
    """Calls `sink(level, message)` for the messages of `least` and above, from any thread.

    The sink must not use a session. None restores the default: standard error, if OCELLUS_LOG
    is set.
    """
    global _sink
    _native.route_log(None if sink is None else least)
    _sink = sink


def deliver(level: LogLevel, message: str) -> None:
    if (sink := _sink) is not None:
        sink(level, message)


atexit.register(set_log_sink, None)
