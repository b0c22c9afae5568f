"""Every way to make a session takes the same options."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import call, make_model
from routes import ROUTES, on_ocellus, python

DOCUMENTED_FLAGS = [
    *("--device", "reference", "--precision", "fp16", "--cache-dir", "", "--cache-limit", 5),
    *("--seed", 3, "--no-chains", "--self-check", "never", "--max-launch-ms", 0.5),
    *("--schedule", "gpu", "--instructions", "portable", "--kernel-family", "tiled"),
    *("--max-plans", 2),
]
GATHER = """import numpy, onnxruntime
session = onnxruntime.InferenceSession("gather.onnx")
print(session.run(None, {"x": numpy.float32([1, 2]), "i": numpy.int64([7])})[0].shape)"""


@pytest.fixture
def gather(tools):
    inputs = {"x": np.float32([1, 2]), "i": np.int64([7])}
    Path("main.py").write_text(GATHER)
    return tools.save(make_model([make_node("Gather", ["x", "i"], ["y"])], inputs), "gather.onnx")


def test_both_command_lines_take_every_documented_flag(gather):
    call("run-model", gather, "--info", *DOCUMENTED_FLAGS)
    Path("show.py").write_text("import os; print(os.environ['OCELLUS_INSTALL'])")
    shown = on_ocellus("alone", *DOCUMENTED_FLAGS, "show.py").stdout
    assert '"cache_limit_bytes": "5242880"' in shown
    assert '"chains": "False"' in shown


@pytest.mark.parametrize("route", ROUTES)
def test_an_option_reaches_the_session_of_a_script(gather, route):
    flags = ("--device", "reference")
    assert "out of range" in on_ocellus(route, *flags, "main.py", status=1).stderr
    assert on_ocellus(route, *flags, "--inputs-are-stand-ins", "main.py").stdout == "(1,)\n"


def test_a_scripts_own_flag_may_start_like_several_options(tools):
    Path("show.py").write_text("import sys; print(sys.argv[1:])")
    assert on_ocellus("alone", "show.py", "--cache", "--max").stdout == "['--cache', '--max']\n"


def test_a_wrong_flag_is_bad_usage(gather):
    said = python("alone", "-m", "ocellus", "run", "--max-plans", "x", "main.py", status=2).stderr
    assert "max_plans must be a whole number" in said
    assert "--max-plans" in call("run-model", gather, "--max-plans", "x", status=2).stderr


def test_the_stand_in_takes_a_sessions_keywords():
    model = make_model([make_node("RandomUniform", [], ["y"], shape=[8])], {}).SerializeToString()
    draws = [
        ocellus.InferenceSession(model, device="reference", seed=seed).run(None, {})[0].tolist()
        for seed in (1, np.int64(1), 2)
    ]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precison": "fp16"}, "no option 'precison'; it takes device, precision"),
        ({"max_plans": 1.5}, "max_plans must be a whole number"),
        ({"cache_dir": False}, "cache_dir must be a path"),
    ],
)
def test_a_wrong_keyword_is_named(gather, options, words):
    with pytest.raises(ocellus.Error, match=words):
        ocellus.Session(gather, **options)
    with pytest.raises(ocellus.Error, match=words):
        ocellus.install(**options)


def test_the_cache_may_have_a_name_that_is_not_utf8(gather):
    ocellus.Session(gather, cache_dir=Path(os.fsdecode(b"caf\xe9"))).prepare()
    assert os.listdir(b"caf\xe9")
