"""A user's own words and patterns, which win over the model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ahocorasick_rs import AhoCorasick

from ..data.entities.mentions import is_whole
from ..data.options import Source
from ..data.rules import Rule, read_rules
from ..storage.folders import RULES, read_json, write_json
from .patterns import ASCII, NARROW, Pattern
from .results import Entity, Prediction


class Match(NamedTuple):
    rule: int  # its place in the table
    start: int
    end: int


class Rules:
    """Words are found in one pass, however many there are, and RE2 takes linear time for any pattern."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = list(rules)
        self.labels = list(dict.fromkeys(rule.label for rule in rules))
        self._of_words = [place for place, rule in enumerate(rules) if not rule.is_pattern]
        self._words = AhoCorasick([_folded(rules[place].text) for place in self._of_words], store_patterns=False)
        self._patterns = {place: Pattern(rule) for place, rule in enumerate(rules) if rule.is_pattern}

    def __reduce__(self) -> tuple[type[Self], tuple[list[Rule]]]:
        return type(self), (self.rules,)

    @classmethod
    def read(cls, source: "Source | Rules") -> "Rules":
        return source if isinstance(source, Rules) else cls(read_rules(source))

    def save(self, folder: Path) -> None:
        rows = [{"label": rule.label, "pattern" if rule.is_pattern else "word": rule.text} for rule in self.rules]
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

    def matches(self, text: str, every: bool = False) -> Iterator[Match]:
        """A pattern gives its first match alone, unless `every` one is wanted."""
        folded = _folded(text)
        for number, start, end in self._words.find_matches_as_indexes(folded, overlapping=True):
            if is_whole(folded, start, end):
                yield Match(self._of_words[number], start, end)
        for place, pattern in self._patterns.items():
            spans = pattern.every(text) if every else filter(None, [pattern.first(text)])
            yield from (Match(place, *span) for span in spans)

    def deciding(self, texts: Sequence[str]) -> dict[str, tuple[int, Match]]:
        """For each label that a rule gives, in the table's order: which text its earliest rule matched, and where."""
        deciding: dict[str, tuple[int, Match]] = {}
        for match, side in sorted((match, side) for side, text in enumerate(texts) for match in self.matches(text)):
            deciding.setdefault(self.rules[match.rule].label, (side, match))
        return deciding

    def apply(self, result: Prediction) -> Prediction:
        """A copy of the model's result, as the rules change it."""
        if "entities" in result:
            return {**result, "entities": self._entities(result["text"], result["entities"])}
        deciding = self.deciding([result["text"], result.get("text_pair", "")])
        rules = {label: self.rules[match.rule].text for label, (_, match) in deciding.items()}
        scores = {**dict.fromkeys(self.labels, 0.0), **result["scores"]}
        if not rules:
            return {**result, "scores": scores, "rule": None}
        label, rule = next(iter(rules.items()))
        if "labels" not in result:
            certain = {name: float(name == label) for name in scores}
            return {**result, "label": label, "score": 1.0, "scores": certain, "rule": rule}
        labels = list(dict.fromkeys([*rules, *(result["labels"] or ())]))
        return {**result, "labels": labels, "scores": scores | dict.fromkeys(rules, 1.0), "rule": rule, "rules": rules}

    def _entities(self, text: str, models: Sequence[Entity]) -> list[Entity]:
        entities: list[Entity] = []
        taken = bytearray(len(text))
        for place, start, end in sorted(
            self.matches(text, every=True), key=lambda match: (match.start - match.end, match)
        ):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                label, name = self.rules[place].label, self.rules[place].text
                entities.append(
                    {"start": start, "end": end, "label": label, "text": text[start:end], "score": 1.0, "rule": name}
                )
        entities += [own for own in models if taken.find(1, own["start"], own["end"]) < 0]
        return sorted(entities, key=lambda entity: entity["start"])


def _folded(text: str) -> str:
    """In plain forms and lower case, character for character."""
    return text.translate(NARROW).replace("İ", "i").lower()
