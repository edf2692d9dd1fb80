"""Texts as they are shown: on a card, or in the table of all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np

from ..data.examples import Example
from ..fitting import ngrams
from ..fitting.fit import Fitted, table_scores
from ..inference.evidence import find_evidence
from ..inference.outputs import Outputs, split_logits
from ..targets.base import Answer, Target
from ..targets.kinds import label_targets
from ..targets.results import Evidence
from ..tasks.finals import UNLABELLED
from .learner import Learned
from .result import Result
from .workspace import Workspace

_EXPLAINED_ROWS, _LONGEST_EXPLAINED = 3, 2000
_DOUBTFUL = 0.3  # a margin


class TargetRow(TypedDict):
    suggestion: Any  # a label, a list of labels, or a list of entities
    score: float | None
    evidence: list[Evidence]
    clauses: dict[str, Evidence]  # for each label of a target that is read by clause, the one that speaks most for it
    answer: Any  # the one that wins so far
    said: dict[str, Any]  # each person's, if they disagree


class AnnotationRow(TypedDict):
    id: int
    row: int  # its number in the file
    text: str
    text_pair: NotRequired[str]
    columns: dict[str, str]  # the row's other cells
    targets: dict[str, TargetRow]
    # If there is one target, its own:
    suggestion: NotRequired[Any]
    score: NotRequired[float | None]
    evidence: NotRequired[list[Evidence]]
    answer: NotRequired[Any]


def card_rows(
    work: Workspace,
    numbers: Sequence[int],
    learned: Learned | None,
    suggested: Mapping[str, Mapping[str, Answer]],
    hidden: Sequence[bool],
    is_blind: bool = False,
) -> list[AnnotationRow]:
    """An audit's rows are `hidden`: they show nothing that could sway the answer. `is_blind` hides other people's."""
    rows: list[AnnotationRow] = []
    for number, is_hidden in zip(numbers, hidden, strict=True):
        text = work.sheet.texts[number]
        columns = work.sheet.other_columns(number, is_hidden)
        rows.append({"id": number, "row": text.row, "text": text.text, "columns": columns, "targets": {}})
        if text.pair is not None:
            rows[-1]["text_pair"] = text.pair
    texts = [work.sheet.texts[number] for number in numbers]
    outputs = learned.model.outputs(texts) if learned and not all(hidden) else None
    for target in work.targets:
        own, verdicts = learned and learned.target(target.name), work.answers.of[target.name]
        guesses: list[Answer | None] = [None] * len(numbers)
        if learned and own and outputs:
            given, left_out = outputs.by_target[own.name], learned.model.left_out.get(own.name, {})
            for place, text in enumerate(texts):
                given[place] = left_out.get((text.text, text.pair), given[place])
            guesses, scores = list(learned.model.answers(own, outputs)), own.confidences(given).tolist()
        for place, (row, number, guess) in enumerate(zip(rows, numbers, guesses, strict=True)):
            key, score = work.sheet.keys[number], None if guess is None else scores[place]
            if hidden[place] or key in suggested.get(target.name, ()):
                guess, score = None if hidden[place] else suggested[target.name][key], None
            guess = guess and verdicts.renamings.of_suggestion(guess)
            said = verdicts.standing(key)
            is_theirs = is_blind and key in verdicts.deciding and work.answers.person not in said
            row["targets"][target.name] = {
                "suggestion": _shown(target, guess, row["text"]),
                "score": score,
                "evidence": _evidence(learned.model, target.name, texts[place], guess)
                if learned and guess and not target.by_clause and len(numbers) <= _EXPLAINED_ROWS
                else [],
                "clauses": _clauses(own, outputs, place)
                if own and outputs and own.by_clause and not hidden[place] and len(numbers) <= _EXPLAINED_ROWS
                else {},
                "answer": None if is_theirs else _shown(target, verdicts.answered.get(key), row["text"]),
                "said": {
                    person: _shown(target, given.answer, row["text"])
                    for person, given in said.items()
                    if key in verdicts.disputed and not is_blind
                },
            }
    for row in rows if len(work.answers.targets) == 1 else ():
        [own_row] = row["targets"].values()
        row.update({name: value for name, value in own_row.items() if name not in ("said", "clauses")})  # type: ignore[typeddict-item]
    return rows


def _clauses(target: Target, outputs: Outputs, place: int) -> dict[str, Evidence]:
    """A clause's weight is its label's logit."""
    text, logits = outputs.texts[place].text, outputs.by_target[target.name][place].tolist()
    return {
        label: Evidence(start=start, end=end, text=text[start:end], weight=logit)
        for label, (start, end), logit in zip(
            target.labels, outputs.clauses[target.name][place].tolist(), logits, strict=True
        )
    }


def _evidence(model: Fitted, name: str, text: Example, answer: Answer) -> list[Evidence]:
    """The spans that speak for these labels in the n-gram table. The encoder is too slow to ask so often."""
    buckets = model.network.config.ngram_buckets
    target = next((target for target in label_targets(model.targets) if target.name == name), None)
    if not (buckets and target and (columns := [target.labels.index(own) for own in answer if own in target.labels])):
        return []

    def score(texts: list[Example]) -> np.ndarray:
        table = table_scores(model.network, ngrams.in_buckets(ngrams.of_texts(model.backend, texts), buckets))
        return target.probabilities(split_logits(model.backend, table.numpy())[0][name])[:, columns].mean(1)

    return find_evidence(text, [_LONGEST_EXPLAINED, 0], score)


def _shown(target: Target, answer: Answer | None, text: str) -> Any:
    return None if answer is None else target.as_json(answer, text)


@dataclass(frozen=True)
class Filter:
    word: str = ""
    label: str = ""
    source: str = ""  # "person", "model", "disputed", "skipped" or "unlabelled"
    doubtful: bool = False
    target: str | None = None  # which the last three are about; by default, the first

    def target_in(self, work: Workspace) -> Target:
        return work.target(self.target) if self.target else work.targets[0]

    def numbers(self, work: Workspace, result: Result) -> list[int]:
        """In the sheet's order, or the least sure first."""
        sheet, target = work.sheet, self.target_in(work)
        verdicts, predicted = work.answers.of[target.name], result.predicted[target.name]
        numbers = with_word(work, list(sheet.records), self.word)
        if self.source or self.doubtful:
            sources: dict[str, Mapping[str, object]] = {
                "person": verdicts.answered,
                "disputed": verdicts.disputed,
                "skipped": verdicts.skipped,
            }
            wanted = sources.get(self.source)
            numbers = [
                number
                for number in numbers
                if (sheet.keys[number] not in verdicts.answered if wanted is None else sheet.keys[number] in wanted)
            ]
        if self.source == UNLABELLED:
            numbers = [number for number in numbers if result.guess(target, number) is None]
        if self.label:
            has_label: dict[Answer | None, bool] = {None: False}
            answers = [verdicts.answered.get(sheet.keys[number], result.guess(target, number)) for number in numbers]
            for answer in set(answers) - {None}:
                has_label[answer] = any(target.is_under(name, self.label) for name in target.names(answer or ()))
            numbers = [number for number, answer in zip(numbers, answers, strict=True) if has_label[answer]]
        if self.doubtful:
            margins = (
                np.pad(predicted.margins, (0, len(sheet.texts) - result.count))
                if predicted
                else np.ones(len(sheet.texts))
            )
            numbers = sorted((number for number in numbers if margins[number] < _DOUBTFUL), key=margins.__getitem__)
        return numbers


def with_word(work: Workspace, numbers: Sequence[int], word: str | None) -> list[int]:
    texts, wanted = work.sheet.texts, (word or "").strip().lower()
    return [
        number
        for number in numbers
        if not wanted or wanted in texts[number].text.lower() or wanted in (texts[number].pair or "").lower()
    ]


def table_rows(work: Workspace, numbers: Sequence[int], result: Result) -> list[dict[str, Any]]:
    """Each has, for each target, the answer that would be written, its source and its score."""
    rows, targets = [], work.targets
    for number in numbers:
        text, key, cells = work.sheet.texts[number], work.sheet.keys[number], {}
        for target in targets:
            verdicts, (_, source, score) = work.answers.of[target.name], result.finals(target, number)[0]
            answer = verdicts.answered.get(key, result.guess(target, number))
            cells[target.name] = {
                "answer": _shown(target, answer, text.text),
                "source": "disputed" if key in verdicts.disputed else source,
                "score": score,
            }
        rows.append(
            {"id": number, "row": text.row, "rows": int(work.sheet.repeats[number]), **text.as_json(), "targets": cells}
        )
    return rows
