"""A file as the teacher: labels, scores or entities from an LLM, another model or anywhere else."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import torch

from ...data.entities.reading import check_entities, read_entities, require_examples
from ...data.examples import Example, Span, TaggedExample, entity_types
from ...data.labels.scored import read_scored
from ...data.options import ReadOptions, Source
from ...data.texts import FEWEST_OF_A_LABEL, first_of_each_label, sample, shortened
from ...evaluation.metrics import entity_agreement
from ...messages import InputError, log
from ...training.saving import TeacherAgreement
from ..pool import MOST_ROWS, Unlabelled
from ..soft_labels import SoftLabels, SoftTags
from .base import Teacher

Key = tuple[str, str | None]
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".txt", ".parquet", ".gz")
_DOUBT = 0.1  # A file is trusted less than the examples: this much of each row's probability goes to every label.


def _key(row: Example) -> Key:
    """A pool holds only the start of a very long text."""
    row = shortened(row)
    return row.text, row.pair


@dataclass
class LabelFile(Teacher[SoftLabels]):
    scores: dict[Key, dict[str, float]]
    labels: list[str]
    multi_label: bool

    @property
    def texts(self) -> list[Example]:
        return [Example(*key) for key in self.scores]

    def with_labels(self, labels: list[str]) -> Self:
        return replace(self, labels=labels)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [0] * len(texts)

    def can_label(self, texts: Sequence[Example]) -> bool:
        return all(_key(row) in self.scores for row in texts)

    def labels_of(self, row: Example) -> set[str]:
        return self._chosen(self.scores[_key(row)])

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        rows = [self.scores[_key(row)] for row in texts]
        scores = torch.tensor([[row.get(label, 0.0) for label in self.labels] for row in rows])
        if self.multi_label:  # Most labels are absent from a text, so doubt is shared out by their frequency.
            return SoftLabels(list(texts), scores.lerp(scores.mean(0), _DOUBT).logit(eps=1e-4))
        return SoftLabels(list(texts), ((1 - _DOUBT) * scores + _DOUBT / len(self.labels)).log())

    def agreement(self, gold: Sequence[Example]) -> TeacherAgreement:
        """The fraction of the texts in both to which the file gives exactly the gold labels."""
        shared = [(row, self.scores[_key(row)]) for row in gold if _key(row) in self.scores]
        same = [self._chosen(scores) == set(row.all_labels) for row, scores in shared]
        return {"texts": len(same), "agreement": sum(same) / len(same) if same else None}

    def _chosen(self, scores: dict[str, float]) -> set[str]:
        if self.multi_label:
            return {label for label, score in scores.items() if score >= 0.5}
        return {max(scores, key=scores.__getitem__)}


def read_label_file(source: Source, options: ReadOptions) -> LabelFile:
    rows, multi_label = read_scored(source, options)
    scores = {_key(row): own for row, own in rows}
    return LabelFile(scores, sorted({label for own in scores.values() for label in own}), multi_label)


@dataclass
class EntityFile(Teacher[SoftTags]):
    spans: dict[str, list[Span]]
    labels: list[str]

    @property
    def texts(self) -> list[Example]:
        return list(map(Example, self.spans))

    def with_labels(self, labels: list[str]) -> Self:
        return replace(self, labels=labels)

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [0] * len(texts)

    def can_label(self, texts: Sequence[Example]) -> bool:
        return all(_key(row)[0] in self.spans for row in texts)

    def labels_of(self, row: Example) -> set[str]:
        return {span.label for span in self.spans[_key(row)[0]]}

    def label(self, texts: Sequence[Example]) -> SoftTags:
        return SoftTags([self._tagged(row.text) for row in texts])

    def _tagged(self, text: str) -> TaggedExample:
        return TaggedExample(text, [span for span in self.spans[_key(Example(text))[0]] if span.end <= len(text)])

    def agreement(self, gold: Sequence[TaggedExample]) -> TeacherAgreement:
        """The F1 of the file's entities against the gold ones, on the texts in both."""
        shared = [example for example in gold if self.can_label([Example(example.text)])]
        own = [self._tagged(example.text) for example in shared]
        return {"texts": len(shared), "agreement": entity_agreement(shared, own) if shared else None}


def read_entity_file(source: Source, options: ReadOptions) -> EntityFile:
    check_entities(found := require_examples(read_entities(source, options, keeps_longest=True)))
    examples = found.examples
    return EntityFile(
        {_key(Example(text))[0]: spans for text, spans in examples if text.strip()}, entity_types(examples)
    )


def pool_of(file: LabelFile | EntityFile, examples: Sequence[Example], most: int | None) -> Unlabelled:
    """A sample of the file's texts, less those that the user has labelled. It has all the rows of a rare label."""
    known = set(map(_key, examples))
    texts, _ = sample((row for row in file.texts if _key(row) not in known), len(file.texts))
    if not texts:
        raise InputError("Every text of --teacher is an example already, so it has nothing to teach. Give it others.")
    kept = list(chain(*first_of_each_label(texts, file.labels_of, most or MOST_ROWS)))
    if len(kept) < len(texts):
        log.info(
            f"Using {len(kept):,} of the {len(texts):,} texts of --teacher: a sample that has every row of a rare "
            f"label. --max-unlabeled {len(texts)} uses them all."
        )
    counts = Counter(chain.from_iterable(map(file.labels_of, kept)))
    rare = (row.text for row in kept if any(counts[label] < FEWEST_OF_A_LABEL for label in file.labels_of(row)))
    return Unlabelled(kept, len(kept), most and len(kept), frozenset(rare))


def log_agreement(with_examples: TeacherAgreement, with_test: TeacherAgreement | None) -> dict[str, TeacherAgreement]:
    for name, found in (("the examples", with_examples), ("--eval", with_test)):
        if found and found["agreement"] is None:
            log.info(f"--teacher holds none of the texts of {name}, so their agreement is not known.")
        elif found:
            log.info(
                f"--teacher agrees with {name} at {found['agreement']:.1%}, on the {found['texts']:,} texts in both."
            )
    return {"examples": with_examples, **({"eval": with_test} if with_test else {})}


def is_file(teacher: Source) -> bool:
    """A teacher is a file, or rows in memory, unless it names a model."""
    if not isinstance(teacher, str | os.PathLike):
        return True
    path = Path(teacher)
    return not path.is_dir() and (path.exists() or str(teacher) == "-" or path.suffix.lower() in _SUFFIXES)
