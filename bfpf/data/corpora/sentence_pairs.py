"""Next-sentence pairs, drawn from segments that stay on disk."""

import hashlib
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow

from ...messages import InputError, log
from ..options import ReadOptions, Source, source_name
from ..sampling import shuffled
from .documents import segments

_HOLD_OUT_EVERY = 10
_LIKE_SIZE = 8  # a false B is one of this many neighbours, on each side, in the order by size


class Segments:
    """An Arrow file of segments. Only two integers a segment are held in memory."""

    def __init__(self, sources: list[Source], options: ReadOptions, longest: int, file: Path) -> None:
        self.name = ", ".join(map(source_name, sources))
        digest = hashlib.sha256()
        schema = pyarrow.schema({"text": pyarrow.string(), "document": pyarrow.int32(), "size": pyarrow.int32()})
        rest = iter(segments(sources, options, longest))
        with suppress(OSError):
            file.unlink()
        while file.exists():  # Windows keeps a file that a stopped run in this process still has mapped.
            file = file.with_name(f"_{file.name}")
        with pyarrow.ipc.new_file(str(file), schema) as writer:
            while batch := list(islice(rest, 2000)):
                writer.write_batch(pyarrow.RecordBatch.from_pylist(batch, schema))
                digest.update("".join(f"{segment['document']} {segment['text']}" for segment in batch).encode())
        table = pyarrow.ipc.open_file(pyarrow.memory_map(str(file))).read_all()
        if not len(table):
            raise InputError(f"{self.name}: no text. Write one paragraph a line, and a blank line between documents.")
        self.fingerprint, self._texts = digest.hexdigest(), table["text"]
        self.document, self.size = (table[name].to_numpy() for name in ("document", "size"))

    def text(self, place: int) -> str:
        return self._texts[place].as_py()

    def pairs(self, among: np.ndarray | None = None) -> "Pairs":
        follows = self.document[1:] == self.document[:-1]
        if among is not None:
            follows &= among[1:] & among[:-1]
        if not follows.any():
            raise InputError(
                f"{self.name}: too little text to make next-sentence pairs. Give documents of several sentences, "
                "with blank lines between documents only."
            )
        return Pairs(self, np.flatnonzero(follows) + 1)

    def split(self) -> tuple["Pairs", "Pairs"]:
        """Training and held-out pairs. Every tenth document is held out, starting with the first."""
        usable = np.unique(self.document[1:][self.document[1:] == self.document[:-1]])
        if lone := len(np.unique(self.document)) - len(usable):
            log.warning(f"{lone:,} of the documents are a single clause, make no pair, and are left out.")
        held = np.isin(self.document, usable[::_HOLD_OUT_EVERY])
        if held.mean() > 0.5:
            log.warning("Too few documents to hold out whole ones, so the last tenth of the text is held out.")
            held = np.arange(len(held)) >= len(held) - max(2, len(held) // _HOLD_OUT_EVERY)
        return self.pairs(~held), self.pairs(held)


class Pairs:
    """A false B is another pair's true B, of the same size, so neither length nor place tells the two apart."""

    def __init__(self, source: Segments, seconds: np.ndarray) -> None:
        self.source = source
        ties = np.random.default_rng(0).random(len(seconds))
        self.seconds = seconds[np.lexsort((ties, source.size[seconds]))]

    def __len__(self) -> int:
        return len(self.seconds)

    def characters(self) -> tuple[Counter[str], Counter[str]]:
        """How often each character stands in these pairs' segments, and in how many different segments."""
        occurrences, having = Counter[str](), Counter[str]()
        seen = set[int]()
        for text in map(self.source.text, np.union1d(self.seconds - 1, self.seconds).tolist()):
            occurrences.update(text)
            having.update(() if hash(text) in seen else set(text))
            seen.add(hash(text))
        return occurrences, having

    def draw(self, number: int, seed: int) -> tuple[int, int, int]:
        """The indices of A and B, and BERT's label: 0 if B follows A."""
        place = shuffled(number, len(self), seed)
        true = int(self.seconds[place])
        generator = np.random.default_rng([seed, number, 0])
        near = self.seconds[max(0, place - _LIKE_SIZE) : place + _LIKE_SIZE + 1]
        near = near[(near != true) & (near != true - 1)]
        if number % 2 == 0 or not len(near):
            return true - 1, true, 0
        same_document = self.source.document[near] == self.source.document[true]
        distance = same_document * 1000 + np.abs(self.source.size[near] - self.source.size[true])
        return true - 1, int(generator.choice(near[distance == distance.min()])), 1
