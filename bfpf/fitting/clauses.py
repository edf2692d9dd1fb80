"""Heads that read clauses, from answers about whole texts. Shapes: N texts, M clauses, A aspects, P polarities.

It is expectation maximisation. Each of a text's aspects is shared among its clauses by their scores when left out, and
a head is fitted to those shares. One further head, for all the aspects, learns the polarity of the clauses so found.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ..data.examples import Example
from ..targets.clauses import COMPETITION, MEAN_WEIGHT, Clauses, with_whole
from ..targets.labels import LabelTarget, SeveralLabels
from .base import FrozenBase
from .head import FEWEST_POOL_TEXTS, Head, best_threshold, fit_head
from .ridge import Features, Linear, side_by_side
from .settings import FitSettings
from .stars import Stars

_SHARPNESS, _SURENESS = 2.0, 4.0
_MOST_CLAUSES = 30_000  # of the answered texts


def fit_clauses(
    base: FrozenBase,
    target: SeveralLabels,
    texts: Sequence[Example],
    wanted: Tensor,
    whole: Head | None,
    buckets: int,
    stars: Stars | None,
    settings: FitSettings,
) -> Head:
    """The first `texts` have the probabilities `wanted`, and the others are the pool. `left_out` is of the first.

    The pool's aspects are guessed together with a head that reads `whole` texts. One that is given is kept.
    """
    pool, answered = texts[len(wanted) :], Clauses.within(texts[: len(wanted)], _MOST_CLAUSES)
    unanswered, about = Clauses.within(pool, settings.pool_texts), SeveralLabels().with_labels(target.aspects)
    count, size = len(answered.counts), len(answered.rows)
    texts, wanted, first = [*texts[:count], *pool], wanted[:count], len(wanted)
    by_aspect = wanted.view(count, len(target.aspects), -1).numpy()  # (N, A, P)
    has = by_aspect.sum(2).clip(max=1)
    counts = np.concatenate([answered.counts, unanswered.counts])
    rows, words = base.features(
        answered.rows + unanswered.rows, about.words, buckets, np.arange(len(counts)).repeat(counts)
    )

    shares = answered.by_clause(has / answered.counts[:, None])
    for _ in range(settings.clause_rounds):
        shares = _shares(answered, has, fit_head(about, rows[:size], words, _tensor(shares), settings).left_out.numpy())
    head = fit_head(about, rows[:size], words, _tensor(shares), settings)
    if len(pool) >= FEWEST_POOL_TEXTS:
        if whole:
            of_whole = whole.left_out[first:]
        else:
            of_whole = fit_head(about, *base.features(texts, about.words, buckets), _tensor(has), settings).left_out[
                count:
            ]
        logits, threshold = (
            head.linear(rows[size:]).numpy(),
            _threshold(about, _pooled(answered, head.left_out.numpy()), _tensor(has)),
        )
        both = _SURENESS * with_whole(
            _pooled(unanswered, logits) - threshold, of_whole[: len(unanswered.counts)].numpy()
        )
        guessed = _shares(unanswered, about.probabilities(both), logits)
        head = fit_head(about, rows, words, _tensor(np.concatenate([shares, guessed])), settings)

    heads = [head, Head(Linear(*(torch.zeros_like(part[..., :1]) for part in head.linear)), torch.zeros(size, 1))]
    for feeling in (head for head in target.heads if head.is_exclusive):
        votes = np.einsum("ma,map->mp", shares, answered.by_clause(by_aspect))
        heads.append(_fit_polarity(feeling, rows, base.of_words(feeling.words, buckets), votes, stars, settings))
    linear = side_by_side([head.linear for head in heads])
    left_out, about_columns = torch.cat([head.left_out[:size] for head in heads], 1), slice(len(target.aspects) + 1)
    threshold = _threshold(target, answered.pooled(left_out.numpy(), len(target.aspects))[0], wanted)
    # Lowering all of a clause's aspects and its lack of any by 1 lowers its text's logits by this divisor.
    for lowered in (linear.bias, left_out):
        lowered[..., about_columns] -= threshold / ((1 - COMPETITION) * (1 + MEAN_WEIGHT))
    pooled = answered.pooled(left_out.numpy(), len(target.aspects))[0]
    if not whole:
        return Head(linear, torch.from_numpy(pooled))
    return Head(
        side_by_side([whole.linear, linear]),
        torch.from_numpy(with_whole(pooled, whole.left_out[:count].numpy())),
    )


def _shares(clauses: Clauses, has: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(M, A), from the aspects that each text `has`. Several clauses that are sure of one may each have all of it."""
    return clauses.by_clause(has) * np.maximum(clauses.softmax(_SHARPNESS * logits), expit(logits) * (logits > 0))


def _pooled(clauses: Clauses, logits: np.ndarray) -> np.ndarray:
    """(N, A), from the aspects' logits (M, A) alone."""
    return clauses.pooled(np.pad(logits, ((0, 0), (0, 1))), logits.shape[1])[0]


def _threshold(target: SeveralLabels, logits: np.ndarray, wanted: Tensor) -> float:
    return best_threshold(torch.from_numpy(target.eligible(logits)), wanted, np.linspace(-6, 3, 46))


def _fit_polarity(
    target: LabelTarget, rows: Features, words: Features, votes: np.ndarray, stars: Stars | None, settings: FitSettings
) -> Head:
    """It learns the clauses that hold an opinion, and self-trains on the others and on the pool's."""
    weights = np.pad(votes.sum(1), (0, len(rows) - len(votes)))
    holds_opinion = weights >= min(0.5, weights.max())
    order, count = np.argsort(~holds_opinion, kind="stable"), int(holds_opinion.sum())
    wanted = _tensor(votes[order[:count]] / weights[order[:count], None].clip(1e-9))
    head = fit_head(target, rows[order], words, wanted, settings)
    if stars:
        head = stars.added_to(head, target, stars.linear(rows[order])[:, 0], wanted)
    return Head(head.linear, head.left_out[np.argsort(order)])


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).float()
