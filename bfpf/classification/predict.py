"""Using a classifier. Free of torch, so that exports use it too."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..batching import Backend, by_length, collate, encode
from ..messages import InputError, log
from ..predictor import Predictor, Result
from ..rows import Columns, Row, Source
from .examples import read_test
from .scores import score


class Classifier(Predictor):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.labels = backend.labels

    def _reads_pairs(self) -> bool:
        return self._backend.needs_pair

    def _predict(self, chunks: Iterable[list[Row]], threshold: float = 0.0) -> Iterator[Result]:
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        backend, warned = self._backend, False
        for rows in chunks:
            if backend.needs_pair and (single := next((row for row in rows if row.pair is None), None)):
                raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
            encoded = encode(backend.tokenizer, rows, backend.max_length)
            if not warned and (cut := [row for row, found in zip(rows, encoded, strict=True) if found.cut]):
                log.warning(f"{cut[0].where}: cut to {backend.max_length} tokens, as is any other text that long.")
                warned = True
            logits = np.empty((len(rows), len(self.labels)))
            for indices in by_length(encoded, backend.batch_tokens):
                logits[indices] = backend(collate([encoded[index] for index in indices]))
            odds = np.exp(logits - logits.max(1, keepdims=True))
            for row, scores in zip(rows, (odds / odds.sum(1, keepdims=True)).tolist(), strict=True):
                best = max(scores)
                yield {
                    "text": row.text,
                    **({} if row.pair is None else {"text_pair": row.pair}),
                    "label": self.labels[scores.index(best)] if best >= threshold else None,
                    "score": best,
                    "scores": dict(zip(self.labels, scores, strict=True)),
                }

    def _probabilities(self, rows: list[Row]) -> np.ndarray:
        return np.array([list(result["scores"].values()) for result in self.stream(rows)])

    def _evaluate(self, source: Source, columns: Columns) -> Result:
        test = read_test(source, columns, self.labels)
        return score(test.labels, self._probabilities(test.rows), self.labels)
