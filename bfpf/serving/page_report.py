"""The report on the sheet that is being labelled, from the labels that the page would write."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..annotation.annotation import Annotation
from ..answers.store import key_of
from ..reporting.contents import contents
from ..reporting.grouping import group_rows
from ..reporting.labelled import LabelledSheet, split_columns
from ..reporting.novelty import new_groups
from ..reporting.page import report_page
from ..reporting.report import like_groupings


class PageReport:
    def __init__(self, annotation: Annotation) -> None:
        self._annotation, self._lock = annotation, threading.Lock()
        self._groups: tuple[list[int], list[list[int]]] = [], []  # the texts that were searched, and what was found

    def make(self, by: Sequence[str], is_chinese: bool) -> dict[str, object]:
        annotation, work = self._annotation, self._annotation.work
        result = annotation.result(wait=False)
        with work.lock:
            rows, numbers, columns = work.sheet.rows, list(work.sheet.records), []
            for target in result.targets:
                predicted, given = result.predicted[target.name], work.numbered(work.answers.of[target.name].answered)
                confidences = np.nan_to_num(predicted.scores, nan=1.0) if predicted else np.zeros(result.count)
                columns += split_columns(
                    target, given, predicted and predicted.answers, confidences, annotation.audit_of(target)
                )
            new = LabelledSheet(rows, work.sheet.texts[: result.count], np.array(work.sheet.owners), columns)
        groupings = [group_rows(rows, column) for column in by]
        if not (earlier := work.earlier):
            return {"html": report_page(contents(new, groupings), is_chinese), "groups": []}
        old = replace(new, sheet=earlier, owners=np.array([work.sheet.numbers[key_of(row)] for row in earlier.texts]))
        with self._lock:
            if self._groups[0] != numbers:
                among_numbers = new_groups(earlier.texts, [new.texts[number] for number in numbers])
                self._groups = numbers, [[numbers[place] for place in group] for group in among_numbers]
        # A group that people have labelled is a class by now.
        groups = [
            group
            for group in self._groups[1]
            if all(2 * len(column.given.keys() & group) < len(group) for column in columns)
        ]
        report = contents(new, groupings, old, like_groupings(earlier, groupings), groups)
        issues = [
            {**described, "texts": [], "ids": ids} for described, ids in zip(report["new_groups"], groups, strict=True)
        ]
        return {"html": report_page(report, is_chinese), "groups": issues}
