"""An NER task, read and checked before any model is opened."""

from dataclasses import dataclass

from ..data.columns import require_named_columns
from ..data.entities.reading import check_entities, read_entities, read_tagged_test, require_examples
from ..data.examples import Example, TaggedExample, entity_types
from ..data.options import ReadOptions, Source
from ..distill.pool import Unlabelled, check_against_test, unseen, with_more
from ..distill.teachers.files import EntityFile, pool_of
from ..distill.teachers.models import TaggerTeacher
from ..messages import InputError, listed, log

MAX_TYPES = 100


@dataclass(frozen=True)
class Task:
    examples: list[TaggedExample]
    labels: list[str]
    unlabelled: Unlabelled
    test: list[TaggedExample]
    columns: dict[str, str]  # the training file's, for the model to remember


def read_task(
    data: Source | None,
    unlabelled: Unlabelled,
    test: Source | None,
    reading: ReadOptions,
    teacher: EntityFile | TaggerTeacher | None = None,
) -> Task:
    """A `teacher` that is trained already brings its types and, if it is a file, the pool."""
    found = read_entities([] if data is None else data, reading.for_training())
    found.reader.log_columns()
    check_entities(found if teacher else require_examples(found))
    examples, name = found.examples, found.reader.name
    labels = entity_types(examples)
    if isinstance(teacher, TaggerTeacher) and not (unlabelled.texts or found.unannotated):
        raise InputError("--teacher teaches on unlabelled text. Add --unlabeled.")
    if teacher and examples and (extra := sorted(set(teacher.labels) - set(labels))):
        raise InputError(f"--teacher finds {listed(extra)}, which the examples lack. Add an example of each.")
    if teacher and (unknown := sorted(set(labels) - set(teacher.labels))):
        raise InputError(
            f"--teacher never finds {listed(unknown)}, so its texts would teach the student to miss those. Name the "
            "types alike, or leave those out of the examples."
        )
    labels = labels or (teacher.labels if teacher else [])
    if not 1 <= len(labels) <= MAX_TYPES:
        raise InputError(f"{name}: {len(labels)} entity types. A tagger needs from 1 to {MAX_TYPES}.")
    if isinstance(teacher, EntityFile):
        unlabelled = pool_of(teacher, texts_of(examples), unlabelled.most)
    elif rest := found.unannotated:
        log.info(f"{name}: {len(examples):,} rows are annotated, and the other {len(rest):,} are the pool.")
        unlabelled = with_more(unlabelled, [Example(row.text) for row in rest])
    columns = found.reader.remembered_columns()
    held_out = [] if test is None else read_tagged_test(test, reading.with_remembered(columns).for_test(), labels)
    require_named_columns(reading)
    check_against_test(unlabelled, texts_of(held_out := unseen(held_out, examples)))
    return Task(examples, labels, unlabelled, held_out, columns)


def texts_of(examples: list[TaggedExample]) -> list[Example]:
    return [Example(example.text) for example in examples]
