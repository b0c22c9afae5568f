"""The 4-bit models of models/export_language_models.py, whole in the execution provider."""

import numpy as np
import onnxruntime
import pytest

from helpers import FULL, HAS_PROVIDER, ROOT
from test_provider import open_session, registered

__all__ = ["registered"]
pytestmark = pytest.mark.skipif(not (FULL and HAS_PROVIDER), reason="needs --full")

# "The capital of France is", in each one's vocabulary.
PROMPTS = {"distilgpt2": [464, 3139, 286, 4881, 318], "smollm2": [504, 3575, 282, 4649, 314]}


def generate(session, prompt, count):
    """The likeliest token at each step, and the logits that chose it."""
    inputs = session.get_inputs()
    pasts = [each for each in inputs if each.name.startswith("past")]
    cache = [np.zeros((1, each.shape[1], 0, each.shape[3]), "f4") for each in pasts]
    tokens, new, rows = list(prompt), prompt, []
    for _ in range(count):
        feed = {"tokens": np.array([new]), "mask": np.ones((1, len(tokens)), np.int64)}
        feed |= {each.name: x for each, x in zip(pasts, cache, strict=True)}
        logits, *cache = session.run(None, {each.name: feed[each.name] for each in inputs})
        rows.append(logits[0, -1])
        new = [int(rows[-1].argmax())]
        tokens += new
    return tokens, np.array(rows)


@pytest.mark.parametrize("name", PROMPTS)
def test_a_model_of_4_bits_runs_whole_and_gives_onnx_runtimes_tokens(name, device):
    if device == "reference":
        pytest.skip("the reference backend takes minutes for this")
    path = ROOT / f"build/models/{name}_4bit.onnx"
    peer = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    expected_tokens, expected = generate(peer, PROMPTS[name], 16)
    tokens, logits = generate(open_session(path, whole=True, device=device), PROMPTS[name], 16)
    error = np.abs(logits - expected).max() / np.abs(expected).max()
    print(f"{name}: {tokens}, error {error:.1e}")
    assert tokens == expected_tokens
    assert error <= 1e-4
