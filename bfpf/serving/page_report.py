"""The report on the sheet that is being labelled, from the labels that the page would write."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..annotation.annotation import Annotation
from ..answers.store import key_of
from ..evaluation.labelled import Column
from ..reporting.contents import contents
from ..reporting.grouping import group_rows
from ..reporting.labelled import LabelledSheet, plain_texts, with_own_cells
from ..reporting.markup import without_markup
from ..reporting.novelty import new_groups
from ..reporting.page import report_page


class PageReport:
    def __init__(self, annotation: Annotation) -> None:
        self._annotation, self._lock = annotation, threading.Lock()
        self._searched: list[int] = []  # the rows' texts
        self._issues: list[list[int]] | None = None

    def make(self, by: Sequence[str], is_chinese: bool) -> dict[str, object]:
        annotation, work = self._annotation, self._annotation.work
        result = annotation.result(wait=False)
        with work.lock:
            rows, owners, texts = work.sheet.rows, work.sheet.owners, list(work.sheet.texts)
            columns = [own for target in result.targets for own in result.columns(target, annotation.audit_of(target))]
            answered = {target.name: set(work.tally(target).everywhere) for target in result.targets}
            is_trained_on = np.isin(np.arange(len(texts)), [number for own in answered.values() for number in own])
            plain = plain_texts(texts, without_markup(work.earlier.texts, rows.texts) if work.earlier else {})
            by_text = LabelledSheet(rows, texts, np.array(owners), columns, is_trained_on, plain)
            new = with_own_cells(by_text, work.answers)
        groupings = [group_rows(rows, column) for column in by]
        if not (earlier := work.earlier):
            return {"html": report_page(contents(result.model, new, groupings), is_chinese), "groups": []}
        old = replace(new, sheet=earlier, owners=np.array([work.sheet.numbers[key_of(row)] for row in earlier.texts]))
        with self._lock:
            if self._searched != owners:
                self._searched, self._issues = owners, new_groups(old.plain_rows(), new.plain_rows())
            issues = self._issues
        report = contents(result.model, new, groupings, old, issues)
        offered = [
            {**about, "texts": [], "ids": ids, "answered": {name: len(own & {*ids}) for name, own in answered.items()}}
            for about, ids in zip(report["new_groups"], map(by_text.numbers_of, issues or ()), strict=True)
            if not any(_is_a_class(column, ids, old) for column in columns if not column.target.by_token)
        ]
        return {"html": report_page(report, is_chinese), "groups": offered}


def _is_a_class(column: Column, members: Sequence[int], old: LabelledSheet) -> bool:
    """Whether people gave most of an issue's texts a label that is the issue's own, and that last month lacked."""
    inside = Counter(label for number in members for label in column.given.get(number, ()))
    everywhere = Counter(label for answer in column.given.values() for label in answer)
    earlier = {label for number in old.owners.tolist() for label in column.given.get(number, ())}
    return any(
        2 * count > len(members) and 3 * count > everywhere[label] and label not in earlier
        for label, count in inside.items()
    )
