"""The file that is being labelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..answers.log import file_state
from ..answers.store import key_of
from ..data.columns import WRITTEN, normalised
from ..data.examples import Example
from ..data.formats.document import COUNTS, Cell
from ..data.options import ReadOptions, Source, Want, is_path
from ..data.rows import Reader, Row
from ..data.writing.copies import check_copy, write_copy
from ..messages import InputError
from ..storage.saving import new_file
from ..targets.reading import Wanted, read_sheet
from ..tasks.finals import write_counts_beside

_MOST_COLUMNS, _LONGEST_CELL = 12, 200


class OpenSheet:
    """Rows with the same text are one text here. A text keeps its number through every edit of the file."""

    def __init__(self, data: Source, wanted: Wanted, reading: ReadOptions) -> None:
        if is_path(data) and str(data) == "-":
            raise InputError("Standard input cannot be labelled, since it cannot be opened again. Give a file.")
        self.source = list(data) if hasattr(data, "__next__") else data  # type: ignore[arg-type]
        self._wanted, self._reading = wanted, reading
        self.texts: list[Example] = []
        self.keys: list[str] = []
        self.numbers: dict[str, int] = {}  # by each text's hash
        self._read()

    def _state(self) -> tuple[int, ...] | None:
        return file_state(Path(str(self.source))) if is_path(self.source) else None

    def has_changed(self) -> bool:
        return self._state() not in (None, self._seen)

    def refresh(self) -> bool:
        """Reads the file again if it has changed, and returns whether it had."""
        if has_changed := self.has_changed():
            self._read()
        return has_changed

    def _read(self) -> None:
        state, rows = self._state(), read_sheet(self.source, self._wanted, self._reading, may_be_new=True)
        if not rows.texts:
            raise InputError(f"{rows.reader.name}: no texts to label.", chinese=f"{rows.reader.name} 里没有文本。")
        self._seen, self.rows, owners = state, rows, []
        self.records: dict[int, Mapping[str, object]] = {}
        for row, record in zip(rows.texts, rows.records, strict=True):
            owners.append(number := self.numbers.setdefault(key := key_of(row), len(self.texts)))
            if number == len(self.texts):
                self.texts.append(row)
                self.keys.append(key)
            elif number not in self.records:
                self.texts[number] = row
            self.records.setdefault(number, record)
        self.owners, self.repeats = (
            owners,
            np.bincount(owners, minlength=len(self.texts)),
        )  # each row's text, and each text's rows

    def add(self, texts: Mapping[str, Example]) -> None:
        """Texts that have no row, under their hashes."""
        for key in [key for key in texts if key not in self.numbers]:
            self.numbers[key] = len(self.texts)
            self.texts.append(texts[key])
            self.keys.append(key)
        self.repeats = np.pad(self.repeats, (0, len(self.texts) - len(self.repeats)))

    def other_columns(self, number: int, hides_answers: bool) -> dict[str, str]:
        """A column of an earlier prediction would be a suggestion, which an audit must not show."""
        hidden = WRITTEN if hides_answers else ()
        cells = (
            (name, cell)
            for name, cell in self.records.get(number, {}).items()
            if name not in self.rows.reader.used and not normalised(name).startswith(hidden)
        )
        shown = [(str(name), str(cell)[:_LONGEST_CELL]) for name, cell in cells if cell not in (None, "")]
        return dict(shown[:_MOST_COLUMNS])

    def write(
        self, out: Path, headers: Sequence[str], cells: Sequence[Sequence[object]], counts: list[list[Cell]]
    ) -> None:
        """`cells` are those of each of the `rows`. The file must not have changed since they were read."""
        by_row = dict(zip((row.row for row in self.rows.texts), cells, strict=True))

        def added(row: Row) -> tuple[Row, Sequence[object]]:
            return row, by_row.get(row.number, [None] * len(headers))

        check_copy(self.source, out)
        with new_file(out, [self.source]) as file:
            reader = Reader(
                self.source, Want.TEXTS, replace(self._reading, label=None).for_training(), keeps_skipped=True
            )
            write_copy(reader, headers, map(added, reader), file, {COUNTS: counts})
            if self.has_changed():
                raise InputError(
                    f"{self.source} changed while it was copied. Write again.", chinese="写出时表格有改动，请再写一次。"
                )
            write_counts_beside(out, counts, self.source)
