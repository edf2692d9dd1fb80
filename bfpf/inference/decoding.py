"""From a tagger's emissions to entities and their probabilities, in numpy, so that exports need no torch.

Shapes: B rows, L positions, K tags.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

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


def decode(
    emissions: Sequence[np.ndarray], transitions: Sequence[np.ndarray], tags: Sequence[str]
) -> list[list[tuple[Span, float]]]:
    """For each row of (length, K) emissions: the best path's spans, each with the probability of exactly that span."""
    start, step, end = (part.astype(np.float64) for part in transitions)
    lengths = np.array([len(row) for row in emissions])
    scores, mirrored = np.zeros((2, len(emissions), lengths.max(), len(tags)))
    for row, emitted in enumerate(emissions):
        scores[row, : len(emitted)], mirrored[row, : len(emitted)] = emitted, emitted[::-1]
    paths = _viterbi(scores, lengths, start, step, end)
    forward, backward = _prefixes(scores, start, step), _prefixes(mirrored, end, step.T)

    names, closed, continues = _scheme(tuple(tags))
    found = [
        to_spans([names[tag] for tag in path[:length]], closed)
        for path, length in zip(paths.tolist(), lengths, strict=True)
    ]
    places = [(row, span.start, span.end - 1) for row, spans in enumerate(found) for span in spans]
    if not places:
        return [[] for _ in found]

    # A span's weight is that of all paths to its first tag, of its own further tags, and of all paths on from there.
    row, first, last = np.array(places).T
    emitted = np.take_along_axis(scores, paths[:, :-1, None], 2)[..., 0]
    emitted[:, 1:] += step[paths[:, :-2], paths[:, 1:-1]]
    along, final = emitted.cumsum(1), paths[row, last]
    after = np.where(continues[final], -np.inf, step[final] + backward[row, np.maximum(0, lengths[row] - 2 - last)])
    onward = np.where(last == lengths[row] - 1, end[final], np.logaddexp.reduce(after, 1))
    totals = np.logaddexp.reduce(forward[np.arange(len(lengths)), lengths - 1] + end, 1)
    weights = forward[row, first, paths[row, first]] + along[row, last] - along[row, first] + onward
    probabilities = iter(np.exp(np.minimum(0, weights - totals[row])).tolist())
    return [[(span, next(probabilities)) for span in spans] for spans in found]


@lru_cache(maxsize=16)
def _scheme(tags: tuple[str, ...]) -> tuple[list[str], bool, np.ndarray]:
    """The tags' names, whether entities end with a tag of their own, and (K, K) which tag lengthens which's entity."""
    names = [tag if parse_tag(tag)[0] else f"I-{tag}" for tag in tags]  # Names in no scheme mark runs.
    parts = list(map(parse_tag, names))
    continues = np.array([[after == ("I", label) for after in parts] for _, label in parts])
    return names, any(role == "E" for role, _ in parts), continues


def _viterbi(
    scores: np.ndarray, lengths: np.ndarray, start: np.ndarray, step: np.ndarray, end: np.ndarray
) -> np.ndarray:
    best = np.empty_like(scores)
    best[:, 0] = start + scores[:, 0]
    for place in range(1, scores.shape[1]):
        best[:, place] = (best[:, place - 1].T[:, :, None] + step[:, None]).max(0) + scores[:, place]
    paths = np.zeros((len(scores), scores.shape[1] + 1), dtype=np.int64)
    for place in reversed(range(scores.shape[1])):
        onward = np.where((place == lengths - 1)[:, None], end, step.T[paths[:, place + 1]])
        paths[:, place] = (best[:, place] + onward).argmax(1)
    return paths


def _prefixes(scores: np.ndarray, first: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(B, L, K): the log of the summed weight of all paths up to each position and tag."""
    sums, weights = np.empty_like(scores), np.exp(step)
    sums[:, 0] = first + scores[:, 0]
    with np.errstate(divide="ignore"):
        for place in range(1, scores.shape[1]):
            top = sums[:, place - 1].max(1, keepdims=True)
            sums[:, place] = np.log(np.exp(sums[:, place - 1] - top) @ weights) + top + scores[:, place]
    return sums
