"""Jobs whose models have several regions or files: Mask R-CNN, Kokoro and Whisper."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from cases import Array
from jobs import Job, Place, Step

WINDOW, HOP, FRAMES = 400, 160, 3000
# The start of a transcript, English, "transcribe", and no time stamps.
PROMPT = (50258, 50259, 50359, 50363)
END_OF_TEXT = 50257
MOST_TOKENS = 48
CACHE = [
    f"past_key_values.{layer}.{side}.{part}"
    for layer in range(4)
    for side in ("decoder", "encoder")
    for part in ("key", "value")
]
OWN_CACHE = [name for name in CACHE if "decoder" in name]

Decode = Callable[[Array], Iterator[int]]


def clouds(random: np.random.Generator, width: int, height: int) -> Array:
    """Noise in [0, 1] with structure at several scales, in which our Mask R-CNN finds boxes."""
    layers = [
        cv2.resize(random.standard_normal((side, side, 3)), (width, height))
        for side in (1, 4, 16, 64, 224)
    ]
    picture: Array = np.clip(0.45 + 0.135 * sum(layers), 0, 1)
    return picture.transpose(2, 0, 1).astype(np.float32, order="C")


def masks(place: Place) -> Iterator[Step]:
    """Mask R-CNN on pictures of eight sizes. Boxes that tie may swap, so sums are compared."""
    network = place.open(place.exported / "mask_rcnn_small.onnx")

    def sums(image: Array) -> list[Array]:
        boxes, _, scores, pasted = network({"image": image})
        return [each.sum(0, keepdims=True) for each in (boxes, scores, pasted[..., ::8, ::8])]

    for size in zip(place.lengths(320, 480, 8), place.lengths(240, 320, 8), strict=True):
        yield partial(sums, clouds(place.random, *size))


def voice(place: Place) -> Iterator[Step]:
    """Kokoro on five sentences. Rounding alone changes its sound, so only lengths are compared.

    tests/runtime/test_sizes_from_data.py compares each of its stages.
    """
    network = place.open(place.exported / "kokoro.onnx")
    style = 0.1 * place.random.standard_normal((1, 256), np.float32)

    def speak(phonemes: Array) -> list[Array]:
        (sound,) = network({"input_ids": phonemes, "style": style, "speed": np.ones(1, np.float32)})
        return [np.array([np.isfinite(sound).sum()])]

    for length in place.lengths(15, 35, 5):
        yield partial(speak, np.pad(place.random.integers(43, 69, length), 1)[None])


def log_mels(sound: Array, filters: Array) -> Array:
    """Whisper's features, of a clip that silence fills to 30 s."""
    padded = np.pad(np.pad(sound, (0, WINDOW)), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1].astype(np.float32))) ** 2
    # Not a matrix product, after which BLAS's threads would spin on the runtime's cores.
    logs = np.log10(np.maximum(np.einsum("tf,fm->mt", power, filters), 1e-10))
    floor = max(logs.max() - 8, -10)
    mels = np.full((1, len(logs), FRAMES), (floor + 4) / 4, np.float32)
    mels[0, :, : logs.shape[1]] = (np.maximum(logs, floor) + 4) / 4
    return mels


def two_decoders(place: Place) -> Decode:
    first = place.open(place.exported / "whisper_decoder.onnx")
    later = place.open(place.exported / "whisper_decoder_with_past.onnx")

    def decode(states: Array) -> Iterator[int]:
        logits, *present = first({"input_ids": np.array([PROMPT]), "encoder_hidden_states": states})
        cache = dict(zip(CACHE, present, strict=True))
        while True:
            yield (token := int(logits[0, -1].argmax()))
            logits, *present = later({"input_ids": np.array([[token]])} | cache)
            cache.update(zip(OWN_CACHE, present, strict=True))

    return decode


def merged_decoder(place: Place) -> Decode:
    network = place.open(place.exported / "whisper_decoder_merged.onnx")

    def decode(states: Array) -> Iterator[int]:
        inputs = dict.fromkeys(CACHE, np.zeros((1, 6, 0, 64), np.float32))
        inputs |= {"input_ids": np.array([PROMPT]), "encoder_hidden_states": states}
        has_past = False
        while True:
            logits, *present = network(inputs | {"use_cache_branch": np.array([has_past])})
            yield (token := int(logits[0, -1].argmax()))
            cache = dict(zip(CACHE, present, strict=False))  # Its attention maps follow.
            inputs.update({name: cache[name] for name in (OWN_CACHE if has_past else CACHE)})
            inputs["input_ids"], has_past = np.array([[token]]), True

    return decode


def transcripts(open_decoder: Callable[[Place], Decode], place: Place) -> Iterator[Step]:
    """Whisper-tiny on six spoken sentences, each with new noise, from the sound to its text."""
    encoder, decode = place.open(place.exported / "whisper_encoder.onnx"), open_decoder(place)
    stored = np.load(place.exported / "whisper.npz")
    filters, words = stored["filters"], str(stored["words"]).split("\n")

    def transcribe(sound: Array) -> list[Array]:
        (states,) = encoder({"input_features": log_mels(sound, filters)})
        text = ""
        for count, token in enumerate(decode(states), 1):
            text += "".join(words[token : token + 1])  # A time stamp has none.
            if token == END_OF_TEXT or count == MOST_TOKENS:
                break
        return [np.frombuffer(text.encode(), np.uint8)]

    for number in range(6):
        clip = stored[f"arr_{number}"]
        yield partial(transcribe, clip + 0.003 * place.random.standard_normal(len(clip), "f4"))


LARGE_JOBS: dict[str, Job] = {
    "Mask R-CNN": (masks, 1e-3),
    "Kokoro": (voice, 0),
    "Whisper": (partial(transcripts, two_decoders), 0),
    "Whisper, merged decoder": (partial(transcripts, merged_decoder), 0),
}
