"""Predicting with a classifier, in torch or as an export."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..data.examples import Example
from ..data.labelled import labels_of, read_labelled_test
from ..data.rows import Columns, Source
from ..messages import InputError, log
from .batching import Backend, by_length, collate, encode
from .metrics import classification_scores
from .predictor import Predictor
from .results import Prediction, Scores


class Classifier(Predictor):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.labels = backend.labels

    def _reads_pairs(self) -> bool:
        return self.backend.needs_pair

    def _predict(self, chunks: Iterable[list[Example]], threshold: float) -> Iterator[Prediction]:
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        backend, warned = self.backend, False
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
                result: Prediction = {"text": row.text}
                if row.pair is not None:
                    result["text_pair"] = row.pair
                result["label"] = self.labels[scores.index(best)] if best >= threshold else None
                result["score"] = best
                result["scores"] = dict(zip(self.labels, scores, strict=True))
                yield result

    def probabilities(self, rows: Sequence[Example]) -> np.ndarray:
        return np.array([list(result["scores"].values()) for result in self.stream(rows)])

    def _evaluate(self, source: Source, columns: Columns) -> Scores:
        test = read_labelled_test(source, columns, self.labels)
        return classification_scores(labels_of(test), self.probabilities(test), self.labels)
