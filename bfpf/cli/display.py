"""Printing results, for a program or for a person at a terminal."""

import zlib

from ..data.formats.json_records import json_line
from ..messages import InputError, log, printable
from ..storage.folders import Json
from ..targets.results import Prediction, Scores

_HEADINGS = {
    "student": "student",
    "teacher": "teacher",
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
    for name, column in metrics.get("targets", {"": metrics}).items():
        if "agreement" in column:
            about = f" on {name}" * bool(name)
            log.info(
                f"On {column['agreement_texts']:,} texts that it did not train on, the student agrees with its "
                f"teacher{about} at {column['agreement']:.1%}."
            )
        if parts := {key: column[key] for key in _HEADINGS if isinstance(column.get(key), dict)}:
            _show_table(name, parts, metrics.get("costs", {}))
        if "ship" in column:
            log.info(_advice(column))


def _advice(column: Json) -> str:
    if column["ship"] == "teacher":
        return "The teacher is clearly more accurate. Give it the hard rows, with `bfpf predict --ask-teacher 0.2`."
    if better := column.get("clearly_better"):
        return (
            f"The student is clearly behind {' and '.join(map(_HEADINGS.__getitem__, better))}. Train it again on "
            "more texts: label more rows, or give a few thousand in --unlabeled."
        )
    return "Ship the student: no other model is clearly more accurate. `bfpf export` makes it faster and smaller."


def _show_table(name: str, parts: dict[str, Json], costs: Json) -> None:
    from rich.console import Console  # Most commands need no table, and start sooner without it.
    from rich.markup import escape
    from rich.table import Table

    table = Table(escape(printable(name)), *map(_HEADINGS.__getitem__, parts), box=None)
    first = next(iter(parts.values()))
    for place, metric in enumerate(metric for metric, value in first.items() if isinstance(value, float)):
        table.add_row(metric, *(f"{part[metric]:.3f}" if metric in part else "" for part in parts.values()))
        if not place and "interval" in first:
            table.add_row("  95% interval", *("{:.3f}-{:.3f}".format(*part["interval"]) for part in parts.values()))
    for title, cost in {"MB, float32": "megabytes", "texts a second": "texts_per_second"}.items() if costs else ():
        table.add_row(title, *(f"{costs[key][cost]:,}" if cost in costs.get(key, ()) else "" for key in parts))
    Console(stderr=True).print(table)


def show_evaluation(scores: Scores) -> None:
    """The main points in sentences, on standard error."""
    for name, column in scores.get("targets", {}).items():
        log.info(f"{name}:")
        show_evaluation(column)
    if "interval" in scores:
        (name, value), (low, high) = next(iter(scores.items())), scores["interval"]
        form = ".2f" if name == "mean_absolute_error" else ".1%"
        log.info(
            f"On {scores['texts']:,} rows, {name} is {value:{form}}. Its 95% interval is {low:{form}} to {high:{form}}."
        )
    for accepted in filter(lambda level: level["target"] == 0.95 and level["share"], scores.get("accepted", ())):
        log.info(
            f"{accepted['share']:.0%} score {accepted['threshold']:.4f} or more, and {accepted['accuracy']:.1%} of "
            "those are right."
        )
    if "void" in (comparison := scores.get("against", {})):
        log.warning(f"The comparison is void: {comparison['void']}")
    elif "p_value" in comparison:
        counts = f"{comparison['fixed']:,} rows are fixed and {comparison['broken']:,} broken"
        log.info(f"Against the earlier model, {counts} (p = {comparison['p_value']:.3g}).")
    elif comparison:
        log.info(f"{comparison['changed']:,} of the {scores['texts']:,} answers differ from the earlier model's.")


def show_entities(result: Prediction) -> None:
    """`[张伟 PER]在[北京 LOC]`, in colour on a terminal."""
    from rich.console import Console
    from rich.text import Text

    if not (parts := [part for part in result.get("targets", {"": result}).values() if "entities" in part]):
        raise InputError("--highlight shows entities, and this model is not a tagger. Leave it out.")
    text, line, done = result["text"], Text(), 0
    for entity in sorted(
        (entity for part in parts for entity in part["entities"]), key=lambda entity: (entity["start"], -entity["end"])
    ):
        colour = _COLOURS[zlib.crc32(entity["label"].encode()) % len(_COLOURS)]
        line.append(printable(text[done : entity["start"]]))
        line.append(printable(f"[{entity['text']} {entity['label']}]"), f"bold {colour}")
        done = max(done, entity["end"])
    Console(soft_wrap=True).print(line.append(printable(text[done:])))
