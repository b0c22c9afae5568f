"""The address that a detector listens on."""

import contextlib
import logging
import os
import socket
from pathlib import Path
from typing import Any

import zmq

from .._types import Error

logger = logging.getLogger("ocellus")


def _check_is_free(path: Path) -> None:
    """ZeroMQ deletes whatever has its socket's name."""
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise Error(f"{path} exists, and is no socket", "io")
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(ConnectionRefusedError):
        probe.connect(os.fspath(path))
        raise Error(f"another program is listening on {path}", "io")


def listen(listener: zmq.Socket[Any], endpoint: str) -> str:
    """Gives the address, with any port that the system has chosen."""
    scheme, _, place = endpoint.partition("://")
    if scheme not in ("ipc", "tcp") or not place:
        raise Error(f"the endpoint must be ipc://PATH or tcp://ADDRESS:PORT, not {endpoint!r}")
    has_file = scheme == "ipc" and not place.startswith("@")
    # Whoever can connect can replace the model.
    usual_mask = os.umask(0o077)
    try:
        if has_file:
            Path(place).parent.mkdir(parents=True, exist_ok=True)
            _check_is_free(Path(place))
        listener.bind(endpoint)
    except (OSError, zmq.ZMQError) as error:
        raise Error(f"cannot listen on {endpoint}: {error}", "io") from error
    finally:
        os.umask(usual_mask)
    if not has_file:
        logger.warning("Frigate's protocol has no password: all who reach this address can use it")
    return listener.getsockopt_string(zmq.LAST_ENDPOINT)
