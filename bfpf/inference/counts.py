"""The counts of a sheet's final labels."""

from collections.abc import Sequence
from pathlib import Path

from ..data.formats.document import Cell
from ..data.options import Source
from ..data.writing.records import write_records
from ..storage.saving import new_file

COUNTS = "Counts 统计"  # the title of their sheet in a workbook
FINAL_COLUMNS = ("final_label", "final_source")


def write_counts_beside(out: Path, counts: Sequence[Sequence[Cell]], source: Source) -> None:
    """A .csv or .jsonl file cannot hold a second sheet."""
    if out.suffix.lower() in (".csv", ".jsonl"):
        with new_file(out.with_name(f"{out.stem}-counts.csv"), [source]) as beside:
            write_records(beside, (dict(zip(map(str, counts[0]), row, strict=False)) for row in counts[1:]))
