"""The GPU peer: PyTorch with cuDNN in true fp32, batch norm folded, replayed as a CUDA graph."""

import copy

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cases import Array
from runners import median_ms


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
    def __init__(self, model: nn.Module, tensor: Array, layout: torch.memory_format) -> None:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
        self.model = copy.deepcopy(model)
        fold_batch_norms(self.model)
        for parameter in self.model.cuda().parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=layout)
        self.input = torch.from_numpy(tensor).cuda().contiguous(memory_format=layout)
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
        return [self.output.cpu().numpy()]

    def time(self, runs: int) -> float:
        return median_ms(self.replay, runs)


def capture(model: nn.Module, tensor: Array) -> CudaGraph:
    """The faster of PyTorch's two layouts."""
    layouts = (torch.contiguous_format, torch.channels_last)
    return min((CudaGraph(model, tensor, layout) for layout in layouts), key=lambda g: g.time(50))
