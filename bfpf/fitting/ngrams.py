"""N-grams as a model's tables hash them. Shapes: N rows."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from torch import Tensor

from modeling_bfpf.prompt import HASHES, text_ngrams, token_ngrams
from modeling_bfpf.template import inner

from ..data.examples import Example
from ..inference.batching import Backend, Encoded, encode, pad
from ..inference.outputs import text_windows
from ..storage.trained import FEWEST_TEXTS

_MOST_BUCKETS, _MOST_WEIGHTS = 65_521, 2_200_000  # A table adds at most this many bytes to an int8 export.
_MOST_OUTPUTS = 200  # With more, so few buckets would fit that the table would be noise.
_ROWS = 64  # that are hashed at a time


def buckets_for(outputs: int) -> int:
    """0 if there is to be no table."""
    return min(_MOST_BUCKETS, _MOST_WEIGHTS // max(1, outputs)) * (outputs <= _MOST_OUTPUTS)


def _hashed(rows: Sequence[list[int]], ngrams: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> sparse.csr_matrix:
    parts = []
    for start in range(0, len(rows), _ROWS):
        ids = torch.from_numpy(pad(rows[start : start + _ROWS], -1))
        hashes, weights = (part.numpy() for part in ngrams(ids.clamp(min=0), ids >= 0))
        is_there = weights > 0
        ends = np.append(0, is_there.sum(1).cumsum())
        parts.append(sparse.csr_matrix((weights[is_there], hashes[is_there], ends), (len(hashes), HASHES)))
    return sparse.vstack(parts, format="csr")


def of_texts(model: Backend, texts: Sequence[Example]) -> sparse.csr_matrix:
    """(N, hashes). A model that finds entities takes the mean of a text's windows."""
    if not model.transitions:
        return _hashed([row.ids[:-1] for row in encode(model.tokenizer, texts, model.max_length)], text_ngrams)
    windows, places = text_windows(model, texts)
    counts, owners = _hashed([row.ids[:-1] for row in windows], text_ngrams), np.array([text for text, *_ in places])
    shares = np.bincount(owners)
    counts.data /= np.repeat(shares[owners], counts.getnnz(1))
    ends = counts.indptr[np.append(0, shares.cumsum())]
    return sparse.csr_matrix((counts.data, counts.indices, ends), (len(texts), HASHES))


def of_tokens(windows: Sequence[Encoded]) -> sparse.csr_matrix:
    """(tokens of text, hashes)."""
    return _hashed([row.ids for row in windows], lambda ids, valid: token_ngrams(ids, inner(valid)))


def of_words(model: Backend, words: Sequence[str | None]) -> sparse.csr_matrix:
    """(words, hashes): the pairs of tokens inside each word, whose weights sum to 1."""

    def pairs(ids: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        weights = valid[:, 1:].float()
        return text_ngrams(ids, valid)[0][:, ids.shape[1] :], weights / weights.sum(1, keepdim=True).clamp(min=1)

    return _hashed([model.tokenizer.ids(word or "") or [0] for word in words], pairs)


def in_buckets(hashed: sparse.csr_matrix, buckets: int) -> sparse.csr_matrix:
    """(N, buckets): a row's product with a table's weights is what the table gives it."""
    if not buckets:
        return sparse.csr_matrix((hashed.shape[0], 0), dtype=np.float32)
    counts = sparse.csr_matrix((hashed.data, hashed.indices % buckets, hashed.indptr), (hashed.shape[0], buckets))
    counts = counts.copy()
    counts.sum_duplicates()
    return counts


def without_rare(
    hashed: sparse.csr_matrix, owners: np.ndarray | None = None, public: ArrayLike = ()
) -> sparse.csr_matrix:
    """Only the n-grams that several different texts have, or that are `public`. Others could give a text away.

    They are counted before they share buckets. `owners` has the number of each row's text, if a row is not a text.
    """
    owners = np.arange(hashed.shape[0]) if owners is None else owners
    texts, hashes = np.divmod(np.unique(np.repeat(owners, hashed.getnnz(1)) * HASHES + hashed.indices), HASHES)
    different = {own.tobytes(): own for own in np.split(hashes, np.flatnonzero(np.diff(texts)) + 1)}
    distinct, counts = np.unique(np.concatenate(list(different.values())), return_counts=True)
    kept = hashed.copy()
    kept.data *= np.isin(kept.indices, np.union1d(distinct[counts >= FEWEST_TEXTS], np.asarray(public, int)))
    kept.eliminate_zeros()
    return kept
