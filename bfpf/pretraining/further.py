"""Training a finished run with a teacher further, on the part of a larger sample that it has not read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..messages import InputError, log
from ..storage.folders import Json, read_metrics
from ..training.runs import Run
from ..training.stages import Checkpoint, fingerprint
from ..training.trainer import last_checkpoint

_MARKER = "continues"  # in the work folder of a run that goes on from the model in its `out`


def finished_metrics(out: Path) -> Json:
    """Those of the finished run that `--resume` continues, or none."""
    earlier = read_metrics(out)
    if "curve" in earlier:
        return earlier
    log.warning(f"No checkpoint to resume for {out}, so the run starts from the beginning.")
    return {}


def sample_record(texts: Sequence[str], held_out: Sequence[str], *settings: object) -> Json:
    """What `metrics.json` keeps of the texts that were read, so that a later run can leave them out."""
    sample = {"texts": len(texts), "held_out_texts": len(held_out), "checksum": fingerprint(list(texts), *settings)}
    return {"characters": sum(map(len, texts)), "sample": sample}


@dataclass(frozen=True)
class Finished:
    model: Checkpoint
    metrics: Json

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """What `--resume` goes on from. A stopped run that started afresh comes before an older model in its `out`."""
        if last_checkpoint(run.folder) and not (run.folder / _MARKER).exists():
            return None
        if not (metrics := finished_metrics(run.out)):
            return None
        if "sample" not in metrics:
            raise InputError(f"{run.out} has no record of the texts that a teacher read. Choose another --out.")
        return cls(Checkpoint.of(run.out), metrics)

    @property
    def texts(self) -> int:
        return self.metrics["sample"]["texts"]

    @property
    def held_out_texts(self) -> int:
        return self.metrics["sample"]["held_out_texts"]

    def require_same(self, texts: Sequence[str], *settings: object) -> None:
        """`texts` must start with those that were read, and the `settings` must be the same."""
        if (
            sample_record(texts[: self.texts], (), *settings)["sample"]["checksum"]
            != self.metrics["sample"]["checksum"]
        ):
            raise InputError(
                f"{self.model.name} was trained with another corpus, teacher or shape. Repeat those, or choose "
                "another --out."
            )

    @staticmethod
    def mark(run: Run) -> None:
        (run.folder / _MARKER).touch()
