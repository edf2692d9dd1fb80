"""Predicting with a classifier, in torch or as an export."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..data.examples import Example
from ..messages import InputError
from .batching import Backend, Encoded, by_length, collate, encode
from .evidence import as_evidence, find_evidence
from .predictor import Predictor
from .results import Evidence, Prediction

MULTI_LABEL = "multi_label_classification"


class Classifier(Predictor):
    def __init__(self, backend: Backend) -> None:
        self.backend, self.labels, self.columns = backend, backend.labels, backend.columns
        self.multi_label = backend.problem_type == MULTI_LABEL

    def _reads_pairs(self) -> bool:
        return self.backend.needs_pair

    def _predict(self, chunks: Iterable[list[Example]], threshold: float) -> Iterator[Prediction]:
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        for rows in chunks:
            encoded = self._encode(rows)
            for row, tokens, scores in zip(rows, encoded, self._scores(self._logits(encoded)).tolist(), strict=True):
                result = self._result(row, scores, threshold)
                yield {**result, "cut": True} if tokens.cut else result

    def _encode(self, rows: Sequence[Example]) -> list[Encoded]:
        if self.backend.needs_pair and (
            single := next((row for row in rows if row.pair is None and not row.is_blank), None)
        ):
            raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
        return encode(self.backend.tokenizer, rows, self.backend.max_length)

    def _logits(self, encoded: Sequence[Encoded]) -> np.ndarray:
        groups = list(by_length(encoded, self.backend.batch_tokens))
        batches = (collate([encoded[index] for index in indices]) for indices in groups)
        found = np.concatenate(list(self.backend.run(batches)) or [np.empty((0, len(self.labels)))])
        return found[np.argsort([index for indices in groups for index in indices])].astype(np.float64)

    def _scores(self, logits: np.ndarray) -> np.ndarray:
        return logits if self.backend.problem_type == "regression" else to_probabilities(logits, self.multi_label)

    def _result(self, row: Example, scores: list[float], threshold: float) -> Prediction:
        result: Prediction = {"text": row.text}
        if row.pair is not None:
            result["text_pair"] = row.pair
        by_label = dict(zip(self.labels, scores, strict=True))
        if self.multi_label:
            chosen = (label for label, score in by_label.items() if score >= (threshold or 0.5))
            result["labels"] = None if row.is_blank else sorted(chosen, key=by_label.__getitem__, reverse=True)
        else:
            best = max(scores)
            result["label"] = (
                None if row.is_blank or (threshold and best < threshold) else self.labels[scores.index(best)]
            )
            result["score"] = best
        result["scores"] = by_label
        return result

    def logits(self, rows: Sequence[Example]) -> np.ndarray:
        """(rows, labels)."""
        return self._logits(self._encode(rows))

    def is_cut(self, row: Example) -> bool:
        """No character is more than three tokens."""
        limit = self.backend.max_length
        return 3 * (len(row.text) + len(row.pair or "")) > limit and encode(self.backend.tokenizer, [row], limit)[0].cut

    def _evidence(self, result: Prediction) -> list[Evidence]:
        """With several labels a text, each has evidence of its own."""
        row = Example(result["text"], result.get("text_pair"))
        if row.is_blank:
            return []
        if not self.multi_label:
            return self._evidence_for(row, max(result["scores"], key=result["scores"].__getitem__))
        return [{**span, "label": label} for label in result["labels"] or () for span in self._evidence_for(row, label)]

    def _evidence_for(self, row: Example, label: str) -> list[Evidence]:
        texts = row.text, row.pair or ""
        if self.rules and (deciding := self.rules.deciding(texts).get(label)):
            side, match = deciding
            return [as_evidence(texts, side, match.start, match.end, 1.0)]
        column, types = self.labels.index(label), self._encode([row])[0].types
        counts = types.count(0) - 2, types.count(1) - 1
        offsets = (self.backend.tokenizer.offsets(text[: 100 * self.backend.max_length]) for text in texts)
        read = [own[:count][-1][1] if count > 0 else 0 for own, count in zip(offsets, counts, strict=True)]
        return find_evidence(row, read, lambda rows: self._scores(self.logits(rows))[:, column])


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    if multi_label:
        return np.exp(-np.logaddexp(0, -logits))
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
