import subprocess
import sys

import pytest

from helpers import ROOT

LOCAL = "namespace ocellus {\nnamespace {\nint halve(%s x) { return x / 2; }\n}\n}\n"


def faults(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, ROOT / "tools/check_layout.py", *files]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (result.returncode != 0) == bool(result.stderr)
    return result.stderr


def test_includes_may_point_to_earlier_layers(tmp_path):
    text = '#include <vector>\n#include <ocellus/tensor.h>\n#include "graph/primitives/expr.h"\n'
    assert faults(tmp_path, {"graph/planner/a.cpp": text}) == ""


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("graph/lower/a.cpp", '#include "graph/planner/plan.h"', "graph/planner/ comes after"),
        ("graph/base/a.h", "#include <runtime/plan_library.h>", "runtime/ comes after"),
        ("backends/opencl/emit/a.h", '#include "backends/opencl/compiler.h"', "comes after"),
        ("graph/ops/nn/a.cpp", '#include "../../planner/plan.h"', "not named from the root"),
        ("runtime/a.cpp", '#include "graph/import/importers.h"', "may include"),
        ("graph/planner/a.cpp", "#include <CL/cl.h>", "may include"),
        ("graph/base/a.cpp", "using namespace std;", "would hold for the files after it"),
        ("graph/new/a.cpp", "", "in no layer"),
        ("backends/opencl/emit/a.cl", "#ifdef __INTEL_COMPILER", "INTEL is named outside"),
    ],
)
def test_a_broken_rule_is_named(tmp_path, file, text, words):
    other = {"graph/base/empty.cpp": ""}
    assert words in faults(tmp_path, {file: text, **other})


def test_a_local_name_may_recur_only_in_another_folder(tmp_path):
    first = {"graph/base/a.cpp": LOCAL % "int"}
    assert faults(tmp_path, first | {"graph/model/b.cpp": LOCAL % "long"}) == ""
    assert "local name halve" in faults(tmp_path, first | {"graph/base/b.cpp": LOCAL % "long"})
    assert "local name halve" in faults(tmp_path, first | {"graph/base/b.h": "int halve(long x);"})
