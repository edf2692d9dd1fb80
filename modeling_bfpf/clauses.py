"""A text's answers from those of its clauses. An export has no torch, so `bfpf.targets.clauses` does the same in numpy.

Shapes: M clauses of one text, A aspects, P polarities, and C labels, which are each aspect with each polarity.
"""

import re
from typing import Any

import torch
from torch import Tensor

_SPACE = r" \t\xa0\u3000"
_INSIDE = rf"[^，。！？；…～~!?;.,\r\n{_SPACE}]"
_CLAUSE = re.compile(
    rf"{_INSIDE}(?:{_INSIDE}|(?<=[0-9])[.,](?=[0-9])|(?<=[!-~])[{_SPACE}](?={_INSIDE})|[{_SPACE}](?=[0-9A-Za-z])){{0,63}}"
)
_COMPETITION, _MEAN_WEIGHT, _CLAUSE_WEIGHT, _CONTEXT = 0.5, 0.7, 0.4, 2.5


def clause_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _CLAUSE.finditer(text)] or [(0, min(len(text), 64))]


def pooled(target: dict[str, Any], of_clauses: Tensor, of_text: Tensor) -> tuple[Tensor, Tensor]:
    """The text's logits (C,), and the clause (C,) that speaks most for each label, from the target's own columns."""
    first, aspects = len(target["labels"]) * ("softmax" in target), len(target["clause_heads"][0]["labels"]) - 1
    about, feeling = of_clauses[:, first : first + aspects + 1].float(), of_clauses[:, first + aspects + 1 :].float()
    about = about[:, :-1] - _COMPETITION * about.logsumexp(1, keepdim=True)
    feeling = feeling if feeling.shape[1] else torch.zeros_like(about[:, :1])
    polarities = (feeling + _CONTEXT * feeling.softmax(1).mean(0)).softmax(1)
    votes = about.softmax(0)[:, :, None] * polarities[:, None]  # (M, A, P)
    shares = votes.sum(0) + 1e-30
    scores = (about.amax(0) + _MEAN_WEIGHT * about.mean(0) + shares.amax(1).log())[:, None]
    others = shares @ (1 - torch.eye(shares.shape[1]).to(shares)) + 1e-30
    logits = (shares.log() - torch.logaddexp(others.log(), -scores)).flatten()
    joined = _CLAUSE_WEIGHT * logits + (1 - _CLAUSE_WEIGHT) * of_text[:first] if first else logits
    return joined, votes.flatten(1).argmax(0)
