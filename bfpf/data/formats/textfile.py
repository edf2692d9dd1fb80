"""A file as lines of text. It is opened, and its encoding found, once."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from ...messages import InputError
from ..options import source_name

MAX_TEXT = 1_000_000
_MAX_RECORD = 16 * MAX_TEXT  # A line of JSON may spell a pair of the longest texts in escapes.
_SAMPLE_BYTES, _HEAD_LINES = 1 << 20, 200
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5")


class TextFile:
    """Each call of `lines` or `read` starts again from the top, so only one may be in use at a time."""

    def __init__(self, name: str, suffix: str, binary: IO[bytes], encoding: str | None) -> None:
        self.name, self.suffix, self.binary, self._given_encoding = name, suffix, binary, encoding

    @cached_property
    def encoding(self) -> str:
        with self._decoding():
            self.binary.seek(0)
            found = (
                self._given_encoding
                or chardet.detect(
                    self.binary.read(_SAMPLE_BYTES + 1),
                    include_encodings=_ENCODINGS,
                    no_match_encoding="utf-8",
                    max_bytes=_SAMPLE_BYTES,
                    compat_names=False,
                )["encoding"]
            )
        return found or "utf-8"

    @cached_property
    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.binary, self.encoding, newline="")

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format is told."""
        return list(islice(self.records(), _HEAD_LINES))

    def read(self, characters: int = -1) -> str:
        with self._decoding():
            self._text.seek(0)
            return self._text.read(characters).lstrip("\ufeff")

    def records(self, keep_ends: bool = False) -> Iterator[str]:
        """Lines that may hold more than a text, such as those of JSON Lines or CSV."""
        return self.lines(_MAX_RECORD, keep_ends)

    def lines(self, longest: int = MAX_TEXT, keep_ends: bool = False) -> Iterator[str]:
        """Lines without the byte-order marks that joining files leaves at their starts, or a stray NUL."""
        with self._decoding():
            self._text.seek(0)
            for number, line in enumerate(iter(lambda: self._text.readline(longest + 2), ""), 1):
                bare = line.rstrip("\r\n")
                if len(bare) > longest:
                    raise InputError(f"{self.name}, line {number}: over {longest:,} characters. Split it.")
                if line.count("\0") > 1:
                    raise InputError(
                        f"{self.name}, line {number}: holds NUL bytes, so it is damaged, is not text, or is in "
                        "another encoding. Export it again, or name its encoding with --encoding."
                    )
                yield (line if keep_ends else bare).lstrip("\ufeff").replace("\0", "")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise InputError(
                f"{self.name}: not {self.encoding} throughout. Save it as UTF-8, or name its encoding with --encoding."
            ) from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: not a whole gzip file ({error}). Copy or download it again.") from error


@contextmanager
def open_file(name: str | os.PathLike[str], encoding: str | None = None) -> Iterator[TextFile]:
    """`-` is standard input. It and other pipes are copied to disk first, so that they can be read twice."""
    path = Path(name)
    with ExitStack() as stack:
        binary: IO[bytes]
        if path.is_file():
            binary = stack.enter_context(path.open("rb"))
        elif str(name) == "-" or path.is_fifo():
            binary = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(sys.stdin.buffer if str(name) == "-" else stack.enter_context(path.open("rb")), binary)
        else:
            raise InputError(f"{name}: {'this is a folder' if path.is_dir() else 'no such file'}. Give a file's path.")
        if path.suffix.lower() == ".gz":
            binary, path = stack.enter_context(gzip.open(binary)), path.with_suffix("")  # type: ignore[arg-type]
        yield TextFile(source_name(name), path.suffix.lower(), binary, encoding)
