"""`bfpf predict --out`: the input file, with the predictions added."""

from collections import Counter
from dataclasses import replace
from itertools import tee
from pathlib import Path

from ..data.formats.document import Cell
from ..data.labels.cells import label_cell
from ..data.labels.reading import read_training
from ..data.labels.review_sheet import Reviewed, with_answers
from ..data.options import ReadOptions, Source, Want, can_reread
from ..data.rows import Reader, Row
from ..data.texts import as_example, read_texts
from ..data.writing.copies import Added, check_copy, write_copy
from ..messages import InputError, log, progress_count, silenced
from ..storage.folders import Name
from ..storage.saving import new_file
from .classifier import Classifier
from .counts import COUNTS, FINAL_COLUMNS, write_counts_beside
from .loading import load
from .predictor import Predictor
from .results import Evidence, Prediction
from .tagger import Tagger


def predict(
    model: Name | Predictor,
    data: Source,
    out: Name,
    *,
    threshold: float = 0.0,
    flag_unfamiliar: bool = False,
    explain: bool = False,
    rules: Source | None = None,
    final: bool = False,
    reviewed: Reviewed = None,
    base: Name | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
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
        final: Add `final_label`, in which a row's own label wins, `final_source`, and a sheet of counts.
        reviewed: Answered sheets from `review`, whose labels win over those of `data`. It implies `final`.
        base: An adapter's backbone, if it has moved.
        text_column: The header of the texts, if it is neither a usual one nor the one that the model was trained on.
        pair_column: The header of the second texts.
        encoding: The file's encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
    """
    check_copy(data, Path(out))
    with new_file(out, [data, rules]) as file:
        predictor = (model if isinstance(model, Predictor) else load(model, base=base)).with_rules(rules)
        if not isinstance(predictor, Classifier | Tagger):
            raise InputError(f"{model}: --out is for classifiers and taggers. Leave it out to print the fillers.")
        reading = predictor.read_options(ReadOptions(text_column, pair_column, encoding=encoding, sheet=sheet))
        reader = Reader(data, Want.TEXTS, reading, keeps_skipped=True)
        rows, texts = tee(reader)
        results = predictor.stream(
            map(as_example, texts), threshold=threshold, flag_unfamiliar=flag_unfamiliar, explain=explain
        )
        columns = _Columns(
            predictor,
            flag_unfamiliar,
            explain,
            _may_cut(predictor, data, reading),
            as_json=file.suffix.lower() == ".jsonl",
        )
        answered = progress_count("Predicting", zip(rows, results, strict=True))
        if final or reviewed is not None:
            finals = _Finals(predictor, data, reading, reviewed, as_json=file.suffix.lower() == ".jsonl")
            cells = ((row, columns.values(row, result) + finals.values(row, result)) for row, result in answered)
            write_copy(reader, [*columns.names, *FINAL_COLUMNS], finals.counted(cells), file, {COUNTS: finals.table})
            write_counts_beside(Path(out), finals.table, data)
        else:
            write_copy(reader, columns.names, ((row, columns.values(row, result)) for row, result in answered), file)
    log.info(f"Saved to {out}")
    return Path(out)


def _may_cut(predictor: Predictor, data: Source, reading: ReadOptions) -> bool:
    """The column that marks cut texts is added if there is one, or if the texts can be read only once."""
    if not isinstance(predictor, Classifier):
        return False
    with silenced():
        return not can_reread(data) or any(map(predictor.is_cut, read_texts(data, reading)))


class _Finals:
    """A person's label wins over the model's."""

    def __init__(
        self, predictor: Predictor, data: Source, reading: ReadOptions, reviewed: Reviewed, as_json: bool
    ) -> None:
        if not isinstance(predictor, Classifier) or not can_reread(data):
            raise InputError("--final is for a classifier, and for a file, which it reads twice.")
        found, _ = with_answers(read_training(data, replace(reading, multi_label=predictor.multi_label)), reviewed)
        self._own = {row.row: row.all_labels for row in found.rows if row.is_labelled}
        self._as_list, self._counts = as_json and predictor.multi_label, Counter[tuple[str, str]]()
        self.table: list[list[Cell]] = [["label", "rows", "by a person", "by the model"]]

    def values(self, row: Row, result: Prediction) -> list[object]:
        labels, source = self._own.get(row.number), "person"
        if labels is None and not as_example(row).is_blank:
            given, source = [result["label"]] if result.get("label") else result.get("labels"), "model"
            labels = None if given is None else tuple(map(str, given))
        if labels is None:
            return [None, None]
        self._counts.update((label, source) for label in labels)
        return [list(labels) if self._as_list else label_cell(labels), source]

    def counted(self, cells: Added) -> Added:
        """The table is whole once the last row has been given."""
        yield from cells
        for label in sorted({label for label, _ in self._counts}):
            own, theirs = self._counts[label, "person"], self._counts[label, "model"]
            self.table.append([label, own + theirs, own, theirs])


class _Columns:
    """The columns that are added, and their values for a prediction."""

    def __init__(
        self, predictor: Classifier | Tagger, flag_unfamiliar: bool, explain: bool, may_cut: bool, as_json: bool
    ) -> None:
        self._as_json = as_json
        labels = list(dict.fromkeys([*predictor.labels, *(predictor.rules.labels if predictor.rules else ())]))
        self._types = labels if isinstance(predictor, Tagger) and not as_json else []
        if isinstance(predictor, Tagger):
            self._keys = self._types or ["entities"]
        else:
            self._keys = ["labels"] if predictor.multi_label else ["label", "score"]
            self._keys += (
                ["scores"] * as_json
                + ["cut"] * may_cut
                + ["unfamiliar"] * flag_unfamiliar
                + ["rule"] * bool(predictor.rules)
                + ["rules"] * bool(predictor.rules and predictor.multi_label and as_json)
                + ["evidence"] * explain
            )
        self.names = [f"predicted_{key}" for key in self._keys]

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
            found["labels"] = label_cell(labels)
        elif not self._as_json and "score" in result:
            found["score"] = round(result["score"], 4)
        if not (self._as_json or self._types) and "evidence" in result:
            found["evidence"] = "｜".join(map(_evidence_cell, result["evidence"])) or None
        if not self._as_json and "rules" in result:
            found["rule"] = "｜".join(f"{label}: {rule}" for label, rule in result["rules"].items())
        return [found.get(key) for key in self._keys]


def _evidence_cell(span: Evidence) -> str:
    return f"{span['label']}: {span['text']}" if "label" in span else span["text"]
