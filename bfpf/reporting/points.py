"""Texts as points that are near where the texts are alike. Shapes: N texts, F features."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from sklearn.decomposition import TruncatedSVD
from torch import Tensor
from torch.nn import functional as F

from ..data.examples import Example
from ..evaluation.tfidf import ngram_vectorizer
from ..storage.download import locate
from ..storage.folders import SHIPPED_BASE
from ..targets.base import Answered
from ..targets.labels import OneLabel

Reader = Callable[[Sequence[Example]], list[Tensor]]

_CHUNK, _LONGEST, _DIRECTIONS, _SAMPLE = 1000, 128, 128, 6000
_WHITENING, _NGRAM_WEIGHT = 0.25, 0.6


def base_reader() -> Reader:
    """The features that the package's base has learned from BERT."""
    from ..fitting.base import FrozenBase
    from ..fitting.task import Task
    from ..storage.feature_map import FeatureMap

    base = FrozenBase.open(SHIPPED_BASE, Task([OneLabel()], Answered([], {}), max_length=_LONGEST))
    to_features = FeatureMap.load(locate(SHIPPED_BASE))
    return lambda texts: to_features(torch.from_numpy(np.stack([entry["states"] for entry in base.compute(texts)])))


class Points:
    """Each of the `texts` is read when it is first asked for, by its key. The first ones decide the axes."""

    def __init__(self, texts: Mapping[str, Example], read: Reader) -> None:
        self._texts, self._read, keys = texts, read, list(texts)[:_SAMPLE]
        blocks = self._blocks(sample := [texts[key] for key in keys])
        self._project = _projection(sample, blocks)
        self._numbers = {key: number for number, key in enumerate(texts)}
        self._points = torch.zeros(len(texts), (first := self._project(sample, blocks)).shape[1], dtype=torch.half)
        self._points[: len(keys)], self._is_read = first, np.arange(len(texts)) < len(keys)

    def _blocks(self, texts: Sequence[Example]) -> list[Tensor]:
        parts = (
            [block.half() for block in self._read(texts[start : start + _CHUNK])]
            for start in range(0, len(texts), _CHUNK)
        )
        return [torch.cat(blocks) for blocks in zip(*parts, strict=True)]

    def __getitem__(self, keys: Sequence[str]) -> Tensor:
        """(N, F)."""
        unread = [key for key in keys if not self._is_read[self._numbers[key]]]
        for part in (unread[start : start + _SAMPLE] for start in range(0, len(unread), _SAMPLE)):
            texts, numbers = [self._texts[key] for key in part], [self._numbers[key] for key in part]
            self._points[numbers], self._is_read[numbers] = self._project(texts, self._blocks(texts)).half(), True
        return self._points[[self._numbers[key] for key in keys]].float()


def _projection(texts: list[Example], blocks: list[Tensor]) -> Callable[[list[Example], list[Tensor]], Tensor]:
    """To points of length 1, on the main components of the topic's and the mean's features, and of the n-grams."""
    centres = [block.float().mean(0) for block in blocks]

    def joined(parts: Sequence[Tensor]) -> Tensor:
        centred = [F.normalize(block.float() - centre) for block, centre in zip(parts, centres, strict=True)]
        return torch.cat(centred[-2:], 1)

    def cut(rows: Sequence[Example]) -> list[str]:
        return [row.text[:_LONGEST] for row in rows]

    _, spreads, axes = torch.linalg.svd(joined(blocks), full_matrices=False)
    axes = (axes.T * spreads.clamp(min=1e-6) ** -_WHITENING)[:, :_DIRECTIONS]
    tfidf = ngram_vectorizer().set_params(max_features=30_000)
    counts = tfidf.fit_transform(cut(texts))
    svd = TruncatedSVD(min(_DIRECTIONS, *counts.shape), n_iter=2, random_state=0)
    usual = F.normalize(torch.from_numpy(svd.fit_transform(counts))).mean(0)

    def project(rows: list[Example], parts: list[Tensor]) -> Tensor:
        ngrams = F.normalize(F.normalize(torch.from_numpy(svd.transform(tfidf.transform(cut(rows))))) - usual)
        return F.normalize(torch.cat([F.normalize(joined(parts) @ axes), _NGRAM_WEIGHT * ngrams], 1))

    return project


def nearest(queries: Tensor, points: Tensor, count: int) -> np.ndarray:
    return torch.cat([(part @ points.T).topk(count).indices for part in queries.split(_CHUNK)]).numpy()
