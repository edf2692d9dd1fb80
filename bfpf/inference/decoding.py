"""From a tagger's emissions to entities and their probabilities, in numpy, so that exports need no torch.

Shapes: B rows, L positions, K tags.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..data.entities.tags import parse_tag, to_spans
from ..data.examples import Span


def windows(length: int, width: int) -> list[tuple[int, int, int, int]]:
    """The model's own windows (`modeling_bfpf.tagging.windows`), which cannot be imported without torch."""
    if length <= width:
        return [(0, length, 0, length)]
    overlap = 2 * (width // 8)
    count = max(1, math.ceil((length - overlap) / (width - overlap)))
    width = math.ceil((length + (count - 1) * overlap) / count)
    starts = [n * (length - width) // max(1, count - 1) for n in range(count)]
    cuts = [0, *((start + before + width) // 2 for before, start in zip(starts, starts[1:], strict=False)), length]
    return [(start, start + width, cuts[n], cuts[n + 1]) for n, start in enumerate(starts)]


class Decoded(NamedTuple):
    spans: dict[int, list[tuple[Span, float]]]  # of the rows that have any, each with the probability of exactly it
    probabilities: np.ndarray  # (B,): that of each row's best path


def decode(scores: np.ndarray, lengths: np.ndarray, transitions: Sequence[np.ndarray], tags: Sequence[str]) -> Decoded:
    """The best path of each row of the emissions (B, L, K), which are padded on the right."""
    start, step, end = (part.astype(np.float64) for part in transitions)
    paths, best = _viterbi(scores, lengths, start, step, end)
    forward = _prefixes(scores, start, step)
    totals = np.logaddexp.reduce(forward[np.arange(len(lengths)), lengths - 1] + end, 1)
    decoded = Decoded({}, np.exp(np.minimum(0, best - totals)))

    names, closed, continues = _scheme(tuple(tags))
    is_inside = np.array([parse_tag(name)[0] != "O" for name in names])
    rows = np.flatnonzero((is_inside[paths[:, :-1]] & (np.arange(scores.shape[1]) < lengths[:, None])).any(1))
    if not len(rows):
        return decoded
    scores, lengths, paths, forward, totals = (part[rows] for part in (scores, lengths, paths, forward, totals))
    mirror = (lengths[:, None] - 1 - np.arange(scores.shape[1])).clip(0)
    backward = _prefixes(np.take_along_axis(scores, mirror[..., None], 1), end, step.T)
    spans = [
        to_spans([names[tag] for tag in path[:length]], closed)
        for path, length in zip(paths.tolist(), lengths.tolist(), strict=True)
    ]

    # A span's weight is that of all paths to its first tag, of its own further tags, and of all paths on from there.
    row, first, last = np.array([(row, a, b - 1) for row, line in enumerate(spans) for a, b, _ in line]).T
    emitted = np.take_along_axis(scores, paths[:, :-1, None], 2)[..., 0]
    emitted[:, 1:] += step[paths[:, :-2], paths[:, 1:-1]]
    along, final = emitted.cumsum(1), paths[row, last]
    after = np.where(continues[final], -np.inf, step[final] + backward[row, np.maximum(0, lengths[row] - 2 - last)])
    onward = np.where(last == lengths[row] - 1, end[final], np.logaddexp.reduce(after, 1))
    weights = forward[row, first, paths[row, first]] + along[row, last] - along[row, first] + onward
    probabilities = iter(np.exp(np.minimum(0, weights - totals[row])).tolist())
    for number, line in zip(rows.tolist(), spans, strict=True):
        decoded.spans[number] = [(span, next(probabilities)) for span in line]
    return decoded


def padded(emissions: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (length, K) as (B, L, K), and their lengths."""
    lengths = np.array(list(map(len, emissions)))
    scores = np.zeros((len(emissions), lengths.max(), emissions[0].shape[1]))
    scores[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(emissions)
    return scores, lengths


@lru_cache(maxsize=16)
def _scheme(tags: tuple[str, ...]) -> tuple[list[str], bool, np.ndarray]:
    """The tags' names, whether entities end with a tag of their own, and (K, K) which tag lengthens which's entity."""
    names = [tag if parse_tag(tag)[0] else f"I-{tag}" for tag in tags]  # Names in no scheme mark runs.
    parts = list(map(parse_tag, names))
    continues = np.array([[after == ("I", label) for after in parts] for _, label in parts])
    return names, any(role == "E" for role, _ in parts), continues


def _viterbi(
    scores: np.ndarray, lengths: np.ndarray, start: np.ndarray, step: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best path, and its score."""
    best = np.empty_like(scores)
    best[:, 0] = start + scores[:, 0]
    for place in range(1, scores.shape[1]):
        best[:, place] = (best[:, place - 1].T[:, :, None] + step[:, None]).max(0) + scores[:, place]
    paths = np.zeros((len(scores), scores.shape[1] + 1), dtype=np.int64)
    for place in reversed(range(scores.shape[1])):
        onward = np.where((place == lengths - 1)[:, None], end, step.T[paths[:, place + 1]])
        paths[:, place] = (best[:, place] + onward).argmax(1)
    return paths, (best[np.arange(len(scores)), lengths - 1] + end).max(1)


def _prefixes(scores: np.ndarray, first: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(B, L, K): the log of the summed weight of all paths up to each position and tag."""
    sums, weights = np.empty_like(scores), np.exp(step)
    sums[:, 0] = first + scores[:, 0]
    with np.errstate(divide="ignore"):
        for place in range(1, scores.shape[1]):
            top = sums[:, place - 1].max(1, keepdims=True)
            sums[:, place] = np.log(np.exp(sums[:, place - 1] - top) @ weights) + top + scores[:, place]
    return sums
