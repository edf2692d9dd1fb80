"""The last step of training a classifier or a tagger."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

from transformers import PreTrainedModel

from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..inference.loading import PREDICTORS
from ..inference.results import Scores
from ..inference.torch_backend import TorchBackend
from ..storage import cards
from ..storage.checkpoints import link_source_bert, save
from ..storage.folders import METRICS, Kind, Name, write_json
from ..storage.trained import write_trained
from .adapters import Adapter
from .runs import Run


class TeacherAgreement(TypedDict):
    texts: int  # those that are both in the teacher's file and in the gold one
    agreement: float | None


class Report(TypedDict, total=False):
    """The content of `metrics.json`. The keys `child` and `parent` are those of the first release."""

    backbone: str  # the checksum of an adapter's backbone
    examples: int
    unlabeled: int
    child: Scores  # the student's, on the evaluation file
    parent: Scores  # the teacher's
    tfidf: Scores  # trained on the examples
    tfidf_distilled: Scores  # taught by the student's teacher
    agreement: float  # the student's with its teacher, on pool texts that it did not train on
    agreement_texts: int
    teacher_agreement: dict[str, TeacherAgreement]  # a teacher file's, with `examples` and with `eval`


def backend_for(model: PreTrainedModel, tokenizer: BfpfTokenizer) -> TorchBackend:
    """For a model that may be wrapped by PEFT."""
    return TorchBackend(model.get_base_model() if hasattr(model, "get_base_model") else model, tokenizer)


def save_task(
    run: Run,
    kind: Kind,
    model: PreTrainedModel,
    tokenizer: BfpfTokenizer,
    base: Name,
    adapter: Adapter | None,
    examples: Sequence[Example],
    report: Callable[[TorchBackend, Path], Report],
) -> Path:
    """Saves the model with its metrics and its card. `report` may add pictures to the folder that it is given."""

    def write(folder: Path) -> None:
        save(model, tokenizer, folder)
        link_source_bert(base, folder, run.out)
        write_trained(folder, examples)
        backend = backend_for(model, tokenizer)
        metrics = {**({"backbone": adapter.checksum} if adapter else {}), **report(backend, folder)}
        write_json(folder / METRICS, metrics)
        cards.write(folder, model.config, kind, metrics, PREDICTORS[kind](backend).labels)

    return run.finish(write)
