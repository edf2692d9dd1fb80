"""Characters and pairs of characters, weighted by TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ..data.examples import Example

_LONGEST, _MOST_NGRAMS = 2000, 100_000
_CODE_BITS = 21
_LEAST_EVIDENCE = 0.3


def joined(rows: Sequence[Example]) -> list[str]:
    return [f"{row.text[:_LONGEST]} {(row.pair or '')[:_LONGEST]}".lower() for row in rows]


@dataclass(frozen=True)
class Ngrams:
    """scikit-learn's character analyser gives the same weights, but takes ten times as long over a large sheet."""

    keys: np.ndarray
    rarity: np.ndarray  # each one's inverse document frequency

    @classmethod
    def fit(cls, texts: Sequence[Example]) -> Self:
        keys, counts = np.unique(_keys(texts)[1], return_counts=True)
        keys = np.sort(keys[np.argsort(-counts, kind="stable")[:_MOST_NGRAMS]])
        return cls(keys, (1 + np.log((1 + len(texts)) / (1 + _counts(keys, texts).getnnz(0)))).astype(np.float32))

    def __call__(self, texts: Sequence[Example]) -> sparse.csr_matrix:
        parts = [_counts(self.keys, texts[start : start + 5000]) for start in range(0, len(texts), 5000)]
        for part in parts:
            part.data = (1 + np.log(part.data)) * self.rarity[part.indices]
        return sparse.vstack([normalize(part, copy=False) for part in parts], format="csr")


def _counts(known_keys: np.ndarray, texts: Sequence[Example]) -> sparse.csr_matrix:
    rows, keys = _keys(texts)
    columns = np.searchsorted(known_keys, keys).clip(max=len(known_keys) - 1)
    known = known_keys[columns] == keys
    ones = np.ones(known.sum(), dtype=np.float32)
    return sparse.csr_matrix((ones, (rows[known], columns[known])), (len(texts), len(known_keys)))


def _keys(texts: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """For each n-gram, its text's number and its characters' codes as one number."""
    lines = joined(texts)
    codes = np.frombuffer("".join(lines).encode("utf-32-le"), dtype=np.uint32).astype(np.int64)
    rows = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    within = rows[:-1] == rows[1:]
    pairs = (codes[:-1] + 1) << _CODE_BITS | codes[1:]
    return np.concatenate([rows, rows[1:][within]]), np.concatenate([codes, pairs[within]])


def evidence_scales(counts: sparse.csr_matrix, targets: np.ndarray, weights: np.ndarray, power: float) -> np.ndarray:
    """A factor for each n-gram, by how strongly it goes with the `targets`, which keeps the rows' mean squared length.

    A ridge regression on the scaled n-grams trusts telling words more, and those that fit by chance less. A high
    `power` suits texts in which a few words decide.
    """
    present, centred = counts.sign().T, targets - np.average(targets, 0, weights)
    standard = centred / np.sqrt(np.average(centred**2, 0, weights)).clip(1e-6)
    z_scores = np.sqrt(((present @ (standard * weights[:, None])) ** 2).mean(1) / (1 + present @ weights))
    scales, squares = (z_scores + _LEAST_EVIDENCE) ** power, counts.power(2).T @ weights
    return (scales * np.sqrt(squares.sum() / max(squares @ scales**2, 1e-9))).astype(np.float32)
