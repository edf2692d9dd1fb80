"""A batched linear-chain CRF that forbids illegal tag sequences. Always computed in float32.

Shapes: B rows, L positions, K tags. `valid` (B, L) is left-aligned, and a row may be empty.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

FORBIDDEN = -1e4  # not -inf, so that an illegal gold sequence has a large loss instead of NaN


class Transitions(NamedTuple):
    start: Tensor  # (K,)
    step: Tensor  # (K from, K to)
    end: Tensor  # (K,)


@lru_cache(maxsize=16)
def _legal(tags: tuple[str, ...]) -> list[list[bool]]:
    """Which tag may follow which, with the row's edge as a last tag. Names in no scheme may stand anywhere."""
    parts = [
        (tag[0], tag[2:]) if tag[:1] in "BIMELSU" and tag[1:2] in ("-", "_") else ("O", "") for tag in (*tags, "O")
    ]
    closes = any(role in "EL" for role, _ in parts)
    opens = any(role == "B" for role, _ in parts)

    def allowed(before: tuple[str, str], after: tuple[str, str]) -> bool:
        if after[0] in "IMEL" and opens:
            return before[0] in "BIM" and before[1] == after[1]
        return not (closes and before[0] in "BIM")

    return [[allowed(before, after) for after in parts] for before in parts]


class Tags(nn.Module):
    """A tagger's own layers: emission scores, and transitions whose last row and column are the sentence's edges."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(count, width))
        self.bias = nn.Parameter(torch.empty(count))
        self.moves = nn.Parameter(torch.empty(count + 1, count + 1))  # the transitions, under their saved name

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.weight, self.bias).float()

    def transitions(self, tags: Sequence[str], first: int = 0) -> Transitions:
        """Those among the `tags`, which are this layer's outputs from `first` on."""
        legal = torch.tensor(_legal(tuple(tags)), device=self.moves.device)
        places = [*range(first, first + len(tags)), -1]
        transitions = self.moves[places][:, places].float().masked_fill(~legal, FORBIDDEN)
        return Transitions(transitions[-1, :-1], transitions[:-1, :-1], transitions[:-1, -1])


def _prefixes(emissions: Tensor, valid: Tensor, first: Tensor, step: Tensor, reduce: Callable[..., Tensor]) -> Tensor:
    """(B, L, K): all paths up to each position and tag, reduced. Past a row's end, its last value repeats."""
    scores = [first + emissions[:, 0]]
    for emitted, real in zip(emissions.unbind(1)[1:], valid.unbind(1)[1:], strict=True):
        scores.append(torch.where(real[:, None], reduce(scores[-1][:, :, None] + step, 1) + emitted, scores[-1]))
    return torch.stack(scores, 1)


def negative_log_likelihood(emissions: Tensor, gold: Tensor, valid: Tensor, transitions: Transitions) -> Tensor:
    """(B,)."""
    total = (
        _prefixes(emissions, valid, transitions.start, transitions.step, torch.logsumexp)[:, -1] + transitions.end
    ).logsumexp(1)
    last = gold.gather(1, (valid.sum(1, keepdim=True) - 1).clamp(min=0))[:, 0]
    path = transitions.start[gold[:, 0]] + transitions.end[last]
    path = path + (emissions.gather(2, gold[..., None])[..., 0] * valid).sum(1)
    path = path + (transitions.step[gold[:, :-1], gold[:, 1:]] * valid[:, 1:]).sum(1)
    return (total - path) * valid[:, 0]


def suffixes(emissions: Tensor, valid: Tensor, transitions: Transitions, reduce: Callable[..., Tensor]) -> Tensor:
    """(B, L, K): all paths on from each position and tag, reduced."""
    places = torch.arange(valid.shape[1], device=valid.device)
    mirror = torch.where(valid, valid.sum(1, keepdim=True) - 1 - places, places)[..., None].expand_as(emissions)
    return _prefixes(emissions.gather(1, mirror), valid, transitions.end, transitions.step.T, reduce).gather(1, mirror)


def through(emissions: Tensor, valid: Tensor, transitions: Transitions, reduce: Callable[..., Tensor]) -> Tensor:
    """(B, L, K): the paths through each position and tag.

    Under `torch.amax` these are max-marginals, whose argmax is the Viterbi path. Under `torch.logsumexp`
    their softmax is the marginal probability.
    """
    forward = _prefixes(emissions, valid, transitions.start, transitions.step, reduce)
    return forward + suffixes(emissions, valid, transitions, reduce) - emissions
