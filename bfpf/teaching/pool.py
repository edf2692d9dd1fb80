"""The texts that a teacher labels: a sample of the user's own, and those that are made when they are few."""

import operator
import random
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, islice
from typing import NamedTuple

from ..data.entities.lexicon import common_nouns
from ..data.examples import Example
from ..data.texts import MOST_ROWS, sample, text_hash
from ..fitting.task import Task
from ..targets.kinds import entity_targets
from .teacher import Teacher, members_of

# A teacher's budget from each number of labels up. The steps are few, so that a new label seldom changes it.
_TOKENS = ((0, 170_000), (6, 300_000), (30, 480_000))
_TAGGER_TOKENS = 300_000
_MADE_PER_TEXT = 30
_PIECE, _BETWEEN_WORDS = (3, 24), (2, 10)  # the fewest and the most characters
_WORDS = 4  # in a made text


class Pool(NamedTuple):
    held_out: list[Example]
    real: list[Example]
    made: list[Example]

    @property
    def texts(self) -> list[Example]:
        return self.held_out + self.real + self.made


def choose_pool(task: Task, teacher: Teacher, may_make: bool = False, tokens: int | None = None) -> Pool:
    """As many texts as the budget allows. If those are all that there are, more may be made from them.

    The examples are set aside only after the choice, so labelling a row brings in no text that is not cached.
    """
    unlabelled, tagged, labels = (
        task.unlabelled,
        entity_targets(task.targets),
        max(len(own.labels) for own in task.targets),
    )
    usual = _TAGGER_TOKENS if tagged else max(tokens for fewest, tokens in _TOKENS if labels >= fewest)
    tokens = tokens or usual * len(members_of(teacher))  # Each of them reads every text.
    examples = (Example(row.text, row.pair) for row in task.examples.texts)
    every, _ = sample([*unlabelled.texts, *examples], 2 * MOST_ROWS + (unlabelled.most or 0))
    costs, pool, held_out = teacher.cost(every), task.pool, task.held_out
    chosen = set(every if unlabelled.most else every[: affordable(costs, tokens)])
    real, made = [row for row in pool[len(held_out) :] if row in chosen], []
    if may_make and not unlabelled.most and tokens > sum(costs) > 0:
        # A made text takes in common words, so that a tagger meets those that the user's texts lack.
        spliced = list(_spliced(every, tokens - sum(costs), common_nouns() if tagged else ()))
        spliced = spliced[: affordable(teacher.cost([row for row, _ in spliced]), tokens - sum(costs))]
        hidden = {*held_out, *task.test.texts}
        made = [row for row, sources in spliced if hidden.isdisjoint(sources)]
    taken = {*every, *task.test.texts}
    made = [row for row in dict.fromkeys(made) if row not in taken and not row.is_blank]
    return Pool(held_out[: len(real) // 10 + 1], real, made)


def _spliced(
    texts: Sequence[Example], most: int, words: Sequence[str]
) -> Iterator[tuple[Example, tuple[Example, Example]]]:
    """Texts that join a piece of one text to a piece of a later one, each with the two that it came from."""
    for number in range(min(_MADE_PER_TEXT * len(texts), most // 12)):
        turn, place = divmod(number, len(texts))
        first, second = texts[place], texts[(place + turn + 1) % len(texts)]
        generator = random.Random(text_hash(first) + bytes([turn]))
        if words:
            pieces = [
                _piece(source.text, generator, _BETWEEN_WORDS) for source in islice(cycle((first, second)), _WORDS + 1)
            ]
            between = (words[(_WORDS * number + gap) % len(words)] for gap in range(_WORDS))
            yield Example("".join(map(operator.add, pieces, between)) + pieces[-1]), (first, second)
        elif first.pair is None:
            yield Example(_piece(first.text, generator) + _piece(second.text, generator)), (first, second)
        else:
            pairs = (second.pair, _piece(first.pair, generator), _piece(first.text, generator))
            yield Example(first.text, pairs[turn % 3] or first.pair), (first, second)


def _piece(text: str, generator: random.Random, lengths: tuple[int, int] = _PIECE) -> str:
    length = min(len(text), generator.randint(*lengths))
    start = generator.randint(0, len(text) - length)
    return text[start : start + length]


def affordable(costs: Sequence[int], budget: float) -> int:
    """How many of the first texts fit in the budget. It is at least one."""
    return max(1, sum(total <= budget for total in accumulate(costs)))
