"""From what a person does to the events that are saved."""

from collections.abc import Mapping, Sequence

from ..answers.log import Event
from ..data.entities.mentions import locate
from ..data.entities.offsets import Mark
from ..messages import InputError, listed
from ..targets.base import Answer, Target
from .queue import Draw, Queue
from .workspace import Workspace, require_few_labels

Step = list[tuple[Target, Event]]


class Recorder:
    """Each method saves one step, whole or not at all. `tab` is the page's tab in which it was taken."""

    def __init__(self, work: Workspace, queue: Queue) -> None:
        self._work, self._queue = work, queue
        self._noted: object = None  # the verdicts whose cells were last looked through

    def _save(self, step: Step, tab: str | None) -> None:
        if step:
            self._work.answers.record([(target, {**event, "tab": tab} if tab else event) for target, event in step])

    def parsed(self, value: object, text: str) -> list[tuple[Target, Answer]]:
        """A mapping has answers under the names of targets or of their columns. A lone target's may stand alone."""
        targets = self._work.targets
        if len(targets) == 1 and not (isinstance(value, Mapping) and "start" not in value):
            value = {targets[0].name: value}
        known = [name for target in targets for name in (target.name, *(column.name for column in target.columns))]
        if not isinstance(value, Mapping) or not value or not value.keys() <= set(known):
            raise InputError(
                f"Give a mapping with answers under any of {listed([target.name for target in targets], 20)}.",
                chinese="页面上的列和服务器的不一致，请刷新页面。",
            )
        answers = []
        for target in targets:
            steps = [value[column.name] for column in target.columns if value.get(column.name) is not None]
            if (given := value.get(target.name, steps or None)) is not None:
                answer = target.parse(given, text)
                require_few_labels([*self._work.answers.of[target.name].labels, *target.names(answer)])
                answers.append((target, answer))
        return answers

    def _statement(self, target: Target, number: int, answer: Answer, how: str, **details: object) -> Step:
        """A person means the name that they give, so one that had been renamed becomes a label again."""
        added = map(self._work.answers.of[target.name].adding, dict.fromkeys(target.names(answer)))
        return [
            *((target, event) for event in added if event["reuses"]),
            self._work.answers.statement(target, self._work.sheet.texts[number], answer, how, **details),
        ]

    def _replacing(self, target: Target, number: int) -> Event:
        """For a statement that takes the place of everyone's, and so starts no dispute."""
        statements = self._work.answers.of[target.name].said.get(self._work.sheet.keys[number], {})
        return {"replaces": [said.id for said in statements.values()]} if statements else {}

    def answer(self, number: int, value: object, how: str | None = None, tab: str | None = None) -> None:
        """`how` is `"label"`, `"audit"` or `"settle"`. By default it is what the row was last offered for."""
        work, queue, step = self._work, self._queue, Step()
        key, draw = work.sheet.keys[number], queue.drawn.get(number) if how in (None, "audit") else None
        is_offered = not draw and how in (None, "label") and number in queue.offered
        for target, answer in (answers := self.parsed(value, work.sheet.texts[number].text)):
            verdicts, own_draw = work.answers.of[target.name], draw if draw and target.name in draw.targets else None
            audited = verdicts.audited(key) if not own_draw or own_draw.round == verdicts.round else None
            settles = key in verdicts.disputed and how != "label"
            is_unchanged = key in verdicts.answered and set(answer) == set(verdicts.answered[key])
            details = self._replacing(target, number) if settles else {}
            if own_draw and not settles and (audited or key not in verdicts.answered):
                given_as, details = "audit", self._drawn(target, own_draw)
                step += self._naming(target)
            elif draw and is_unchanged:
                continue  # The audit showed the row for another target.
            elif len(answers) > 1 and is_unchanged and key not in verdicts.deciding:
                # The card showed the sheet's own cell. Other rows with this text keep theirs.
                step.append((target, {"event": "skip", "key": key, "how": "label", "confirms": True}))
                continue
            elif audited and (settles or key in verdicts.answered and not is_offered):  # A correction stays in it.
                given_as = "audit"
                details |= {name: getattr(audited, name) for name in ("round", "draw", "given", "parts")}
                details["seed"] = verdicts.seed
            else:
                given_as = "settle" if settles else "label" if is_offered or draw else "picked"
            step += self._statement(target, number, answer, given_as, **details)
        self._save(step + (self._releases(number) if is_offered else []), tab)
        queue.drawn.pop(number, None)

    def _drawn(self, target: Target, draw: Draw) -> Event:
        return {**draw.details(), "given": len(self._work.answers.of[target.name].cells)}

    def _naming(self, target: Target) -> Step:
        """The sheet's labels are noted, so that one which it gains later is seen to be new."""
        verdicts = self._work.answers.of[target.name]
        return [(target, verdicts.adding(label)) for label in verdicts.labels if label not in verdicts.named]

    def note_the_sheet(self) -> None:
        """Notes the sheet's new labels, if there is an audit, and its cells that were edited after an answer."""
        answers, step = self._work.answers, Step()
        for target in answers.targets:
            step += self._naming(target) if answers.of[target.name].seed is not None else []
            if self._noted is not answers.of:
                step += [(target, event) for event in answers.of[target.name].edits(answers.sheet_of(target))]
        self._save(step, None)
        self._noted = answers.of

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
            elif target.name in draw.targets and (key not in verdicts.answered or verdicts.audited(key)):
                step.append((target, {"event": "skip", "key": key, "how": "audit", **self._drawn(target, draw)}))
        self._save(step, tab)
        self._queue.drawn.pop(number, None)

    def answer_many(
        self, numbers: Sequence[int], value: object, overwrite: bool = False, tab: str | None = None
    ) -> int:
        """Returns how many texts changed. Unless they are to be overwritten, people's answers can only gain."""
        work, step, answers = self._work, Step(), None
        has_entities = any(target.by_token for target in work.answers.targets)
        for number in dict.fromkeys(numbers):
            text, key = work.sheet.texts[number].text, work.sheet.keys[number]
            answers = self.parsed(value, text) if answers is None or has_entities else answers
            for target, answer in answers:
                verdicts = work.answers.of[target.name]
                earlier = verdicts.answered.get(key)
                if not overwrite and verdicts.is_divided(key):
                    continue
                if not overwrite and earlier is not None:
                    answer = target.added(earlier, answer)
                if earlier is None or set(answer) != set(earlier) or verdicts.is_divided(key):
                    step += self._statement(target, number, answer, "bulk", **self._replacing(target, number))
        self._save(step, tab)
        return len({event["key"] for _, event in step if "key" in event})

    def mark_everywhere(self, target: Target, text: str, label: str | None, tab: str | None = None) -> int:
        """Returns how many texts hold the string. Answered ones gain it, and the model gives it to the rest."""
        count, step = self.marking(target, text, label)
        self._save(step, tab)
        return count

    def marking(self, target: Target, text: str, label: str | None) -> tuple[int, Step]:
        """What `mark_everywhere` would do."""
        if not target.by_token or not (text := text.strip()):
            raise InputError(
                "Only a string of a target of entities can be marked everywhere.", chinese="只有实体可以全部标记。"
            )
        work, mark = self._work, Mark(target.checked_name(label or target.labels[0]), text)
        verdicts, count = work.answers.of[target.name], 0
        step: Step = [
            (target, verdicts.adding(mark.label)),
            (target, {"event": "term", "text": text, "label": mark.label}),
        ]
        for number, (row, key) in enumerate(zip(work.sheet.texts, work.sheet.keys, strict=True)):
            if work.sheet.repeats[number] and text in row.text and (spans := locate(row.text, [mark])[0]):
                count, earlier = count + 1, verdicts.answered.get(key)
                if earlier is None or verdicts.audited(key) or verdicts.is_divided(key):
                    continue
                if (answer := target.added(earlier, tuple(spans))) != earlier:
                    step += self._statement(target, number, answer, "bulk", **self._replacing(target, number))
        return count, step

    def add_labels(
        self, target: Target, names: Sequence[str], description: str | None = None, tab: str | None = None
    ) -> None:
        known = self._work.answers.of[target.name].labels
        names = [label for name in names for label in target.labels_named(name)]
        require_few_labels([*known, *names])
        details = {} if description is None else {"description": description.strip()[:500]}
        self._save(
            [
                (target, self._work.answers.of[target.name].adding(name) | details)
                for name in dict.fromkeys(names)
                if details or name not in known
            ],
            tab,
        )

    def rename(self, target: Target, old: str, new: str | None, tab: str | None = None) -> None:
        self._work.answers.sync()
        verdicts = self._work.answers.of[target.name]
        new, labels = new if new is None else target.checked_name(new), list(verdicts.labels)
        if all(target.renamed_label(label, {old: new}) == [label] for label in labels) and old not in labels:
            if under := [label for label in labels if target.is_under(label, old)]:
                raise InputError(
                    f"{old!r:.40} has no answers of its own. Change {listed(under)} one by one.",
                    chinese=f"“{old:.40}”本身没有标注，请逐个修改它的子类别。",
                )
            raise InputError(
                f"There is no label {old!r:.40}. The labels are {listed(labels)}.", chinese=f"没有“{old:.40}”这个类别。"
            )
        if new != old:
            self._save([(target, verdicts.renaming(old, new))], tab)
