"""How like a label's training texts a new text is, so that one unlike them can be flagged.

A classifier's scores compare its labels with each other, so they can be high for a text that fits none.
This measure is the cosine between the text's characters, weighted by TF-IDF, and the label's mean. It needs no
model, so it is the same for a checkpoint, a pruned model and an export.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from ..data.examples import Example
from ..messages import InputError
from ..storage.folders import FAMILIARITY, read_json, write_json
from ..storage.trained import FEWEST_TEXTS

Vector = dict[str, float]

_FLAGGED = 0.05  # The threshold flags this fraction of the training texts, when each is left out.
_MOST_CHARACTERS, _LONGEST = 500, 512
_ANY, _ENOUGH_TEXTS = "", 50  # A label with fewer texts shares too few characters, and takes the mean of all the texts.


@dataclass(frozen=True)
class Familiarity:
    weights: Vector  # each character's inverse document frequency, with that of an unseen one under ""
    centroids: dict[str, Vector]
    threshold: float

    def of(self, text: Example, labels: Sequence[str]) -> float:
        """The text's likeness to the closest of `labels`."""
        vector = _vector(text, self.weights)
        return max(
            (_dot(vector, self.centroids.get(label, self.centroids.get(_ANY, {}))) for label in labels), default=0.0
        )

    @classmethod
    def fit(cls, texts: Sequence[Example], labels: Sequence[Sequence[str]]) -> Self:
        """Only characters that several texts share are kept, so that the file quotes none of them."""
        different = {"".join(_characters(text)): (text, names) for text, names in zip(texts, labels, strict=True)}
        texts, labels = [text for text, _ in different.values()], [names for _, names in different.values()]
        counts = Counter(character for text in texts for character in set(_characters(text)))
        shared = sorted(key for key, count in counts.items() if count >= FEWEST_TEXTS)
        weights = {key: round(1 + math.log((1 + len(texts)) / (1 + counts[key])), 3) for key in ("", *shared)}
        members: dict[str, list[Vector]] = {_ANY: [_vector(text, weights) for text in texts]}
        for vector, names in zip(members[_ANY], labels, strict=True):
            for label in names:
                members.setdefault(label, []).append(vector)
        sums = {
            label: _shared_sum(rows) for label, rows in members.items() if len(rows) >= _ENOUGH_TEXTS or label == _ANY
        }
        lengths = {label: _dot(total, total) for label, total in sums.items()}

        def left_out(vector: Vector, label: str) -> float:
            kept = {key: weight for key, weight in vector.items() if key in sums[label]}
            product, own_part = _dot(kept, sums[label]), _dot(kept, kept)
            return (product - own_part) / math.sqrt(max(1e-9, lengths[label] - 2 * product + own_part))

        scores = sorted(
            max(left_out(vector, label if label in sums else _ANY) for label in names)
            for vector, names in zip(members[_ANY], labels, strict=True)
            if names and vector
        )
        centroids = {
            label: {key: round(weight / math.sqrt(lengths[label]), 4) for key, weight in total.items()}
            for label, total in sums.items()
        }
        return cls(weights, centroids, max(1e-3, scores[int(_FLAGGED * len(scores))] if scores else 0.0))

    def save(self, folder: Path) -> None:
        write_json(folder / FAMILIARITY, {"format_version": 2, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / FAMILIARITY).exists():
            return None
        saved = read_json(folder / FAMILIARITY)
        try:
            return cls(dict(saved["weights"]), dict(saved["centroids"]), float(saved["threshold"]))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{folder / FAMILIARITY}: damaged. Copy or download the model again.") from None


def _shared_sum(vectors: Sequence[Vector]) -> Vector:
    total: Vector = {}
    for key, weight in chain.from_iterable(vector.items() for vector in vectors):
        total[key] = total.get(key, 0.0) + weight
    shared = [key for key, count in Counter(chain.from_iterable(vectors)).items() if count >= FEWEST_TEXTS]
    return {key: total[key] for key in sorted(sorted(shared, key=total.__getitem__)[-_MOST_CHARACTERS:])}


def _characters(text: Example) -> list[str]:
    return [
        character
        for character in (text.text[:_LONGEST] + (text.pair or "")[:_LONGEST]).casefold()
        if character.isalnum()
    ]


def _vector(text: Example, weights: Vector) -> Vector:
    vector = {
        key: (1 + math.log(count)) * weights.get(key, weights[""]) for key, count in Counter(_characters(text)).items()
    }
    length = math.sqrt(_dot(vector, vector))
    return {key: weight / length for key, weight in vector.items()}


def _dot(first: Vector, second: Vector) -> float:
    return sum(weight * second.get(key, 0.0) for key, weight in first.items())
