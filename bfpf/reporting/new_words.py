"""Pairs of characters that many of a period's texts have, and hardly any earlier one. Shapes: N texts, V pairs.

A small issue often has a word of its own, though its texts are otherwise like any other complaint.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import CountVectorizer

_LEAST_GROWTH, _LONGEST = 12, 128


class NewWords:
    def __init__(self, firsts: Mapping[str, int], fewest: int) -> None:
        """`firsts` has the period in which each wording first came. A pair needs the `fewest` of those."""
        self._keys, self._firsts, self._fewest = list(firsts), np.array(list(firsts.values())), fewest
        has = CountVectorizer(analyzer=_pairs, binary=True, dtype=np.int32).fit_transform(self._keys)
        self._has = has[:, has.getnnz(0) >= fewest].tocsc()  # (N, V)

    def of(self, period: int, false_alarms: float) -> Iterator[tuple[list[str], list[str]]]:
        """For each new pair, the clearest first: the period's wordings that have it, and the later ones that do."""
        is_new, is_old = self._firsts == period, self._firsts < period
        new, old = is_new @ self._has, is_old @ self._has
        tested = np.flatnonzero(new + old >= self._fewest)
        grown = tested[
            (new[tested] >= self._fewest) & (new[tested] * is_old.sum() >= _LEAST_GROWTH * old[tested] * is_new.sum())
        ]
        chances = hypergeom.sf(new[grown] - 1, is_new.sum() + is_old.sum(), new[grown] + old[grown], is_new.sum())
        for pair in grown[np.argsort(chances, kind="stable")][: (chances * len(tested) <= false_alarms).sum()]:
            texts = self._has[:, pair].indices
            yield (
                [self._keys[text] for text in texts[is_new[texts]]],
                [self._keys[text] for text in texts[self._firsts[texts] > period]],
            )


def _pairs(wording: str) -> list[str]:
    """A Latin word counts as one. Every text has the empty string, so that there is always something to count."""
    return ["", *re.findall("(?=([一-鿿]{2}))", wording[:_LONGEST]), *re.findall("[a-z]{3,}", wording[:_LONGEST])]
