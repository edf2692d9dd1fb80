"""What a reader is told: what its caller wants, and what the user said about the file."""

import codecs
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Literal, Self

from ..messages import InputError

Source = str | os.PathLike[str] | Iterable[object]  # a file's path, or rows in memory
Reviewed = Source | Sequence[Source] | None  # one file of answers, or several
Role = Literal["text", "pair", "label"]


class Want(Enum):
    TEXTS = "texts"
    LABELS = "labelled texts"
    ENTITIES = "entities"


@dataclass(frozen=True)
class ReadOptions:
    """Column names need to be given only where they are not the usual ones."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None
    encoding: str | None = None
    utf16_offsets: bool = False
    multi_label: bool = False
    sheet: str | None = None
    empty_lists: str | None = None  # "none" or "unlabelled"
    requires_sheet: bool = True
    is_text_remembered: bool = False  # whether `text` comes from a model, so that the user has not chosen it here
    required: tuple[Role, ...] = ("text", "pair", "label")  # If one of these is named, the file must have that column.
    splits: tuple[str, ...] = ()  # the splits to look for in a `DatasetDict`
    # The columns of all the files that have been read under these options, or under any that were made from them.
    columns_seen: set[str] = field(default_factory=set, compare=False)

    def __post_init__(self) -> None:
        if self.empty_lists not in (None, "none", "unlabelled"):
            raise InputError(f"--empty-lists must be none or unlabelled, not {self.empty_lists!r:.40}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is not known. Try utf-8, gbk, big5 or utf-16.") from None

    def named(self, role: Role) -> str | None:
        return {"text": self.text, "pair": self.pair, "label": self.label}[role]

    @property
    def demands_text_column(self) -> bool:
        return bool(self.text) and "text" in self.required

    def beside(self, *others: object) -> Self:
        """If a run has other files, the named columns may be theirs alone."""
        return self if all(other is None for other in others) else replace(self, required=())

    def for_training(self) -> Self:
        return replace(self, splits=("train",))

    def for_other_file(self, *splits: str) -> Self:
        """For a further file of a run, which may have the named columns or the usual ones."""
        return replace(self, required=(), requires_sheet=False, splits=splits)

    def for_test(self) -> Self:
        return self.for_other_file("validation", "dev", "test")

    def with_remembered(self, columns: dict[str, str]) -> Self:
        """Prefers the columns that a model was trained from, wherever the user has named none."""
        return replace(
            self,
            text=self.text or columns.get("text"),
            is_text_remembered=self.is_text_remembered or not self.text,
            pair=self.pair or columns.get("pair"),
            label=self.label or columns.get("label"),
            required=tuple(role for role in self.required if self.named(role)),
        )


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def can_reread(source: Source) -> bool:
    """Standard input, a pipe and an iterator give their rows once."""
    if isinstance(source, str | os.PathLike):
        return str(source) != "-" and not Path(source).is_fifo()
    return not hasattr(source, "__next__")


def source_name(source: object) -> str:
    return "the input" if not is_path(source) else "standard input" if str(source) == "-" else str(source)
