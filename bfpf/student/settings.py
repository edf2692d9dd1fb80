"""The settings of a student's training. `benchmarks/ablation.py` measures each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StudentSettings:
    """A narrow student's. A wide one differs in its budget and its rate alone."""

    tokens: int = 1_400_000  # in all the epochs
    learning_rate: float = 1e-3
    logit_weight: float = 3.0  # of the squared error on the teacher's logits, beside the task's own loss
    state_weight: float = 1.0  # of that on its hidden states
    sharpness: float = 2.0  # A rare label's soft scores barely pass the others', and the student's would not.
    dropped: float = 0.1  # of a classifier's tokens
    balance: float = 0.5  # A text is drawn in proportion to its label's rarity in the pool, to this power.
    muon: bool = True  # With AdamW alone, so narrow an encoder is still far from fitting its pool when the run ends.
    ngram_powers: tuple[float, ...] = (0.0, 1.25)  # A classifier's n-gram table mixes a regression for each.
    made_weight: float = 0.1  # of a made text in those regressions, where it counts for less than a real one
    gate_loss: float = 0.002  # the accuracy that may be lost by having n-grams alone answer the easy texts
