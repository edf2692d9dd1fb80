"""Ridge regression on an encoder's states and on n-grams. Shapes: N rows, D numbers of state, C outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

_BLOCK = 3000  # rows whose kernel is inverted at once
_MOST_STEPS, _TOLERANCE, _PROBES = 200, 3e-3, 16


@dataclass(frozen=True)
class Features:
    states: Tensor  # (N, D)
    ngrams: sparse.csr_matrix  # (N, buckets)
    widths: list[int]  # of the parts of a state, such as a mask's and the mean

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: Sequence[int] | np.ndarray | slice) -> Self:
        return type(self)(self.states[rows], self.ngrams[rows], self.widths)  # type: ignore[index]


class Linear(NamedTuple):
    weight: Tensor  # (D, C)
    table: Tensor  # (buckets, C)
    bias: Tensor

    def __call__(self, rows: Features) -> Tensor:
        return rows.states.float() @ self.weight + torch.from_numpy(rows.ngrams @ self.table.numpy()) + self.bias


def combined(bias: Tensor | float, *terms: tuple[Tensor | float, Linear]) -> Linear:
    """The sum of some maps, each times its factor."""
    parts = zip(*([factor * part for part in linear] for factor, linear in terms), strict=True)
    weight, table, biases = (torch.stack(part).sum(0) for part in parts)
    return Linear(weight, table, biases + bias)


def side_by_side(maps: Sequence[Linear]) -> Linear:
    return Linear(*(torch.cat(parts, -1) for parts in zip(*maps, strict=True)))


class Scaling:
    """Centres the states, weighs their parts, and gives the rows of states and of n-grams a mean length of 1."""

    def __init__(self, rows: Features, part_weights: Tensor, is_kept: np.ndarray) -> None:
        """The `part_weights` sum to 1, and `is_kept` says which buckets of n-grams are."""
        sample = rows.states[:_BLOCK].float()
        self._centre, self.buckets, self._count = sample.mean(0), np.flatnonzero(is_kept), len(is_kept)
        lengths = torch.stack([part.norm(dim=1).mean() for part in (sample - self._centre).split(rows.widths, 1)])
        self._scales = (part_weights.sqrt() / lengths.clamp(min=1e-6)).repeat_interleave(torch.tensor(rows.widths))
        self._ngram_scale = float(rows.ngrams[:, self.buckets].power(2).sum() / len(rows) or 1) ** -0.5

    def __call__(self, rows: Features) -> Features:
        states = (rows.states - self._centre).mul_(self._scales)
        return Features(states, rows.ngrams[:, self.buckets] * self._ngram_scale, rows.widths)

    def undone(self, linear: Linear) -> Linear:
        """The same map, on features that are not scaled."""
        weight, table = linear.weight * self._scales[:, None], torch.zeros(self._count, len(linear.bias))
        table[self.buckets] = linear.table * self._ngram_scale
        return Linear(weight, table, linear.bias - self._centre @ weight)


class Ridge:
    """It is solved in the dual: exactly for one block of rows, and for more by conjugate gradients, in linear time."""

    def __init__(self, rows: Features, ngram_weight: float, penalty: float) -> None:
        self._rows, self._ngram_weight, self._penalty = rows, ngram_weight, penalty
        self._diagonal, count = torch.zeros(len(rows)), -(-len(rows) // _BLOCK)
        for places in (slice(first, None, count) for first in range(count)):
            block = rows[places]
            kernel = ngram_weight * torch.from_numpy((block.ngrams @ block.ngrams.T).toarray()) + 1  # 1 is the bias
            kernel.addmm_(block.states, block.states.T).diagonal().add_(penalty)
            self._inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
            self._diagonal[places] = self._inverse.diagonal()
        if count > 1:  # A row has less leverage among all the rows than in its block. A few rows show by how much.
            probes = torch.linspace(0, len(rows) - 1, _PROBES).long()
            exact = self._solved(F.one_hot(probes, len(rows)).T.float())[probes, torch.arange(_PROBES)]
            leverage = 1 - penalty * self._diagonal
            self._diagonal = (1 - leverage * (1 - penalty * exact).sum() / leverage[probes].sum()) / penalty

    def fit(self, wanted: Tensor) -> tuple[Linear, Tensor]:
        """The fitted map, and each row's outputs (N, C) had it been left out."""
        dual = self._inverse @ wanted if len(self._inverse) == len(wanted) else self._solved(wanted)
        return self._primal(dual), wanted - dual / self._diagonal[:, None]

    def _primal(self, dual: Tensor) -> Linear:
        table = self._ngram_weight * torch.from_numpy(self._rows.ngrams.T @ dual.numpy())
        return Linear(self._rows.states.T @ dual, table, dual.sum(0))

    def _solved(self, wanted: Tensor) -> Tensor:
        dual, residual, direction, error = torch.zeros_like(wanted), wanted, wanted, wanted.square().sum(0) + 1e-20
        for _ in range(_MOST_STEPS):
            product = self._primal(direction)(self._rows) + self._penalty * direction
            step = error / ((direction * product).sum(0) + 1e-20)
            dual, residual = dual + step * direction, residual - step * product
            error, before = residual.square().sum(0) + 1e-20, error
            direction = residual + error / before * direction
            if residual.norm() <= _TOLERANCE * wanted.norm():
                break
        return dual
