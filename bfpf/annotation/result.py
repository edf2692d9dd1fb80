"""The final label of every text, and how good those labels are."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..data.formats.document import Cell
from .answers import Labels
from .audit import Estimate, Point, accuracy_interval, share_estimates
from .labeller import Labeller
from .sheet import Final
from .vectors import Vectors


class Result:
    """The model's part is fixed when this is made. The audit's answers may still grow, since it never learns them."""

    def __init__(
        self, vectors: Vectors, labels: Sequence[str], answers: Mapping[int, Labels], multi_label: bool
    ) -> None:
        self.labels = list(labels)
        self._labeller = Labeller(vectors, labels, answers, multi_label)
        self._earlier: dict[int, Labeller] = {}
        if self._labeller:
            self._labeller.self_train()
            self._logits = self._labeller.logits(np.arange(len(vectors.texts)))
            for count in (len(answers) // 4, len(answers) // 2, len(answers)):
                self._earlier[count] = Labeller(vectors, labels, dict(list(answers.items())[:count]), multi_label)
        self._given = (
            self._labeller.decisions(self._logits)
            if self._labeller
            else np.zeros((len(vectors.texts), len(labels)), bool)
        )

    def _marks(self, answers: Mapping[int, Labels]) -> np.ndarray:
        marks = [[label in own for label in self.labels] for own in answers.values()]
        return np.array(marks, bool).reshape(len(answers), len(self.labels))

    def finals(self, answered: Mapping[int, Labels]) -> list[Final]:
        """A person's answer always wins."""
        found: list[Final] = [(None, None, None)] * len(self._given)
        if self._labeller:
            found = [(labels, "model", round(score, 4)) for labels, score in self._labeller.answers(self._logits)]
        return [(answered[number], "person", 1.0) if number in answered else own for number, own in enumerate(found)]

    def counts(self, answered: Mapping[int, Labels], repeats: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Each label's rows from people and from the model, and how many rows no person answered."""
        rest = repeats.copy()
        rest[list(answered)] = 0
        return repeats[list(answered)] @ self._marks(answered), rest @ self._given, int(rest.sum())

    def estimate(
        self, answered: Mapping[int, Labels], audit: Mapping[int, Labels], skipped: int, repeats: np.ndarray
    ) -> Estimate:
        gold, numbers = self._marks(audit), list(audit)
        errors = gold.astype(float) - self._given[numbers]
        known, predicted, rest = self.counts(answered, repeats)
        shares = dict(
            zip(self.labels, share_estimates(known, predicted, errors, rest, int(repeats.sum())), strict=True)
        )
        found: Estimate = {
            "accuracy": None,
            "low": 0.0,
            "high": 1.0,
            "rows": len(audit),
            "skipped": skipped,
            "shares": shares,
            "curve": [],
        }
        if audit and self._labeller:
            right = int((~errors.any(1)).sum())
            found["accuracy"] = right / len(audit)
            found["low"], found["high"] = accuracy_interval(right, len(audit), skipped)
            found["curve"] = [
                Point(answers=count, accuracy=float((own.decisions(own.logits(numbers)) == gold).all(1).mean()))
                for count, own in self._earlier.items()
                if own
            ]
        return found

    def table(self, answered: Mapping[int, Labels], estimate: Estimate, repeats: np.ndarray) -> list[list[Cell]]:
        """The sheet of counts."""
        known, predicted, rest = self.counts(answered, repeats)
        rows: list[list[Cell]] = [["label", "rows", "by a person", "by the model", "estimate", "95% low", "95% high"]]
        for label, own, theirs in zip(self.labels, known.tolist(), predicted.tolist(), strict=True):
            share = estimate["shares"][label]
            figures = [round(value, 4) for value in (share["share"], share["low"], share["high"])]
            rows.append([label, own + theirs, own, theirs, *(figures if estimate["rows"] else ())])
        if (accuracy := estimate["accuracy"]) is None:
            return [*rows, ["(No audit was made, so the model's accuracy is not known.)"]]
        note = f"(The model's accuracy, from an audit of {estimate['rows']} random rows)"
        return [
            *rows,
            [note, None, None, rest, *(round(own, 4) for own in (accuracy, estimate["low"], estimate["high"]))],
        ]
