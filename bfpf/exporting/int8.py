"""Layers that trace into ONNX Runtime's int8 operators.

The stock quantiser scales a whole batch at once, which makes a text's scores depend on its neighbours. Here each
token is scaled on its own. A pruned model has no outlying features, and so gets fixed scales, which cost less.
"""

from typing import Any

import torch
from torch import Tensor, nn

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.prompt import NgramScores

from ..inference.batching import Batch
from ..inference.torch_backend import raw_scores, recording, tensors

# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHT_STEPS, _INPUT_STEPS = 63, 127
_MARGIN = 1.2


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


class _FixedProduct(torch.autograd.Function):
    """`states` (tokens, in), rounded to multiples of `step`, times int8 `weight` and `scale`, plus `bias`."""

    @staticmethod
    def forward(
        context: Any, states: Tensor, step: Tensor, zero: Tensor, weight: Tensor, scale: Tensor, bias: Tensor
    ) -> Tensor:
        rounded = ((states / step).round() + zero).clamp(0, 255) - zero
        return rounded @ weight.float() * (step * scale) + bias

    @staticmethod
    def symbolic(graph: Any, states: Any, step: Any, zero: Any, weight: Any, scale: Any, bias: Any) -> Any:
        rounded, no_offset = (
            graph.op("QuantizeLinear", states, step, zero),
            graph.op("Constant", value_t=torch.tensor(0, dtype=torch.int8)),
        )
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, weight, step, scale, zero, no_offset, bias)
        return product.setType(states.type().with_sizes([None, weight.type().sizes()[1]]))


class _FixedLinear(_Linear):
    """Its scale covers the range of the `extremes`, with a margin."""

    def __init__(self, layer: nn.Linear, usual: Tensor, extremes: Tensor) -> None:
        super().__init__(layer, usual)
        low, high = _MARGIN * extremes.min().clamp(max=0), _MARGIN * extremes.max().clamp(min=1e-6)
        self.step = nn.Buffer((high - low) / 255)
        self.zero = nn.Buffer((-low / self.step).round().to(torch.uint8))

    def forward(self, states: Tensor) -> Tensor:
        return _FixedProduct.apply(states, self.step, self.zero, self.weight, self.scale, self.bias)


class _Embedding(nn.Module):
    def __init__(self, layer: nn.Embedding) -> None:
        super().__init__()
        self.weight, self.scale = map(nn.Buffer, _by_row(layer.weight, 127))

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight.index_select(0, ids).float() * self.scale.index_select(0, ids)


def quantise(model: BfpfPreTrainedModel, sample: Batch, varied: Batch | None = None) -> BfpfPreTrainedModel:
    """Turns the embeddings and the encoder's linear layers into int8, in place.

    `sample` is any ordinary text. With `varied` rows, the activations get fixed scales that cover those rows.
    """
    layers = model.bert.encoder.layer
    linear = {name: module for name, module in layers.named_modules() if isinstance(module, nn.Linear)}

    def inputs_on(batch: Batch) -> dict[nn.Module, Tensor]:
        with torch.no_grad(), recording(list(linear.values())) as calls:
            raw_scores(model, **tensors(batch, model))
        return {layer: inputs[0] for layer, (inputs, _) in calls.items()}

    usual, extremes = inputs_on(sample), inputs_on(varied) if varied else {}
    # A classifier's last keys and values are never called, only read, and so stay in float32.
    for name, layer in linear.items():
        if layer in usual:
            mean = usual[layer].mean(0)
            layers.set_submodule(name, _FixedLinear(layer, mean, extremes[layer]) if varied else _Linear(layer, mean))
    embeddings = model.bert.embeddings
    embeddings.word_embeddings = _Embedding(embeddings.word_embeddings)
    embeddings.position_embeddings = _Embedding(embeddings.position_embeddings)
    for part in model.prompt.children():
        if isinstance(part, NgramScores):
            part.set_submodule("table", _Embedding(part.table))
    return model
