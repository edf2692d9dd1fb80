"""Layers that trace into ONNX Runtime's int8 operators.

Each token is scaled on its own. The stock quantiser scales a whole batch at once, which makes a text's scores
depend on its neighbours.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHT_STEPS, _INPUT_STEPS = 63, 127


def _by_row(weight: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    scale = weight.detach().abs().amax(1, keepdim=True).clamp(min=1e-12) / steps
    return (weight.detach() / scale).round().to(torch.int8), scale


class _Product(torch.autograd.Function):
    """`unit` (tokens, in), which lies within ±1, times int8 `weight` (in, out), times `scale` (out,)."""

    @staticmethod
    def forward(context: Any, unit: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        return (unit * _INPUT_STEPS).round() / _INPUT_STEPS @ weight.float() * scale

    @staticmethod
    def symbolic(graph: Any, unit: Any, weight: Any, scale: Any) -> Any:
        step = graph.op("Constant", value_t=torch.tensor(1 / _INPUT_STEPS))
        zero = graph.op("Constant", value_t=torch.tensor(128, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", unit, step, zero)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, weight, step, scale, zero)
        return product.setType(unit.type().with_sizes([None, weight.type().sizes()[1]]))


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, scale = _by_row(layer.weight, _WEIGHT_STEPS)
        self.weight = nn.Buffer(weight.T.contiguous())
        self.scale = nn.Buffer(scale[:, 0])
        self.bias = layer.bias

    def forward(self, states: Tensor) -> Tensor:
        peak = torch.maximum(states.amax(1, keepdim=True), -states.amin(1, keepdim=True)) + 1e-12
        return _Product.apply(states * peak.reciprocal(), self.weight, self.scale) * peak + self.bias


class _Embedding(nn.Module):
    def __init__(self, layer: nn.Embedding) -> None:
        super().__init__()
        self.weight, self.scale = map(nn.Buffer, _by_row(layer.weight, 127))

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight.index_select(0, ids).float() * self.scale.index_select(0, ids)


def quantise(model: Any) -> Any:
    """A copy with the word embeddings and the encoder's linear layers in int8."""
    model = copy.deepcopy(model)
    model.set_input_embeddings(_Embedding(model.get_input_embeddings()))
    layers = model.bert.encoder.layer
    # A classifier's last keys and values meet only the answer slots, through their plain weights.
    last = f"{len(layers) - 1}.attention.self"
    spared = (f"{last}.key", f"{last}.value") if hasattr(model.prompt, "answers") else ()
    for name, module in list(layers.named_modules()):
        if isinstance(module, nn.Linear) and name not in spared:
            layers.set_submodule(name, _Linear(module))
    return model
