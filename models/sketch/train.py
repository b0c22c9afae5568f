"""Trains the demo's network, which draws the outlines in a photo, and writes network.onnx.

It learns from generated pictures alone: piles of shaded, textured shapes, whose outlines are known.
So it learns to draw where one surface ends, and to leave noise and shading out.

    python models/sketch/train.py
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

SIZE = 64
DILATIONS = (1, 1, 2, 1)
WIDTH = 16
STEPS = 1500


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.rand(shape) * (high - low) + low


def blur(images: Tensor, taps: list[float], stride: int = 1) -> Tensor:
    row = torch.tensor(taps) / sum(taps)
    kernel = torch.outer(row, row).expand(3, 1, -1, -1)
    padded = functional.pad(images, [len(taps) // 2] * 4, mode="reflect")
    return functional.conv2d(padded, kernel, stride=stride, groups=3)


def make_pictures(count: int) -> tuple[Tensor, Tensor]:
    """Pictures on the 0..255 scale, and their outlines."""
    fine = 2 * SIZE
    y, x = torch.meshgrid(torch.linspace(0, 1, fine), torch.linspace(0, 1, fine), indexing="ij")
    base = uniform(30, 225, count, 3, 1, 1)
    contrast = uniform(20, 120, count, 1, 1, 1)
    image = base.expand(-1, -1, fine, fine)
    surface = torch.zeros(count, 1, fine, fine)
    for number in range(1, 15):
        cx, cy, angle, stretch, power = torch.rand(5, count, 1, 1, 1)
        radius = 0.7 * 0.82**number
        u = (x - cx) * torch.cos(7 * angle) + (y - cy) * torch.sin(7 * angle)
        v = (y - cy) * torch.cos(7 * angle) - (x - cx) * torch.sin(7 * angle)
        order = 1 + 4 * power
        inside = (u / radius / (1 + 2 * stretch)).abs() ** order + (v / radius).abs() ** order < 1
        tint = uniform(-1, 1, count, 1, 1, 1) + uniform(-0.5, 0.5, count, 3, 1, 1)
        colour = base + contrast * (tint + u * uniform(-1, 1, count, 1, 1, 1))
        image = torch.where(inside, colour, image)
        surface = torch.where(inside, number, surface)
    edges = functional.max_pool2d(surface, 3, 1, 1) != -functional.max_pool2d(-surface, 3, 1, 1)

    image = functional.avg_pool2d(image, 2)
    image = torch.lerp(image, blur(image, [1, 4, 6, 4, 1]), uniform(0, 1, count, 1, 1, 1))
    for cell in (1, 2, 4):
        grain = torch.randn(count, 1, SIZE // cell, SIZE // cell) * uniform(0, 5, count, 1, 1, 1)
        image = image + functional.interpolate(grain, size=SIZE, mode="bilinear")
    image = image + torch.randn_like(image) * uniform(0, 4, count, 1, 1, 1)
    return image.clamp(0, 255), functional.max_pool2d(edges.float(), 2)


def features(images: Tensor) -> Tensor:
    """What sketch.json computes ahead of the network: three pyramid levels, at full size."""
    levels = [images]
    for _ in range(2):
        levels.append(blur(levels[-1], [1, 4, 6, 4, 1], stride=2))
    enlarged = [functional.interpolate(level, size=SIZE, mode="bilinear") for level in levels]
    return (torch.cat(enlarged, dim=1) - 128) / 32


def train() -> list[nn.Conv2d]:
    torch.manual_seed(0)
    widths = (9, *[WIDTH] * len(DILATIONS))
    layers = [nn.Conv2d(widths[i], WIDTH, 3, dilation=d) for i, d in enumerate(DILATIONS)]
    layers.append(nn.Conv2d(WIDTH, 1, 1))
    network = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    batches = [make_pictures(16) for _ in range(150)]
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    inner = slice(sum(DILATIONS), -sum(DILATIONS))
    for step in range(STEPS):
        pictures, outlines = batches[step % len(batches)]
        logits = network(features(pictures))
        loss = functional.binary_cross_entropy_with_logits(logits, outlines[..., inner, inner])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        if step % 250 == 0 or step == STEPS - 1:
            print(f"step {step}: loss {loss.item():.3f}")
    return layers


def to_onnx(layers: list[nn.Conv2d]) -> onnx.ModelProto:
    """The network, behind a border of repeated pixels that keeps the picture's size."""
    margin = [0, 0, sum(DILATIONS), sum(DILATIONS)]
    weights = [numpy_helper.from_array(np.array(margin * 2), "pads")]
    nodes = [helper.make_node("Pad", ["features", "pads"], ["padded"], mode="edge")]
    for i, layer in enumerate(layers):
        inputs = [nodes[-1].output[0]]
        for name, parameter in layer.named_parameters():
            inputs.append(f"{name}{i}")
            weights.append(numpy_helper.from_array(parameter.detach().numpy(), inputs[-1]))
        nodes.append(helper.make_node("Conv", inputs, [f"conv{i}"], dilations=layer.dilation))
        activation, output = ("Sigmoid", "ink") if layer is layers[-1] else ("Relu", f"relu{i}")
        nodes.append(helper.make_node(activation, [f"conv{i}"], [output]))
    graph = helper.make_graph(
        nodes,
        "sketch",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, 9, "height", "width"])],
        [helper.make_tensor_value_info("ink", TensorProto.FLOAT, [1, 1, "height", "width"])],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(to_onnx(train()), Path(__file__).with_name("network.onnx"))
