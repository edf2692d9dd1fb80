"""What a model is to learn, read and checked before any model is opened."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..answers.reviewed import training_rows, with_reviewed
from ..data.checks import warn_of_cut_texts
from ..data.columns import require_named_columns
from ..data.entities.reading import no_entities_error
from ..data.examples import Example
from ..data.labels.reading import no_label_error
from ..data.labels.words import read_label_words, split_names
from ..data.options import ReadOptions, Reviewed, Source
from ..data.texts import LONGEST_WHOLE, MOST_ROWS, WINDOW, length_for, sample, sample_texts
from ..fitting import templates
from ..fitting.task import Task, Unlabelled
from ..messages import InputError, listed, log
from ..storage.folders import Name
from ..targets.base import Answered, Sheet, Target
from ..targets.entities import Entities
from ..targets.kinds import described, entity_targets, label_targets
from ..targets.labels import LabelTarget
from ..targets.reading import read_test
from ..teaching.files import FileTeacher
from ..teaching.models import ModelTeacher

MAX_LABELS, MAX_TYPES = 1000, 100
TrainedTeacher = FileTeacher | ModelTeacher


def read_unlabelled(source: Source | None, reading: ReadOptions, most: int | None) -> Unlabelled:
    if source is None:
        return Unlabelled([], 0, most)
    return Unlabelled(
        *sample_texts(source, reading.for_other_file("unlabeled", "train"), max(most or 0, MOST_ROWS)), most
    )


def make_task(
    sheet: Sheet,
    unlabelled: Unlabelled,
    test: Source | None,
    reading: ReadOptions,
    *,
    teacher: TrainedTeacher | None = None,
    reviewed: Reviewed = None,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    max_length: int | None = None,
) -> Task:
    """A `teacher` that is trained already brings its labels and, if it is a file, the pool or further examples."""
    file = teacher if isinstance(teacher, FileTeacher) else None
    others = [*(file.texts if file else ()), *unlabelled.texts]
    answers = None if reviewed is None else with_reviewed(sheet, reviewed)
    if answers:
        sheet = training_rows(sheet, answers, others)
    examples, name = sheet.examples(), sheet.reader.name
    if not examples and not teacher and entity_targets(sheet.targets) and not sheet.targets[0].name:
        raise no_entities_error(sheet.reader, sheet.texts)
    if sheet.texts and not examples and not (labels or label_words or teacher or sheet.targets[0].name):
        raise no_label_error(sheet.reader, sheet.texts)
    sheet.reader.log_columns()
    if entity_targets(sheet.targets):
        max_length = max_length or WINDOW
    else:
        warn_of_cut_texts(sheet.texts, max_length := max_length or length_for([*sheet.texts, *others]))

    if teacher and described(teacher.targets) != described(sheet.targets):
        raise InputError(
            f"--teacher is {described(teacher.targets)}, and this is to be {described(sheet.targets)}. Give one of "
            "that kind."
        )
    taught = {target.name: target for target in teacher.targets} if teacher else {}
    words, is_model = (
        read_label_words(label_words) if label_words is not None else {},
        isinstance(teacher, ModelTeacher),
    )
    checked: list[Target] = [
        *(
            _with_words(target, examples, taught.get(target.name), is_model, split_names(labels), words, name)
            for target in label_targets(sheet.targets)
        ),
        *(_with_types(target, examples, taught.get(target.name), name) for target in entity_targets(sheet.targets)),
    ]
    targets = sorted(checked, key=lambda target: list(sheet.answers).index(target.name))

    # A row that lacks an answer for some target is in the pool, so that the teacher gives it that one.
    rest = [row for row, count in zip(sheet.texts, sheet.counts(), strict=True) if count < len(targets)]
    if file and not file.teaches_parent:
        unlabelled = file.pool(_complete_texts(examples), unlabelled.most)
    elif rest:
        log.info(f"{name}: {len(sheet) - len(rest):,} rows are labelled, and the other {len(rest):,} are the pool.")
        kept, _ = sample([*rest, *unlabelled.texts], max(unlabelled.most or 0, MOST_ROWS))
        unlabelled = Unlabelled(kept, unlabelled.offered + len(rest), unlabelled.most)
    if is_model and not unlabelled.texts:
        raise InputError("--teacher teaches on unlabelled text. Add --unlabeled.")
    if not (examples or unlabelled.texts or file):
        raise InputError("With no labelled examples, give texts to learn from in --unlabeled.")

    columns = sheet.reader.remembered_columns()
    held_out = sheet.select([])
    if test is not None:
        scored = read_test(test, targets, reading.with_remembered(columns).for_test()).examples()
        held_out = scored.select(place for place, row in enumerate(scored.texts) if not row.is_blank)
    require_named_columns(reading)
    if file and file.teaches_parent:
        examples = file.added_to(examples, held_out.texts)
    task = Task(targets, examples, unlabelled, _unseen(held_out, examples), False, template, columns, max_length)
    if unlabelled.texts and set(unlabelled.texts) <= set(task.test.texts):
        raise InputError("Every unlabelled text is also in --eval. Give other texts, or leave out --eval.")
    return _with_pairs(replace(task, rules=answers.rules() if answers else []))


def _unseen(test: Answered, examples: Answered) -> Answered:
    """The rows of `--eval` that are not among the examples, so that its scores are of held-out texts."""
    known = set(examples.texts)
    others = test.select(place for place, row in enumerate(test.texts) if row not in known)
    if others and len(others) < len(test):
        log.info(f"{len(test) - len(others):,} rows of --eval are also among the examples, so they are not scored.")
    elif test and not others:
        log.warning("Every row of --eval is also among the examples, so its scores are of training texts.")
    return others or test


def _complete_texts(examples: Answered) -> list[Example]:
    """Those that have an answer for every target, and so need no teacher."""
    return [row for row, count in zip(examples.texts, examples.counts(), strict=True) if count == len(examples.answers)]


def _with_pairs(task: Task) -> Task:
    if entity_targets(task.targets):
        if paired := next((row for row in task.examples.texts if row.pair), None):
            raise InputError(f"{paired.where}: entities are found in single texts. Leave out the second text's column.")
        singles = [Example(row.text) for row in task.unlabelled.texts]
        return replace(task, unlabelled=replace(task.unlabelled, texts=singles))
    pairs = any(row.pair for row in task.examples.texts or task.unlabelled.texts)
    for row in (*task.examples.texts, *task.unlabelled.texts, *task.test.texts):
        if (pairs and row.pair is None) or (row.pair and not pairs):
            raise InputError(
                f"{row.where or '--teacher'}: pairs and single texts are mixed. Give all rows a `text_pair`, or none."
            )
    if task.template is not None:
        templates.check(task.template, pairs)
    if pairs and task.max_length > LONGEST_WHOLE:
        raise InputError(f"--max-length must be at most {LONGEST_WHOLE} for pairs, which cannot be read in windows.")
    return replace(task, pairs=pairs)


def _with_types(target: Entities, examples: Answered, taught: Target | None, source: str) -> Entities:
    has_examples = bool(examples.of(target)[0])
    if taught and has_examples and (extra := sorted(set(taught.labels) - set(target.labels))):
        raise InputError(f"--teacher finds {listed(extra)}, which the examples lack. Add an example of each.")
    if taught and (unknown := sorted(set(target.labels) - set(taught.labels))):
        raise InputError(
            f"--teacher never finds {listed(unknown)}, so its texts would teach the student to miss those. Name the "
            "types alike, or leave those out of the examples."
        )
    if isinstance(taught, Entities) and (not target.labels or len(taught.tag_sets) > len(target.tag_sets)):
        target = taught.with_usual_tags()
    if target.name and not target.labels:
        raise InputError(
            f"{source}: {target.name!r} has no entity. Copy each row's entities from its text, with 、 between several."
        )
    if not 1 <= len(target.labels) <= MAX_TYPES:
        raise InputError(f"{source}: {len(target.labels)} entity types. A tagger needs from 1 to {MAX_TYPES}.")
    if len(target.tag_sets) > 1:
        log.info(
            f"Some entities are nested, so their types are learned in {len(target.tag_sets)} sets that may overlap."
        )
    return target


def _with_words(
    target: LabelTarget,
    examples: Answered,
    taught: Target | None,
    is_model: bool,
    named: list[str],
    words: dict[str, str],
    source: str,
) -> LabelTarget:
    """The target with all of its labels, and the word that stands for each."""
    counts = Counter(label for answer in examples.of(target)[1] for label in answer)
    source += f", {target.name}" * bool(target.name)
    given = {*target.labels, *named}
    if taught:
        strays = sorted(given - set(taught.labels))
        if strays and (is_model or len(strays) == len(given)):
            raise InputError(
                f"--teacher has the labels {listed(taught.labels)}, and not {listed(strays)}. Name them alike."
            )
        if given and (extra := sorted(set(taught.labels) - given)):
            log.warning(f"--teacher also gives {listed(extra)}, which no example has. The model learns these too.")
    elif not target.is_exclusive and not examples:
        raise InputError("A multi-label task needs labelled examples, or a --teacher.")
    target = target.fitted([], {*given, *(taught.labels if taught else () if counts else words)} - {""})
    if len(labels := target.labels) < 2:
        problem = f"only the label {listed(labels)}" if labels else "no labelled texts"
        raise InputError(
            f"{source}: {problem}. Give examples of two labels or "
            f"more{'' if target.name else ', or --labels and --unlabeled'}."
        )
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"{source}: {len(labels):,} labels, and the limit is {MAX_LABELS:,}. Check "
            f"{'--target' if target.name else '--label-column'}."
        )
    if strays := [label for label in words if label not in labels]:
        if len(strays) == len(words):
            raise InputError(f"--label-words names {listed(strays)}, but the labels are {listed(labels)}.")
        log.warning(f"--label-words names {listed(strays)}, which no example has.")
    if counts and not taught and (unshown := target.without_examples(counts)):
        raise InputError(f"{source}: no example of {listed(unshown)}. Give each label one, or give no examples at all.")
    if not taught and (lone := target.without_examples(label for label in counts if counts[label] > 1)) and counts:
        log.warning(f"Only one example of {listed(lone)}. A few more would help.")

    target = replace(
        target, words=tuple(words.get(label) or target.word_for(label, bool(counts or taught)) for label in labels)
    )
    if (
        not counts
        and not taught
        and (nameless := [label for label, word in zip(labels, target.words, strict=True) if not word])
    ):
        raise InputError(f"With no examples, {listed(nameless)} need a word each. Give them in --label-words.")
    return target
