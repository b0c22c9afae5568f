"""Writes Whisper-tiny as Optimum exports it, and some speech for it to hear, for the benchmark.

python models/export_whisper.py build/models [--random]

The model is an encoder, a decoder for the prompt, and one for each later token, with a key-value
cache. Without --random there is also the hub's own decoder, which has both under an If.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

from export_networks import MainOutput, enliven
from export_sequences import READY_MADE

REPOSITORY = "openai/whisper-tiny"
RATE = 16000
LAYERS, HEADS, WIDTH = 4, 6, 384
CACHE = [
    f"{layer}.{side}.{part}"
    for layer in range(LAYERS)
    for side in ("decoder", "encoder")
    for part in ("key", "value")
]
SENTENCES = (
    "The ferry leaves at nine, so we should be at the harbour before the shops have opened.",
    "A camera above the gate counts the cars, and sends the total to the office every hour.",
    "Please close the window.",
    "When the rain had stopped, the children ran down to the river to see how high it stood, "
    "and came back with the news that the lower field was under water.",
    "She put the letter in her pocket and forgot about it until the winter.",
    "Turn left after the bridge, follow the road for two miles, and look for a white house "
    "with a green door.",
)


class Decoder(nn.Module):
    """Takes tokens, and the encoder's result or the cache. Gives logits and what has changed."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, rest: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        has_past = len(rest) > 1
        own, heard = (
            transformers.DynamicCache(list(zip(rest[i::4], rest[i + 1 :: 4], strict=True)))
            if has_past
            else transformers.DynamicCache()
            for i in (0, 2)
        )
        states = self.model.model.decoder(
            tokens,
            # With a cache it reads none, but attends to the sound only if it is given some.
            encoder_hidden_states=rest[2].new_zeros(1, 1, WIDTH) if has_past else rest[0],
            past_key_values=transformers.EncoderDecoderCache(own, heard),
        ).last_hidden_state
        sides = (own,) if has_past else (own, heard)
        layers = (side.layers[i] for i in range(LAYERS) for side in sides)
        return self.model.proj_out(states), *(
            x for each in layers for x in (each.keys, each.values)
        )


def build(random: bool) -> tuple[nn.Module, nn.Module]:
    """The encoder and the decoder. They have the same weights each time."""
    torch.manual_seed(0)
    kind, settings = transformers.WhisperForConditionalGeneration, {"attn_implementation": "eager"}
    if random:
        model = enliven(kind(transformers.WhisperConfig(**settings)))  # Its defaults are tiny's.
    else:
        model = kind.from_pretrained(REPOSITORY, **settings)
    return MainOutput(model.model.encoder, 0).eval(), Decoder(model).eval()


def export(folder: Path, random: bool) -> None:
    encoder, decoder = build(random)

    def write(name: str, example: Any, inputs: list[str], outputs: list[str], axes: Any) -> None:
        torch.onnx.export(
            decoder if "decoder" in name else encoder,
            example,
            folder / f"{name}.onnx",
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=axes,
            external_data=False,
            verbose=False,
        )

    write("whisper_encoder", (torch.zeros(1, 80, 3000),), ["input_features"], ["states"], None)
    write(
        "whisper_decoder",
        (torch.zeros(1, 4, dtype=torch.int64), [torch.zeros(1, 1500, WIDTH)]),
        ["input_ids", "encoder_hidden_states"],
        ["logits", *(f"present.{name}" for name in CACHE)],
        ({1: "length"}, [None]),
    )
    past = [torch.zeros(1, HEADS, 5 if "decoder" in n else 1500, WIDTH // HEADS) for n in CACHE]
    write(
        "whisper_decoder_with_past",
        (torch.zeros(1, 1, dtype=torch.int64), past),
        ["input_ids", *(f"past_key_values.{name}" for name in CACHE)],
        ["logits", *(f"present.{name}" for name in CACHE if "decoder" in name)],
        (None, [{2: "past"} if "decoder" in name else None for name in CACHE]),
    )


def speak() -> list[np.ndarray]:
    """The sentences, in a voice of Piper's."""
    import piper

    repository, file = READY_MADE["piper.onnx"]
    voice = piper.PiperVoice.load(*(hf_hub_download(repository, file + e) for e in ("", ".json")))
    clips = []
    for sentence in SENTENCES:
        sound = np.concatenate([part.audio_float_array for part in voice.synthesize(sentence)])
        places = np.arange(0, len(sound), voice.config.sample_rate / RATE)
        clips.append(np.interp(places, np.arange(len(sound)), sound).astype(np.float32))
    return clips


def write_all(folder: Path, random: bool) -> None:
    """whisper.npz comes last. It has the clips, the mel filters and each token's text."""
    folder.mkdir(parents=True, exist_ok=True)
    export(folder, random)
    if random:
        clips = list(0.1 * torch.randn(len(SENTENCES), 5 * RATE).numpy())
        words = [f" {i}" for i in range(transformers.WhisperConfig().vocab_size)]
    else:
        merged = hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
        shutil.copyfile(merged, folder / "whisper_decoder_merged.onnx")
        clips = speak()
        numbers = json.loads(Path(hf_hub_download(REPOSITORY, "vocab.json")).read_text())
        words = [word.replace("Ġ", " ") for word in sorted(numbers, key=numbers.get)]
    filters = transformers.WhisperFeatureExtractor().mel_filters.astype(np.float32)
    np.savez_compressed(folder / "whisper.npz", *clips, filters=filters, words="\n".join(words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the files")
    parser.add_argument("--random", action="store_true", help="download nothing")
    arguments = parser.parse_args()
    write_all(arguments.folder, arguments.random)


if __name__ == "__main__":
    main()
