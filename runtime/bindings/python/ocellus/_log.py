import atexit
import os
from collections.abc import Callable
from typing import Literal

from . import _native

LogLevel = Literal["debug", "info", "warning"]
LogSink = Callable[[LogLevel, str], object]

_sink: LogSink | None = None
_is_chosen = False


def set_log_sink(sink: LogSink | None, least: LogLevel = "info") -> None:
    """Calls `sink(level, message)` for the messages of `least` and above, from any thread.

    The sink must not use a session. None restores the default: standard error, if OCELLUS_LOG
    is set.
    """
    global _sink, _is_chosen
    _native.route_log(None if sink is None else least)
    _sink, _is_chosen = sink, True


def show_warnings() -> None:
    """Sends them to the logger "ocellus", unless the user has said where messages go."""
    if _is_chosen or "OCELLUS_LOG" in os.environ:
        return
    # Not above, since it would slow the package's import.
    import logging

    logger = logging.getLogger("ocellus")
    set_log_sink(lambda _, message: logger.warning("ocellus: %s", message), "warning")


def deliver(level: LogLevel, message: str) -> None:
    if (sink := _sink) is not None:
        sink(level, message)


atexit.register(set_log_sink, None)
