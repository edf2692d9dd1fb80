"""Texts that a teacher has labelled, with its probability for each label where it gave them."""

import json
import math
from collections.abc import Mapping

from ...messages import InputError, log
from ..checks import check_labels
from ..examples import Example
from ..options import ReadOptions, Source
from ..rows import as_text
from .cells import MAX_LABEL_LENGTH
from .reading import no_label_error, read_labelled


def read_scored(source: Source, options: ReadOptions) -> tuple[list[tuple[Example, dict[str, float]]], bool]:
    """Each labelled row with its probabilities, and whether a text may have several labels.

    Where a row's label and its scores disagree, someone has corrected the label, so it counts and they do not.
    """
    found = read_labelled(source, options)
    check_labels(found.reader.name, found.rows)
    rows = []
    for row, record in zip(found.rows, found.records, strict=True):
        scores = _scores(record.get("scores"), row.where, found.multi_label)
        abstained = "label" in record and not row.is_labelled  # as `predict --threshold` writes it
        if row.is_labelled and not (scores and _agree(row, scores)):
            scores = dict.fromkeys(row.all_labels, 1.0)
        if scores is not None and not row.is_blank and not abstained:
            rows.append((row, scores))
    if not rows:
        raise no_label_error(found.reader, found.rows)
    if skipped := len(found.rows) - len(rows):
        log.info(f"{found.reader.name}: {skipped:,} of the rows have no label, and are left out.")
    return rows, found.multi_label


def _agree(row: Example, scores: dict[str, float]) -> bool:
    if row.label is not None:
        return scores.get(row.label) == max(scores.values())
    return set(row.all_labels) == {label for label, score in scores.items() if score >= 0.5}


def _scores(value: object, where: str, multi_label: bool) -> dict[str, float] | None:
    if value is None or value == "":
        return None
    problem = InputError(f'{where}: `scores` must give probabilities, as in {{"好评": 0.9, "差评": 0.1}}.')
    try:
        given = json.loads(value) if isinstance(value, str) else value
        if not isinstance(given, Mapping):
            raise problem
        scores = {as_text(label, where, "label").strip(): float(score or 0) for label, score in given.items()}
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise problem from None
    if not all(0 <= score <= 1 and 0 < len(label) <= MAX_LABEL_LENGTH for label, score in scores.items()):
        raise problem
    if not (total := 1.0 if multi_label else math.fsum(scores.values())):
        raise problem
    return {label: score / total for label, score in scores.items()}
