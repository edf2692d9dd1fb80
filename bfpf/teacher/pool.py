"""The pool: the unlabelled texts that a teacher may label, and those that are made when they are few."""

import operator
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, cycle, islice
from pathlib import Path

from ..data.examples import Example
from ..data.options import ReadOptions, Source
from ..data.texts import first_of_each_label, sample, sample_texts, shortened, text_hash
from ..messages import InputError, log
from ..targets.base import Answered, Target
from ..training.budget import Budget, planned
from ..training.options import require_positive
from .base import Teacher

MOST_ROWS = 20_000
ENOUGH_TEXTS = 1000
_TEACHERS_PART = 0.55  # of the time that --minutes leaves
_MOST_HELD_OUT = 200
_PIECE, _BETWEEN_WORDS = (3, 24), (2, 10)  # the fewest and the most characters
_WORDS = 4  # in a made text


@dataclass(frozen=True)
class Unlabelled:
    """A sample of the user's unlabelled texts."""

    texts: list[Example]
    offered: int = 0  # how many there were in all
    most: int | None = None  # how many the user wants labelled; by default, a budget decides
    needed: frozenset[str] = frozenset()  # The texts of a teacher file's rare labels, which are not to be held out.


def read_unlabelled(source: Source | None, reading: ReadOptions, most: int | None) -> Unlabelled:
    require_positive(max_unlabeled=most)
    if source is None:
        return Unlabelled([], 0, most)
    return Unlabelled(
        *sample_texts(source, reading.for_other_file("unlabeled", "train"), max(most or 0, MOST_ROWS)), most
    )


def with_more(pool: Unlabelled, texts: Sequence[Example]) -> Unlabelled:
    """Adds texts, such as the rows of a training file that are not labelled yet."""
    kept, _ = sample([*texts, *pool.texts], max(pool.most or 0, MOST_ROWS))
    return Unlabelled(kept, pool.offered + len(texts), pool.most)


def sample_answered(examples: Answered, targets: Sequence[Target], most: int) -> Answered:
    """Up to `most` distinct texts that have an answer for one of the targets, with every row of a rare label."""

    def labels_of(place: int) -> list[str]:
        answers = ((target, examples.answers[target.name][place]) for target in targets)
        return [f"{target.name} {name}" for target, answer in answers for name in target.names(answer or ())]

    places: dict[bytes, int] = {}
    for place, row in enumerate(examples.texts):
        if any(examples.answers[target.name][place] is not None for target in targets):
            places.setdefault(text_hash(shortened(row)), place)
    ordered = [places[key] for key in sorted(places)]
    kept = set(chain(*first_of_each_label(ordered, labels_of, most)))
    sampled = examples.select(place for place in ordered if place in kept)
    return replace(sampled, texts=list(map(shortened, sampled.texts)))


def unseen(test: Answered, examples: Answered) -> Answered:
    """The rows of `--eval` that are not among the examples, so that its scores are of held-out texts."""
    known = {(row.text, row.pair) for row in examples.texts}
    others = test.select(place for place, row in enumerate(test.texts) if (row.text, row.pair) not in known)
    if others and len(others) < len(test):
        log.info(f"{len(test) - len(others):,} rows of --eval are also among the examples, so they are not scored.")
    elif test and not others:
        log.warning("Every row of --eval is also among the examples, so its scores are of training texts.")
    return others or test


def check_against_test(pool: Unlabelled, test: Sequence[Example]) -> None:
    held_out = {(row.text, row.pair) for row in test}
    if pool.texts and all((row.text, row.pair) in held_out for row in pool.texts):
        raise InputError("Every unlabelled text is also in --eval. Give other texts, or leave out --eval.")


@dataclass(frozen=True)
class Pool:
    """What a teacher labels."""

    real: list[Example]
    made: list[Example]

    @property
    def texts(self) -> list[Example]:
        return self.real + self.made


def choose_pool(
    unlabelled: Unlabelled,
    examples: Sequence[Example],
    test: Sequence[Example],
    teacher: Teacher,
    tokens: int,
    made_per_text: int,
    words: Sequence[str] = (),
) -> Pool:
    """As many texts as `tokens` allow. If those are all that there are, more are made from those not held out.

    Made texts take in the `words`, in their order, so that the student meets words that the user's texts lack.

    The examples and the test's texts are set aside only after the choice. So labelling a row, or another test, brings
    in no text that the deep model has not read.
    """
    every, _ = sample(
        [*unlabelled.texts, *(Example(row.text, row.pair) for row in examples)], 2 * MOST_ROWS + (unlabelled.most or 0)
    )
    held_out, offered = ({(row.text, row.pair) for row in map(shortened, rows)} for rows in (test, unlabelled.texts))
    known = held_out | {(row.text, row.pair) for row in map(shortened, examples)}
    costs = teacher.cost(every)
    affordable_rows = every if unlabelled.most else every[: affordable(costs, tokens)]
    real = [row for row in affordable_rows if (key := (row.text, row.pair)) in offered and key not in known][
        : unlabelled.most
    ]
    real.sort(key=lambda row: row.text in unlabelled.needed)

    made = []
    if not unlabelled.most and tokens > sum(costs) > 0:
        spliced = list(_spliced(every, made_per_text, tokens - sum(costs), words))
        spliced = spliced[: affordable(teacher.cost([row for row, _ in spliced]), tokens - sum(costs))]
        hidden = held_out | {(row.text, row.pair) for row in real[: len(hold_out(len(real), 0)[1])]}
        made = [row for row, sources in spliced if hidden.isdisjoint((source.text, source.pair) for source in sources)]
    taken = known | offered
    return Pool(real, [row for row in dict.fromkeys(made) if (row.text, row.pair) not in taken and not row.is_blank])


def _spliced(
    texts: Sequence[Example], rounds: int, most: int, words: Sequence[str]
) -> Iterator[tuple[Example, tuple[Example, Example]]]:
    """Texts that join a piece of one text to a piece of a later one, each with the two that it came from."""
    for number in range(min(rounds * len(texts), most // 12)):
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


def pool_tokens(usual: int, budget: Budget | None, teacher: Teacher, others: Sequence[Example], folder: Path) -> int:
    """`usual` or, under `--minutes`, what the teacher's part of the time allows beside the `others` that it reads."""
    if not budget or not (seconds := teacher.seconds_a_token()):
        return usual
    tokens = _TEACHERS_PART * (budget.seconds_left() - teacher.seconds(others)) / seconds
    return planned(folder, "tokens", lambda: max(1, int(tokens)))


def hold_out(real: int, count: int) -> tuple[range, range]:
    """The places of the texts to train on, and of the real ones on which agreement with the teacher is measured."""
    held_out = min(real // 20, _MOST_HELD_OUT)
    return range(held_out, count), range(held_out)


def report_pool(real: int, made: int, unlabelled: Unlabelled, is_narrow: bool) -> None:
    if real and real < 0.9 * (unlabelled.offered if len(unlabelled.texts) >= MOST_ROWS else len(unlabelled.texts)):
        log.info(
            f"Using {real:,} of the {unlabelled.offered:,} unlabelled texts, without repeats. More would help the "
            "student a little: see --max-unlabeled and --minutes."
        )
    elif is_narrow and real < ENOUGH_TEXTS:
        log.warning(
            f"{real:,} unlabelled texts are too few for a small model, which will be weak on other texts. Give a few "
            "thousand, in --unlabeled or as rows with no label, or leave out --small and --width."
        )
    elif made:
        log.info(f"The teacher also labelled {made:,} texts made from yours. More unlabelled text would help.")
