"""Ridge regression over blocks of features. Shapes: N texts, C outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

_CHUNK = 2048


@dataclass(frozen=True)
class Blocks:
    """The features of some texts. Each dense block is centred, and its rows have a mean length of 1."""

    dense: list[Tensor]
    ngrams: sparse.csr_matrix

    def __len__(self) -> int:
        return self.ngrams.shape[0]

    def __getitem__(self, rows: Sequence[int] | np.ndarray | slice) -> Self:
        return type(self)([block[rows] for block in self.dense], self.ngrams[rows])  # type: ignore[index]

    def __add__(self, other: Self) -> Self:
        dense = [torch.cat(pair) for pair in zip(self.dense, other.dense, strict=True)]
        return type(self)(dense, sparse.vstack([self.ngrams, other.ngrams], format="csr"))


class Linear(NamedTuple):
    dense: list[Tensor]  # (block's width, C) for each block
    ngrams: np.ndarray | None  # (n-grams, C)
    bias: Tensor

    def __call__(self, blocks: Blocks) -> Tensor:
        scores = torch.zeros(len(blocks), len(self.bias)) + self.bias
        if self.ngrams is not None:
            scores += torch.from_numpy(blocks.ngrams @ self.ngrams)
        for block, weight in zip(blocks.dense, self.dense, strict=True):
            for part, rows in zip(scores.split(_CHUNK), block.split(_CHUNK), strict=True):
                part.addmm_(rows.float(), weight)
        return scores


def combined(bias: Tensor | float, *terms: tuple[Tensor | float, Linear]) -> Linear:
    """The sum of some maps, each times its factor."""
    dense = zip(*([factor * block for block in linear.dense] for factor, linear in terms), strict=True)
    tables = (float(factor) * linear.ngrams for factor, linear in terms if linear.ngrams is not None)
    ngrams = next(tables, None)
    for table in tables:
        ngrams += table
    biases = torch.stack([factor * linear.bias for factor, linear in terms])
    return Linear([torch.stack(blocks).sum(0) for blocks in dense], ngrams, bias + biases.sum(0))


class Ridge:
    """It is solved once for its rows, and any targets then take one product."""

    def __init__(
        self, rows: Blocks, dense_weights: Sequence[float], ngram_weight: float, penalty: float, intercept: float = 0.0
    ) -> None:
        self._rows, self._weights, self._ngram_weight = rows, dense_weights, ngram_weight
        self._intercept = intercept
        kernel = torch.full((len(rows), len(rows)), float(intercept))
        kernel.diagonal().add_(penalty)
        for start in range(0, len(rows), _CHUNK):
            products = (rows.ngrams[start : start + _CHUNK] @ rows.ngrams.T).toarray()
            kernel[start : start + _CHUNK] += ngram_weight * torch.from_numpy(products)
        for block, weight in zip(rows.dense, dense_weights, strict=True):
            kernel.addmm_(block.float(), block.float().T, alpha=weight)
        self._inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))

    def fit(self, targets: Tensor) -> tuple[Linear, Tensor]:
        """The fitted map, and each row's outputs (N, C) had it been left out."""
        dual = self._inverse @ targets
        dense = [weight * block.float().T @ dual for block, weight in zip(self._rows.dense, self._weights, strict=True)]
        linear = Linear(dense, self._rows.ngrams.T @ (self._ngram_weight * dual.numpy()), self._intercept * dual.sum(0))
        return linear, targets - dual / self._inverse.diagonal()[:, None]
