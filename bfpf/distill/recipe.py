"""The settings of distillation. `benchmarks/ablation.py` measures each. Budgets are in tokens, to be repeatable."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadRecipe:
    alignment_power: float = 3.0  # A deep block's weight is its alignment with the labels, to this power.
    ngram_weight: float = 1.0  # against 1 for all the deep blocks together
    penalty: float = 0.7
    word_weight: float = 0.75  # what the label words and names are expected to add, against 1.5 for the regression
    intercept: float = 1.0
    # Self-training, in which the head is fitted again to its own answers on the pool:
    rounds: int = 3
    pool_ngram_weight: float = 6.0
    pool_ngram_power: float = 0.5  # An n-gram counts by how strongly it goes with the labels, to this power.
    pool_penalty: float = 5.0
    pool_weight: float = 0.8
    pool_examples: int = 100  # With more examples than this, that weight falls in proportion.
    gap_examples: int = 200  # With this many examples, they and the pool have an equal say in where two labels part.


@dataclass(frozen=True)
class StudentRecipe:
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


@dataclass(frozen=True)
class Recipe:
    head: HeadRecipe = HeadRecipe()
    student: StudentRecipe = StudentRecipe()
    # The teacher's budget from each number of labels up. The steps are few, so that a new label seldom changes it.
    pool_tokens: tuple[tuple[int, int], ...] = ((0, 170_000), (6, 300_000), (30, 480_000))
    tagger_pool_tokens: int = 300_000
    made_per_text: int = 30  # Where the pool is smaller than the budget, up to this many texts are made of each.

    def budget(self, labels: int) -> int:
        return max(tokens for fewest, tokens in self.pool_tokens if labels >= fewest)


RECIPE = Recipe()
