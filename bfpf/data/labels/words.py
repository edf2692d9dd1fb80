"""A word or a description for each label."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import cast

from ...messages import InputError
from ..formats import json_records
from ..formats.textfile import open_file
from ..options import source_name

_HEADERS = ("label", "labels", "category", "class", "type", "标签", "类别", "分类", "类型")


def split_names(names: str | Sequence[str] | None) -> list[str]:
    """Distinct names, from a list or from a string with commas between them."""
    parts = re.split("[,，、]", names) if isinstance(names, str) else names or ()
    return list(dict.fromkeys(name for part in parts if (name := str(part).strip())))


def read_label_words(source: str | os.PathLike[str] | Mapping[str, str], whole_line: bool = False) -> dict[str, str]:
    """Labels and their words, from a mapping, a JSON object, or lines of a label and its word.

    With `whole_line`, the rest of a line is one description, whatever punctuation it has.
    """
    if isinstance(source, Mapping):
        entries = list(source.items())
    else:
        with open_file(source) as file:
            content = "\n".join(file.lines())
        if content.lstrip().startswith(("{", "[")):
            parsed = json_records.parse(content, file.name)
            entries = (
                list(parsed.items()) if isinstance(parsed, dict) else [(name, name) for name in cast(list[str], parsed)]
            )
        else:
            entries = _word_lines(content, source, whole_line)
    words: dict[str, str] = {}
    for label, word in entries:
        if not isinstance(word, str) or not word.strip():
            raise InputError(f'{source_name(source)}: {label!r} needs one word, as in {{"Positive": "好"}}.')
        if words.setdefault(str(label).strip(), word.strip()) != word.strip():
            raise InputError(f"{source_name(source)}: {label!r} has two words. Keep one.")
    return words


def _word_lines(content: str, path: object, whole_line: bool) -> list[tuple[str, str]]:
    """Each line is a label and its word, or each is a label alone."""
    rows = {
        number: [
            cell.strip().strip('"')
            for cell in re.split("\t" if "\t" in line else "[,，;:：=]", line.strip(), maxsplit=whole_line)
        ]
        for number, line in enumerate(content.split("\n"), 1)
        if line.strip(" \t,;")
    }
    has_words = any(len(row) > 1 for row in rows.values())
    for number, row in rows.items():
        if has_words and len(row) < 2:
            raise InputError(f"{path}, row {number}: {row[0]!r} has no word. Write `label<TAB>word`, or remove it.")
    entries = [(row[0], row[has_words] or row[0]) for row in rows.values()]
    return entries[1:] if entries and entries[0][0].casefold() in _HEADERS else entries


def word_for(label: str, has_examples: bool = True) -> str | None:
    """With no examples, a name is all there is. Otherwise `0` or `alarm_set` is better learned from them."""
    return label if re.search("[\u3400-\u9fff]" if has_examples else r"[^\W\d_]", label) else None
