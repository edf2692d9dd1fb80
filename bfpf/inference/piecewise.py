"""Tokenising Chinese text about ten times faster than the tokenizer does, with the same result.

BERT's tokenizer puts spaces around each Chinese character, so no token crosses one. A text therefore falls into
pieces, each a Chinese character or a run of other characters, whose tokens can be looked up once they are known.
"""

import re
from itertools import chain

from tokenizers import Tokenizer

_PIECE = re.compile("[\u4e00-\u9fff]|[^\u4e00-\u9fff]+")
_MOST_PIECES, _LONGEST_PIECE = 50_000, 24


class _Ids(dict[str, list[int]]):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.offsets: dict[str, list[tuple[int, int]]] = {}

    def __missing__(self, piece: str) -> list[int]:
        found = self.tokenizer.encode(piece, add_special_tokens=False)
        if len(self) >= _MOST_PIECES:  # This keeps memory flat, however varied the texts are.
            self.clear()
            self.offsets.clear()
        if len(piece) <= _LONGEST_PIECE:
            self[piece], self.offsets[piece] = found.ids, found.offsets
        return found.ids


class PiecewiseTokenizer:
    """Gives the tokens of a text, without `[CLS]` and `[SEP]`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.plain, self._ids = tokenizer, _Ids(tokenizer)
        self.cls, self.sep = tokenizer.encode("").ids
        # A token that a user has added may hold Chinese characters, and then the text cannot be taken apart.
        added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
        self._is_divisible = all(content.isascii() for content in added)

    def __reduce__(self) -> tuple[object, ...]:
        return _restored, (self.plain,)

    def _pieces(self, text: str) -> list[str]:
        return _PIECE.findall(text) if self._is_divisible else [text]

    def ids(self, text: str) -> list[int]:
        return list(chain.from_iterable(map(self._ids.__getitem__, self._pieces(text))))

    def offsets(self, text: str) -> list[tuple[int, int]]:
        found, done, known = [], 0, self._ids.offsets
        for piece in self._pieces(text):
            own = known.get(piece) or self.plain.encode(piece, add_special_tokens=False).offsets
            for start, end in own:
                found.append((done + start, done + end))
            done += len(piece)
        return found


def _restored(tokenizer: Tokenizer) -> PiecewiseTokenizer:
    tokenizer.encode_special_tokens = True  # A pickled tokenizer forgets this.
    return PiecewiseTokenizer(tokenizer)
