"""What every teacher is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from ..data.examples import Example
from ..fitting.encoder import token_counts
from ..inference.outputs import Outputs
from ..messages import log
from ..storage.checkpoints import source_bert
from ..storage.folders import Json, Name


class Teacher(Protocol):
    """A dataclass whose fields are all that decides its answers, since they say whether a stopped run can go on."""

    def label(self, texts: Sequence[Example]) -> Outputs: ...

    def read(self, texts: Sequence[Example]) -> None:
        """Does the costly part of labelling them, which is cached."""
        return

    def label_pool(self, texts: Sequence[Example]) -> Outputs:
        """As `label`, but it is called first, and the teacher may learn from the texts."""
        return self.label(texts)

    def save(self, folder: Path) -> Json | None:
        """Writes what it needs to be asked again, and returns how to open that. None if it cannot be."""
        return None

    def release(self) -> None:
        """Frees the memory of its deep model, which is opened again if it is needed."""
        return

    def megabytes(self) -> float:
        """The size of the deep models that it reads with."""
        return 0.0

    def cost(self, texts: Sequence[Example]) -> list[int]:
        """The work of labelling each text, in tokens that a 12-layer BERT reads."""
        return token_counts(texts, 512)

    def can_label(self, texts: Sequence[Example]) -> bool:
        """A model can label any text, and a file only its own."""
        return True


@dataclass
class JoinedTeachers(Teacher):
    """Each may have targets of its own. Those that share a target give the mean of their logits."""

    members: list[Teacher]

    def label(self, texts: Sequence[Example]) -> Outputs:
        return _joined([member.label(texts) for member in self.members])

    def read(self, texts: Sequence[Example]) -> None:
        for member in self.members:
            member.read(texts)

    def label_pool(self, texts: Sequence[Example]) -> Outputs:
        return _joined([member.label_pool(texts) for member in self.members])

    def release(self) -> None:
        for member in self.members:
            member.release()

    def megabytes(self) -> float:
        return sum(member.megabytes() for member in self.members)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return np.sum([member.cost(texts) for member in self.members], 0, int).tolist()


def join(teachers: Sequence[Teacher]) -> Teacher:
    members = [member for teacher in teachers for member in members_of(teacher)]
    return members[0] if len(members) == 1 else JoinedTeachers(members)


def members_of(teacher: Teacher) -> list[Teacher]:
    return teacher.members if isinstance(teacher, JoinedTeachers) else [teacher]


def _joined(parts: list[Outputs]) -> Outputs:
    names = dict.fromkeys(name for part in parts for name in part.by_target)
    given = {name: [part.by_target[name] for part in parts if name in part.by_target] for name in names}
    return replace(
        parts[0],
        by_target={name: each[0] if len(each) == 1 else np.mean(each, 0) for name, each in given.items()},
        text_states=next((part.text_states for part in parts if part.text_states is not None), None),
        token_states=next((part.token_states for part in parts if part.token_states), None),
    )


def default_parent(base: Name) -> Name:
    """The model that learns the task first: the BERT that the base is, or was cut from."""
    if not (bert := source_bert(base)):
        log.warning(f"{base} does not say which BERT it was cut from, so it teaches itself. --parent does better.")
    return bert or base
