"""`bfpf review`."""

import math
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, Required, TypedDict, cast

import numpy as np
from sklearn.cluster import KMeans

from ..data.checks import disagreeing, label_set
from ..data.examples import Example
from ..data.labels.reading import labels_of, read_training
from ..data.labels.review_sheet import Reviewed, with_answers, write_review_sheet
from ..data.labels.words import word_for
from ..data.options import ReadOptions, Source
from ..data.texts import length_for, sample
from ..data.writing.records import check_suffix
from ..distill.features.features import Features
from ..distill.head import Head, Link, Scaler, one_hot
from ..distill.ngrams import Ngrams
from ..distill.recipe import RECIPE
from ..evaluation.entity_review import review_entities
from ..inference.classifier import Classifier, to_probabilities
from ..inference.loading import load
from ..inference.tagger import Tagger
from ..messages import InputError, advance, log, progress
from ..storage.checkpoints import source_bert
from ..storage.download import locate
from ..storage.folders import Name, form_of
from ..storage.saving import new_file
from ..training.options import require_positive
from ..training.processes import map_in_chunks

Reason = Literal["probably mislabelled", "duplicates disagree", "label next", "probably missed", "probably wrong"]

_FEWEST_ROWS = 6
_MOST_SUSPECTS = 0.2  # of the labelled rows
_MOST_TOKENS, _PART_ROWS = 100_000, 3500  # These take about a minute, and a few seconds, on 2 cores.
_MOST_SCORED, _CANDIDATES_EACH = 5000, 5


class ReviewRow(TypedDict, total=False):
    row: Required[int]  # its number in the input
    reason: Required[Reason]
    text: Required[str]
    text_pair: str
    label: str | None
    labels: list[str] | None
    predicted_label: str
    predicted_labels: list[str]
    predicted_score: float
    entity: str  # This and the next two are for a tagger.
    start: int
    end: int


def review(
    model: Name,
    data: Source,
    out: Name | None = None,
    *,
    count: int = 50,
    reviewed: Reviewed = None,
    base: Name | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[ReviewRow]:
    """Lists what to fix next in a partly labelled file.

    Args:
        model: The classifier or tagger that was trained on the file.
        data: A path, a list of rows, a dataset or a data frame.
        out: An .xlsx, .csv or .jsonl file to write the list to.
        count: How many unlabelled rows to suggest.
        reviewed: An earlier list that a person has answered, or several. Their labels count, and are not doubted.
        base: An adapter's backbone, if it has moved.
        text_column: The header of the texts, if it is neither a usual one nor the one that the model was trained on.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The file's encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.

    Returns:
        The rows that are probably mislabelled, likeliest first; then duplicates whose labels disagree; then a varied
        batch of rows that the model is unsure of, to label next.
        For a tagger, entities that are probably missed or wrong.
    """
    require_positive(count=count)
    if out is not None:
        check_suffix(Path(out))
    with (
        nullcontext()
        if out is None
        else new_file(out, [data, *(reviewed if isinstance(reviewed, list | tuple) else [reviewed])]) as file
    ):
        classifier = load(model, base=base)
        if isinstance(classifier, Tagger):
            if reviewed is not None:
                raise InputError("--reviewed is for classifiers. Correct the entities in the file itself.")
            return cast(
                list[ReviewRow],
                review_entities(classifier, data, ReadOptions(text_column, encoding=encoding, sheet=sheet), file),
            )
        if not isinstance(classifier, Classifier):
            raise InputError(f"{model}: not a classifier or a tagger, so its file cannot be reviewed.")
        reading = ReadOptions(
            text_column, pair_column, label_column, encoding, multi_label=classifier.multi_label, sheet=sheet
        )
        found, checked = with_answers(read_training(data, classifier.read_options(reading)), reviewed)
        if not found.rows:
            raise InputError(f"{found.reader.name}: no texts to review.")
        examples = [row for row in found.rows if row.is_labelled]
        suspects = _mislabelled(examples, classifier, _untuned_encoder(model, base), found.multi_label)
        suspects = [row for row in suspects if (row["text"], row.get("text_pair")) not in checked]
        groups = disagreeing(examples, [label_set(row) for row in examples])
        rows = [*suspects, *(_row(row, "duplicates disagree", found.multi_label) for group in groups for row in group)]
        known = {(row.text, row.pair) for row in examples}
        upcoming = _to_label([row for row in found.rows if (row.text, row.pair) not in known], classifier, count)
        rows += upcoming
        if file:
            write_review_sheet(file, rows, found, sorted({*labels_of(examples), *classifier.labels}))
    log.info(
        f"Rows that are probably mislabelled: {len(suspects):,}. Texts whose labels disagree: {len(groups):,}. "
        f"Rows to label next: {len(upcoming):,}."
    )
    if out is not None:
        log.info(f"Saved to {out}")
    return rows


def _untuned_encoder(model: Name, base: Name | None) -> Name | None:
    folder = locate(model)
    if form_of(folder) == "adapter":
        from ..storage.adapters import backbone_folder

        return source_bert(backbone_folder(folder, base))
    return source_bert(folder) if form_of(folder) == "model" else None


def _row(example: Example, reason: Reason, multi_label: bool) -> ReviewRow:
    row: ReviewRow = {"row": example.row, "reason": reason, "text": example.text}
    if example.pair is not None:
        row["text_pair"] = example.pair
    if multi_label:
        row["labels"] = None if example.labels is None else list(example.labels)
    else:
        row["label"] = example.label
    return row


def _with_prediction(row: ReviewRow, scores: np.ndarray, labels: list[str]) -> ReviewRow:
    if "labels" in row:
        return {**row, "predicted_labels": [labels[index] for index in np.flatnonzero(scores >= 0.5)]}
    return {**row, "predicted_label": labels[scores.argmax()], "predicted_score": round(float(scores.max()), 4)}


def _mislabelled(
    examples: list[Example], classifier: Classifier, encoder: Name | None, multi_label: bool
) -> list[ReviewRow]:
    labels = sorted({*labels_of(examples), *classifier.labels})
    if len(examples) < _FEWEST_ROWS:
        return []
    scores = _left_out(examples, labels, encoder, Link(multi_label))
    given = one_hot(examples, labels).numpy()
    margins = Link(multi_label).disagreement(scores, given)
    ranked = np.argsort(-margins, kind="stable")[: max(10, round(_MOST_SUSPECTS * len(examples)))]
    return [
        _with_prediction(_row(examples[index], "probably mislabelled", multi_label), scores[index], labels)
        for index in ranked
        if margins[index] > 0
    ]


def _left_out(examples: list[Example], labels: list[str], encoder: Name | None, link: Link) -> np.ndarray:
    """What each row is taken for by the teacher's head when the row is left out.

    The reviewed model would not do: it was trained on these rows, and has learned their mistakes.
    """
    words = {label: word_for(label) for label in labels}
    features = Features.open([encoder] if encoder else [], any(row.pair for row in examples), length_for(examples))
    if sum(features.cost(examples)) > _MOST_TOKENS:  # With so many rows, n-grams alone do well.
        features = Features([], features.max_length)
    deep = features.of(examples)
    rows, targets = Scaler(examples, deep)(examples, deep), one_hot(examples, labels)
    scores, parts = np.empty(targets.shape, dtype=np.float32), math.ceil(len(examples) / _PART_ROWS)
    with progress("Checking the labelled rows", len(examples)):
        for part in np.array_split(np.random.default_rng(0).permutation(len(examples)), parts):
            head = Head(words, features.of_words(list(words.values())), link, RECIPE.head)
            scores[part] = link.probabilities(head.fit([examples[index] for index in part], rows[part], targets[part]))
            advance(len(part))
    return scores


def _to_label(unlabelled: list[Example], classifier: Classifier, count: int) -> list[ReviewRow]:
    """The least certain texts are clustered, and each cluster gives one, so that the batch does not repeat itself."""
    texts, _ = sample(unlabelled, _MOST_SCORED)
    if not texts:
        return []
    with progress("Scoring the unlabelled rows", len(texts)):
        scores = to_probabilities(np.array(map_in_chunks(classifier.logits, texts)), classifier.multi_label)
    margins = np.abs(scores - 0.5).min(1) if classifier.multi_label else np.diff(np.sort(scores)[:, -2:])[:, 0]
    chosen = np.argsort(margins, kind="stable")[: _CANDIDATES_EACH * count]
    if len(chosen) > count:
        ngrams = Ngrams(candidates := [texts[index] for index in chosen])(candidates)
        with warnings.catch_warnings(action="ignore"):  # It warns when some texts have the same n-grams.
            clusters = KMeans(count, n_init=1, random_state=0).fit_predict(ngrams)
        chosen = chosen[np.sort(np.unique(clusters, return_index=True)[1])]
    return [
        _with_prediction(_row(texts[index], "label next", classifier.multi_label), scores[index], classifier.labels)
        for index in chosen
    ]
