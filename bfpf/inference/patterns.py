"""A rule's pattern, with the meaning that it has in Python's `re`, run by RE2 in linear time."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

import re2

from ..data.rules import Rule
from ..messages import InputError

NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x3000: 0x20}  # full-width forms to plain ones
_OTHER_WIDTH = {chr(first): chr(second) for pair in NARROW.items() for first, second in (pair, pair[::-1])}
_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x\w\w|u\w{4}|U\w{8}|[0-7]{1,3}|.)"
_PART = re.compile(
    rf"(?P<set>\[\^?\]?(?:\[:\^?\w+:\]|{_ESCAPE}|[^\]])*\])|(?P<syntax>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)=!<]|\{{\d*,?\d*\}})"
    rf"|\\Q(?P<quoted>.*?)(?:\\E|\Z)|{_ESCAPE}|.",
    re.S,
)
ASCII = "(?a)"  # As in Python, \w, \d, \s and \b then know ASCII alone, which is what RE2's own do.
_LONGEST_MATCH = 600  # bytes, which are 200 Chinese characters


class Pattern:
    """It ignores letter case, and takes a full-width form for the plain one."""

    def __init__(self, rule: Rule) -> None:
        place = f"{rule.where}: the pattern {rule.text!r:.60}"
        parts = list(_PART.finditer(rule.text.removeprefix(ASCII)))
        is_ascii = rule.text.startswith(ASCII)
        if not is_ascii and any(part[0] in (r"\b", r"\B") for part in parts):
            raise InputError(
                rf"{place} has \b, and Chinese has no word boundaries. For those of Latin words and numbers, start "
                f"the pattern with {ASCII}."
            )
        try:
            self._compiled = _compile("".join(_translated(part, is_ascii) for part in parts))
        except re2.error as error:
            reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            raise InputError(
                f"{place} cannot be used ({reason!s:.80}). A pattern cannot have a look-ahead, a look-behind or a "
                "back-reference."
            ) from None
        if self._compiled.fullmatch(""):
            raise InputError(f"{place} matches an empty text. Write + in place of *.")

    def first(self, text: str) -> tuple[int, int] | None:
        return found.span() if (found := self._compiled.search(text)) and found[0] else None

    def every(self, text: str) -> Iterator[tuple[int, int]]:
        """Each search is of a short stretch. Otherwise `好.*退款|好` would read to the text's end for every match."""
        if not self._compiled.search(text):
            return
        encoded, done = text.encode(), 0
        characters = [0, *accumulate(byte & 0xC0 != 0x80 for byte in encoded)]
        while done < len(encoded):
            found = self._compiled.search(encoded, done, done + 2 * _LONGEST_MATCH)
            if not found or found.start() >= done + _LONGEST_MATCH:
                done += _LONGEST_MATCH
            else:
                start, end = found.span()
                done = max(end, start + 1)
                yield from [(characters[start], characters[end])] * (start < end)


def _compile(source: str) -> re.Pattern:
    options = re2.Options()
    options.log_errors, options.case_sensitive, options.max_mem = False, False, 64 << 20
    return re2.compile(source, options)


def _translated(part: re.Match[str], is_ascii: bool) -> str:
    text = part[0]
    if part["syntax"]:
        return "{0" + text[1:] if text.startswith("{,") else text
    if part["quoted"] is not None:
        return "".join(_character_set(re.escape(character), is_ascii) for character in part["quoted"])
    if part["set"]:
        return _character_set(text[1:-1].removeprefix("^"), is_ascii, is_negated=text[1] == "^")
    if text == r"\Z":
        return r"\z"
    if text in (*".^$*+?|()[\\", r"\A", r"\z", r"\b", r"\B"):
        return text
    return _character_set(text if text[0] == "\\" else re.escape(text), is_ascii)


def _escaped(escape: str, is_ascii: bool) -> str:
    """As it stands in an RE2 set."""
    if escape[1] in "wWdDsS" and not is_ascii:
        return _ranges(escape)
    if escape[1] in "uU":
        return f"\\x{{{escape[2:]}}}"
    return escape if escape[1].isascii() else escape[1]


@cache
def _ranges(escape: str) -> str:
    runs = re.finditer(f"{escape}+", "".join(map(chr, range(sys.maxunicode + 1))))
    return "".join(f"\\x{{{run.start():x}}}-\\x{{{run.end() - 1:x}}}" for run in runs)


@cache
def _character_set(inside: str, is_ascii: bool, is_negated: bool = False) -> str:
    """With the other width of each character that it names. Those come first, so that a closing `-` stays one."""
    inside = "\\" * inside.startswith(("]", "-", "^")) + inside
    spelled = re.sub(_ESCAPE, lambda escape: _escaped(escape[0], is_ascii), inside)
    members = set(_compile(f"[{spelled}]").findall("".join(_OTHER_WIDTH)))
    members -= {"_", "＿"} if re.search(r"\\[wW]", inside) else set()  # Python takes only one of the two for a letter.
    twins = "".join(f"\\x{{{ord(_OTHER_WIDTH[member]):x}}}" for member in sorted(members))
    return f"[{'^' * is_negated}{twins}{spelled}]"
