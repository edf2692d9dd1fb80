"""`bfpf predict --out`: the input file, with the predictions added."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, starmap, tee
from pathlib import Path
from typing import cast

from ..data.formats.document import Cell, Skipped
from ..data.formats.table import unique_names
from ..data.labels.cells import NONE_OF_THE_LABELS
from ..data.options import ReadOptions, Source, Want
from ..data.rows import Reader, Row
from ..data.texts import as_example
from ..data.writing.records import Record, check_suffix, spooled, write_records
from ..messages import InputError, log, progress_count
from ..storage.folders import Name
from ..storage.saving import new_file
from .classifier import Classifier
from .loading import load
from .predictor import Predictor
from .results import Prediction
from .tagger import Tagger

_WORKBOOKS = (".xlsx", ".xlsm")


def predict(
    model: Name | Predictor,
    data: Source,
    out: Name,
    *,
    threshold: float = 0.0,
    flag_unfamiliar: bool = False,
    explain: bool = False,
    rules: Source | None = None,
    base: Name | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    encoding: str | None = None,
) -> Path:
    """Writes a copy of `data` with the predictions added, and returns its path. `load(model).predict` gives a list.

    Args:
        model: A classifier, a tagger or an export: its folder, its name on the Hub, or what `load` returned.
        data: A path, a list of rows, a dataset or a data frame. It is never changed.
        out: An .xlsx, .csv or .jsonl file. From a workbook to a workbook, every sheet and format is kept.
        threshold: A label or an entity that scores below this is withheld.
        flag_unfamiliar: Give no label to a text that is unlike those of training.
        explain: Add a column with the spans that decided each answer.
        rules: A table of rules that win over the model. A column then names the rule.
        base: An adapter's backbone, if it has moved.
        text_column: The header of the texts, if it is neither a usual one nor the one that the model was trained on.
        pair_column: The header of the second texts.
        encoding: The file's encoding, if it is not detected correctly.
    """
    source = Path(data) if isinstance(data, str | os.PathLike) else None
    suffixes = {path.suffix.lower() for path in (source, Path(out)) if path}
    in_workbook = source if source and suffixes <= set(_WORKBOOKS) else None
    if not in_workbook:
        check_suffix(Path(out))
    elif len(suffixes) > 1:
        raise InputError(f"{out}: a copy of {source} must end in {in_workbook.suffix} too.")
    with new_file(out, [data, rules]) as file:
        predictor = (model if isinstance(model, Predictor) else load(model, base=base)).with_rules(rules)
        if not isinstance(predictor, Classifier | Tagger):
            raise InputError(f"{model}: --out is for classifiers and taggers. Leave it out to print the fillers.")
        reading = predictor.read_options(ReadOptions(text_column, pair_column, encoding=encoding))
        reader = Reader(data, Want.TEXTS, reading, keeps_skipped=True)
        rows, texts = tee(reader)
        results = predictor.stream(
            map(as_example, texts), threshold=threshold, flag_unfamiliar=flag_unfamiliar, explain=explain
        )
        columns = _Columns(predictor, flag_unfamiliar, explain, as_json=file.suffix.lower() == ".jsonl")
        answered = progress_count("Predicting", zip(rows, results, strict=True))
        if in_workbook:
            _add_to_workbook(in_workbook, reader, answered, columns, file)
        else:
            _write_anew(reader, answered, columns, file)
    log.info(f"Saved to {out}")
    return Path(out)


class _Columns:
    """The columns that are added, and their values for a prediction."""

    def __init__(self, predictor: Classifier | Tagger, flag_unfamiliar: bool, explain: bool, as_json: bool) -> None:
        self._as_json = as_json
        labels = list(dict.fromkeys([*predictor.labels, *(predictor.rules.labels if predictor.rules else ())]))
        self._types = labels if isinstance(predictor, Tagger) and not as_json else []
        if isinstance(predictor, Tagger):
            self._keys = self._types or ["entities"]
        else:
            self._keys = ["labels"] if predictor.multi_label else ["label", "score"]
            self._keys += (
                ["scores"] * as_json
                + ["unfamiliar"] * flag_unfamiliar
                + ["rule"] * bool(predictor.rules)
                + ["evidence"] * explain
            )

    def names(self, taken: Iterable[str]) -> list[str]:
        """The columns of an earlier prediction stay, so these then get a number."""
        known = set(taken)
        options = (
            [f"predicted_{key}{ending}" for key in self._keys] for ending in chain([""], (f"_{n}" for n in count(2)))
        )
        return next(names for names in options if not known.intersection(names))

    def values(self, row: Row, result: Prediction) -> list[object]:
        if as_example(row).is_blank:
            return [None] * len(self._keys)
        found: dict[str, object] = dict(result)
        if self._types:
            found = {
                label: "、".join(dict.fromkeys(own["text"] for own in result["entities"] if own["label"] == label))
                or None
                for label in self._types
            }
        elif not self._as_json and (labels := result.get("labels")) is not None:
            found["labels"] = "、".join(labels) or NONE_OF_THE_LABELS
        elif not self._as_json and "score" in result:
            found["score"] = round(result["score"], 4)
        if not (self._as_json or self._types) and "evidence" in result:
            found["evidence"] = "｜".join(own["text"] for own in result["evidence"]) or None
        return [found[key] for key in self._keys]


def _add_to_workbook(
    source: Path, reader: Reader, answered: Iterator[tuple[Row, Prediction]], columns: _Columns, file: Path
) -> None:
    from ..data.writing.workbook import add_columns, check_size

    first, document = next(answered, None), reader.document
    if not document.sheet_path:
        raise InputError(f"{source}: the workbook is empty.")
    check_size(source, document.sheet_path)
    added = {
        row.number: columns.values(row, result)
        for row, result in chain([first] if first else [], answered)
        if row.record
    }
    if document.header_row:
        added[document.header_row] = list(columns.names(document.header))
    add_columns(source, document, cast(dict[int, list[Cell]], added), file)


def _write_anew(reader: Reader, answered: Iterator[tuple[Row, Prediction]], columns: _Columns, file: Path) -> None:
    """The new columns' names depend on the keys of every row, so the rows wait in a temporary file."""
    taken: set[str] = set()

    def entry(row: Row, result: Prediction) -> tuple[Record, list[object]] | Skipped:
        if isinstance(row.original, Skipped):
            return row.original
        texts = as_example(row).as_json()
        own = row.original if isinstance(row.original, Mapping) and reader.document.format != "CoNLL" else texts
        taken.update(own)
        return dict(own), columns.values(row, result)

    with spooled(starmap(entry, answered)) as entries:
        header = unique_names(reader.document.header)
        names = columns.names(chain(header, taken))
        records = (
            own if isinstance(own, Skipped) else {**own[0], **dict(zip(names, own[1], strict=True))} for own in entries
        )
        write_records(file, records, header, names)
