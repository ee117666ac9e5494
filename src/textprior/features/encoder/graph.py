"""An encoder's layers as an ONNX graph with 8-bit products.

Published ONNX files give only the last layer, and quantize a whole batch by one scale, so that a
text's states depend on its neighbours. Here each token has its own scale.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from textprior.features.encoder.pretrained import ACTIVATIONS, Pretrained

_FUSED = "com.microsoft"
# Without VNNI, x86 sums pairs of products in 16 bits, which weights of 8 bits would overflow.
_LARGEST_WEIGHT = 63
# In wide models a few dimensions of the states dwarf the others, and would take up all 8 bits.
_NARROWEST_WITH_OUTLIERS, _OUTLIERS = 512, 16


def build_graph(model: Pretrained, layers: list[int], length: int, quantize: bool = True) -> bytes:
    """Return a graph from "embedded", (windows, tokens, embedding), to the states of `layers`."""
    graph = _Graph(model, quantize)
    states = graph.norm("embedded", "embeddings.LayerNorm")
    if "embeddings_project.weight" in model:
        states = graph.op("MatMul", states, model["embeddings_project.weight"].T)
        states = graph.op("Add", states, model["embeddings_project.bias"])
    attention_bias = []
    table = model.attention_bias(length)
    if table is not None:
        tokens = graph.op("Shape", "embedded", start=1, end=2)
        ends = graph.op("Concat", tokens, tokens, axis=0)
        starts, axes = np.array([[0, 0], [2, 3]], np.int64)
        attention_bias = ["", graph.op("Slice", table, starts, ends, axes)]
    outputs = []
    for layer in range(max(layers)):
        states = graph.layer(states, layer, attention_bias)
        outputs.append(states)
    return graph.serialized([outputs[layer - 1] for layer in layers])


def quantize_rows(matrix: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 values up to `largest`, and each row's scale."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)) / largest + 1e-12
    scaled = matrix / scales[:, None]
    return np.round(scaled, out=scaled).astype(np.int8), scales


def _outliers(model: Pretrained) -> np.ndarray | None:
    """Return the dimensions in which the layer norms' gains and biases are the most unusual."""
    norms = np.stack([model[name] for name in model.names if "_norm." in name])
    if norms.shape[1] < _NARROWEST_WITH_OUTLIERS:
        return None
    distances = np.abs(norms - np.median(norms, axis=1, keepdims=True))
    return np.argsort(-distances.sum(axis=0), kind="stable")[:_OUTLIERS].astype(np.int64)


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, model: Pretrained, quantize: bool) -> None:
        self.model, self.quantize = model, quantize
        self.outliers = _outliers(model) if quantize else None
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def layer(self, states: str, layer: int, attention_bias: list[str]) -> str:
        model, parts = self.model, [f"{layer}.{part}" for part in ("query", "key", "value")]
        joined = self.state_product(states, np.vstack([model[f"{part}.weight"] for part in parts]))
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=-1))
        attended = self.op(
            "MultiHeadAttention",
            *parts,
            np.hstack([model[f"{part}.bias"] for part in parts]),
            *attention_bias,
            domain=_FUSED,
            num_heads=model.config["num_attention_heads"],
        )
        states = self.residual(attended, states, f"{layer}.mix")
        hidden = self.state_product(states, model[f"{layer}.up.weight"])
        activation = ACTIVATIONS[model.config["hidden_act"]]
        hidden = self.op(activation, hidden, model[f"{layer}.up.bias"], domain=_FUSED)
        return self.residual(hidden, states, f"{layer}.down", after_gelu=True)

    def residual(self, inputs: str, states: str, name: str, after_gelu: bool = False) -> str:
        change = self.product(inputs, self.model[f"{name}.weight"], after_gelu)
        change = self.op("Add", change, self.model[f"{name}.bias"])
        return self.norm(self.op("Add", change, states), f"{name}_norm")

    def norm(self, states: str, name: str) -> str:
        model, epsilon = self.model, float(self.model.config["layer_norm_eps"])
        gain, bias = model[f"{name}.weight"], model[f"{name}.bias"]
        return self.op("LayerNormalization", states, gain, bias, epsilon=epsilon)

    def state_product(self, states: str, weight: np.ndarray) -> str:
        """Return `product`, with the outlying dimensions in 32 bits (Dettmers et al., 2022)."""
        if self.outliers is None:
            return self.product(states, weight)
        usual = np.ones(weight.shape[1], np.float32)
        usual[self.outliers] = 0
        apart = self.op("Gather", states, self.outliers, axis=2)
        exact = self.op("MatMul", apart, weight[:, self.outliers].T)
        return self.op("Add", self.product(self.op("Mul", states, usual), weight * usual), exact)

    def product(self, inputs: str, weight: np.ndarray, after_gelu: bool = False) -> str:
        """Return inputs @ weight.T."""
        if not self.quantize:
            return self.op("MatMul", inputs, weight.T)
        # GELU never falls below −0.17, so nearly all of the 256 levels can go above zero.
        zero, floor = (16, 2.5) if after_gelu else (128, 1e-6)
        sizes = inputs if after_gelu else self.op("Abs", inputs)
        # Pooling finds each token's largest value sooner than ReduceMax does.
        largest = self.op("Max", self.op("GlobalMaxPool", sizes), np.float32(floor))
        steps = self.op("Mul", largest, np.float32(1 / (255 - zero)))
        levels = self.quantized(inputs, steps, zero)
        values, scales = quantize_rows(weight, _LARGEST_WEIGHT)
        arguments = levels, values.T, np.float32(1), scales, np.uint8(zero)
        return self.op("Mul", self.op("MatMulIntegerToFloat", *arguments, domain=_FUSED), steps)

    def quantized(self, inputs: str, steps: str, zero: int) -> str:
        """Round each token's values to 8 bits, in steps of its own."""
        tokens = self.op("Flatten", inputs, axis=2)
        steps = self.op("Reshape", steps, np.array([-1], np.int64))
        zeros = self.op("Expand", np.uint8(zero), self.op("Shape", steps))
        levels = self.op("QuantizeLinear", tokens, steps, zeros, axis=0)
        return self.op("Reshape", levels, self.op("Shape", inputs))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add one node. An input is a result's name, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"result{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def serialized(self, outputs: list[str]) -> bytes:
        first, *last = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["windows", "tokens", None])
            for name in ("embedded", *outputs)
        )
        graph = helper.make_graph(self.nodes, "encoder", [first], last, self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
