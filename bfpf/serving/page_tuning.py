"""The page's longer step, in a thread: `bfpf train` on its answers, which tunes another model."""

import shlex
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..annotation.annotation import Annotation
from ..inference.loading import open_predictor
from ..messages import InputError, Stopped, Watcher, watcher
from ..storage.saving import resolved, work_folder

_NEVER = 10**9  # steps between checkpoints, which would leave gigabytes behind if the page were killed


def saved(folder: Path) -> dict[str, object]:
    return {"command": f"bfpf serve {shlex.quote(str(folder))}", "model": getattr(open_predictor(folder), "id", None)}


class PageTuning:
    def __init__(self, work: Annotation, out: Path, explain: Callable[[Exception], dict[str, object]]) -> None:
        self._work, self._out, self._explain = work, out, explain
        self._watcher: Watcher | None = None
        self._ending: dict[str, object] | None = None

    def start(self) -> None:
        if not self._watcher:
            self._watcher, self._ending = Watcher(), None
            threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        if watching := self._watcher:
            watching.is_stopped = True

    def _run(self) -> None:
        watcher.set(self._watcher)
        try:
            ending = saved(self._work.train(self._out, quick=False, save_steps=_NEVER))
            with suppress(InputError):  # It may have learned another column of an audited row.
                ending["estimate"] = self._work.estimate_of(self._out)
        except Stopped:
            shutil.rmtree(work_folder(resolved(self._out)), ignore_errors=True)
            ending = {"stopped": True}
        except Exception as error:  # It is shown on the page, and the answers are unharmed.
            ending = self._explain(error)
        self._ending, self._watcher = ending, None

    def status(self) -> dict[str, object] | None:
        return {"stage": watching.stage, "done": watching.done} if (watching := self._watcher) else self._ending
