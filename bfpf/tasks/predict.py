"""`bfpf predict --out`: the input file, with the predictions added."""

from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import Unpack

from ..answers.reviewed import sources_of, with_reviewed
from ..answers.written import remember
from ..data.formats.document import COUNTS, Cell
from ..data.options import ReadOptions, Reviewed, Source, Want, can_reread
from ..data.rows import Reader, Row
from ..data.texts import as_example
from ..data.writing.copies import check_copy, write_copy
from ..inference.model import Model
from ..inference.predictor import Predictor
from ..messages import InputError, log, progress_count
from ..options import RuledReading, read_options, with_options
from ..storage.folders import Name
from ..storage.saving import new_file
from ..targets.base import Target
from ..targets.reading import is_chinese, read_beside
from ..targets.results import Evidence, Part, Prediction
from .finals import Final, FinalColumns, split_final, write_counts_beside
from .loading import load_model


@with_options
def predict(
    model: Name | Predictor,
    data: Source,
    out: Name,
    *,
    threshold: float = 0.0,
    flag_unfamiliar: bool = False,
    explain: bool = False,
    ask_teacher: float = 0.0,
    final: bool = False,
    reviewed: Reviewed = None,
    **options: Unpack[RuledReading],
) -> Path:
    """Writes a copy of `data` with the predictions added, and returns its path. `load(model).predict` gives a list.

    Args:
        model: A classifier, a tagger or an export: its folder, its name on the Hub, or what `load` returned.
        data: A path, a list of rows, a dataset or a data frame. It is never changed.
        out: An .xlsx, .csv or .jsonl file. From a workbook to a workbook, every sheet and format is kept.
        threshold: A label or an entity that scores below this is withheld.
        flag_unfamiliar: Give no label to a text that is unlike those of training.
        explain: Add a column with the spans that decided each answer.
        ask_teacher: The share of the rows that the teacher answers: those of which the student is least sure.
        final: Add `final_label`, in which a row's own label wins, `final_source`, and a sheet of counts.
        reviewed: Files of people's answers, which win over those of `data`. It implies `final`.
    """
    check_copy(data, Path(out))
    with new_file(out, [data, options["rules"], *sources_of(reviewed)]) as file:
        predictor, as_json = (
            load_model(model, "fill a sheet", options["base"], options["rules"]),
            file.suffix.lower() == ".jsonl",
        )
        reading = predictor.read_options(read_options(options))
        reader = Reader(data, Want.TEXTS, reading, keeps_skipped=True)
        rows, copies = tee(reader)
        texts = list(map(as_example, copies)) if ask_teacher and can_reread(data) else map(as_example, copies)
        results = predictor.stream(
            texts, threshold=threshold, flag_unfamiliar=flag_unfamiliar, explain=explain, ask_teacher=ask_teacher
        )
        keys = (
            ["cut"] * (not predictor.reads_any_length)
            + ["unfamiliar"] * flag_unfamiliar
            + ["source"] * bool(ask_teacher)
        )
        predicted = _Predicted(predictor, keys, explain, as_json)
        finals = _Finals(predictor, data, reading, reviewed, as_json) if final or reviewed is not None else None
        counts: list[list[Cell]] = []

        def cells() -> Iterator[tuple[Row, list[object]]]:
            for row, result in progress_count("Predicting", zip(rows, results, strict=True)):
                added = predicted.cells(None if as_example(row).is_blank else result).values()
                yield row, [*added, *(finals.cells(row, result) if finals else ())]
            counts.extend(finals.columns.table(is_chinese(reader, predictor.targets), predictor.id) if finals else ())

        headers = [*predicted.cells(None), *(finals.columns.headers if finals else ())]
        if_used = "predicted_cut" if can_reread(data) else None  # Whoever reads a stream expects fixed columns.
        write_copy(reader, headers, cells(), file, {COUNTS: counts} if finals else None, if_used)
        if finals:
            write_counts_beside(Path(out), counts, data)
            remember(finals.columns.marks)
    log.info(f"Saved to {out}")
    return Path(out)


class _Finals:
    """A person's answer wins over the model's."""

    def __init__(self, model: Model, data: Source, reading: ReadOptions, reviewed: Reviewed, as_json: bool) -> None:
        if not can_reread(data):
            raise InputError("--final is for a file, which it reads twice.")
        sheet = read_beside(data, model.targets, reading)
        answers = with_reviewed(sheet, reviewed, model.targets)
        self._targets, self.columns = model.targets, FinalColumns(model.targets, as_json)
        self._given, self._places = (
            answers.applied_to(sheet).answers,
            {row.row: place for place, row in enumerate(sheet.texts)},
        )
        self._answers = answers

    def cells(self, row: Row, result: Prediction) -> list[object]:
        if (place := self._places.get(row.number)) is None:
            return [None] * len(self.columns.headers)
        finals = []
        for target in self._targets:
            verdicts = self._answers.of[target.name]
            source = "disputed" if self._answers.keys[place] in verdicts.disputed else "model"
            parts = [column.answer(column.part(result)) for column in target.columns]
            if verdicts.renamings and parts[0]:  # The model's labels take the names that people's have now.
                guess = verdicts.renamings.of_suggestion(target.joined(parts))
                parts = [None] * len(parts) if guess is None else target.split(guess)
            predicted = [Final(part, source) for part in parts]
            finals.append(split_final(target, self._given[target.name][place], predicted))
        return self.columns.cells(row.text, finals)


class _Predicted:
    """The columns that a prediction adds. `keys` are those of the result that are about its whole row."""

    def __init__(self, model: Model, keys: list[str], explain: bool, as_json: bool) -> None:
        self._columns, self._has_rules = model.result_columns, bool(model.rules)
        self._id = model.id
        self._keys, self._explain, self._as_json = keys, explain, as_json

    def cells(self, result: Prediction | None) -> dict[str, object]:
        """Under their headers. A blank text's are empty."""
        cells: dict[str, object] = {}
        for column in self._columns:
            part = column.part(result) if result else Part()
            cells |= column.predicted_cells(part, self._as_json)
            if column is self._columns[-1]:
                cells |= {f"predicted_{key}": result.get(key) if result else None for key in self._keys}
            cells |= {} if column.by_token else self._reasons(column, part)
        return {**cells, "predicted_model": self._id if result else None}

    def _reasons(self, column: Target, part: Part) -> dict[str, object]:
        reasons: dict[str, object] = {}
        if self._has_rules:
            each = "｜".join(f"{label}: {rule}" for label, rule in part.get("rules", {}).items())
            reasons["rule"] = part.get("rule") if self._as_json else each or part.get("rule")
            reasons |= {"rules": part.get("rules")} if self._as_json and column.is_several else {}
        if self._explain:
            spans = part.get("evidence")
            reasons["evidence"] = spans if self._as_json else "｜".join(map(_evidence_cell, spans or ())) or None
        return {column.header("predicted", key): value for key, value in reasons.items()}


def _evidence_cell(span: Evidence) -> str:
    return f"{span['label']}: {span['text']}" if "label" in span else span["text"]
