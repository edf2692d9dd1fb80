"""One run of a training command, and the work folder from which a stopped run resumes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ..messages import InputError, log
from ..storage.folders import ERRORS, PICTURES, Form, Kind, Name, form_of
from ..storage.models import kind_of
from ..storage.saving import STAMP, NewFolder, clear, new_folder, resolved, work_folder
from .processes import processes
from .stages import Checkpoint, fingerprint


class Run:
    """Work happens in `<out>.partial`, and `out` is touched only by `finish`. Only the main process has a `target`."""

    def __init__(self, out: Path, target: NewFolder | None) -> None:
        self.out, self.folder, self._target = out, work_folder(out), target
        self.is_main = target is not None

    def was_started_with(self, *inputs: object) -> bool:
        stamp = self.folder / STAMP
        return stamp.exists() and stamp.read_text() == fingerprint(*inputs)

    def start(self, *inputs: object, keep: Iterable[str] = ()) -> None:
        """`inputs` are all that decides the result. Work that a run with the same ones left behind is resumed."""
        processes().wait_for_everyone()
        if self.is_main and self.was_started_with(*inputs):
            log.info(f"Resuming the stopped run in {self.folder}.")
        elif self.is_main:
            clear(self.folder, but=keep)
            (self.folder / STAMP).write_text(fingerprint(*inputs))
        processes().wait_for_everyone()

    def forget_checkpoints_unless_from(self, base: Checkpoint) -> None:
        """For a run that refuses other inputs: if only the base's weights were replaced, it starts again."""
        stamp = self.folder / "base.checksum"
        if self.is_main:
            if stamp.exists() and stamp.read_text() != base.checksum:
                log.warning(f"The weights of {base.name} have changed, so the run starts again.")
                clear(self.folder, only="checkpoint-*")
            stamp.write_text(base.checksum)
        processes().wait_for_everyone()

    def finish(self, write: Callable[[Path], None]) -> Path:
        """Has the main process `write` the model, then moves it to `out`, which it returns."""
        processes().wait_for_everyone()
        if self._target:
            self._target.save(write)
            log.info(f"Saved to {self.out}")
        return self.out


@contextmanager
def open_run(out: Name, kind: Kind, adapter: bool = False, sources: Iterable[Name | None] = ()) -> Iterator[Run]:
    """Reserves `out`. `sources` are the models that the run learns from, which it must not replace by another kind."""
    path, state = resolved(out), processes()
    for source in sources:
        if source and Path(source).resolve() == path and path.is_dir():
            if adapter and form_of(path) == "model":
                raise InputError(f"{out}: the adapter would replace its own backbone. Choose another --out.")
            if kind_of(path) != kind:
                raise InputError(f"{out}: this run starts from that model, and would replace it. Choose another --out.")
    form: Form = "adapter" if adapter else "model"
    with (
        new_folder(out, form, (*PICTURES[kind], ERRORS), kind == "pretrained")
        if state.is_main_process
        else nullcontext() as target
    ):
        state.wait_for_everyone()
        yield Run(path, target)
    state.wait_for_everyone()
