"""A user's own words and patterns, which win over the model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from ahocorasick_rs import AhoCorasick

from ..data.columns import normalised
from ..data.entities.mentions import is_whole
from ..data.examples import Example
from ..data.options import Source
from ..data.rules import Rule, read_rules
from ..messages import InputError, listed, log
from ..storage.folders import RULES, read_json, write_json
from ..targets.base import Target
from ..targets.kinds import columns_of
from ..targets.results import Part, RuleMatch
from .patterns import ASCII, NARROW, Pattern


class Rules:
    """Words are found in one pass, however many there are, and RE2 takes linear time for any pattern."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = list(rules)
        self._labels: dict[str, dict[str, None]] = {}  # under each column
        for rule in rules:
            self._labels.setdefault(rule.column, {})[rule.label] = None
        self._of_words = [place for place, rule in enumerate(rules) if not rule.is_pattern]
        self._words = AhoCorasick([_folded(rules[place].text) for place in self._of_words], store_patterns=False)
        self._patterns = {place: Pattern(rule) for place, rule in enumerate(rules) if rule.is_pattern}

    def __reduce__(self) -> tuple[type[Self], tuple[list[Rule]]]:
        return type(self), (self.rules,)

    @classmethod
    def read(cls, source: "Source | Rules") -> "Rules":
        return source if isinstance(source, Rules) else cls(read_rules(source))

    def save(self, folder: Path) -> None:
        rows = [
            {"label": rule.label, "pattern" if rule.is_pattern else "word": rule.text}
            | ({"target": rule.column} if rule.column else {})
            for rule in self.rules
        ]
        write_json(folder / RULES, {"format_version": 2, "rules": rows})

    @classmethod
    def load(cls, folder: Path) -> "Rules | None":
        if not (folder / RULES).exists():
            return None
        saved = read_json(folder / RULES)
        rows = saved.get("rules") or []
        if saved.get("format_version") == 1:  # Its word boundaries were RE2's own.
            rows = [
                {**row, "pattern": ASCII + row["pattern"]} if re.search(r"\\[bB]", row.get("pattern", "")) else row
                for row in rows
            ]
        return cls.read(rows)

    def for_targets(self, targets: Sequence[Target]) -> "Rules":
        """Each rule goes to the column that it names, or else to the one that has its label."""
        columns = columns_of(targets)
        is_open = {column.name: len(target.columns) == 1 for target in targets for column in target.columns}

        def column_of(rule: Rule) -> str:
            named = [column for column in columns if normalised(column.name) == normalised(rule.column)]
            fitting = (
                columns
                if len(columns) == 1
                else named
                if rule.column
                else [column for column in columns if rule.label in column.labels]
            )
            if len(fitting) != 1:
                raise InputError(
                    f"{rule.where}: the rule for {rule.label!r:.40} must say which of the model's columns it is for. "
                    "In "
                    f"a column `target`, write one of {listed([column.name for column in fitting or columns], 20)}."
                )
            if not (is_open[fitting[0].name] or rule.label in fitting[0].labels):
                raise InputError(
                    f"{rule.where}: {rule.label!r:.40} has no place among the levels. Give one of "
                    f"{listed(fitting[0].labels)}."
                )
            return fitting[0].name

        placed = [rule._replace(column=column_of(rule)) for rule in self.rules]
        rules = self if placed == self.rules else Rules(placed)
        for column in (column for column in columns if not column.by_token):  # Entities' rules often add a type.
            if new := rules.extended(column).labels[len(column.labels) :]:
                log.warning(
                    f"The rules give {listed(new)}, which the model does not. Its own are {listed(column.labels)}."
                )
        return rules

    def extended(self, column: Target) -> Target:
        return column.with_labels(dict.fromkeys([*column.labels, *self._labels.get(column.name, ())]))

    def matches(self, row: Example, column: Target) -> list[RuleMatch]:
        """In the table's order. For a label, a pattern's first match is enough."""
        texts = [row.text] if column.by_token else [row.text, row.pair or ""]
        spans = sorted((*span, side) for side, text in enumerate(texts) for span in self._spans(text, column))
        return [
            RuleMatch(self.rules[place].label, self.rules[place].text, a, b, bool(side)) for place, a, b, side in spans
        ]

    def _spans(self, text: str, column: Target) -> Iterator[tuple[int, int, int]]:
        folded = _folded(text)
        for number, start, end in self._words.find_matches_as_indexes(folded, overlapping=True):
            if self.rules[self._of_words[number]].column == column.name and is_whole(folded, start, end):
                yield self._of_words[number], start, end
        for place, pattern in self._patterns.items():
            if self.rules[place].column == column.name:
                spans = pattern.every(text) if column.by_token else filter(None, [pattern.first(text)])
                yield from ((place, *span) for span in spans)

    def apply(
        self, target: Target, rows: Sequence[Example], decided: list[list[Part]], outputs: np.ndarray
    ) -> list[list[Part]]:
        """What `target.decide` gave, as the rules change it."""
        unscored = [dict.fromkeys(self._labels.get(column.name, ()), 0.0) for column in target.columns]
        ruled = []
        for row, output, *parts in zip(rows, outputs, *decided, strict=True):
            parts = [
                {**part, "scores": zeros | part["scores"]} if "scores" in part else part
                for part, zeros in zip(parts, unscored, strict=True)
            ]
            ruled.append(target.ruled(row, parts, output, [self.matches(row, column) for column in target.columns]))
        return list(map(list, zip(*ruled, strict=True)))


def _folded(text: str) -> str:
    """In plain forms and lower case, character for character."""
    return text.translate(NARROW).replace("İ", "i").lower()
