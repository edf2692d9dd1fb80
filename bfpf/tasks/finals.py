"""The columns of final labels that a sheet gains, and their counts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..answers.written import Mark, mark_of
from ..data.formats.document import Cell
from ..data.options import Source
from ..data.writing.records import write_records
from ..evaluation.audit import Estimate
from ..storage.saving import new_file
from ..targets.base import Answer, Target

UNLABELLED = "unlabelled"  # the source of a row that another model, such as an LLM, gave no label
_WORDS = {
    "column": "列",
    "label": "类别",
    "rows": "行数",
    "by a person": "人工标注",
    "by the model": "模型标注",
    "share, corrected by the audit": "抽检校正后的占比",
    "95% low": "95% 下限",
    "95% high": "95% 上限",
    "(The model gave these rows no label.)": "（模型没有标注这些行。）",
    "(No audit holds for these labels, so their accuracy is not known.)": "（这些标签没有抽检，准确率未知。）",
    "(The model's accuracy, from an audit of {} random rows)": "（模型的准确率，来自 {} 行随机抽检）",
    "(The model is {}.)": "（模型：{}）",
}
*_, _NO_LABEL, _NO_AUDIT, _ACCURACY, _MODEL = _WORDS


class Final(NamedTuple):
    answer: Answer | None
    source: str | None = None  # "person", "model", or "disputed" for the model's where people disagree
    score: float | None = None


class FinalColumns:
    """It counts the rows as it gives their cells."""

    def __init__(self, targets: Sequence[Target], as_json: bool, has_scores: bool = False) -> None:
        self._targets, self._as_json, self._keys = targets, as_json, ("source", "score")[: 1 + has_scores]
        self._counts = {column.name: Counter[tuple[str, bool]]() for target in targets for column in target.columns}
        self._by_model, self._unlabelled = Counter[str](), Counter[str]()
        self.marks: list[Mark] = []  # of the cells, from which a person's corrections can be told later
        self.headers = [
            header
            for target in targets
            for column in target.columns
            for header in (
                column.header("final", "label", is_main=True),
                *(column.header("final", key) for key in self._keys),
                *self._further(column, None),
            )
        ]

    def _further(self, column: Target, answer: Answer | None) -> dict[str, object]:
        return {} if self._as_json else column.further_cells(answer, "final")

    def cells(self, text: str, finals: Sequence[Sequence[Final]]) -> list[object]:
        """`finals` has one for each column of each target."""
        cells: list[object] = []
        for target, by_column in zip(self._targets, finals, strict=True):
            for column, (answer, source, score) in zip(target.columns, by_column, strict=True):
                if answer is None:
                    cell, source, score = None, source if source == UNLABELLED else None, None
                    self._unlabelled[column.name] += source == UNLABELLED
                else:
                    cell = column.as_json(answer, text) if self._as_json else column.cell(answer, text)
                    self._counts[column.name].update((name, source == "person") for name in set(column.names(answer)))
                    self._by_model[column.name] += source == "model"
                score = score if "score" in self._keys else None
                cells += [*[cell, source, score][: 1 + len(self._keys)], *self._further(column, answer).values()]
                self.marks.append(mark_of(text, column.header("final", "label", is_main=True), cell, source, score))
        return cells

    def table(
        self, is_chinese: bool, model: str | None, estimates: Mapping[str, Estimate] | None = None
    ) -> list[list[Cell]]:
        say = (lambda words: _WORDS[words]) if is_chinese else str
        header = [
            "label",
            "rows",
            "by a person",
            "by the model",
            *(["share, corrected by the audit", "95% low", "95% high"] if estimates else ()),
        ]
        is_named = bool(self._targets[0].name)
        rows: list[list[Cell]] = [list(map(say, ["column"] * is_named + header))]
        for name, counts in self._counts.items():
            estimate, lines = (estimates or {}).get(name), list[list[Cell]]()
            shares = estimate["shares"] if estimate and estimate["accuracy"] is not None else {}
            for label in sorted({label for label, _ in counts} | shares.keys()):
                figures = [round(value, 4) for value in shares[label].values()] if label in shares else []  # type: ignore[call-overload]
                lines.append(
                    [
                        label,
                        counts[label, True] + counts[label, False],
                        counts[label, True],
                        counts[label, False],
                        *figures,
                    ]
                )
            if self._unlabelled[name]:
                lines.append([say(_NO_LABEL), self._unlabelled[name]])
            if estimate and (accuracy := estimate["accuracy"]) is not None:
                figures = [round(value, 4) for value in (accuracy, estimate["low"], estimate["high"])]
                lines.append([say(_ACCURACY).format(estimate["rows"]), None, None, self._by_model[name], *figures])
            elif estimate:
                lines.append([say(_NO_AUDIT)])
            rows += [[name, *line] if is_named else line for line in lines]
        return rows + [[*[None] * is_named, say(_MODEL).format(model)]] * bool(model)


def split_final(target: Target, given: Answer | None, predicted: Sequence[Final]) -> list[Final]:
    """A person's answer wins. If it stops short of the last level, a model that agrees so far goes on from it."""
    if given is None:
        return list(predicted)
    finals, agrees = [], True
    for answer, guess in zip(target.split(given), predicted, strict=True):
        agrees = agrees and answer in (None, guess.answer)
        finals.append(Final(answer, "person", 1.0) if answer is not None else guess if agrees else Final(None))
    return finals


def write_counts_beside(out: Path, counts: Sequence[Sequence[Cell]], source: Source) -> None:
    """A .csv or .jsonl file cannot hold a second sheet."""
    if out.suffix.lower() in (".csv", ".jsonl"):
        with new_file(out.with_name(f"{out.stem}-counts.csv"), [source]) as beside:
            write_records(beside, (dict(zip(map(str, counts[0]), row, strict=False)) for row in counts[1:]))
