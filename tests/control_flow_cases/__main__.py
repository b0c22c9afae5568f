"""Compares a range of seeds with ONNX Runtime, without pytest.

PYTHONPATH=tests:build/python python -m control_flow_cases --device gpu --jobs 8 0 200
"""

import argparse
import faulthandler
import functools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from . import find_difference, generate


def save(seed, folder):
    model, runs = generate(seed)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / f"{seed}.onnx")
    (folder / f"{seed}.txt").write_text(onnx.printer.to_text(model))
    for run, inputs in enumerate(runs):
        np.savez(folder / f"{seed}_run_{run}.npz", **inputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many seeds")
    parser.add_argument("--device", default="reference")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes share the seeds")
    parser.add_argument("--save", type=Path, help="a folder for the models and inputs that fail")
    parser.add_argument("--verbose", action="store_true", help="also name each seed that agrees")
    options = parser.parse_args()
    faulthandler.enable()
    os.environ.setdefault("OCELLUS_VERIFY_IR", "1")
    seeds = range(options.first, options.first + options.count)
    failures = 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        each = pool.map if options.jobs > 1 else map
        compare = functools.partial(find_difference, device=options.device)
        for seed, difference in zip(seeds, each(compare, seeds), strict=True):
            if difference or options.verbose:
                print(difference or f"seed {seed} agrees", flush=True)
            if difference and options.save:
                save(seed, options.save)
            failures += difference is not None
    print(f"{len(seeds) - failures} of {len(seeds)} graphs agree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
