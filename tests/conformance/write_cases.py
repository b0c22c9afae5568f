"""Writes the node cases of the installed onnx package, laid out as Debian's libonnx-testdata."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def write_tensors(folder, kind, values):
    for position, value in enumerate(values):
        if isinstance(value, np.ndarray | np.generic):
            value = numpy_helper.from_array(np.asarray(value))
        if isinstance(value, onnx.TensorProto):  # A case with sequences is refused unread.
            (folder / f"{kind}_{position}.pb").write_bytes(value.SerializeToString())


def main(destination):
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        folder = destination / "node" / case.name / "test_data_set_0"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder.parent / "model.onnx")
        inputs, outputs = case.data_sets[0]
        write_tensors(folder, "input", inputs)
        write_tensors(folder, "output", outputs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
