"""The changes since an earlier sheet. Shapes: N texts of a sheet, C labels.

A change must show in the rows, in the different texts, and in whichever texts the model reads alike in both sheets.
Its p-value is the largest of the three, so repeated rows, a model's memory of its examples or a form cannot make one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom, ttest_ind
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MultiLabelBinarizer

from ..data.texts import text_hash
from ..evaluation.tfidf import joined, ngram_vectorizer
from .aliases import Aliases
from .counting import mentions, unanswered
from .grouping import OTHERS, Grouping
from .labelled import LabelledSheet

_COMPARED_ENTITIES, _MOST_FITTED, _FOLDS = 50, 3000, 5
FALSE_ALARMS = 0.025  # the chance that a report on two like sheets lists any change: half of the 1 in 20 promised


class Change(TypedDict):
    column: str
    label: str  # or an entity
    group: str | None  # such as `地区: 华东`, or None for the whole sheet
    old: float
    new: float
    p_value: float
    basis: str  # whose labels were compared in both sheets: "people" or "model"
    period: NotRequired[str]  # in a history, the first that has the new share


def changes_since(
    old: LabelledSheet,
    new: LabelledSheet,
    groupings: Sequence[tuple[Grouping, Grouping]],
    is_new_issue: np.ndarray,
    aliases: Aliases,
) -> list[Change] | None:
    """By Fisher's exact test, under Holm's correction. The clearest come first. None if no label could be compared.

    The rows of new issues are left out, since the model would put them in some old class, which would seem to grow.
    """
    parts: list[tuple[str | None, np.ndarray, np.ndarray]] = [(None, np.ones(len(old.owners), bool), ~is_new_issue)]
    for before, after in groupings:
        old_cells, new_cells = np.array(before.cells), np.array(after.cells)
        parts += [
            (f"{after.column}: {group}", old_cells == group, (new_cells == group) & ~is_new_issue)
            for group in after.rows
            if group != OTHERS
        ]
    comparisons = (Comparison(old, new, place, aliases) for place in range(len(new.columns)))
    tests = [change for comparison in comparisons for part in parts for change in comparison.tested(*part)]
    tests.sort(key=lambda change: change["p_value"])
    passed = np.cumprod([change["p_value"] <= FALSE_ALARMS / (len(tests) - rank) for rank, change in enumerate(tests)])
    return tests[: int(passed.sum())] if tests else None


class Comparison:
    """Of one column. People's labels are compared only if they gave every row of both sheets one of the same set."""

    def __init__(self, old: LabelledSheet, new: LabelledSheet, place: int, aliases: Aliases) -> None:
        self._aliases = aliases
        self._sheets, self._place, self._target = (old, new), place, new.columns[place].target
        is_answered = not any(unanswered(sheet, sheet.columns[place]) for sheet in self._sheets)
        self._by_people = is_answered and self._peoples_labels(old) == self._peoples_labels(new)
        names = [self._names(old)] * 2 if old is new else [self._names(old), self._names(new)]
        counts = Counter(name for side in names for own in side for name in own)
        self.labels = [name for name, _ in counts.most_common(_COMPARED_ENTITIES if self._target.by_token else None)]
        encoder, kept = MultiLabelBinarizer(classes=self.labels, sparse_output=True), set(self.labels)
        self.marks = [encoder.fit_transform([kept.intersection(own) for own in side]) for side in names]  # (N, C)
        self._is_swayed = list(map(_is_swayed, self._sheets))

    def _peoples_labels(self, sheet: LabelledSheet) -> set[str]:
        given = sheet.columns[self._place].given
        return {name for number in set(sheet.owners.tolist()) for name in self._target.names(given[number])}

    def _names(self, sheet: LabelledSheet) -> list[list[str]]:
        """Each text's labels, or its entities."""
        texts, column = sheet.texts, sheet.columns[self._place]
        if sheet.plain_columns and not self._by_people:
            texts, column = sheet.plain, sheet.plain_columns[self._place]
        answers = column.given if self._by_people else dict(enumerate(column.predicted or ()))
        names: list[list[str]] = [[] for _ in texts]
        for number in np.unique(sheet.owners).tolist():
            answer = answers.get(number, ())
            names[number] = (
                mentions(texts[number], answer, self._aliases) if self._target.by_token else self._target.names(answer)
            )
        return names

    def tested(self, group: str | None, old_rows: np.ndarray, new_rows: np.ndarray) -> Iterator[Change]:
        repeats = [sheet.repeats(rows) for sheet, rows in zip(self._sheets, (old_rows, new_rows), strict=True)]
        for own, sheet in zip(repeats, self._sheets, strict=True):
            own[[] if self._by_people else sheet.columns[self._place].gaps] = 0
        if not (self.labels and all(own.any() for own in repeats)):
            return
        was, now = (own @ marks / own.sum() for own, marks in zip(repeats, self.marks, strict=True))
        grew, different = now > was, list(map(_one_of_each_wording, self._sheets, repeats))
        tails = [self._fisher(repeats, grew), self._fisher(different, grew)]
        if not self._by_people:
            unswayed = [own & ~is_swayed for own, is_swayed in zip(different, self._is_swayed, strict=True)]
            is_enough = all(2 * part.sum() >= whole.sum() for part, whole in zip(unswayed, different, strict=True))
            tails.append(self._fisher(unswayed, grew) if is_enough else self._t_test(different, grew))
        p_values, basis = (2 * np.max(tails, 0)).clip(max=1), "people" if self._by_people else "model"
        for label, old, new, p_value in zip(self.labels, was.tolist(), now.tolist(), p_values.tolist(), strict=True):
            if old or new:
                yield Change(
                    column=self._target.name, label=label, group=group, old=old, new=new, p_value=p_value, basis=basis
                )

    def _fisher(self, weights: Sequence[np.ndarray], grew: np.ndarray) -> np.ndarray:
        """(C,): the tail in the direction of each label's change."""
        old, new = (own.astype(int) @ marks for own, marks in zip(weights, self.marks, strict=True))
        drawn = weights[0].sum() + weights[1].sum(), old + new, weights[1].sum()
        return np.where(grew, hypergeom.sf(new - 1, *drawn), hypergeom.cdf(new, *drawn))

    def _t_test(self, chosen: Sequence[np.ndarray], grew: np.ndarray) -> np.ndarray:
        """(C,): as `_fisher`, on scores that no text's own label or markup has a part in."""
        if min(own.sum() for own in chosen) < 2 * _FOLDS:
            return np.ones(len(grew))
        old, new = (scores[own] * np.where(grew, 1, -1) for scores, own in zip(self._scores, chosen, strict=True))
        return np.nan_to_num(ttest_ind(new, old, equal_var=False, alternative="greater").pvalue, nan=1.0)

    @cached_property
    def _scores(self) -> list[np.ndarray]:
        """(N, C) for each sheet: a ridge regression on the plain texts' n-grams, cross-validated over both sheets."""
        texts, marks = [row for sheet in self._sheets for row in sheet.plain], sparse.vstack(self.marks, "csr")
        hashes = np.array([int.from_bytes(text_hash(row)[:7]) for row in texts])
        rows = np.flatnonzero(np.concatenate([sheet.repeats() for sheet in self._sheets]))
        fitted = rows[np.unique(hashes[rows], return_index=True)[1][:_MOST_FITTED]]
        ngrams = ngram_vectorizer().fit(joined([texts[row] for row in fitted])).transform(joined(texts))
        scores = np.zeros(marks.shape, np.float32)
        for is_held_out in (hashes % _FOLDS == fold for fold in range(_FOLDS)):
            if is_held_out.any() and len(examples := fitted[~is_held_out[fitted]]):
                wanted = marks[examples].toarray() - np.asarray(marks[fitted].mean(0))
                ridge = Ridge(fit_intercept=False, solver="cholesky").fit(ngrams[examples], wanted)
                scores[is_held_out] = ridge.predict(ngrams[is_held_out]).reshape(-1, len(self.labels))
        return np.split(scores, [len(self._sheets[0].texts)])


def _is_swayed(sheet: LabelledSheet) -> np.ndarray:
    """(N,): a model knows its examples better than other texts, and markup sways it unless that was taken off."""
    has_markup = [not sheet.plain_columns and row != plain for row, plain in zip(sheet.texts, sheet.plain, strict=True)]
    return sheet.is_trained_on | has_markup


def _one_of_each_wording(sheet: LabelledSheet, repeats: np.ndarray) -> np.ndarray:
    """(N,): marks one text among the near copies that have rows."""
    numbers, is_first = np.flatnonzero(repeats), np.zeros(len(repeats), bool)
    is_first[numbers[np.unique(sheet.wordings[numbers], return_index=True)[1]]] = True
    return is_first
