import json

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
