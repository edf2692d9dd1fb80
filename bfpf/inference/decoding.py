"""From a tagger's emissions to entities and their probabilities, in numpy, so that exports need no torch.

Shapes: B rows, L positions, K tags.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..data.examples import Span
from ..data.tags import parse_tag, to_spans


def windows(length: int, width: int) -> list[tuple[int, int, int, int]]:
    """The model's own windows (`modeling_bfpf.tagging.windows`), which cannot be imported without torch."""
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

    parts = [parse_tag(tag) for tag in tags]
    names = [tag if role else f"I-{tag}" for tag, (role, _) in zip(tags, parts, strict=True)]  # no scheme: runs
    closed = any(role == "E" for role, _ in parts)
    results = []
    for row, length in enumerate(lengths):
        path, suffixes = paths[row, :length], backward[row, :length][::-1]
        total = np.logaddexp.reduce(forward[row, length - 1] + end)
        found = []
        for span in to_spans([names[tag] for tag in path], closed):
            inside = path[span.start : span.end]
            score = forward[row, span.start, inside[0]] + step[inside[:-1], inside[1:]].sum()
            score += scores[row, np.arange(span.start + 1, span.end), inside[1:]].sum()
            if span.end == length:
                score += end[inside[-1]]
            else:  # any next tag but one that would make the entity longer
                stops = [parse_tag(name) != ("I", span.label) for name in names]
                score += np.logaddexp.reduce((step[inside[-1]] + suffixes[span.end])[stops])
            found.append((span, min(1.0, float(np.exp(score - total)))))
        results.append(found)
    return results


def _viterbi(
    scores: np.ndarray, lengths: np.ndarray, start: np.ndarray, step: np.ndarray, end: np.ndarray
) -> np.ndarray:
    best = np.empty_like(scores)
    best[:, 0] = start + scores[:, 0]
    for place in range(1, scores.shape[1]):
        best[:, place] = (best[:, place - 1, :, None] + step).max(1) + scores[:, place]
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
