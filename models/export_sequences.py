"""Writes MiniLM, a Piper voice, Kokoro and distilgpt2 with open lengths, for the benchmark.

python models/export_sequences.py build/models
"""

import argparse
import shutil
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

READY_MADE = {
    "minilm.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper.onnx": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro.onnx": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


class Decoder(torch.nn.Module):
    """Takes tokens and each layer's keys and values. Gives the last logits and the new cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, past: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def export_decoder(path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    config = model.config
    count = 2 * config.n_layer
    past = [torch.zeros(1, config.n_head, 5, config.n_embd // config.n_head) for _ in range(count)]
    torch.onnx.export(
        Decoder(model).eval(),
        (torch.zeros(1, 3, dtype=torch.int64), past),
        path,
        input_names=["tokens", *(f"past_{i}" for i in range(count))],
        output_names=["logits", *(f"present_{i}" for i in range(count))],
        dynamic_shapes=({1: "length"}, [{2: "past"}] * count),
        external_data=False,
        verbose=False,
    )


def download(name: str, folder: Path) -> None:
    """One of READY_MADE, unless it is there already."""
    if not (path := folder / name).exists():
        unfinished = path.with_suffix(".part")
        shutil.copyfile(hf_hub_download(*READY_MADE[name]), unfinished)
        unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in READY_MADE:
        download(name, folder)
    export_decoder(folder / "distilgpt2.onnx")


if __name__ == "__main__":
    main()
