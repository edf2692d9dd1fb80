"""What a sheet's ratings teach its other targets. Shapes: N texts, C labels.

Thousands of rows have stars where dozens have a sentiment. So the head that reads ratings gives each text one number,
and another target's examples need only say how each of its labels goes with that number.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..data.examples import Example, Key
from ..targets.labels import LabelTarget
from ..targets.ratings import Rating
from .head import Head
from .link import Link, weighed
from .ridge import Features, Linear, combined

_USUAL_WEIGHTS = 0.5, 3.0  # of a head's own logits, and of what the stars say


class Stars(NamedTuple):
    linear: Linear  # with one output, of mean 0 and variance 1, which rises with the rating
    left_out: dict[Key, float]

    @classmethod
    def of(cls, target: Rating, texts: Sequence[Example], head: Head) -> Self:
        """`texts` are those that the head learned from."""
        weights = torch.from_numpy(target.values - target.values.mean()).float()[:, None]
        scores = (head.left_out @ weights)[:, 0]
        mean, scale = scores.mean(), 1 / scores.std(correction=0).clamp(min=1e-6)
        linear = combined(-mean * scale, (scale, Linear(*(part @ weights for part in head.linear))))
        return cls(
            linear, dict(zip(((row.text, row.pair) for row in texts), ((scores - mean) * scale).tolist(), strict=True))
        )

    def scores(self, texts: Sequence[Example], rows: Features) -> Tensor:
        """(N,), in which no text's own stars have counted."""
        own = zip(texts, self.linear(rows)[:, 0].tolist(), strict=True)
        return torch.tensor([self.left_out.get((row.text, row.pair), score) for row, score in own])

    def added_to(self, head: Head, target: LabelTarget, scores: Tensor, wanted: Tensor) -> Head:
        """The first `scores` are of the rows that have the probabilities `wanted`."""
        count, link = len(wanted), Link.of(target)
        products = (wanted - wanted.mean(0)) * scores[:count, None]
        scale = 1 / (count * wanted.std(0, correction=0).clamp(min=0.1))
        slopes, without_own = products.sum(0) * scale, (products.sum(0) - products) * scale
        prior = head.left_out[:count].mean(0)
        parts = torch.stack([head.left_out[:count] - prior, without_own * scores[:count, None]])
        (own, further), _ = weighed(parts, prior, wanted, torch.tensor(_USUAL_WEIGHTS), link)
        by_stars, bias = Linear(*(part * slopes for part in self.linear)), (1 - own) * prior
        left_out = own * head.left_out + further * scores[:, None] * slopes + bias
        return Head(combined(bias, (own, head.linear), (further, by_stars)), left_out)
