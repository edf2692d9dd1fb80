"""What answers on random rows say of the other rows. Shapes: N audited texts, C labels."""

from typing import TypedDict

import numpy as np

from ..evaluation.intervals import Z, wilson


class Share(TypedDict):
    share: float
    low: float
    high: float


class Point(TypedDict):
    answers: int
    accuracy: float


class Estimate(TypedDict):
    """With several labels a text, a row is right only if all of its labels are."""

    accuracy: float | None  # of the model on the rows that no person answered; None before any audit
    low: float
    high: float
    rows: int  # in the audit
    skipped: int
    shares: dict[str, Share]  # each label's, of all the rows
    curve: list[Point]  # the accuracy on the audit with a quarter, a half and all of the other answers


def accuracy_interval(right: int, answered: int, skipped: int) -> list[float]:
    """People skip the hard rows, so the interval allows for all of those being wrong, and for all being right."""
    return [wilson(right, answered + skipped)[0], wilson(right + skipped, answered + skipped)[1]]


def share_estimates(known: np.ndarray, predicted: np.ndarray, errors: np.ndarray, rest: int, rows: int) -> list[Share]:
    """The model's counts, corrected by its errors on the audit (Angelopoulos et al. 2023).

    `known` (C,) counts the rows that people answered, and `predicted` those of the `rest` that the model labelled.
    `errors` (N, C) is 1 where it missed a label and -1 where it gave one wrongly.
    """
    count = len(errors) + 2  # One more error of each kind keeps a rare label's interval from being too narrow.
    mean = errors.sum(0) / count
    reach = (
        Z * np.sqrt(((errors**2).sum(0) + 2) / count - mean**2) / np.sqrt(count) if len(errors) else np.ones_like(mean)
    )
    share, low, high = (
        (known + (predicted + rest * own).clip(0, rest)) / rows for own in (mean, mean - reach, mean + reach)
    )
    return [Share(share=a, low=b, high=c) for a, b, c in zip(share.tolist(), low.tolist(), high.tolist(), strict=True)]
