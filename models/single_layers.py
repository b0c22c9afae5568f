"""Kinds of layer that the benchmark's networks lack, each at a size from a real model."""

import torch
from torch import nn
from torch.nn import functional

from picture_makers import Residual


class SelfAttention(nn.Module):
    def __init__(self, heads: int, features: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(heads * features)
        self.operands = nn.ModuleList(nn.Linear(heads * features, heads * features) for _ in "qkv")
        self.output = nn.Linear(heads * features, heads * features)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(x)
        q, k, v = (each(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for each in self.operands)
        mixed = functional.scaled_dot_product_attention(q, k, v)
        return self.output(mixed.transpose(1, 2).flatten(2))


class DeformableAttention(nn.Module):
    """As in Deformable DETR. The input has the pixels of each square level in turn."""

    HEADS, FEATURES, POINTS = 8, 32, 4
    SIDES = (80, 40, 20)
    INPUT = (sum(side * side for side in SIDES), HEADS * FEATURES)

    def __init__(self, queries: int) -> None:
        super().__init__()
        width, samples = self.INPUT[1], self.HEADS * len(self.SIDES) * self.POINTS
        self.values, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.offsets, self.weights = nn.Linear(width, 2 * samples), nn.Linear(width, samples)
        self.centres = nn.Parameter(2 * torch.rand(queries, 1, 1, 1, 2) - 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        queries = x[0, : len(self.centres)]
        offsets = self.offsets(queries).unflatten(1, (self.HEADS, -1, self.POINTS, 2))
        places = (self.centres + 0.05 * offsets).transpose(0, 1)
        weights = self.weights(queries).unflatten(1, (self.HEADS, -1)).softmax(2).transpose(0, 1)
        levels = self.values(x[0]).split([side * side for side in self.SIDES])
        samples = [
            functional.grid_sample(
                level.T.reshape(self.HEADS, -1, side, side), places[:, :, i], align_corners=False
            )
            for i, (level, side) in enumerate(zip(levels, self.SIDES, strict=True))
        ]
        mixed = (torch.stack(samples, 3).flatten(3) * weights[:, None]).sum(3)
        return self.output(mixed.flatten(0, 1).T)[None]


def video_resnet() -> nn.Module:
    from torchvision.models.video import r3d_18

    return r3d_18()


def volume_unet(width: int = 32) -> nn.Module:
    """The first two levels of a 3-D U-Net, down and up again."""

    def layer(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
        convolution = nn.Conv3d(inputs, outputs, 3, stride, 1)
        return [convolution, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU()]

    lower = Residual(
        *layer(width, 2 * width, 2),
        *layer(2 * width, 2 * width),
        nn.ConvTranspose3d(2 * width, width, 2, 2),
    )
    return nn.Sequential(
        *layer(1, width), *layer(width, width), lower, *layer(width, width), nn.Conv3d(width, 4, 1)
    )


def separable_video_blocks(width: int = 48, inner: int = 108) -> nn.Module:
    """Three of X3D's blocks, whose 3-D convolution is depthwise."""
    return nn.Sequential(
        *(
            Residual(
                nn.Conv3d(width, inner, 1),
                nn.ReLU(),
                nn.Conv3d(inner, inner, 3, padding=1, groups=inner),
                nn.SiLU(),
                nn.Conv3d(inner, width, 1),
            )
            for _ in range(3)
        )
    )
