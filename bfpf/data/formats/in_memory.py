"""Rows that are Python objects already: lists, data frames and datasets. None of their libraries is imported."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...messages import InputError, listed
from ..options import ReadOptions
from .document import Document
from .table import unique_names


def read(source: Iterable[object], options: ReadOptions) -> Document:
    return Document("Python objects", enumerate(_records(source, options), 1))


def _records(source: Any, options: ReadOptions) -> Iterable[object]:
    if isinstance(source, Mapping):
        return _from_mapping(source, options)
    if hasattr(source, "iloc"):
        return _from_pandas(source)
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)
    if hasattr(source, "to_pylist"):  # Arrow
        return source.to_pylist()
    features = getattr(source, "features", None)
    if isinstance(features, Mapping):  # A dataset stores class labels as numbers, and their names apart.
        kinds: dict[str, Any] = {name: getattr(kind, "feature", kind) for name, kind in features.items()}
        classes = {name: kind.names for name, kind in kinds.items() if hasattr(kind, "int2str")}
        return (named_classes(record, classes) for record in source)
    if not isinstance(source, Iterable):
        raise InputError(f"Expected a file's path or a list of rows, not {source!r:.40}.")
    return source


def _from_mapping(source: Mapping[str, Any], options: ReadOptions) -> Iterable[object]:
    """A `DatasetDict`, or a mapping of columns."""
    if source and all(hasattr(part, "column_names") for part in source.values()):
        split = next((name for name in (*options.splits, *source) if name in source), "")
        if len(source) > 1 and split not in options.splits:
            raise InputError(f"The input has the splits {listed(list(source))}. Pass one, such as data[{split!r}].")
        return _records(source[split], options)
    lengths = {
        len(part) if isinstance(part, Sequence) and not isinstance(part, str) else -1 for part in source.values()
    }
    if len(lengths) != 1 or -1 in lengths:
        raise InputError("The input is a mapping, but not of columns of one length. Pass a list of rows.")
    return (dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=True))


def _from_pandas(frame: Any) -> Iterable[object]:
    def values(column: Any) -> list[object]:
        cells = column.astype(object).where(column.notna(), None).tolist()
        if column.dtype.kind == "f" and whole_numbers(cells):
            return [None if cell is None else int(cell) for cell in cells]
        return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]

    if frame.ndim == 1:
        return values(frame)
    names = unique_names(map(str, frame.columns))
    columns = [values(column) for _, column in frame.items()]
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def whole_numbers(cells: Iterable[float | None]) -> bool:
    """One missing value makes floats of a column of integers, whose label 1.0 is then really 1."""
    return all(cell is None or cell != cell or cell % 1 == 0 for cell in cells)


def named_classes(record: Mapping[str, Any], classes: Mapping[str, Sequence[str]]) -> dict[str, object]:
    def name(value: int | list[int] | None, names: Sequence[str]) -> object:
        if isinstance(value, list):
            return [name(item, names) for item in value]
        return None if value is None or value < 0 else names[value]

    return {**record, **{column: name(record[column], names) for column, names in classes.items()}}
