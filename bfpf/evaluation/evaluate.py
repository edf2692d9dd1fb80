"""`bfpf evaluate`."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..data.entities.reading import annotated, read_entities, warn_of_unseen_types
from ..data.examples import Example
from ..data.labels.reading import labelled_test, read_labelled
from ..data.options import ReadOptions, Source, source_name
from ..inference.classifier import Classifier
from ..inference.loading import load
from ..inference.predictor import Predictor
from ..inference.results import Scores
from ..inference.tagger import Tagger
from ..messages import InputError, listed, log
from ..storage.folders import Name
from ..storage.saving import new_file
from ..storage.trained import example_hash
from .comparison import compare, rule_effects
from .outcomes import Answer, Outcome, accepted, scores_of
from .page import report_page

Gold = list[tuple[Example, Answer | None]]


def evaluate(
    model: Name | Predictor,
    data: Source,
    *,
    against: Name | Predictor | None = None,
    html: Name | None = None,
    rules: Source | None = None,
    base: Name | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    utf16_offsets: bool = False,
) -> Scores:
    """Says how good a model is, as `bfpf evaluate` does.

    Args:
        model: A folder, a model's name on the Hub, or what `load` returned.
        data: Labelled or tagged texts, or a corpus for a pre-trained model.
        against: An earlier model to compare with. The texts then need no labels.
        html: A file to write the report to, as one page.
        rules: A table of rules that win over the model. They do not apply to `against`.
        base: An adapter's backbone, if it has moved.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The file's encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
    """
    predictor = (model if isinstance(model, Predictor) else load(model, base=base)).with_rules(rules)
    reading = ReadOptions(
        text_column, pair_column, label_column, encoding, utf16_offsets, splits=("test",), sheet=sheet
    )
    return evaluate_model(predictor, data, predictor.read_options(reading), against, html)


def evaluate_model(
    model: Predictor, source: Source, reading: ReadOptions, against: Name | Predictor | None, html: Name | None
) -> Scores:
    if not isinstance(model, Classifier | Tagger) or model.backend.problem_type == "regression":
        if against is not None or html is not None:
            raise InputError("--against and --html are for classifiers and taggers. Leave them out.")
        return model.measure_corpus(source, reading)
    if html is not None and Path(html).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{html}: give --html a name that ends in .html.")
    old = against if isinstance(against, Predictor | None) else load(against)
    if old and _task(old) != _task(model):
        raise InputError(f"--against is {_task(old)}, and the model is {_task(model)}. Give two of one kind.")

    with nullcontext() if html is None else new_file(html, [source]) as file:
        every = _read_gold(model, source, reading, needs_labels=old is None)
        if not (gold := [(row, answer) for row, answer in every if not row.is_blank]):
            raise InputError(f"{source_name(source)}: every text is blank. Check --text-column.")
        bare = copy(model)
        bare.rules = None
        outcomes = plain = _outcomes(bare, gold)
        if model.rules:
            outcomes = [replace(own, result=model.rules.apply(own.result)) for own in plain]

        scores: Scores = {"texts": len(gold)}
        if len(every) > len(gold):
            scores["blank"] = len(every) - len(gold)
            log.info(f"{scores['blank']:,} rows have a blank text, which gets no answer, so they are left out.")
        if gold[0][1] is not None:
            scores = {**scores_of(outcomes), **scores, "accepted": accepted(outcomes)}
            scores["trained_on"] = _count_trained_on(model, gold, "the model")
            if model.rules:
                scores["rules"] = rule_effects(plain, outcomes)
        if old:
            scores["against"] = compare(_outcomes(old, gold), outcomes)
            if gold[0][1] is not None and (reason := _why_void(model, old, gold, scores["trained_on"])):
                scores["against"]["void"] = reason
        if file:
            file.write_text(report_page(model, old, Path(source_name(source)).name, outcomes, scores), encoding="utf-8")
    if html is not None:
        log.info(f"Saved to {html}")
    return scores


def _why_void(model: Predictor, old: Predictor, gold: Gold, trained_on: int | None) -> str | None:
    if not set(old.labels) & set(model.labels):
        return f"the two models share no label. The earlier one gives {listed(old.labels)}."
    counts = {"the earlier model": _count_trained_on(old, gold, "--against"), "the new model": trained_on}
    seen = " and ".join(f"{name} was trained on {count:,}" for name, count in counts.items() if count)
    return f"{seen} of these {len(gold):,} rows. Compare them on rows that neither has seen." if seen else None


def _task(model: Predictor) -> str:
    if not isinstance(model, Classifier):
        return "a tagger" if isinstance(model, Tagger) else "a pre-trained model"
    return f"a {'multi-label ' * model.multi_label}classifier{' of pairs' * model.backend.needs_pair}"


def _read_gold(model: Classifier | Tagger, source: Source, reading: ReadOptions, needs_labels: bool) -> Gold:
    """The labelled rows or, if there are none and none are needed, all the rows."""
    known = [*model.labels, *(model.rules.labels if model.rules else ())]
    if isinstance(model, Tagger):
        tagged = read_entities(source, reading)
        if tagged.rows and not (needs_labels or tagged.examples):
            return [(row, None) for row in tagged.unannotated]
        warn_of_unseen_types(tagged.reader.name, annotated(tagged), known)
        return [(row, frozenset(spans)) for row, spans in tagged.rows if spans is not None]
    found = read_labelled(source, replace(reading, multi_label=model.multi_label), known)
    if found.rows and not (needs_labels or any(row.is_labelled for row in found.rows)):
        return [(row, None) for row in found.rows]
    return [(row, frozenset(row.all_labels)) for row in labelled_test(found, known)]


def _outcomes(model: Predictor, gold: Gold) -> list[Outcome]:
    results = model.stream(replace(row, label=None, labels=None) for row, _ in gold)
    return [Outcome(row, answer, result) for (row, answer), result in zip(gold, results, strict=True)]


def _count_trained_on(model: Predictor, gold: Sequence[tuple[Example, object]], name: str) -> int | None:
    if model.trained_on is None:
        return None
    if count := sum(example_hash(row) in model.trained_on for row, _ in gold):
        log.warning(f"{count:,} of these {len(gold):,} rows were trained on by {name}, so its scores are too high.")
    return count
