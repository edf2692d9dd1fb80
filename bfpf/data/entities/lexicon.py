"""Word lists and word2vec vectors."""

import importlib.util
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from ...messages import InputError, log
from ..formats.textfile import open_file

DEFAULT = "jieba"
_MOST_WORDS, _MOST_VECTORS = 2_000_000, 200_000
_SHORTEST_VECTOR = 3  # `word 12 n` is a frequency and a type


@dataclass(frozen=True)
class Lexicon:
    words: list[str]
    types: list[str]
    vectors: np.ndarray  # (words, width); the width is 0 for a word list


def _jieba_dictionary() -> Path:
    spec = importlib.util.find_spec("jieba")  # only its dictionary is wanted, so it is not imported
    assert spec and spec.origin
    return Path(spec.origin).with_name("dict.txt")


def common_nouns() -> list[str]:
    """The nouns and names in jieba's dictionary, the most frequent first."""
    entries = map(str.split, _jieba_dictionary().read_text(encoding="utf-8").splitlines())
    counts = {word: int(count) for word, count, kind in entries if kind.startswith("n") and len(word) > 1}
    return sorted(counts, key=lambda word: -counts[word])


def read_lexicon(name: str | PathLike[str], longest_word: int) -> Lexicon:
    """Lines of `word`, `word type`, `word frequency type`, or `word 0.1 0.2 …` under an optional size line."""
    if str(name) == DEFAULT and not Path(name).exists():
        name = _jieba_dictionary()
    words: list[str] = []
    types: list[str] = []
    vectors: list[np.ndarray] = []
    with open_file(name) as file:
        for number, line in enumerate(file.lines(), 1):
            cells = re.split("[ \t]+", line.strip(" \t"))  # Only these divide vectors, whose words may be other spaces.
            word, *rest = re.split(r" *\t[ \t]*" if "\t" in line else r"\s*[,;，；]\s*|\s+", line.strip())
            rest = " ".join(rest).split()
            if not cells[0] or (number == 1 and word.isdigit() and len(rest) == 1 and rest[0].isdigit()):
                continue
            if vectors or (not words and len(cells) > _SHORTEST_VECTOR and _is_number(cells[-1])):
                vectors.append(_vector(cells[1:], vectors, f"{name}, row {number}"))
                word, rest = cells[0], []
            elif not word:
                continue
            words.append(word.strip('"'))
            types.append(next((cell.strip('"') for cell in rest if not _is_number(cell)), ""))
            if len(vectors) == _MOST_VECTORS or len(words) == _MOST_WORDS:
                log.warning(f"{name}: only the first {len(words):,} words are used.")
                break
    if not any(1 < len(word) <= longest_word for word in words):
        raise InputError(f"{name}: no word of 2 to {longest_word} characters. Write one word a line.")
    if len(set(words)) < len(set(types)) and len(set(words)) <= len(words) / 2:
        raise InputError(f"{name}: the first column repeats like a column of types. Put the word first.")
    return Lexicon(words, types, np.stack(vectors) if vectors else np.zeros((len(words), 0), dtype=np.float32))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell, re.I))


def _vector(cells: list[str], earlier: list[np.ndarray], where: str) -> np.ndarray:
    width = len(earlier[0]) if earlier else len(cells)
    try:
        vector = np.array(cells, dtype=np.float32).reshape(width)
    except ValueError:
        raise InputError(f"{where}: expected a word and {width} numbers. Mend or remove the line.") from None
    return np.nan_to_num(vector / max(1e-6, float(np.sqrt(np.mean(vector**2)))))
