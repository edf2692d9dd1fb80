"""A tagger's long text in pieces, so that other requests can take turns with it."""

from collections.abc import Sequence

from ..data.examples import Example
from ..inference.results import Prediction

_PIECE, _MARGIN = 4000, 200  # Each piece is read with this many characters of its neighbours.


def split(text: Example) -> list[Example]:
    starts = range(0, max(1, len(text.text)), _PIECE)
    return [Example(text.text[max(0, start - _MARGIN) : start + _PIECE + _MARGIN]) for start in starts]


def joined(text: Example, pieces: Sequence[Prediction]) -> Prediction:
    """An entity is taken from the piece in which it starts."""
    result: Prediction = {"text": text.text, "entities": []}
    done = 0
    for number, piece in enumerate(pieces):
        shift = max(0, number * _PIECE - _MARGIN)
        for entity in piece["entities"]:
            start, end = entity["start"] + shift, entity["end"] + shift
            if start // _PIECE == number and start >= done:
                result["entities"].append({**entity, "start": start, "end": (done := end)})
    return result
