"""What answers on random rows say of the rows that nobody answered. Shapes: N audited texts, C labels.

Each text has a lasting random number, and its draw is that number divided by its rows. The audit is all the texts
whose draws are under a cut. So a text is in it with probability min(1, cut × rows), whenever it joined the sheet.
Where people share an audit, each one's part of the texts has its own cut.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NotRequired, Self, TypedDict

import numpy as np

from ..answers.verdicts import Statement, Verdicts
from ..targets.base import Answer, Target
from .correction import Confusion, LabelScores, rows_to_halve
from .intervals import clopper_pearson

_MOST_PICKED = 0.05  # of the rows. Once people have picked out more than this, the audit says too little of the others.


class Share(TypedDict):
    share: float
    low: float
    high: float


class Point(TypedDict):
    answers: int
    accuracy: float


class Estimate(TypedDict):
    """A row is right only if all of its labels, or all of its entities, are."""

    accuracy: float | None  # of the model on the rows that no person answered; None while no true figure can be given
    low: float
    high: float
    rows: int  # in the audit
    skipped: int
    owed: int  # rows that the audit needs before it gives a figure
    reason: (
        str | None
    )  # why there is no figure: "no audit", "other parts", "new rows", "new label", "picked rows" or "no model"
    model: NotRequired[str | None]  # the id of the model whose labels these figures are of
    shares: dict[str, Share]  # each label's, of all the rows
    per_label: dict[str, LabelScores]  # on the rows that no person answered
    rows_to_halve: int | None  # about how many more audited rows would halve the intervals
    curve: list[Point]  # the accuracy on the audit with a quarter, a half and all of the other answers


def _as_numbers(keys: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(keys)), ">u8").astype(np.uint64)


def part_of(key: str, parts: int) -> int:
    """Whose a text is, when that many people share a sheet."""
    return int(key[-4:], 16) % parts


def _cuts(keys: Sequence[str], asked: Mapping[int, Statement]) -> np.ndarray:
    """For each text, the highest draw that was asked in its part, or -1 if none was."""
    highest: dict[tuple[int, int], float] = {}
    for number, said in asked.items():
        share = part_of(keys[number], said.parts), said.parts
        highest[share] = max(said.draw, highest.get(share, 0))
    cuts = np.full(len(keys), highest.pop((0, 1), -1.0))
    endings = _as_numbers(keys) % 2**16 if highest else None
    for (part, parts), cut in highest.items():
        cuts = np.where(endings % parts == part, cuts.clip(min=cut), cuts)  # type: ignore[operator]
    return cuts


def draws_of(keys: Sequence[str], repeats: np.ndarray, seed: int, round: int) -> np.ndarray:
    """By SplitMix64, from each text's hash. A text that has left the sheet is never drawn."""
    mixed = _as_numbers(keys) + np.random.SeedSequence([seed, round]).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.where(repeats > 0, (mixed / 2.0**64) / np.maximum(1, repeats), np.inf)


@dataclass(frozen=True)
class Audit:
    """One target's, on a sheet as it now is. Texts go by their numbers."""

    answers: dict[int, Answer]
    unknown: list[int]  # Those that were skipped, or on which people disagree. The model may be right or wrong on all.
    owed: list[int]  # Those under the cut that have no answer, or one from before a label was added.
    draws: np.ndarray
    weights: np.ndarray  # How much each text says of those that were not drawn. One that was sure to be says nothing.
    picked: int  # The rows that people have picked out and answered since it began. They were not chosen at random.
    reason: str | None

    @classmethod
    def of(
        cls, verdicts: Verdicts, keys: Sequence[str], numbers: Mapping[str, int], repeats: np.ndarray, draws: np.ndarray
    ) -> Self:
        in_sheet = (key for key in verdicts.drawn if key in numbers and repeats[numbers[key]])
        asked = {numbers[key]: said for key in in_sheet if (said := verdicts.audited(key))}
        if not asked:
            return cls({}, [], [], draws, np.ones(len(keys)), 0, "no audit")
        cuts, first = _cuts(keys, asked), min(asked.values(), key=lambda said: said.time)
        answers, unknown, owed, reason = {}, [], [], None
        for number in sorted(np.flatnonzero(draws <= cuts).tolist(), key=draws.__getitem__):
            key, said = keys[number], asked.get(number)
            if not said and key not in verdicts.answered and key not in verdicts.disputed:
                owed.append(number)
                reason = reason or "new rows"
            elif said and (key not in verdicts.answered or key in verdicts.skipped):
                unknown.append(number)
            elif said and said.time < verdicts.new_label_time:
                owed.append(number)
                reason = "new label"
            elif said:
                answers[number] = verdicts.answered[key]

        since = {key for _, key in takewhile(lambda pick: pick[0] > first.time, reversed(verdicts.picked))}
        picked = sum(repeats[numbers[key]] for key in since if key in numbers and key in verdicts.deciding)
        picked += max(0, len(verdicts.cells) - first.given)
        answered = (numbers[key] for key in verdicts.answered if key in numbers)
        if picked and picked > _MOST_PICKED * (repeats.sum() - repeats[list(answered)].sum()) > 0:
            owed, reason = [], "picked rows"
        elif not reason and cuts[repeats > 0].min() < 0:
            reason = "other parts"
        # A part that has audited less stands for more rows. The scale leaves Kish's effective size of the sample.
        reach = 1 / cuts.clip(min=1e-12)
        sampled = reach[list(asked)]
        weights = (1 - (cuts * repeats).clip(0, 1)) * reach * sampled.sum() / (sampled**2).sum()
        return cls(answers, unknown, owed, draws, weights, int(picked), reason or (None if answers else "no audit"))


def estimate(
    column: Target,
    audit: Audit,
    given: Mapping[int, Answer],
    predicted: Sequence[Answer] | None,
    rows: np.ndarray,
    repeats: np.ndarray | None = None,
) -> Estimate:
    """From each text's answer in one column: people's, where they have `given` one, and the model's.

    `rows` are how many each text has among those to describe, and `repeats` in the whole sheet, if that is larger.
    """
    part = np.ones(len(rows)) if repeats is None else rows / np.maximum(1, repeats)
    weights, rest = audit.weights * part, rows.copy()
    rest[list(given)] = 0
    known, guessed = (
        _counts(column, given, rows),
        _counts(column, {} if predicted is None else dict(enumerate(predicted)), rest),
    )
    labels = list(dict.fromkeys([*column.labels, *known, *guessed]))
    reason = audit.reason or ("no model" if predicted is None else None)
    sample = [] if reason or predicted is None else [number for number in audit.answers if weights[number]]
    pairs = [(given[number], predicted[number]) for number in sample] if predicted is not None else []
    names = [(set(column.names(truth)), set(column.names(guess))) for truth, guess in pairs]
    marks = np.array([label in own for pair in names for own in pair for label in labels], bool).reshape(
        len(names), 2, len(labels)
    )
    confusion = Confusion.of(marks[:, 0], marks[:, 1], weights[sample])
    unknown, total = float(weights[audit.unknown].sum()), int(rest.sum())
    by_people, by_model = (np.array([count[label] for label in labels], float) for count in (known, guessed))
    picked = audit.picked * rows.sum() / (rows if repeats is None else repeats).sum()
    doubt = unknown / (weights[sample].sum() + 2 + unknown) + picked / max(1, total)
    of_rest = confusion.shares(
        by_model / max(1, total), doubt, is_exclusive=bool((marks.sum(2) == 1).all() and by_model.sum() == total)
    )
    shares = [
        Share(share=share, low=low, high=high)
        for share, low, high in ((by_people + total * of_rest) / max(1, rows.sum())).T.tolist()
    ]

    if total and not sample and repeats is None:  # Every audited text was sure to be drawn.
        reason = reason or "no audit"
    accuracy, low, high = None, 0.0, 1.0
    if sample and total:
        right, count = (
            float(weights[sample] @ [set(truth) == set(guess) for truth, guess in pairs]),
            float(weights[sample].sum()),
        )
        # People skip the hard rows, so the interval allows for all of those being wrong, and for all being right.
        low, high = clopper_pearson(right, count + unknown)[0], clopper_pearson(right + unknown, count + unknown)[1]
        accuracy, slack = right / count, picked / total
        low, high = max(0.0, low - (1 - low) * slack), min(1.0, high + high * slack)
    return {
        "accuracy": accuracy,
        "low": low,
        "high": high,
        "rows": len(audit.answers),
        "skipped": len(audit.unknown),
        "owed": len(audit.owed),
        "reason": reason,
        "shares": dict(zip(labels, shares, strict=True)),
        "per_label": dict(zip(labels, confusion.scores(), strict=True))
        if accuracy is not None and repeats is None
        else {},
        "rows_to_halve": None if accuracy is None else rows_to_halve(len(sample), total),
        "curve": [],
    }


def _counts(column: Target, answers: Mapping[int, Answer], rows: np.ndarray) -> Counter[str]:
    by_answer, counts = Counter[Answer](), Counter[str]()
    for number in np.flatnonzero(rows).tolist():
        by_answer[answers.get(number, ())] += int(rows[number])
    for answer, count in by_answer.items():
        counts.update(dict.fromkeys(column.names(answer), count))
    return counts
