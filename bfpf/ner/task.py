"""An NER task, read and checked before any model is opened."""

from dataclasses import dataclass

from ..data.entities import check_entities, read_entities, read_tagged_test, require_examples
from ..data.examples import Example, TaggedExample, entity_types
from ..data.options import ReadOptions, Source
from ..distill.pool import Unlabelled, with_more, without_test
from ..messages import InputError, log

MAX_TYPES = 100


@dataclass(frozen=True)
class Task:
    examples: list[TaggedExample]
    labels: list[str]
    unlabelled: Unlabelled
    test: list[TaggedExample]
    columns: dict[str, str]  # the training file's, for the model to remember


def read_task(data: Source, unlabelled: Unlabelled, test: Source | None, reading: ReadOptions, seed: int = 0) -> Task:
    found = require_examples(read_entities(data, reading.for_training()))
    check_entities(found)
    examples, name = found.examples, found.reader.name
    labels = entity_types(examples)
    if not 1 <= len(labels) <= MAX_TYPES:
        raise InputError(f"{name}: {len(labels)} entity types. A tagger needs from 1 to {MAX_TYPES}.")
    if rest := found.unannotated:
        log.info(f"{name}: {len(examples):,} rows are annotated, and the other {len(rest):,} are the pool.")
        unlabelled = with_more(unlabelled, [Example(row.text) for row in rest], seed)
    columns = found.reader.remembered_columns()
    held_out = [] if test is None else read_tagged_test(test, reading.with_remembered(columns).for_test(), labels)
    return Task(examples, labels, without_test(unlabelled, texts_of(examples), texts_of(held_out)), held_out, columns)


def texts_of(examples: list[TaggedExample]) -> list[Example]:
    return [Example(example.text) for example in examples]
