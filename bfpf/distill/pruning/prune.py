"""`bfpf prune`."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TypedDict

from ...data.examples import Example, Span, TaggedExample
from ...data.options import ReadOptions, Source, source_name
from ...data.texts import sample_texts
from ...inference import metrics
from ...inference.familiarity import copy_familiarity
from ...inference.loading import PREDICTORS
from ...inference.results import Prediction
from ...inference.torch_backend import TorchBackend
from ...messages import InputError, log, progress, silenced
from ...storage import cards
from ...storage.checkpoints import save
from ...storage.download import locate
from ...storage.folders import METRICS, Kind, Name, write_json
from ...storage.models import OpenedModel, open_model
from ...storage.saving import resolved
from ...training.options import Hyperparameters
from ...training.processes import processes
from ...training.runs import Run, open_run
from ...training.stages import Checkpoint
from ..pool import affordable
from ..teacher import teach
from .calibration import calibrate
from .recipe import RECIPE, Recipe
from .student import train_narrow
from .teacher import SplicedPool, UnprunedTeacher

_NARROWEST = 8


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
    seed: int = 0,
) -> PruningReport:
    """Makes a much narrower model that gives the same answers on texts like those in `data`.

    Args:
        model: A classifier or a plain tagger. An adapter is merged into its backbone first.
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
    widths = _widths(model, opened, width, RECIPE)
    with open_run(out, opened.kind) as run:
        reading = ReadOptions(text_column, pair_column, encoding=encoding, splits=("train",))
        backend = TorchBackend(opened.model, opened.tokenizer)
        texts = _read_texts(data, reading.with_remembered(backend.columns), opened.kind, backend, seed)
        teacher = UnprunedTeacher(Checkpoint.of(folder), RECIPE.hidden_size, backend)
        return _prune(opened, teacher, texts, widths, agreement, seed, RECIPE, run)


def _widths(name: Name, opened: OpenedModel, width: int | None, recipe: Recipe) -> list[int]:
    config = opened.model.config
    if opened.kind == "pretrained":
        raise InputError(f"{name}: only classifiers and taggers can be pruned. Train one from it with --base.")
    if config.pbert or config.lexicon_size:
        raise InputError(f"{name}: a lexicon or P-BERT cannot be pruned. Train with --unlabeled for a plain tagger.")
    if config.problem_type == "regression" or config.num_labels == 1:
        raise InputError(f"{name}: a regression model cannot be pruned, since it has no answers to agree with.")
    if config.hidden_size <= _NARROWEST:
        raise InputError(f"{name}: only {config.hidden_size} wide, so it cannot be pruned further.")
    if width is not None and not _NARROWEST <= width < config.hidden_size:
        raise InputError(f"--width must be from {_NARROWEST} to {config.hidden_size - 1} for this model, not {width}.")
    multiples = {max(1, round(fraction * config.hidden_size / _NARROWEST)) for fraction in recipe.fractions}
    return [width] if width else [_NARROWEST * multiple for multiple in sorted(multiples)]


def _read_texts(data: Source, reading: ReadOptions, kind: Kind, backend: TorchBackend, seed: int) -> list[Example]:
    texts, _ = sample_texts(data, reading, RECIPE.most_texts, seed)
    if kind == "tagger":  # Its training reads one window at a time.
        texts = list(dict.fromkeys(Example(row.text.lstrip()[: backend.max_length]) for row in texts))
    if backend.needs_pair and (single := next((row for row in texts if row.pair is None), None)):
        raise InputError(f"{single.where}: this model reads pairs. Add `text_pair`, or use --pair-column.")
    if len(texts) < RECIPE.fewest_texts:
        raise InputError(
            f"{source_name(data)}: {len(texts)} different texts are too few to prune with. Give at least "
            f"{RECIPE.fewest_texts}, and a few thousand if you can. They need no labels."
        )
    if len(texts) < RECIPE.enough_texts:
        log.warning(f"{len(texts)} texts are few, so the narrow model may differ on others. A few thousand do better.")
    return texts


def _prune(
    opened: OpenedModel,
    teacher: UnprunedTeacher,
    texts: list[Example],
    widths: list[int],
    wanted: float | None,
    seed: int,
    recipe: Recipe,
    run: Run,
) -> PruningReport:
    run.start(teacher, opened.model.state_dict(), texts, seed, recipe)
    count = min(recipe.held_out, len(texts) // 5)
    held_out, texts = texts[:count], texts[count:]
    expected, before = _measure(opened.kind, teacher.backend, held_out)
    wanted = wanted or round(recipe.agreement - recipe.doubt_allowance * _doubt(expected), 3)
    soft_labels = teach(teacher, SplicedPool(texts, recipe.teacher_tokens, seed), [], run.folder).pool
    sample = soft_labels.texts[: affordable(teacher.cost(soft_labels.texts), recipe.calibration_tokens)]
    with progress("Ranking heads and units", len(sample)):
        calibration = calibrate(opened.model, teacher.encode(sample), seed)

    trials = []
    for width in widths:
        folder = run.folder / f"width-{width}"
        tokens = recipe.last_training_tokens if width == widths[-1] else recipe.training_tokens
        narrow = train_narrow(teacher, opened.tokenizer, calibration, soft_labels, width, tokens, seed, recipe, folder)
        found, after = _measure(opened.kind, TorchBackend(narrow, opened.tokenizer), held_out)
        trials.append((_agreement(expected, found), narrow, after))
        log.info(f"At width {width}, the agreement on {count} held-out texts is {trials[-1][0]:.1%}.")
        if trials[-1][0] >= wanted:
            break
    reached, narrow, after = max(trials, key=lambda trial: trial[0])
    if reached < wanted:
        log.warning(f"The agreement is below {wanted:.1%}. More texts or a larger --width may reach it.")
    report: PruningReport = {
        "agreement": reached,
        "wanted_agreement": wanted,
        "agreement_texts": count,
        "before": before,
        "after": after,
    }

    def write(result: Path) -> None:
        save(narrow, opened.tokenizer, result)
        copy_familiarity(locate(teacher.checkpoint.name), result)
        write_json(result / METRICS, {"pruning": report})
        cards.write(
            result, narrow.config, opened.kind, {"pruning": report}, PREDICTORS[opened.kind](teacher.backend).labels
        )

    run.finish(write)
    return report


def _measure(kind: Kind, backend: TorchBackend, texts: list[Example]) -> tuple[list[Prediction], ModelSize]:
    started = time.perf_counter()
    with silenced():  # That long texts are cut is no news here.
        predictions = PREDICTORS[kind](backend).predict(texts)
    seconds, config = time.perf_counter() - started, backend.model.config
    shapes = [config.layer_shape(depth) for depth in range(config.num_hidden_layers)]
    return predictions, {
        "width": config.hidden_size,
        "heads": [heads for heads, _, _ in shapes],
        "units": [units for _, _, units in shapes],
        "megabytes": round(4 * backend.model.num_parameters() / 1e6, 1),
        "texts_per_second": round(len(texts) / seconds, 1),
    }


def _doubt(predictions: Sequence[Prediction]) -> float:
    """The mean probability, by the model's own scores, that an answer of its is wrong."""
    if "entities" in predictions[0]:
        scores = [entity["score"] for row in predictions for entity in row["entities"]]
    elif "labels" in predictions[0]:
        scores = [math.prod(max(score, 1 - score) for score in row["scores"].values()) for row in predictions]
    else:
        scores = [row["score"] for row in predictions]
    return 1 - fmean(scores or [1.0])


def _agreement(expected: Sequence[Prediction], found: Sequence[Prediction]) -> float:
    def tagged(rows: Sequence[Prediction]) -> list[TaggedExample]:
        return [
            TaggedExample("", [Span(own["start"], own["end"], own["label"]) for own in row["entities"]]) for row in rows
        ]

    if "entities" in expected[0]:
        return metrics.entity_agreement(tagged(expected), tagged(found))
    return metrics.agreement(expected, found)["agreement"]
