"""How long and how fast a model is tuned."""

from typing import NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ..training.trainer import RateFactors, TrainingPlan
from .run import TuningRun
from .training_set import TrainingSet


class Epochs(NamedTuple):
    """A full-width model trains on about `tokens` tokens, but within the fewest and the most epochs."""

    tokens: int
    fewest: float
    most: float
    learning_rate: float


_SHALLOW_TAGGER = Epochs(130_000, 4, 30, 2e-4)
_DEEP_TAGGER = Epochs(130_000, 2, 8, 6e-5)  # More than 4 layers need fewer epochs and a lower rate.
_TAUGHT_TAGGER = Epochs(250_000, 2, 30, 2e-4)  # A pool has more to teach than the examples alone.
_CLASSIFIER = Epochs(250_000, 1, 1.5, 3e-4)
_TUNED_TEACHER = Epochs(120_000, 1, 4, 8e-5)
_NARROW_TOKENS, _NARROW_RATE = 1_400_000, 1e-3
_ENOUGH_TOKENS, _NARROW_BATCH_TOKENS, _MOST_NARROW_EPOCHS = 100_000, 1600, 20
# The parts that start from nothing learn faster than the pre-trained ones. `tags.moves` holds the transitions.
_CLASSIFIER_RATES: RateFactors = (("lora_", 6.0), ("answers", 3.0), ("prompt_encoder", 10.0))
_TAGGER_RATES: RateFactors = (
    ("tags.moves", 100.0),
    ("prompt_encoder", 5.0),
    ("lexicon.", 5.0),
    ("fusion.", 5.0),
    ("lora_", 6.0),
)
_NARROW_RATES: RateFactors = (
    ("projection", 0.3),
    ("tags.moves", 10.0),
)  # The projection moves every character at once.


def tagger_epochs(model: PreTrainedModel, has_pool: bool = False) -> Epochs:
    return _DEEP_TAGGER if model.config.num_hidden_layers > 4 else _TAUGHT_TAGGER if has_pool else _SHALLOW_TAGGER


def plan_training(
    model: PreTrainedModel, data: TrainingSet, run: TuningRun, fewest_epochs: float | None = None
) -> TrainingPlan:
    (rows, tokens), hyperparameters = data.epoch_tokens, run.hyperparameters
    # A teacher leaves time for its reading and for its student, and the last step some for saving.
    minutes = run.deadline.minutes_left() * (0.45 if run.is_teacher else 0.9) if run.deadline else None
    if data.is_narrow:  # With AdamW alone, so narrow an encoder is still far from fitting its pool at the end.
        size = max(8, min(rows // 8, round(_NARROW_BATCH_TOKENS * rows / tokens)))
        steps = hyperparameters.steps(rows, size, min(_MOST_NARROW_EPOCHS, max(1, _NARROW_TOKENS / tokens)), 80)
        return TrainingPlan(run.description, steps, size, _NARROW_RATE, minutes, _NARROW_RATES, muon=True)
    if data.sentences:
        usual, size, fewest_steps, factors = tagger_epochs(model, data.examples < len(data.rows)), 8, 80, _TAGGER_RATES
    else:
        usual, size, fewest_steps, factors = (
            _TUNED_TEACHER if run.is_teacher else _CLASSIFIER,
            16,
            12,
            _CLASSIFIER_RATES,
        )
    # On little text, a classifier forgets more than it learns.
    rate = usual.learning_rate * (np.clip(tokens / _ENOUGH_TOKENS, 0.1, 1) if usual is _CLASSIFIER else 1)
    epochs = float(np.clip(usual.tokens / tokens, fewest_epochs or usual.fewest, usual.most))
    steps = hyperparameters.steps(rows, size, epochs, fewest_steps)
    return TrainingPlan(run.description, steps, size, float(rate), minutes, factors)
