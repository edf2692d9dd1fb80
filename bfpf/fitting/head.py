"""The linear head that turns features into one target's logits. Shapes: N texts, C labels, P kinds of evidence."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..targets.labels import LabelTarget
from .link import Link, weighed
from .ngrams import is_shared
from .ridge import Features, Linear, Ridge, Scaling, combined
from .self_training import self_train
from .settings import FitSettings

_USUAL_SPREAD = 1.5
_FEWEST_POOL_TEXTS = 300  # Self-training learns nothing from fewer.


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
    scaling = Scaling(rows, is_kept := is_shared(rows.ngrams) | (words.ngrams.getnnz(0) > 0))
    rows = scaling(rows)
    by_words, by_names = _by_words(words, rows, is_alone=not count), _by_names(words, is_kept)
    if count:
        linear, left_out = _calibrated(target, rows[:count], wanted, (by_words, by_names), settings)
    else:
        linear, left_out = combined(0.0, (_USUAL_SPREAD, by_words)), wanted
    threshold = _best_threshold(left_out, wanted) if link.multi_label and count and not is_taught else 0.0
    shift = link.shift_to_shares(left_out, wanted.mean(0).clamp(min=1e-6)) if is_taught else -threshold
    linear, left_out = combined(shift, (1.0, linear)), left_out + shift
    if len(pool := rows[count:]) >= _FEWEST_POOL_TEXTS and not is_taught:
        linear, on_pool = self_train(linear, link, threshold, pool, count, settings)
    else:
        on_pool = linear(pool)
    return Head(scaling.undone(linear), torch.cat([left_out, on_pool]))


def _calibrated(
    target: LabelTarget, rows: Features, wanted: Tensor, hints: tuple[Linear, Linear], settings: FitSettings
) -> Head:
    """A ridge regression and the `hints`, weighed by their log loss on the rows when each is left out."""
    link, counts, standard = Link.of(target), wanted.sum(0), _standardised(wanted)
    for above in target.ancestors(wanted.numpy()):  # An example of a sub-label says something of its siblings too.
        standard += _standardised(torch.from_numpy(above))
    regression, left_out = Ridge(rows, settings.ngram_weight, settings.penalty).fit(standard)
    parts = torch.stack([left_out, *(hint(rows) for hint in hints)])
    usual = torch.tensor([_USUAL_SPREAD / _spread(left_out), settings.word_weight, settings.name_weight])
    frequency = (counts + 1) / (len(wanted) + 2)
    prior = frequency.logit() if link.multi_label else frequency.log() / 2
    # A label's only example cannot be predicted from the others.
    known = torch.ones(len(wanted), dtype=torch.bool) if link.multi_label else counts[wanted.argmax(1)] > 1
    factors, shift = weighed(parts[:, known], prior, wanted[known], usual, link)
    linear = combined(prior + shift, *zip(factors, (regression, *hints), strict=True))
    return Head(linear, torch.einsum("p,pnc->nc", factors, parts) + prior + shift)


def _by_words(words: Features, rows: Features, is_alone: bool) -> Linear:
    """How far a text's states point toward each label word's, with a spread of 1.

    With no examples to go by, a part of the states counts by how far the texts differ along the words in it.
    """
    sample, vectors = rows.states[:2000], words.states.split(list(rows.widths), 1)
    spreads = [_spread(part @ own.T) for part, own in zip(sample.split(list(rows.widths), 1), vectors, strict=True)]
    weight = torch.cat(
        [own.T * spread ** (2 if is_alone else -1) for own, spread in zip(vectors, spreads, strict=True)]
    )
    weight = weight / (_spread(sample @ weight) if weight.any() else 1)
    return Linear(weight, torch.zeros(rows.ngrams.shape[1], len(words)), torch.zeros(len(words)))


def _by_names(words: Features, is_kept: np.ndarray) -> Linear:
    """How much of each label's word stands in a text."""
    table = torch.from_numpy(words.ngrams[:, is_kept].T.toarray())
    return Linear(torch.zeros_like(words.states.T), table, torch.zeros(len(words)))


def _standardised(wanted: Tensor) -> Tensor:
    """So that rare labels count."""
    return (wanted - wanted.mean(0)) / wanted.std(0, correction=0).clamp(min=0.1)


def _spread(scores: Tensor) -> float:
    """How far apart the labels' scores usually are."""
    return max(1e-6, (scores - scores.mean(1, keepdim=True)).square().mean().sqrt().item())


def _best_threshold(logits: Tensor, wanted: Tensor) -> float:
    """The one with the best F1. A soft decision makes F1 smooth in it, so that a few examples do not decide."""

    def f1(threshold: float) -> float:
        given = (4 * (logits - threshold)).sigmoid()
        return (2 * (given * wanted).sum() / (given.sum() + wanted.sum())).item()

    return max(np.linspace(-3, 1, 21).tolist(), key=f1)
