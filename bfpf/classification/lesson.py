"""Turns a parent and a pool of texts into the child's training targets. Shapes: N texts, C labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from torch import Tensor

from ..rows import Row
from ..teaching import affordable
from .answers import spread
from .parent import Parent
from .scores import joined, ngram_vectorizer

# More labels need more text. The most is what leaves a whole run under 15 minutes on 2 cores.
_TOKENS, _TOKENS_PER_FURTHER_LABEL, _MOST_TOKENS = 150_000, 8_000, 220_000
_ENOUGH_FOR_NGRAMS = 200
_ENOUGH_AGREEMENT = 0.75
_MOST_REPEATS = 4


@dataclass(frozen=True)
class Lesson:
    """What the parent hands down. `directions` (C, H) points to each label among the child's word embeddings."""

    texts: list[Row]
    logits: Tensor
    directions: Tensor | None
    generated: bool


def sharpened(logits: Tensor) -> Tensor:
    return (2 * logits).softmax(1)


def label_pool(parent: Parent, pool: list[Row], shares: Tensor, most: int | None) -> tuple[list[Row], Tensor]:
    """The texts that the parent had time for, and their logits. `shares` is how common each label should be.

    The first third is drawn blindly. A quick n-gram model learns from it which of the other texts are likely to
    have the rarer labels, so that the parent's time goes to those.
    """
    lengths = parent.learner.lengths(pool)
    budget = min(_MOST_TOKENS, _TOKENS + _TOKENS_PER_FURTHER_LABEL * (len(shares) - 2))
    count = min(most or affordable(lengths, budget), len(pool))
    if count < _ENOUGH_FOR_NGRAMS or pool[0].pair is not None:  # n-grams say nothing of how two texts relate
        return pool[:count], parent.label(pool[:count])

    ngrams = ngram_vectorizer(max_features=50_000).fit_transform([text[:500] for text in joined(pool)])
    first = count // 3
    logits = parent.label(pool[:first], "Parent labels texts (1 of 2)")
    guessed = Ridge().fit(ngrams[:first], sharpened(logits).numpy()).predict(ngrams[first:])
    guesses = (guessed - guessed.mean(0)).argmax(1)
    rarity = shares.numpy()[guesses] / np.bincount(guesses)[guesses]
    luck = np.random.default_rng(0).exponential(size=len(guesses))
    picked = [*range(first), *(first + np.argsort(luck / rarity)).tolist()]
    picked = picked[: most or max(count // 2, affordable([lengths[index] for index in picked], budget))]
    rows = [pool[index] for index in picked]
    logits = torch.cat([logits, parent.label(rows[first:], "Parent labels texts (2 of 2)")])
    return rows, with_second_opinion(rows, logits)


def with_second_opinion(rows: Sequence[Row], logits: Tensor) -> Tensor:
    """Averages in what the parent said of other texts with the same words, if that mostly agrees with it.

    Where words decide the label, this cancels some of the parent's slips. Where they do not, it adds its own.
    """
    ngrams = ngram_vectorizer().fit_transform([row.text for row in rows])
    second = torch.from_numpy(cross_val_predict(Ridge(), ngrams, sharpened(logits).numpy())).float()
    if (second.argmax(1) == logits.argmax(1)).float().mean() < _ENOUGH_AGREEMENT:
        return logits
    return (logits + second * spread(logits) / spread(second)) / 2


def balanced(targets: Tensor, shares: Tensor, seed: int) -> Sequence[int]:
    """Indices into `targets` (N, C), repeated or dropped so that the labels are as common as `shares` says."""
    weights = targets @ (shares / targets.mean(0).clamp(min=1e-6))
    luck = torch.rand(len(targets), generator=torch.Generator().manual_seed(seed))
    repeats = (weights.clamp(max=_MOST_REPEATS) + luck).long()
    return torch.arange(len(targets)).repeat_interleave(repeats).tolist()
