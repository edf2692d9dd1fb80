"""`bfpf evaluate`."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from pathlib import Path
from typing import Unpack

from ..data.examples import Example
from ..data.options import Source, source_name
from ..evaluation.comparison import compare, rule_effects
from ..evaluation.outcomes import Outcome, accepted, outcomes_of, scores_of
from ..evaluation.page import report_page
from ..inference.model import Model
from ..inference.predictor import Predictor
from ..messages import InputError, listed, log
from ..options import RuledReading, read_options, with_options
from ..storage.folders import Name
from ..storage.saving import new_file
from ..storage.trained import example_hash
from ..targets.base import Answered, Target
from ..targets.kinds import columns_of, described
from ..targets.reading import read_test
from ..targets.results import Scores
from .loading import load


@with_options
def evaluate(
    model: Name | Predictor,
    data: Source,
    *,
    against: Name | Predictor | None = None,
    html: Name | None = None,
    ask_teacher: float = 0.0,
    utf16_offsets: bool = False,
    **options: Unpack[RuledReading],
) -> Scores:
    """Says how good a model is, as `bfpf evaluate` does.

    Args:
        model: A folder, a model's name on the Hub, or what `load` returned.
        data: Labelled or tagged texts, or a corpus for a pre-trained model.
        against: An earlier model to compare with. The texts then need no labels.
        html: A file to write the report to, as one page.
        ask_teacher: The share of the rows that the teacher answers: those of which the student is least sure.
        utf16_offsets: The entities' offsets count an emoji as two, as doccano's do.
    """
    predictor = (model if isinstance(model, Predictor) else load(model, base=options["base"])).with_rules(
        options["rules"]
    )
    reading = predictor.read_options(read_options(options, utf16_offsets=utf16_offsets, splits=("test",)))
    if not isinstance(predictor, Model) or not predictor.targets[0].metrics:
        if against is not None or html is not None or ask_teacher:
            raise InputError("--against, --html and --ask-teacher are for classifiers and taggers. Leave them out.")
        return predictor.measure_corpus(data, reading)
    if html is not None and Path(html).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{html}: give --html a name that ends in .html.")
    old = against if isinstance(against, Predictor | None) else load(against)
    if old and _task(old) != _task(predictor):
        raise InputError(f"--against is {_task(old)}, and the model is {_task(predictor)}. Give two of one kind.")
    assert isinstance(old, Model | None)

    with nullcontext() if html is None else new_file(html, [data]) as file:
        known = {column.name: column for column in predictor.result_columns}
        rows = read_test(data, [known.get(target.name, target) for target in predictor.targets], reading, old is None)
        kept = rows.examples() if any(rows.counts()) else rows
        test = kept.select(place for place, row in enumerate(kept.texts) if not row.is_blank)
        if not test:
            raise InputError(f"{source_name(data)}: every text is blank. Check --text-column.")
        if blank := len(kept) - len(test):
            log.info(f"{blank:,} rows have a blank text, which gets no answer, so they are left out.")
        columns = _score_columns(predictor, old, test, ask_teacher, blank)
        if file:
            file.write_text(report_page(predictor, old, Path(source_name(data)).name, columns), encoding="utf-8")
    if html is not None:
        log.info(f"Saved to {html}")
    if not predictor.targets[0].name:
        return columns[0][1]
    return {"texts": len(test), "targets": {outcomes[0].column.name: scores for outcomes, scores in columns}}


def _score_columns(
    model: Model, old: Model | None, test: Answered, ask_teacher: float, blank: int
) -> list[tuple[Sequence[Outcome], Scores]]:
    """Each column that has rows to score, with their outcomes."""
    has_gold, bare = any(test.counts()), copy(model)
    bare.rules = None
    outcomes = _outcomes(model, test, ask_teacher)
    plain, earlier = (_outcomes(bare, test, ask_teacher) if model.rules else {}), _outcomes(old, test) if old else {}
    seen = _count_trained_on(model, test.texts, "the model") if has_gold else None
    seen_earlier = _count_trained_on(old, test.texts, "--against") if has_gold and old else None
    columns: list[tuple[Sequence[Outcome], Scores]] = []
    for name, rows in outcomes.items():
        scores: Scores = {"texts": len(rows), **({"blank": blank} if blank else {})}  # type: ignore[typeddict-item]
        if has_gold:
            scores = {**scores_of(rows), **scores, "accepted": accepted(rows), "trained_on": seen}
        if has_gold and model.rules:
            scores["rules"] = rule_effects(plain[name], rows)
        if old:
            scores["against"] = compare(earlier[name], rows)
            if has_gold and (
                reason := _why_void(rows[0].column, earlier[name][0].column, len(test), seen, seen_earlier)
            ):
                scores["against"]["void"] = reason
        columns.append((rows, scores))
    return columns


def _outcomes(model: Model, test: Answered, ask_teacher: float = 0.0) -> dict[str, list[Outcome]]:
    results = list(model.stream(test.texts, ask_teacher=ask_teacher))
    if not any(test.counts()):
        rows = list(zip(test.texts, results, strict=True))
        return {
            column.name: [Outcome(column, row, None, column.part(result)) for row, result in rows]
            for column in columns_of(model.targets)
        }
    outcomes = []
    for target in model.targets:
        decided = [list(map(column.part, results)) for column in target.columns]
        outcomes += outcomes_of(target, test.texts, test.answers[target.name], decided)
    return {rows[0].column.name: rows for rows in outcomes if rows}


def _why_void(new: Target, old: Target, rows: int, seen: int | None, seen_earlier: int | None) -> str | None:
    if not set(old.labels) & set(new.labels):
        return f"the two models share no label. The earlier one gives {listed(old.labels)}."
    counts = {"the earlier model": seen_earlier, "the new model": seen}
    trained = " and ".join(f"{name} was trained on {count:,}" for name, count in counts.items() if count)
    return f"{trained} of these {rows:,} rows. Compare them on rows that neither has seen." if trained else None


def _task(model: Predictor) -> str:
    return (
        described(model.targets) + " of pairs" * model.needs_pair if isinstance(model, Model) else "a pre-trained model"
    )


def _count_trained_on(model: Model, texts: Sequence[Example], name: str) -> int | None:
    if model.trained_on is None:
        return None
    if count := sum(example_hash(row) in model.trained_on for row in texts):
        log.warning(f"{count:,} of these {len(texts):,} rows were trained on by {name}, so its scores are too high.")
    return count
