"""One run of a training command, and the work folder from which a stopped run resumes."""

import shutil
from collections.abc import Callable
from pathlib import Path

from ..messages import InputError, log
from ..storage.folders import check_out, publish
from .processes import processes
from .stages import fingerprint


class Run:
    """Work happens in `<out>.partial`, and `out` is touched only by `finish`.

    `inputs` are all that decides the result. Work that a run with the same ones left behind is resumed.
    """

    def __init__(self, out: Path, *inputs: object) -> None:
        self.out = check_out(out)
        self.folder = work_folder(self.out)
        self.result = self.folder / "result"
        self.processes = processes()
        self.is_main: bool = self.processes.is_main_process
        stamp = self.folder / "inputs.sha256"
        if self.is_main and self.folder.exists() and not stamp.exists():
            raise InputError(f"{self.folder}: in the way of this run's work folder. Move it, or choose another --out.")
        if self.is_main:
            if stamp.exists() and stamp.read_text() == fingerprint(*inputs):
                log.info(f"Resuming the stopped run in {self.folder}.")
                shutil.rmtree(self.result, ignore_errors=True)
            else:
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir(parents=True)
                stamp.write_text(fingerprint(*inputs))
        self.processes.wait_for_everyone()

    def finish(self, write: Callable[[Path], None]) -> Path:
        """Has the main process `write` the model, then moves it to `out`, which it returns."""
        self.processes.wait_for_everyone()
        if self.is_main:
            self.result.mkdir()
            write(self.result)
            publish(self.result, self.out)
            shutil.rmtree(self.folder, ignore_errors=True)
            log.info(f"Saved to {self.out}")
        self.processes.wait_for_everyone()
        return self.out


def work_folder(out: Path) -> Path:
    return out.with_name(out.name + ".partial")
