"""95% intervals, and the paired test."""

import math

import numpy as np

Z = 1.959963984540054
_RESAMPLES = 2000


def wilson(right: float, count: float) -> list[float]:
    """For a proportion."""
    if not count:
        return [0.0, 1.0]
    centre = (right + Z**2 / 2) / (count + Z**2)
    reach = Z * math.sqrt(max(0.0, right * (count - right) / count) + Z**2 / 4) / (count + Z**2)
    return [max(0.0, centre - reach) if right else 0.0, min(1.0, centre + reach) if right < count else 1.0]


def clopper_pearson(right: float, count: float) -> list[float]:
    """For a proportion, of counts that may be weighted. Unlike Wilson's, it never holds less often than it says."""
    from scipy.special import betaincinv  # An export's small install does without it.

    wrong = count - right
    low = betaincinv(right, wrong + 1, 0.025) if right > 1e-9 else 0.0
    return [float(low), float(betaincinv(right + 1, wrong, 0.975)) if wrong > 1e-9 else 1.0]


def f1_interval(counts: np.ndarray) -> list[float]:
    """By the bootstrap over rows. `counts` (rows, 2) holds each row's right answers and its mistakes of both kinds."""
    kinds, frequencies = np.unique(counts, axis=0, return_counts=True)
    right, wrong = (np.random.default_rng(0).multinomial(len(counts), frequencies / len(counts), _RESAMPLES) @ kinds).T
    low, high = np.quantile(2 * right / np.maximum(1, 2 * right + wrong), [0.025, 0.975]).tolist()
    if low < high:
        return [low, high]
    # With no mistake, or nothing right, every resample is the same. F1 is 2J / (1 + J) of a proportion J.
    return [2 * share / (1 + share) for share in wilson(int(counts[:, 0].sum()), int(counts.sum()))]


def paired_p_value(fixed: int, broken: int) -> float:
    """McNemar's exact test, two-sided: how likely a split this uneven is between two equally good models."""
    count = fixed + broken
    logs = (
        math.lgamma(count + 1) - math.lgamma(few + 1) - math.lgamma(count - few + 1) - count * math.log(2)
        for few in range(min(fixed, broken) + 1)
    )
    return min(1.0, 2 * math.fsum(map(math.exp, logs)))
