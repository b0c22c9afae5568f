"""python -m ocellus run SCRIPT [ARGS], and python -m ocellus frigate"""

import argparse
import os
import runpy
import sys
from collections.abc import Mapping

from . import _native
from ._frigate import _command as frigate
from ._install import install
from ._session_options import OPTIONS, OptionValue, to_native
from ._types import Error


def mebibytes(text: str) -> int:
    return int(text) * _native.flag_bytes


def add_session_options(parser: argparse.ArgumentParser) -> None:
    for name, (kind, flag, placeholder, help) in OPTIONS.items():
        if kind == "switch":
            parser.add_argument(flag, dest=name, action=argparse.BooleanOptionalAction, help=help)
        else:
            read = mebibytes if kind == "bytes" else str
            parser.add_argument(flag, dest=name, type=read, metavar=placeholder, help=help)


def run_script(words: list[str], is_module: bool, options: Mapping[str, OptionValue]) -> None:
    sys.argv = words
    script = words[0]
    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    install(**options)
    if is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ocellus")
    commands = parser.add_subparsers(required=True, dest="command")
    run = commands.add_parser(
        "run",
        help="run a script that uses ONNX Runtime, with its models on Ocellus",
        allow_abbrev=False,  # Or a script's own --cache would be refused as ambiguous.
    )
    add_session_options(run)
    run.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")
    detector = commands.add_parser("frigate", help="be a detector for Frigate's zmq plugin")
    frigate.add_arguments(detector)
    add_session_options(detector)
    given = parser.parse_args()
    options = {name: getattr(given, name) for name in OPTIONS}
    try:
        to_native(options)
    except Error as error:
        commands.choices[given.command].error(str(error))
    if given.command == "frigate":
        return frigate.run(given, options)
    if not given.words:
        run.error("name a script")
    if not given.is_module and not os.path.exists(given.words[0]):
        run.error(f"there is no file {given.words[0]}")
    run_script(given.words, given.is_module, options)


if __name__ == "__main__":
    main()
