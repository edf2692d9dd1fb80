"""Uncertainty sampling (Lewis and Gale 1994): the teacher reads only the texts that a cheap model is unsure of.

That model is a ridge regression from the base's features and n-grams to the teacher's logits. It labels the others.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from sklearn import linear_model

from ..data.examples import Example
from ..inference.outputs import Outputs, concatenated
from ..messages import log, progress
from ..targets.base import Target
from .base import Teacher
from .features.base import BaseFeatures
from .pool import Pool, affordable, hold_out
from .ridge import Blocks, Ridge
from .scaler import Scaler

_MOST_ROWS = 4000  # The regression inverts a matrix with a row for each.
_PENALTY = 0.7
_TEXTS_A_LABEL = 50  # From fewer, the regression's labels are far worse than the teacher's.
_SKEWED = 0.7  # If this share of a sample has one answer, it has too few of the others to self-train on.


def label_least_sure(
    teacher: Teacher, targets: Sequence[Target], pool: Pool, features: BaseFeatures, tokens: float
) -> Outputs:
    """Outputs for the whole pool, of which the teacher reads about `tokens`.

    Half go to the first texts, which are a random sample with the held-out ones in it. It self-trains on those.
    It reads more if the labels are many, and the whole pool if that is skewed.
    """
    texts, held_out = pool.texts, len(hold_out(len(pool.real), 0)[1])
    costs = np.array(teacher.cost(texts))
    tokens = max(
        tokens, _TEXTS_A_LABEL * max(len(target.labels) for target in targets) * costs.sum() / max(1, len(texts))
    )
    first = max(2 * held_out, affordable(costs.tolist(), tokens / 2))
    if costs.sum() <= tokens or first + 1 >= len(texts):
        return teacher.label_pool(texts)
    read = teacher.label_pool(texts[:first])
    answers = (Counter(target.answers(read.by_target[target.name])) for target in targets)
    if any(max(counts.values()) > _SKEWED * first for counts in answers):
        return teacher.label_pool(texts)
    with progress("Screening the pool", len(texts)):
        deep = features.of(texts)
    rows = Scaler.fit(deep, texts)(texts, deep)
    del deep

    def guessed(read: Outputs, places: np.ndarray, others: np.ndarray) -> Outputs:
        """For the `others`, by the outputs for the texts at these places. No held-out text is learned from."""
        kept = np.unique(np.linspace(held_out, len(read) - 1, _MOST_ROWS).astype(int))
        return _regressed(rows[places[kept]], read.select(kept), rows[others], [texts[place] for place in others])

    sampled, others = np.split(np.arange(len(texts)), [first])
    is_made = others >= len(pool.real)
    others = others[np.lexsort((guessed(read, sampled, others).margins(targets), is_made))]
    unsure, sure = np.split(others, [affordable(costs[others[:-1]].tolist(), tokens - costs[:first].sum())])
    read = concatenated([read, teacher.label([texts[place] for place in unsure])])
    log.info(f"The teacher read {len(read):,} of the {len(texts):,} texts: a random sample, and the hardest others.")
    places = np.concatenate([sampled, unsure])
    return concatenated([read, guessed(read, places, sure)]).select(np.concatenate([places, sure]).argsort())


def _regressed(known: Blocks, wanted: Outputs, rows: Blocks, texts: list[Example]) -> Outputs:
    """What the teacher would make of the `texts`, by its outputs for the `known` rows."""
    ridge = Ridge(known, [1 / len(known.dense)] * len(known.dense), 1.0, _PENALTY, intercept=1.0)
    by_target = {
        name: ridge.fit(torch.from_numpy(logits).float())[0](rows).numpy() for name, logits in wanted.by_target.items()
    }
    if wanted.text_states is None:
        return Outputs(texts, by_target)
    known_features, features = (torch.cat(part.dense, 1).float().numpy() for part in (known, rows))
    states = linear_model.Ridge(_PENALTY).fit(known_features, wanted.text_states.astype(np.float32)).predict(features)
    return Outputs(texts, by_target, states.astype(np.float16))
