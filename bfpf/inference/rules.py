"""A user's own words and patterns, which win over the model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import re2
from ahocorasick_rs import AhoCorasick

from ..data.entities.mentions import is_whole
from ..data.options import Source
from ..data.rules import Rule, read_rules
from ..messages import InputError
from ..storage.folders import RULES, read_json, write_json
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
        self._words = AhoCorasick([rules[place].text for place in self._of_words], store_patterns=False)
        self._patterns = {place: _compiled(rule) for place, rule in enumerate(rules) if rule.is_pattern}

    def __reduce__(self) -> tuple[type[Self], tuple[list[Rule]]]:
        return type(self), (self.rules,)

    @classmethod
    def read(cls, source: "Source | Rules") -> "Rules":
        return source if isinstance(source, Rules) else cls(read_rules(source))

    def save(self, folder: Path) -> None:
        rows = [{"label": rule.label, "pattern" if rule.is_pattern else "word": rule.text} for rule in self.rules]
        write_json(folder / RULES, {"format_version": 1, "rules": rows})

    @classmethod
    def load(cls, folder: Path) -> "Rules | None":
        return cls.read(read_json(folder / RULES).get("rules") or []) if (folder / RULES).exists() else None

    def matches(self, text: str) -> Iterator[Match]:
        for number, start, end in self._words.find_matches_as_indexes(text, overlapping=True):
            if is_whole(text, start, end):
                yield Match(self._of_words[number], start, end)
        for place, pattern in self._patterns.items():
            yield from (Match(place, *found.span()) for found in pattern.finditer(text) if found[0])

    def apply(self, result: Prediction) -> Prediction:
        """A copy of the model's result, as the rules change it."""
        if "entities" in result:
            return {**result, "entities": self._entities(result["text"], result["entities"])}
        found = [*self.matches(result["text"]), *self.matches(result.get("text_pair", ""))]
        rules = [self.rules[place] for place in sorted({match.rule for match in found})]
        scores = {**dict.fromkeys(self.labels, 0.0), **result["scores"]}
        if not rules:
            return {**result, "scores": scores, "rule": None}
        if "labels" not in result:
            label = rules[0].label
            certain = {name: float(name == label) for name in scores}
            return {**result, "label": label, "score": 1.0, "scores": certain, "rule": rules[0].text}
        added = dict.fromkeys((rule.label for rule in rules), 1.0)
        labels = list(dict.fromkeys([*added, *(result["labels"] or ())]))
        return {**result, "labels": labels, "scores": {**scores, **added}, "rule": rules[0].text}

    def _entities(self, text: str, models: Sequence[Entity]) -> list[Entity]:
        entities: list[Entity] = []
        taken = bytearray(len(text))
        for place, start, end in sorted(self.matches(text), key=lambda match: (match.start - match.end, match)):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                label, name = self.rules[place].label, self.rules[place].text
                entities.append(
                    {"start": start, "end": end, "label": label, "text": text[start:end], "score": 1.0, "rule": name}
                )
        entities += [own for own in models if taken.find(1, own["start"], own["end"]) < 0]
        return sorted(entities, key=lambda entity: entity["start"])


def _compiled(rule: Rule) -> re.Pattern[str]:
    options = re2.Options()
    options.log_errors = False
    try:
        # Most guides write the range of Chinese characters as \u4e00-\u9fa5, which RE2 spells in another way.
        pattern = re2.compile(re.sub(r"\\u([0-9A-Fa-f]{4})|\\.", _respelled, rule.text), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise InputError(
            f"{rule.where}: the pattern {rule.text!r:.60} cannot be used ({reason!s:.80}). Patterns are RE2's, which "
            "has no look-ahead, look-behind or back-reference."
        ) from None
    if pattern.fullmatch(""):
        raise InputError(f"{rule.where}: the pattern {rule.text!r:.60} matches an empty text. Write + in place of *.")
    return pattern


def _respelled(escape: re.Match[str]) -> str:
    return f"\\x{{{escape[1]}}}" if escape[1] else escape[0]
