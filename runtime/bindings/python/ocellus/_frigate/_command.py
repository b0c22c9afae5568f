"""python -m ocellus frigate"""

import argparse
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from .. import _native
from .._log import set_log_sink
from .._session_options import OptionValue
from .._types import Error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--endpoint",
        metavar="ADDRESS",
        help="ipc://PATH or tcp://ADDRESS:PORT; by default the socket frigate.sock in --state-dir",
    )
    parser.add_argument(
        "--state-dir",
        type=Path,
        metavar="DIR",
        help="where the last model is kept; by default $XDG_STATE_HOME/ocellus",
    )
    parser.add_argument(
        "--model-limit", type=int, default=512, metavar="MiB", help="a larger model is refused"
    )


def run(given: argparse.Namespace, options: Mapping[str, OptionValue]) -> None:
    # Not above, since the other command needs none of them.
    import asyncio
    import logging

    if sys.platform == "win32":
        sys.exit("ocellus: the detector for Frigate runs on Linux alone, as Frigate does")
    try:
        from ._server import serve
    except ModuleNotFoundError as error:
        sys.exit(f"ocellus: {error}. Install pyzmq, which is the package's extra 'frigate'.")
    if not 0 < given.model_limit <= 2048:
        sys.exit("ocellus: --model-limit must be from 1 to 2048")
    logging.basicConfig(format="ocellus: %(message)s")
    logger = logging.getLogger("ocellus")
    logger.setLevel(logging.INFO)
    if "OCELLUS_LOG" not in os.environ:
        set_log_sink(lambda _, message: logger.warning("%s", message), "warning")
    usual_folder = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "ocellus")
    folder = Path(os.path.expanduser(given.state_dir or usual_folder)).absolute()
    endpoint = given.endpoint or f"ipc://{folder / 'frigate.sock'}"
    try:
        asyncio.run(serve(endpoint, folder, given.model_limit * _native.flag_bytes, options))
    except Error as error:
        sys.exit(f"ocellus: {error}")
