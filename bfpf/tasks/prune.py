"""`bfpf prune`."""

import copy
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TypedDict

import numpy as np

from modeling_bfpf.crf import Tags

from ..data.examples import Example
from ..data.options import ReadOptions, Source, source_name
from ..data.texts import sample_texts
from ..evaluation.metrics import answer_agreement
from ..inference.outputs import Outputs, run_model
from ..inference.torch_backend import TorchBackend
from ..messages import InputError, log
from ..storage import cards
from ..storage.checkpoints import save
from ..storage.download import locate
from ..storage.folders import METRICS, Name, write_json
from ..storage.models import OpenedModel, open_model
from ..storage.saving import resolved
from ..storage.trained import copy_training_records
from ..student.run import StudentRun
from ..targets.base import Answered, Target
from ..targets.kinds import entity_targets
from ..teacher.models import ModelTeacher, open_teacher
from ..teacher.pool import ENOUGH_TEXTS, MOST_ROWS, Unlabelled, choose_pool
from ..training.options import NARROWEST, Hyperparameters, bert_width, part_of_width
from ..training.processes import processes
from ..training.runs import Run, open_run
from .architecture import output_names
from .defaults import DEFAULTS
from .fitting import fit_model

_FRACTIONS = (1 / 6, 1 / 4, 1 / 3)  # the widths to try, in turn: 128, 192 and 256 of 768
_FEWEST_TEXTS, _HELD_OUT = 50, 500
_TEACHER_TOKENS, _MADE_PER_TEXT = 400_000, 2  # A 3-layer teacher reads these in about a minute on 2 cores.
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


def prune(
    model: Name,
    data: Source,
    out: Name,
    *,
    width: int | None = None,
    agreement: float | None = None,
    base: Name | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int = 0,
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
        base: An adapter's backbone, if it has moved.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        encoding: The file's encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        seed: The seed of every random choice.

    Returns:
        The agreement that was reached, and the size and the speed before and after.
    """
    Hyperparameters(seed)
    if width is not None and agreement is not None:
        raise InputError("Give --width to set the size, or --agreement to have it chosen, but not both.")
    if agreement is not None and not 0 < agreement <= 1:
        raise InputError(f"--agreement must be above 0 and at most 1, such as 0.98, not {agreement}.")
    if processes().num_processes > 1:
        raise InputError("Pruning runs in one process. Run it without `accelerate launch`.")
    folder = locate(model)
    if resolved(out) == folder.resolve():
        raise InputError(f"{out}: the narrow model would replace the one that it is made from. Choose another --out.")
    opened = open_model(folder, base)
    widths = _widths(model, opened, width)
    with open_run(out, opened.kind) as run:
        reading = ReadOptions(text_column, pair_column, encoding=encoding, splits=("train",), sheet=sheet)
        backend = TorchBackend(opened.model, opened.tokenizer)
        texts = _read_texts(data, reading.with_remembered(backend.columns), backend)
        return _prune(opened, open_teacher(folder, base), texts, widths, agreement, seed, run)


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
    whole = (
        bert_width(config)
        if part_of_width(bert_width(config), _FRACTIONS[0]) < config.hidden_size
        else config.hidden_size
    )
    usual = {part_of_width(whole, fraction) for fraction in _FRACTIONS}
    return [width] if width else sorted(usual - set(range(config.hidden_size, whole + 1))) or [NARROWEST]


def _read_texts(data: Source, reading: ReadOptions, backend: TorchBackend) -> list[Example]:
    texts, _ = sample_texts(data, reading, MOST_ROWS)
    if backend.transitions:  # Its training reads one window at a time.
        texts = list(dict.fromkeys(Example(row.text.lstrip()[: backend.max_length]) for row in texts))
    if backend.needs_pair and (single := next((row for row in texts if row.pair is None), None)):
        raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
    if len(texts) < _FEWEST_TEXTS:
        raise InputError(
            f"{source_name(data)}: {len(texts)} different texts are too few to prune with. Give at least "
            f"{_FEWEST_TEXTS}, and a few thousand if you can. They need no labels."
        )
    if len(texts) < ENOUGH_TEXTS:
        log.warning(f"{len(texts)} texts are few, so the narrow model may differ on others. A few thousand do better.")
    return texts


def _prune(
    opened: OpenedModel,
    teacher: ModelTeacher,
    texts: list[Example],
    widths: list[int],
    wanted: float | None,
    seed: int,
    run: Run,
) -> PruningReport:
    run.start(teacher, opened.model.state_dict(), texts, seed, DEFAULTS)
    count, model, targets = min(_HELD_OUT, len(texts) // 5), opened.model, teacher.targets
    expected, before = _measure(TorchBackend(model, opened.tokenizer), texts[:count])
    wanted = wanted or round(_AGREEMENT - _DOUBT_ALLOWANCE * _doubt(targets, expected), 3)
    pool = teacher.label(choose_pool(Unlabelled(texts[count:]), [], [], teacher, _TEACHER_TOKENS, _MADE_PER_TEXT).texts)
    model.config.ngram_margin = None
    if opened.kind == "tagger":
        targets = [target := entity_targets(targets)[0].with_usual_tags()]
        model.config.update(output_names(target.tag_sets[0]))
        model.prompt.tags = Tags(model.config.hidden_size, len(target.tag_sets[0]))
        model._init_weights(model.prompt.tags)

    # The aim is this very model's answers, so its texts stay whole and no n-gram table is added.
    settings, no_examples = (
        replace(DEFAULTS.student, dropped=0, ngram_powers=()),
        Answered([], {target.name: [] for target in targets}),
    )
    trials = []
    for width in widths:
        student_run = StudentRun(opened.tokenizer, Hyperparameters(seed), run.folder / f"width-{width}", width)
        narrow = fit_model(copy.deepcopy(model), targets, no_examples, student_run, settings, pool)
        given, after = _measure(TorchBackend(narrow, opened.tokenizer), expected.texts)
        trials.append((min(_agreement(target, expected, given) for target in targets), narrow, after))
        log.info(f"At width {width}, the agreement on {count} held-out texts is {trials[-1][0]:.1%}.")
        if trials[-1][0] >= wanted:
            break
    reached, narrow, after = max(trials, key=lambda trial: trial[0])
    if reached < wanted:
        log.warning(f"The agreement is below {wanted:.1%}. More texts or a larger --width may reach it.")
    report = PruningReport(
        agreement=reached, wanted_agreement=wanted, agreement_texts=count, before=before, after=after
    )

    def write(result: Path) -> None:
        save(narrow, opened.tokenizer, result)
        copy_training_records(origin := locate(teacher.checkpoint.name), result)
        write_json(result / METRICS, {"pruning": report})
        cards.write(result, narrow.config, opened.kind, {"pruning": report}, origin, targets)

    run.finish(write)
    return report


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


def _agreement(target: Target, first: Outputs, second: Outputs) -> float:
    return answer_agreement(target, *(target.answers(outputs.by_target[target.name]) for outputs in (first, second)))


def _doubt(targets: list[Target], outputs: Outputs) -> float:
    """The mean probability, by the model's own scores, that an answer of its is wrong, for its least sure target."""
    means = []
    for target in targets:
        parts = target.decide(outputs.texts, outputs.by_target[target.name])[-1]
        means.append(fmean([score for part in parts for score, _ in target.columns[-1].decisions(part, ())] or [1.0]))
    return 1 - float(np.min(means))
