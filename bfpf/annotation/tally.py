"""Running counts of one target's answers, so that an answer costs the same however many came before it."""

from collections import Counter

import numpy as np

from ..answers.verdicts import Verdicts
from ..targets.base import Answer
from .sheet import OpenSheet

NO_LABEL = ""  # It counts the answers that are empty.


class Counted(dict[int, Answer]):
    """Texts' answers by their numbers, in the order of answering, with how many have each label."""

    def __init__(self, verdicts: Verdicts) -> None:
        self._names, self.counts, self.checksum = verdicts.target.names, Counter[str](), 0

    def put(self, number: int, answer: Answer | None) -> None:
        for own, sign in ((self.pop(number, None), -1), (answer, 1)):
            if own is not None:
                self.checksum ^= hash((number, own))
                for name in set(self._names(own)) or [NO_LABEL]:
                    self.counts[name] += sign
        if answer is not None:
            self[number] = answer


class Tally:
    """It is made anew when the events are replayed, as they are after an undo or an edit of the sheet."""

    def __init__(self, verdicts: Verdicts, sheet: OpenSheet, sheet_id: str) -> None:
        self.verdicts, self._sheet = verdicts, sheet
        self.departed = {  # the texts that were answered in this sheet, and that it no longer has
            key
            for key, said in verdicts.deciding.items()
            if said.sheet == sheet_id and not (key in sheet.numbers and sheet.repeats[sheet.numbers[key]])
        }
        self.everywhere = Counted(verdicts)  # with the texts that the sheet does not have, such as last month's
        self.in_sheet = Counted(verdicts)
        self.training = Counted(verdicts)  # The audit is held out, but for the texts that have left the sheet.
        self.is_answered = np.zeros(len(sheet.texts), bool)  # for each text of the sheet
        self._done = len(verdicts.changed)
        for key in verdicts.answered:
            self._count(key)

    def update(self) -> None:
        for key in self.verdicts.changed[self._done :]:
            self._count(key)
        self._done = len(self.verdicts.changed)

    def _count(self, key: str) -> None:
        if (number := self._sheet.numbers.get(key)) is None:
            return
        answer, is_in_sheet = self.verdicts.answered.get(key), bool(self._sheet.repeats[number])
        self.everywhere.put(number, answer)
        self.in_sheet.put(number, answer if is_in_sheet else None)
        self.training.put(number, None if is_in_sheet and self.verdicts.audited(key) else answer)
        self.is_answered[number] = number in self.in_sheet
