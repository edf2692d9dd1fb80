"""The checked rows that the rest of the package works with."""

from dataclasses import dataclass, field
from typing import NamedTuple

Key = tuple[str, str | None]  # a text and its pair


@dataclass(frozen=True, slots=True)
class Example:
    """A text, or a pair of texts, with its label if it has one."""

    text: str
    pair: str | None = None
    label: str | None = None
    labels: tuple[str, ...] | None = None  # in place of `label`, where a text may have several or none
    row: int = field(default=0, compare=False)  # its number in its file
    where: str = field(default="", compare=False)  # the file and the row, for messages

    @property
    def all_labels(self) -> tuple[str, ...]:
        return self.labels or (() if self.label is None else (self.label,))

    def as_json(self) -> dict[str, object]:
        """Its texts alone, under the keys that every reader knows."""
        return {"text": self.text} if self.pair is None else {"text": self.text, "text_pair": self.pair}

    @property
    def is_labelled(self) -> bool:
        return self.label is not None or self.labels is not None

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.pair)


class Span(NamedTuple):
    """An entity. Its end is exclusive."""

    start: int
    end: int
    label: str


class TaggedExample(NamedTuple):
    """A text with all of its entities, which are sorted."""

    text: str
    spans: list[Span]


def span_as_json(text: str, span: Span) -> dict[str, object]:
    return {**span._asdict(), "text": text[span.start : span.end]}


def entity_types(examples: list[TaggedExample]) -> list[str]:
    return sorted({span.label for example in examples for span in example.spans})
