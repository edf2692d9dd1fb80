"""Every default of pre-training, with its reason."""

from dataclasses import dataclass

from ..training.trainer import RateFactors


@dataclass(frozen=True)
class Recipe:
    batch_size: int = 8  # A CPU gains no speed from larger batches, and more steps learn more.
    learning_rate: float = 3e-4  # for a truncated BERT; `scratch_rate` gives a new model's
    # The parts that start from nothing, or that were made for BERT's last layer, learn faster than the rest.
    rate_factors: RateFactors = (("prompt_encoder", 3.0), ("seq_match", 100.0), ("cls.predictions", 3.0))
    # With no limit given, a run ends at the first of these, so that a small corpus is not learned by heart.
    minutes: float = 10
    epochs: float = 20
    curve_pairs: int = 24  # The curve is measured eleven times, so each point must be cheap.
    final_pairs: int = 400


RECIPE = Recipe()
