"""Which answers are complaints, as the one column of a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.checks import plain_spelling
from ..evaluation.labelled import Column
from ..targets.aspects import Aspects, parts_of
from ..targets.base import Answer
from ..targets.labels import SeveralLabels
from ..targets.ratings import Rating
from .counting import members_of
from .labelled import LabelledSheet

_BAD = re.compile(r"很?(差|坏|负|贬|消极|否定|不满意?|不好|批评|吐槽|抱怨)(评|面|向|义|的)?|neg(ative)?|bad|-1?|👎")
_GOOD = re.compile(r"很?(好|正|褒|积极|肯定|满意|表扬|夸奖|赞)(评|面|向|义|的)?|pos(itive)?|good|\+1?|👍")
_NEITHER = re.compile(r"其[他它余]|无|无问题|没问题|正常|中[性评立]?|一般|未提及|others?|none|neutral")


def _is(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(name) or pattern.fullmatch(plain_spelling(name)))


def mood_column(columns: Sequence[Column]) -> int | None:
    """The place of one whose labels are such as 好评 and 差评."""
    for place, target in enumerate(column.target for column in columns):
        if any(_is(_BAD, label) for label in target.labels) and all(
            any(_is(kind, label) for kind in (_BAD, _GOOD, _NEITHER)) for label in target.labels
        ):
            return place
    return None


def is_displeased(mood: Column, number: int) -> bool:
    return any(_is(_BAD, label) for label in mood.final(number))


@dataclass(frozen=True)
class Complaints:
    place: int  # of the column whose labels they are
    labels: list[str]
    mood: int | None  # the place of a column that must have a bad sentiment too
    basis: str  # "aspects" of a bad polarity, classes in texts of a bad "sentiment", or any "classes"

    @classmethod
    def of(cls, sheet: LabelledSheet, stars: np.ndarray | None) -> Self | None:
        """They are of the first column of aspects, or else of several labels, or else of one."""
        mood, targets = mood_column(sheet.columns), [column.target for column in sheet.columns]
        places = [
            place
            for place, own in enumerate(targets)
            if place != mood and not (own.by_token or isinstance(own, Rating))
        ]
        if not places:
            return None
        place = min(places, key=lambda own: (not isinstance(targets[own], Aspects), not targets[own].is_several))
        target, basis = targets[place], "classes" if mood is None else "sentiment"
        labels = [label for label in target.labels if not (_is(_NEITHER, label) or _is(_GOOD, label))]
        if isinstance(target, Aspects):
            bad = [own for own in target.polarities if _is(_BAD, own)]
            if not bad and stars is not None:
                bad = _worst_first(sheet, place, stars, target.polarities)[:1]
            labels, mood, basis = [label for label in target.labels if parts_of(label)[1] in bad], None, "aspects"
        elif mood is None and stars is not None and not target.is_several and labels == list(target.labels):
            labels = _worst_first(sheet, place, stars, labels)[:-1]  # They lose their stars against the best class.
        return cls(place, labels, mood, basis) if labels else None

    def sheet_of(self, sheet: LabelledSheet) -> LabelledSheet:
        return replace(
            sheet,
            columns=[self._column(sheet.columns)],
            plain_columns=sheet.plain_columns and [self._column(sheet.plain_columns)],
        )

    def _column(self, columns: Sequence[Column]) -> Column:
        topic, mood = columns[self.place], columns[self.place if self.mood is None else self.mood]
        wanted, bad = set(self.labels), {label for label in mood.target.labels if _is(_BAD, label)}

        def kept(answer: Answer, feeling: Answer) -> Answer:
            return (
                tuple(label for label in answer if label in wanted)
                if self.mood is None or bad.intersection(feeling)
                else ()
            )

        def chances(label: str, scores: np.ndarray) -> np.ndarray:
            """People's answers are certain. Where they gave both, the model's are kept, for an audit."""
            for number in topic.given.keys() - mood.given.keys():
                scores[number : number + 1] = label in topic.given[number]
            return scores

        given = {
            number: kept(answer, mood.given[number]) for number, answer in topic.given.items() if number in mood.given
        }
        # Where people gave both, the model's own answer is kept, so that an audit can compare the two.
        predicted = [
            kept(answer, feeling) if number in given else kept(topic.final(number), mood.final(number))
            for number, (answer, feeling) in enumerate(zip(topic.predicted or (), mood.predicted or (), strict=False))
        ]
        audited = {number: given[number] for number in topic.audit.answers if number in given}
        audit = replace(
            topic.audit,
            answers=audited,
            unknown=[*topic.audit.unknown, *topic.audit.answers.keys() - audited.keys()],
            reason=topic.audit.reason or (None if len(audited) == len(topic.audit.answers) else mood.audit.reason),
        )
        details = {label: detail for label, detail in topic.details.items() if label in wanted}
        if self.mood is not None:
            is_bad = np.array([is_displeased(mood, number) for number in range(len(mood.confidences))], np.float16)
            if bad <= mood.details.keys():
                unanswered = ~np.isin(np.arange(len(is_bad)), list(mood.given))
                is_bad[unanswered] = sum(mood.details[label].scores[: len(is_bad)] for label in bad)[unanswered]  # type: ignore[index]
            details = {
                label: detail._replace(scores=chances(label, detail.scores[: len(is_bad)].copy()) * is_bad)
                for label, detail in details.items()
            }
        target = SeveralLabels(topic.target.name).with_labels(self.labels)
        return Column(
            target,
            given,
            predicted or None,
            topic.gaps,
            np.minimum(topic.confidences, mood.confidences),
            audit,
            details,
        )


def _worst_first(sheet: LabelledSheet, place: int, stars: np.ndarray, names: Sequence[str]) -> list[str]:
    """Those of the labels, or of the polarities, that have rows with stars, by their mean."""
    column, means = sheet.columns[place], {}
    members = members_of(sheet, column)
    for name in names:
        numbers = [number for label, own in members.items() if column.target.is_under(label, name) for number in own]
        if len(given := stars[np.isin(sheet.owners, numbers) & ~np.isnan(stars)]):
            means[name] = given.mean()
    return sorted(means, key=means.__getitem__)
