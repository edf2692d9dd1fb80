"""`--aliases`: several names that are counted as one thing."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import openpyxl

from ..data.checks import plain_spelling
from ..data.formats.textfile import open_file
from ..messages import InputError
from ..storage.folders import Name

Aliases = Mapping[str, str]  # from each alias to the name under which it is counted

_NAME_HEADERS, _ALIAS_HEADERS = ("name", "名称", "统一名称"), ("alias", "aliases", "别名")
_OWN_HEADER = ["name", "one alias"]
_NEGATION = re.compile("[不没无未非]")
_MOST_COMPARED, _MOST_PROPOSED = 300, 20


def read_aliases(source: Name | Aliases | None) -> dict[str, str]:
    """Each row of a table has a name, and then its aliases. An alias of an alias goes to the last name."""
    if source is None or isinstance(source, Mapping):
        rows, source = [[name, alias] for alias, name in (source or {}).items()], "--aliases"
    else:
        rows = [kept for row in _rows(source) if (kept := [cell.strip() for cell in row if cell.strip()])]
        if rows and rows[0][0].lower() in (*_NAME_HEADERS, *_ALIAS_HEADERS):
            rows = rows[1:] if rows[0][0].lower() in _NAME_HEADERS else [[row[-1], *row[:-1]] for row in rows[1:]]
    aliases: dict[str, str] = {}
    for name, *others in rows:
        if not others:
            raise InputError(
                f"{source}: {name!r:.40} has no alias. Write a name and its aliases in a row: 耳机,蓝牙耳机."
            )
        for alias in (alias for alias in others if alias != name):
            if aliases.setdefault(alias, name) != name:
                raise InputError(
                    f"{source}: {alias!r:.40} is an alias of {aliases[alias]!r:.40} and {name!r:.40}. Keep one."
                )

    def last_name(alias: str) -> str:
        passed = [alias]
        while (name := aliases.get(passed[-1])) is not None:
            if name in passed:
                raise InputError(f"{source}: {name!r:.40} is an alias of its own alias. Keep one of the rows.")
            passed.append(name)
        return passed[-1]

    return {alias: last_name(alias) for alias in aliases}


def _rows(source: Name) -> list[list[str]]:
    """A quotation mark that guards a spreadsheet from a formula is no part of a name."""
    if Path(source).suffix.lower() == ".xlsx" and Path(source).is_file():
        try:
            rows = openpyxl.load_workbook(source, data_only=True).worksheets[0].values
        except Exception as error:  # openpyxl passes on the errors of several libraries.
            raise InputError(f"{source}: not a workbook that can be read ({error!s:.80}).") from error
        return [[part for cell in row if cell is not None for part in str(cell).split("、")] for row in rows]
    with open_file(source) as file:
        rows = list(csv.reader(file.lines()))
    if rows[:1] != [_OWN_HEADER]:  # A person may type several names in a cell, and the page saves whole ones.
        rows = [[part for cell in row for part in re.split("[\t，、]", cell)] for row in rows]
    return [[re.sub(r"^'(?=[=+\-@])", "", cell) for cell in row] for row in rows]


def as_table(aliases: Aliases) -> str:
    """What `read_aliases` reads."""
    table = io.StringIO()
    rows = ([re.sub(r"^(?=[=+\-@])", "'", cell) for cell in (name, alias)] for alias, name in aliases.items())
    csv.writer(table).writerows([_OWN_HEADER, *rows])
    return table.getvalue()


def proposed_groups(columns: Iterable[Counter[str]]) -> list[list[str]]:
    """Among each column's names, those that differ only in script, case or width, or in words beside a shorter name.

    A group's first name is the commonest of its shortest.
    """
    proposed: list[list[str]] = []
    for counts in columns:
        spellings = {name: plain_spelling(name) for name, _ in counts.most_common(_MOST_COMPARED)}
        nouns = sorted(dict.fromkeys(own for own in spellings.values() if re.fullmatch("[一-鿿]{2,}", own)), key=len)
        groups: dict[str, list[str]] = {}
        for name, spelling in spellings.items():
            within = (noun for noun in nouns if noun in spelling and not _NEGATION.search(spelling.replace(noun, "")))
            groups.setdefault(next(within, spelling), []).append(name)
        proposed += [
            sorted(names, key=lambda name: len(spellings[name])) for names in groups.values() if len(names) > 1
        ]
    return [list(group) for group in dict.fromkeys(map(tuple, proposed))][:_MOST_PROPOSED]
