"""The file of answers: one JSON line for each event, which is only ever added to.

Every event has an id, so two copies of a file are merged by taking all that either has. That is also how a file that
was replaced or deleted while it was open gets its answers back.
"""

import codecs
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from ..messages import InputError
from .migration import from_version_3, is_version_3

Event = dict[str, Any]

FORMAT_VERSION = 6
_HEADER = json.dumps({"bfpf": "answers", "format_version": FORMAT_VERSION}).encode()


def is_answers_file(source: object) -> bool:
    if not (isinstance(source, str | os.PathLike) and Path(source).is_file()):
        return False
    with open(source, "rb") as file:
        return is_version_3(start := file.read(32)) or start.removeprefix(codecs.BOM_UTF8).startswith(_HEADER[:16])


def read_events(file: Path) -> tuple[list[Event], bool]:
    """Those that can be read, and whether the file is whole."""
    content = file.read_bytes()
    if is_version_3(content):
        return from_version_3(content, file)
    # An editor may have added a byte-order mark, or blank lines.
    header, *lines = list(filter(bytes.strip, content.removeprefix(codecs.BOM_UTF8).splitlines())) or [_HEADER]
    if not _HEADER.startswith(header[:18]):
        raise InputError(f"{file}: not a file of answers. Name another with --answers.")
    parsed = list(map(_parsed, (header, *lines)))
    if parsed[0].get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{file}: format version {parsed[0]['format_version']}, which needs a later bfpf.")
    return [event for event in parsed if {"id", "time", "event"} <= event.keys()], all(parsed)


def _parsed(line: bytes) -> Event:
    with suppress(ValueError):
        return event if isinstance(event := json.loads(line), dict) else {}
    return {}


class Log:
    """With no file, the events are only in memory. Any number of processes may have one file open."""

    def __init__(self, file: Path | None, journals: Path | None = None) -> None:
        """Until it is closed, each new event is also in a journal in that folder, in case the process is killed."""
        self.file = file
        self.events: dict[str, Event] = {}
        self._seen: tuple[int, ...] | None = None
        self._journal = journals / f"{uuid.uuid4().hex}.jsonl" if file and journals else None
        if not file:
            return
        left_behind = sorted(journals.glob("*.jsonl")) if journals else []
        with self._saving():
            file.parent.mkdir(parents=True, exist_ok=True)
            events, is_whole = read_events(file) if file.exists() else ([], True)
            for journal in left_behind:
                with suppress(InputError, OSError):
                    events += read_events(journal)[0]
            self.events = {event["id"]: event for event in events}
            if not is_whole or (file.exists() and is_version_3(file.read_bytes())):
                copy = self._start_again()
            self.sync()
            for journal in left_behind:
                journal.unlink(missing_ok=True)
        if not is_whole:
            answers = sum(event["event"] == "answer" for event in self.events.values())
            raise InputError(
                f"{file}: damaged, so some answers may be missing. The {answers:,} that could be read are now saved in "
                f"it, and the damaged file is kept as {copy.name}. Run the command again to go on."
            )

    def append(self, events: Iterable[Event]) -> None:
        """When this returns, they are on the disk."""
        new = [event for event in events if event["id"] not in self.events]
        if self.file and new:
            with self._saving():
                self._write(self.file, new)
            if self._journal:
                with suppress(OSError):
                    self._journal.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                    with self._journal.open("ab") as journal:
                        journal.write(_lines(new, has_header=not journal.tell()))
        self.events.update({event["id"]: event for event in new})

    def sync(self) -> bool:
        """Takes in what the file has gained, and gives it what it has lost. Returns whether there are new events."""
        if not self.file or (self._seen and self._seen == file_state(self.file)):
            return False
        with self._saving():
            self._seen = file_state(self.file)
            try:
                saved = {event["id"]: event for event in read_events(self.file)[0]} if self._seen else {}
                is_ours = not self._seen or not is_version_3(self.file.read_bytes())
            except InputError:
                saved, is_ours = {}, False
            has_new = bool(saved.keys() - self.events.keys())
            self.events = saved | self.events
            if not is_ours:
                self._start_again()
            elif not self._seen or len(saved) < len(self.events):
                self._write(self.file, [event for name, event in self.events.items() if name not in saved])
        return has_new

    def close(self) -> None:
        self.sync()
        if self._journal:
            self._journal.unlink(missing_ok=True)

    def _write(self, path: Path, events: Sequence[Event]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        before = file_state(path)
        with path.open("a+b", buffering=0) as file:  # A buffer would write its rest on closing, after the truncation.
            size = file.tell()
            file.seek(max(0, size - 1))
            content = b"\n" * (file.read(1) not in (b"", b"\n")) + _lines(events, has_header=not size)
            try:
                written = 0
                while written < len(content):
                    written += file.write(content[written:])
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    os.truncate(path, size)  # Half a line would be taken for damage.
                raise
        after = file_state(path)
        is_as_expected = before == self._seen and after is not None and after[1] == size + len(content)
        self._seen = after if is_as_expected else None

    def _start_again(self) -> Path:
        """Writes the file anew, and returns the name under which what it held is kept."""
        assert self.file
        copy = next(path for number in count(1) if not (path := Path(f"{self.file}.{number}.old")).exists())
        shutil.copy2(self.file, copy)
        (fresh := Path(f"{self.file}.new")).unlink(missing_ok=True)
        self._write(fresh, list(self.events.values()))
        shutil.copymode(self.file, fresh)
        fresh.replace(self.file)
        return copy

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._seen = None
            raise InputError(
                f"{self.file}: cannot be written, so the answer was not saved ({error.strerror}). See --answers.",
                chinese=f"无法写入 {self.file}，这条标注没有保存。",
            ) from error


def _lines(events: Sequence[Event], has_header: bool) -> bytes:
    lines = [json.dumps(event, ensure_ascii=False).encode() for event in events]
    return b"".join(line + b"\n" for line in [_HEADER] * has_header + lines)


def file_state(file: Path) -> tuple[int, ...] | None:
    """On Windows, `st_ctime` is the time of creation. Elsewhere it also shows a copy that kept an old time."""
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
