"""`bfpf train model`, `classifier` and `ner`. Each reads a task, plans its steps, and calls `train`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from ..answers.reviewed import as_answered, sources_of
from ..data.options import ReadOptions, Source
from ..fitting.architecture import kind_for
from ..fitting.task import Task
from ..messages import InputError, log
from ..options import ClassifierTraining, SheetTraining, Training, read_options, with_options
from ..storage.folders import Kind, Name
from ..targets.base import Sheet, Target
from ..targets.entities import Entities
from ..targets.kinds import entity_targets, taught_targets
from ..targets.labels import OneLabel, SeveralLabels
from ..targets.reading import read_sheet
from ..teaching.files import is_file, read_teacher_file
from ..teaching.models import open_teacher
from ..training.options import NARROWEST, Deadline, Hyperparameters, require_positive
from ..training.runs import Run, open_run
from .pcbert.cbert import Pcbert, read_pcbert
from .plan import plan_steps
from .task import TrainedTeacher, make_task, read_unlabelled
from .teachers import Teachers, parents_of
from .train import train, train_architecture


@with_options
def train_model(
    data: Source, out: Name, *, targets: str | Sequence[str] | None = None, **options: Unpack[SheetTraining]
) -> Path:
    """Trains one model for several columns of a sheet, as `bfpf train model` does, and returns its folder.

    Args:
        data: The sheet: a path, a list of rows, a dataset or a data frame. A row may answer any of the targets.
        out: The folder to save the model in.
        targets: Each is COLUMN for one label a text, COLUMN:several, COLUMN:aspects, COLUMN:rating,
            COLUMN,COLUMN:levels or COLUMN:entities. By default, they are those of the files of answers in `reviewed`.
    """
    with _started(out, "classifier", options) as command:
        saved, command.reading = as_answered(sources_of(options["reviewed"]), command.reading)
        may_be_new = options["teacher"] is not None or options["reviewed"] is not None
        rows = read_sheet(data, targets or saved, command.reading, may_be_new=may_be_new)
        command.read_teacher(rows.targets)
        return command.train(command.task(rows, reviewed=options["reviewed"]))


@with_options
def train_classifier(
    data: Source | None,
    out: Name,
    *,
    multi_label: bool = False,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    **options: Unpack[ClassifierTraining],
) -> Path:
    """Trains a text classifier, as `bfpf train classifier` does, and returns its folder.

    Args:
        data: The labelled examples: a path, a list of rows, a dataset or a data frame. Rows with no label join the
            pool. It is not needed if `teacher`, or `labels` and `unlabeled`, are given.
        out: The folder to save the model in.
        multi_label: Read several labels from a cell such as 价格、油耗, or from a 0/1 column for each label. Lists of
            labels need no option.
        labels: The label names, with commas between them, when there are no examples.
        label_words: A word for each label, as a mapping or a file.
        template: The template of the model and of its teacher, such as 很[MASK]。{text}.
    """
    with _started(out, "classifier", options, multi_label=multi_label) as command:
        _, command.reading = as_answered(sources_of(options["reviewed"]), command.reading)
        teacher = command.read_teacher([SeveralLabels() if multi_label else OneLabel()])
        is_several = multi_label or (teacher and teacher.targets[0].kind == "several")
        rows = read_sheet(
            [] if data is None else data, [SeveralLabels() if is_several else OneLabel()], command.reading
        )
        naming = {"labels": labels, "label_words": label_words, "template": template}
        return command.train(command.task(rows, reviewed=options["reviewed"], **naming))


@with_options
def train_ner(
    data: Source | None,
    out: Name,
    *,
    source: Source | None = None,
    lexicon: Name | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    utf16_offsets: bool = False,
    **options: Unpack[Training],
) -> Path:
    """Trains a named-entity tagger, as `bfpf train ner` does, and returns its folder.

    Args:
        data: The tagged examples: a path, a list of rows, a dataset or a data frame. Rows that are not annotated
            join the pool. It is not needed if `teacher` is given.
        out: The folder to save the model in.
        source: A large tagged set, or a tagger trained on one. It turns on PCBERT.
        lexicon: A word list, word2vec vectors, or the word jieba. It turns on the lexicon adapter.
        label_words: A Chinese name for each type of `source`, as a mapping or a file.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
    """
    if options["teacher"] is not None and (source, lexicon) != (None, None):
        raise InputError("--teacher is trained already. Leave out --lexicon and --source, which train one.")
    if options["quick"] and (source, lexicon) != (None, None):
        raise InputError("--lexicon and --source take gradient steps. Leave out those, or --quick.")
    if options["minutes"] and source is not None:
        raise InputError("--minutes cannot limit the stages of PCBERT. Leave out --minutes or --source.")
    with _started(out, "tagger", options, utf16_offsets=utf16_offsets) as command:
        command.read_teacher([Entities()])
        pcbert = read_pcbert(source, lexicon, label_words, command.reading.for_other_file("train"))
        task = command.task(read_sheet([] if data is None else data, [Entities()], command.reading))
        if kind_for(task.targets) != "tagger" and pcbert:
            raise InputError("Some entities are nested, which --lexicon and --source cannot learn. Leave those out.")
        return command.train(task, pcbert)


@dataclass
class _Command:
    """What the three commands do alike."""

    options: Training
    reading: ReadOptions
    run: Run
    deadline: Deadline | None
    teacher: TrainedTeacher | None = None

    def read_teacher(self, targets: Sequence[Target]) -> TrainedTeacher | None:
        if isinstance(given := self.options["teacher"], str | os.PathLike) and not is_file(given):
            self.teacher = open_teacher(given)
        elif given is not None:
            has_parent = bool(self.options["parent"]) or self.options["unlabeled"] is not None
            self.teacher = replace(
                read_teacher_file(given, targets, self.reading.for_other_file("train")), teaches_parent=has_parent
            )
        return self.teacher

    def task(self, rows: Sheet, **details: Any) -> Task:
        options = self.options
        pool = read_unlabelled(options["unlabeled"], self.reading, options["max_unlabeled"])
        return make_task(
            rows, pool, options["eval"], self.reading, teacher=self.teacher, max_length=options["max_length"], **details
        )

    def train(self, task: Task, pcbert: Pcbert | None = None) -> Path:
        options = self.options
        if options["quick"] and not task.examples:
            raise InputError("--quick needs labelled examples, and there are none. Leave it out.")
        if options["adapter"] and entity_targets(task.targets) and kind_for(task.targets) != "tagger":
            raise InputError("An adapter cannot hold nested entities, or columns of them. Leave out --adapter.")
        plan = plan_steps(task, options, self.deadline, keeps_width=bool(pcbert and not task.pool))
        teachers = Teachers(self.teacher, parents_of(options["parent"]), pcbert, bool(pcbert and pcbert.source))
        if not options["quick"] and teachers.can_teach(task, plan):
            return train(task, plan, teachers, self.run)
        if pcbert and options["adapter"]:
            raise InputError(
                "An adapter cannot hold a lexicon or P-BERT. Add --unlabeled, so that they teach a plain one."
            )
        if not (options["quick"] or plan.is_tuned or task.pool) and taught_targets(task.targets):
            log.info("Every text has its labels, so a teacher has none to teach on. Texts in --unlabeled would help.")
        return train_architecture(task, plan, pcbert, self.run) if pcbert else train(task, plan, None, self.run)


@contextmanager
def _started(out: Name, kind: Kind, options: Training, **reading: bool) -> Iterator[_Command]:
    """Refuses the options that cannot go together, and reserves `out`."""
    Hyperparameters.of(options)
    minutes, width, teacher, parents = (
        options["minutes"],
        options["width"],
        options["teacher"],
        parents_of(options["parent"]),
    )
    require_positive(minutes=minutes, layers=options["layers"], lora_rank=options["lora_rank"] or None)
    require_positive(max_length=options["max_length"], max_unlabeled=options["max_unlabeled"])
    if options["adapter"] and (options["small"] or width is not None):
        raise InputError("An adapter sits on the base as it is. Leave out --adapter, or --small and --width.")
    if width is not None and width < NARROWEST:
        raise InputError(f"--width must be at least {NARROWEST}, not {width}.")
    if options["quick"] and (parents or teacher is not None):
        raise InputError("--quick uses no teacher. Leave out --quick, or --parent and --teacher.")
    if teacher is not None and parents and not is_file(teacher):
        raise InputError("--teacher is trained already. Leave out --parent, which trains one.")
    files = read_options(options, **reading).beside(options["unlabeled"], options["eval"], teacher)
    with open_run(out, kind, options["adapter"], sources=(options["base"], *parents)) as run:
        yield _Command(options, files, run, Deadline(minutes) if minutes else None)
