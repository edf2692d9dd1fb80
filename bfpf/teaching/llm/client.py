"""Asking an OpenAI-compatible server, and never paying twice for an answer."""

import hashlib
import ipaddress
import json
import os
import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from ...data.corpora.documents import size
from ...messages import InputError, log
from .prompts import Message
from .replies import Reply, as_reply
from .store import ReplyStore

_RETRIES = 3  # The client waits longer each time, or as long as a Retry-After of up to a minute says.
_RATE_LIMITS, _USUAL_WAIT, _LONGEST_WAIT = 10, 10.0, 3600.0
_TIMEOUT_SECONDS = 300
_ALTERNATIVES = 5  # Some services allow no more.
_MOST_TOKENS = 4096  # This leaves room for thinking, and stops a model that loops.
_MOST_FAILURES, _FILTERED_WEIGHT = 6, 0.125  # in a row. A content filter may well refuse dozens of like texts.

# The codes of DashScope, Zhipu, Moonshot and Azure.
_NO_CREDIT = {"Arrearage", "1113", "exceeded_current_quota_error"}
_FILTERED = {"data_inspection_failed", "DataInspectionFailed", "1301", "content_filter"}
_FILTERED_WORDS = re.compile("content exists risk|inappropriate content|content.?(filter|policy)|敏感内容", re.I)
_UNFINISHED = re.compile("length|max_tokens|insufficient|filter|sensitive|error|abort|cancel|timeout|repetition", re.I)
_LIMITS = {"max_tokens", "max_completion_tokens"}
_MOST_UNCLEAR = 20  # replies in a row
KEY_VARIABLE, _OPENAI = "BFPF_LLM_API_KEY", "https://api.openai.com"
_REFUSED_OPTIONS = (openai.BadRequestError, openai.UnprocessableEntityError, openai.PermissionDeniedError)


class Failure(NamedTuple):
    """Why one text has no answer. It is asked again in the next run."""

    cause: str


class Client:
    """Threads may share one. Each reply is stored, under a hash of its question, as soon as it arrives."""

    def __init__(self, model: str, base_url: str | None, wants_logprobs: bool, fields: Mapping[str, object]) -> None:
        self.model, self._fields, self._key_name = model, fields, _key_name(base_url)
        self._key = os.environ.get(self._key_name, "").strip()
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        if not base_url and not self._key:
            raise InputError("Set OPENAI_API_KEY, or give the --base-url of another server.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self._key_name} holds a character that no key has. Copy it again.")
        self._api = openai.OpenAI(
            api_key=self._key or "none",
            base_url=base_url,
            max_retries=_RETRIES,
            timeout=_TIMEOUT_SECONDS,
            default_headers=_without_openais(self._key or "none") if self._key_name == KEY_VARIABLE else None,
            # No proxy may see what is sent to this machine.
            http_client=openai.DefaultHttpxClient(trust_env=False) if _is_local(base_url or _OPENAI) else None,
        )
        parts = urlsplit(str(self._api.base_url))
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._is_openai = parts.hostname == "api.openai.com"
        # Some servers refuse these, so the first question is asked with less and less until it is accepted.
        usual = {"temperature": 0, "max_tokens": _MOST_TOKENS}
        logprobs = [{**usual, "logprobs": True, "top_logprobs": _ALTERNATIVES}] * wants_logprobs
        self._options: list[dict[str, Any]] = [*logprobs, usual, {"max_completion_tokens": _MOST_TOKENS}, {}]
        if fields.keys() & _LIMITS:
            kept = (
                {name: value for name, value in options.items() if name not in _LIMITS} for options in self._options
            )
            self._options = [options for options, _ in groupby(kept)]
        self.requests = self._unclear = self.prompt_tokens = self.completion_tokens = 0
        self.last_error: InputError | None = None
        self._failures = 0.0
        self.stopped, self._lock, self._store = threading.Event(), threading.Lock(), ReplyStore()

    def close(self) -> None:
        self._store.close()
        self._api.close()

    def _question(self, messages: list[Message]) -> str:
        question = [self.address, self.model, messages, *([sorted(self._fields.items())] if self._fields else ())]
        return hashlib.sha256(json.dumps(question).encode()).hexdigest()

    def stored(self, messages: list[Message]) -> Reply | None:
        return self._store.get(self._question(messages))

    def ask(self, messages: list[Message], is_clear: Callable[[Reply], bool]) -> Reply | Failure:
        """Raises only for a fault that every text would meet."""
        if self.stopped.is_set():
            return Failure("the run was stopped")
        try:
            completion = self._complete(messages)
        except openai.APIStatusError as error:
            if error.status_code in (401, 404, 429) or self._has_no_credit(error) or _wants_no_thinking(error):
                raise self._explained(error) from None
            cause = " ".join(["status", str(error.status_code), *sorted(_codes(error))])
            weight = _FILTERED_WEIGHT if _is_filtered(error) else 1
            return self._failed(messages, self._without_key(cause), self._explained(error), weight)
        except openai.APIError as error:
            if not (self.requests or isinstance(error, openai.APITimeoutError)):
                raise self._explained(error) from None
            cause = "a timeout" if isinstance(error, openai.APITimeoutError) else "a broken connection"
            return self._failed(messages, cause, self._explained(error))
        except ValueError:
            completion = None
        if not (isinstance(completion, dict) and isinstance(completion.get("choices"), list)):
            hint = f"{self.address} did not answer as an OpenAI-compatible server. Its address often ends in /v1."
            return self._failed(messages, "a reply that is not a chat completion", InputError(hint))

        choice = next((entry for entry in completion["choices"] if isinstance(entry, dict)), {})
        reply, ending = as_reply(choice), f"{choice.get('finish_reason')!s:.40}"
        prompt_tokens = _count(completion.get("usage"), "prompt_tokens")
        with self._lock:
            self.requests += 1
            self.prompt_tokens += prompt_tokens
            self.completion_tokens += _count(completion.get("usage"), "completion_tokens")
        if _UNFINISHED.search(ending) or not reply["text"].strip():
            cause = f"a finish_reason of {ending}" if _UNFINISHED.search(ending) else "an empty reply"
            hint = f"{self.address} gave {cause}. If the model thinks first, see --extra-body."
            return self._failed(messages, cause, InputError(hint), _FILTERED_WEIGHT)
        if _was_cut(messages, prompt_tokens):
            hint = (
                f"{self.address} read only {prompt_tokens:,} tokens of a longer question. Raise its context length "
                "(OLLAMA_CONTEXT_LENGTH, for Ollama), or give fewer --examples."
            )
            return self._failed(messages, "a question that the server cut to fit its context", InputError(hint))
        self._store.put(self._question(messages), reply)
        with self._lock:
            self._failures, self._unclear = 0, 0 if is_clear(reply) else self._unclear + 1
            if self._unclear >= _MOST_UNCLEAR:
                self.stopped.set()
                raise InputError(
                    f"{_MOST_UNCLEAR} replies in a row gave no clear answer, so the run has stopped. The last ended: "
                    f"{self._without_key(reply['text'][-200:])!r}. Try --examples, --descriptions or another --model."
                )
        return reply

    def _failed(self, messages: list[Message], cause: str, error: InputError, weight: float = 1) -> Failure:
        """A text that failed in an earlier run says nothing of the server, so it does not count toward stopping."""
        question = self._question(messages)
        with self._lock:
            self._failures += weight * (not self._store.has_failed(question))
            self._store.note_failure(question)
            if not self.last_error:
                log.warning(f"A text got no answer ({cause}), and the run goes on.")
            self.last_error = error
            if self._failures >= _MOST_FAILURES:
                raise error
        return Failure(cause)

    def _complete(self, messages: list[Message]) -> object:
        *doubtful, plainest = self._options
        for options in doubtful:
            try:
                completion = self._with_patience(messages, options)
            except _REFUSED_OPTIONS as error:
                if _is_filtered(error) or _codes(error) & _NO_CREDIT or _wants_no_thinking(error):
                    raise
                continue
            self._options = [options]
            return completion
        completion = self._with_patience(messages, plainest)
        self._options = [plainest]
        return completion

    def _with_patience(self, messages: Any, options: dict[str, Any]) -> object:
        """A rate limit can outlast the client's own retries."""
        create, waits = self._api.chat.completions.with_raw_response.create, 0
        while True:
            try:
                return json.loads(
                    create(model=self.model, messages=messages, extra_body=self._fields, **options).content
                )
            except openai.RateLimitError as error:
                asked = error.response.headers.get("retry-after", "")
                seconds, waits = float(asked) if asked.replace(".", "", 1).isdigit() else _USUAL_WAIT, waits + 1
                if (
                    self._has_no_credit(error)
                    or waits > _RATE_LIMITS
                    or seconds > _LONGEST_WAIT
                    or self.stopped.wait(seconds)
                ):
                    raise

    def _has_no_credit(self, error: openai.APIStatusError) -> bool:
        """OpenAI's code for an empty account is DashScope's for a minute's tokens being used up."""
        codes = _NO_CREDIT | ({"insufficient_quota"} if self._is_openai else set())
        return error.status_code == 402 or bool(_codes(error) & codes)

    def _without_key(self, error: object) -> str:
        return (str(error).replace(self._key, "***") if self._key else str(error))[:300]

    def _explained(self, error: Exception) -> InputError:
        stored = "The answers so far are stored."
        if isinstance(error, openai.APIStatusError) and self._has_no_credit(error):
            return InputError(f"{self.address} says that the account has no credit left. Top it up. {stored}")
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # The server's own message may quote a part of the key.
            return InputError(f"{self.address} refused the key (status {error.status_code}). Check {self._key_name}.")
        remedy = "Check --base-url and --model"
        if isinstance(error, openai.RateLimitError):
            remedy = "Check the account's credit and quota"
        elif _wants_no_thinking(error):
            remedy = "Add --extra-body enable_thinking=false"
        elif isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError):
            remedy = "Check --model, and give any field that it asks for in --extra-body"
        return InputError(
            f"{self.address} failed: {self._without_key(error).rstrip('.')}. {remedy}, and repeat the command. {stored}"
        )


def _key_name(base_url: str | None) -> str:
    """`OPENAI_API_KEY` goes only to the server that it was set for."""
    address = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    if not re.fullmatch(r"https?://[^/\s]+(/\S*)?", base_url or address):
        raise InputError("--base-url must be an address such as http://localhost:8000/v1.")
    is_own = urlsplit((base_url or address).lower())[:2] == urlsplit(address.lower())[:2]
    return "OPENAI_API_KEY" if is_own and (os.environ.get("OPENAI_API_KEY") or address == _OPENAI) else KEY_VARIABLE


def _is_local(address: str) -> bool:
    host = (urlsplit(address).hostname or "").rstrip(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is an address too.
    with suppress(ValueError):
        number = ipaddress.ip_address(host.removeprefix("::ffff:"))
        return number.is_loopback or number.is_unspecified
    return host.rpartition(".")[2] == "localhost" or host == socket.gethostname().lower()


def _is_filtered(error: openai.APIStatusError) -> bool:
    """DeepSeek says so in its message alone."""
    return bool(_codes(error) & _FILTERED or error.status_code == 451 or _FILTERED_WORDS.search(str(error)))


def _without_openais(key: str) -> dict[str, Any]:
    """Headers that cancel those which the client takes from OpenAI's other variables."""
    custom = re.findall(r"^\s*([^:\n]+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
    return {**dict.fromkeys(names, openai.Omit()), "Authorization": f"Bearer {key}"}


def _wants_no_thinking(error: Exception) -> bool:
    """DashScope refuses every request to some models that is not streamed, unless their thinking is turned off."""
    return isinstance(error, openai.BadRequestError) and bool(re.search("enable_thinking.*false", str(error), re.I))


def _was_cut(messages: list[Message], prompt_tokens: int) -> bool:
    """Whether the server counted just as many tokens as a context holds, and fewer than the question has.

    Any other small count says nothing, since some servers leave out what they had cached.
    """
    units = size(" ".join(message["content"] for message in messages))
    is_full = any(-1 <= prompt_tokens - 2**power <= 2 for power in range(11, 18))
    return is_full and prompt_tokens < 0.85 * units


def _codes(error: openai.APIStatusError) -> set[str]:
    return {str(code)[:60] for code in (error.code, error.type) if code}


def _count(usage: object, name: str) -> int:
    """Some servers send numbers as strings."""
    value = str(usage.get(name)) if isinstance(usage, dict) else ""
    return int(value) if value.isdecimal() else 0
