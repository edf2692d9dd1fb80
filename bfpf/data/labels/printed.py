"""Lists and mappings that a program printed into a cell."""

import ast
import json
import re

_LONGEST = 100_000
_WRAPPED = re.compile(
    r"(?:np\.)?(?:array|tensor|list|set|frozenset|Index|WrappedArray)\((.*?)(?:,\s*dtype=.*)?\)", re.S
)
_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^()]*)\)""")  # as numpy 2 prints the items of a Python list
_QUOTED = r"""u?'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[“‘][^”’]*[”’]"""
_ITEM = re.compile(rf"""\s*({_QUOTED}|-?\d[\d.e+-]*|True|False|None|nan)\s*[,，]?\s*""")
_OPENS_A_STRUCTURE = re.compile(r"""[\[{(]\s*(u?['"]|[\[{])|[\[{].*\.\.\.""")
_BARE = {"True": True, "False": False, "None": None, "nan": None}


def is_bracketed(cell: str) -> bool:
    return cell[:1] in "[{(" or (cell[-1:] == ")" and bool(cell.startswith("c(") or _WRAPPED.fullmatch(cell)))


def parse_printed(cell: str, expects_list: bool) -> object:
    """The list or the mapping as JSON, Python, numpy, R or a database prints it. Any other cell stays as it is.

    `[其他]` may be a name, so it is a list only where one is expected. Raises ValueError for a broken structure.
    """
    text = _SCALAR.sub(r"\1", cell[:_LONGEST].removeprefix("c") if cell.startswith("c(") else cell[:_LONGEST])
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] if wrapped[1][:1] in ("[", "{") else f"[{wrapped[1]}]"
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        inside = text[1:-1].strip()
        is_plain_name = text[0] == "(" and not re.search("""['",]""", inside) and bool(inside)
        if (items := _items(inside)) is not None and not is_plain_name:
            return items
        for parse in (json.loads, ast.literal_eval):
            try:
                if isinstance(value := parse(text), list | tuple | dict):
                    return value
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                continue
        is_flat = text[0] != "(" and not re.search(r"""['"\[\]{}:]|\.\.\.""", inside)
        if is_flat and (expects_list or re.search("[,，、]", inside)):
            return re.split("[,，、]", inside)
    if _OPENS_A_STRUCTURE.match(text):
        raise ValueError(cell)
    return cell


def _items(inside: str) -> list[object] | None:
    """Strings and numbers between commas or spaces. Python's own parser would join numpy's `'a' 'b'` into one."""
    items: list[object] = []
    done = 0
    while done < len(inside):
        if not (found := _ITEM.match(inside, done)):
            return None
        item, done = found[1], found.end()
        try:
            items.append(ast.literal_eval(item) if item[-1] in "'\"" else _BARE.get(item, item.strip("“”‘’")))
        except SyntaxError:
            return None
    return items
