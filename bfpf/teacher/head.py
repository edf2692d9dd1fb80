"""The linear head that turns features into a target's logits. Shapes: N texts, C labels, P kinds of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from ..targets.labels import LabelTarget
from .link import Link, weighed
from .ngrams import joined
from .ridge import Blocks, Linear, Ridge, combined
from .settings import HeadSettings

_ALIGNED_ROWS, _USUAL_SPREAD = 500, 1.5


@dataclass(frozen=True)
class Head:
    """A ridge regression on the examples, the label words' vectors, and whether a label's word stands in the text."""

    target: LabelTarget
    linear: Linear
    block_weights: list[float]  # how much each dense block counts
    name_weight: float = 0.0
    threshold: float = 0.0  # With several labels, the logits have been lowered by this, for the best F1.

    def __call__(self, texts: Sequence[Example], rows: Blocks) -> Tensor:
        return self.linear(rows) + self.name_weight * _named(self.target, texts)


def fit_head(
    target: LabelTarget,
    words: Sequence[Tensor],
    texts: Sequence[Example],
    rows: Blocks,
    wanted: Tensor,
    settings: HeadSettings,
) -> tuple[Head, Tensor]:
    """Also returns each example's logits had it been left out. The head's parts are weighed and calibrated by those.

    `words` has the label words' vectors (C, block's width) for each dense block, and `wanted` (N, C) are probabilities.
    """
    link, counts = Link.of(target), wanted.sum(0)
    standard = _standardised(wanted)
    for above in target.ancestors(wanted.numpy()):  # An example of a sub-label says something of its siblings too.
        standard += settings.ancestor_weight * _standardised(torch.from_numpy(above))
    weights = _aligned(rows[:_ALIGNED_ROWS].dense, standard[:_ALIGNED_ROWS], settings.alignment_power)
    regression, left_out = Ridge(rows, weights, settings.ngram_weight, settings.penalty, intercept=1.0).fit(standard)
    by_words = _by_words(target, words, weights, rows)
    by_words = by_words._replace(bias=-by_words(rows).mean(0))
    parts = torch.stack([left_out, by_words(rows), _named(target, texts)])
    spreads = torch.stack([_spread(parts[0]), _spread(parts[1]), torch.tensor(1.0)])

    frequency = (counts + 1) / (len(wanted) + 2)
    prior = frequency.logit() if link.multi_label else frequency.log() / 2
    # A label's only example cannot be predicted from the others.
    known = torch.ones(len(wanted), dtype=torch.bool) if link.multi_label else counts[wanted.argmax(1)] > 1
    usual = torch.tensor([_USUAL_SPREAD, settings.word_weight, settings.word_weight])
    factors, shift = weighed(parts[:, known] / spreads[:, None, None], prior, wanted[known], usual, link)
    factors /= spreads
    logits = torch.einsum("p,pnc->nc", factors, parts) + prior + shift
    threshold = _best_threshold(logits, wanted) if link.multi_label else 0.0
    linear = combined(prior + shift - threshold, (factors[0], regression), (factors[1], by_words))
    return Head(target, linear, weights, factors[2].item(), threshold), logits - threshold


def head_of_words(target: LabelTarget, words: Sequence[Tensor], pool: Blocks, settings: HeadSettings) -> Head:
    """With no examples, a block counts by how far the texts differ along the label words in it."""
    scores = (block.float() @ vectors.T for block, vectors in zip(pool[:2000].dense, words, strict=True))
    spreads = torch.stack(list(map(_spread, scores))) ** settings.alignment_power
    weights = (spreads / spreads.sum()).tolist()
    by_words = _by_words(target, words, weights, pool)
    return Head(target, combined(0.0, (_USUAL_SPREAD / _spread(by_words(pool)), by_words)), weights)


def _standardised(wanted: Tensor) -> Tensor:
    """So that rare labels count."""
    return (wanted - wanted.mean(0)) / wanted.std(0, correction=0).clamp(min=0.1)


def _by_words(target: LabelTarget, words: Sequence[Tensor], weights: Sequence[float], rows: Blocks) -> Linear:
    dense = [
        weight * vectors.T / _spread(block[:_ALIGNED_ROWS].float() @ vectors.T)
        for weight, vectors, block in zip(weights, words, rows.dense, strict=True)
    ]
    return Linear(dense, None, torch.zeros(len(target.labels)))


def _named(target: LabelTarget, texts: Sequence[Example]) -> Tensor:
    is_named = torch.zeros(len(texts), len(target.labels))
    words = [(place, word.lower()) for place, word in enumerate(target.words) if word and len(word) > 1]
    lines = joined(texts) if words else []
    for place, word in words:
        if numbers := [number for number, line in enumerate(lines) if word in line]:
            is_named[numbers, place] = 1
    return is_named


def _spread(scores: Tensor) -> Tensor:
    """How far apart the labels' scores usually are."""
    return (scores - scores.mean(1, keepdim=True)).square().mean().sqrt().clamp(min=1e-6)


def _aligned(blocks: Sequence[Tensor], targets: Tensor, power: float) -> list[float]:
    """Weights that sum to 1, by each block's kernel alignment with the labels (Cristianini et al. 2001)."""
    others, alike = ~torch.eye(len(targets), dtype=torch.bool), targets @ targets.T
    kernels = ((block.float() @ block.float().T)[others] for block in blocks)
    centred = (F.normalize(kernel - kernel.mean(), dim=0) for kernel in kernels)
    weights = torch.tensor([(kernel @ alike[others]).item() for kernel in centred]).clamp(min=1e-3) ** power
    return (weights / weights.sum()).tolist()


def _best_threshold(logits: Tensor, targets: Tensor) -> float:
    """The one with the best F1. A soft decision makes F1 smooth in it, so that a few examples do not decide."""

    def f1(threshold: float) -> float:
        given = (4 * (logits - threshold)).sigmoid()
        return (2 * (given * targets).sum() / (given.sum() + targets.sum())).item()

    return max(np.linspace(-3, 1, 21).tolist(), key=f1)
