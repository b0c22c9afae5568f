"""Writes distilgpt2 and SmolLM2-135M with weights of 4 bits, by ONNX Runtime's quantiser.

python models/export_language_models.py build/models

SmolLM2 is written in ONNX Runtime's own operators, as its model builder writes a Llama.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.torch import load_file

from export_sequences import export_decoder

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MICROSOFT = "com.microsoft"
MOST_TOKENS = 2048


class Llama:
    """Takes tokens, a mask and each layer's keys and values. Gives logits and the new cache."""

    def __init__(self, repository: str) -> None:
        self.config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
        stored = load_file(hf_hub_download(repository, "model.safetensors"))
        self.weights = {name: tensor.float().numpy() for name, tensor in stored.items()}
        self.head_size = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.graph = helper.make_graph([], "llama", [], [])

    def constant(self, array: npt.ArrayLike) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def add(self, op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        """Gives the name of the first output. `more` names the others."""
        name = f"{op}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name, *more], name, **attributes))
        return name

    def project(self, x: str, *names: str) -> str:
        matrix = np.concatenate([self.weights[f"{name}.weight"] for name in names])
        return self.add("MatMul", x, self.constant(matrix.T))

    def normalise(self, x: str, residual: str, name: str) -> tuple[str, str]:
        """Of their sum; and that sum."""
        scale, total = self.constant(self.weights[f"{name}.weight"]), f"{name}.sum"
        settings = {"domain": MICROSOFT, "epsilon": self.config["rms_norm_eps"]}
        op = "SkipSimplifiedLayerNormalization"
        return self.add(op, x, residual, scale, more=("", "", total), **settings), total

    def positions(self) -> list[str]:
        """The inputs of GroupQueryAttention that all layers share."""
        counts = self.add("ReduceSum", "mask", self.constant([1]), keepdims=0)
        last = self.add("Sub", counts, self.constant(1))
        total = self.add("Gather", self.add("Shape", "mask"), self.constant(1))
        rates = self.config["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(MOST_TOKENS), rates)
        return [
            *(self.add("Cast", x, to=TensorProto.INT32) for x in (last, total)),
            *(self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)),
        ]

    def attend(self, x: str, layer: int, positions: list[str]) -> str:
        name, shared = f"model.layers.{layer}.self_attn", self.config["num_key_value_heads"]
        past, present = (
            tuple(f"{when}_{2 * layer + i}" for i in (0, 1)) for when in ("past", "present")
        )
        for ports, names, axis in (
            (self.graph.input, past, "past"),
            (self.graph.output, present, "all"),
        ):
            shape = ["batch", shared, axis, self.head_size]
            ports.extend(helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in names)
        packed = self.project(x, *(f"{name}.{part}_proj" for part in "qkv"))
        heads = self.add(
            "GroupQueryAttention",
            *(packed, "", "", *past, *positions),
            more=present,
            domain=MICROSOFT,
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=shared,
            do_rotary=1,
        )
        return self.project(heads, f"{name}.o_proj")

    def feed_forward(self, x: str, name: str) -> str:
        gate, up = (self.project(x, f"{name}.{part}_proj") for part in ("gate", "up"))
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.project(gated, f"{name}.down_proj")

    def build(self) -> onnx.ModelProto:
        declare = helper.make_tensor_value_info
        for name, axis in (("tokens", "new"), ("mask", "all")):
            self.graph.input.append(declare(name, TensorProto.INT64, ["batch", axis]))
        shape = ["batch", "new", self.config["vocab_size"]]
        self.graph.output.append(declare("logits", TensorProto.FLOAT, shape))
        positions = self.positions()
        total = self.add(
            "Gather", self.constant(self.weights["model.embed_tokens.weight"]), "tokens"
        )
        scale = self.constant(self.weights["model.layers.0.input_layernorm.weight"])
        x = self.add(
            "SimplifiedLayerNormalization", total, scale, epsilon=self.config["rms_norm_eps"]
        )
        layers = [f"model.layers.{i}" for i in range(self.config["num_hidden_layers"])]
        later = [*(f"{name}.input_layernorm" for name in layers[1:]), "model.norm"]
        for layer, (name, norm) in enumerate(zip(layers, later, strict=True)):
            x = self.attend(x, layer, positions)
            x, total = self.normalise(x, total, f"{name}.post_attention_layernorm")
            x, total = self.normalise(self.feed_forward(x, f"{name}.mlp"), total, norm)
        self.project(x, "model.embed_tokens")
        self.graph.node[-1].output[0] = "logits"
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


def split_gemms(model: onnx.ModelProto) -> onnx.ModelProto:
    """The quantiser takes only MatMul. GPT-2's layers are Gemms with plain attributes."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Gemm":
            nodes.append(node)
            continue
        product = f"{node.output[0]}_product"
        nodes.append(helper.make_node("MatMul", node.input[:2], [product], product))
        nodes.append(helper.make_node("Add", [product, node.input[2]], node.output, node.name))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def quantise(model: onnx.ModelProto, path: Path, *operators: str) -> None:
    quantiser = MatMulNBitsQuantizer(model, block_size=32, op_types_to_quantize=operators)
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the .onnx files")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    plain = folder / "distilgpt2.onnx"
    if not plain.exists():
        export_decoder(plain)
    quantise(split_gemms(onnx.load(plain)), folder / "distilgpt2_4bit.onnx", "MatMul")
    quantise(Llama(SMOLLM2).build(), folder / "smollm2_4bit.onnx", "MatMul", "Gather")


if __name__ == "__main__":
    main()
