"""`bfpf prune`, which is the step `narrow` alone."""

import time
from copy import deepcopy
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from ..data.examples import Example
from ..data.options import ReadOptions, Source, source_name
from ..data.texts import MOST_ROWS, sample_texts
from ..evaluation.metrics import answer_agreement
from ..fitting.architecture import with_targets
from ..fitting.task import Task, Unlabelled
from ..inference.outputs import Outputs, run_model
from ..inference.torch_backend import TorchBackend
from ..messages import InputError, log
from ..options import ModelReading, read_options, with_options
from ..storage import cards
from ..storage.checkpoints import save
from ..storage.download import locate
from ..storage.folders import METRICS, Name, write_json
from ..storage.models import OpenedModel, open_model
from ..storage.saving import resolved
from ..storage.trained import copy_training_records
from ..targets.base import Answered
from ..targets.kinds import entity_targets
from ..training.options import NARROWEST, Hyperparameters, bert_width, part_of_width
from ..training.processes import processes
from ..training.runs import open_run
from ..tuning.run import TuningRun
from .narrow import narrow, own_answers, warn_of_few_texts

_FRACTIONS = (1 / 6, 1 / 4, 1 / 3)  # the widths to try, in turn: 128, 192 and 256 of 768
_FEWEST_TEXTS, _HELD_OUT = 50, 500
# A model that is often unsure changes many answers for no loss of accuracy, so the default agreement falls by this
# fraction of its mean doubt, which is 1 minus its answer's score.
_AGREEMENT, _DOUBT_ALLOWANCE = 0.97, 0.1


class ModelSize(TypedDict):
    width: int
    heads: list[int]
    units: list[int]
    megabytes: float  # in float32; an int8 export takes about a quarter of it
    texts_per_second: float  # in torch, on this machine


class PruningReport(TypedDict):
    agreement: float  # with the unpruned model, on texts that were held out; for a tagger, the F1 of its entities
    wanted_agreement: float
    agreement_texts: int
    before: ModelSize
    after: ModelSize


@with_options
def prune(
    model: Name,
    data: Source,
    out: Name,
    *,
    width: int | None = None,
    agreement: float | None = None,
    seed: int = 0,
    **options: Unpack[ModelReading],
) -> PruningReport:
    """Makes a much narrower model that gives the same answers on texts like those in `data`.

    Args:
        model: A classifier, a plain tagger or a model of several targets. An adapter is merged into its backbone first.
        data: Texts like those that the model will get. They need no labels, and a few thousand are best.
        out: The folder to save the narrow model in. It is an ordinary checkpoint.
        width: The narrow model's hidden size. Its heads and feed-forward units are in proportion. By default, it is
            the narrowest of three that reaches `agreement`.
        agreement: The fraction of held-out texts on which the two models must give the same answer. The default is
            0.97, and less for a model that is often unsure.
        seed: The seed of every random choice.

    Returns:
        The agreement that was reached, and the size and the speed before and after.
    """
    hyperparameters = Hyperparameters(seed)
    if width is not None and agreement is not None:
        raise InputError("Give --width to set the size, or --agreement to have it chosen, but not both.")
    if agreement is not None and not 0 < agreement <= 1:
        raise InputError(f"--agreement must be above 0 and at most 1, such as 0.98, not {agreement}.")
    if processes().num_processes > 1:
        raise InputError("Pruning runs in one process. Run it without `accelerate launch`.")
    folder = locate(model)
    if resolved(out) == folder.resolve():
        raise InputError(f"{out}: the narrow model would replace the one that it is made from. Choose another --out.")
    kind, wide, tokenizer = opened = open_model(folder, options["base"])
    widths, backend = _widths(model, opened, width), TorchBackend(wide, tokenizer)
    with open_run(out, kind) as run:
        task, held_out = _read_task(data, read_options(options).for_training(), backend)
        run.start(wide.state_dict(), task, seed)
        expected, before = _measure(backend, held_out)
        confidence = min(np.mean(target.confidences(expected.by_target[target.name])) for target in task.targets)
        wanted = agreement or round(_AGREEMENT - _DOUBT_ALLOWANCE * (1 - float(confidence)), 3)
        pool, trials = own_answers(wide, task, TuningRun(tokenizer, hyperparameters, run.folder)), []
        if kind == "tagger":
            wide = with_targets(wide, [entity_targets(task.targets)[0].with_usual_tags()])
        for own in widths:
            tuning = TuningRun(tokenizer, hyperparameters, run.folder / f"width-{own}")
            thin = narrow(deepcopy(wide), own, task.examples, pool, tuning)
            given, after = _measure(TorchBackend(thin, tokenizer), held_out)
            reached = min(
                answer_agreement(target, *(target.answers(each.by_target[target.name]) for each in (expected, given)))
                for target in task.targets
            )
            log.info(f"At width {own}, the agreement on {len(held_out)} held-out texts is {reached:.1%}.")
            trials.append((reached, thin, after))
            if reached >= wanted:
                break
        reached, thin, after = max(trials, key=lambda trial: trial[0])
        if reached < wanted:
            log.warning(f"The agreement is below {wanted:.1%}. More texts or a larger --width may reach it.")
        report = PruningReport(
            agreement=reached, wanted_agreement=wanted, agreement_texts=len(held_out), before=before, after=after
        )

        def write(result: Path) -> None:
            save(thin, tokenizer, result)
            copy_training_records(folder, result)
            write_json(result / METRICS, {"pruning": report})
            cards.write(result, thin.config, kind, {"pruning": report}, folder, task.targets)

        run.finish(write)
    return report


def _widths(name: Name, opened: OpenedModel, width: int | None) -> list[int]:
    config = opened.model.config
    if opened.kind == "pretrained":
        raise InputError(f"{name}: only classifiers and taggers can be pruned. Train one from it with --base.")
    if config.pbert or config.lexicon_size:
        raise InputError(f"{name}: a lexicon or P-BERT cannot be pruned. Train with --unlabeled for a plain tagger.")
    if config.problem_type == "regression" or (config.num_labels == 1 and not config.targets):
        raise InputError(f"{name}: a regression model cannot be pruned, since it has no answers to agree with.")
    if config.hidden_size <= NARROWEST:
        raise InputError(f"{name}: only {config.hidden_size} wide, so it cannot be pruned further.")
    if width is not None and not NARROWEST <= width < config.hidden_size:
        raise InputError(f"--width must be from {NARROWEST} to {config.hidden_size - 1} for this model, not {width}.")
    whole = bert_width(config.to_dict())
    whole = whole if part_of_width(whole, _FRACTIONS[0]) < config.hidden_size else config.hidden_size
    usual = {part_of_width(whole, fraction) for fraction in _FRACTIONS}
    return [width] if width else sorted(usual - set(range(config.hidden_size, whole + 1))) or [NARROWEST]


def _read_task(data: Source, reading: ReadOptions, backend: TorchBackend) -> tuple[Task, list[Example]]:
    """A task with no examples, and the texts that are held out of it."""
    texts, _ = sample_texts(data, reading.with_remembered(backend.columns), MOST_ROWS)
    if backend.needs_pair and (single := next((row for row in texts if row.pair is None), None)):
        raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
    if len(texts) < _FEWEST_TEXTS:
        raise InputError(
            f"{source_name(data)}: {len(texts)} different texts are too few to prune with. Give at least "
            f"{_FEWEST_TEXTS}, and a few thousand if you can. They need no labels."
        )
    held_out, nothing = (
        texts[: min(_HELD_OUT, len(texts) // 5)],
        Answered([], {own.name: [] for own in backend.targets}),
    )
    warn_of_few_texts(task := Task(backend.targets, nothing, Unlabelled(texts), Answered(held_out, {})))
    return task, held_out


def _measure(backend: TorchBackend, texts: list[Example]) -> tuple[Outputs, ModelSize]:
    started = time.perf_counter()
    outputs = run_model(backend, texts)
    seconds, config = time.perf_counter() - started, backend.model.config
    shapes = [config.layer_shape(depth) for depth in range(config.num_hidden_layers)]
    return outputs, {
        "width": config.hidden_size,
        "heads": [heads for heads, _, _ in shapes],
        "units": [units for _, _, units in shapes],
        "megabytes": round(4 * backend.model.num_parameters() / 1e6, 1),
        "texts_per_second": round(len(texts) / seconds, 1),
    }
