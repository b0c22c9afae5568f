"""python -m ocellus run SCRIPT [ARGS]"""

import argparse
import os
import runpy
import sys
import typing

from ._install import install
from ._types import Precision


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ocellus")
    run = parser.add_subparsers(required=True, dest="command").add_parser(
        "run", help="run a script that uses ONNX Runtime, with its models on Ocellus"
    )
    run.add_argument("--device", default="", help="gpu, cpu, reference or a position (the best)")
    run.add_argument("--precision", default="fp32", choices=typing.get_args(Precision))
    run.add_argument("--cache-dir", help="compiled kernels (~/.cache/ocellus; '' for none)")
    run.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")
    given = parser.parse_args()
    if not given.words:
        run.error("name a script")
    sys.argv = given.words
    script = given.words[0]
    if not given.is_module:
        if not os.path.exists(script):
            run.error(f"there is no file {script}")
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.path.dirname(os.path.realpath(script))
    install(device=given.device, precision=given.precision, cache_dir=given.cache_dir)
    if given.is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
