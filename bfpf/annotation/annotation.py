"""`bfpf.Annotation`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from ..answers.agreement import TeamAgreement, team_agreement
from ..answers.reviewed import as_answered, sources_of
from ..answers.written import remember
from ..data.labels.words import split_names
from ..data.options import Source, is_path, source_name
from ..data.writing.copies import check_copy
from ..evaluation.audit import Audit, Estimate
from ..evaluation.words import telling_words
from ..fitting.choosing import suspects
from ..messages import InputError, log
from ..options import Annotating, read_options, with_options
from ..storage.folders import Name
from ..targets.base import Target
from ..targets.kinds import label_targets
from ..targets.labels import OneLabel, SeveralLabels
from ..targets.reading import is_chinese, read_sheet
from ..tasks.finals import FinalColumns
from ..training.options import require_positive
from .latest import Latest
from .likeness import GROUPS, similar
from .others import model_answers, read_answers
from .queue import Queue, parse_part
from .recording import Recorder
from .result import Given, Result
from .rows import AnnotationRow, Filter, card_rows, table_rows, with_word
from .saving import save_learned, train_on_answers
from .sheet import OpenSheet
from .status import status_of
from .workspace import Workspace

_SUSPECT_MARGIN = 0.4  # Chosen texts are hard ones, so the model often differs a little from a right answer.


class TextGroup(TypedDict):
    words: list[str]
    share: float
    rows: list[AnnotationRow]


class Annotation:
    """A sheet that people label, with a model that learns as they go. Opening the same file again resumes."""

    @with_options
    def __init__(self, data: Source, labels: str | Sequence[str] | None = None, **options: Unpack[Annotating]) -> None:
        """Opens a sheet.

        Args:
            data: A path, a list of rows, a dataset or a data frame, with no labels or some. It is never changed.
            labels: Label names to start with, besides those in `data` and in earlier answers.
        """
        require_positive(max_length=options["max_length"])
        share, person, targets = parse_part(options["part"]), options["person"], options["targets"]
        multi_label, label_column, answers = options["multi_label"], options["label_column"], options["answers"]
        if options["quick"] and options["parent"]:
            raise InputError("--quick uses no teacher. Leave out --quick, or --parent.")
        if share[1] > 1 and not (person or "").strip():
            raise InputError("--part is for a team, whose answers must be told apart. Add --person NAME.")
        if targets and (multi_label or label_column):
            raise InputError("--target names the columns and their kinds. Leave out --multi-label and --label-column.")
        reading = read_options(options, required=("text", "pair"))
        file = Path(answers) if answers else Path(f"{data}.answers.db") if is_path(data) else None
        saved, reading = as_answered([*sources_of(options["reviewed"]), file], reading)
        is_plain = len(saved) < 2 and not any(
            option.endswith((":levels", ":aspects", ":rating", ":entities")) for option in saved
        )
        if not (targets or multi_label or label_column or is_plain):  # One plain column could not show them all.
            targets = saved
        opened = OpenSheet(data, targets or [SeveralLabels() if multi_label else OneLabel()], reading)
        since, predictions, suggestions = options["since"], options["predictions"], options["suggestions"]
        earlier = (
            None if since is None else read_sheet(since, opened.rows.targets, reading.for_other_file(), may_be_new=True)
        )
        named = split_names(labels) if labels else []
        if named and len(opened.rows.targets) > 1:
            raise InputError("--labels is for one column. With several, add each one's labels in the page.")
        self.work = work = Workspace(opened, earlier, file, named, options)
        self._training = {name: options[name] for name in ("base", "parent", "quick", "max_length")}  # type: ignore[literal-required]
        self._given = Given()
        if is_path(predictions) and not Path(str(predictions)).is_file():
            self._given = model_answers(work, str(predictions))
        elif predictions is not None:
            self._given = Given(read_answers(work, predictions, reading), Path(source_name(predictions)).name)
        self._suggested = {
            **self._given.answers,
            **({} if suggestions is None else read_answers(work, suggestions, reading)),
        }
        self._queue = Queue(work, share, options["seed"])
        self._result = Latest(lambda: (work.version(), work.learner.answerable), lambda: Result(work, self._given))
        self.written: dict[str, Estimate] = {}  # the figures of the labels that were last written
        self.written_from: dict[str, object] | None = None  # their file, and the answers and the model behind it
        self.recorder = Recorder(work, self._queue)
        for target in work.targets:
            names = [name for answer in self._suggested.get(target.name, {}).values() for name in target.names(answer)]
            names = [*named, *dict.fromkeys(names)]
            renamings = work.answers.of[target.name].renamings
            self.recorder.add_labels(target, [name for name in names if renamings.of_label(name) == name])
        self.recorder.note_the_sheet()
        work.learner.read(work.task())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the work in the background. Each answer has been saved already."""
        with self.work.lock:
            self.work.answers.log.close()
        for background in (self.work.learner, self._queue.ranking, self._result):
            background.close()

    def wait(self) -> None:
        """Waits until the base has read the texts, and the teacher its sample of them."""
        self._refresh()
        self.work.learner.read(self.work.task())
        self.work.learner.wait()

    def _refresh(self) -> None:
        with self.work.lock:
            self.work.refresh()
            self.recorder.note_the_sheet()

    @property
    def labels(self) -> list[str]:
        """Those of the first target."""
        return list(self.work.targets[0].labels)

    @property
    def multi_label(self) -> bool:
        return self.work.answers.targets[0].kind == "several"

    def status(self) -> dict[str, Any]:
        """Counts of the texts, of their answers, and of those that the base and the teacher have read."""
        with suppress(InputError):  # The sheet may be half saved. Writing reads it again, and says what is wrong.
            self._refresh()
        with self.work.lock:
            status = status_of(self.work, self._queue, self._given)
        return {
            **status,
            "learned": self.work.learner.version,
            "model": (result := self._result.peek()) and result.model,
        }

    # What a person does.

    def add_label(self, name: str, *, description: str | None = None, target: str | None = None) -> None:
        """Adds a label, or gives one a line of description."""
        with self.work.lock:
            self.recorder.add_labels(self.work.target(target), [name], description)

    def rename(self, old: str, new: str, *, target: str | None = None) -> None:
        """Renames a label in every answer. If `new` is a label already, the two are merged."""
        with self.work.lock:
            self.recorder.rename(self.work.target(target), old, self.work.target(target).checked_name(new))

    def delete_label(self, name: str, *, target: str | None = None) -> None:
        """Takes a label out of every answer. A text that had no other is open again. Its sub-labels stay."""
        with self.work.lock:
            self.recorder.rename(self.work.target(target), name, None)

    def answer(self, id: int, label: object) -> None:
        """Saves a row's label, its list of labels or of entities, or a mapping of those under their targets' names.

        A new name becomes a label. An answer to a text in dispute settles it.
        """
        with self.work.lock:
            self.recorder.answer(self.number(id), label)

    def answer_many(self, ids: Sequence[int], label: object, *, overwrite: bool = False) -> int:
        """Gives many rows one answer, which never counts for the audit, and returns how many it changed.

        People's answers stay, unless they are to be overwritten. One of several labels, or of entities, gains these.
        """
        with self.work.lock:
            return self.recorder.answer_many(list(map(self.number, ids)), label, overwrite)

    def mark_everywhere(self, text: str, *, label: str | None = None, target: str | None = None) -> int:
        """Makes a string an entity in every text that holds it, and returns how many do."""
        with self.work.lock:
            return self.recorder.mark_everywhere(self.work.target(target), text, label)

    def skip(self, id: int) -> None:
        """Leaves a row to the model. It is not offered for labelling again."""
        with self.work.lock:
            self.recorder.skip(self.number(id))

    def undo(self) -> AnnotationRow | None:
        """Takes back this person's last answer, skip, renaming or deletion, and returns its row if it has one."""
        with self.work.lock:
            undone = self.work.answers.undo()
            keys = {event["key"] for event in undone if event["event"] in ("answer", "skip")}
            if len(keys) != 1 or (number := self.work.sheet.numbers.get(keys.pop())) is None:
                return None
            self._queue.offer_again(number, undone)
        return self.rows([number])[0]

    # What a person is shown.

    def next(self, count: int = 1, *, wait: bool = True) -> list[AnnotationRow]:
        """The rows that will teach most: first a typical one of each group, and then those of least certainty.

        Args:
            count: How many to give. They are given again until they are answered or skipped.
            wait: Refit the model to the latest answers first. Otherwise that happens in the background.
        """
        require_positive(count=count)
        ranking = self._queue.ranked(wait)
        with self.work.lock:
            return card_rows(
                self.work,
                numbers := self._queue.next(count, ranking),
                ranking.learned,
                self._suggested,
                [False] * len(numbers),
                True,
            )

    def mistakes(self, count: int = 1, *, wait: bool = True) -> list[AnnotationRow]:
        """Answered rows that the model doubts. One that is answered again or skipped is not offered a second time."""
        learned, numbers = self._queue.ranked(wait).learned, []
        with self.work.lock:
            sheet, training = self.work.sheet, self.work.for_training()
            for target in label_targets(learned.model.targets) if learned else ():
                answers, rechecked = training[target.name], self.work.answers.of[target.name].rechecked
                if learned and len(answers) >= GROUPS and target.fitted(answers.values(), target.labels) == target:
                    own = [
                        number for number in answers if sheet.repeats[number] and sheet.keys[number] not in rechecked
                    ]
                    texts, given = [sheet.texts[number] for number in own], [answers[number] for number in own]
                    numbers += [
                        own[place] for place, _ in suspects(learned.model, target, texts, given, _SUSPECT_MARGIN)
                    ]
        return self.rows(list(dict.fromkeys(numbers))[:count])

    def groups(self) -> list[TextGroup]:
        """Groups of like texts with their telling words, largest first, from which to think of labels."""
        with self.work.lock:
            groups, texts = self._queue.groups, self.work.sheet.texts
            shown = [list(islice(filter(self._queue.is_open, group.members), 3)) for group in groups]
        words = telling_words([[texts[number].text for number in group.members] for group in groups])
        return [
            {"words": telling, "share": group.share, "rows": self.rows(numbers)}
            for group, telling, numbers in zip(groups, words, shown, strict=True)
        ]

    def search(
        self, word: str | None = None, *, like: int | None = None, count: int | None = None
    ) -> list[AnnotationRow]:
        """The rows that hold a word, answered or not, or the `count` (20) that are most like the row `like`."""
        order = list(self.work.sheet.records) if like is None else similar(self.work, self.number(like))
        others = [
            number for number in with_word(self.work, order, word) if number != like and self.work.sheet.repeats[number]
        ]
        return self.rows(others[: count or (None if like is None else 20)])

    def rows(self, ids: Sequence[int]) -> list[AnnotationRow]:
        learned = self._queue.ranked(wait=False).learned
        with self.work.lock:
            numbers = list(map(self.number, ids))
            return card_rows(
                self.work, numbers, learned, self._suggested, [number in self._queue.drawn for number in numbers]
            )

    def matching(self, *, wait: bool = True, **filters: Any) -> list[int]:
        """The ids of the rows that pass the filters `word`, `label`, `source`, `doubtful` and `target`."""
        result = self._result.get(wait)
        with self.work.lock:
            return Filter(**filters).numbers(self.work, result)

    def table(self, start: int = 0, count: int = 50, *, wait: bool = True, **filters: Any) -> dict[str, Any]:
        """Some of the `matching` rows, with the answer that each would be written with, its source and its score."""
        numbers = self.matching(wait=wait, **filters)
        result = self._result.get(wait=False)
        with self.work.lock:
            rows = table_rows(self.work, numbers[start : start + count], result)
            verdicts = self.work.answers.of[Filter(**filters).target_in(self.work).name]
            keys = map(self.work.sheet.keys.__getitem__, numbers)
            answered = sum(key in verdicts.answered or key in verdicts.disputed for key in keys)
            return {"total": len(numbers), "answered": answered, "rows": rows, "is_current": self._result.is_current()}

    def agreement(self, target: str | None = None) -> TeamAgreement:
        """How well the people who answered the same texts agree."""
        with self.work.lock:
            return team_agreement(self.work.answers.of[self.work.target(target).name])

    def disagreements(self) -> list[AnnotationRow]:
        """The rows in dispute. Each person's answer is in `targets`, under `said`."""
        with self.work.lock:
            keys = dict.fromkeys(key for verdicts in self.work.answers.of.values() for key in verdicts.disputed)
            numbers = [self.work.sheet.numbers[key] for key in keys if key in self.work.sheet.numbers]
        return self.rows(numbers)

    def audit(self, count: int = 100) -> list[AnnotationRow]:
        """Rows drawn at random, with no suggestion. Those that a figure still needs come first."""
        require_positive(count=count)
        self._refresh()
        with self.work.lock:
            numbers = self._queue.audit(count)
        return self.rows(numbers)

    # The result.

    def estimate(self, *, wait: bool = True) -> Any:
        """How accurate the labels are that the model would write, and each label's share, by the audit alone.

        With several columns, there is an `Estimate` for each under `"targets"`. `wait` is as in `write`.
        """
        result = self.result(wait)
        estimates = self.estimates(result)
        for target in result.targets:
            audit = self.audit_of(target)
            estimates[target.columns[-1].name]["curve"] = [] if audit.reason else result.curve(target, audit)
        named = {"targets": estimates} if result.targets[0].name else {}
        return named if len(estimates) > 1 else {**next(iter(estimates.values())), **named}

    def audit_of(self, target: Target) -> Audit:
        with self.work.lock:
            return self._queue.audit_of(target)

    def result(self, wait: bool) -> Result:
        """The model's labels as they now are."""
        (self.wait if wait else self._refresh)()
        self.work.learner.read_all()
        return self._result.get()

    def estimate_of(self, model: Name) -> dict[str, Estimate]:
        """The audit's figures for another model, such as one that was tuned, under each column's name."""
        return self.estimates(Result(self.work, model_answers(self.work, model)))

    def estimates(self, result: Result) -> dict[str, Estimate]:
        with self.work.lock:
            return {
                name: figures
                for target in result.targets
                for name, figures in result.estimates(target, self._queue.audit_of(target)).items()
            }

    def write(self, out: Name, *, wait: bool = True, chinese: bool | None = None) -> Path:
        """Writes the input as it now is, with each row's final labels, their source and their score, and the counts.

        Args:
            out: An .xlsx file, or a .csv or .jsonl file, beside which the counts go in a file of their own.
            wait: Wait for the teacher to read its sample. Otherwise the model has learned from what it has read so far.
            chinese: Whether the counts are in Chinese. By default they are if the sheet's headers are.
        """
        work, sheet = self.work, self.work.sheet
        check_copy(sheet.source, Path(out))
        result = self.result(wait)
        with work.lock:
            if result.count < len(sheet.texts):
                raise InputError(
                    f"{sheet.rows.reader.name} gained rows just now. Write again.",
                    chinese="写出时表格有改动，请再写一次。",
                )
            columns = FinalColumns(result.targets, Path(out).suffix.lower() == ".jsonl", has_scores=True)
            cells = [
                columns.cells(
                    row.text,
                    [
                        result.finals(target, number, sheet.rows.answers[target.name][place])
                        for target in result.targets
                    ],
                )
                for place, (row, number) in enumerate(zip(sheet.rows.texts, sheet.owners, strict=True))
            ]
            self.written = self.estimates(result)
            self.written_from = {
                "file": str(Path(out).resolve()),
                "version": work.answers.version,
                "model": result.model,
            }
            language = is_chinese(sheet.rows.reader, result.targets) if chinese is None else chinese
            sheet.write(Path(out), columns.headers, cells, columns.table(language, result.model, self.written))
            remember(columns.marks)
        log.info(f"Saved to {out}")
        return Path(out)

    def train(self, out: Name, *, wait: bool = True, **options: Any) -> Path:
        """Saves the model whose labels `write` writes. `wait` is as there.

        With any of `train_model`'s `options`, that makes another model of the same answers, and may tune or narrow it.
        """
        (self.wait if wait and not options else self._refresh)()
        return train_on_answers(self.work, out, self._training | options) if options else save_learned(self.work, out)

    def number(self, id: int) -> int:
        if not isinstance(id, Integral) or not 0 <= id < len(self.work.sheet.keys):
            raise InputError(
                f"There is no row with the id {id!r:.40}. Use the `id` that `next` gave.",
                chinese="找不到这一行，请刷新页面。",
            )
        return int(id)
