"""The settings of the closed form. `benchmarks/ablation.py` measures each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitSettings:
    alignment_power: float = 3.0  # A part of the states is weighed by its alignment with the labels, to this power.
    ngram_weight: float = 1.5  # against 1 for the encoder's states
    penalty: float = 1.0
    word_weight: float = 0.75  # what the label words are expected to add, against 1.5 for the regression
    name_weight: float = 4.0  # and what their standing in a text is
    # Self-training, in which the head is fitted again to its own answers on the pool:
    pool_texts: int = 3000
    rounds: int = 3
    pool_ngram_weight: float = 6.0
    pool_penalty: float = 15.0
    pool_examples: int = 100  # With more examples than this, the pool's say falls in proportion.
    clause_rounds: int = 4  # in which a text's answers are shared among its clauses
    gate_penalty: float = 0.3
    gate_loss: float = 0.002  # the accuracy that may be lost by having n-grams alone answer the easy texts


SETTINGS = FitSettings()
