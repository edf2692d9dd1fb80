"""What a text speaks of, and how it feels about each. Shapes: N texts, A aspects, P polarities."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..data.examples import Example
from ..data.labels.cells import BETWEEN_LABELS, NONE_OF_THE_LABELS, label_cell, parsed_cell
from ..data.rows import Reader, Row
from ..messages import InputError
from .base import Answer
from .clauses import clause_spans
from .labels import SeveralLabels
from .results import Aspect, Evidence, Part, RuleMatch, Scores, rates

_USUAL_POLARITIES = "好", "差"
_PAIR = r"[^\s:：]+\s*[:：]\s*[^\s:：]+"


def parts_of(label: str) -> tuple[str, str]:
    """Its aspect and its polarity, which is empty in the name of an aspect alone."""
    aspect, _, polarity = label.partition(":")
    return aspect, polarity


def as_labels(value: object) -> object:
    """A mapping such as `{"物流": "差"}`, or a result's list of aspects, as a list of labels. Other values stay."""
    if isinstance(value, Mapping):
        is_result = {"label", "polarity"} <= value.keys()
        pairs = [(value["label"], value["polarity"])] if is_result else value.items()
        return [f"{aspect}:{polarity}" for aspect, polarity in pairs if polarity not in (None, "")]
    if isinstance(value, list | tuple):
        return [name for item in value for name in (as_labels(item) if isinstance(item, Mapping) else [item])]  # type: ignore[attr-defined]
    return value


def _items(cell: object) -> list[str]:
    items = map(str.strip, BETWEEN_LABELS.split(str(cell or "")))
    return [item for item in items if item not in ("", NONE_OF_THE_LABELS)]


@dataclass(frozen=True)
class Aspects(SeveralLabels):
    """Its labels, such as `物流:差`, are each aspect with each polarity. A model gives an aspect its likeliest one."""

    kind, key, reads_whole = "aspects", "aspects", False
    some_labels = "a:a", "b:a"
    metrics = ("micro_f1", "aspect_f1", "macro_f1", "precision", "recall", "accuracy")
    instruction = "a list of these labels, with one for each aspect that the text gives an opinion of, or []"

    @cached_property
    def aspects(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(parts_of(label)[0] for label in self.labels))

    @cached_property
    def polarities(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(parts_of(label)[1] for label in self.labels))

    @property
    def needs_teacher(self) -> bool:
        """On clauses BERT is no better than the base, and on whole texts it is worse."""
        return False

    def with_labels(self, labels: Iterable[str]) -> Self:
        pairs = [parts_of(label) for label in labels]
        aspects, polarities = (dict.fromkeys(filter(None, (pair[side] for pair in pairs))) for side in (0, 1))
        return super().with_labels(f"{aspect}:{polarity}" for aspect in aspects for polarity in polarities)

    # Its cells.

    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        [header] = headers
        cells = [
            replace(row, record={header: as_labels(parsed_cell(row.record.get(header), row.where))}) for row in rows
        ]
        answers = super().read_cells(reader, cells, headers)
        for place, (row, answer) in enumerate(zip(rows, answers, strict=True)):
            try:
                answers[place] = answer and self.parse(answer, row.text)
            except InputError as error:
                raise InputError(f"{row.where}: {error}") from None
        return answers

    def parse(self, value: object, text: str) -> Answer:
        names = values if isinstance(values := as_labels(value), list) else [values]
        spaced = (
            re.findall(_PAIR, str(name)) if re.fullmatch(rf"(?:{_PAIR}\s+)+{_PAIR}", str(name)) else [name]
            for name in names
        )
        answer = super().parse([name for own in spaced for name in own], text)
        if bare := [name for name in answer if not parts_of(name)[1]]:
            raise InputError(
                f"{bare[0]!r:.40} has no polarity. Write each aspect as in 物流:差、口味:好, or 无 for none.",
                chinese=f"“{bare[0]:.40}”缺少褒贬，请写成“物流:差”的形式。",
            )
        return answer

    def checked_name(self, name: object) -> str:
        """An aspect or a polarity may stand alone, as when it is renamed."""
        name = super().checked_name(name)
        parts = [part.strip().rstrip("。！") for part in re.split("[:：]", name)]
        if len(parts) > 2 or not all(parts):
            raise InputError(
                f"{name!r:.40} is not an aspect with its polarity. Write each as in 物流:差、口味:好.",
                chinese="请写成“物流:差”的形式，多个之间用顿号分隔。",
            )
        return ":".join(parts)

    def labels_named(self, name: object) -> list[str]:
        aspect, polarity = parts_of(self.checked_name(name))
        return [f"{aspect}:{own}" for own in ([polarity] if polarity else self.polarities or _USUAL_POLARITIES)]

    def holds(self, answer: Answer) -> bool:
        return all(label.count(":") == 1 and all(parts_of(label)) for label in answer)

    def further_cells(self, answer: Answer | None, prefix: str) -> dict[str, object]:
        """A column for each aspect, by which a spreadsheet can filter."""
        given = [parts_of(label) for label in answer or ()]
        return {
            f"{prefix}_{self.name}:{aspect}": "、".join(polarity for own, polarity in given if own == aspect) or None
            for aspect in self.aspects
        }

    def from_further_cells(self, cell: object, further: Mapping[str, object]) -> str | None:
        given = _items(cell)
        labels = [label for label in given if parts_of(label)[0] not in further]
        labels += [f"{aspect}:{polarity}" for aspect, own in further.items() for polarity in _items(own)]
        return None if set(labels) == set(given) else label_cell(labels)

    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        answer, header = self.answer(part) if part else None, self.header("predicted", self.key, is_main=True)
        if as_json:
            return {header: part.get("aspects")}
        return {header: None if answer is None else label_cell(answer), **self.further_cells(answer, "predicted")}

    # Its answers.

    def subject(self, name: str) -> str:
        return parts_of(name)[0]

    def added(self, earlier: Answer, answer: Answer) -> Answer:
        """An aspect that the text has keeps its polarity."""
        taken = {parts_of(label)[0] for label in earlier}
        return (*earlier, *(label for label in answer if parts_of(label)[0] not in taken))

    def is_under(self, name: str, label: str) -> bool:
        return label in (name, *parts_of(name))

    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        """A name may also be that of an aspect or of a polarity, which changes wherever it stands."""

        def new_name(label: str) -> str | None:
            aspect, polarity = parts_of(label)
            if label in names or not polarity:
                new = names.get(label, label)
                return new if not new or ":" in new or not polarity else f"{new}:{polarity}"
            new_aspect, new_polarity = names.get(aspect, aspect), names.get(polarity, polarity)
            if not (new_aspect and new_polarity):
                return None
            return next((own for own in (new_aspect, new_polarity) if ":" in own), f"{new_aspect}:{new_polarity}")

        return tuple(dict.fromkeys(filter(None, map(new_name, answer))))

    def without_examples(self, shown: Iterable[str]) -> list[str]:
        parts = {part for label in shown for part in parts_of(label)}
        return [name for name in (*self.aspects, *self.polarities) if name not in parts]

    def places(self, answer: Answer) -> dict[object, str]:
        return {parts_of(label)[0]: label for label in answer}

    # A model's outputs.

    def eligible(self, outputs: np.ndarray) -> np.ndarray:
        """An aspect's likeliest polarity has the logit of the aspect itself, whose probability is the sum of theirs."""
        by_aspect = outputs.reshape(len(outputs), len(self.aspects), len(self.polarities))
        total = self.probabilities(by_aspect).sum(2, keepdims=True).clip(1e-12, 1 - 1e-12)
        is_best = by_aspect.argmax(2)[..., None] == np.arange(len(self.polarities))
        return np.where(is_best, np.log(total / (1 - total)), -np.inf).reshape(outputs.shape).astype(outputs.dtype)

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        """Each aspect has the whole text as its clause, until it is `placed`."""
        scores, found = self.probabilities(outputs), [list[Aspect]() for _ in rows]
        places, labels = np.nonzero((self.eligible(outputs) >= 0) & (scores >= threshold))
        for score, place, label in sorted(
            zip(scores[places, labels].tolist(), places.tolist(), labels.tolist(), strict=True), key=lambda own: -own[0]
        ):
            found[place].append(_aspect(self.labels[label], score, 0, len(rows[place].text)))
        return [[{"aspects": None if row.is_blank else own} for row, own in zip(rows, found, strict=True)]]

    def place(self, parts: Sequence[Part], clauses: np.ndarray) -> None:
        numbers = {label: number for number, label in enumerate(self.labels)}
        for part, spans in zip(parts, clauses, strict=True):
            for own in part["aspects"] or ():
                own["start"], own["end"] = spans[numbers[_label(own)]].tolist()

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        """A rule decides its aspect's polarity, in the clause where it matched."""
        found, rules = dict[str, Aspect](), dict[str, str]()
        for match in (match for match in matches[0] if parts_of(match.label)[0] not in found):
            spans = [span for span in clause_spans(row.text) if span[0] < match.end and match.start < span[1]]
            start, end = (spans[0][0], spans[-1][1]) if spans and not match.in_pair else (0, len(row.text))
            found[parts_of(match.label)[0]], rules[match.label] = _aspect(match.label, 1.0, start, end), match.rule
        if not rules:
            return [{**parts[0], "rule": None}]
        others = [own for own in parts[0]["aspects"] or () if own["label"] not in found]
        return [{"aspects": [*found.values(), *others], "rule": matches[0][0].rule, "rules": rules}]

    # Its results.

    def answer(self, part: Part) -> Answer | None:
        return None if part["aspects"] is None else tuple(map(_label, part["aspects"]))

    def confidence(self, part: Part) -> float:
        return min((own["score"] for own in part["aspects"] or ()), default=1.0)

    def decisions(self, part: Part, gold: Answer) -> list[tuple[float, bool]]:
        return [(own["score"], _label(own) in gold) for own in sorted(part["aspects"] or (), key=_label)]

    def withheld(self, part: Part) -> Part:
        return {
            **part,
            "aspects": [own for own in part["aspects"] or () if _label(own) in part.get("rules", ())] or None,
        }

    def evidence(self, part: Part, text: str, evidence_for: Callable[[str], list[Evidence]]) -> list[Evidence]:
        return [
            Evidence(
                start=own["start"],
                end=own["end"],
                text=text[own["start"] : own["end"]],
                weight=own["score"],
                label=_label(own),
            )
            for own in part["aspects"] or ()
        ]

    def further_scores(self, gold: Sequence[Answer], predicted: Sequence[Answer]) -> Scores:
        """The F1 of the aspects whatever their polarities, and the scores of each polarity's labels together."""

        def scores(name: Callable[[str], str], polarity: str | None = None) -> Scores:
            truth, guess = (
                {
                    (row, name(label))
                    for row, answer in enumerate(answers)
                    for label in answer
                    if polarity in (None, parts_of(label)[1])
                }
                for answers in (gold, predicted)
            )
            return {**rates(len(truth & guess), len(guess), len(truth)), "support": len(truth)}

        by_polarity = {polarity: scores(str, polarity) for polarity in self.polarities}
        return {"aspect_f1": scores(lambda label: parts_of(label)[0])["f1"], "per_polarity": by_polarity}


def _aspect(label: str, score: float, start: int, end: int) -> Aspect:
    aspect, polarity = parts_of(label)
    return Aspect(label=aspect, polarity=polarity, score=score, start=start, end=end)


def _label(aspect: Aspect) -> str:
    return f"{aspect['label']}:{aspect['polarity']}"
