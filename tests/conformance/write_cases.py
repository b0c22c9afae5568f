"""Writes the node cases of the installed onnx package, laid out as Debian's libonnx-testdata."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def write_tensors(folder, kind, values, infos):
    for position, (value, info) in enumerate(zip(values, infos, strict=False)):
        if info.type.HasField("sequence_type"):
            value = numpy_helper.from_list(value)
        elif info.type.HasField("optional_type"):
            value = numpy_helper.from_optional(value)
        elif not isinstance(value, onnx.TensorProto):
            value = numpy_helper.from_array(np.asarray(value))
        (folder / f"{kind}_{position}.pb").write_bytes(value.SerializeToString())


def main(destination):
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        folder = destination / "node" / case.name / "test_data_set_0"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder.parent / "model.onnx")
        inputs, outputs = case.data_sets[0]
        write_tensors(folder, "input", inputs, case.model.graph.input)
        write_tensors(folder, "output", outputs, case.model.graph.output)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
