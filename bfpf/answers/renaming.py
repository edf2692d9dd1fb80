"""What renaming, merging and deleting a target's labels does to the answers that still use an earlier name."""

from collections.abc import Callable
from dataclasses import dataclass

from ..targets.base import Answer, Target

Cells = frozenset[frozenset[object]]  # what the rows of one text said in a sheet


@dataclass
class Renaming:
    old: str
    new: str | None  # None if the label was deleted
    cells: dict[str, Cells] | None  # those that had the label then, by their texts, if that is known
    id: str  # of its event
    sheet: str  # whose cells those were
    is_current: bool = True  # until the old name is a label again

    @property
    def follows(self) -> bool:
        """Whether it also applies to an answer that arrives later. A deletion takes only what the person could see."""
        return self.is_current and self.new is not None

    def had(self, key: str, cell: Answer) -> bool:
        return self.cells is None or frozenset(cell) in self.cells.get(key, ())


class Renamings(list[Renaming]):
    def __init__(self, target: Target) -> None:
        self._target = target

    def of_suggestion(self, answer: Answer) -> Answer | None:
        """A model's answer under today's names."""
        return self._applied(answer, lambda renaming: renaming.is_current)

    def of_statement(self, answer: Answer) -> Answer | None:
        """The answer of a person who did not know of the renamings."""
        return self._applied(answer, lambda renaming: renaming.follows)

    def of_cell(self, key: str, cell: Answer) -> Answer | None:
        return self._applied(cell, lambda renaming: renaming.follows or renaming.had(key, cell))

    def of_label(self, label: str) -> str | None:
        return self._name(label, lambda renaming: renaming.is_current)

    def reuse(self, label: str) -> bool:
        """Notes that a name is a label, and returns whether it had been renamed or deleted."""
        ended = [own for own in self if own.is_current and self._step(label, own) != label]
        for renaming in ended:
            renaming.is_current = False
        return bool(ended)

    def _applied(self, answer: Answer, applies: Callable[[Renaming], bool]) -> Answer | None:
        if not self:
            return answer
        return self._target.renamed(answer, {name: self._name(name, applies) for name in self._target.names(answer)})

    def _name(self, label: str, applies: Callable[[Renaming], bool]) -> str | None:
        """Once a label has taken a new name, it follows that name's later ones."""
        name: str | None = label
        has_moved = False
        for renaming in self:
            if name is not None and (applies(renaming) or (has_moved and renaming.new is not None)):
                before, name = name, self._step(name, renaming)
                has_moved = has_moved or name != before
        return name

    def _step(self, label: str, renaming: Renaming) -> str | None:
        return next(iter(self._target.renamed_label(label, {renaming.old: renaming.new})), None)
