"""The spans that decided a classifier's answer, found by deleting spans and predicting again."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data.examples import Example
from ..targets.results import Evidence

MOST_PREDICTIONS = 56  # for one text, however long it is
_PIECES, _MOST_SPANS = 28, 4
_UNIT = re.compile(r"[0-9A-Za-z]{1,30}|\S")
_LEAST_SHARE = 0.05  # of the strongest span's weight


class _Span(NamedTuple):
    side: int  # 0 in the text, and 1 in the second text of a pair
    first: int  # counted in characters and Latin words
    last: int  # exclusive


def find_evidence(row: Example, read: Sequence[int], score: Callable[[list[Example]], np.ndarray]) -> list[Evidence]:
    """`read` is how many characters of each text the model reads, and `score` gives each row the answer's score.

    The text is cut into even pieces, and the edges of those that matter most are then moved.
    """
    texts = [text[:length] for text, length in zip((row.text, row.pair or ""), read, strict=True)]
    units = [[found.span() for found in _UNIT.finditer(text)] for text in texts]
    size = max(2, math.ceil(sum(map(len, units)) / (_PIECES - 1)))

    def offsets(span: _Span) -> tuple[int, int]:
        return units[span.side][span.first][0], units[span.side][span.last - 1][1]

    def without(span: _Span) -> Example:
        (start, end), kept = offsets(span), list(texts)
        kept[span.side] = texts[span.side][:start] + texts[span.side][end:]
        return Example(kept[0], None if row.pair is None else kept[1])

    pieces = [
        _Span(side, *edges)
        for side, own in enumerate(units)
        for edges in pairwise([*range(0, len(own), size), len(own)])
    ]
    whole, *scores = score([Example(texts[0], None if row.pair is None else texts[1]), *map(without, pieces)])
    falls = {piece: whole - own for piece, own in zip(pieces, scores, strict=True)}

    moved = (own for piece in sorted(falls, key=falls.__getitem__, reverse=True) for own in _moved(piece, size))
    tried = [
        own for own in dict.fromkeys(moved) if 0 <= own.first < own.last <= len(units[own.side]) and own not in falls
    ]
    if tried := tried[: MOST_PREDICTIONS - 1 - len(pieces)]:
        falls.update(zip(tried, whole - score(list(map(without, tried))), strict=True))

    chosen: list[_Span] = []
    # A longer span removes more whatever it says, so it must earn its length.
    for span in sorted(falls, key=lambda own: -falls[own] / (size + own.last - own.first)):
        is_apart = all(own.side != span.side or own.last <= span.first or span.last <= own.first for own in chosen)
        if is_apart and falls[span] > max(0, _LEAST_SHARE * max(falls.values())) and len(chosen) < _MOST_SPANS:
            chosen.append(span)
    return [
        as_evidence(texts, span.side, *offsets(span), float(falls[span]))
        for span in sorted(chosen, key=falls.__getitem__, reverse=True)
    ]


def _moved(span: _Span, size: int) -> list[_Span]:
    half = size // 2
    changes = ((-half, -half), (half, half), (-half, 0), (0, half), (half, 0), (0, -half), (-half, half))
    return [_Span(span.side, span.first + first, span.last + last) for first, last in changes]


def as_evidence(texts: Sequence[str], side: int, start: int, end: int, weight: float) -> Evidence:
    found: Evidence = {"start": start, "end": end, "text": texts[side][start:end], "weight": weight}
    return {**found, "in_pair": True} if side else found
