"""Packages for ONNX Runtime, unchanged, beside their own results on it."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import ocellus
from helpers import FULL, ROOT
from routes import ROUTES, on_ocellus, python, reports

pytestmark = [
    pytest.mark.skipif(not FULL, reason="needs --full"),
    pytest.mark.parametrize("route", ROUTES),
]
SENTENCE = "The quick brown fox jumps over the lazy dog."


@pytest.fixture
def both(route, tools, monkeypatch):
    """Gives what the script leaves in `result`, on Ocellus and on ONNX Runtime."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")

    def run(text, models=1, draws=0):
        start = "import onnxruntime, pickle; onnxruntime.disable_telemetry_events()"
        Path("app.py").write_text(f"{start}\n{text}\npickle.dump(result, open('result', 'wb'))")
        python("plain", "app.py")
        theirs = pickle.loads(Path("result").read_bytes())
        lines = reports(on_ocellus(route, "app.py"))
        device = ocellus.Session(ROOT / "tests/runtime/double.json").device.name
        places = [line.rpartition(" runs on ")[2] for line in lines]
        if draws and route == "provider":
            # ONNX Runtime keeps the nodes that draw random numbers.
            rest = rf" in \d+ parts?, and {draws} of its nodes on ONNX Runtime \(.*"
            places = [re.sub(rest, "", place) for place in places]
        assert places == [device] * models
        return pickle.loads(Path("result").read_bytes()), theirs

    return run


@pytest.fixture(scope="module")
def speech():
    """A script that leaves a sentence's samples in `result`, and their rate in `rate`."""
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice, settings = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    return f"""import numpy, piper
voice = piper.PiperVoice.load({voice!r}, {settings!r})
quiet = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
parts = voice.synthesize({SENTENCE!r}, quiet)
result = numpy.concatenate([part.audio_float_array for part in parts])
rate = voice.config.sample_rate"""


def test_rapidocr_reads_a_page(both):
    lines = ["Ocellus reads this line", "Invoice 20417 is due"]
    page = Image.new("RGB", (640, 200), "white")
    for i, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 40 + 70 * i), line, "black", ImageFont.load_default(36))
    page.save("page.png")
    text = "from rapidocr_onnxruntime import RapidOCR\nresult = RapidOCR()('page.png')[0]"
    ours, theirs = both(text, models=3)
    assert [each[1].replace(" ", "") for each in ours] == [each.replace(" ", "") for each in lines]
    for (box, words, score), expected in zip(ours, theirs, strict=True):
        assert (box, words) == tuple(expected[:2])
        assert score == pytest.approx(expected[2], abs=1e-4)


def test_magika_names_the_kinds_of_files(both):
    files = [
        ROOT / name for name in ("tests/helpers.py", "README.md", "docs/demo.jpg", "tools/dev")
    ]
    ours, theirs = both(f"""import magika
found = magika.Magika().identify_paths({list(map(str, files))})
result = {{str(each.output.label): each.score for each in found}}""")
    assert list(ours) == ["python", "markdown", "jpeg", "shell"]
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_piper_speaks(both, speech):
    ours, theirs = both(speech, draws=2)
    assert ours.shape == theirs.shape
    assert len(ours) > 40_000
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)


def test_faster_whisper_finds_the_speech(both, speech):
    python(
        "plain",
        "-c",
        f"""{speech}
spoken = numpy.interp(numpy.arange(0, len(result), rate / 16000), range(len(result)), result)
numpy.save("audio.npy", numpy.pad(spoken, 32000).astype("f4")[: 512 * 200])""",
    )
    ours, theirs = both("""import numpy
from faster_whisper import vad
audio = numpy.load("audio.npy")
result = vad.get_speech_timestamps(audio), vad.get_vad_model()(audio)""")
    assert ours[0] == theirs[0]
    assert [span["start"] for span in ours[0]] == [pytest.approx(32000, abs=8000)]
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)
