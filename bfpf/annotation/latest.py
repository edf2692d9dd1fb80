"""A costly value that is computed again when what it depends on has changed."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from ..messages import bars_hidden

Value = TypeVar("Value")


class Latest(Generic[Value]):
    def __init__(self, version: Callable[[], Hashable], compute: Callable[[], Value]) -> None:
        self._version, self._compute, self._lock = version, compute, threading.Lock()
        self._cached: tuple[Hashable, Value] | None = None
        self._thread: threading.Thread | None = None

    def is_current(self) -> bool:
        return self._cached is not None and self._cached[0] == self._version()

    def peek(self) -> Value | None:
        """The latest value, which may be an earlier one. It computes nothing."""
        return self._cached[1] if self._cached else None

    def get(self, wait: bool = True) -> Value:
        """Without `wait`, an earlier value is given while a thread computes the new one."""
        if self._cached is None or (wait and not self.is_current()):
            self._update()
        elif not wait:
            self.start()
        assert self._cached
        return self._cached[1]

    def start(self) -> None:
        """Has a thread compute the value, unless it is current."""
        if not self.is_current() and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._update, daemon=True)
            self._thread.start()

    def _update(self) -> None:
        with self._lock:
            if not self.is_current():
                before = bars_hidden.set(True)
                self._cached = self._version(), self._compute()
                bars_hidden.reset(before)

    def close(self) -> None:
        if self._thread:
            self._thread.join()
