"""From what a person does to the events that are saved."""

from collections.abc import Mapping, Sequence
from itertools import chain

from ..answers.log import Event
from ..data.entities.mentions import locate
from ..data.entities.offsets import Mark
from ..messages import InputError, listed
from ..targets.base import Answer, Target
from .queue import Queue
from .workspace import Workspace, require_few_labels

Step = list[tuple[Target, Event]]


class Recorder:
    """Each method saves one step, whole or not at all. `tab` is the page's, within which it can be undone."""

    def __init__(self, work: Workspace, queue: Queue) -> None:
        self._work, self._queue = work, queue

    def _save(self, step: Step, tab: str | None) -> None:
        if step:
            self._work.answers.record([(target, {**event, "tab": tab} if tab else event) for target, event in step])
            self._work.start()

    def parsed(self, value: object, text: str) -> list[tuple[Target, Answer]]:
        """A mapping has answers under the names of targets or of their columns. A lone target's may stand alone."""
        targets = self._work.targets
        if len(targets) == 1 and not (isinstance(value, Mapping) and "start" not in value):
            value = {targets[0].name: value}
        known = [name for target in targets for name in (target.name, *(column.name for column in target.columns))]
        if not isinstance(value, Mapping) or not value or not value.keys() <= set(known):
            raise InputError(
                f"Give a mapping with answers under any of {listed([target.name for target in targets], 20)}."
            )
        answers = []
        for target in targets:
            steps = [value[column.name] for column in target.columns if value.get(column.name) is not None]
            if (given := value.get(target.name, steps or None)) is not None:
                verdicts = self._work.answers.of[target.name]
                if (answer := verdicts.current(target.parse(given, text))) is None:
                    raise InputError(
                        f"{given!r:.40} was deleted. Add it again, or choose another.",
                        chinese="这个类别已被删除，请另选一个。",
                    )
                require_few_labels([*verdicts.labels, *target.names(answer)])
                answers.append((target, answer))
        return answers

    def answer(self, number: int, value: object, how: str | None = None, tab: str | None = None) -> None:
        """`how` is `"label"`, `"audit"` or `"settle"`. By default it is what the row was last offered for."""
        work, queue, step = self._work, self._queue, Step()
        row, key = work.sheet.texts[number], work.sheet.keys[number]
        draw = queue.drawn.get(number) if how in (None, "audit") else None
        is_offered = not draw and how in (None, "label") and number in queue.offered
        for target, answer in self.parsed(value, row.text):
            verdicts, details = work.answers.of[target.name], dict[str, object]()
            audited = verdicts.audited(key) if not draw or draw.round == verdicts.round else None
            if key in verdicts.disputed and how != "label":
                given_as = "settle"
            elif draw and (audited or key not in verdicts.answered):
                given_as, details = "audit", {**draw._asdict(), "given": len(verdicts.cells)}
                step += self._naming(target)
            elif draw and set(answer) == set(verdicts.answered[key]):
                continue  # The audit showed the row for another target.
            elif audited and key in verdicts.answered and not is_offered:  # A correction stays in the audit.
                given_as, details = (
                    "audit",
                    {"round": audited.round, "seed": verdicts.seed, "draw": audited.draw, "given": audited.given},
                )
            else:
                given_as = "label" if is_offered else "picked"
            if key in verdicts.disputed and audited:
                step.append(work.answers.statement(target, row, answer, "settle"))
                given_as, details = (
                    "audit",
                    {"round": audited.round, "seed": verdicts.seed, "draw": audited.draw, "given": audited.given},
                )
            step.append(work.answers.statement(target, row, answer, given_as, **details))
        self._save(step + (self._releases(number) if is_offered else []), tab)
        queue.drawn.pop(number, None)

    def _naming(self, target: Target) -> Step:
        """The sheet's labels are noted, so that one which it gains later is seen to be new."""
        verdicts = self._work.answers.of[target.name]
        return [(target, {"event": "add", "label": label}) for label in verdicts.labels if label not in verdicts.named]

    def note_new_labels(self) -> None:
        audited = (
            target for target in self._work.answers.targets if self._work.answers.of[target.name].seed is not None
        )
        self._save(list(chain.from_iterable(map(self._naming, audited))), None)

    def _releases(self, number: int) -> Step:
        keys = [self._work.sheet.keys[passed] for passed in self._queue.offered[number]]
        return [
            (target, {"event": "release", "key": key})
            for target in self._work.answers.targets
            for key in keys
            if key in (verdicts := self._work.answers.of[target.name]).said and verdicts.audited(key)
        ]

    def skip(self, number: int, how: str | None = None, tab: str | None = None) -> None:
        draw, step = self._queue.drawn.get(number) if how in (None, "audit") else None, Step()
        for target in self._work.answers.targets:
            verdicts, key = self._work.answers.of[target.name], self._work.sheet.keys[number]
            if not draw:
                step += [] if verdicts.audited(key) else [(target, {"event": "skip", "key": key, "how": "label"})]
            elif key not in verdicts.answered or verdicts.audited(key):
                step.append(
                    (
                        target,
                        {"event": "skip", "key": key, "how": "audit", **draw._asdict(), "given": len(verdicts.cells)},
                    )
                )
        self._save(step, tab)
        self._queue.drawn.pop(number, None)

    def answer_many(self, numbers: Sequence[int], value: object, tab: str | None = None) -> int:
        """Returns how many texts were answered. The audit's answers were given one by one, and stay."""
        work, step = self._work, Step()
        for number in numbers:
            row, key = work.sheet.texts[number], work.sheet.keys[number]
            if not step or any(target.by_token for target in work.answers.targets):
                answers = self.parsed(value, row.text)
            kept = (
                (target, answer)
                for target, answer in answers
                if not (key in work.answers.of[target.name].said and work.answers.of[target.name].audited(key))
            )
            step += [work.answers.statement(target, row, answer, "bulk") for target, answer in kept]
        self._save(step, tab)
        return len({event["key"] for _, event in step})

    def mark_everywhere(self, target: Target, text: str, label: str | None, tab: str | None = None) -> int:
        """Returns how many texts hold the string. Answered ones gain it, and the model gives it to the rest."""
        if not target.by_token or not (text := text.strip()):
            raise InputError("Only a string of a target of entities can be marked everywhere.")
        work, mark = self._work, Mark(target.checked_name(label or target.labels[0]), text)
        verdicts, count = work.answers.of[target.name], 0
        step: Step = [
            (target, {"event": "add", "label": mark.label}),
            (target, {"event": "term", "text": text, "label": mark.label}),
        ]
        for row, key, rows in zip(work.sheet.texts, work.sheet.keys, work.sheet.repeats.tolist(), strict=True):
            if rows and text in row.text and (spans := locate(row.text, [mark])[0]):
                count, earlier = count + 1, verdicts.answered.get(key)
                if (
                    earlier is not None
                    and not verdicts.audited(key)
                    and (answer := target.parse([*earlier, *spans], row.text)) != earlier
                ):
                    step.append(work.answers.statement(target, row, answer, "bulk"))
        self._save(step, tab)
        return count

    def add_labels(self, target: Target, names: Sequence[str], description: str | None = None) -> None:
        known, names = self._work.answers.of[target.name].labels, list(map(target.checked_name, names))
        require_few_labels([*known, *names])
        details = {} if description is None else {"description": description.strip()[:500]}
        self._save(
            [
                (target, {"event": "add", "label": name, **details})
                for name in dict.fromkeys(names)
                if details or name not in known
            ],
            None,
        )

    def rename(self, target: Target, old: str, new: str | None, tab: str | None = None) -> None:
        labels = list(self._work.answers.of[target.name].labels)
        if all(target.renamed_label(label, {old: None}) for label in labels):
            raise InputError(
                f"There is no label {old!r:.40}. The labels are {listed(labels)}.", chinese=f"没有“{old:.40}”这个类别。"
            )
        if (new := new if new is None else target.checked_name(new)) != old:
            self._save([(target, {"event": "rename", "old": old, "new": new})], tab)
