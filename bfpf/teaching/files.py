"""A file as the teacher: labels, scores or entities from an LLM, another model or anywhere else."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypedDict

from ..data.entities.reading import check_entities, read_entities, require_examples
from ..data.examples import Example, Key
from ..data.labels.scored import read_scored
from ..data.options import ReadOptions, Source
from ..data.texts import FEWEST_OF_A_LABEL, MOST_ROWS, first_of_each_label, sample, shortened
from ..evaluation.metrics import answer_agreement
from ..fitting.task import Unlabelled
from ..inference.outputs import Outputs
from ..messages import InputError, listed, log
from ..targets.base import Answer, Answered, Target
from ..targets.labels import OneLabel, SeveralLabels
from ..targets.reading import read_sheet
from .teacher import Teacher

_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".txt", ".parquet", ".gz")


class TeacherAgreement(TypedDict):
    texts: int  # those that are both in the teacher's file and in the gold one
    agreement: float | None


def _key(row: Example) -> Key:
    """A pool holds only the start of a very long text."""
    row = shortened(row)
    return row.text, row.pair


@dataclass
class FileTeacher(Teacher):
    targets: list[Target]
    answers: dict[Key, dict[str, Answer]]  # each text's, under the targets' names
    scores: dict[Key, dict[str, float]]  # the labels' probabilities, where a classifier's file has them
    teaches_parent: bool = False  # Its rows are then further examples, and the parent labels the pool.

    @property
    def texts(self) -> list[Example]:
        return [Example(*key) for key in self.answers]

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return [0] * len(texts)

    def can_label(self, texts: Sequence[Example]) -> bool:
        return all(_key(row) in self.answers for row in texts)

    def labels_of(self, row: Example) -> set[str]:
        return {f"{target.name} {name}" for target in self.targets for name in target.names(self._answer(row, target))}

    def _answer(self, row: Example, target: Target) -> Answer:
        answer = self.answers[_key(row)][target.name]
        return tuple(span for span in answer if span.end <= len(row.text)) if target.by_token else answer

    def label(self, texts: Sequence[Example]) -> Outputs:
        scores = [self.scores.get(_key(row)) for row in texts]
        by_target = {
            target.name: target.outputs_of([self._answer(row, target) for row in texts], scores)
            for target in self.targets
        }
        return Outputs(list(texts), by_target)

    def agreement(self, gold: Answered, target: Target, name: str) -> TeacherAgreement:
        """On the texts that the file shares with the `gold` ones, which a message calls by that `name`."""
        shared = [
            (answer, self._answer(row, target))
            for row, answer in zip(*gold.of(target), strict=True)
            if self.can_label([row])
        ]
        if not shared:
            log.info(f"--teacher holds none of the texts of {name}, so their agreement is not known.")
            return {"texts": 0, "agreement": None}
        agreement, about = (
            answer_agreement(target, *zip(*shared, strict=True)),
            f" on {target.name}" * bool(target.name),
        )
        log.info(f"--teacher agrees with {name}{about} at {agreement:.1%}, on the {len(shared):,} texts in both.")
        return {"texts": len(shared), "agreement": agreement}

    def added_to(self, examples: Answered, test: Sequence[Example]) -> Answered:
        """The examples, and its own rows as further ones. A person's answer wins, and the `test` is left out."""
        for target in self.targets if examples else ():
            self.agreement(examples, target, "the examples")
        texts = self.pool([*examples.texts, *test], None).texts
        log.info(f"The parent and the model learn from {len(texts):,} rows of --teacher, as they do from examples.")
        answers = {
            target.name: examples.answers[target.name] + [self._answer(row, target) for row in texts]
            for target in self.targets
        }
        return Answered(examples.texts + texts, answers)

    def pool(self, examples: Sequence[Example], most: int | None) -> Unlabelled:
        """A sample of its texts, less those that the user has labelled. It has all the rows of a rare label."""
        known = set(map(_key, examples))
        texts, _ = sample((row for row in self.texts if _key(row) not in known), len(self.answers))
        if not texts:
            raise InputError(
                "Every text of --teacher is an example already, so it has nothing to teach. Give it others."
            )
        kept = list(chain(*first_of_each_label(texts, self.labels_of, most or MOST_ROWS)))
        if len(kept) < len(texts):
            log.info(
                f"Using {len(kept):,} of the {len(texts):,} texts of --teacher: a sample that has every row of a rare "
                f"label. --max-unlabeled {len(texts)} uses them all."
            )
        counts = Counter(chain.from_iterable(map(self.labels_of, kept)))
        rare = (row.text for row in kept if any(counts[label] < FEWEST_OF_A_LABEL for label in self.labels_of(row)))
        return Unlabelled(kept, len(kept), most and len(kept), frozenset(rare))


def read_teacher_file(source: Source, targets: Sequence[Target], options: ReadOptions) -> FileTeacher:
    if targets[0].name:
        sheet = read_sheet(source, targets, options)
        whole = sheet.select(place for place, count in enumerate(sheet.counts()) if count == len(targets))
        if not whole:
            raise InputError(f"{sheet.reader.name}: no row has an answer for each of {listed(list(sheet.answers))}.")
        rows = zip(whole.texts, *whole.answers.values(), strict=True)
        return FileTeacher(
            sheet.targets, {_key(row): dict(zip(whole.answers, answers, strict=True)) for row, *answers in rows}, {}
        )
    if targets[0].by_token:
        check_entities(tagged := require_examples(read_entities(source, options, keeps_longest=True)))
        spans = {_key(Example(text)): tuple(spans) for text, spans in tagged.examples if text.strip()}
        return FileTeacher(
            [targets[0].fitted(spans.values())], {key: {"": answer} for key, answer in spans.items()}, {}
        )
    scored, is_several = read_scored(source, options)
    scores = {_key(row): given for row, given in scored}
    target = (SeveralLabels() if is_several else OneLabel()).fitted([], chain.from_iterable(scores.values()))
    likeliest = {
        key: tuple(label for label in given if given[label] >= 0.5)
        if is_several
        else (max(given, key=given.__getitem__),)
        for key, given in scores.items()
    }
    return FileTeacher([target], {key: {"": answer} for key, answer in likeliest.items()}, scores)


def is_file(teacher: Source) -> bool:
    """A teacher is a file, or rows in memory, unless it names a model."""
    if not isinstance(teacher, str | os.PathLike):
        return True
    path = Path(teacher)
    return not path.is_dir() and (path.exists() or str(teacher) == "-" or path.suffix.lower() in _SUFFIXES)
