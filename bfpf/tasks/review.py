"""`bfpf review`."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, Required, TypedDict, Unpack, cast

import numpy as np
from sklearn.cluster import KMeans

from ..answers.agreement import team_agreement
from ..answers.review_sheet import write_review_sheet
from ..answers.reviewed import sources_of, with_reviewed
from ..answers.store import Answers, key_of
from ..data.checks import disagreeing
from ..data.entities.reading import no_entities_error
from ..data.examples import Example
from ..data.options import Reviewed, Source
from ..data.texts import length_for, sample
from ..data.writing.records import check_suffix, write_records
from ..evaluation.entity_review import COLUMNS, doubtful_entities
from ..evaluation.tfidf import joined, ngram_vectorizer
from ..fitting.base import FrozenBase
from ..fitting.choosing import least_certain, suspects
from ..fitting.fit import fit
from ..fitting.task import Task
from ..inference.model import Model
from ..messages import InputError, listed, log
from ..options import ReviewReading, read_options, with_options
from ..storage.checkpoints import source_bert
from ..storage.download import locate
from ..storage.folders import DEFAULT_BASE, SHIPPED_BASE, Name, form_of
from ..storage.saving import new_file
from ..targets.base import Answer, Sheet, Target
from ..targets.kinds import entity_targets, label_targets
from ..targets.labels import LabelTarget
from ..targets.reading import read_sheet
from ..training.options import require_positive
from .loading import load_model

Reason = Literal[
    "people disagree", "probably mislabelled", "duplicates disagree", "label next", "probably missed", "probably wrong"
]

_FEWEST_ROWS = 6
_MOST_SUSPECTS = 0.2  # of the labelled rows
_MOST_SCORED, _CANDIDATES_EACH = 5000, 5


class ReviewRow(TypedDict, total=False):
    """For a model of named columns, those columns' names stand in place of `label`."""

    row: Required[int]  # its number in the input
    reason: Required[Reason]
    text: Required[str]
    text_pair: str
    label: str | None
    labels: list[str] | None
    predicted_label: str
    predicted_labels: list[str]
    predicted_score: float
    target: str  # for a model of named columns, the one in doubt
    answers: dict[str, object]  # each person's, where they disagree
    entity: str  # This and the next two are for a tagger.
    start: int
    end: int


@with_options
def review(
    model: Name,
    data: Source,
    out: Name | None = None,
    *,
    count: int = 50,
    reviewed: Reviewed = None,
    **options: Unpack[ReviewReading],
) -> list[ReviewRow]:
    """Lists what to fix next in a partly labelled file.

    Args:
        model: The classifier or tagger that was trained on the file.
        data: A path, a list of rows, a dataset or a data frame.
        out: An .xlsx, .csv or .jsonl file to write the list to.
        count: How many unlabelled rows to suggest.
        reviewed: Files of people's answers, from `annotate` or an earlier list. They count, and are not doubted.

    Returns:
        The rows on which people disagree; those that are probably mislabelled, likeliest first;
        then duplicates whose labels disagree; then a varied
        batch of rows that the model is unsure of, to label next.
        For a tagger, entities that are probably missed or wrong.
    """
    require_positive(count=count)
    if out is not None:
        check_suffix(Path(out))
    with nullcontext() if out is None else new_file(out, [data, *sources_of(reviewed)]) as file:
        predictor = load_model(model, "can review their file", options["base"])
        reading = read_options(options)
        original = read_sheet(data, predictor.targets, predictor.read_options(reading), may_be_new=True)
        if not original.texts:
            raise InputError(f"{original.reader.name}: no texts to review.")
        if not predictor.targets[0].name and entity_targets(predictor.targets):
            rows = _review_tagger(predictor, original, reviewed, file)
        else:
            answers = with_reviewed(original, reviewed)
            current = answers.applied_to(original)
            rows = _review_columns(predictor, current, answers, count, _untuned_base(model, options["base"]))
            if file:
                [first, *others] = current.targets
                has_choices = first.kind == "label" and not others
                write_review_sheet(
                    file, rows, current, sorted({*first.labels, *predictor.labels}) if has_choices else ()
                )
    if out is not None:
        log.info(f"Saved to {out}")
    return cast(list[ReviewRow], rows)


def _review_tagger(model: Model, sheet: Sheet, reviewed: Reviewed, file: Path | None) -> list[dict[str, Any]]:
    if reviewed is not None:
        raise InputError("--reviewed is for classifiers and named columns. Correct the entities in the file itself.")
    if not sheet.examples():
        raise no_entities_error(sheet.reader, sheet.texts)
    rows = doubtful_entities(model, model.targets[0], *sheet.of(model.targets[0]))
    if file:
        write_records(file, rows, COLUMNS)
    log.info(f"Entities that are probably missed or wrong: {len(rows):,}.")
    return rows


def _review_columns(model: Model, sheet: Sheet, answers: Answers, count: int, base: Name) -> list[dict[str, Any]]:
    known = {target.name: target.labels for target in model.targets}
    targets = [target.fitted([], [*target.labels, *known[target.name]]) for target in sheet.targets]
    disputes = [row for target in targets for row in _disputes(sheet, target, answers)]
    mistakes = _mislabelled(sheet, label_targets(targets), answers, base)
    mistakes += [row for tagged in entity_targets(targets) for row in _mistagged(model, sheet, tagged, answers)]
    duplicates, groups = [], 0
    for target in targets:
        texts, given_answers = sheet.of(target)
        by_row, differing = (
            dict(zip((row.row for row in texts), given_answers, strict=True)),
            disagreeing(texts, list(map(frozenset, given_answers))),
        )
        duplicates += [
            _row(row, "duplicates disagree", target, by_row[row.row]) for group in differing for row in group
        ]
        groups += len(differing)
    done = {key for key, answered in zip(answers.keys, sheet.counts(), strict=True) if answered == len(targets)}
    done.update(*(verdicts.disputed for verdicts in answers.of.values()))
    upcoming = _to_label(
        [row for row, key in zip(sheet.texts, answers.keys, strict=True) if key not in done], model, count
    )
    log.info(
        f"Rows that are probably mislabelled: {len(mistakes):,}. Texts whose labels disagree: "
        f"{groups + len(disputes):,}. "
        f"Rows to label next: {len(upcoming):,}."
    )
    return [*disputes, *mistakes, *duplicates, *upcoming]


def _untuned_base(model: Name, backbone: Name | None) -> Name:
    """The package's, unless the model comes from another BERT, which may be of another language."""
    folder = locate(model)
    if form_of(folder) == "adapter":
        from ..storage.adapters import backbone_folder

        folder = backbone_folder(folder, backbone)
    bert = source_bert(folder) if form_of(folder) == "model" else None
    return SHIPPED_BASE if bert in (None, DEFAULT_BASE) else bert or SHIPPED_BASE


def _cells(target: Target, answer: Answer | None, text: str, prefix: str = "") -> dict[str, Any]:
    parts = [None] * len(target.columns) if answer is None else target.split(answer)
    return {
        prefix + (column.name or column.key): None if part is None else column.as_json(part, text)
        for column, part in zip(target.columns, parts, strict=True)
    }


def _row(text: Example, reason: str, target: Target, answer: Answer | None) -> dict[str, Any]:
    named = {"target": target.name} if target.name else {}
    return {"row": text.row, "reason": reason, **named, **text.as_json(), **_cells(target, answer, text.text)}


def _prediction(target: Target, text: Example, output: np.ndarray) -> dict[str, Any]:
    """`output` is that of this text alone."""
    cells, [part] = (
        _cells(target, target.answers(output)[0], text.text, "predicted_"),
        target.decide([text], output)[-1],
    )
    return cells | ({"predicted_score": round(part["score"], 4)} if "score" in part and not target.name else {})


def _disputes(sheet: Sheet, target: Target, answers: Answers) -> Iterator[dict[str, Any]]:
    """An answer in such a row settles it."""
    verdicts, rows = answers.of[target.name], dict(zip(answers.keys[::-1], sheet.texts[::-1], strict=True))
    if (team := team_agreement(verdicts))["texts"]:
        alpha = "" if team["alpha"] is None else f" Krippendorff's alpha is {team['alpha']:.3f}."
        log.info(
            f"{listed(team['people'])} share {team['texts']:,} texts{f' of {target.name}' * bool(target.name)}, with "
            f"{team['disagreements']:,} disagreements.{alpha}"
        )
    for key in verdicts.disputed:
        if text := rows.get(key) or (key in verdicts.texts and Example(*verdicts.texts[key])):
            said = {
                person: target.as_json(statement.answer, text.text)
                for person, statement in verdicts.standing(key).items()
            }
            yield {**_row(text, "people disagree", target, None), "answers": said}


def _mislabelled(sheet: Sheet, targets: list[LabelTarget], answers: Answers, base: Name) -> list[dict[str, Any]]:
    """By what each row is taken for by a model that is fitted without it.

    The reviewed model would not do: it was trained on these rows, and has learned their mistakes.
    """
    if not (targets := [target for target in targets if len(sheet.of(target)[0]) >= _FEWEST_ROWS]):
        return []
    pairs, rows = any(row.pair for row in sheet.texts), []
    task = Task(sheet.targets, sheet.examples(), pairs=pairs, max_length=length_for(sheet.texts)).of(targets)
    model = fit(FrozenBase.open(base, task), task)
    for target in targets:
        texts, given = sheet.of(target)
        for place, logits in suspects(model, target, texts, given)[: max(10, round(_MOST_SUSPECTS * len(given)))]:
            if key_of(text := texts[place]) not in answers.of[target.name].said:
                rows.append(
                    _row(text, "probably mislabelled", target, given[place]) | _prediction(target, text, logits[None])
                )
    return rows


def _mistagged(model: Model, sheet: Sheet, target: Target, answers: Answers) -> Iterator[dict[str, Any]]:
    """A row for each text, which names its most doubtful entity."""
    checked = answers.of[target.name].said
    given = {
        row.row: (row, answer) for row, answer in zip(*sheet.of(target), strict=True) if key_of(row) not in checked
    }
    for doubt in doubtful_entities(
        model, target, [row for row, _ in given.values()], [spans for _, spans in given.values()]
    ):
        if doubt["row"] in given:
            text, answer = given.pop(doubt["row"])
            yield {**_row(text, doubt["reason"], target, answer), "entity": doubt["entity"]}


def _to_label(unlabelled: list[Example], model: Model, count: int) -> list[dict[str, Any]]:
    """The least certain texts are clustered, and each cluster gives one, so that the batch does not repeat itself."""
    texts, _ = sample(unlabelled, _MOST_SCORED)
    if not texts:
        return []
    outputs, whole = model.outputs(texts), {row.row: row for row in unlabelled}
    places = least_certain(outputs, model.targets)[: _CANDIDATES_EACH * count]
    if len(places) > count:
        ngrams = ngram_vectorizer().fit_transform(joined([texts[place] for place in places]))
        with warnings.catch_warnings(action="ignore"):  # It warns when some texts have the same n-grams.
            clusters = KMeans(count, n_init=1, random_state=0).fit_predict(ngrams)
        places = places[np.sort(np.unique(clusters, return_index=True)[1])]
    rows = []
    for place in places:
        text = whole[texts[place].row]
        rows.append({"row": text.row, "reason": "label next", **text.as_json()})
        for target in model.targets:
            rows[-1] |= _cells(target, None, text.text) | _prediction(
                target, text, outputs.by_target[target.name][[place]]
            )
    return rows
