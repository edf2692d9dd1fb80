"""A narrow classifier's table of n-gram scores, fitted in closed form. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from torch import Tensor

from modeling_bfpf.prompt import NgramScores

from ..inference.batching import Encoded, by_length, pad
from ..storage.trained import FEWEST_TEXTS
from ..teacher.ngrams import evidence_scales

_MOST_BUCKETS, _MOST_WEIGHTS = 65_521, 2_200_000  # The table adds at most this many bytes to an int8 export.
MOST_LABELS = 200  # With more, so few buckets would fit that the table would be noise.
_PENALTY, _NGRAMS_A_BUCKET = 0.5, 6


def empty_table(labels: int) -> NgramScores:
    return NgramScores(min(_MOST_BUCKETS, _MOST_WEIGHTS // labels), labels)


def ngram_counts(table: NgramScores, rows: Sequence[Encoded]) -> sparse.csr_matrix:
    """(N, buckets): a row's product with the table's weights is what the table gives it."""
    parts, order = [], []
    for indices in by_length(rows, 50_000):
        ids = torch.from_numpy(pad([rows[index].ids[:-1] for index in indices], -1))
        places, values = (part.numpy() for part in table.places(ids.clamp(min=0), ids >= 0))
        line, column = values.nonzero()
        parts.append(sparse.csr_matrix((values[line, column], (line, places[line, column])), (len(ids), table.buckets)))
        order += indices
    return sparse.vstack(parts, format="csr")[np.argsort(order)]


def without_rare(counts: sparse.csr_matrix, texts: int) -> sparse.csr_matrix:
    """Empties the buckets that few different texts among the first have. A text could be pieced together from those."""
    buckets = np.split(counts.indices, counts.indptr[1:-1])[:texts]  # of each row
    different = {frozenset(own.tolist()): row for row, own in enumerate(buckets)}
    is_shared = counts[list(different.values())].getnnz(0) >= FEWEST_TEXTS
    return counts @ sparse.diags(is_shared.astype(np.float32))


def shared_ngrams(rows: Sequence[Encoded], labels: int) -> tuple[NgramScores, sparse.csr_matrix, np.ndarray]:
    """A table for a few examples, their counts in it, and its buckets' rarity.

    Most of their n-grams stand in one text alone. So the table is small enough for several to share each bucket.
    """
    ngrams = 2 * sum(len(row.ids) for row in rows)
    table = NgramScores(max(2, min(empty_table(labels).buckets, ngrams // _NGRAMS_A_BUCKET)), labels)
    counts = without_rare(ngram_counts(table, rows), len(rows))
    return table, counts, _rarity(counts, np.ones(len(rows), np.float32))


def _rarity(counts: sparse.csr_matrix, weights: np.ndarray) -> np.ndarray:
    """The inverse document frequencies, scaled so that a row of TF-IDF has a mean squared length of 1."""
    rarity = 1 + np.log((1 + weights.sum()) / (1 + counts.sign().T @ weights))
    return (rarity / (np.sqrt(counts.power(2).T @ weights @ rarity**2 / weights.sum()) or 1)).astype(np.float32)


def fit_tables(counts: sparse.csr_matrix, targets: Tensor, weights: np.ndarray, powers: Sequence[float]) -> np.ndarray:
    """(powers, buckets, C): weighted ridge regressions on TF-IDF, under the `evidence_scales` of each power."""
    wanted, weights = targets.numpy(), weights.astype(np.float32)
    rarity = _rarity(counts, weights)
    tfidf = counts @ sparse.diags(rarity)

    def fitted(power: float) -> np.ndarray:
        scales = evidence_scales(tfidf, wanted, weights, power)
        regression = Ridge(_PENALTY, tol=3e-3).fit(tfidf @ sparse.diags(scales), wanted, weights)
        return (regression.coef_.reshape(wanted.shape[1], -1) * scales * rarity).T

    return np.stack(list(map(fitted, powers))).astype(np.float32)
