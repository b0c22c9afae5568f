"""Writes ViT-B/16, DETR, MiniLM and Kokoro as ONNX files, from the Hugging Face hub, for the tests.

python models/export_transformers.py build/transformers
"""

import argparse
import shutil
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download


class Outputs(torch.nn.Module):
    """A model that gives a tuple of just these fields."""

    def __init__(self, model: torch.nn.Module, fields: list[str]) -> None:
        super().__init__()
        self.model = model
        self.fields = fields

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(pixels)
        return tuple(result[field] for field in self.fields)


def export(model: torch.nn.Module, fields: list[str], size: tuple[int, int], path: Path) -> None:
    torch.onnx.export(
        Outputs(model, fields).eval(),
        (torch.zeros(1, 3, *size),),
        path,
        input_names=["pixels"],
        output_names=fields,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    vit = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(vit, ["logits"], (224, 224), folder / "vit.onnx")
    detr = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export(detr, ["logits", "pred_boxes"], (480, 640), folder / "detr.onnx")
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(minilm, folder / "minilm.onnx")
    # This export of Kokoro has no random operator: its voice has none of the original's noise.
    kokoro = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    shutil.copyfile(kokoro, folder / "kokoro.onnx")


if __name__ == "__main__":
    main()
