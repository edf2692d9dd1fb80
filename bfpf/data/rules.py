"""A table of rules: in each row a label, and a word or a pattern."""

from collections.abc import Mapping
from typing import NamedTuple

from ..messages import InputError
from .columns import normalised
from .formats.document import Skipped
from .formats.sources import open_source
from .options import ReadOptions, Source, Want, source_name
from .rows import as_text

_FORM = "Give a table with the columns `label`, and `word` or `pattern`."


class Rule(NamedTuple):
    label: str
    text: str
    is_pattern: bool
    where: str
    column: str = ""  # For a model of several columns, which of them it is for, if its label does not say.


def read_rules(source: Source) -> list[Rule]:
    """A row with both a word and a pattern is two rules."""
    rules = []
    # The header is found as that of any table is, by the one column that it must have.
    with open_source(source, Want.LABELS, ReadOptions(text="label")) as document:
        for number, record in document.records:
            where = f"{source_name(source)}, row {number}"
            if isinstance(record, Skipped):
                continue
            cells = {normalised(name): cell for name, cell in record.items()} if isinstance(record, Mapping) else {}
            label, word, pattern = (as_text(cells.get(name), where, name) for name in ("label", "word", "pattern"))
            if not label.strip() or not (word.strip() or pattern.strip()):
                raise InputError(f"{where}: no {'word or pattern' if label.strip() else 'label'}. {_FORM}")
            column = as_text(cells.get("target"), where, "target").strip()
            texts = ((word.strip(), False), (pattern.strip(), True))
            rules += [Rule(label.strip(), text, is_pattern, where, column) for text, is_pattern in texts if text]
    if not rules:
        raise InputError(f"{source_name(source)}: no rules. {_FORM}")
    return rules
