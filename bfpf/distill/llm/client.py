"""Asking an OpenAI-compatible server, and never paying twice for an answer."""

import hashlib
import json
import os
import re
import sqlite3
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

from ...messages import InputError, log
from ...storage.saving import cache_folder
from .prompts import Message
from .replies import Reply

_RETRIES = 4  # The client waits longer each time, or as long as a Retry-After of up to a minute says.
_RATE_LIMITS, _USUAL_WAIT, _LONGEST_WAIT = 10, 10.0, 3600.0
_TIMEOUT_SECONDS = 300
_MOST_REFUSALS = 5
_ALTERNATIVES = 5  # Some services allow no more.


class Client:
    """Threads may share one. Each reply is stored, under a hash of its question, as soon as it arrives."""

    def __init__(self, model: str, base_url: str | None, wants_logprobs: bool) -> None:
        self.model, self._key = model, os.environ.get("OPENAI_API_KEY", "").strip()
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        if not base_url and not self._key:
            raise InputError("Set OPENAI_API_KEY, or give the --base-url of a server that needs no key.")
        if base_url and not re.fullmatch(r"https?://[^/\s]+(/\S*)?", base_url):
            raise InputError("--base-url must be an address such as http://localhost:8000/v1.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has. Copy it again.")
        self._api = openai.OpenAI(
            api_key=self._key or "none", base_url=base_url, max_retries=_RETRIES, timeout=_TIMEOUT_SECONDS
        )
        parts = urlsplit(str(self._api.base_url))
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        # Some servers refuse these, so the first question is asked with less and less until it is accepted.
        logprobs = [{"temperature": 0, "logprobs": True, "top_logprobs": _ALTERNATIVES}] * wants_logprobs
        self._options: list[dict[str, Any]] = [*logprobs, {"temperature": 0}, {}]
        self.requests = self.prompt_tokens = self.completion_tokens = self.refusals = 0
        self.stopped, self._lock = threading.Event(), threading.Lock()
        cache_folder("llm").mkdir(parents=True, exist_ok=True, mode=0o700)
        self._store = sqlite3.connect(
            cache_folder("llm") / "replies.db", 60, isolation_level=None, check_same_thread=False
        )
        self._store.execute("CREATE TABLE IF NOT EXISTS replies (question TEXT PRIMARY KEY, reply TEXT)")

    def close(self) -> None:
        self._store.close()
        self._api.close()

    def _question(self, messages: list[Message]) -> str:
        return hashlib.sha256(json.dumps([self.address, self.model, messages]).encode()).hexdigest()

    def stored(self, messages: list[Message]) -> Reply | None:
        with self._lock:
            row = self._store.execute(
                "SELECT reply FROM replies WHERE question = ?", [self._question(messages)]
            ).fetchone()
        return row and json.loads(row[0])

    def ask(self, messages: list[Message]) -> Reply | None:
        """None if the server refuses this one text, as a content filter or a length limit does."""
        if reply := self.stored(messages):
            return reply
        try:
            completion = self._complete(messages)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            self.refusals += 1
            if not self.requests and self.refusals >= _MOST_REFUSALS:
                raise self._explained(error) from None
            log.warning(f"The server refused a text: {self._without_key(error)}")
            return None
        except (openai.APIError, json.JSONDecodeError) as error:
            raise self._explained(error) from None
        if not isinstance(getattr(completion, "choices", None), list):
            raise InputError(
                f"{self.address} did not answer as an OpenAI-compatible server. Its address often ends in /v1."
            )
        reply = self._as_reply(completion)
        with self._lock:
            self._store.execute("REPLACE INTO replies VALUES (?, ?)", [self._question(messages), json.dumps(reply)])
            self.requests += 1
            self.prompt_tokens += getattr(completion.usage, "prompt_tokens", 0) or 0
            self.completion_tokens += getattr(completion.usage, "completion_tokens", 0) or 0
        return reply

    def _complete(self, messages: list[Message]) -> Any:
        *doubtful, plainest = self._options
        for options in doubtful:
            with suppress(openai.BadRequestError, openai.UnprocessableEntityError):
                completion = self._with_patience(messages, options)
                self._options = [options]
                return completion
        completion = self._with_patience(messages, plainest)
        self._options = [plainest]
        return completion

    def _with_patience(self, messages: Any, options: dict[str, Any]) -> Any:
        """A rate limit can outlast the client's own retries."""
        for _ in range(_RATE_LIMITS):
            try:
                return self._api.chat.completions.create(model=self.model, messages=messages, **options)
            except openai.RateLimitError as error:
                asked = error.response.headers.get("retry-after", "")
                seconds = float(asked) if asked.replace(".", "", 1).isdigit() else _USUAL_WAIT
                if error.code == "insufficient_quota" or seconds > _LONGEST_WAIT or self.stopped.wait(seconds):
                    raise
        return self._api.chat.completions.create(model=self.model, messages=messages, **options)

    def _as_reply(self, completion: Any) -> Reply:
        def spelled(token: Any) -> tuple[str, float]:
            return (bytes(token.bytes) if token.bytes else token.token.encode(errors="replace")).hex(), token.logprob

        choice = completion.choices[0] if completion.choices else None
        text = getattr(getattr(choice, "message", None), "content", None)
        # Only the reply's end holds the answer, and thinking before it can run to thousands of tokens.
        tokens = (getattr(getattr(choice, "logprobs", None), "content", None) or [])[-100:]
        return {
            "text": text if isinstance(text, str) else "",
            "tokens": [[spelled(token), *map(spelled, token.top_logprobs or ())] for token in tokens],
        }

    def _without_key(self, error: Exception) -> str:
        return f"{str(error).replace(self._key, '[key]') if self._key else error!s:.300}"

    def _explained(self, error: Exception) -> InputError:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # The server's own message may quote a part of the key.
            return InputError(f"{self.address} refused the key (status {error.status_code}). Check OPENAI_API_KEY.")
        return InputError(
            f"{self.address} failed: {self._without_key(error)} Check --base-url and --model, and repeat the command. "
            "The answers so far are stored."
        )
