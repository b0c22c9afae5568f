"""The GPU peer: PyTorch without TF32, eager or compiled, replayed as a CUDA graph."""

import copy

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cases import Array

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False

DTYPES = {"fp64": torch.float64, "fp32": torch.float32, "fp16": torch.float16}


def fold_batch_norms(module: nn.Module) -> None:
    """In these models a batch norm is the sibling that follows its convolution."""
    children = list(module.named_children())
    for (name, first), (norm_name, norm) in zip(children, children[1:], strict=False):
        if isinstance(first, nn.Conv2d | nn.Conv3d) and isinstance(
            norm, nn.BatchNorm2d | nn.BatchNorm3d
        ):
            setattr(module, name, fuse_conv_bn_eval(first, norm))
            # timm keeps some activations inside the norm.
            setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
    for child in module.children():
        fold_batch_norms(child)


def laid_out(tensor: torch.Tensor, layout: torch.memory_format) -> torch.Tensor:
    """Only pictures and volumes have a choice."""
    if tensor.dim() == 5 and layout == torch.channels_last:
        layout = torch.channels_last_3d
    return tensor.contiguous(memory_format=layout) if tensor.dim() in (4, 5) else tensor


def on_gpu(model: nn.Module, precision: str, layout: torch.memory_format) -> nn.Module:
    moved = copy.deepcopy(model)
    fold_batch_norms(moved)
    for parameter in moved.to("cuda", DTYPES[precision]).parameters():
        parameter.data = laid_out(parameter.data, layout)
    return moved


def run_plainly(model: nn.Module, tensor: Array, precision: str) -> Array:
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        moved = on_gpu(model, precision, torch.contiguous_format)
        result = moved(torch.from_numpy(tensor).to("cuda", DTYPES[precision]))
    output: Array = result.float().cpu().numpy()
    return output


class CudaGraph:
    def __init__(
        self,
        model: nn.Module,
        tensor: Array,
        precision: str,
        layout: torch.memory_format,
        compiles: bool,
    ) -> None:
        self.model = on_gpu(model, precision, layout)
        self.uploaded = torch.from_numpy(tensor).to("cuda")
        self.input = laid_out(self.uploaded.to(DTYPES[precision]), layout)
        self.graph = torch.cuda.CUDAGraph()
        # SAM makes indices as it runs, and a graph cannot copy those from the host.
        with torch.no_grad(), torch.device("cuda"):
            self.model(self.input)  # A detector makes its anchors at its first run.
            if compiles:
                self.model = torch.compile(self.model, dynamic=False, options={"freezing": True})
            for _ in range(3):
                self.model(self.input)
            torch.cuda.synchronize()
            with torch.cuda.graph(self.graph):
                self.output = self.model(self.input)

    def replay(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()

    def run(self, tensor: Array) -> Array:
        """From f32 in ordinary memory to the same. Types and layouts change on the device."""
        self.uploaded.copy_(torch.from_numpy(tensor))
        self.input.copy_(self.uploaded)
        self.graph.replay()
        output: Array = self.output.float().contiguous().cpu().numpy()
        return output


def capture(model: nn.Module, tensor: Array, precision: str) -> list[CudaGraph]:
    """Eager in both layouts, and compiled, where the compiler chooses the inner ones."""
    layouts = [torch.contiguous_format, torch.channels_last]
    graphs = [CudaGraph(model, tensor, precision, layout, False) for layout in layouts]
    return [*graphs, CudaGraph(model, tensor, precision, layouts[precision == "fp16"], True)]
