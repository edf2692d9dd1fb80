"""The linear head that turns features into one target's logits. Shapes: N texts, C labels, P kinds of evidence."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..targets.labels import LabelTarget
from .link import Link, weighed
from .ridge import Features, Linear, Ridge, Scaling, combined
from .self_training import self_train
from .settings import FitSettings

_USUAL_SPREAD, _SAMPLED_ROWS = 1.5, 500
FEWEST_POOL_TEXTS = 300  # Self-training learns nothing from fewer.


class Head(NamedTuple):
    linear: Linear
    left_out: Tensor  # (N, C): the logits of each row that it learned from, had that row been left out


def fit_head(
    target: LabelTarget, rows: Features, words: Features, wanted: Tensor, settings: FitSettings, is_taught: bool = False
) -> Head:
    """The first `rows` have the probabilities `wanted`, and it self-trains on the others, which are the pool.

    `words` has a row for each label's word. With nothing `wanted`, it starts from those alone.
    """
    link, count = Link.of(target), len(wanted)
    is_kept = rows.ngrams.getnnz(0) + words.ngrams.getnnz(0) > 0
    if count:
        alignments = _alignments(rows[: min(count, _SAMPLED_ROWS)], wanted[:_SAMPLED_ROWS])
    else:  # A part of the states then counts by how far the texts differ along the words in it.
        alignments = _word_spreads(words, Scaling(rows, torch.ones(len(rows.widths)), is_kept)(rows))
    aligned = F.normalize((alignments / alignments.max()) ** settings.alignment_power, p=1, dim=0)
    scaling = Scaling(rows, aligned, is_kept)
    rows = scaling(rows)
    by_words, by_names = _by_words(words, rows, aligned), _by_names(words, scaling.buckets)
    if count:
        linear, left_out = _calibrated(target, rows, wanted, (by_words, by_names), settings)
    else:
        linear, left_out = combined(0.0, (_USUAL_SPREAD, by_words)), wanted
    threshold = (
        best_threshold(left_out, wanted, np.linspace(-3, 1, 21))
        if link.multi_label and count and not is_taught
        else 0.0
    )
    shift = link.shift_to_shares(left_out, wanted.mean(0).clamp(min=1e-6)) if is_taught else -threshold
    linear, left_out = combined(shift, (1.0, linear)), left_out + shift
    if len(pool := rows[count:]) >= FEWEST_POOL_TEXTS and not is_taught:
        linear, on_pool = self_train(linear, link, threshold, pool, count, settings)
    else:
        on_pool = linear(pool)
    return Head(scaling.undone(linear), torch.cat([left_out, on_pool]))


def _calibrated(
    target: LabelTarget, rows: Features, wanted: Tensor, hints: tuple[Linear, Linear], settings: FitSettings
) -> Head:
    """A ridge regression and the `hints`, weighed by their log loss on the answered rows when each is left out."""
    rows, pool = rows[: len(wanted)], rows[len(wanted) : len(wanted) + _SAMPLED_ROWS]
    link, counts, standard = Link.of(target), wanted.sum(0), _standardised(wanted)
    for scores in target.related(wanted.numpy()):
        standard += _standardised(torch.from_numpy(scores))
    regression, left_out = Ridge(rows, settings.ngram_weight, settings.penalty).fit(standard)
    parts = torch.stack([left_out, *(hint(rows) for hint in hints)])
    # From a few rows, the spread may be tiny by chance, and dividing by it would make the head certain of everything.
    least = min(len(wanted) ** -0.5, _spread(regression(pool)) if len(pool) > 1 else 1)
    spread = max(_spread(left_out), least)
    usual = torch.tensor([_USUAL_SPREAD / spread, settings.word_weight, settings.name_weight])
    frequency = (counts + 1) / (len(wanted) + 2)
    prior = frequency.logit() if link.multi_label else frequency.log() * target.prior_weight
    # A label's only example cannot be predicted from the others.
    known = torch.ones(len(wanted), dtype=torch.bool) if link.multi_label else counts[wanted.argmax(1)] > 1
    factors, shift = weighed(parts[:, known], prior, wanted[known], usual, link)
    linear = combined(prior + shift, *zip(factors, (regression, *hints), strict=True))
    return Head(linear, torch.einsum("p,pnc->nc", factors, parts) + prior + shift)


def _alignments(rows: Features, wanted: Tensor) -> Tensor:
    """How well each part of the states goes with the labels, by kernel alignment (Cristianini et al. 2001)."""
    others, standard, alignments = ~torch.eye(len(rows), dtype=torch.bool), _standardised(wanted), []
    for part in (rows.states.float() - rows.states.float().mean(0)).split(rows.widths, 1):
        kernel = (part @ part.T)[others]
        alignments.append(F.normalize(kernel - kernel.mean(), dim=0) @ (standard @ standard.T)[others])
    return torch.stack(alignments).clamp(min=1e-3)


def _word_spreads(words: Features, rows: Features) -> Tensor:
    parts = zip(rows.states.split(rows.widths, 1), words.states.split(rows.widths, 1), strict=True)
    return torch.tensor([_spread(part @ vectors.T) for part, vectors in parts])


def _by_words(words: Features, rows: Features, part_weights: Tensor) -> Linear:
    """How far a text's states point toward each label word's, with a spread of 1."""
    scales = (part_weights / _word_spreads(words, rows)).repeat_interleave(torch.tensor(rows.widths))
    weight = (words.states * scales).T
    weight = weight / (_spread(rows.states @ weight) if weight.any() else 1)
    return Linear(weight, torch.zeros(rows.ngrams.shape[1], len(words)), torch.zeros(len(words)))


def _by_names(words: Features, buckets: np.ndarray) -> Linear:
    """How much of each label's word stands in a text."""
    table = torch.from_numpy(words.ngrams[:, buckets].T.toarray())
    return Linear(torch.zeros_like(words.states.T), table, torch.zeros(len(words)))


def _standardised(wanted: Tensor) -> Tensor:
    """So that rare labels count."""
    return (wanted - wanted.mean(0)) / wanted.std(0, correction=0).clamp(min=0.1)


def _spread(scores: Tensor) -> float:
    """How far apart the labels' scores usually are."""
    return max(1e-6, (scores - scores.mean(1, keepdim=True)).square().mean().sqrt().item())


def best_threshold(logits: Tensor, wanted: Tensor, thresholds: np.ndarray) -> float:
    """The one with the best F1. A soft decision makes F1 smooth in it, so that a few examples do not decide."""

    def f1(threshold: float) -> float:
        given = (4 * (logits - threshold)).sigmoid()
        return (2 * (given * wanted).sum() / (given.sum() + wanted.sum())).item()

    return max(thresholds.tolist(), key=f1)
