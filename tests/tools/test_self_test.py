import json
import socket

import pytest

from helpers import call


def test_the_report_needs_no_model():
    report = json.loads(call("run-model", "--self-test", "--json").stdout)
    assert report["passed"]
    assert report["device"]["vendor"]
    assert {"map", "depthwise", "tiled"} <= {check["family"] for check in report["checks"]}
    assert all(check["error"] <= 1 and check["problem"] == "" for check in report["checks"])
    assert report["ceilings"]["gflops"] > 0
    assert {"fp32", "fp16"} <= {layer["precision"] for layer in report["layers"]}
    assert all(layer["time_ms"] > 0 and layer["schedule"] for layer in report["layers"])


def test_it_takes_neither_a_model_nor_the_reference_backend():
    assert "excludes" in call("run-model", "--self-test", "model.onnx", status=2).stderr
    refusal = call("run-model", "--self-test", "--device", "reference", status=1).stderr
    assert "no kernels to test" in refusal


def failed_report(**environment):
    """What lies between the fences, which end the output."""
    said = call("run-model", "--self-test", "--device", "cpu", status=1, **environment).stdout
    assert said.endswith("\n```\n")
    return said.partition("```text\n")[2].removesuffix("```\n")


def test_a_missing_driver_is_reported_too(tmp_path):
    report = failed_report(OCL_ICD_VENDORS=str(tmp_path))
    assert report.startswith("Ocellus ")
    assert "result    FAILED: no OpenCL device was found" in report


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_folder_with_spaces_is_left_out_of_the_report(tools, is_relative):
    (tools.folder / "Jo Smith").touch()
    folder = ("" if is_relative else f"{tools.folder}/") + "Jo Smith/secret (old) plans"
    report = failed_report(POCL_CACHE_DIR=folder)
    assert "its cache, <path>: Not a directory. Name another folder in POCL_CACHE_DIR" in report


def test_names_and_paths_are_left_out_of_the_compilers_messages():
    # The compiler repeats this in an error, wherever a kernel asks for its number.
    host = socket.gethostname()
    words = f"jsmith@{host.upper()},/srv/secret/a.h,../secret,kept"
    flags = (
        f"-Dget_global_id(x)=({{_Static_assert(0,STRING({words}));0;}}) -DSTRING(...)=#__VA_ARGS__"
    )
    report = failed_report(POCL_EXTRA_BUILD_FLAGS=flags, USER="jsmith")
    assert "refused the kernels" in report and "<user>@<host>,<path>,kept" in report
    assert "secret" not in report and "jsmith" not in report and "/" not in report
