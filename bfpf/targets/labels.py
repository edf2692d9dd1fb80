"""One label a text, or several. Shapes: N texts, C labels."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..data.checks import check_labels
from ..data.examples import Example
from ..data.labels.cells import BETWEEN_LABELS, NONE_OF_THE_LABELS, label_cell
from ..data.labels.reading import Labelled, labelled_test, read_column, read_labelled, read_training
from ..data.labels.words import word_for
from ..data.options import ReadOptions, Source
from ..data.rows import Reader, Row
from ..messages import InputError
from .base import Answer, Sheet, Target
from .results import Evidence, Part, RuleMatch

_DOUBT = 0.1  # A file is trusted less than the examples: this much of each row's probability goes to every label.


@dataclass(frozen=True)
class LabelTarget(Target):
    words: tuple[str | None, ...] = ()  # one that stands for each label, from which a teacher learns what it means

    is_exclusive: ClassVar[bool]  # whether the labels go through a softmax, or each through a sigmoid
    prior_weight: ClassVar[float] = (
        0.5  # of the examples' shares. People pick examples of rare labels, so they count half.
    )

    def read(self, source: Source, options: ReadOptions) -> Sheet:
        """Lists of labels in the file make it one of several labels a text."""
        labelled = read_training(source, replace(options, multi_label=not self.is_exclusive))
        check_labels(labelled.reader.name, labelled.rows)
        return _as_sheet(SeveralLabels() if labelled.multi_label else OneLabel(), labelled, labelled.rows)

    def read_test(self, source: Source, options: ReadOptions, needs_answers: bool) -> Sheet:
        labelled = read_labelled(source, replace(options, multi_label=not self.is_exclusive), self.labels)
        is_bare = labelled.rows and not (needs_answers or any(row.is_labelled for row in labelled.rows))
        return _as_sheet(self, labelled, labelled.rows if is_bare else labelled_test(labelled, self.labels))

    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        return list(read_column(reader, rows, headers[0], not self.is_exclusive, self.labels))

    def cell(self, answer: Answer, text: str) -> str | float:
        return label_cell(answer)

    def with_labels(self, labels: Iterable[str]) -> Self:
        labels = tuple(labels)
        return replace(self, labels=labels, words=tuple(map(self.word_for, labels)))

    @property
    def heads(self) -> list["LabelTarget"]:
        """A target for each group of a model's logits that it takes. Any but itself is about one clause."""
        return [self]

    @property
    def needs_teacher(self) -> bool:
        """Whether BERT teaches it by default."""
        return True

    def without_examples(self, shown: Iterable[str]) -> list[str]:
        """What a model cannot learn from examples that have only these labels."""
        return sorted(set(self.labels).difference(shown))

    def word_for(self, label: str, has_examples: bool = True) -> str | None:
        return word_for(label, has_examples)

    def encode(self, answers: Sequence[Answer | None]) -> np.ndarray:
        """(N, C): the probabilities that a model is trained toward, which are NaN where there is no answer."""
        places = {label: place for place, label in enumerate(self.labels)}
        encoded = np.zeros((len(answers), len(places)), np.float32)
        for row, answer in zip(encoded, answers, strict=True):
            row[slice(None) if answer is None else [places[label] for label in answer]] = (
                np.nan if answer is None else 1
            )
        return encoded

    def _given_scores(self, answers: Sequence[Answer], scores: Sequence[Mapping[str, float] | None]) -> np.ndarray:
        encoded = self.encode(answers)
        for row, given in zip(encoded, scores, strict=True):
            row[:] = [given.get(label, 0.0) for label in self.labels] if given else row
        return encoded

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...

    def related(self, probabilities: np.ndarray) -> list[np.ndarray]:
        """Further scores (N, C) to learn, by which an example of one label says something of the others."""
        return []

    def column_probabilities(self, logits: np.ndarray) -> list[np.ndarray]:
        """Those of the labels of each of the `columns`."""
        return [self.probabilities(logits)]

    @abstractmethod
    def disagreement(self, logits: np.ndarray, answers: Sequence[Answer]) -> np.ndarray:
        """(N,): by how much another answer is likelier than the one that was given."""

    def settings(self) -> dict[str, Any]:
        heads = [{"labels": list(head.labels), "softmax": head.is_exclusive} for head in self.heads]
        whole = heads.pop(0) if self.reads_whole else {}
        return {**super().settings(), **whole, **({"clause_heads": heads} if heads else {})}


def _as_sheet(target: LabelTarget, labelled: Labelled, rows: list[Example]) -> Sheet:
    answers = [row.all_labels if row.is_labelled else None for row in rows]
    texts = [Example(row.text, row.pair, row=row.row, where=row.where) for row in rows]
    records = {row.row: record for row, record in zip(labelled.rows, labelled.records, strict=True)}
    return Sheet(texts, {"": answers}, [target.fitted(answers)], labelled.reader, [records[row.row] for row in rows])


@dataclass(frozen=True)
class OneLabel(LabelTarget):
    kind, key, is_exclusive = "label", "label", True
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "calibration_error")
    instruction = "exactly one of these labels"

    def as_kind(self, kinds: Collection[str]) -> Target:
        """A sheet that was labelled with several labels a text opens so again, without the option."""
        return SeveralLabels().with_labels(self.labels) if not self.name and "several" in kinds else self

    def holds(self, answer: Answer) -> bool:
        return len(answer) == 1

    def added(self, earlier: Answer, answer: Answer) -> Answer:
        return earlier

    def as_json(self, answer: Answer, text: str) -> Any:
        return answer[0] if answer else None

    def parse(self, value: object, text: str) -> Answer:
        names = list(dict.fromkeys(map(self.checked_name, value if isinstance(value, list | tuple) else [value])))
        if len(names) != 1:
            raise InputError(
                f"Give one label, not {len(names)}. For several, open the file with --multi-label.",
                chinese="请选择一个类别。",
            )
        return tuple(names)

    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        score = part.get("score")
        return {
            self.header("predicted", "label", is_main=True): part.get("label"),
            self.header("predicted", "score"): score if as_json or score is None else round(score, 4),
            **({self.header("predicted", "scores"): part.get("scores")} if as_json else {}),
        }

    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        return None if (label := names.get(answer[0], answer[0])) is None else (label,)

    def outputs_of(self, answers: Sequence[Answer], scores: Sequence[Mapping[str, float] | None]) -> np.ndarray:
        return np.log((1 - _DOUBT) * self._given_scores(answers, scores) + _DOUBT / len(self.labels))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
        return odds / odds.sum(1, keepdims=True)

    def answers(self, outputs: np.ndarray) -> list[Answer]:
        return [(self.labels[place],) for place in outputs.argmax(1).tolist()]

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        return np.diff(np.partition(self.probabilities(outputs), -2)[:, -2:])[:, 0]

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        return self.probabilities(outputs).max(1)

    def disagreement(self, logits: np.ndarray, answers: Sequence[Answer]) -> np.ndarray:
        scores = self.probabilities(logits)
        return scores.max(1) - (scores * (self.encode(answers) > 0)).sum(1)

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        scores, labels, least = self.probabilities(outputs), self.labels, threshold or -np.inf
        return [
            [
                {
                    "label": None if row.is_blank or values[best] < least else labels[best],
                    "score": values[best],
                    "scores": dict(zip(labels, values, strict=True)),
                }
                for row, values, best in zip(rows, scores.tolist(), scores.argmax(1).tolist(), strict=True)
            ]
        ]

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        if not matches[0]:
            return [{**parts[0], "rule": None}]
        label, rule = matches[0][0][:2]
        return [
            {
                "label": label,
                "score": 1.0,
                "scores": dict.fromkeys(parts[0]["scores"], 0.0) | {label: 1.0},
                "rule": rule,
            }
        ]

    def answer(self, part: Part) -> Answer | None:
        return None if part["label"] is None else (part["label"],)

    def confidence(self, part: Part) -> float:
        return part["score"]

    def places(self, answer: Answer) -> dict[object, str]:
        return dict(enumerate(answer))

    def withheld(self, part: Part) -> Part:
        return part if part.get("rule") else {**part, "label": None}

    def evidence(self, part: Part, text: str, evidence_for: Callable[[str], list[Evidence]]) -> list[Evidence]:
        return evidence_for(part["label"] or max(part["scores"], key=part["scores"].__getitem__))


@dataclass(frozen=True)
class Regression(OneLabel):
    """What a plain `Trainer` may have made of a classifier. Its outputs are given as they are."""

    kind, metrics = "regression", ()

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return logits.astype(np.float64)


@dataclass(frozen=True)
class SeveralLabels(LabelTarget):
    has_clause_heads: bool = True  # A model of format 5 or earlier has none.

    kind, key, is_exclusive, is_several = "several", "labels", False, True
    metrics: ClassVar[tuple[str, ...]] = ("micro_f1", "macro_f1", "precision", "recall", "accuracy")
    instruction = "a list of every one of these labels that applies, or []"

    @property
    def by_clause(self) -> bool:
        """A plain multi-label classifier does not, since it must answer as the stock pipeline does."""
        return bool(self.name) and self.has_clause_heads

    def without_clauses(self) -> Self:
        return replace(self, has_clause_heads=False)

    @property
    def aspects(self) -> tuple[str, ...]:
        """What a clause may be about."""
        return self.labels

    @property
    def polarities(self) -> tuple[str, ...]:
        return ()

    @property
    def heads(self) -> list[LabelTarget]:
        about, feeling = (
            SeveralLabels().with_labels([*self.aspects, NONE_OF_THE_LABELS]),
            OneLabel().with_labels(self.polarities),
        )
        of_clauses = [about, feeling] if len(self.polarities) > 1 else [about]
        return [*[self] * self.reads_whole, *of_clauses * self.by_clause]

    def as_json(self, answer: Answer, text: str) -> Any:
        return list(answer)

    def parse(self, value: object, text: str) -> Answer:
        values = value if isinstance(value, list | tuple) else [value]
        return tuple(
            dict.fromkeys(self.checked_name(name) for name in values if str(name).strip() != NONE_OF_THE_LABELS)
        )

    def checked_name(self, name: object) -> str:
        if (name := super().checked_name(name)) == NONE_OF_THE_LABELS:
            raise InputError(
                f"{name} is how a cell says that no label applies, so it cannot be one. Answer with no label.",
                chinese="“无”表示没有任何类别适用，不能作为类别。不选类别，直接确认即可。",
            )
        if name not in self.labels and BETWEEN_LABELS.search(name):
            raise InputError(
                f"{name!r:.40} holds a mark that would divide it in a cell. Add each label on its own.",
                chinese="类别名里不能有顿号、逗号等分隔符，请逐个添加。",
            )
        return name

    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        labels = part.get("labels")
        return {
            self.header("predicted", "labels", is_main=True): labels
            if as_json or labels is None
            else label_cell(labels),
            **({self.header("predicted", "scores"): part.get("scores")} if as_json else {}),
        }

    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        return tuple(dict.fromkeys(filter(None, (names.get(label, label) for label in answer))))

    def outputs_of(self, answers: Sequence[Answer], scores: Sequence[Mapping[str, float] | None]) -> np.ndarray:
        """Most labels are absent from a text, so doubt is shared out by their frequency."""
        given = self._given_scores(answers, scores)
        doubted = ((1 - _DOUBT) * given + _DOUBT * given.mean(0)).clip(1e-4, 1 - 1e-4)
        return np.log(doubted / (1 - doubted))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))

    def eligible(self, outputs: np.ndarray) -> np.ndarray:
        """Logits that are 0 or more for the labels that are given."""
        return outputs

    def answers(self, outputs: np.ndarray) -> list[Answer]:
        return [tuple(self.labels[place] for place in np.flatnonzero(row)) for row in self.eligible(outputs) >= 0]

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        return np.abs(2 * self.probabilities(outputs) - 1).min(1)

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        return (1 + self.margins(outputs)) / 2

    def disagreement(self, logits: np.ndarray, answers: Sequence[Answer]) -> np.ndarray:
        return 2 * np.abs(self.probabilities(logits) - self.encode(answers)).max(1) - 1

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        parts: list[Part] = []
        for row, values in zip(rows, self.probabilities(outputs).tolist(), strict=True):
            scores = dict(zip(self.labels, values, strict=True))
            given = (label for label, score in scores.items() if score >= (threshold or 0.5))
            labels = None if row.is_blank else sorted(given, key=scores.__getitem__, reverse=True)
            parts.append({"labels": labels, "scores": scores})
        return [parts]

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        if not matches[0]:
            return [{**parts[0], "rule": None}]
        rules: dict[str, str] = {}
        for match in matches[0]:
            rules.setdefault(match.label, match.rule)
        labels, scores = [*rules, *(parts[0]["labels"] or ())], parts[0]["scores"] | dict.fromkeys(rules, 1.0)
        return [{"labels": list(dict.fromkeys(labels)), "scores": scores, "rule": matches[0][0].rule, "rules": rules}]

    def answer(self, part: Part) -> Answer | None:
        return None if part["labels"] is None else tuple(part["labels"])

    def confidence(self, part: Part) -> float:
        return min(max(score, 1 - score) for score in part["scores"].values())

    def withheld(self, part: Part) -> Part:
        return {**part, "labels": list(part.get("rules", ())) or None}

    def evidence(self, part: Part, text: str, evidence_for: Callable[[str], list[Evidence]]) -> list[Evidence]:
        return [{**span, "label": label} for label in part["labels"] or () for span in evidence_for(label)]
