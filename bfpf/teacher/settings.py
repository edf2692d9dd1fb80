"""The settings of the teacher's head. `benchmarks/ablation.py` measures each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadSettings:
    alignment_power: float = 3.0  # A deep block's weight is its alignment with the labels, to this power.
    ngram_weight: float = 1.0  # against 1 for all the deep blocks together
    penalty: float = 0.7
    word_weight: float = 0.75  # what the label words and names are expected to add, against 1.5 for the regression
    ancestor_weight: float = 1.0  # With levels, of each level above the last.
    # Self-training, in which the head is fitted again to its own answers on the pool:
    pool_ngram_weight: float = 6.0
    pool_penalty: float = 5.0
    pool_weight: float = 0.8
    pool_examples: int = 100  # With more examples than this, that weight falls in proportion.
    gap_examples: int = 200  # With this many examples, they and the pool have an equal say in where two labels part.
