"""Builds the narrow model, and fits each of its matrices by least squares to what the whole model computes.

The layers are fitted in order, each on the narrow model's own states, so each corrects the errors before it.
Shapes: T tokens, H the whole model's hidden size, W the narrow model's.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling_bfpf import BfpfConfig
from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.encoder import AddAndNorm, Layer, Packing

from ..tuning.embedding import ProjectedEmbedding
from ..tuning.linear import fit_linear, least_squares
from .calibration import Calibration, EncoderInput

_UNITS_PER_WIDTH = 2
_UNIT_MULTIPLE = 16  # Matrix products are fastest on multiples of the vector width.
_OFFSET = 1.0
_WANTED_WEIGHT = 8.0  # A classifier reads its last layer at the mask alone, so those tokens count for more there.


class _States(NamedTuple):
    whole: Tensor  # (T, H)
    narrow: Tensor  # (T, W)


@torch.no_grad()
def narrowed(model: BfpfPreTrainedModel, calibration: Calibration, width: int) -> BfpfPreTrainedModel:
    """A model `width` wide. Its output layer is not fitted yet, and its word embeddings are a `ProjectedEmbedding`."""
    layers = model.bert.encoder.layers
    head_size = layers[0].self_attention.head_size
    heads = _most_important(calibration.head_importance, max(1, round(width / head_size)), 1)
    units = _most_important(calibration.unit_importance, _UNITS_PER_WIDTH * width, _UNIT_MULTIPLE)
    shape = {"head_size": head_size, "layer_heads": list(map(len, heads)), "layer_units": list(map(len, units))}
    config = BfpfConfig.from_dict(
        {
            **model.config.to_dict(),
            "hidden_size": width,
            "hidden_dropout_prob": 0.0,
            **shape,
        }
    )
    narrow = type(model)(config).to(model.device).eval()

    for name in {"ngrams", "gate", "gate_ngrams"} & dict(model.prompt.named_children()).keys():
        narrow.prompt.add_module(name, model.prompt.get_submodule(name))
    inputs = calibration.inputs
    projection = _Projection(calibration.directions, width)
    states = _fit_embeddings(model, narrow, inputs, projection)
    weights = torch.ones(len(states.whole), device=model.device)
    for depth, (layer, thin) in enumerate(zip(layers, narrow.bert.encoder.layers, strict=True)):
        if depth == len(layers) - 1:
            weights += _WANTED_WEIGHT * torch.cat([batch.wanted[batch.mask] for batch in inputs])
        columns = (heads[depth][:, None] * head_size + torch.arange(head_size, device=model.device)).flatten()
        states = _fit_layer(layer, thin, columns, units[depth], states, inputs, projection, weights)

    # The classifier's transform starts out nearly linear, with its inputs on the straight part of the GELU.
    transform = narrow.cls.predictions.transform.dense
    transform.weight.copy_(torch.eye(width))
    transform.bias.fill_(2.0)
    return narrow


def _most_important(importance: list[Tensor], per_layer: int, multiple: int) -> list[Tensor]:
    """The indices to keep in each layer. The ranking is over all layers, so a layer may keep more or fewer."""
    scaled = [scores / scores.norm().clamp(min=1e-20) for scores in importance]
    ranked = torch.cat(scaled).sort(descending=True).values
    least = ranked[min(len(ranked), per_layer * len(scaled)) - 1]
    counts = [max(1, round(int((scores >= least).sum()) / multiple)) * multiple for scores in scaled]
    return [
        scores.topk(min(count, len(scores))).indices.sort().values for scores, count in zip(scaled, counts, strict=True)
    ]


class _Projection:
    """Maps the whole model's states to those that the narrow model should have.

    A layer norm would erase the length of a projected state, which carries information. So each state also holds a
    constant vector as long as a usual state, beside which the norm acts almost linearly.
    """

    def __init__(self, directions: Tensor, width: int) -> None:
        # The first column is the mean that a layer norm removes. The others spread each direction over all features.
        random = torch.randn(width, width, generator=torch.Generator().manual_seed(0))
        basis = torch.linalg.qr(random.index_fill(1, torch.tensor(0), 1.0)).Q.to(directions.device)
        self.matrix = directions[:, : width - 2] @ basis[:, 2:].T  # (H, W)
        self.constant = basis[:, 1] * _OFFSET

    def scaled(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The matrix and the bias that give these states unit variance in each feature."""
        mean, width = states.mean(0), len(self.constant)
        length = ((states - mean) @ self.matrix).square().sum(1).mean().sqrt().clamp(min=1e-9)
        factor = (width / (1 + _OFFSET**2)) ** 0.5
        matrix = self.matrix * factor / length
        return matrix, factor * self.constant - mean @ matrix

    def __call__(self, states: Tensor) -> Tensor:
        matrix, bias = self.scaled(states)
        return states @ matrix + bias


def _fit_embeddings(
    model: BfpfPreTrainedModel, narrow: BfpfPreTrainedModel, inputs: list[EncoderInput], projection: _Projection
) -> _States:
    whole, thin = model.bert.embeddings, narrow.bert.embeddings
    words, positions, types = (torch.cat(parts) for parts in zip(*(batch[:3] for batch in inputs), strict=True))
    states = whole(words, positions, types)
    matrix, bias = projection.scaled(states)

    # The whole model's layer norm divides by a spread that depends mostly on the word, so each word takes its own.
    rest = whole.position_embeddings(positions) + whole.token_type_embeddings(types)
    usual_rest, variance = rest.mean(0), (rest - rest.mean(0)).square().mean()

    def normalised(vectors: Tensor) -> Tensor:
        summed = vectors + usual_rest
        return (summed - summed.mean(1, keepdim=True)) / (summed.var(1, keepdim=True) + variance).sqrt()

    linear = whole.LayerNorm.weight[:, None] * matrix
    for_rest = (linear - linear.mean(0)) / (words + rest).std(1).mean()
    thin.position_embeddings.weight.copy_((whole.position_embeddings.weight - usual_rest) @ for_rest)
    thin.token_type_embeddings.weight.copy_(
        whole.token_type_embeddings.weight @ for_rest + whole.LayerNorm.bias @ matrix + bias
    )
    thin.word_embeddings = ProjectedEmbedding(normalised(whole.word_embeddings.weight), linear)
    narrow.prompt.slots.weight.copy_(normalised(model.prompt()) @ linear)
    narrow.prompt.widen.weight.zero_()
    summed = normalised(words) @ linear + thin.position_embeddings(positions) + thin.token_type_embeddings(types)
    return _States(states, _fit_norm(thin.LayerNorm, summed, states @ matrix + bias))


def _fit_layer(
    layer: Layer,
    thin: Layer,
    columns: Tensor,
    units: Tensor,
    states: _States,
    inputs: list[EncoderInput],
    projection: _Projection,
    weights: Tensor,
) -> _States:
    def attend(attention: Callable[..., Tensor], packed: Tensor) -> Tensor:
        packings = [Packing(batch.mask) for batch in inputs]
        parts = packed.split([len(batch.words) for batch in inputs])
        return torch.cat(
            [attention(part, packing, part, packing) for part, packing in zip(parts, packings, strict=True)]
        )

    def refit_input(original: nn.Module, target: nn.Module, kept: Tensor, weights: Tensor | None = None) -> None:
        wanted = F.linear(states.whole, original.get_parameter("weight")[kept], original.get_parameter("bias")[kept])
        fit_linear(target, states.narrow, wanted, weights)

    for name in ("query", "key", "value"):
        whole, thinner = (part.self_attention.get_submodule(name) for part in (layer, thin))
        refit_input(whole, thinner, columns, weights if name == "query" else None)
    attended = layer.attention_output(attend(layer.self_attention, states.whole), states.whole)
    context = attend(thin.self_attention, states.narrow)
    states = _States(
        attended, _fit_output(thin.attention_output, context, states.narrow, projection(attended), weights)
    )

    refit_input(layer.intermediate["dense"], thin.intermediate["dense"], units, weights)
    result = layer.output(layer.activation(layer.intermediate["dense"](attended)), attended)
    hidden = thin.activation(thin.intermediate["dense"](states.narrow))
    return _States(result, _fit_output(thin.output, hidden, states.narrow, projection(result), weights))


def _fit_output(output: AddAndNorm, update: Tensor, residual: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """Fits `target` as a multiple of the residual plus a linear map of the update. The norm absorbs the multiple."""
    both = torch.cat([target, residual], 1)
    weight, bias = least_squares(update, both, weights)
    left_of_target, left_of_residual = ((both - F.linear(update, weight, bias)) * weights.sqrt()[:, None]).chunk(2, 1)
    multiple = ((left_of_target * left_of_residual).sum() / left_of_residual.square().sum().clamp(min=1e-9)).clamp(
        min=0.2
    )
    for parameter, fitted in ((output.dense.weight, weight), (output.dense.bias, bias)):
        of_target, of_residual = fitted.chunk(2)
        parameter.copy_(of_target / multiple - of_residual)
    return _fit_norm(output.LayerNorm, output.dense(update) + residual, target)


def _fit_norm(norm: nn.LayerNorm, summed: Tensor, target: Tensor) -> Tensor:
    """Gives each feature the mean and the spread of its target."""
    plain = F.layer_norm(summed, summed.shape[1:], eps=norm.eps)
    norm.weight.copy_(target.std(0) / plain.std(0).clamp(min=1e-6))
    norm.bias.copy_(target.mean(0) - norm.weight * plain.mean(0))
    return norm(summed)
