"""The file that is being labelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..data.checks import check_labels
from ..data.columns import PREDICTED, normalised
from ..data.examples import Example
from ..data.formats.document import Cell
from ..data.labels.cells import label_cell
from ..data.labels.reading import read_training
from ..data.options import ReadOptions, Source, Want, is_path
from ..data.rows import Reader, Row
from ..data.texts import as_example, text_hash
from ..data.writing.copies import check_copy, write_copy
from ..inference.counts import COUNTS, FINAL_COLUMNS, write_counts_beside
from ..messages import InputError
from ..storage.saving import new_file
from .answers import Labels

Final = tuple[Labels | None, str | None, float | None]  # a text's labels, where they came from, and their score
_COLUMNS = (*FINAL_COLUMNS, "final_score")
_MOST_COLUMNS, _LONGEST_CELL = 12, 200


class Sheet:
    """Rows with the same text are one text here, and share their answer. Texts are numbered in the file's order."""

    def __init__(self, data: Source, reading: ReadOptions) -> None:
        if is_path(data) and str(data) == "-":
            raise InputError("Standard input cannot be labelled, since it cannot be opened again. Give a file.")
        self.source = list(data) if hasattr(data, "__next__") else data  # type: ignore[arg-type]
        found = read_training(self.source, reading)
        if not found.rows:
            raise InputError(f"{found.reader.name}: no texts to label.")
        check_labels(found.reader.name, found.rows)
        self.multi_label, self.columns = found.multi_label, found.reader.remembered_columns()
        self._reading, self._used = replace(reading, label=None).for_training(), found.reader.used
        self.texts: list[Example] = []
        self.numbers: dict[str, int] = {}  # by each text's hash
        self.given: dict[str, Labels] = {}
        self._records: list[Mapping[str, object]] = []
        self._own: dict[int, Labels] = {}  # Rows with one text may have different labels in the file.
        owners = []
        for row, record in zip(found.rows, found.records, strict=True):
            key = text_hash(row).hex()
            owners.append(self.numbers.setdefault(key, len(self.texts)))
            if owners[-1] == len(self.texts):
                self.texts.append(Example(row.text, row.pair, row=row.row))
                self._records.append(record)
            if row.is_labelled:
                self.given[key] = self._own[row.row] = row.all_labels
        self.keys, self.repeats = list(self.numbers), np.bincount(owners)

    def other_columns(self, number: int, hides_answers: bool) -> dict[str, str]:
        """A column of an earlier prediction would be a suggestion, which an audit must not show."""
        hidden = (*PREDICTED, "final_") if hides_answers else ()
        cells = (
            (name, cell)
            for name, cell in self._records[number].items()
            if name not in self._used and not normalised(name).startswith(hidden)
        )
        shown = [(str(name), str(cell)[:_LONGEST_CELL]) for name, cell in cells if cell not in (None, "")]
        return dict(shown[:_MOST_COLUMNS])

    def write(
        self,
        out: Path,
        finals: Sequence[Final],
        counts: Sequence[Sequence[Cell]],
        renamed: Mapping[str, str],
        changed: set[str],
    ) -> None:
        """A row keeps its own label from the file, unless its text is among those whose answer was `changed`."""

        def cells(row: Row) -> list[object]:
            number = self.numbers.get(key := text_hash(as_example(row)).hex())
            labels, source, score = (None, None, None) if number is None else finals[number]
            if row.number in self._own and key in self.given and key not in changed:
                labels = tuple(dict.fromkeys(renamed.get(label, label) for label in self._own[row.number]))
            if self.multi_label and out.suffix.lower() == ".jsonl":
                return [None if labels is None else list(labels), source, score]
            return [None if labels is None else label_cell(labels), source, score]

        check_copy(self.source, out)
        with new_file(out, [self.source]) as file:
            reader = Reader(self.source, Want.TEXTS, self._reading, keeps_skipped=True)
            write_copy(reader, _COLUMNS, ((row, cells(row)) for row in reader), file, {COUNTS: counts})
            write_counts_beside(out, counts, self.source)
