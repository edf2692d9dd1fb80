"""The replies that have been paid for, each under a hash of its question."""

import json
import sqlite3
import threading

from ...data.cache_folder import cache_folder
from ...messages import InputError
from .replies import Reply


class ReplyStore:
    """Threads may share one. A question that failed is noted apart, and never counts as answered."""

    def __init__(self) -> None:
        self._file, self._lock = cache_folder("llm") / "replies.db", threading.Lock()
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._database = sqlite3.connect(self._file, 60, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise self._explained(error) from error
        self._run("CREATE TABLE IF NOT EXISTS replies (question TEXT PRIMARY KEY, reply TEXT)")
        self._run("CREATE TABLE IF NOT EXISTS failures (question TEXT PRIMARY KEY)")

    def get(self, question: str) -> Reply | None:
        row = self._run("SELECT reply FROM replies WHERE question = ?", question)
        try:
            reply = row and json.loads(row[0])
            return reply if reply and reply["text"].strip() else None  # An earlier release stored empty replies.
        except (ValueError, KeyError, TypeError) as error:
            raise self._explained(error) from error

    def put(self, question: str, reply: Reply) -> None:
        self._run("REPLACE INTO replies VALUES (?, ?)", question, json.dumps(reply))

    def note_failure(self, question: str) -> None:
        self._run("REPLACE INTO failures VALUES (?)", question)

    def has_failed(self, question: str) -> bool:
        return bool(self._run("SELECT 1 FROM failures WHERE question = ?", question))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _run(self, statement: str, *values: str) -> tuple[str] | None:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> InputError:
        if isinstance(error, OSError | sqlite3.OperationalError):
            return InputError(
                f"{self._file}: cannot be written ({error}), so the run has stopped. Free some space on its disk, or "
                "set HF_ASSETS_CACHE to another folder, and repeat the command."
            )
        return InputError(f"{self._file}: damaged ({error}). Restore it from a copy, or move it away to ask again.")
