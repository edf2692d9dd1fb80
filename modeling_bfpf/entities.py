"""From a CRF's emissions to entities, each with the probability of exactly it. Shapes: B rows, L positions, K tags."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .crf import Transitions, suffixes, through

_EMOJI = r"\s\u200d\u20e3\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f000-\U0001faff\U000e0020-\U000e007f"
_WITHOUT_EMOJI = re.compile(f"[^{_EMOJI}](?:.*[^{_EMOJI}])?", re.S)

Span = tuple[int, int, str, float]  # its first and last token, its type and its probability


def role_and_type(tag: str) -> tuple[str, str]:
    """The role is B, I, E, S or O. Names in no scheme mark runs."""
    if found := re.fullmatch(r"([BIMESLUbimeslu])[-_](\S.*)|([BIMES])", tag):
        return (found[1] or found[3]).upper().translate(str.maketrans("MLU", "IES")), found[2] or "ENTITY"
    return ("O", "") if tag in ("O", "o") else ("I", tag)


def best_spans(emissions: Tensor, valid: Tensor, transitions: Transitions, tags: Sequence[str]) -> Iterator[list[Span]]:
    """For each row. Given a text, its tags are a Markov chain, so a span's probability is a product along it."""
    crf, parts = Transitions(*(part.cpu().double() for part in transitions)), list(map(role_and_type, tags))
    paths = through(emissions, valid, crf, torch.amax).argmax(2)
    marginals = through(emissions, valid, crf, torch.logsumexp).softmax(2)
    following = (crf.step[paths[:, :-1]] + suffixes(emissions, valid, crf, torch.logsumexp)[:, 1:]).softmax(2)
    for row, (path, length) in enumerate(zip(paths.tolist(), valid.sum(1).tolist(), strict=True)):
        spans: list[Span] = []
        for place, tag in enumerate(path[:length]):
            role, label = parts[tag]
            if role in "IE" and place and parts[path[place - 1]] in (("B", label), ("I", label)):
                spans[-1] = spans[-1][0], place, label, spans[-1][3] * float(following[row, place - 1, tag])
            elif role != "O":
                spans.append((place, place, label, float(marginals[row, place, tag])))
        for number, (first, last, label, score) in enumerate(spans):
            if last + 1 < length:
                stops = torch.tensor([part != ("I", label) for part in parts])
                spans[number] = first, last, label, score * float(following[row, last, stops].sum())
        yield spans


def in_characters(text: str, offsets: Sequence[tuple[int, int]], spans: list[Span]) -> Iterator[dict[str, Any]]:
    """A name does not take in the emoji beside it, and two names do not share a character of several tokens."""
    done = 0
    for first, last, label, score in spans if offsets else ():
        start, end = max(done, offsets[first][0]), offsets[last][1]
        if start < end:
            name, done = _WITHOUT_EMOJI.search(text, start, end), end
            start, end = name.span() if name else (start, end)
            yield {"start": start, "end": end, "label": label, "text": text[start:end], "score": min(score, 1.0)}
