"""The report as one page that opens offline and prints whole. It has no script."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from html import escape

from ..messages import printable
from . import charts
from .contents import ColumnReport, Part, Report
from .counting import CountedShare, Mention
from .grouping import BLANK, UNDATED
from .novelty import FEWEST_SEARCHED
from .wording import Say, wording

_TABLE_WIDTH, _LONGEST_QUOTE = 7, 300
_STYLE = """
body { max-width: 56rem; margin: 0 auto; padding: 1rem 1.5rem 3rem; font: 15px/1.65 system-ui, sans-serif;
  color: #1d2430;
  background: #fff; overflow-wrap: anywhere; print-color-adjust: exact; }
h1 { margin-bottom: 0; } h2 { margin-top: 2.4rem; border-bottom: 2px solid #1659b5; } h2, h3, h4 { break-after: avoid; }
h4 { margin: .8rem 0 .2rem; } svg { width: 100%; height: auto; } .note, small { color: #566070; }
table { width: 100%; margin: .6rem 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid #d0d5dd; text-align: left; vertical-align: top; }
td + td, td small { white-space: nowrap; } td:first-child { min-width: 6.5em; }
td span { display: block; min-width: 3em; white-space: normal; }
.table { overflow-x: auto; } @media (max-width: 40rem) { body { padding: .5rem .8rem 2rem; } }
th { background: #f2f4f7; } td small { display: block; } tr, svg, li, .issue { break-inside: avoid; }
.warning, .audited, .issue { padding: .6rem .9rem; border-left: 4px solid #b54708; background: #fffaeb; }
.audited { border-color: #188038; background: #f1f8f3; }
.issue { margin: .8rem 0; border-color: #c5221f; background: #fef3f2; }
.issue h3 { margin: 0; } ul { margin: .3rem 0; }
@media print { body { max-width: none; } .table { overflow: visible; } }
"""


def _text(value: object) -> str:
    return escape(printable(str(value))[:_LONGEST_QUOTE])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Its cells are markup."""
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    head = "".join(f"<th>{name}</th>" for name in header)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _list(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{_text(text)}</li>' for text in texts)}</ul>"


def report_page(report: Report, is_chinese: bool) -> str:
    say = wording(is_chinese)
    title = _text(say("title", report["file"]))
    head = (
        f'<!doctype html><html lang="{"zh" if is_chinese else "en"}"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        '<meta http-equiv="Content-Security-Policy" '
        """content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">"""
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>"
    )
    about = [
        say("about", report["rows"], date.today().isoformat()),
        *([say("since", report["since"])] if report["since"] else ()),
        *notes(report, say),
        say("private"),
    ]
    parts = [head, f'<p class="note">{" ".join(map(_text, about))}</p>']
    if report["since"]:
        parts += [_new_issues(report, say), _changes(report, say)]
    parts += [_column(name, column, report["periods"], say) for name, column in report["columns"].items()]
    return "\n".join([*parts, "</body></html>\n"])


def notes(report: Report, say: Say) -> list[str]:
    """What a reader must know of how the rows were counted, and of what could not be done."""
    said = [say("hidden", report["hidden_rows"])] if report["hidden_rows"] else []
    said += [say("model_id", report["model"])] if report["model"] else []
    said += [say("zone", column, zone) for column, zone in report["zones"].items()]
    if report["since"]:
        said += [say("not_searched", FEWEST_SEARCHED)] * (not report["searched"])
        said += [say("not_compared")] * (not report["compared"])
    return said


def _new_issues(report: Report, say: Say) -> str:
    issues = (
        f'<div class="issue"><h3>{_text(" · ".join(group["words"]))}</h3>'
        f"<small>{say('group_size', group['rows'], group['rows'] / report['rows'], len(group['texts']))}</small>"
        f"{_list(group['quotes'])}</div>"
        for group in report["new_groups"]
    )
    note = say(
        "groups_note" if report["new_groups"] else "no_groups" if report["searched"] else "not_searched",
        FEWEST_SEARCHED,
    )
    return f'<h2>{say("new_groups")}</h2>{"".join(issues)}<p class="note">{note}</p>'


def _changes(report: Report, say: Say) -> str:
    rows = (
        [
            _text(" · ".join(filter(None, (change["column"], change["label"])))),
            f"<span>{_text(change['group'] or say('all'))}</span>",
            f"{change['old']:.1%}",
            f"{change['new']:.1%} {'↑' if change['new'] > change['old'] else '↓'}",
            say(change["basis"]),
        ]
        for change in report["changes"]
    )
    table = (
        _table([say(key) for key in ("label", "group", "old", "new", "basis")], rows)
        if report["changes"]
        else f"<p>{say('no_changes' if report['compared'] else 'not_compared')}</p>"
    )
    return f'<h2>{say("changes")}</h2>{table}<p class="note">{say("changes_note")}</p>'


def basis(column: ColumnReport, say: Say) -> tuple[bool, str]:
    """Whether a column's shares are true ones, and what they rest on."""
    figures = column["accuracy"]
    if figures["accuracy"] is not None:
        return True, say("audited", figures["rows"], figures["accuracy"], figures["low"], figures["high"])
    if not column["unanswered"]:
        return True, say("by_people")
    return False, say("raw", say(figures["reason"] or "no audit"))


def _column(name: str, column: ColumnReport, periods: Mapping[str, str], say: Say) -> str:
    (is_true, note), shares = basis(column, say), column["shares"]
    title = say(name) if name in ("label", "labels", "entities") else _text(name)
    rows = (
        [_text(label), f"{share['rows']:,}", f"{share['share']:.1%}", *[_interval(share)] * is_true]
        for label, share in shares.items()
    )
    parts = [
        f"<h2>{title}</h2>",
        f'<p class="{"audited" if is_true else "warning"}">{note}</p>',
        charts.bars(shares) if len(shares) > 1 else "",
    ]
    counted = ("corrected_rows", "corrected_share") if is_true and column["unanswered"] else ("rows", "share")
    parts.append(_table([say("label"), *map(say, counted), *[say("interval")] * is_true], rows))
    if "entities" in column:
        mentions = ([_text(mention["text"]), f"{mention['rows']:,}"] for mention in column["entities"])
        parts += [
            f"<h3>{say('frequent')}</h3>",
            _table([say("entity"), say("rows")], mentions),
            f'<p class="note">{say("entities_note")}</p>',
        ]
    for by, groups in column["by"].items():
        parts.append(f"<h3>{_text(say('by_column', by))}{say(periods[by]) if by in periods else ''}</h3>")
        marked = {group + "*" * ("partial" in part): part for group, part in groups.items()}
        dated = {group: part for group, part in marked.items() if group not in (BLANK, UNDATED)}
        if by in periods and len(dated) > 1:
            parts.append(charts.trends(dated, list(shares)))
        parts.append(_by_group(marked, list(shares), say))
        footnotes = ["partial"] * (marked.keys() != groups.keys()) + ["undated"] * (by in periods and UNDATED in groups)
        parts += [f'<p class="note">{say(key)}</p>' for key in footnotes]
    if column["quotes"]:
        parts += [
            f"<h3>{say('quotes')}</h3>",
            *(f"<h4>{_text(label)}</h4>{_list(texts)}" for label, texts in column["quotes"].items()),
        ]
    return "\n".join(parts)


def _interval(share: CountedShare) -> str:
    return "" if share["low"] is None or share["high"] is None else f"{share['low']:.1%} – {share['high']:.1%}"


def _by_group(groups: Mapping[str, Part], labels: list[str], say: Say) -> str:
    """Many labels take several tables, so that each fits the paper."""

    def cell(share: CountedShare | None) -> str:
        return "" if share is None else f"{share['share']:.1%}<small>{_interval(share)}</small>"

    def counted(mention: Mention) -> str:
        return f"{mention['text']}\u00a0{mention['rows']}"

    if any("entities" in part for part in groups.values()):
        mentions = (
            [
                _text(group),
                f"{part['rows']:,}",
                f"<span>{_text('、'.join(map(counted, part['entities'][:8])))}</span>",
            ]
            for group, part in groups.items()
        )
        return _table([say("group"), say("rows"), say("frequent")], mentions)
    tables = []
    for some in (labels[start : start + _TABLE_WIDTH] for start in range(0, len(labels), _TABLE_WIDTH)):
        rows = (
            [_text(group), f"{part['rows']:,}", *(cell(part["shares"].get(label)) for label in some)]
            for group, part in groups.items()
        )
        tables.append(_table([say("group"), say("rows"), *map(_text, some)], rows))
    return "".join(tables)
