"""Labelled texts and label words, read and checked before any model is touched."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..folders import Name
from ..messages import InputError, listed, log
from ..rows import Columns, Row, Source, as_text, read_mapping, read_rows, source_name

MAX_LABELS = 1000
MAX_LABEL_LENGTH = 200


@dataclass(frozen=True)
class Examples:
    rows: list[Row]
    labels: list[str]


def read_examples(source: Source, columns: Columns) -> Examples:
    rows, labels = [], []
    for row in read_rows(source, columns):
        label = as_text(columns.value("label", row.record, row.where), row.where, "label").strip()
        if not label and (row.text.strip() or row.pair):
            raise InputError(
                f"{row.where}: no label. Give each text one under `label` or `标签`, or name the column with "
                "--label-column. Texts without labels go in --unlabeled."
            )
        if len(label) > MAX_LABEL_LENGTH:
            raise InputError(f"{row.where}: a label of over {MAX_LABEL_LENGTH} characters. Check --label-column.")
        if label:
            rows.append(Row(row.text, row.pair, row.where, {}))
            labels.append(label)
    return Examples(rows, labels)


def read_training(source: Source, columns: Columns) -> Examples:
    found = read_examples(source, columns)
    if blank := [row for row in found.rows if not (row.text.strip() or row.pair)]:
        log.warning(f"{blank[0].where}: a label without a text, so left out ({len(blank):,} such rows).")
    kept = [index for index, row in enumerate(found.rows) if row.text.strip() or row.pair]
    return Examples([found.rows[index] for index in kept], [found.labels[index] for index in kept])


def read_test(source: Source, columns: Columns, known: Sequence[str]) -> Examples:
    test = read_examples(source, columns)
    if not test.rows:
        raise InputError(f"{source_name(source)}: no labelled texts to evaluate on.")
    if unseen := sorted(set(test.labels) - set(known)):
        log.warning(f"{source_name(source)}: {listed(unseen)} not seen in training, so those rows count as wrong.")
    return test


def label_words_for(
    examples: Examples, names: str | Sequence[str] | None, given: Name | Mapping[str, str] | None, source: str
) -> dict[str, str | None]:
    """Each label, in the model's order, with the word that stands for it if there is one."""
    words = read_mapping(given) if given is not None else {}
    names = re.split("[,，、]", names) if isinstance(names, str) else names
    counts = Counter(examples.labels)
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
