"""Finding the header of a table, for CSV, TSV and xlsx alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from statistics import fmean

from ...messages import InputError, listed, log
from ..columns import candidates, header_score, is_named_by_its_ending, is_sentence, usual
from ..options import ReadOptions
from .document import Skipped

Cells = tuple[int, list[str]]  # a row's number, and its cells

_HEADER_WITHIN = 30
_LONGEST_NAME = 11
_LONGEST_LABEL = 30  # characters, on average, in a column that is taken for labels without a header to say so
_TOTAL = re.compile(
    r"(本页)?(合计|总计|汇总|小计|总数|平均值?|合計|總計|(grand |sub)?total|average)[:：]?([(（].*[)）])?"
    r"|(?P<of>.{1,20}) (汇总|小计|计数|total)",
    re.I,
)
_FOOTER = re.compile("(制表|导出|打印|审核)(人|时间|日期)[:：]|数据来源[:：]")
_FIGURE = re.compile(r"共?\s*[-+¥￥$]?[\d,.]+\s*[%条行个件元]?|[-—/=]?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    row: int  # 0 if the names were inferred
    score: float  # how many known columns it names; inferred names count for less than one
    text: int = 0  # the place of the text's column
    captions: int = 0  # the row under it, if that only names the columns again


def find_header(top: Sequence[Cells], options: ReadOptions) -> Header | None:
    """The row near the top that names the text column. Failing that, the columns are told by their values."""
    rows = [(number, row) for number, row in top if _filled(row)]
    best: Header | None = None
    for number, row in rows:
        score = header_score(row, options) if number <= _HEADER_WITHIN else 0
        if not score or ((score == 1 or best) and _has_a_label(row, [other for _, other in rows])):
            continue
        if _filled(row) == 1 < _filled(rows[-1][1]) and is_named_by_its_ending(row[0]):  # a title such as 十月反馈内容
            continue
        above = [other for earlier, other in rows if earlier < number and _filled(other) >= _filled(row)]
        if score == 1 and (len(above) > 1 or any(is_sentence(other[0]) for other in above)):  # Those are data too.
            continue
        # A later row takes over from a title or a note, but not from a header that it only resembles.
        apart = best and (
            _filled(best.names) < _filled(row) or any(not _filled(r) for n, r in top if best.row < n < number)
        )
        if not best or (apart and (score, _filled(row)) > (best.score, _filled(best.names))):
            best = Header(row, number, score, row.index(candidates("text", row, options)[0]))
    return _with_second_row(best, dict(top), options) if best else _infer([row for _, row in rows], options)


def _with_second_row(header: Header, rows: dict[int, list[str]], options: ReadOptions) -> Header:
    """The next row may hold the names under a merged heading, or captions for names that are a program's."""
    if not _filled(below := rows.get(header.row + 1, [])):
        return header
    pairs = [(name.strip(), cell.strip()) for name, cell in zip_longest(header.names, below, fillvalue="")]
    if _has_a_label(below, [row for number, row in rows.items() if number > header.row]):
        return header
    text, is_short = pairs[header.text][1], all(len(cell) <= _LONGEST_NAME for _, cell in pairs)
    # A merged heading stands over its first column, and leaves the next ones empty.
    is_merged = any(all(first) and second[1] and not second[0] for first, second in pairwise(pairs))
    if not text and is_short and is_merged:
        names = [cell or name for name, cell in pairs]
        return Header(names, header.row + 1, header_score(names, options) or header.score, header.text)
    named = usual("text", [text]) or any(usual("label", [name]) and usual("label", [cell]) for name, cell in pairs)
    is_translated = "".join(header.names).isascii() != "".join(below).isascii()
    if named and is_translated and len(pairs) > 1 and is_short and not is_sentence(text):
        return replace(header, captions=header.row + 1)
    return header


def _is_total(row: list[str], header: Header, is_last: bool) -> bool:
    """A word such as 合计 among figures, or a footer. In the text's column it may be a text, unless it is last."""
    words = [place for place, cell in enumerate(row) if not _FIGURE.fullmatch(cell.strip())]
    if words and all(_FOOTER.match(row[place].strip()) for place in words):
        return is_last
    if len(words) != 1 or not (total := _TOTAL.fullmatch(row[words[0]].strip())):
        return False
    return words[0] != header.text or (is_last and _filled(row) > 1 and bool(header.row) and not total["of"])


def _with_totals(cells: Iterable[Cells], header: Header) -> Iterator[tuple[int, list[str], bool]]:
    """Says of each row whether it is one of totals. Such a row waits until it is known whether any follows it."""
    waiting: list[Cells] = []
    for number, row in cells:
        may_be_total = any(_TOTAL.match(cell) or _FOOTER.match(cell) for cell in row[: header.text + 3])
        may_be_total = may_be_total and _is_total(row, header, True)
        if waiting and _filled(row) and not may_be_total:
            yield from ((held, own, _is_total(own, header, False)) for held, own in waiting)
            waiting = []
        if waiting or may_be_total:
            waiting.append((number, row))
        else:
            yield number, row, False
    yield from ((held, own, _is_total(own, header, True)) for held, own in waiting)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_a_label(row: list[str], rows: list[list[str]]) -> bool:
    """Whether a cell recurs in a column of few values, so that the row is data even if it holds a header's word."""
    others = [other for other in rows if other != row]
    for column, cell in enumerate(row):
        values = [other[column] for other in others if column < len(other) and other[column].strip()]
        if cell in values and 2 * len(set(values)) <= len(values) + 1:
            return True
    return False


def _infer(rows: list[list[str]], options: ReadOptions) -> Header | None:
    """With no header, the label is the column of few, short values, and one or two others are the texts."""
    if not rows or options.demands_text_column:
        return None
    width = max(place + 1 for row in rows for place, cell in enumerate(row) if cell.strip())
    if width > 4 or any(len(row) < width for row in rows):
        return None
    columns = [[row[place].strip() for row in rows] for place in range(width)]
    labels = [place for place, values in enumerate(columns) if _looks_like_labels(values)]
    ids = [place for place, values in enumerate(columns) if place not in labels and all(map(str.isdigit, values))]
    texts = [place for place in range(width) if place not in labels + ids]
    if len(labels) != 1 or not 1 <= len(texts) <= 2:
        return None
    sizes = sorted(fmean(map(len, columns[place])) for place in texts)
    if len(texts) == 2 and (sizes[1] > 4 * sizes[0] or len({"".join(columns[place]).isascii() for place in texts}) > 1):
        return None  # The two are too unlike to be a pair.
    roles = {labels[0]: "label", **dict(zip(texts, ("text", "text_pair"), strict=False))}
    return Header([roles.get(place, f"column {place + 1}") for place in range(width)], 0, 0.5)


def _looks_like_labels(values: list[str]) -> bool:
    """The first value must recur. Otherwise the first row may be a header with names that are not known."""
    counts = Counter(filter(None, values))
    few = 0 < len(counts) <= 0.6 * counts.total()
    return few and counts[values[0]] > 1 and fmean(map(len, counts.elements())) <= _LONGEST_LABEL


def lone_column(top: Sequence[Cells], options: ReadOptions) -> Header | None:
    """One column of texts needs no header, if its first cell is too like a sentence to be a name."""
    rows = [row for _, row in top if _filled(row)]
    is_lone = (
        rows
        and all(not _filled(row[1:]) for row in rows)
        and (len(rows[0][0]) > _LONGEST_NAME or is_sentence(rows[0][0]))
    )
    return Header(["text"], 0, 0) if is_lone and not options.demands_text_column else None


def no_header_error(name: str, top: Sequence[Cells]) -> InputError:
    number, row = max(top[:_HEADER_WITHIN], key=lambda found: _filled(found[1]))
    return InputError(
        f"{name}, row {number}: no text column among {listed(row)}. "
        "Add a header row such as `text,label`, or name the column with --text-column."
    )


def unique_names(names: Iterable[str]) -> list[str]:
    """A repeated name gets spaces after it, so that no column is lost and a repeated text or label is reported."""
    unique: list[str] = []
    for name in names:
        while name in unique:
            name += " "
        unique.append(name)
    return unique


def records(
    name: str, cells: Iterable[Cells], header: Header, allows_notes: bool = False
) -> Iterator[tuple[int, dict[str, str] | Skipped]]:
    """With `allows_notes`, a cell to the right of the last header is kept, and is no sign of a stray separator."""
    names, width = unique_names(header.names), len(header.names)
    known = set(header.names) if header.row else set()
    if "label" in names and not header.row:
        pair = f", column {names.index('text_pair') + 1} as the second text" if "text_pair" in names else ""
        log.warning(
            f"{name}: no header row, so column {names.index('text') + 1} is read as the text{pair}, and column "
            f"{names.index('label') + 1}, which has few and short values, as the label."
        )
    for number, row, is_total in _with_totals(cells, header):
        if number < header.row:
            if _filled(row) >= max(2, _filled(names)) and not set(row) & known - {""}:
                log.warning(f"{name}, row {number}: above the header in row {header.row}, so it is not read.")
            yield number, Skipped(row, above_header=True)
        elif number == header.row:
            continue
        elif is_total or number == header.captions:
            log.info(
                f"{name}, row {number}: holds {'totals or a footer' if is_total else 'captions'}, so it is not a text."
            )
            yield number, Skipped(row)
        elif (
            not "".join(row).strip()
            and not width == len(row) == 1
            or row[0] == "```"
            and header.row > 1
            and _filled(row) == 1
        ):
            yield number, Skipped(row)
        elif row[0] in known and sorted(row) == sorted(header.names):  # Joined files repeat their header.
            names = unique_names(row)
            yield number, Skipped(header.names)
        elif len(row) > width and "".join(row[width:]).strip():
            if not allows_notes:
                raise InputError(
                    f"{name}, row {number}: {len(row)} cells under a header of {width}. "
                    "Quote any text that holds the separator."
                )
            notes = {f"column {place}": cell for place, cell in enumerate(row[width:], width + 1) if cell}
            yield number, {**dict(zip(names, row, strict=False)), **notes}
        else:
            yield number, dict(zip(names, row + [""] * (width - len(row)), strict=False))
