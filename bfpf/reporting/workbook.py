"""The report's tables as the sheets of a workbook."""

from pathlib import Path

from ..data.formats.document import Cell
from ..data.writing.workbook import write_workbook
from .contents import Part, Report
from .page import basis, notes
from .wording import wording


def write_tables(report: Report, is_chinese: bool, file: Path) -> None:
    say, columns = wording(is_chinese), report["columns"]
    parts: list[tuple[str, str | None, str, Part]] = [
        (name, None, say("all"), column) for name, column in columns.items()
    ]
    parts += [
        (name, by, group + "*" * ("partial" in part), part)
        for name, column in columns.items()
        for by, groups in column["by"].items()
        for group, part in groups.items()
    ]
    said = [*notes(report, say), *[say("partial")] * any("partial" in part for *_, part in parts), say("private")]
    noted = [*((name, basis(column, say)[1]) for name, column in columns.items()), *(("", note) for note in said)]
    tables: dict[str, tuple[str, list[list[Cell]]]] = {
        "shares": (
            "column by group label rows share low high",
            [
                [
                    *place,
                    label,
                    share["rows"],
                    *(value and round(value, 4) for value in (share["share"], share["low"], share["high"])),
                ]  # type: ignore[list-item]
                for *place, part in parts
                for label, share in part["shares"].items()
            ],
        ),
        "frequent": (
            "column by group entity rows",
            [
                [*place, mention["text"], mention["rows"]]
                for *place, part in parts
                for mention in part.get("entities", ())
            ],
        ),  # type: ignore[list-item]
        "changes": (
            "column label group old new p_value basis",
            [
                [
                    change["column"],
                    change["label"],
                    change["group"] or say("all"),
                    round(change["old"], 4),
                    round(change["new"], 4),
                    change["p_value"],
                    say(change["basis"]),
                ]
                for change in report["changes"]
            ],
        ),
        "new_groups": (
            "group words rows text",
            [
                [number, "、".join(group["words"]), group["rows"], text]
                for number, group in enumerate(report["new_groups"], 1)
                for text in group["texts"]
            ],
        ),
        "quotes": (
            "column label text",
            [
                [name, label, text]
                for name, column in columns.items()
                for label, texts in column["quotes"].items()
                for text in texts
            ],
        ),
        "notes": (
            "column notes",
            [[name, note] for name, note in noted],
        ),
    }
    write_workbook(
        file,
        {say(title): [list(map(say, header.split())), *rows] for title, (header, rows) in tables.items() if rows},
        None,
    )
