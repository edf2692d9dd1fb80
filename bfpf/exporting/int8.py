"""Layers that trace into ONNX Runtime's int8 operators.

Each token is scaled on its own. The stock quantiser scales a whole batch at once, which makes a text's scores
depend on its neighbours.
"""

from typing import Any

import torch
from torch import Tensor, nn

from modeling_bfpf.base import BfpfPreTrainedModel

from ..inference.batching import Batch
from ..inference.torch_backend import raw_scores, tensors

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
    """The bias makes up for what rounding the weights does to the `usual` input."""

    def __init__(self, layer: nn.Linear, usual: Tensor) -> None:
        super().__init__()
        weight, scale = _by_row(layer.weight, _WEIGHT_STEPS)
        self.weight = nn.Buffer(weight.T.contiguous())
        self.scale = nn.Buffer(scale[:, 0])
        self.bias = nn.Buffer((layer.bias + (layer.weight - weight * scale) @ usual).detach())

    def forward(self, states: Tensor) -> Tensor:
        peak = torch.maximum(states.amax(1, keepdim=True), -states.amin(1, keepdim=True)) + 1e-12
        return _Product.apply(states * peak.reciprocal(), self.weight, self.scale) * peak + self.bias


class _Embedding(nn.Module):
    def __init__(self, layer: nn.Embedding) -> None:
        super().__init__()
        self.weight, self.scale = map(nn.Buffer, _by_row(layer.weight, 127))

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight.index_select(0, ids).float() * self.scale.index_select(0, ids)


def quantise(model: BfpfPreTrainedModel, sample: Batch) -> BfpfPreTrainedModel:
    """Turns the embeddings and the encoder's linear layers into int8, in place. `sample` is any ordinary text."""
    layers = model.bert.encoder.layer
    usual: dict[nn.Module, Tensor] = {}
    linear = {name: module for name, module in layers.named_modules() if isinstance(module, nn.Linear)}
    hooks = [
        layer.register_forward_pre_hook(lambda module, inputs: usual.update({module: inputs[0].mean(0)}))
        for layer in linear.values()
    ]
    with torch.no_grad():
        raw_scores(model, **tensors(sample, model))
    for hook in hooks:
        hook.remove()
    # A classifier's last keys and values are never called, only read, and so stay in float32.
    for name, layer in linear.items():
        if layer in usual:
            layers.set_submodule(name, _Linear(layer, usual[layer]))
    embeddings = model.bert.embeddings
    embeddings.word_embeddings = _Embedding(embeddings.word_embeddings)
    embeddings.position_embeddings = _Embedding(embeddings.position_embeddings)
    return model
