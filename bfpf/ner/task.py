"""An NER task, read and checked before any model is opened."""

from dataclasses import dataclass

from ..data.entities import read_tagged, read_tagged_test
from ..data.examples import Example, TaggedExample, entity_types
from ..data.rows import Columns, Source, source_name
from ..distill.pool import Unlabelled, without_test
from ..messages import InputError

MAX_TYPES = 100


@dataclass(frozen=True)
class Task:
    examples: list[TaggedExample]
    labels: list[str]
    unlabelled: Unlabelled
    test: list[TaggedExample]


def read_task(data: Source, unlabelled: Unlabelled, test: Source | None, columns: Columns) -> Task:
    examples = read_tagged(data, columns)
    labels = entity_types(examples)
    if not 1 <= len(labels) <= MAX_TYPES:
        raise InputError(f"{source_name(data)}: {len(labels)} entity types. A tagger needs from 1 to {MAX_TYPES}.")
    held_out = [] if test is None else read_tagged_test(test, columns, labels)
    return Task(examples, labels, without_test(unlabelled, texts_of(examples), texts_of(held_out)), held_out)


def texts_of(examples: list[TaggedExample]) -> list[Example]:
    return [Example(example.text) for example in examples]
