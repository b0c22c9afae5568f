"""python -m ocellus run SCRIPT [ARGS]"""

import argparse
import os
import runpy
import sys

from . import _native
from ._install import install
from ._session_options import OPTIONS, to_native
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ocellus")
    run = parser.add_subparsers(required=True, dest="command").add_parser(
        "run",
        help="run a script that uses ONNX Runtime, with its models on Ocellus",
        allow_abbrev=False,  # Or a script's own --cache would be refused as ambiguous.
    )
    add_session_options(run)
    run.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")
    given = parser.parse_args()
    if not given.words:
        run.error("name a script")
    options = {name: getattr(given, name) for name in OPTIONS}
    try:
        to_native(options)
    except Error as error:
        run.error(str(error))
    sys.argv = given.words
    script = given.words[0]
    if not given.is_module:
        if not os.path.exists(script):
            run.error(f"there is no file {script}")
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.path.dirname(os.path.realpath(script))
    install(**options)
    if given.is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
