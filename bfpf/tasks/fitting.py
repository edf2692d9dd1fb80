"""A model learns its targets from the examples, and from a pool that a teacher has labelled."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ..inference.outputs import Outputs, no_outputs
from ..inference.torch_backend import TorchBackend
from ..student.finishing import finish_labels
from ..student.plans import plan_training
from ..student.run import StudentRun
from ..student.settings import StudentSettings
from ..student.training import train_student
from ..student.training_set import training_set
from ..targets.base import Answered, Target
from ..targets.kinds import label_targets


def backend_for(model: PreTrainedModel, tokenizer: BfpfTokenizer) -> TorchBackend:
    """For a model that may be wrapped by PEFT."""
    return TorchBackend(model.get_base_model() if hasattr(model, "get_base_model") else model, tokenizer)


def fit_model(
    model: BfpfPreTrainedModel,
    targets: Sequence[Target],
    examples: Answered,
    run: StudentRun,
    settings: StudentSettings = StudentSettings(),  # noqa: B008
    pool: Outputs | None = None,
    held_out: Outputs | None = None,
    made: int = 0,
    negated: int = 0,
    fewest_epochs: float | None = None,
) -> PreTrainedModel:
    """Trains `model`, whose verbalizer is fitted already, or a narrow one that is made from it.

    The last `made` texts of the pool were made from others, and the last `negated` of those teach negation.
    Those `held_out` weigh and calibrate the model's parts.
    """
    pool, held_out = pool or no_outputs(targets), held_out or no_outputs(targets)
    data = training_set(TorchBackend(model, run.tokenizer), targets, examples, pool, run, settings)
    trained = train_student(model, data, plan_training(model, data, run, settings, fewest_epochs), run)
    if pool and label_targets(targets):
        student, texts = backend_for(trained, run.tokenizer), examples.texts + pool.texts
        finish_labels(student, label_targets(targets), texts, data, held_out, made, negated, settings, bool(run.width))
    return trained
