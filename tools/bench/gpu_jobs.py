"""Whole jobs on a GPU in fp32, from host to host, with new inputs in every turn.

No peer here is replayed as a CUDA graph, since each reads sizes or tokens back as it runs. So the
table has no mean. The peer is eager PyTorch, with the random weights that the files were made from.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import cases
from cases import Array
from cuda_graph import fold_batch_norms
from jobs import Job, Place, Run, Step
from large_jobs import LARGE_JOBS
from settings import Settings
from table import print_cells, print_head
from varying import Turn, checked_error, run_job

sys.path.append(str(cases.ROOT / "models"))
import export_mask_rcnn  # noqa: E402
import export_networks  # noqa: E402
import export_sequences  # noqa: E402
import export_whisper  # noqa: E402

TITLE = "whole jobs, fp32"
Forward = Callable[..., list[torch.Tensor]]


@dataclass
class EagerPlace(Place):
    """In place of a file it runs the module that the file was exported from."""

    modules: dict[str, Forward] = field(default_factory=dict)

    def open(self, model: Any) -> Run:
        def run(inputs: dict[str, Array]) -> list[Array]:
            with torch.no_grad():
                tensors = (torch.from_numpy(each).to(self.device) for each in inputs.values())
                return [each.cpu().numpy() for each in self.modules[model.stem](*tensors)]

        return run


def queries(place: Place) -> Iterator[Step]:
    """RT-DETR on eight frames of a pan. Queries that tie may swap, so their sums are compared."""
    network = place.open(place.exported / "rt_detr_r18_x1.onnx")
    scene = place.photo(1, 900, 900).transpose(2, 0, 1)[None] / np.float32(255)

    def sums(frame: Array) -> list[Array]:
        return [each.sum(1) for each in network({"input": frame})]

    for left, top in zip(place.lengths(0, 260, 8), place.lengths(0, 260, 8), strict=True):
        yield partial(sums, scene[..., top : top + 640, left : left + 640].copy())


def rt_detr(folder: Path, device: str) -> dict[str, Forward]:
    file = export_networks.export("rt_detr_r18", 1, folder)
    model = export_networks.build("rt_detr_r18")
    fold_batch_norms(model.to(device))
    return {file.stem: lambda image: [model(image)]}


def resized_as_in_file(image: torch.Tensor, _target: None) -> tuple[torch.Tensor, None]:
    """The file scales a side in f32, and torchvision in f64, which can give another pixel."""
    sides = torch.tensor(image.shape[1:], dtype=torch.float32)
    shorter, longer = export_mask_rcnn.SMALL[:2]
    scale = torch.min(shorter / sides.min(), longer / sides.max())
    size = (sides * scale).floor().int().tolist()
    return torch.nn.functional.interpolate(image[None], size, mode="bilinear")[0], None


def mask_rcnn(folder: Path, device: str) -> dict[str, Forward]:
    model, file = export_mask_rcnn.build(*export_mask_rcnn.SMALL), folder / "mask_rcnn_small.onnx"
    if not file.exists():
        export_mask_rcnn.export(model, file)
    model.transform.resize = resized_as_in_file
    fold_batch_norms(model.to(device))
    return {file.stem: lambda image: list(model([image])[0].values())}


def whisper(folder: Path, device: str) -> dict[str, Forward]:
    if not (folder / "whisper.npz").exists():
        export_whisper.write_all(folder, random=True)
    encoder, decoder = (each.to(device) for each in export_whisper.build(random=True))

    def decode(tokens: torch.Tensor, *rest: torch.Tensor) -> list[torch.Tensor]:
        return list(decoder(tokens, list(rest)))

    return {
        "whisper_encoder": lambda mels: [encoder(mels)],
        "whisper_decoder": decode,
        "whisper_decoder_with_past": decode,
    }


JOBS: dict[str, Job] = LARGE_JOBS | {"RT-DETR": (queries, 1e-2)}  # A query may come or go.
# Each writes the job's files, and gives their modules. Kokoro exists only as an ONNX file.
EXPORTERS = {"RT-DETR": rt_detr, "Mask R-CNN": mask_rcnn, "Whisper": whisper, "Kokoro": None}


def add(name: str, settings: Settings, torch_device: str) -> None:
    exporter = EXPORTERS[name]
    folder = settings.exported / "random" if exporter else settings.exported
    folder.mkdir(parents=True, exist_ok=True)
    if not exporter:
        try:
            export_sequences.download("kokoro.onnx", folder)
        except OSError:
            return print_cells(name, "-", "-", "-", "not run: its file cannot be downloaded", "-")
    ours = Place(True, settings.shared, folder, settings.device, np.random.default_rng())
    theirs, peer = replace(ours, is_ours=False), "ONNX Runtime on the CPU"
    if exporter:
        theirs = EagerPlace(**vars(theirs), modules=exporter(folder, torch_device))
        theirs.device, peer = torch_device, "eager PyTorch, no CUDA graph"

    def turn(place: Place, seed: int) -> Turn:
        return run_job(JOBS[name], replace(place, random=np.random.default_rng(seed), sessions=[]))

    pairs = [(turn(ours, seed), turn(theirs, seed)) for seed in range(1 + settings.rounds)]
    own, other = (statistics.median(pair[i].settled_ms() for pair in pairs[1:]) for i in (0, 1))
    error = checked_error(name, JOBS[name], pairs)
    print_cells(name, own, other, f"{own / other:.2f}", peer, error)


def run(settings: Settings, torch_device: str = "cuda") -> None:
    if names := [name for name in EXPORTERS if settings.takes(f"{name} {TITLE}")]:
        settings.module()
        print_head(f"{TITLE}, ms an input", "Ocellus", "peer", "ratio", "the peer is", "error")
        for name in names:
            add(name, settings, torch_device)
        print("\nin no mean, as none of these peers can be replayed as a CUDA graph")
