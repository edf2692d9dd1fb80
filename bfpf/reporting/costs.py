"""The stars that go with each complaint, from one regression on them all. Shapes: N rows, K complaints, A audited rows.

Each figure has its influence from each row. Those of the rows of one text are summed, since copies are no evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import t

from ..evaluation.intervals import Z


class Figures(NamedTuple):
    values: np.ndarray  # (K,)
    covariance: np.ndarray

    def reach(self, texts: np.ndarray) -> np.ndarray:
        """Half of each 95% interval, for complaints that have this many different texts."""
        return t.ppf(0.975, (texts - 1).clip(min=1)) * np.sqrt(self.covariance.diagonal())

    def where(self, is_own: np.ndarray, others: "Figures") -> "Figures":
        """Its own for some complaints, and the `others` for the rest."""
        covariance = self.covariance * np.outer(is_own, is_own) + others.covariance * np.outer(~is_own, ~is_own)
        return Figures(np.where(is_own, self.values, others.values), covariance)


class Audited(NamedTuple):
    rows: np.ndarray  # (A,)
    guesses: np.ndarray  # (A, K): what the model said, where the marks have what people did
    weights: np.ndarray  # (A,): how many of the rows that nobody answered each stands for


def sizes(marks: np.ndarray, texts: np.ndarray) -> Figures:
    """Each complaint's share. `marks` are (N, K), and `texts` has the number of each row's."""
    return Figures(marks.mean(0), _covariance((marks - marks.mean(0)) / len(marks), texts))


def costs(
    marks: np.ndarray, stars: np.ndarray, texts: np.ndarray, audited: Audited | None = None
) -> tuple[Figures, Figures]:
    """The stars that a row loses with each complaint, and those that the mean of all the rows does.

    A model's mistakes make losses look smaller. An audit corrects the sums from which the regression is solved.
    """
    inputs = _with_intercept(marks)
    gram, products, totals = inputs.T @ inputs, inputs.T @ stars, marks.sum(0)
    if audited:
        truth, guess = inputs[audited.rows], _with_intercept(audited.guesses)
        weighed = audited.weights[:, None]
        gram = gram + (weighed * truth).T @ truth - (weighed * guess).T @ guess
        products = products + (weighed * (truth - guess)).T @ stars[audited.rows]
        totals = totals + (weighed * (truth - guess)).sum(0)[1:]
    inverse = np.linalg.pinv(gram, hermitian=True)
    slopes, shares = inverse @ products, totals / len(marks)
    # A row is judged by the fit without it, or a small complaint's interval would be too narrow.
    solved = inputs @ inverse
    residuals = (stars - inputs @ slopes) / (1 - (solved * inputs).sum(1)).clip(min=0.05)
    on_loss, on_share = -(solved * residuals[:, None])[:, 1:], (marks - marks.mean(0)) / len(marks)
    if audited:
        errors = [own * (stars[audited.rows] - own @ slopes)[:, None] for own in (truth, guess)]
        further = -((errors[0] - errors[1]) @ inverse)[:, 1:], (truth - guess)[:, 1:] / len(marks)
        on_loss, on_share = (
            np.concatenate([own, weighed * (part - part.mean(0))])
            for own, part in zip((on_loss, on_share), further, strict=True)
        )
        texts = np.concatenate([texts, texts.max() + 1 + np.arange(len(truth))])
    losses = -slopes[1:]
    return Figures(losses, _covariance(on_loss, texts)), Figures(
        losses * shares, _covariance(on_loss * shares + on_share * losses, texts)
    )


def _with_intercept(marks: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(marks)), marks])


def _covariance(influences: np.ndarray, texts: np.ndarray) -> np.ndarray:
    by_text = sparse.csr_matrix((np.ones(len(texts)), (texts, np.arange(len(texts))))) @ influences
    return by_text.T @ by_text


def ranks(figures: Figures) -> list[int]:
    """From 1 for the largest. One that cannot be told from the first of a rank has that rank too."""
    given, covariance, leader = [0] * len(figures.values), figures.covariance, -1
    for place, own in enumerate(np.argsort(-figures.values, kind="stable").tolist(), 1):
        variance = covariance[own, own] + covariance[leader, leader] - 2 * covariance[own, leader]
        if leader < 0 or figures.values[leader] - figures.values[own] > Z * np.sqrt(max(0, variance)):
            leader, given[own] = own, place
        given[own] = given[leader]
    return given
