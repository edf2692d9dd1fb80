"""What deep models made of each text. The store survives a kill, and processes may share it."""

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypedDict

import numpy as np
from diskcache import Cache, Timeout
from safetensors.numpy import load, save

from ..data.cache_folder import cache_folder
from ..data.examples import Example
from ..messages import InputError, log
from .saving import clear as empty

Arrays = dict[str, np.ndarray]

LIMIT_VARIABLE = "BFPF_CACHE_GB"
_USUAL_GIGABYTES, _CHECKSUM_BYTES = 4.0, 4
_OPENING_TRIES = 1000


class CacheReport(TypedDict):
    folder: str
    texts: int
    megabytes: float  # of the texts' features
    limit_megabytes: float
    model_megabytes: float  # of the taggers that were trained as teachers


def cache(*, clear: bool = False) -> CacheReport:
    """Says how much is cached of deep features and trained teachers. An LLM's replies are not among these.

    Args:
        clear: Remove them first. They are computed again when they are needed.
    """
    if clear:
        with suppress(sqlite3.DatabaseError), _opened() as store:
            store.clear(retry=True)
        empty(cache_folder("stages"))
    try:
        with _opened() as store:
            texts, size = len(store), store.volume()
    except sqlite3.DatabaseError as error:
        if not clear:
            raise InputError(f"{cache_folder('features')}: damaged ({error}). Run `bfpf cache --clear`.") from error
        empty(cache_folder("features"))
        texts = size = 0
    models = sum(file.stat().st_size for file in cache_folder("stages").rglob("*") if file.is_file())
    return {
        "folder": str(cache_folder("features").parent),
        "texts": texts,
        "megabytes": round(size / 1e6, 1),
        "limit_megabytes": _limit() / 1e6,
        "model_megabytes": round(models / 1e6, 1),
    }


class TextCache:
    """One model's entries, under hashes of the texts. If the store cannot be used, the work goes on without it."""

    def __init__(self, model: str) -> None:
        self._model, self._is_usable = model, True

    def get(self, texts: Iterable[Example]) -> list[Arrays | None]:
        keys = list(map(self._key, texts))
        with self._tolerating_faults():
            if self._is_usable:
                with _opened() as store:
                    return [_checked(store, key) for key in keys]
        return [None] * len(keys)

    def put(self, texts: Sequence[Example], entries: Sequence[Arrays]) -> None:
        with self._tolerating_faults():
            if self._is_usable:
                with _opened() as store, store.transact(retry=True):
                    for text, entry in zip(texts, entries, strict=True):
                        key, content = self._key(text), save({name: own.copy() for name, own in entry.items()})
                        store.set(key, _checksum(key, content) + content)

    def _key(self, text: Example) -> bytes:
        return hashlib.blake2b(json.dumps([self._model, text.text, text.pair]).encode(), digest_size=16).digest()

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, Timeout) as error:
            self._is_usable = False
            log.warning(f"{cache_folder('features')} cannot be used ({error}), so nothing is cached. See `bfpf cache`.")


def _checksum(key: bytes, content: bytes) -> bytes:
    return zlib.crc32(key + content).to_bytes(_CHECKSUM_BYTES)


def _checked(store: Cache, key: bytes) -> Arrays | None:
    """A damaged entry counts as missing, so it is computed again."""
    stored = store.get(key)
    if not isinstance(stored, bytes) or stored[:_CHECKSUM_BYTES] != _checksum(key, stored[_CHECKSUM_BYTES:]):
        return None
    return load(stored[_CHECKSUM_BYTES:])


def _opened() -> Cache:
    """diskcache does not wait for another process's lock while it opens its database."""
    for _ in range(_OPENING_TRIES):
        try:
            return _open()
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
        time.sleep(0.01)
    return _open()


def _open() -> Cache:
    cache_folder("features").mkdir(parents=True, exist_ok=True, mode=0o700)
    return Cache(
        cache_folder("features"),
        size_limit=_limit(),
        disk_min_file_size=2**30,  # With every value inside the database, a kill leaves no stray file.
        # A write-ahead log and mapped pages need shared memory, which machines on one file system do not have.
        sqlite_journal_mode="truncate",
        sqlite_mmap_size=0,
    )


def _limit() -> int:
    try:
        return max(0, int(float(os.environ.get(LIMIT_VARIABLE) or _USUAL_GIGABYTES) * 1e9))
    except (ValueError, OverflowError):
        raise InputError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 4.") from None
