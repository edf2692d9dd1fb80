"""A classification task, read and checked before any model is opened."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ..data.checks import check_examples
from ..data.examples import Example
from ..data.label_words import read_label_words, split_names
from ..data.labelled import labels_of, no_label_error, read_labelled_test, read_training
from ..data.options import ReadOptions, Source
from ..distill.pool import Unlabelled, with_more, without_test
from ..messages import InputError, listed, log
from ..storage.folders import Name
from . import templates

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

    @property
    def labels(self) -> list[str]:
        return list(self.label_words)

    @property
    def class_prior(self) -> Tensor:
        """How common each label is among the examples. With no examples, all are equally common."""
        count = len(self.label_words)
        return one_hot(self.examples, self.labels).mean(0) if self.examples else torch.full((count,), 1 / count)


def one_hot(examples: Sequence[Example], labels: Sequence[str]) -> Tensor:
    """(examples, labels)."""
    return torch.eye(len(labels))[[labels.index(label) for label in labels_of(examples)]]


def read_task(
    data: Source | None,
    unlabelled: Unlabelled,
    test: Source | None,
    reading: ReadOptions,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    max_length: int = 128,
    seed: int = 0,
) -> Task:
    found = read_training([] if data is None else data, reading)
    examples = [row for row in found.rows if row.is_labelled]
    if found.rows and not examples and not (labels or label_words):
        raise no_label_error(found)
    check_examples(found.reader.name, found.rows, max_length)
    words = _label_words(examples, labels, label_words, found.reader.name)
    if rest := [row for row in found.rows if not row.is_labelled]:
        log.info(f"{found.reader.name}: {len(examples):,} rows are labelled, and the other {len(rest):,} are the pool.")
        unlabelled = with_more(unlabelled, rest, seed)
    if not examples and not unlabelled.texts:
        raise InputError("With no labelled examples, give texts to learn from in --unlabeled.")
    columns = found.reader.remembered_columns()
    reading = replace(reading.with_remembered(columns), multi_label=found.multi_label)
    held_out = [] if test is None else read_labelled_test(test, reading.for_test(), list(words))
    pairs = any(row.pair for row in examples or unlabelled.texts)
    for row in (*examples, *unlabelled.texts, *held_out):
        if (pairs and row.pair is None) or (row.pair and not pairs):
            raise InputError(f"{row.where}: pairs and single texts are mixed. Give all rows a `text_pair`, or none.")
    if template is not None:
        templates.check(template, pairs)
    return Task(
        examples,
        words,
        without_test(unlabelled, examples, held_out),
        held_out,
        pairs,
        template,
        columns,
        found.multi_label,
    )


def _label_words(
    examples: list[Example], names: str | Sequence[str] | None, given: Name | Mapping[str, str] | None, source: str
) -> LabelWords:
    words = read_label_words(given) if given is not None else {}
    counts = Counter(labels_of(examples))
    labels = sorted({*counts, *split_names(names), *(() if counts else words)} - {""})
    if len(labels) < 2:
        found = f"only the label {listed(labels)}" if labels else "no labelled texts"
        raise InputError(f"{source}: {found}. Give examples of two labels or more, or --labels and --unlabeled.")
    if len(labels) > MAX_LABELS:
        raise InputError(f"{source}: {len(labels):,} labels, and the limit is {MAX_LABELS:,}. Check --label-column.")
    if strays := [label for label in words if label not in labels]:
        if len(strays) == len(words):
            raise InputError(f"--label-words names {listed(strays)}, but the labels are {listed(labels)}.")
        log.warning(f"--label-words names {listed(strays)}, which no example has.")
    if counts and (unshown := [label for label in labels if not counts[label]]):
        raise InputError(f"{source}: no example of {listed(unshown)}. Give each label one, or give no examples at all.")
    if lone := [label for label in labels if counts[label] == 1]:
        log.warning(f"Only one example of {listed(lone)}. A few more would help.")

    # With no examples a name is all there is; otherwise `0` or `alarm_set` is better learned from them.
    meaningful = r"[^\W\d_]" if not counts else "[\u3400-\u9fff]"
    result = {label: words.get(label) or (label if re.search(meaningful, label) else None) for label in labels}
    if not counts and (nameless := [label for label, word in result.items() if not word]):
        raise InputError(f"With no examples, {listed(nameless)} need a word each. Give them in --label-words.")
    return result
