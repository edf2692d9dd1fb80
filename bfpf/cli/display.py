"""Printing results, for a program or for a person at a terminal."""

import json
import re
import zlib

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..inference.results import Prediction
from ..messages import InputError
from ..storage.folders import Json

_HEADINGS = {"child": "student", "parent": "teacher"}
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")


def print_json(result: object) -> None:
    # JSON allows these three raw, but some readers take them for line ends.
    breaks = {ord(mark): f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"}
    print(json.dumps(result, ensure_ascii=False).translate(breaks))


def show_scores(metrics: Json) -> None:
    """The scored parts of `metrics` side by side, on standard error."""
    parts = {_HEADINGS.get(name, name): part for name, part in metrics.items() if isinstance(part, dict)}
    if not parts:
        return
    table = Table("", *parts, box=None)
    for metric, value in next(iter(parts.values())).items():
        if isinstance(value, float):
            table.add_row(metric, *(f"{part[metric]:.3f}" for part in parts.values()))
    Console(stderr=True).print(table)


def show_entities(result: Prediction) -> None:
    """`[张伟 PER]在[北京 LOC]`, in colour on a terminal."""
    if "entities" not in result:
        raise InputError("--highlight shows entities, and this model is not a tagger. Leave it out.")
    text, line, done = result["text"], Text(), 0
    for entity in result["entities"]:
        colour = _COLOURS[zlib.crc32(entity["label"].encode()) % len(_COLOURS)]
        line.append(_harmless(text[done : entity["start"]]))
        line.append(_harmless(f"[{entity['text']} {entity['label']}]"), f"bold {colour}")
        done = entity["end"]
    Console(soft_wrap=True).print(line.append(_harmless(text[done:])))


def _harmless(text: str) -> str:
    """Control characters would be obeyed by the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
