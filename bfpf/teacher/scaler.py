"""From a deep model's features and a text's characters to the blocks that a head reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..data.examples import Example
from .ngrams import Ngrams
from .ridge import Blocks

_SAMPLED = 3000


@dataclass(frozen=True)
class Scaler:
    """Centres and scales deep features, and adds the texts' n-grams. It is fitted on texts, and sees no label."""

    centres: list[Tensor]
    scales: list[Tensor]
    ngrams: Ngrams | None = None

    @classmethod
    def fit(cls, deep: Sequence[Tensor], texts: Sequence[Example] = ()) -> Self:
        """With no `texts` it has no n-grams, and nor with pairs, which n-grams cannot relate."""
        samples = [block[:_SAMPLED].float() for block in deep]
        scales = [1 / (block - block.mean(0)).norm(dim=1).mean().clamp(min=1e-6) for block in samples]
        has_ngrams = texts and (texts[0].pair is None or not deep)
        return cls([block.mean(0) for block in samples], scales, Ngrams.fit(texts) if has_ngrams else None)

    def dense(self, deep: Sequence[Tensor]) -> list[Tensor]:
        parts = zip(deep, self.centres, self.scales, strict=True)
        return [
            torch.cat([((rows - centre) * scale).half() for rows in block.split(2048)])
            for block, centre, scale in parts
        ]

    def __call__(self, texts: Sequence[Example], deep: Sequence[Tensor]) -> Blocks:
        ngrams = self.ngrams(texts) if self.ngrams else sparse.csr_matrix((len(texts), 1), dtype=np.float32)
        return Blocks(self.dense(deep), ngrams)
