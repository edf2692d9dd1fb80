"""Answers of format version 3, which were rows of an SQLite file, as events of today's log."""

import hashlib
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..messages import InputError

_APPLICATION = b"BFPF"


def is_version_3(content: bytes) -> bool:
    return content.startswith(b"SQLite format 3\0")


def from_version_3(content: bytes, file: Path) -> tuple[list[dict[str, Any]], bool]:
    """The events, and whether the file was whole. They name no person, target or time, and hold no texts."""
    if content[68:72] != _APPLICATION:
        raise InputError(f"{file}: not a file of answers. Name another with --answers.")
    if (version := int.from_bytes(content[60:64])) > 3:
        raise InputError(f"{file}: format version {version}, which needs a later bfpf.")
    rows, is_whole = _rows(content)
    events: list[dict[str, Any]] = []
    drawn, undoable, digest = set[str](), list[str](), hashlib.blake2b(digest_size=12)
    for number, is_several, old in rows:
        digest.update(json.dumps([number, old]).encode())  # Two copies of one file get the same ids.
        step, kind = digest.hexdigest(), old["event"]
        new = {
            "id": step,
            "step": step,
            "time": number,
            "person": "",
            "target": "",
            "kind": "several" if is_several else "label",
        }
        new |= {"event": kind, "migrated": True}
        if kind == "draw":
            drawn.update(old["texts"])
        elif kind == "undo" and undoable:
            events.append({**new, "undoes": undoable.pop()})
        elif kind == "add":
            events.append({**new, "label": old["labels"][0]})
        elif kind != "undo":
            undoable.append(step)
            details = {"old": old["old"], "new": old["new"]} if kind == "rename" else {"key": old["text"]}
            how = "audit" if old.get("text") in drawn else "label"
            events.append({**new, **details, "how": how, **({"answer": old["labels"]} if kind == "answer" else {})})
    return events, is_whole


def _rows(content: bytes) -> tuple[list[tuple[int, bool, dict[str, Any]]], bool]:
    """A file that was cut short is padded, and each row is read on its own."""
    size = int.from_bytes(content[16:18]) * int.from_bytes(content[28:32])
    rows = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content.ljust(min(size, 2 * len(content) + 2**16), b"\0"))
        with suppress(sqlite3.Error, ValueError, TypeError):
            every = database.execute("SELECT number, multi_label, event FROM events ORDER BY number").fetchall()
            if len(content) >= size:
                return [(number, bool(is_several), json.loads(event)) for number, is_several, event in every], True
        for number in range(1, content.count(b'{"event"') + 100):
            with suppress(sqlite3.Error, ValueError, TypeError):
                is_several, event = database.execute(
                    "SELECT multi_label, event FROM events WHERE number = ?", [number]
                ).fetchone()
                rows.append((number, bool(is_several), json.loads(event)))
    return rows, False
