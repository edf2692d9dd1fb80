"""The pieces of a report's page. Each function that takes a user's text escapes it."""

import json
from collections.abc import Iterable, Sequence
from html import escape

from ..messages import printable
from .ranking import Quote
from .rows import PageRows, Tag

_LONGEST_QUOTE, _BEFORE_CLAUSE = 200, 60


def text(value: object) -> str:
    return escape(printable(str(value))[:1000])


def note(words: str, kind: str = "note") -> str:
    return f'<p class="{kind}">{text(words)}</p>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Its cells are markup."""
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    head = "".join(f"<th>{text(name)}</th>" for name in header)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{text(summary)}</summary>{content}</details>"


def quotes(texts: Iterable[Quote | str]) -> str:
    """A long text is shown from a little before its clause."""
    items = []
    for quote in (Quote(text=own) if isinstance(own, str) else own for own in texts):
        whole, start, end = quote["text"], quote.get("start", 0), quote.get("end", 0)
        first = max(0, start - _BEFORE_CLAUSE) * (end > _LONGEST_QUOTE)
        lit = f"<mark>{text(whole[start:end])}</mark>" * (end > start)
        after = text(whole[end : first + _LONGEST_QUOTE]) + "…" * (len(whole) > first + _LONGEST_QUOTE)
        items.append(f"<li>{'…' * bool(first)}{text(whole[first:start])}{lit}{after}</li>")
    return f"<ul>{''.join(items)}</ul>"


def _json(content: object) -> str:
    """With no `<` in it, nothing in it can end its element."""
    written = json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return written.encode(errors="replace").decode()


def data(name: str, content: object) -> str:
    return f'<script id="{name}" type="application/json">{_json(content)}</script>'


def chart(kind: str, title: str, points: Sequence[object], height: float | None = None) -> str:
    content, size = (
        escape(_json({"kind": kind, "points": points})),
        f' style="height: {height:.1f}rem"' if height else "",
    )
    return f'<div class="chart" role="img" aria-label="{text(title)}" data-chart="{content}"{size}></div>'


class Links:
    """From figures to their rows, if the page holds any."""

    def __init__(self, rows: PageRows | None) -> None:
        self._numbers = rows.tags if rows else {}

    def numbers(self, *tags: Tag) -> list[int] | None:
        return [self._numbers[tag] for tag in tags] if all(tag in self._numbers for tag in tags) else None

    def __call__(self, shown: str, title: str, *tags: Tag) -> str:
        """`shown` is markup."""
        numbers = self.numbers(*tags)
        return f'<button data-rows="{numbers}" title="{text(title)}">{shown}</button>' if numbers else shown
