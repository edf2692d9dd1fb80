"""What every teacher is."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from ...data.examples import Example
from ...messages import log
from ...storage.checkpoints import source_bert
from ...storage.folders import Name
from ..features.encoder import token_counts

Answers = TypeVar("Answers", covariant=True)


class Teacher(Protocol[Answers]):
    """A dataclass whose fields are all that decides its answers, since they say whether a stopped run can go on."""

    def label(self, texts: Sequence[Example]) -> Answers: ...

    def label_pool(self, texts: Sequence[Example]) -> Answers:
        """As `label`, but it is called first, and the teacher may learn from the texts."""
        return self.label(texts)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        """The work of labelling each text, in tokens that a 12-layer BERT reads."""
        return token_counts(texts, 512)

    def seconds_a_token(self) -> float:
        return 0.0

    def seconds(self, texts: Sequence[Example]) -> float:
        """About how long labelling them takes, if none is cached."""
        return sum(self.cost(texts)) * self.seconds_a_token()

    def can_label(self, texts: Sequence[Example]) -> bool:
        """A model can label any text, and a file only its own."""
        return True


def default_parent(base: Name) -> Name:
    """The model that learns the task first: the BERT that the base is, or was cut from."""
    if not (found := source_bert(base)):
        log.warning(f"{base} does not say which BERT it was cut from, so it teaches itself. --parent does better.")
    return found or base
