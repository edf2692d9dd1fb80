"""The one parser of entity tags, and the conversions between tags and spans."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ..examples import Span

_ROLES = {"M": "I", "L": "E", "U": "S"}


class BadTag(ValueError):
    def __init__(self, place: int, problem: str) -> None:
        super().__init__(problem)
        self.place = place


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A role from B, I, E, S and O, and the entity's type. The role is empty if `tag` is not a tag."""
    found = re.fullmatch(r"([BIMESLUbimeslu])[-_](\S.*)|([BIMES])", tag)
    if not found:
        return ("O" if tag in ("O", "o") else ""), ""
    role = (found[1] or found[3]).upper()
    return _ROLES.get(role, role), found[2] or "ENTITY"


def is_tag(text: str) -> bool:
    return bool(parse_tag(text)[0])


def to_spans(tags: Sequence[str], closed: bool) -> list[Span]:
    """Spans of token indices. In a `closed` scheme (BIOES, BMES, BILOU) every entity must end with E or S.

    Otherwise an I after O starts an entity, as in IOB1. In any scheme, a sentence may open or end in the middle of
    an entity, since sentence splitters cut names at a full stop.
    """
    spans: list[Span] = []
    before = "O", ""
    for place, tag in enumerate([*tags, "O"]):
        if tag == before[0] == "O":
            continue
        role, label = parse_tag(tag)
        is_open = before[0] in "BI"
        continues = role in ("I", "E") and is_open and label == before[1]
        if not role:
            raise BadTag(place, f"{tag!r} is not a tag such as O or B-LOC" if tag else "the tag is missing")
        strays = role in "IE" and not continues and (closed or before[0] == "B") and place > 0
        is_cut = place == len(tags) and before[0] == "I"
        if strays or (closed and is_open and not continues and not is_cut):
            what = tag if place < len(tags) else "the sentence's end"
            raise BadTag(min(place, len(tags) - 1), f"{what} cannot follow {tags[place - 1]}")
        if continues:
            spans[-1] = Span(spans[-1].start, place + 1, label)
        elif role != "O":
            spans.append(Span(place, place + 1, label))
        before = role, label
    return spans


def tag_names(labels: Sequence[str]) -> list[str]:
    """The model's tags. They are BIO because that is what the stock pipeline groups."""
    return ["O", *(f"{role}-{label}" for label in labels for role in "BI")]


def to_tag_ids(offsets: Sequence[tuple[int, int]], spans: Sequence[Span], labels: Sequence[str]) -> list[int]:
    """Indices into `tag_names(labels)`, for tokens at these character `offsets` and sorted `spans`."""
    ids, waiting, begun = [], list(reversed(spans)), None
    for start, end in offsets:
        while waiting and waiting[-1].end <= start:
            waiting.pop()
        if waiting and waiting[-1].start < end:
            ids.append(1 + 2 * labels.index(waiting[-1].label) + (begun is waiting[-1]))
            begun = waiting[-1]
        else:
            ids.append(0)
    return ids
