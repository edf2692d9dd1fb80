"""How well people agree with each other."""

from collections import Counter
from typing import TypedDict

from .verdicts import Verdicts


class TeamAgreement(TypedDict):
    people: list[str]
    texts: int  # that two people or more have answered
    disagreements: int
    alpha: float | None  # Krippendorff's: 1 is full agreement, and 0 is what chance gives


def team_agreement(verdicts: Verdicts) -> TeamAgreement:
    """Two answers agree if all of their labels or entities do. It is of the answers as they were before settling."""
    rows = (verdicts.said | verdicts.settled).values()
    shared, people = [row for row in rows if len(row) > 1], sorted({person for row in rows for person in row})
    alpha = _krippendorff_alpha([Counter(frozenset(said.answer) for said in row.values()) for row in shared])
    return {"people": people, "texts": len(shared), "disagreements": len(verdicts.disputed), "alpha": alpha}


def _krippendorff_alpha(texts: list[Counter[frozenset[object]]]) -> float | None:
    """From how often each text was given each answer. None if there was only ever one answer."""

    def unlike_pairs(answers: Counter[frozenset[object]]) -> float:
        return (answers.total() ** 2 - sum(count**2 for count in answers.values())) / (answers.total() - 1)

    every = Counter(answer for answers in texts for answer in answers.elements())
    return 1 - sum(map(unlike_pairs, texts)) / unlike_pairs(every) if len(every) > 1 else None
