"""Two networks that make pictures, for the benchmark: an upscaler and a diffusion decoder."""

import torch
from torch import nn
from torch.nn import functional


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def doubling(channels: int) -> list[nn.Module]:
    return [nn.Upsample(scale_factor=2), convolution(channels, channels)]


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, scale: float = 1, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.branch = nn.Sequential(*layers)
        self.scale = scale
        self.skip = skip or nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        branch = self.branch(x)
        return self.skip(x) + (branch if self.scale == 1 else branch * self.scale)


class DenseLayers(nn.Module):
    """Each of five layers reads the input, and the results of all the layers before it."""

    def __init__(self, width: int, growth: int = 32) -> None:
        super().__init__()
        self.layers = nn.ModuleList(convolution(width + i * growth, growth) for i in range(4))
        self.last = convolution(width + 4 * growth, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = [x]
        for layer in self.layers:
            parts.append(functional.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return self.last(torch.cat(parts, 1))


def esrgan(groups: int = 6, width: int = 64) -> nn.Module:
    """Upscales by 4, with three dense blocks in each group."""
    trunk = [
        Residual(*(Residual(DenseLayers(width), scale=0.2) for _ in range(3)), scale=0.2)
        for _ in range(groups)
    ]
    layers = [convolution(3, width), Residual(*trunk, convolution(width, width))]
    for step in (doubling(width), doubling(width), [convolution(width, width)]):
        layers += [*step, nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, convolution(width, 3))


def normalised(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.GroupNorm(32, inputs, eps=1e-6), nn.SiLU(), convolution(inputs, outputs)]


def decoder_block(inputs: int, outputs: int) -> nn.Module:
    skip = None if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
    return Residual(*normalised(inputs, outputs), *normalised(outputs, outputs), skip=skip)


def diffusion_decoder() -> nn.Module:
    """Stable Diffusion's VAE decoder without its attention. It upscales by 8."""
    width = 512
    layers = [nn.Conv2d(4, 4, 1), convolution(4, width)]
    layers += [decoder_block(width, width) for _ in range(2)]
    for level, outputs in enumerate((512, 512, 256, 128)):
        if level > 0:
            layers += doubling(width)
        for _ in range(3):
            layers.append(decoder_block(width, outputs))
            width = outputs
    return nn.Sequential(*layers, *normalised(width, 3))
