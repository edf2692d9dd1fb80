"""A file as the teacher: labels, scores or entities from an LLM, another model or anywhere else."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from ...data.entities.reading import check_entities, read_entities, require_examples
from ...data.examples import Example, Span, TaggedExample, entity_types
from ...data.labels.scored import read_scored
from ...data.options import ReadOptions, Source
from ...evaluation.metrics import entity_agreement
from ...messages import InputError, log
from ...training.saving import TeacherAgreement
from ..pool import Unlabelled, with_more
from ..soft_labels import SoftLabels, SoftTags
from .base import Teacher

Key = tuple[str, str | None]
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".txt", ".parquet", ".gz")
_DOUBT = 0.1  # A file is trusted less than the examples: this much of each row's probability goes to every label.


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
        return all((row.text, row.pair) in self.scores for row in texts)

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        rows = [self.scores[row.text, row.pair] for row in texts]
        scores = torch.tensor([[row.get(label, 0.0) for label in self.labels] for row in rows])
        if self.multi_label:  # Most labels are absent from a text, so doubt is shared out by their frequency.
            return SoftLabels(list(texts), scores.lerp(scores.mean(0), _DOUBT).logit(eps=1e-4))
        return SoftLabels(list(texts), ((1 - _DOUBT) * scores + _DOUBT / len(self.labels)).log())

    def agreement(self, gold: Sequence[Example]) -> TeacherAgreement:
        """The fraction of the texts in both to which the file gives exactly the gold labels."""
        shared = [(row, self.scores[row.text, row.pair]) for row in gold if (row.text, row.pair) in self.scores]
        same = [self._chosen(scores) == set(row.all_labels) for row, scores in shared]
        return {"texts": len(same), "agreement": sum(same) / len(same) if same else None}

    def _chosen(self, scores: dict[str, float]) -> set[str]:
        if self.multi_label:
            return {label for label, score in scores.items() if score >= 0.5}
        return {max(scores, key=scores.__getitem__)}


def read_label_file(source: Source, options: ReadOptions) -> LabelFile:
    rows, multi_label = read_scored(source, options)
    scores = {(row.text, row.pair): own for row, own in rows}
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
        return all(row.text in self.spans for row in texts)

    def label(self, texts: Sequence[Example]) -> SoftTags:
        return SoftTags([TaggedExample(row.text, self.spans[row.text]) for row in texts])

    def agreement(self, gold: Sequence[TaggedExample]) -> TeacherAgreement:
        """The F1 of the file's entities against the gold ones, on the texts in both."""
        shared = [example for example in gold if example.text in self.spans]
        own = [TaggedExample(example.text, self.spans[example.text]) for example in shared]
        return {"texts": len(shared), "agreement": entity_agreement(shared, own) if shared else None}


def read_entity_file(source: Source, options: ReadOptions) -> EntityFile:
    check_entities(found := require_examples(read_entities(source, options, skip_nested=True)))
    examples = found.examples
    return EntityFile({text: spans for text, spans in examples if text.strip()}, entity_types(examples))


def pool_of(file: LabelFile | EntityFile, examples: Sequence[Example], most: int | None) -> Unlabelled:
    """The file's texts, less those that the user has labelled."""
    known = {(row.text, row.pair) for row in examples}
    texts = [row for row in file.texts if (row.text, row.pair) not in known]
    if not texts:
        raise InputError("Every text of --teacher is an example already, so it has nothing to teach. Give it others.")
    return with_more(Unlabelled([], 0, most), texts)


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
