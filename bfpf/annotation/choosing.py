"""Which texts to show: groups of like ones, those that the model is least sure of, and likely mistakes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..targets.base import Answer
from .entity_model import EntityModel
from .label_model import LabelModel
from .vectors import NGRAMS, Vectors

TargetModel = LabelModel | EntityModel

GROUPS, GROUPED = 20, 1500
_COMPARED, _DIRECTIONS = 20_000, 30
_SUSPECT_MARGIN = 0.4  # Chosen texts are hard ones, so the model often differs a little from a right answer.


class Group(NamedTuple):
    members: list[int]  # the most typical first
    share: float


def find_groups(vectors: Vectors) -> list[Group]:
    """Clusters of a sample, largest first."""
    level, numbers = vectors.widest(GROUPED)
    blocks = vectors.blocks(numbers := numbers[:GROUPED], level)
    matrix = torch.cat(blocks.dense, 1).float().numpy() if blocks.dense else blocks.ngrams
    left, spreads, _ = randomized_svd(matrix, min(_DIRECTIONS, *matrix.shape), n_iter=2, random_state=0)
    points = normalize(left * spreads**0.5)
    with warnings.catch_warnings(action="ignore"):  # It warns when some texts have the same features.
        distances = KMeans(max(1, min(GROUPS, len(numbers) // 3)), n_init=1, random_state=0).fit_transform(points)
    nearest, order = distances.argmin(1), distances.min(1).argsort()
    groups = (numbers[order[nearest[order] == group]].tolist() for group in np.unique(nearest))
    return sorted((Group(members, len(members) / len(numbers)) for members in groups), key=lambda group: -group.share)


def least_certain(models: Sequence[TargetModel], numbers: Sequence[int]) -> list[int]:
    """The first of these texts, by their best rank among any target's margins. Those that BERT read come first."""
    ranks: dict[int, int] = {}
    for model in models:
        candidates = np.array([number for number in numbers[: model.candidates] if number < len(model.levels)], int)
        margins = model.target.margins(model.outputs(candidates))
        for rank, number in enumerate(candidates[np.lexsort((margins, -model.levels[candidates]))].tolist()):
            ranks[number] = min(rank, ranks.get(number, rank))
    return sorted(ranks, key=ranks.__getitem__)


def suspects(model: TargetModel, answers: Mapping[int, Answer]) -> list[int]:
    """Answered texts that the model, without them, clearly takes for something else. The likeliest come first."""
    if not (numbers := [number for number in model.left_out if number in answers]) or not isinstance(model, LabelModel):
        return []
    margins = model.target.disagreement(
        np.stack([model.left_out[number] for number in numbers]), [answers[number] for number in numbers]
    )
    return [numbers[place] for place in np.argsort(-margins, kind="stable") if margins[place] > _SUSPECT_MARGIN]


def similar(vectors: Vectors, number: int) -> list[int]:
    """The texts, most like this one first: by a model's features among those that have them, or else by n-grams."""
    level, numbers = vectors.widest(_COMPARED)
    level, numbers = (level, numbers[:_COMPARED]) if level and number in numbers else (NGRAMS, vectors.order)
    text, others = vectors.blocks([number], level), vectors.blocks(numbers, level)
    likeness = torch.from_numpy((others.ngrams @ text.ngrams.T).toarray())[:, 0]
    for first, second in zip(text.dense, others.dense, strict=True):
        likeness += torch.cosine_similarity(first.float(), second.float()) / len(text.dense)
    return numbers[likeness.argsort(descending=True).numpy()].tolist()
