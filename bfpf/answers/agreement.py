"""How well people agree with each other."""

from typing import TypedDict

from .verdicts import Verdicts


class TeamAgreement(TypedDict):
    people: list[str]
    texts: int  # that two people or more have answered
    disagreements: int
    alpha: float | None  # Krippendorff's: 1 is full agreement, and 0 is what chance gives


def team_agreement(verdicts: Verdicts) -> TeamAgreement:
    """Two answers agree if all of their labels or entities do. It is of the answers as they were before settling."""
    from nltk.metrics.agreement import AnnotationTask

    rows = (verdicts.said | verdicts.settled).values()
    shared, people = [row for row in rows if len(row) > 1], sorted({person for row in rows for person in row})
    codings = [
        (person, number, frozenset(said.answer)) for number, row in enumerate(shared) for person, said in row.items()
    ]
    alpha = float(AnnotationTask(codings).alpha()) if len({answer for _, _, answer in codings}) > 1 else None
    return {"people": people, "texts": len(shared), "disagreements": len(verdicts.disputed), "alpha": alpha}
