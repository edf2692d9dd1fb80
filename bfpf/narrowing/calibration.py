"""Measures what a model's answers depend on: which heads, which units, and which directions of its states.

Shapes: T tokens, H hidden size, A heads, U feed-forward units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from modeling_bfpf import BfpfConfig
from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.targets import RawScores, label_groups

from ..inference.batching import Encoded, by_length, collate
from ..inference.torch_backend import raw_scores, recording, tensors
from ..messages import advance


class EncoderInput(NamedTuple):
    """One batch as the encoder gets it, with its template or prompt filled in."""

    words: Tensor  # (T, H)
    positions: Tensor
    types: Tensor
    mask: Tensor
    wanted: Tensor  # the positions that the task's head reads


@dataclass(frozen=True)
class Calibration:
    inputs: list[EncoderInput]
    head_importance: list[Tensor]  # (A,) for each layer
    unit_importance: list[Tensor]  # (U,) for each layer
    directions: Tensor  # (H, H): a state times the first k columns is the best summary of it in k numbers


def calibrate(model: BfpfPreTrainedModel, rows: Sequence[Encoded], seed: int) -> Calibration:
    """Importance is the squared gradient of the logits with respect to a gate on each part (Michel et al. 2019).

    The directions are the principal components of the states, in the metric that those gradients give.
    """
    embeddings, encoder = model.bert.embeddings, model.bert.encoder
    gated = [part.dense for layer in encoder.layers for part in (layer.attention_output, layer.output)]
    streams = [embeddings, *(part for layer in encoder.layers for part in (layer.attention_output, layer.output))]
    width, head_size = model.config.hidden_size, encoder.layers[0].self_attention.head_size
    covariances, fishers = torch.zeros(2, len(streams), width, width, device=model.device)
    importance = [torch.zeros(())] * len(gated)
    inputs, generator = [], torch.Generator().manual_seed(seed)

    model.requires_grad_(False).prompt.requires_grad_(True)  # The prompt alone is enough to build the graph.
    for indices in by_length(rows):
        with recording([encoder, *gated, *streams]) as calls:
            scores = raw_scores(model, **tensors(collate([rows[index] for index in indices]), model))
        activations, states = [calls[part][0][0] for part in gated], [calls[part][1] for part in streams]
        gradients = torch.autograd.grad(_random_sum(model.config, scores, generator), activations + states)
        _, mask, wanted, *_ = calls[encoder][0]
        words, positions, types = calls[embeddings][0]
        inputs.append(EncoderInput(words.detach(), positions, types, mask, wanted))

        with torch.no_grad():
            for number, (activation, gradient) in enumerate(zip(activations, gradients, strict=False)):
                text = (wanted if number >= len(gated) - 2 else mask).nonzero()[:, 0]
                effect = (activation - activation.mean(0)) * gradient  # A bias can stand in for the mean.
                effect = effect.new_zeros(len(mask), effect.shape[1]).index_add(0, text, effect)
                effect = effect if number % 2 else effect.view(len(mask), -1, head_size).sum(2)
                importance[number] = importance[number] + effect.square().sum(0)
            for number, (state, gradient) in enumerate(zip(states, gradients[len(gated) :], strict=True)):
                centred = state - state.mean(0)
                covariances[number] += centred.T @ centred
                fishers[number] += gradient.T @ gradient
        advance(len(indices))
    return Calibration(inputs, importance[::2], importance[1::2], _directions(covariances, fishers))


def _random_sum(config: BfpfConfig, scores: RawScores, generator: torch.Generator) -> Tensor:
    """The scores with random signs. A text's logits count for as much as all of its tokens' emissions do."""
    terms = []
    for part in (part for part in scores if part is not None):
        signs = torch.randn(part.shape, generator=generator).to(part.device)
        for columns, is_softmax in label_groups(config) if part is scores.logits else [(slice(None), True)]:
            if is_softmax and config.problem_type != "regression":  # It ignores a shift of all the logits.
                signs[:, columns] -= signs[:, columns].mean(1, keepdim=True)
        terms.append(
            (part * signs).sum() * (1 if scores.emissions is None else scores.emissions.numel() / part.numel()) ** 0.5
        )
    return torch.stack(terms).sum()


_FLOOR = 0.3  # Every direction counts for this fraction of the mean, since the gradients come from few texts.


def _directions(covariances: Tensor, fishers: Tensor) -> Tensor:
    """One basis serves every layer, because the residual connections carry a state through them all."""

    def pooled(matrices: Tensor) -> Tensor:
        traces = matrices.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-20)
        return (matrices / traces[:, None, None]).mean(0).cpu().double()

    values, vectors = torch.linalg.eigh(pooled(fishers))
    metric = vectors * (values.clamp(min=0) + _FLOOR).sqrt() @ vectors.T
    variances, components = torch.linalg.eigh(metric @ pooled(covariances) @ metric)
    # The leading components are scaled down, or they alone would decide each layer norm.
    directions = metric @ components * variances.clamp(min=1e-9) ** -0.25
    return directions.flip(1).float().to(covariances.device)
