"""A classification task, read and checked before any model is opened."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..data.checks import check_examples
from ..data.columns import require_named_columns
from ..data.examples import Example
from ..data.labels.reading import labels_of, no_label_error, read_labelled_test, read_training
from ..data.labels.review_sheet import Reviewed, with_answers
from ..data.labels.words import read_label_words, split_names, word_for
from ..data.options import ReadOptions, Source
from ..data.texts import USUAL_LENGTH, length_for
from ..distill.features import templates
from ..distill.features.features import LONGEST_WHOLE
from ..distill.pool import Unlabelled, check_against_test, unseen, with_more
from ..distill.teachers.files import LabelFile, pool_of
from ..distill.teachers.models import ClassifierTeacher
from ..messages import InputError, listed, log
from ..storage.folders import Name

MAX_LABELS = 1000
LabelWords = dict[str, str | None]  # each label, in the model's order, with the word that stands for it


@dataclass(frozen=True)
class Task:
    examples: list[Example]
    label_words: LabelWords
    unlabelled: Unlabelled
    test: list[Example]
    pairs: bool = False
    template: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the training file's, for the model to remember
    multi_label: bool = False
    max_length: int = USUAL_LENGTH

    @property
    def labels(self) -> list[str]:
        return list(self.label_words)


def read_task(
    data: Source | None,
    unlabelled: Unlabelled,
    test: Source | None,
    reading: ReadOptions,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    max_length: int | None = None,
    teacher: LabelFile | ClassifierTeacher | None = None,
    reviewed: Reviewed = None,
) -> Task:
    """A `teacher` that is trained already brings its labels and, if it is a file, the pool."""
    reading = replace(reading, multi_label=reading.multi_label or bool(teacher and teacher.multi_label))
    found, _ = with_answers(read_training([] if data is None else data, reading), reviewed)
    examples = [row for row in found.rows if row.is_labelled]
    if found.rows and not examples and not (labels or label_words or teacher):
        raise no_label_error(found)
    found.reader.log_columns()
    others = teacher.texts if isinstance(teacher, LabelFile) else unlabelled.texts
    max_length = max_length or length_for([*found.rows, *others])
    check_examples(found.reader.name, found.rows, max_length)
    if teacher and found.multi_label and not teacher.multi_label:
        raise InputError(
            "The examples have several labels a text, and --teacher gives one. Give a multi-label teacher."
        )
    known = _with_teachers_labels(examples, labels, teacher) if teacher else None
    words = _label_words(examples, known or labels, label_words, found.reader.name, taught=bool(teacher))
    if isinstance(teacher, LabelFile):
        unlabelled = pool_of(teacher, examples, unlabelled.most)
    elif rest := [row for row in found.rows if not row.is_labelled]:
        log.info(f"{found.reader.name}: {len(examples):,} rows are labelled, and the other {len(rest):,} are the pool.")
        unlabelled = with_more(unlabelled, rest)
    if teacher and not unlabelled.texts:
        raise InputError("--teacher teaches on unlabelled text. Add --unlabeled.")
    if not examples and not unlabelled.texts:
        raise InputError("With no labelled examples, give texts to learn from in --unlabeled.")
    if found.multi_label and not (examples or teacher):
        raise InputError("A multi-label task needs labelled examples, or a --teacher.")
    columns = found.reader.remembered_columns()
    for_test = replace(reading.with_remembered(columns), multi_label=found.multi_label).for_test()
    held_out = [] if test is None else read_labelled_test(test, for_test, list(words))
    require_named_columns(reading)
    pairs = any(row.pair for row in examples or unlabelled.texts)
    for row in (*examples, *unlabelled.texts, *held_out):
        if (pairs and row.pair is None) or (row.pair and not pairs):
            raise InputError(
                f"{row.where or '--teacher'}: pairs and single texts are mixed. Give all rows a `text_pair`, or none."
            )
    if template is not None:
        templates.check(template, pairs)
    if pairs and max_length > LONGEST_WHOLE:
        raise InputError(f"--max-length must be at most {LONGEST_WHOLE} for pairs, which cannot be read in windows.")
    check_against_test(unlabelled, held_out := unseen(held_out, examples))
    return Task(examples, words, unlabelled, held_out, pairs, template, columns, found.multi_label, max_length)


def _with_teachers_labels(
    examples: list[Example], names: str | Sequence[str] | None, teacher: LabelFile | ClassifierTeacher
) -> list[str]:
    own = {*labels_of(examples), *split_names(names)}
    strays = sorted(own - set(teacher.labels))
    if strays and (isinstance(teacher, ClassifierTeacher) or len(strays) == len(own)):
        raise InputError(
            f"--teacher has the labels {listed(teacher.labels)}, and not {listed(strays)}. Name them alike."
        )
    if own and (extra := sorted(set(teacher.labels) - own)):
        log.warning(f"--teacher also gives {listed(extra)}, which no example has. The model learns these too.")
    return sorted({*own, *teacher.labels})


def _label_words(
    examples: list[Example],
    names: str | Sequence[str] | None,
    given: Name | Mapping[str, str] | None,
    source: str,
    taught: bool,
) -> LabelWords:
    words = read_label_words(given) if given is not None else {}
    counts = Counter(labels_of(examples))
    labels = sorted({*counts, *split_names(names), *(() if counts or taught else words)} - {""})
    if len(labels) < 2:
        found = f"only the label {listed(labels)}" if labels else "no labelled texts"
        raise InputError(f"{source}: {found}. Give examples of two labels or more, or --labels and --unlabeled.")
    if len(labels) > MAX_LABELS:
        raise InputError(f"{source}: {len(labels):,} labels, and the limit is {MAX_LABELS:,}. Check --label-column.")
    if strays := [label for label in words if label not in labels]:
        if len(strays) == len(words):
            raise InputError(f"--label-words names {listed(strays)}, but the labels are {listed(labels)}.")
        log.warning(f"--label-words names {listed(strays)}, which no example has.")
    if counts and not taught and (unshown := [label for label in labels if not counts[label]]):
        raise InputError(f"{source}: no example of {listed(unshown)}. Give each label one, or give no examples at all.")
    if not taught and (lone := [label for label in labels if counts[label] == 1]):
        log.warning(f"Only one example of {listed(lone)}. A few more would help.")

    result = {label: words.get(label) or word_for(label, has_examples=bool(counts) or taught) for label in labels}
    if not counts and not taught and (nameless := [label for label, word in result.items() if not word]):
        raise InputError(f"With no examples, {listed(nameless)} need a word each. Give them in --label-words.")
    return result
