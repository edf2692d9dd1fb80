"""A model that has been through its steps, and the folder that it is saved as."""

from dataclasses import dataclass
from pathlib import Path

from transformers import PreTrainedModel

from tokenization_bfpf import BfpfTokenizer

from ..fitting.architecture import kind_for
from ..fitting.task import Task
from ..inference.outputs import run_model
from ..inference.rules import Rules
from ..inference.torch_backend import TorchBackend
from ..storage import cards
from ..storage.checkpoints import link_source_bert, save
from ..storage.download import locate
from ..storage.folders import METRICS, TEACHER, Name, write_json
from ..storage.trained import write_trained
from ..teaching.saving import save_teacher
from ..teaching.teach import Labelled
from ..teaching.teacher import Teacher
from ..training.adapters import Adapter
from ..training.runs import Run
from .closing_report import closing_report

_MARGIN_TEXTS = 500


@dataclass(frozen=True)
class Trained:
    network: PreTrainedModel  # which PEFT may have wrapped
    tokenizer: BfpfTokenizer
    task: Task
    base: Name
    labelled: Labelled
    teacher: Teacher | None = None
    adapter: Adapter | None = None

    def save(self, run: Run) -> Path:
        task, teacher, labelled = self.task, self.teacher, self.labelled
        model = TorchBackend(self.network.get_base_model() if self.adapter else self.network, self.tokenizer)
        # All processes take part in the teacher's reading, and the first alone writes.
        on_test = (
            teacher.label(task.test.texts) if teacher and task.test and teacher.can_label(task.test.texts) else None
        )

        def write(folder: Path) -> None:
            save(self.network, self.tokenizer, folder)
            link_source_bert(self.base, folder, run.out)
            write_trained(folder, task.examples.texts)
            if task.rules:
                Rules(task.rules).save(folder)
            if teacher and labelled.with_made:
                texts = labelled.held_out.texts if len(labelled.held_out) >= 50 else labelled.with_made.texts
                save_teacher(teacher, run_model(model, texts[:_MARGIN_TEXTS]).margins(task.targets), folder / TEACHER)
            metrics = {"backbone": self.adapter.checksum} if self.adapter else {}
            metrics |= closing_report(task, teacher, labelled, on_test, model, folder)
            write_json(folder / METRICS, metrics)
            cards.write(folder, model.model.config, kind_for(task.targets), metrics, locate(self.base), task.targets)

        return run.finish(write)
