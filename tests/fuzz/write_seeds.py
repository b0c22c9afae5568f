"""Writes small valid files for the fuzzers to start from: write_seeds.py BUILD"""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "tools")]

from test_tflite_operators import CASES  # noqa: E402
from tflite_helpers import single_operator  # noqa: E402

LARGEST = 6000


def seeds(build):
    models = sorted((build / "onnx-cases").glob("*/*/model.onnx"))
    for model in models[::2]:
        yield "onnx", model.read_bytes()
    descriptions = sorted(TESTS.glob("*/*.json"))
    for description in descriptions:
        yield "json", description.read_bytes()
    for model in [*models[1::6], *descriptions]:
        command = [build / "bin/convert-model", model, "-o", build / "seed.ocel"]
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            yield "ocel", (build / "seed.ocel").read_bytes()
    for case in CASES:
        name, inputs, outputs, options, fields = case.values
        yield "tflite", single_operator(name, inputs, outputs, options, **fields)[0]
    x = np.arange(24).reshape(2, 3, 4)
    for version, array in enumerate((x.astype(">f4"), np.asfortranarray(x), x[0, 0, 0] > 0), 1):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.asarray(array), (version, 0))
        yield "npy", file.getvalue()
    for header, size in ((b"W4 H2 F30:1 C420jpeg XCOLORRANGE=FULL", 12), (b"W3 H3 Cmono", 9)):
        yield "y4m", b"YUV4MPEG2 " + header + b"\n" + (b"FRAME\n" + bytes(size)) * 3
    yield "y4m", bytes(72)


def main():
    build = Path(sys.argv[1])
    shutil.rmtree(build / "seeds", ignore_errors=True)
    for number, (kind, contents) in enumerate(seeds(build)):
        if len(contents) <= LARGEST:
            (build / "seeds" / kind).mkdir(parents=True, exist_ok=True)
            (build / "seeds" / kind / str(number)).write_bytes(contents)


if __name__ == "__main__":
    main()
