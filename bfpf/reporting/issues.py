"""A new issue, as a report describes it."""

from typing import NotRequired, TypedDict

import numpy as np

from ..evaluation.words import telling_words
from .complaints import is_displeased, mood_column
from .quotes import typical
from .subject import NewIssue, Subject

_COMPARED_TEXTS = 2000


class NewGroup(TypedDict):
    words: list[str]
    texts: list[str]  # the most typical first
    rows: int
    row_numbers: list[int]
    quotes: list[str]
    is_praise: bool  # by its stars, or else by its sentiment
    period: NotRequired[str]  # in a history, the one in which it was found
    course: NotRequired[dict[str, int]]  # its rows in that period and in each later one


def described(subject: Subject) -> list[NewGroup]:
    if not subject.issues:
        return []
    new, earlier = subject.new, subject.old or subject.new
    others = earlier.owners if subject.old else new.owners[~subject.novel_rows]
    usual = [earlier.plain[number].text for number in others[:: max(1, len(others) // _COMPARED_TEXTS)]]
    texts = [
        [new.plain[number].text for number in new.owners[issue.rows[:_COMPARED_TEXTS]]] for issue in subject.issues
    ]
    return [
        _group(subject, issue, words) for issue, words in zip(subject.issues, telling_words(texts, usual), strict=True)
    ]


def _group(subject: Subject, issue: NewIssue, words: list[str]) -> NewGroup:
    """Quotes are chosen by what people wrote, and shown whole."""
    new, members, rows = subject.new, subject.new.numbers_of(issue.rows), sorted(issue.rows)
    group = NewGroup(
        words=words,
        texts=list(dict.fromkeys(new.texts[number].text for number in members)),
        rows=len(rows),
        is_praise=_is_praise(subject, rows),
        row_numbers=[new.sheet.texts[row].row for row in rows],
        quotes=[
            new.texts[number].text for number in typical(new.plain, members[: max(10, min(200, len(members) // 2))], 6)
        ],
    )
    if issue.period and subject.time:
        later = list(subject.time.periods.items())[list(subject.time.periods).index(issue.period) :]
        group["period"], group["course"] = issue.period, {period: int(own[rows].sum()) for period, own in later}
    return group


def _is_praise(subject: Subject, rows: list[int]) -> bool:
    if (stars := subject.stars) is not None and not np.isnan(stars[rows]).all():
        return bool(np.nanmean(stars[rows]) > np.interp(0.75, [0, 1], [np.nanmin(stars), np.nanmax(stars)]))
    sheet, mood = subject.new, mood_column(subject.new.columns)
    return mood is not None and bool(
        np.mean([is_displeased(sheet.columns[mood], own) for own in sheet.owners[rows].tolist()]) < 0.25
    )
