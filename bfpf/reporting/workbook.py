"""The report's tables as the sheets of a workbook. A figure is a number, and a period is its first date."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from ..data.writing.workbook import write_workbook
from .contents import Part, Report
from .grouping import BLANK, UNDATED
from .remarks import basis, notes, priority_notes, trend_words
from .sheets import FILES
from .wording import Say, wording

Rows = Iterator[list[Any]]


def write_tables(report: Report, is_chinese: bool, file: Path) -> None:
    say, columns = wording(is_chinese), report["columns"]
    said = [*notes(report, say), *priority_notes(report, say), say("private" if report["has_texts"] else "no_texts")]
    said += [say("guessed_groups")] * bool(report["guessed_groups"])
    tables: dict[str, tuple[str, Rows]] = {
        "shares": ("column by group label rows share low high is_partial", _shares(report, say)),
        "fix_first": (
            "rank complaint rows share trend stars_lost low high cost low high quotes",
            _priorities(report, say),
        ),
        "history": ("column label period share low high", _history(report)),
        "frequent": (
            "column by group entity rows",
            (
                [*place, own["text"], own["rows"]]
                for *place, part in _parts(report, say)
                for own in part.get("entities", ())
            ),
        ),
        "changes": ("column label group old new p_value basis from_period", _changes(report, say)),
        "new_groups": ("group words rows text from_period", _issues(report)),
        "precision": ("column label precision low high recall low high", _rates(report)),
        "quotes": (
            "column label text",
            (
                [name, label, text]
                for name, column in columns.items()
                for label, texts in column["quotes"].items()
                for text in texts
            ),
        ),
        "notes": (
            "column notes",
            iter(
                [*([name, basis(column, say)[1]] for name, column in columns.items()), *(["", note] for note in said)]
            ),
        ),
    }
    filled = {say(title): [list(map(say, header.split())), *rows] for title, (header, rows) in tables.items()}
    write_workbook(file, {title: rows for title, rows in filled.items() if rows[1:]}, None)


def _figures(figures: Mapping[str, Any] | None, first: str) -> list[float | None]:
    return [round(figures[key], 4) if figures and figures[key] is not None else None for key in (first, "low", "high")]


def _group(report: Report, by: str | None, group: str | None) -> date | str | None:
    is_dated = group not in (None, BLANK, UNDATED) and report["periods"].get(by or "", FILES) != FILES
    return date.fromisoformat(f"{group}-01"[:10]) if is_dated else group


def _period(report: Report, period: str | None) -> date | str | None:
    return _group(report, report["history"]["by"] if report["history"] else None, period)


def _parts(report: Report, say: Say) -> Iterator[tuple[str, str | None, date | str | None, Part]]:
    yield from ((name, None, say("all"), column) for name, column in report["columns"].items())
    for name, column in report["columns"].items():
        for by, groups in column["by"].items():
            yield from ((name, by, _group(report, by, group), part) for group, part in groups.items())


def _shares(report: Report, say: Say) -> Rows:
    for name, by, group, part in _parts(report, say):
        for label, share in part["shares"].items():
            yield [name, by, group, label, share["rows"], *_figures(share, "share"), part.get("partial")]


def _priorities(report: Report, say: Say) -> Rows:
    for own in report["fix_first"]["complaints"]:
        costs = [*_figures(own.get("stars_lost"), "value"), *_figures(own.get("cost"), "value")]
        name, quotes = (
            " + ".join([own["name"], *own.get("together_with", ())]),
            "\n".join(quote["text"][:1000] for quote in own["quotes"]),
        )
        yield [own["rank"], name, own["rows"], round(own["share"], 4), trend_words(own["trend"], say), *costs, quotes]


def _history(report: Report) -> Rows:
    if history := report["history"]:
        for name, label, line in ((name, *own) for name, lines in history["lines"].items() for own in lines.items()):
            for period, share in zip(history["periods"], line, strict=True):
                yield [name, label, _period(report, period), *_figures(share, "share")]


def _changes(report: Report, say: Say) -> Rows:
    for own in report["changes"]:
        figures = round(own["old"], 4), round(own["new"], 4), own["p_value"]
        yield [
            own["column"],
            own["label"],
            own["group"] or say("all"),
            *figures,
            say(own["basis"]),
            _period(report, own.get("period")),
        ]


def _issues(report: Report) -> Rows:
    for number, group in enumerate(report["new_groups"], 1):
        for text in group["texts"] or [""]:
            yield [
                number,
                "、".join(group["words"]),
                group["rows"],
                text[:10_000],
                _period(report, group.get("period")),
            ]


def _rates(report: Report) -> Rows:
    for name, column in report["columns"].items():
        for label, rates in column["accuracy"]["per_label"].items():
            yield [name, label, *_figures(rates["precision"], "value"), *_figures(rates["recall"], "value")]
