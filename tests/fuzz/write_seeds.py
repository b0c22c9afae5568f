"""Writes small valid files for the fuzzers to start from: write_seeds.py BUILD"""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import onnx

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "graph/import"), str(TESTS.parent / "tools/bench")]
sys.path.append(str(Path(sys.argv[1]) / "python"))

import test_tflite_state as state  # noqa: E402
from test_tflite_operators import CASES  # noqa: E402

import tflite_cases  # noqa: E402
from tflite_helpers import single_operator  # noqa: E402

LARGEST = 6000


def with_an_extreme(path, random):
    """Changing bytes seldom gives a long number, since protobuf stores the lengths around it."""
    model = onnx.load(path)
    value = random.choice(
        [0, -1, 2**15, 2**20, 2**30, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
    )
    attributes = [each for node in model.graph.node for each in node.attribute]
    places = [(each.ints, i) for each in attributes for i in range(len(each.ints))]
    places += [(each, "i") for each in attributes if each.HasField("i")]
    places += [(d, "dim_value") for x in model.graph.input for d in x.type.tensor_type.shape.dim]
    for position, x in enumerate(model.graph.input):
        stored = path.parent / f"test_data_set_0/input_{position}.pb"
        if x.type.tensor_type.elem_type == onnx.TensorProto.INT64:
            # As a constant, it is used while planning.
            values = onnx.numpy_helper.to_array(onnx.load_tensor(stored))
            constant = model.graph.initializer.add(name=x.name, data_type=7, dims=values.shape)
            constant.int64_data.extend(values.ravel().tolist())
            places += [(constant.int64_data, i) for i in range(min(values.size, 8))]
    for owner, key in random.sample(places, min(len(places), random.choice([1, 1, 2]))):
        if isinstance(key, str):
            setattr(owner, key, value)
        else:
            owner[key] = value
    return model.SerializeToString()


def seeds(build):
    models = sorted((build / "onnx-cases").glob("*/*/model.onnx"))
    random = Random(0)
    for model in models[::2]:
        yield "onnx", model.read_bytes()
    for model in models[1::2]:
        yield "onnx", with_an_extreme(model, random)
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
    for seed in range(2 * len(tflite_cases.NAMES)):
        yield "tflite", tflite_cases.generate(seed)[1]
    for make in (state.total_in_a_branch, state.total_in_a_loop, state.two_signatures):
        yield "tflite", make()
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
