"""Which texts to show: groups of like ones, those that the model is least sure of, and likely mistakes."""

import re
import warnings
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .answers import Labels
from .labeller import Labeller
from .vectors import NGRAMS, Vectors

GROUPS, GROUPED = 20, 1500
_CANDIDATES, _DIRECTIONS, _WORDS = 5000, 30, 5
_SUSPECT_MARGIN = 0.4  # Chosen texts are hard ones, so the model often differs a little from a right answer.


class Group(NamedTuple):
    members: list[int]  # the most typical first
    share: float


def find_groups(vectors: Vectors) -> list[Group]:
    """Clusters of a sample, largest first."""
    level, numbers = vectors.widest(GROUPED)
    blocks = vectors.blocks(numbers := numbers[-GROUPED:], level)
    matrix = torch.cat(blocks.dense, 1).float().numpy() if blocks.dense else blocks.ngrams
    left, spreads, _ = randomized_svd(matrix, min(_DIRECTIONS, *matrix.shape), n_iter=2, random_state=0)
    points = normalize(left * spreads**0.5)
    with warnings.catch_warnings(action="ignore"):  # It warns when some texts have the same features.
        distances = KMeans(max(1, min(GROUPS, len(numbers) // 3)), n_init=1, random_state=0).fit_transform(points)
    nearest, order = distances.argmin(1), distances.min(1).argsort()
    groups = (numbers[order[nearest[order] == own]].tolist() for own in np.unique(nearest))
    return sorted((Group(members, len(members) / len(numbers)) for members in groups), key=lambda group: -group.share)


def telling_words(groups: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each group of texts, the strings that many of its texts have and few of the others'."""
    counts = [Counter(word for text in texts for word in _words(text)) for texts in groups]
    everywhere, found = sum(counts, Counter[str]()), []
    for own in counts:
        ranked = sorted(own, key=lambda word: (-(own[word] ** 2) / (everywhere[word] + 3), -len(word), word))
        words: list[str] = []
        for word in (word for word in ranked[:100] if own[word] > 1 and len(words) < _WORDS):
            if all(
                word not in other and other not in word and (word.isascii() or not set(word) & set(other))
                for other in words
            ):
                words.append(word)
        found.append(words)
    return found


def _words(text: str) -> set[str]:
    runs = re.findall("[\u3400-\u9fff]+", text[:200])
    pieces = {run[start : start + size] for run in runs for size in (2, 3, 4) for start in range(len(run) - size + 1)}
    return pieces | set(re.findall("[a-z]{3,}", text[:200].lower()))


def least_certain(labeller: Labeller, vectors: Vectors, excluded: Container[int]) -> list[int]:
    """Candidates by their margins, smallest first. Texts with deeper features come before the others."""
    numbers = np.array(list(islice((own for own in vectors.order.tolist() if own not in excluded), _CANDIDATES)), int)
    margins = labeller.link.margins(labeller.logits(numbers)).numpy()
    return numbers[np.lexsort((margins, -labeller.levels[numbers]))].tolist()


def suspects(labeller: Labeller, answers: Mapping[int, Labels]) -> list[int]:
    """Answered texts that the model, without them, clearly takes for something else. The likeliest come first."""
    numbers = [number for number in labeller.left_out if number in answers]
    if not numbers:
        return []
    scores = labeller.link.probabilities(torch.stack([labeller.left_out[number] for number in numbers])).numpy()
    given = np.array([[label in answers[number] for label in labeller.labels] for number in numbers])
    margins = labeller.link.disagreement(scores, given)
    return [numbers[place] for place in np.argsort(-margins, kind="stable") if margins[place] > _SUSPECT_MARGIN]


def similar(vectors: Vectors, number: int) -> list[int]:
    """The texts, most like this one first: by a model's features among those that have them, or else by n-grams."""
    level, numbers = vectors.widest(4 * _CANDIDATES)
    level, numbers = (level, numbers[: 4 * _CANDIDATES]) if level and number in numbers else (NGRAMS, vectors.order)
    own, others = vectors.blocks([number], level), vectors.blocks(numbers, level)
    likeness = torch.from_numpy((others.ngrams @ own.ngrams.T).toarray())[:, 0]
    for first, second in zip(own.dense, others.dense, strict=True):
        likeness += torch.cosine_similarity(first.float(), second.float()) / len(own.dense)
    return numbers[likeness.argsort(descending=True).numpy()].tolist()
