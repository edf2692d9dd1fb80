"""The entities in a text."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from ..data.entities.mentions import is_plain, locate
from ..data.entities.offsets import Mark
from ..data.entities.reading import (
    Tagged,
    annotated,
    check_entities,
    read_entities,
    read_entity_column,
    warn_of_unseen_types,
)
from ..data.entities.tags import parse_tag, tag_names
from ..data.examples import Example, Span, span_as_json
from ..data.labels.cells import NONE_OF_THE_LABELS
from ..data.options import ReadOptions, Source
from ..data.rows import Reader, Row
from ..messages import InputError
from .base import Answer, Sheet, Target
from .results import Entity, Evidence, Part, RuleMatch


@dataclass(frozen=True, slots=True)
class Tagging:
    """A model's output for one text."""

    spans: tuple[Span, ...] = ()
    scores: tuple[float, ...] = ()
    probability: float = 1.0  # that these are exactly the text's entities


def as_outputs(taggings: Iterable[Tagging]) -> np.ndarray:
    return np.fromiter(taggings, object)


def types_of(tags: Iterable[str]) -> list[str]:
    return sorted({parse_tag(tag)[1] or tag for tag in tags} - {"O"})


@dataclass(frozen=True)
class Entities(Target):
    tag_sets: tuple[tuple[str, ...], ...] = ()  # Types that nest are in different sets, and each set has its own CRF.

    kind, key, by_token = "entities", "entities", True
    metrics = ("f1", "precision", "recall")
    instruction = "an object whose keys are these types, each with a list of strings copied exactly from the text"

    def read(self, source: Source, options: ReadOptions) -> Sheet:
        check_entities(tagged := read_entities(source, options.for_training()))
        return self._as_sheet(tagged)

    def read_test(self, source: Source, options: ReadOptions, needs_answers: bool) -> Sheet:
        tagged = read_entities(source, options)
        if not tagged.rows or needs_answers or tagged.examples:
            warn_of_unseen_types(tagged.reader.name, annotated(tagged), self.labels)
            tagged = replace(tagged, rows=[(row, spans) for row, spans in tagged.rows if spans is not None])
        return self._as_sheet(tagged)

    def _as_sheet(self, tagged: Tagged) -> Sheet:
        texts = [replace(row, pair=None) for row, _ in tagged.rows]
        answers = [None if spans is None else tuple(spans) for _, spans in tagged.rows]
        return Sheet(texts, {"": answers}, [self.fitted(answers)], tagged.reader, [{}] * len(texts))

    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        """An empty cell is None here. Whether it means that there is no entity depends on the other columns."""
        column = read_entity_column(reader, rows, headers[0], self._plain_type)
        return [None if spans is None else tuple(spans) for spans in column]

    @property
    def _plain_type(self) -> str:
        """That of the strings in a cell that names no type."""
        return self.name or self.labels[0]

    def cell(self, answer: Answer, text: str) -> str:
        """The plainest of three forms that reads back the same: strings, strings by type, or spans."""
        marks = list(dict.fromkeys(Mark(label, text[start:end]) for start, end, label in sorted(answer)))
        if locate(text, marks)[0] != sorted(answer) or len({mark.text for mark in marks}) < len(marks):
            return json.dumps(self.as_json(answer, text), ensure_ascii=False)
        by_type: dict[str, list[str]] = {}
        for mark in marks:
            by_type.setdefault(mark.label, []).append(mark.text or "")
        strings = by_type.get(self._plain_type, []) if self.name or len(self.labels) == 1 else []
        if len(strings) == len(marks) and all(map(is_plain, strings)):
            return "、".join(strings) or NONE_OF_THE_LABELS
        return json.dumps(by_type, ensure_ascii=False)

    def as_json(self, answer: Answer, text: str) -> Any:
        return [span_as_json(text, span) for span in sorted(answer)]

    def parse(self, value: object, text: str) -> Answer:
        """Each entity is a string, which is marked wherever it stands, or has a `start` and an `end`."""
        usual, spans = self.labels[0] if len(self.labels) == 1 else self.name, set()
        for item in value if isinstance(value, list | tuple) else [value]:
            item = dict(zip(Span._fields, item, strict=False)) if isinstance(item, list | tuple) else item
            given = item if isinstance(item, Mapping) else {"text": item}
            label, start, end = self.checked_name(given.get("label", usual)), given.get("start"), given.get("end")
            if isinstance(start, int) and isinstance(end, int):
                inside = text[start:end].strip() if 0 <= start < end <= len(text) else ""
                marked = [Span(start := text.index(inside, start), start + len(inside), label)] if inside else []
            else:
                marked, _ = locate(text, [Mark(label, str(given.get("text")).strip())])
            if not marked and item != NONE_OF_THE_LABELS:
                raise InputError(f"The entity {item!r:.60} is not in the text.", chinese="所标的内容不在文本中。")
            spans.update(marked)
        kept: list[Span] = []
        for span in sorted(spans, key=lambda span: (span.start - span.end, span)):  # One type cannot nest in itself.
            kept += [span] * all(span.label != other.label or not _overlap(span, other) for other in kept)
        return tuple(sorted(kept))

    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        if as_json:
            return {self.header("predicted", "entities", is_main=True): part.get("entities")}
        entities = part.get("entities", ())
        return {
            self.header("predicted", label, is_main=label == self.name): "、".join(
                dict.fromkeys(entity["text"] for entity in entities if entity["label"] == label)
            )
            or None
            for label in self.labels
        }

    def added(self, earlier: Answer, answer: Answer) -> Answer:
        """A string is not marked where a person has marked something else."""
        return tuple(sorted([*earlier, *(span for span in answer if not any(_overlap(span, own) for own in earlier))]))

    def names(self, answer: Answer) -> list[str]:
        return [span.label for span in answer]

    def with_labels(self, labels: Iterable[str]) -> Self:
        labels = tuple(labels)
        return replace(self, labels=labels, tag_sets=(tuple(tag_names(labels)),))

    def with_usual_tags(self) -> Self:
        """A plain `Trainer` may have given a model tags of another scheme."""
        return replace(self, tag_sets=tuple(tuple(tag_names(types_of(tags))) for tags in self.tag_sets))

    def fitted(self, answers: Iterable[Answer | None], labels: Iterable[str] = ()) -> Self:
        """Each type joins the first set in which no type ever overlaps it."""
        answers = list(answers)
        target = super().fitted(answers, labels)
        nested = {
            frozenset((first.label, second.label))
            for answer in answers
            for first, second in combinations(answer or (), 2)
            if _overlap(first, second)
        }
        groups: list[list[str]] = [[]]
        for label in target.labels:
            free = (group for group in groups if not any(frozenset((label, other)) in nested for other in group))
            if (group := next(free, None)) is None:
                groups.append(group := [])
            group.append(label)
        return replace(target, tag_sets=tuple(tuple(tag_names(group)) for group in groups))

    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        spans = (Span(start, end, new) for start, end, label in answer if (new := names.get(label, label)))
        return tuple(sorted(set(spans)))

    def renamed_label(self, label: str, names: Mapping[str, str | None]) -> list[str]:
        return list(filter(None, [names.get(label, label)]))

    def outputs_of(self, answers: Sequence[Answer], scores: Sequence[Mapping[str, float] | None]) -> np.ndarray:
        return as_outputs(Tagging(answer, (1.0,) * len(answer)) for answer in answers)

    def answers(self, outputs: np.ndarray) -> list[Answer]:
        return [tagging.spans for tagging in outputs]

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        return np.array([tagging.probability for tagging in outputs], float)

    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        def entities(text: str, tagging: Tagging) -> list[Entity]:
            return [
                {"start": start, "end": end, "label": label, "text": text[start:end], "score": score}
                for (start, end, label), score in zip(tagging.spans, tagging.scores, strict=True)
                if score >= threshold
            ]

        pairs = zip(rows, outputs.tolist(), strict=True)
        return [[{"entities": entities(row.text, tagging) if tagging.spans else []} for row, tagging in pairs]]

    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        """The longest matches come first, and the model's entities fill what is left."""
        entities: list[Entity] = []
        taken = bytearray(len(row.text))
        for label, rule, start, end, _ in sorted(matches[0], key=lambda match: match.start - match.end):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                entities.append(
                    {
                        "start": start,
                        "end": end,
                        "label": label,
                        "text": row.text[start:end],
                        "score": 1.0,
                        "rule": rule,
                    }
                )
        entities += [entity for entity in parts[0]["entities"] if taken.find(1, entity["start"], entity["end"]) < 0]
        return [{"entities": sorted(entities, key=lambda entity: entity["start"])}]

    def answer(self, part: Part) -> Answer | None:
        return tuple(Span(entity["start"], entity["end"], entity["label"]) for entity in part["entities"])

    def confidence(self, part: Part) -> float:
        return min((entity["score"] for entity in part["entities"]), default=0.0)

    def decisions(self, part: Part, gold: Answer) -> list[tuple[float, bool]]:
        return [
            (entity["score"], (entity["start"], entity["end"], entity["label"]) in gold) for entity in part["entities"]
        ]

    def places(self, answer: Answer) -> dict[object, str]:
        return {span[:2]: span.label for span in answer}

    def evidence(self, part: Part, text: str, evidence_for: Callable[[str], list[Evidence]]) -> list[Evidence]:
        """The answer is spans already."""
        return [
            {"start": entity["start"], "end": entity["end"], "text": entity["text"], "weight": entity["score"]}
            for entity in sorted(part["entities"], key=lambda entity: -entity["score"])
        ]

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "tag_sets": list(map(list, self.tag_sets))}


def _overlap(first: Span, second: Span) -> bool:
    return first.start < second.end and second.start < first.end
