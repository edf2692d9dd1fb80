"""The teacher's side of distillation, which is the same for every task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..data.examples import Example
from ..messages import log, progress
from ..storage.checkpoints import source_bert
from ..storage.folders import Name
from ..training.stages import Checkpoint, run_stage
from .soft_labels import SoftLabels


class Teacher(Protocol):
    """Gives soft labels to texts.

    A teacher is a dataclass whose fields are all that decides its answers, because they are the key under which
    the answers are cached. A subclass need only define `label`.
    """

    def fit(self, folder: Path) -> None:
        """Loads or learns whatever `label` needs. It may keep checkpoints in `folder`. A cached run skips it."""
        return None

    def cost(self, texts: Sequence[Example]) -> list[int]:
        """The work of labelling each text, in tokens read by a 12-layer BERT."""
        return [len(example.text) + len(example.pair or "") for example in texts]

    def can_label(self, texts: Sequence[Example]) -> bool:
        """A model can label any text, and a file only its own."""
        return True

    def label(self, texts: Sequence[Example]) -> SoftLabels: ...

    def refine(self, pool: SoftLabels) -> SoftLabels:
        """Learns from the whole of a pool that it has labelled, if it can, and returns better labels for it."""
        return pool


class Pool(Protocol):
    """Decides which texts a teacher labels. Like a teacher, it is a dataclass whose fields are a cache key."""

    def label(self, teacher: Teacher) -> SoftLabels: ...


@dataclass(frozen=True)
class TeacherOutputs:
    pool: SoftLabels
    test: SoftLabels | None = None  # for the closing report alone


def teach(teacher: Teacher, pool: Pool, test_texts: Sequence[Example], work_folder: Path) -> TeacherOutputs:
    """The stage in which the teacher labels the pool. Nothing of the student's is among its inputs."""
    unlabelled = [Example(example.text, example.pair) for example in test_texts]

    def compute() -> dict[str, SoftLabels]:
        teacher.fit(work_folder / "teacher")
        outputs = {"pool": pool.label(teacher)}
        if unlabelled:
            with progress("Evaluating the teacher", len(unlabelled)):
                outputs["test"] = teacher.label(unlabelled)
        return outputs

    def save(outputs: dict[str, SoftLabels], folder: Path) -> None:
        for name, soft_labels in outputs.items():
            soft_labels.save(folder / f"{name}.safetensors")

    folder = run_stage("soft labels", (teacher, pool, unlabelled), compute, save, work_folder)
    return TeacherOutputs(**{file.stem: SoftLabels.load(file) for file in folder.glob("*.safetensors")})


def teacher_checkpoint(parent: Name | None, base: Name) -> Checkpoint:
    """The model that learns the task first: `parent`, or else the BERT that the base was cut from."""
    found = parent or source_bert(base)
    if not found:
        log.warning(f"{base} does not say which BERT it was cut from, so it teaches itself. --parent does better.")
    return Checkpoint.of(found or base)
