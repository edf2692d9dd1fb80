"""What a model is to learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from ..data.examples import Example
from ..data.rules import Rule
from ..data.texts import MOST_ROWS, USUAL_LENGTH, first_of_each_label, shortened, text_hash
from ..targets.base import Answer, Answered, Target

_MOST_HELD_OUT = 200


@dataclass(frozen=True)
class Unlabelled:
    """A sample of the user's unlabelled texts, in the order of their hashes."""

    texts: list[Example]
    offered: int = 0  # how many there were in all
    most: int | None = None  # how many the user wants labelled; by default, a budget decides
    needed: frozenset[str] = frozenset()  # The texts of a teacher file's rare labels, which are not to be held out.


@dataclass(frozen=True)
class Task:
    targets: list[Target]
    examples: Answered
    unlabelled: Unlabelled = Unlabelled([])
    test: Answered = Answered([], {})
    pairs: bool = False
    template: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the training file's, for the model to remember
    max_length: int = USUAL_LENGTH  # of a text or, if the model finds entities, of each of its windows
    rules: Sequence[Rule] = ()  # the strings that people marked everywhere

    @cached_property
    def pool(self) -> list[Example]:
        """The unlabelled texts that are not the test's, and that lack an answer for some target."""
        counts = zip(self.examples.texts, self.examples.counts(), strict=True)
        complete = (row for row, count in counts if count == len(self.examples.answers))
        known = {(row.text, row.pair) for row in map(shortened, chain(complete, self.test.texts))}
        pool = [row for row in self.unlabelled.texts if (row.text, row.pair) not in known][: self.unlabelled.most]
        return sorted(pool, key=lambda row: row.text in self.unlabelled.needed)

    @property
    def held_out(self) -> list[Example]:
        """The first texts of the pool, which no step learns from. Agreement with a teacher is measured on them."""
        return self.pool[: min(len(self.pool) // 20, _MOST_HELD_OUT)]

    def of(self, targets: Sequence[Target]) -> "Task":
        """The task of some of its targets."""
        examples = replace(self.examples, answers={own.name: self.examples.answers[own.name] for own in targets})
        return replace(self, targets=list(targets), examples=examples.examples())

    def for_tuning(self) -> "Task":
        """Without its entities. Their table would know the examples by heart, and leave gradient steps nothing."""
        blank: dict[str, list[Answer | None]] = {
            target.name: [None] * len(self.examples) for target in self.targets if target.by_token
        }
        return replace(self, examples=replace(self.examples, answers={**self.examples.answers, **blank}))


def sample_answered(examples: Answered, targets: Sequence[Target], most: int = MOST_ROWS) -> Answered:
    """Up to `most` distinct texts that have an answer for one of the targets, with every row of a rare label.

    They are in the order of their hashes, so the order of a sheet or of its answers changes no model.
    """

    def labels_of(place: int) -> list[str]:
        answers = ((target, examples.answers[target.name][place]) for target in targets)
        return [f"{target.name} {name}" for target, answer in answers for name in target.names(answer or ())]

    places: dict[bytes, int] = {}
    for place, row in enumerate(examples.texts):
        if any(examples.answers[target.name][place] is not None for target in targets):
            places.setdefault(text_hash(shortened(row)), place)
    ordered = [places[key] for key in sorted(places)]
    kept = set(chain(*first_of_each_label(ordered, labels_of, most)))
    return examples.select(place for place in ordered if place in kept)
