"""The defaults of training. Budgets are in tokens, so that a run is repeatable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..data.examples import Example
from ..messages import InputError
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, read_json
from ..storage.shipped import PACKED
from ..student.settings import StudentSettings
from ..targets.kinds import entity_targets
from ..teacher.settings import HeadSettings
from ..training.options import ModelOptions
from .task import Task


@dataclass(frozen=True)
class Defaults:
    head: HeadSettings = HeadSettings()
    student: StudentSettings = StudentSettings()
    # The teacher's budget from each number of labels up. The steps are few, so that a new label seldom changes it.
    pool_tokens: tuple[tuple[int, int], ...] = ((0, 170_000), (6, 300_000), (30, 480_000))
    read_share: float = 0.4  # of that budget, where the student's base tells which texts it is sure of
    tagger_pool_tokens: int = 300_000
    wide_tagger_pool_tokens: int = 120_000
    screened_epochs: float = 4  # Such a student starts well, and trains on at most this many times the budget.
    made_per_text: int = 30  # Where the pool is smaller than the budget, up to this many texts are made of each.
    negation_tokens: int = 30_000  # for negated pieces of the pool, where the labels follow the texts' sentiment
    tuned_examples: int = 800  # With this many, BERT is also tuned whole, and joins the head if that helps.

    def budget(self, labels: int) -> int:
        return max(tokens for fewest, tokens in self.pool_tokens if labels >= fewest)


DEFAULTS = Defaults()


def with_default_base(options: ModelOptions, task: Task, quick: bool = False) -> ModelOptions:
    """The package's base is the better start with no teacher, and for a small classifier of single texts.

    A small tagger does better from BERT's own layers.
    """
    _require_chinese([*task.examples.texts, *task.unlabelled.texts])
    if quick:
        suits = not options.width
    else:
        widest = read_json(PACKED / "config.json")["hidden_size"]
        is_narrow = options.width <= widest if options.width else options.small
        suits = is_narrow and not (task.pairs or entity_targets(task.targets))
    return replace(options, base=SHIPPED_BASE if suits and not options.layers else DEFAULT_BASE)


def _require_chinese(texts: Sequence[Example]) -> None:
    worded = [row.text for row in texts if re.search(r"[^\W\d_]", row.text)]
    if 5 * (chinese := sum(bool(re.search("[一-鿿]", text)) for text in worded)) < len(worded):
        raise InputError(
            f"Only {chinese:,} of the {len(worded):,} texts are in Chinese, which is all that the default base reads. "
            "Name a BERT of their language, as in --base google-bert/bert-base-uncased."
        )
