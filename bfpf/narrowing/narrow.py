"""`narrow`."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformers import set_seed

from modeling_bfpf.base import BfpfPreTrainedModel

from ..data.examples import Example
from ..fitting.task import Task
from ..inference.outputs import Outputs, run_network
from ..inference.torch_backend import TorchBackend, best_device
from ..messages import log, progress
from ..targets.base import Answered
from ..teaching.pool import choose_pool
from ..teaching.teacher import Teacher
from ..tuning.run import TuningRun
from ..tuning.training_set import training_set
from ..tuning.tune import FEW_TOKENS, MANY_TOKENS, encoder_reading_all, fit_output_layers, take_steps
from .calibration import calibrate
from .surgery import narrowed

_POOL_TOKENS, _ENOUGH_TEXTS = 700_000, 1000


def narrow(
    model: BfpfPreTrainedModel, width: int, examples: Answered, pool: Outputs, run: TuningRun
) -> BfpfPreTrainedModel:
    """A model `width` wide that has learned the examples and the answers of the `pool`. It keeps the n-gram table."""
    if model.config.tag_buckets:  # That of tags would know the pool's names, and leave the encoder nothing to learn.
        del model.prompt.tag_ngrams
        model.config.tag_buckets = 0
    with encoder_reading_all(model.to(best_device())) as margin:
        data = training_set(model, examples, pool, run, is_narrow=True)
        if data.sentences:
            fit_output_layers(model, data, FEW_TOKENS, ["emissions"])
        sample = [data.rows[index] for index in data.first_rows(FEW_TOKENS)]
        set_seed(run.hyperparameters.seed)
        with progress("Narrowing the model", len(sample)):
            thin = narrowed(model, calibrate(model, sample, run.hyperparameters.seed), width)
    fit_output_layers(thin, data, MANY_TOKENS, list(data.wanted))
    take_steps(thin, data, run).config.ngram_margin = margin
    return thin


@dataclass
class _Wide(Teacher):
    backend: TorchBackend

    def label(self, texts: Sequence[Example]) -> Outputs:
        with encoder_reading_all(self.backend.model), progress("Answering the pool", len(texts)):
            return run_network(self.backend, texts)


def own_answers(model: BfpfPreTrainedModel, task: Task, run: TuningRun) -> Outputs:
    """A model's answers and states for the task's texts, and for more that are made from them."""
    wide = _Wide(TorchBackend(model, run.tokenizer, gives_states=True, approximate=True))
    pool = choose_pool(task, wide, may_make=True, tokens=_POOL_TOKENS)
    return wide.label(pool.real + pool.made)


def warn_of_few_texts(task: Task) -> None:
    if (count := len({*task.unlabelled.texts, *task.examples.texts})) < _ENOUGH_TEXTS:
        log.warning(
            f"{count:,} texts are too few for a small model, which will be weak on other texts. Give a few thousand. "
            "They need no labels."
        )
