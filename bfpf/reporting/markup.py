"""What people wrote, without what a platform or a form put around it. Two sheets are compared on that alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import fmean

from ..data.examples import Example

_LONGEST = 2000  # characters that are looked through
_OF_A_PLATFORM = re.compile(
    r"(?:https?://|www\.)[!-~]+|(?<![!-~])[!-~]{1,64}@[a-z\d-]+\.[a-z.]+|</?[a-z][^<>]{0,200}>"  # links and HTML
    r"|#[^#\n，。！？]{1,40}#|(?<![a-z\d])#[^\W\d]\w{0,19}(?=[\s#@]|$)"  # hashtags
    r"|(?:回复|//)?@[\w-]{2,30}(?:[:：]|(?=\s|$))",  # mentions
    re.I,
)
_NOTE = re.compile(r"【[^【】]{1,40}】|\[[^\[\]]{4,40}\]|（[^（）]{1,40}）|\([^()]{1,40}\)")
_FIELD = re.compile(r"(?<!\w)([^\W\d]\w{1,11})\s*[：:]")
_VALUE = re.compile(r"[^；;|\n]*[；;|\n]?")
_CLAUSE = re.compile(r"[^，,。！!？?；;\n]+[，,。！!？?；;\n]*")
# The share of either sheet's texts that must have one for it to be a form's: a note in brackets, a field, any clause.
_NOTE_SHARE, _FIELD_SHARE, _CLAUSE_SHARE, _FEWEST_TEXTS = 0.0, 0.1, 0.5, 5


def wording_of(row: Example) -> str:
    """What the copies of a text have in common, whatever their numbers and punctuation."""
    return re.sub(r"[\W\d_]+", "", f"{row.text}{row.pair or ''}".casefold()) or row.text


def without_markup(*sheets: Iterable[Example]) -> dict[str, str]:
    """For each of the sheets' texts. One that is nothing but markup stays as it is."""
    texts = [list(dict.fromkeys(row.text for row in sheet)) for sheet in sheets]
    plain = {text: _OF_A_PLATFORM.sub(" ", text[:_LONGEST]) for own in texts for text in own}

    def common(find: Callable[[str], Iterable[str]], share: float) -> set[str]:
        found = set[str]()
        for own in ({plain[text] for text in own} for own in texts):
            counts = Counter(part for text in own for part in set(find(text)))
            found.update(part for part, count in counts.items() if count >= max(_FEWEST_TEXTS, share * len(own)))
        return found

    if notes := common(lambda text: map(_shape, _NOTE.findall(text)), _NOTE_SHARE):
        plain = {text: _without(_NOTE, notes, own) for text, own in plain.items()}
    if fields := common(_FIELD.findall, _FIELD_SHARE):
        plain = _without_fields(plain, fields)
    if clauses := common(lambda text: map(_shape, _CLAUSE.findall(text)), _CLAUSE_SHARE):
        plain = {text: _without(_CLAUSE, clauses, own) for text, own in plain.items()}
    return {text: text if own == text[:_LONGEST] else own.strip() or text for text, own in plain.items()}


def _shape(part: str) -> str:
    return re.sub(r"[a-z]*\d[\da-z]*", "0", part.strip().lower())


def _without(pattern: re.Pattern[str], shapes: Collection[str], text: str) -> str:
    return pattern.sub(lambda found: "" if _shape(found[0]) in shapes else found[0], text)


def _without_fields(plain: dict[str, str], fields: Collection[str]) -> dict[str, str]:
    """A field's name goes. So does its value, unless people write their own words there."""
    names = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, fields))})\s*[：:]")
    split = {text: names.split(own) for text, own in plain.items()}
    values = defaultdict[str, list[str]](list)
    for pieces in set(map(tuple, split.values())):
        for name, rest in zip(pieces[1::2], pieces[2::2], strict=True):
            values[name] += _VALUE.findall(rest)[:1]
    written = {name for name, own in values.items() if _are_written(own)}

    def kept(pieces: Sequence[str]) -> Iterable[str]:
        yield pieces[0]
        for name, rest in zip(pieces[1::2], pieces[2::2], strict=True):
            yield rest if name in written else _VALUE.sub("", rest, count=1)

    return {text: "".join(kept(pieces)) for text, pieces in split.items()}


def _are_written(values: Sequence[str]) -> bool:
    """Choices from a list are few, and names, dates and codes have few words."""
    shapes = list(map(_shape, values))
    words = fmean(len(re.findall("[一-鿿]|[a-z]+", shape)) for shape in shapes)
    return len(set(shapes)) > min(30, len(shapes) / 4) and words >= 4
