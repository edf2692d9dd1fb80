"""The report on the sheet that is being labelled, from the labels that the page would write."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..annotation.annotation import Annotation
from ..answers.store import key_of
from ..evaluation.labelled import Column
from ..reporting.aliases import as_table, read_aliases
from ..reporting.contents import contents
from ..reporting.grouping import by_answers, group_rows, place_of
from ..reporting.labelled import LabelledSheet, plain_texts, with_own_cells, without_a_tiny_audit
from ..reporting.markup import without_markup
from ..reporting.page import report_page
from ..reporting.rows import page_rows
from ..reporting.sheets import rating_column, ratings_of
from ..reporting.subject import NewIssue, Subject, issues_in, time_of
from ..storage.saving import new_file


class PageReport:
    def __init__(self, annotation: Annotation) -> None:
        self._annotation, self._lock = annotation, threading.Lock()
        self._searched: object = None  # the rows' texts, and their dates
        self._issues: list[NewIssue] | None = None
        answers = annotation.work.answers.log.file
        self._file, self._unsaved = answers and answers.with_name(f"{answers.name}.aliases.csv"), dict[str, str]()

    def make(self, by: Sequence[str], is_chinese: bool) -> dict[str, object]:
        annotation, work = self._annotation, self._annotation.work
        result = annotation.result(wait=False)
        with work.lock:
            rows, owners, texts = work.sheet.rows, work.sheet.owners, list(work.sheet.texts)
            columns = [own for target in result.targets for own in result.columns(target, annotation.audit_of(target))]
            columns = list(map(without_a_tiny_audit, columns))
            answered = {target.name: set(work.tally(target).everywhere) for target in result.targets}
            is_trained_on = np.isin(np.arange(len(texts)), [number for own in answered.values() for number in own])
            plain = plain_texts(texts, without_markup(work.earlier.texts if work.earlier else [], rows.texts))
            by_text = LabelledSheet(rows, texts, np.array(owners), columns, is_trained_on, plain)
            new = with_own_cells(by_text, work.answers)
        aliases, rating = self._aliases(), rating_column(rows)
        places = {column: place_of([own.target for own in columns], rows, column) for column in by}
        groupings = [
            group_rows(rows, column, aliases) if place is None else by_answers(new, new.columns[place], aliases)
            for column, place in places.items()
        ]
        time, earlier = time_of(groupings), work.earlier
        old = (
            replace(new, sheet=earlier, owners=np.array([work.sheet.numbers[key_of(row)] for row in earlier.texts]))
            if earlier
            else None
        )
        with self._lock:
            if self._searched != (searched := (owners, None if old or not time else time.cells)):
                self._issues, self._searched = issues_in(new, old, time), searched
            issues = self._issues
        names, stars = (
            (Path(rows.reader.name).name, Path(earlier.reader.name).name if earlier else None),
            ratings_of(rows, rating) if rating else None,
        )
        subject = Subject(names, result.model, new, groupings, old, issues, rating, stars, aliases, rows.hidden_rows)
        report = contents(subject)
        offered = [
            {**about, "texts": [], "ids": ids, "answered": {name: len(own & {*ids}) for name, own in answered.items()}}
            for about, ids in zip(
                report["new_groups"], (by_text.numbers_of(issue.rows) for issue in issues or ()), strict=True
            )
            if not any(_is_a_class(column, ids, old) for column in columns if not column.target.by_token)
        ]
        page = report_page(report, page_rows(subject), is_chinese, offers_aliases=False)
        return {"html": page, "groups": offered, "proposed": report["proposed_aliases"], "aliases": aliases}

    def _aliases(self) -> dict[str, str]:
        return read_aliases(self._file) if self._file and self._file.exists() else self._unsaved

    def set_alias(self, alias: str, name: str | None) -> None:
        """With no `name`, it is counted on its own again."""
        with self._lock:
            kept = {own: counted for own, counted in self._aliases().items() if own != alias}
            self._unsaved = read_aliases(kept | ({alias: name} if name else {}))
            if self._file:
                with new_file(self._file, []) as file:
                    file.write_text(as_table(self._unsaved), encoding="utf-8-sig", newline="")


def _is_a_class(column: Column, members: Sequence[int], old: LabelledSheet | None) -> bool:
    """Whether people gave most of an issue's texts a label that is the issue's own, and that last month lacked."""
    inside = Counter(label for number in members for label in column.given.get(number, ()))
    everywhere = Counter(label for answer in column.given.values() for label in answer)
    earlier = {label for number in (old.owners.tolist() if old else ()) for label in column.given.get(number, ())}
    return any(
        2 * count > len(members) and 3 * count > everywhere[label] and label not in earlier
        for label, count in inside.items()
    )
