"""Groups of like texts, and the texts that are like one."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..fitting.encoder import token_counts
from ..fitting.ngrams import buckets_for
from ..targets.kinds import label_targets
from ..teaching.pool import affordable
from .workspace import Workspace

GROUPS = 20
_GROUPED, _GROUPED_TOKENS, _COMPARED, _DIRECTIONS = 1500, 60_000, 20_000, 30


class Group(NamedTuple):
    members: list[int]  # the most typical first
    share: float


def _ngrams(work: Workspace, numbers: Sequence[int]) -> sparse.csr_matrix:
    texts = [work.sheet.texts[number] for number in numbers]
    return TfidfTransformer().fit_transform(work.learner.base.ngrams(texts, buckets_for(1)))


def _states(work: Workspace, numbers: Sequence[int]) -> np.ndarray:
    states = work.learner.base.states([work.sheet.texts[number] for number in numbers])
    return normalize(states - states.mean(0))


def find_groups(work: Workspace) -> list[Group]:
    """Clusters of a sample, largest first. A base that only finds entities has no state for a whole text."""
    numbers = work.order[:_GROUPED]
    costs = token_counts([work.sheet.texts[number] for number in numbers], work.learner.base.max_length)
    numbers = numbers[: max(5 * GROUPS, affordable(costs, _GROUPED_TOKENS))]
    matrix = (_states if label_targets(work.answers.targets) else _ngrams)(work, numbers.tolist())
    left, spreads, _ = randomized_svd(matrix, min(_DIRECTIONS, *matrix.shape), n_iter=2, random_state=0)
    points = normalize(left * spreads**0.5)
    with warnings.catch_warnings(action="ignore"):  # It warns when some texts have the same features.
        distances = KMeans(max(1, min(GROUPS, len(numbers) // 3)), n_init=1, random_state=0).fit_transform(points)
    nearest, order = distances.argmin(1), distances.min(1).argsort()
    groups = (numbers[order[nearest[order] == group]].tolist() for group in np.unique(nearest))
    return sorted((Group(members, len(members) / len(numbers)) for members in groups), key=lambda group: -group.share)


def similar(work: Workspace, number: int) -> list[int]:
    """A sample of the texts, most like this one first: by their n-grams, and by the base's states once it has those."""
    numbers = [number, *work.order[:_COMPARED].tolist()]
    ngrams = _ngrams(work, numbers)
    likeness = (ngrams @ ngrams[0].T).toarray()[:, 0]
    if all(work.learner.base.has_read(work.sheet.texts[own]) for own in numbers):
        states = _states(work, numbers)
        likeness += states @ states[0]
    return [numbers[1 + place] for place in np.argsort(-likeness[1:], kind="stable")]
