"""The GPU peer: PyTorch with cuDNN and no TF32, batch norm folded, replayed as a CUDA graph."""

import copy

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cases import Array
from runners import median_ms

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


def fold_batch_norms(module: nn.Module) -> None:
    """In these models a batch norm is the sibling that follows its convolution."""
    children = list(module.named_children())
    for (name, first), (norm_name, norm) in zip(children, children[1:], strict=False):
        if isinstance(first, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(first, norm))
            # timm's MobileNetV2 keeps the activation inside the norm.
            setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
    for child in module.children():
        fold_batch_norms(child)


class CudaGraph:
    def __init__(
        self, model: nn.Module, tensor: Array, dtype: torch.dtype, layout: torch.memory_format
    ) -> None:
        self.model = copy.deepcopy(model)
        fold_batch_norms(self.model)
        for parameter in self.model.to("cuda", dtype).parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=layout)
        self.input = torch.from_numpy(tensor).to("cuda", dtype).contiguous(memory_format=layout)
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            for _ in range(3):
                self.model(self.input)
            torch.cuda.synchronize()
            with torch.cuda.graph(self.graph):
                self.output = self.model(self.input)

    def replay(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()

    def outputs(self) -> list[Array]:
        self.replay()
        return [self.output.float().cpu().numpy()]


def run_plainly(model: nn.Module, tensor: Array) -> list[Array]:
    """In fp32 on the CPU, as a reference."""
    with torch.no_grad():
        return [model(torch.from_numpy(tensor)).numpy()]


def capture(model: nn.Module, tensor: Array, precision: str) -> CudaGraph:
    """The faster of PyTorch's two layouts."""
    dtype = torch.float16 if precision == "fp16" else torch.float32
    layouts = (torch.contiguous_format, torch.channels_last)
    graphs = (CudaGraph(model, tensor, dtype, layout) for layout in layouts)
    return min(graphs, key=lambda graph: median_ms(graph.replay, 50))
