"""Which rows a person is asked next, to teach the model or to audit it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from ..answers.log import Event
from ..evaluation.audit import Audit, draws_of, part_of
from ..fitting.choosing import least_certain
from ..messages import InputError
from ..targets.base import Target
from .latest import Latest
from .learner import Learned
from .likeness import GROUPS, Group, find_groups
from .workspace import Workspace

_CANDIDATES, _TAGGED_CANDIDATES = 5000, 200  # the texts among which the least certain are looked for
_SLOW_TO_FIT = 1000  # answers
_SHARED_EVERY, _MOST_SHARED = 8, 50  # Every part is given the same texts at this rate, to measure agreement on.


class Ranking(NamedTuple):
    learned: Learned | None
    numbers: list[int]


class Draw(NamedTuple):
    """An audit's offer of a text."""

    round: int
    seed: int
    draw: float
    parts: int
    targets: tuple[str, ...]  # those whose audit it is for

    def details(self) -> Event:
        return {"round": self.round, "seed": self.seed, "draw": self.draw, "parts": self.parts}


def parse_part(part: str | tuple[int, int] | None) -> tuple[int, int]:
    typed = re.fullmatch(
        r"\s*(\d{1,3})\s*[/／]\s*(\d{1,3})\s*", "/".join(map(str, part)) if isinstance(part, tuple) else part or "1/1"
    )
    if not typed or not 1 <= int(typed[1]) <= int(typed[2]):
        raise InputError(f"--part must be such as 1/2 or 2/2, not {part!r:.20}.")
    return int(typed[1]) - 1, int(typed[2])


class Queue:
    def __init__(self, work: Workspace, part: tuple[int, int], seed: int) -> None:
        self._work, (self._part, self.parts), self._seed = work, part, seed
        self.ranking = Latest(work.version, self._rank)
        self.groups: list[Group] = find_groups(work)
        self._draws = lru_cache(8)(lambda _, seed, round: draws_of(work.sheet.keys, work.sheet.repeats, seed, round))
        self.drawn: dict[int, Draw] = {}  # the texts that the audit has offered, until they are answered
        # The texts that were offered for labelling. Each has the audited texts that would have been offered before it.
        self.offered: dict[int, list[int]] = {}

    def ranked(self, wait: bool) -> Ranking:
        """The first rows are typical ones, so they need not wait for a model of a full column, such as stars."""
        if wait or self.ranking.peek():
            return self.ranking.get(wait)
        with self._work.lock:
            counts = list(map(len, self._work.for_training().values()))
        if min(counts) >= GROUPS or max(counts) < _SLOW_TO_FIT:
            return self.ranking.get()
        self.ranking.start()
        return Ranking(None, [])

    def _rank(self) -> Ranking:
        work, learned = self._work, self._work.learned.get()
        if not learned or not (targets := list(filter(None, map(learned.target, work.answers.of)))):
            return Ranking(learned, [])
        with work.lock:
            training = work.for_training().values()
            untaught = (number for number in work.order.tolist() if any(number not in own for own in training))
            most = _TAGGED_CANDIDATES if learned.model.backend.transitions else _CANDIDATES
            numbers = list(islice(filter(self._is_mine, untaught), most))
        outputs = learned.model.outputs([work.sheet.texts[number] for number in numbers])
        return Ranking(learned, [numbers[place] for place in least_certain(outputs, targets)])

    def _is_mine(self, number: int) -> bool:
        sheet = self._work.sheet
        return bool(sheet.repeats[number]) and part_of(sheet.keys[number], self.parts) == self._part

    def is_open(self, number: int) -> bool:
        """Whether some target still wants an answer for it."""
        key = self._work.sheet.keys[number]
        return bool(self._work.sheet.repeats[number]) and any(
            key not in verdicts.answered and key not in verdicts.skipped and key not in verdicts.disputed
            for verdicts in self._work.answers.of.values()
        )

    def next(self, count: int, ranking: Ranking) -> list[int]:
        """First a typical text of each group, and then those of least certainty.

        The audit's texts are ranked like any other. One that comes up leaves the audit when the row after it is
        answered, just as it would have left the unanswered rows. So the audit stays a fair sample of those.
        """
        work, numbers, passed = self._work, list[int](), list[int]()
        is_early = min(map(len, work.for_training().values())) < GROUPS or not ranking.numbers
        typical = chain.from_iterable(zip_longest(*(group.members for group in self.groups))) if is_early else ()
        ordered = (
            int(number) for number in chain(typical if is_early else ranking.numbers, work.order) if number is not None
        )
        shared, done = self._shared()
        for number in _distinct(filter(self._is_mine, ordered)):
            if shared and (done + len(numbers)) % _SHARED_EVERY == 3 and len(numbers) < count:
                self.offered[shared[0]] = []
                numbers += [number for number in [shared.pop(0)] if number not in numbers]
            if len(numbers) == count:
                break
            if self.is_open(number) and number not in self.drawn and number not in numbers:
                self.offered[number] = list(passed)
                numbers.append(number)
            elif any(verdicts.audited(work.sheet.keys[number]) for verdicts in work.answers.of.values()):
                passed.append(number)
        return numbers

    def _shared(self) -> tuple[list[int], int]:
        """The shared texts that this person has not seen, and how many texts they have labelled."""
        if self.parts == 1:
            return [], 0
        work, verdicts = self._work, next(iter(self._work.answers.of.values()))
        mine = {key for key, said in verdicts.said.items() if work.answers.person in said} | verdicts.skipped.keys()
        unlabelled = (
            int(number)
            for number in work.order
            if work.sheet.repeats[number] and work.sheet.keys[number] not in verdicts.cells
        )
        seen = mine | verdicts.settled.keys()
        return [number for number in islice(unlabelled, _MOST_SHARED) if work.sheet.keys[number] not in seen], len(mine)

    def offer_again(self, number: int, undone: Sequence[Event]) -> None:
        """A row whose answer was taken back is asked as it was before."""
        if drawn := [event for event in undone if "draw" in event]:
            first, names = drawn[0], {event["target"] for event in drawn}
            targets = tuple(name for name in self._work.answers.of if not name or name in names)
            self.drawn[number] = Draw(first["round"], first["seed"], first["draw"], first.get("parts", 1), targets)
        elif any(event.get("how") == "label" for event in undone):
            self.offered.setdefault(number, [])

    def audit_of(self, target: Target) -> Audit:
        sheet, verdicts = self._work.sheet, self._work.answers.of[target.name]
        return Audit.of(verdicts, sheet.keys, sheet.numbers, sheet.repeats, self._draws_in(verdicts.round))

    def _seed_of(self, round: int) -> int:
        seeds = (verdicts.seed for verdicts in self._work.answers.of.values() if verdicts.round == round)
        return next((seed for seed in seeds if seed is not None), self._seed)

    def _draws_in(self, round: int) -> np.ndarray:
        sheet = self._work.sheet
        return self._draws((len(sheet.keys), hash(sheet.repeats.tobytes())), self._seed_of(round), round)

    def audit(self, count: int) -> list[int]:
        """First the texts that the audit is owed, and then those of the next draws in this person's part.

        A column whose audit is spent begins a new round alone. The round that is furthest behind is the one asked.
        """
        work = self._work
        audits = {target.name: self.audit_of(target) for target in work.answers.targets}
        rounds = {name: self._round_of(name, audit) for name, audit in audits.items()}
        current = {name: audit for name, audit in audits.items() if work.answers.of[name].round == rounds[name]}
        progress = {name: (not audit.owed, len(audit.answers) + len(audit.unknown)) for name, audit in current.items()}
        round = rounds[min(audits, key=lambda name: progress.get(name, (True, 0)))]
        names = tuple(name for name in audits if rounds[name] == round)
        draws, owed = self._draws_in(round), {number for name in current.keys() & names for number in audits[name].owed}

        def is_unasked(number: int) -> bool:
            key = work.sheet.keys[number]
            return self._is_mine(number) and any(
                key not in verdicts.answered
                and key not in verdicts.disputed
                and not (verdicts.round == round and verdicts.audited(key))
                for verdicts in map(work.answers.of.__getitem__, names)
            )

        ordered = [*sorted(owed, key=draws.__getitem__), *np.argsort(draws)[: int(np.isfinite(draws).sum())].tolist()]
        numbers = list(islice(_distinct(number for number in ordered if number in owed or is_unasked(number)), count))
        self.drawn = {number: draw for number, draw in self.drawn.items() if draw.round in rounds.values()}
        for number in numbers:
            self.drawn[number] = Draw(round, self._seed_of(round), float(draws[number]), self.parts, names)
        return numbers

    def _round_of(self, name: str, audit: Audit) -> int:
        """The round in which a target's audit goes on."""
        every = self._work.answers.of
        if audit.reason == "picked rows":
            return max(verdicts.rounds for verdicts in every.values())
        return every[name].round if every[name].rounds else max(verdicts.round for verdicts in every.values())


def _distinct(numbers: Iterable[int]) -> Iterator[int]:
    seen = set()
    for number in numbers:
        if number not in seen:
            seen.add(number)
            yield number
