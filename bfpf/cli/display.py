"""Printing results, for a program or for a person at a terminal."""

import zlib

from ..data.formats.json_records import json_line
from ..inference.results import Prediction, Scores
from ..messages import InputError, log, printable
from ..storage.folders import Json

_HEADINGS = {
    "child": "student",
    "parent": "teacher",
    "tfidf_distilled": "tfidf, taught",
    "tfidf": "tfidf",
    "train": "train",
    "held_out": "held_out",
}
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")


def print_json(result: object) -> None:
    print(json_line(result))


def show_scores(metrics: Json) -> None:
    """The scored parts of `metrics` side by side, on standard error."""
    from rich.console import Console  # Most commands need no table, and start sooner without it.
    from rich.table import Table

    parts = {_HEADINGS[name]: part for name, part in metrics.items() if isinstance(part, dict) and name in _HEADINGS}
    if "agreement" in metrics:
        texts, agreement = metrics["agreement_texts"], metrics["agreement"]
        log.info(
            f"On {texts:,} texts that it did not train on, the student agrees with its teacher at {agreement:.1%}."
        )
    if not parts:
        return
    table = Table("", *parts, box=None)
    for metric, value in next(iter(parts.values())).items():
        if isinstance(value, float):
            table.add_row(metric, *(f"{part[metric]:.3f}" if metric in part else "" for part in parts.values()))
    Console(stderr=True).print(table)


def show_evaluation(scores: Scores) -> None:
    """The main points in sentences, on standard error."""
    if "interval" in scores:
        (name, value), (low, high) = next(iter(scores.items())), scores["interval"]
        log.info(f"On {scores['texts']:,} rows, {name} is {value:.1%}. Its 95% interval is {low:.1%} to {high:.1%}.")
    for own in (own for own in scores.get("accepted", ()) if own["target"] == 0.95 and own["share"]):
        log.info(
            f"{own['share']:.0%} score {own['threshold']:.4f} or more, and {own['accuracy']:.1%} of those are right."
        )
    if "void" in (found := scores.get("against", {})):
        log.warning(f"The comparison is void: {found['void']}")
    elif "p_value" in found:
        counts = f"{found['fixed']:,} rows are fixed and {found['broken']:,} broken"
        log.info(f"Against the earlier model, {counts} (p = {found['p_value']:.3g}).")
    elif found:
        log.info(f"{found['changed']:,} of the {scores['texts']:,} answers differ from the earlier model's.")


def show_entities(result: Prediction) -> None:
    """`[张伟 PER]在[北京 LOC]`, in colour on a terminal."""
    from rich.console import Console
    from rich.text import Text

    if "entities" not in result:
        raise InputError("--highlight shows entities, and this model is not a tagger. Leave it out.")
    text, line, done = result["text"], Text(), 0
    for entity in result["entities"]:
        colour = _COLOURS[zlib.crc32(entity["label"].encode()) % len(_COLOURS)]
        line.append(printable(text[done : entity["start"]]))
        line.append(printable(f"[{entity['text']} {entity['label']}]"), f"bold {colour}")
        done = entity["end"]
    Console(soft_wrap=True).print(line.append(printable(text[done:])))
