"""Weighs a classifier's encoder and its n-gram tables, and so calibrates it. Shapes: N texts, C labels."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..teacher.link import Link, weighed

_USUAL_TABLE = 0.3  # of the spread of the teacher's logits
_FEWEST_TEXTS = 20


class Mix(NamedTuple):
    """The logits are the parts times the `factors`, plus the `bias`."""

    factors: Tensor
    bias: Tensor  # (C,)


def mix(trained: Sequence[Tensor], held_out: Sequence[Tensor], taught: Tensor, link: Link, sharpness: float) -> Mix:
    """The mix that best predicts the teacher on texts that no part has seen, or the usual one if those are too few.

    `trained` and `held_out` are each part's scores (N, C) on texts of that kind, the encoder's first. `taught` (N, C)
    are the teacher's logits on the held-out ones. The encoder learned them times `sharpness`.
    """

    def spread(scores: Tensor) -> Tensor:
        return link.centred(scores - scores.mean(0)).square().mean().sqrt()

    means, spreads = (torch.stack(list(map(measure, trained))) for measure in (lambda scores: scores.mean(0), spread))
    count = len(taught) * (len(taught) >= _FEWEST_TEXTS)
    # An encoder that has learned little, as from a few words in long texts, has too small a spread to go by.
    usual_spread = spread(taught) if count else spreads[0] / sharpness
    tables = _USUAL_TABLE * usual_spread / spreads[1:].clamp(min=1e-6)
    encoder = (1 - _USUAL_TABLE * len(tables) / 2) / sharpness
    # The encoder's mean is a part of its own, since it holds how common each label is.
    parts = torch.cat([torch.stack(list(held_out)) - means[:, None], means[:1, None].expand(1, *taught.shape)])
    usual = torch.cat([torch.tensor([encoder]), tables, torch.tensor([1 / sharpness])])
    factors, shift = weighed(parts[:, :count], torch.zeros(()), link.probabilities(taught[:count]), usual, link)
    return Mix(factors[:-1], factors[-1] * means[0] - factors[:-1] @ means + shift)
