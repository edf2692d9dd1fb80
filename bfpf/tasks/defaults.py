"""The defaults of training. Budgets are in tokens, so that a run is repeatable."""

from dataclasses import dataclass

from ..student.settings import StudentSettings
from ..teacher.settings import HeadSettings


@dataclass(frozen=True)
class Defaults:
    head: HeadSettings = HeadSettings()
    student: StudentSettings = StudentSettings()
    # The teacher's budget from each number of labels up. The steps are few, so that a new label seldom changes it.
    pool_tokens: tuple[tuple[int, int], ...] = ((0, 170_000), (6, 300_000), (30, 480_000))
    tagger_pool_tokens: int = 300_000
    wide_tagger_pool_tokens: int = 120_000
    made_per_text: int = 30  # Where the pool is smaller than the budget, up to this many texts are made of each.
    negation_tokens: int = 50_000  # for negated pieces of the pool, where the labels follow the texts' sentiment
    negation_repeats: int = 2
    tuned_examples: int = 800  # With this many, BERT is also tuned whole, and teaches if it beats the head.

    def budget(self, labels: int) -> int:
        return max(tokens for fewest, tokens in self.pool_tokens if labels >= fewest)


DEFAULTS = Defaults()
