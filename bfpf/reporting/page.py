"""The report as one page that opens offline and prints whole. Only its charts and its rows need its script."""

import gzip
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from html import escape
from importlib.resources import files

from ..evaluation.audit import Share
from ..evaluation.correction import Rate
from .aliases import as_table
from .changes import Change
from .contents import ColumnReport, Part, Report
from .counting import CountedShare
from .elements import Links, chart, data, folded, note, quotes, table, text
from .grouping import UNDATED
from .issues import NewGroup
from .novelty import FEWEST_SEARCHED
from .ranking import Complaint
from .remarks import basis, notes, priority_notes, trend_words
from .rows import PageRows, Tag
from .wording import Say, wording

_TABLE_WIDTH, _SHORT_LIST, _MOST_BARS, _MOST_LINES, _MOST_OPEN_ROWS = 7, 6, 25, 12, 12
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def report_page(report: Report, rows: PageRows | None, is_chinese: bool, offers_aliases: bool = True) -> str:
    say, page = wording(is_chinese), _Page(report, Links(rows), wording(is_chinese))
    folder = files(__package__) / "pages"
    style, script = ((folder / name).read_text("utf-8") for name in ("report.css", "report.js"))
    library = gzip.decompress((folder / "echarts.common.min.js.gz").read_bytes()).decode()
    title, since = text(say("title", report["file"])), report["since"]
    about = [
        say("about", report["rows"], date.today().isoformat()),
        *([say("since", since)] if since else ()),
        *notes(report, say),
    ]
    parts = [
        f'<!doctype html><html lang="{"zh" if is_chinese else "en"}"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
        note(" ".join([*about, say("private" if report["has_texts"] else "no_texts")])),
        note(say("click"), "note screen") * bool(rows),
        *page.priorities(),
        *((*page.new_issues(), *page.changes()) if since or report["history"] else ()),
        *(part for name, column in report["columns"].items() for part in page.column(name, column)),
        *(page.aliases() if offers_aliases else ()),
        f'<dialog id="dialog"><form method="dialog"><div id="about"></div><button>{say("close")}</button></form>',
        f'<ul id="list"></ul><button id="more">{say("more")}</button></dialog>',
        data("words", {key: say(key, "{0}") for key in ("found", "found_sample", "row")}),
    ]
    if rows:
        names = [tag[-1] if tag[0] in ("label", "group") else "" for tag in rows.tags]
        parts.append(data("rows", {"rows": rows.rows, "names": names, "is_whole": rows.is_whole}))
    return "\n".join([*parts, f"<script>{library}</script><script>{script}</script></body></html>\n"])


def _interval(share: CountedShare | Rate) -> str:
    return (
        ""
        if share["low"] is None or share["high"] is None or share["low"] == share["high"]
        else f"{share['low']:.1%} – {share['high']:.1%}"
    )


def _rate(rate: Rate) -> str:
    return "" if rate["value"] is None else f"{rate['value']:.0%}<small>{_interval(rate)}</small>"


class _Page:
    def __init__(self, report: Report, links: Links, say: Say) -> None:
        self.report, self.link, self.say = report, links, say

    def priorities(self) -> Iterator[str]:
        complaints = self.report["fix_first"]["complaints"]
        ties = Counter(complaint["rank"] for complaint in complaints)
        entries = [self._complaint(complaint, ties[complaint["rank"]] > 1) for complaint in complaints]
        yield from (f"<h2>{self.say('fix_first')}</h2>", *entries[:_SHORT_LIST])
        if entries[_SHORT_LIST:]:
            yield folded(self.say("further_complaints", len(entries) - _SHORT_LIST), "".join(entries[_SHORT_LIST:]))
        yield note(
            " ".join([*[self.say("ties")] * (len(ties) < len(complaints)), *priority_notes(self.report, self.say)])
        )

    def _complaint(self, complaint: Complaint, is_tied: bool) -> str:
        say, trend, name = self.say, complaint["trend"], complaint["name"] or self.say("new_groups")
        tag: Tag = (
            ("issue", str(complaint["issue"])) if complaint["label"] is None else ("complaint", complaint["label"])
        )
        size = (
            self.link(text(say("size", complaint["rows"], complaint["share"])), name, tag)
            + f" <small>{_interval(complaint)}</small>"
        )
        lines = [f'{size} <span class="{trend["direction"]}">{text(trend_words(trend, say))}</span>']
        if "cost" in complaint:
            words = "cost_guessed" if complaint["cost"]["low"] is None else "cost_words"
            words = words if complaint["stars_lost"]["value"] > 0 else "no_cost"
            lines.append(text(say(words, *complaint["stars_lost"].values(), *complaint["cost"].values())))
        if others := complaint.get("together_with"):
            lines.append(text(say("together", "、".join(others))))
        rank = f'<span class="rank">{say("tied_rank", complaint["rank"]) if is_tied else complaint["rank"]}</span>'
        changes = {trend["period"]: trend_words(trend, say)} if "period" in trend else {}
        line = self._line(name, complaint["line"], tag, changes) if complaint["line"] else ""
        said = "".join(f"<p>{own}</p>" for own in lines) + quotes(complaint["quotes"])
        return f'<div class="complaint"><div><h3>{rank}{self.link(text(name), name, tag)}</h3>{said}</div>{line}</div>'

    def _line(self, title: str, line: Sequence[Share], tag: Tag, changes: Mapping[str, str]) -> str:
        history = self.report["history"]
        assert history
        parts = next(iter(self.report["columns"].values()))["by"][history["by"]]
        points = [
            {
                "name": period,
                **{key: round(value, 4) for key, value in share.items()},  # type: ignore[call-overload]
                "partial": "partial" in parts[period],
                "change": changes.get(period),
                "rows": self.link.numbers(tag, ("group", history["by"], period)),
            }
            for period, share in zip(history["periods"], line, strict=True)
        ]
        return chart("line", title, points)

    def new_issues(self) -> Iterator[str]:
        report, say = self.report, self.say
        yield f"<h2>{say('new_groups')}</h2>"
        issues, praise = (
            [
                "".join(self._issue(number, group))
                for number, group in enumerate(report["new_groups"])
                if group["is_praise"] == is_praise
            ]
            for is_praise in (False, True)
        )
        yield from (*issues, folded(say("praise", len(praise)), "".join(praise)) * bool(praise))
        yield note(
            say(
                "groups_note" if report["new_groups"] else "no_groups" if report["searched"] else "not_searched",
                FEWEST_SEARCHED,
            )
        )

    def _issue(self, number: int, group: NewGroup) -> Iterator[str]:
        name, tag, history = " · ".join(group["words"]), ("issue", str(number)), self.report["history"]
        size = self.link(text(self.say("size", group["rows"], group["rows"] / self.report["rows"])), name, tag)
        yield f'<div class="issue"><h3>{text(name)}</h3>{size}'
        if history and "period" in group:
            course = (
                self.link(text(f"{period}: {count:,}"), f"{name} · {period}", tag, ("group", history["by"], period))
                for period, count in group["course"].items()
                if count
            )
            yield f"<br><small>{text(self.say('course', group['period']))} {' · '.join(course)}</small>"
        yield f"{quotes(group['quotes'][:4])}</div>"

    def changes(self) -> Iterator[str]:
        report, say = self.report, self.say
        yield f"<h2>{say('changes')}</h2>"
        header = [say(key) for key in ("label", "group" if report["since"] else "from_period", "old", "new", "basis")]
        rows = list(map(self._change, report["changes"] if report["since"] else report["changes"][::-1]))
        yield (
            table(header, rows[:_MOST_OPEN_ROWS])
            if rows
            else f"<p>{say('no_changes' if report['compared'] else 'not_compared')}</p>"
        )
        if rows[_MOST_OPEN_ROWS:]:
            yield folded(say("further_changes", len(rows) - _MOST_OPEN_ROWS), table(header, rows[_MOST_OPEN_ROWS:]))
        yield note(say("changes_note"))

    def _change(self, change: Change) -> list[str]:
        name, column = (
            " · ".join(filter(None, (change["column"], change["label"]))),
            change["column"] or next(iter(self.report["columns"])),
        )
        tags: list[Tag] = [
            ("entity" if "entities" in self.report["columns"][column] else "label", column, change["label"])
        ]
        tags += [
            ("group", by, group)
            for by, groups in self.report["columns"][column]["by"].items()
            for group in groups
            if f"{by}: {group}" == change["group"]
        ]
        return [
            self.link(text(name), name, *tags),
            f"<span>{text(change.get('period') or change['group'] or self.say('all'))}</span>",
            f"{change['old']:.1%}",
            f"{change['new']:.1%} {'↑' if change['new'] > change['old'] else '↓'}",
            self.say(change["basis"]),
        ]

    def column(self, name: str, column: ColumnReport) -> Iterator[str]:
        say, link, shares = self.say, self.link, column["shares"]
        (is_true, words), title = basis(column, say), say(name) if name in ("label", "labels", "entities") else name
        yield from (f"<h2>{text(title)}</h2>", note(words, "audited" if is_true else "warning"))
        points = [
            {"name": label, **share, "rows": link.numbers(("label", name, label))} for label, share in shares.items()
        ][:_MOST_BARS]
        yield chart("bars", title, points, 2.5 + 1.6 * len(points)) * (len(points) > 1)
        scores, is_corrected = column["accuracy"]["per_label"], is_true and column["unanswered"] > 0
        counted = ["corrected_rows", "corrected_share", "interval"] if is_corrected else ["rows", "share"]
        rows = (
            [
                link(text(label), label, ("label", name, label)),
                f"{share['rows']:,}",
                f"{share['share']:.1%}",
                *[_interval(share)] * is_corrected,
                *(map(_rate, (scores[label]["precision"], scores[label]["recall"])) if scores else ()),
            ]
            for label, share in shares.items()
        )
        yield table(list(map(say, ["label", *counted, *["precision", "recall"] * bool(scores)])), rows)
        yield note(say("rates_note")) * bool(scores)
        if "entities" in column:
            mentions = (
                [link(text(own["text"]), own["text"], ("entity", name, own["text"])), f"{own['rows']:,}"]
                for own in column["entities"]
            )
            yield from (
                f"<h3>{say('frequent')}</h3>",
                table([say("entity"), say("rows")], mentions),
                note(say("entities_note")),
            )
        for by, groups in column["by"].items():
            yield from self._breakdown(name, by, groups, list(shares))
        if column["quotes"]:
            yield folded(
                say("quotes"),
                "".join(f"<h4>{text(label)}</h4>{quotes(texts)}" for label, texts in column["quotes"].items()),
            )

    def _breakdown(self, name: str, by: str, groups: Mapping[str, Part], labels: list[str]) -> Iterator[str]:
        say, history, period = self.say, self.report["history"], self.report["periods"].get(by)
        title = say("by_file") if period == "file" else say("by_column", by) + (say(period) if period else "")
        yield f"<h3>{text(title)}</h3>"
        tables = "".join(self._tables(name, by, groups, labels))
        if history and history["by"] == by:
            yield '<div class="lines">'
            for label, line in list(history["lines"][name].items())[:_MOST_LINES]:
                own = (
                    change
                    for change in history["changes"]
                    if change["label"] == label and change["column"] in (name, "")
                )
                changes = {change["period"]: say("changed", change["old"], change["new"]) for change in own}
                drawn = self._line(label, line, ("label", name, label), changes)
                yield f"<figure><figcaption>{text(label)}</figcaption>{drawn}</figure>"
            yield f"</div>{note(say('lines_note'))}"
        yield folded(say("the_table"), tables) if period and len(groups) > _MOST_OPEN_ROWS // 2 else tables
        footnotes = ["partial"] * any("partial" in part for part in groups.values()) + ["undated"] * bool(
            period and UNDATED in groups
        )
        yield from (note(say(key)) for key in [*footnotes, *["guessed_groups"] * (by in self.report["guessed_groups"])])

    def _tables(self, name: str, by: str, groups: Mapping[str, Part], labels: list[str]) -> Iterator[str]:
        """Many labels take several tables, so that each fits the paper. An aspect's own go by their polarities."""
        say, link = self.say, self.link

        def start(group: str, part: Part) -> list[str]:
            return [text(group + "*" * ("partial" in part)), link(f"{part['rows']:,}", group, ("group", by, group))]

        def cell(group: str, heading: str) -> str:
            label = f"{group}:{heading}" if by == name else heading
            if (share := groups[group]["shares"].get(label)) is None:
                return ""
            shown = link(f"{share['share']:.1%}", f"{label} · {group}", ("label", name, label), ("group", by, group))
            return f"{shown}<small>{_interval(share)}</small>"

        def mentions(group: str, part: Part) -> str:
            counted = (
                link(
                    f"{text(own['text'])}\u00a0{own['rows']}",
                    f"{own['text']} · {group}",
                    ("entity", name, own["text"]),
                    ("group", by, group),
                )
                for own in part["entities"][:8]
            )
            return f"<span>{'、'.join(counted)}</span>"

        if any("entities" in part for part in groups.values()):
            yield table(
                [say("group"), say("rows"), say("frequent")], ([*start(*own), mentions(*own)] for own in groups.items())
            )
            return
        headings = list(dict.fromkeys(label.partition(":")[2] for label in labels)) if by == name else labels
        for some in (headings[first : first + _TABLE_WIDTH] for first in range(0, len(headings), _TABLE_WIDTH)):
            yield table(
                [say("group"), say("rows"), *some],
                ([*start(group, part), *(cell(group, own) for own in some)] for group, part in groups.items()),
            )

    def aliases(self) -> Iterator[str]:
        if not (proposed := self.report["proposed_aliases"]):
            return
        yield f'<div id="aliases" class="screen"><h2>{self.say("aliases")}</h2>{note(self.say("aliases_note"))}'
        for name, alias in ((name, alias) for name, *others in proposed for alias in others):
            row = as_table({alias: name}).partition("\n")[2]
            yield f'<label><input type="checkbox" value="{escape(row)}"> {text(alias)} → {text(name)}</label>'
        accepted = escape(as_table(self.report["aliases"]))
        yield f'<p><button id="accept" data-table="{accepted}">{self.say("accept")}</button></p></div>'
