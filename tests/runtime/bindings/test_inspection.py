"""Plans, profiles, verify and the log from Python, and memory other than NumPy's own."""

import numpy as np
import pytest
from onnx.helper import make_node

import ocellus
from helpers import make_model, noise

X, W = noise(4, 8), noise(8, 3, seed=1)
EXPECTED = np.maximum(X @ W, 0)


@pytest.fixture
def session():
    nodes = [
        make_node("MatMul", ["x", "w"], ["a"], "product"),
        make_node("Relu", ["a"], ["y"], "gate"),
    ]
    return ocellus.Session(make_model(nodes, {"x": X}, {"w": W}).SerializeToString(), cache_dir="")


def test_a_plan_and_a_profile_list_the_fused_kernel(session):
    plan, profile = session.plan({"x": X}), session.profile({"x": X}, 2)
    (kernel,) = plan.kernels
    assert (kernel.nodes, kernel.operators) == (["product", "gate"], ["MatMul", "Relu"])
    assert (kernel.operations, plan.launches, plan.outputs[0].shape) == (2 * 4 * 8 * 3, 1, [4, 3])
    assert (len(profile.kernel_ms), profile.uploads, profile.downloads) == (1, 1, 1)


def test_verify_names_the_node_that_half_precision_spoils(session):
    assert session.verify({"x": X}) is None
    nodes = [
        make_node("MatMul", ["x", "v"], ["a"]),
        make_node("MatMul", ["a", "w"], ["y"], "difference"),
    ]
    # The two columns of `a` differ by less than a half can hold.
    constants = {"v": np.float32([[1, 1], [0, 1]]), "w": np.float32([[-1], [1]])}
    x = np.float32([[1000, 0.1]] * 4)
    model = make_model(nodes, {"x": x}, constants).SerializeToString()
    found = ocellus.Session(model, precision="fp16").verify({"x": x})
    assert ("difference" in found.node, found.tensor, found.error) == (True, "y", pytest.approx(1))


def test_the_log_goes_to_a_sink_until_that_is_removed(session):
    messages = []
    ocellus.set_log_sink(lambda *message: messages.append(message), "debug")
    try:
        session.run({"x": X})
    finally:
        ocellus.set_log_sink(None)
    assert any(level == "debug" and "store_output" in text for level, text in messages)
    count = len(messages)
    ocellus.Session(session.model, cache_dir="").prepare()
    assert len(messages) == count


class Foreign:
    """A tensor that offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        if self.array is None:
            raise BufferError("it lies on a GPU")
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return 1, 0


def test_a_host_tensor_is_read_through_dlpack(session):
    outputs = session.run({"x": Foreign(np.asfortranarray(X))})
    np.testing.assert_allclose(np.from_dlpack(outputs["y"]), EXPECTED, atol=1e-5)
    with pytest.raises(ocellus.Error, match="'x' must be .* in host memory: it lies on a GPU"):
        session.run({"x": Foreign(None)})


def test_a_pinned_array_lasts_as_long_as_its_run(session):
    pinned = session.allocate_pinned(X.shape, np.float32)
    pinned[:] = X
    pending = session.submit({"x": pinned})
    del pinned
    np.testing.assert_allclose(pending.get()["y"], EXPECTED, atol=1e-5)
