"""Every default of pruning, with its reason."""

from dataclasses import dataclass

from ...training.trainer import RateFactors


@dataclass(frozen=True)
class Recipe:
    fractions: tuple[float, ...] = (1 / 6, 1 / 4, 1 / 3)  # the widths to try, in turn: 128, 192 and 256 of 768
    fewest_texts: int = 50  # With fewer, too few are held out to measure anything.
    enough_texts: int = 1000
    most_texts: int = 20_000
    held_out: int = 500  # or a fifth of the texts, if that is fewer
    calibration_tokens: int = 12_000  # These are several times the rows that the largest regression needs.
    teacher_tokens: int = 260_000  # The unpruned model reads these in a little over a minute on 2 cores.
    # An easy task agrees after a short training, and a hard one gains more from a long one than from more texts. Only
    # the last width gets the long one, so that all three fit in ten minutes on 2 cores.
    training_tokens: int = 400_000
    last_training_tokens: int = 1_400_000
    most_epochs: float = 10
    batch_tokens: int = 800
    learning_rate: float = 1e-3
    rate_factors: RateFactors = (("projection", 0.3),)  # It moves every character at once.
    hidden_size: int = 96  # This many principal components of the unpruned model's last states are matched too.
    # A model that is often unsure changes many answers for no loss of accuracy, so the default agreement falls by
    # this fraction of its mean doubt, which is 1 minus its answer's score.
    agreement: float = 0.97
    doubt_allowance: float = 0.1  # With 0.2, a model of 15 news topics lost 1.4 points on development texts.


RECIPE = Recipe()
