"""How long and how fast a student trains."""

from typing import NamedTuple

import numpy as np
from transformers import PreTrainedModel

from ..training.trainer import RateFactors, TrainingPlan
from .run import StudentRun
from .settings import StudentSettings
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
_SHORT_TEXT, _ENOUGH_TOKENS, _NARROW_BATCH_TOKENS, _MOST_NARROW_EPOCHS = 40, 100_000, 1600, 20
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
    model: PreTrainedModel,
    data: TrainingSet,
    run: StudentRun,
    settings: StudentSettings,
    fewest_epochs: float | None = None,
) -> TrainingPlan:
    (rows, tokens), has_pool = data.epoch_tokens, data.examples < len(data.rows)
    if run.width:
        size = max(8, min(rows // 8, round(_NARROW_BATCH_TOKENS * rows / tokens)))
        steps = run.hyperparameters.steps(rows, size, min(_MOST_NARROW_EPOCHS, max(1, settings.tokens / tokens)), 80)
        return TrainingPlan(
            run.description, steps, size, settings.learning_rate, None, _NARROW_RATES, muon=settings.muon
        )
    if data.sentences:
        usual, size, fewest_steps, factors = tagger_epochs(model, has_pool), 8, 80, _TAGGER_RATES
        tokens, rate = sum(len(row.ids) + 2 for row in data.rows), usual.learning_rate
    elif run.is_teacher:
        usual, size, fewest_steps, factors, rate = (
            _TUNED_TEACHER,
            16,
            12,
            _CLASSIFIER_RATES,
            _TUNED_TEACHER.learning_rate,
        )
    else:
        usual, fewest_steps, factors = _CLASSIFIER, 12, _CLASSIFIER_RATES
        size = 32 if data.wanted["logits"].states and tokens < _SHORT_TEXT * rows else 16
        rate = usual.learning_rate * min(
            1, max(0.1, tokens / _ENOUGH_TOKENS)
        )  # On little text, tuning forgets more than it learns.
    epochs = float(np.clip(usual.tokens / tokens, fewest_epochs or usual.fewest, usual.most))
    return TrainingPlan(
        run.description, run.hyperparameters.steps(rows, size, epochs, fewest_steps), size, rate, None, factors
    )
