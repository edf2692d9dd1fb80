"""A classification task, read and checked before any model is opened."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.examples import Example
from ..data.labelled import labels_of, read_labelled_test, read_training
from ..data.rows import Columns, Source, read_mapping, source_name
from ..distill.pool import Unlabelled, without_test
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
    columns: Columns,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
) -> Task:
    source = [] if data is None else data
    examples = read_training(source, columns)
    words = _label_words(examples, labels, label_words, source_name(source))
    if not examples and not unlabelled.texts:
        raise InputError("With no labelled examples, give texts to learn from in --unlabeled.")
    held_out = [] if test is None else read_labelled_test(test, columns, list(words))
    pairs = any(row.pair for row in examples or unlabelled.texts)
    for row in (*examples, *unlabelled.texts, *held_out):
        if (pairs and row.pair is None) or (row.pair and not pairs):
            raise InputError(f"{row.where}: pairs and single texts are mixed. Give all rows a `text_pair`, or none.")
    if template is not None:
        templates.check(template, pairs)
    return Task(examples, words, without_test(unlabelled, examples, held_out), held_out, pairs, template)


def _label_words(
    examples: list[Example], names: str | Sequence[str] | None, given: Name | Mapping[str, str] | None, source: str
) -> LabelWords:
    words = read_mapping(given) if given is not None else {}
    names = re.split("[,，、]", names) if isinstance(names, str) else names
    counts = Counter(labels_of(examples))
    labels = sorted({*counts, *(str(name).strip() for name in names or ()), *(() if counts else words)} - {""})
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
    folded = Counter(label.casefold() for label in labels)
    if twins := [label for label in labels if folded[label.casefold()] > 1]:
        log.warning(f"{listed(twins)} differ only in letter case, and are kept as different labels.")

    # With no examples a name is all there is; otherwise `0` or `alarm_set` is better learned from them.
    meaningful = r"[^\W\d_]" if not counts else "[\u3400-\u9fff]"
    result = {label: words.get(label) or (label if re.search(meaningful, label) else None) for label in labels}
    if not counts and (nameless := [label for label, word in result.items() if not word]):
        raise InputError(f"With no examples, {listed(nameless)} need a word each. Give them in --label-words.")
    return result
