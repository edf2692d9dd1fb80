"""Which final cells of a written sheet a person has corrected since.

The sheet cannot tell, since a corrected row still names the model as its source. The cache keeps each cell's hash.
"""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..data.cache_folder import cache_folder

Mark = tuple[int, int]  # the hashes of a cell's place, which is mainly its text and its column, and of the whole cell

_KEPT_SHEETS = 50


def mark_of(text: str, header: str, cell: object, source: object, score: object) -> Mark:
    """The source and the score are part of the place, so that another model's sheet is not taken for a correction."""

    def digest(*parts: str) -> int:
        return int.from_bytes(hashlib.blake2b("\0".join(parts).encode(), digest_size=7).digest())

    # A spreadsheet may save line breaks and numbers otherwise.
    place = "".join(text.split()), header, str(source or ""), str(score or "").rstrip(".0")
    return digest(*place), digest(*place, "" if cell is None else str(cell).strip())


def remember(marks: Sequence[Mark]) -> None:
    with suppress(OSError):
        (folder := cache_folder("final-cells")).mkdir(parents=True, exist_ok=True, mode=0o700)
        np.array(marks, np.int64).tofile(folder / str(time.time_ns()))
        for file in sorted(folder.iterdir())[:-_KEPT_SHEETS]:
            file.unlink()


def corrected(marks: Sequence[Mark]) -> dict[Mark, bool]:
    """Whether each differs from the written sheet that is most like them. Those that it lacks are left out."""
    (places, cells), nearest = np.array(marks, np.int64).reshape(-1, 2).T, None
    for file in cache_folder("final-cells").glob("*"):
        written = np.fromfile(file, np.int64)
        is_same = np.isin(cells, written)
        if 2 * is_same.sum() > len(marks) and (nearest is None or is_same.sum() > nearest[0].sum()):
            nearest = is_same, np.isin(places, written)
    return {marks[place]: not nearest[0][place] for place in np.flatnonzero(nearest[1]).tolist()} if nearest else {}
