"""The figures of docs/accuracy.md that no other test asserts, read from the page itself."""

import platform
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import half_precision
from helpers import FULL, PROGRAMS, ROOT, make_model
from onnx_helpers import onnx_runtime
from runners import with_exact_sigmoids
from settings import Settings

PAGE = (ROOT / "docs/accuracy.md").read_text()
DEBIAN, NEWEST = Path("/usr/share/libonnx-testdata/data"), ROOT / "build/onnx-cases"
HALF_ROWS = re.findall(r"^\| `(\w+)` \| (\de-\d) \| (\de-\d) \|$", PAGE, re.MULTILINE)


@pytest.mark.parametrize(
    ("row", "root", "suites"),
    [
        ("Debian 12", DEBIAN, "node"),
        ("The same", DEBIAN, "pytorch-*"),
        (f"onnx {onnx.__version__.removesuffix('.0')}", NEWEST, "node"),
    ],
)
def test_counts_of_onnx_cases(row, root, suites):
    """The C++ tests run each case that the lists do not name."""
    names = {str(folder.relative_to(root)) for folder in root.glob(f"{suites}/*")}
    if not names:
        pytest.skip(f"there are no cases in {root}")
    if root == DEBIAN and platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("the page counts the cases of Debian 12")
    listed = ROOT / f"tests/conformance/refused_{'debian' if root == DEBIAN else 'newest'}.txt"
    refused = names & set(listed.read_text().split())
    outdated = "|resize_downsample_scales_.*align_corners|.*BFLOAT16" if root == DEBIAN else ""
    others = [
        name
        for name in names - refused
        if re.match(f"node/test_(bernoulli|training_dropout(?!_zero){outdated})", name)
    ]
    counts = (len(names) - len(refused) - len(others), len(refused), len(others))
    (line,) = (line for line in PAGE.splitlines() if line.startswith(f"| {row}"))
    assert line.endswith("| {:,} | {:,} | {:,} |".format(*counts))


def test_a_small_sigmoid_keeps_its_digits_where_onnx_runtimes_does_not(tools, device):
    x = np.linspace(-20, -8, 1000, dtype=np.float32)
    path = tools.save(make_model([make_node("Sigmoid", ["x"], ["y"])], {"x": x}))
    exact = 1 / (1 + np.exp(-x.astype(float)))
    (ours,) = tools.run(path, [x], "--device", device)
    np.testing.assert_allclose(ours, exact, rtol=1e-5)
    # The model that the other tests take as their reference is sound, and the plain one is not.
    np.testing.assert_allclose(onnx_runtime(with_exact_sigmoids(path), {"x": x})[0], ours, 1e-5)
    errors = np.abs(onnx_runtime(path, {"x": x})[0] - ours)
    assert errors.max() <= 2e-7
    assert (errors / ours).max() > 1e-3


@pytest.mark.parametrize(("name", "together", "worst"), HALF_ROWS)
def test_half_precision(shared, device, name, together, worst):
    if device == "reference" or (device == "cpu" and not FULL):
        pytest.skip("needs a GPU, or --full")
    settings = Settings(shared, ROOT / "build/models", PROGRAMS, device, 1)
    members = [each for each in half_precision.members(settings) if each[0].name.startswith(name)]
    if not members and name == "resnet18":
        pytest.skip("needs --full, which exports it")
    assert members
    for case, folder in members:
        errors = half_precision.measure(settings, case, folder)
        print(case.name, device, errors)
        assert errors.together <= float(together)
        assert errors.worst <= float(worst)
        assert not errors.changes_class
