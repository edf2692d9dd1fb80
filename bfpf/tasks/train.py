"""The one training function: a teacher labels a pool, a student learns from it, and both are saved."""

from collections.abc import Sequence
from pathlib import Path

from transformers import PreTrainedModel, set_seed

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..inference.outputs import Outputs, no_outputs, run_model
from ..inference.torch_backend import TorchBackend
from ..messages import log
from ..storage import cards
from ..storage.checkpoints import link_source_bert, save
from ..storage.download import locate
from ..storage.feature_map import FeatureMap
from ..storage.folders import METRICS, TEACHER, read_json, write_json
from ..storage.trained import write_trained
from ..student.gate import fit_gate
from ..student.run import StudentRun
from ..student.verbalizer import fit_verbalizer
from ..targets.kinds import entity_targets, label_targets
from ..teacher.base import Teacher, join
from ..teacher.features import templates
from ..teacher.features.encoder import token_counts
from ..teacher.pool import hold_out, report_pool
from ..teacher.saving import save_teacher
from ..training.adapters import plan_adapter
from ..training.budget import Budget, TimeShare, seconds_a_token
from ..training.options import Hyperparameters, ModelOptions
from ..training.runs import Run
from ..training.stages import Checkpoint
from .architecture import kind_for, load_backbone, new_model
from .closing_report import closing_report
from .defaults import DEFAULTS, Defaults
from .fitting import backend_for, fit_model
from .task import Task
from .teachers import PlannedTeacher
from .teaching import label_pool
from .tuning import Architecture, Contest, Tuning

_SMALL, _SMALL_TAGGER = 1 / 6, 1 / 4  # of BERT's width: 128 and 192 of 768
_MOST_SPARE = 2000


def train(
    task: Task,
    run: Run,
    options: ModelOptions,
    hyperparameters: Hyperparameters,
    teachers: Sequence[PlannedTeacher],
    defaults: Defaults = DEFAULTS,
    budget: Budget | None = None,
    architecture: Architecture | None = None,
) -> Path:
    """With no teacher, the student learns from the examples alone, and `architecture` may replace the plain tagger."""
    set_seed(hyperparameters.seed)
    labelled, tagged = label_targets(task.targets), entity_targets(task.targets)
    # A plain tagger's own tokenizer leaves emoji out of its names, since the stock pipeline would not.
    window, is_tagger = task.max_length if tagged else None, kind_for(task.targets) == "tagger"
    backbone, tokenizer = load_backbone(options.base, options.layers, window, skip_emoji=is_tagger)
    backbone.config.columns = task.columns or None
    width = options.narrow_width(backbone.config, _SMALL_TAGGER if tagged else _SMALL, is_taught=bool(teachers))
    if budget:
        known = task.examples.texts + task.test.texts
        seconds = (
            3
            * sum(token_counts(known, task.max_length))
            * seconds_a_token(options.base, backbone.config.num_hidden_layers)
        )
        ready = (teacher for teacher in teachers if not isinstance(teacher, Tuning | Contest))
        budget.require(seconds / (10 if width else 1) + sum(teacher.seconds(known) for teacher in ready))
    run.start(task, options, Checkpoint.of(options.base), hyperparameters, teachers, defaults, architecture, budget)
    adapter = plan_adapter(backbone, options, run)

    # The teacher labels the pool. What a deep model makes of a text is computed once, and cached.
    teacher, pool, real, negated, on_test = None, no_outputs(task.targets), 0, 0, None
    settings = defaults.student
    if teachers:
        teacher = join([_trained(planned, hyperparameters, run.folder) for planned in teachers])
        pool, real, negated, settings = label_pool(
            task, teacher, options.base, bool(width), defaults, budget, run.folder
        )
        on_test = teacher.label(task.test.texts) if task.test and teacher.can_label(task.test.texts) else None
        teacher.release()
    report_pool(real, len(pool) - real, task.unlabelled, is_narrow=bool(width))
    taught, held_out = map(pool.select, hold_out(real, len(pool)))

    # The student learns from it.
    time_share = TimeShare(budget, rows_after=len(held_out) + len(task.test)) if budget else None
    description = "Training the student" if teacher or labelled else "Training the tagger"
    student_run = StudentRun(tokenizer, hyperparameters, run.folder, width, adapter, time_share, description)
    if architecture:
        model = architecture.train(backbone, tagged[0], task.examples, student_run)
    else:
        model, feature_map = _new_student(backbone, tokenizer, task, options, hyperparameters.seed)
        del backbone
        if labelled:
            sharpness = defaults.student.sharpness
            fit_verbalizer(
                TorchBackend(model, tokenizer),
                labelled,
                task.examples,
                taught,
                student_run,
                sharpness,
                defaults.head,
                feature_map,
            )
        model = fit_model(
            model, task.targets, task.examples, student_run, settings, taught, held_out, len(pool) - real, negated
        )
    student, unseen = backend_for(model, tokenizer), held_out.texts + _spare_texts(task, pool, width)
    if width and pool:
        fit_gate(student, labelled, unseen, defaults.student.gate_loss, bool(negated) and len(labelled) == 1)

    # Its features may have been cached, so its time is an estimate. All processes take part in making that.
    teacher_seconds = teacher.seconds(task.test.texts) if teacher and on_test else 0.0

    def write(folder: Path) -> None:
        save(model, tokenizer, folder)
        link_source_bert(options.base, folder, run.out)
        write_trained(folder, task.examples.texts)
        if teacher and pool:
            margins = run_model(student, unseen if len(unseen) >= 50 else pool.texts[:500]).margins(task.targets)
            save_teacher(teacher, margins, folder / TEACHER)
        metrics = {"backbone": adapter.checksum} if adapter else {}
        metrics |= closing_report(
            task, teacher, pool.select(range(real)), held_out, on_test, teacher_seconds, student, folder
        )
        write_json(folder / METRICS, metrics)
        cards.write(folder, model.config, kind_for(task.targets), metrics, locate(options.base), task.targets)

    return run.finish(write)


def _trained(planned: PlannedTeacher, hyperparameters: Hyperparameters, folder: Path) -> Teacher:
    if not isinstance(planned, Tuning | Contest):
        return planned
    if (minutes := round(planned.seconds() / 60)) and not getattr(planned, "time_share", None):
        log.info(
            f"Tuning the teacher takes about {minutes} min on this machine, unless it is cached. --minutes sets a "
            "limit."
        )
    return planned.teacher(hyperparameters, folder)


def _new_student(
    backbone: BfpfForPreTraining, tokenizer: BfpfTokenizer, task: Task, options: ModelOptions, seed: int
) -> tuple[PreTrainedModel, FeatureMap | None]:
    """A base that has learned a teacher's features gives its map to them, if it reads its texts as it did then."""
    feature_map = None if task.template or task.pairs or options.layers else FeatureMap.load(locate(options.base))
    slots = backbone.config.prompt_length
    template = task.template or (templates.for_base(slots) if feature_map else templates.for_student(slots, task.pairs))
    # PEFT gives an adapter every part that its backbone's own task has, so it then gets the smallest table.
    has_table = options.adapter and read_json(locate(options.base) / "config.json").get("ngram_buckets")
    return new_model(
        backbone, tokenizer, task.targets, template, task.max_length, seed, ngram_buckets=int(bool(has_table))
    ), feature_map


def _spare_texts(task: Task, pool: Outputs, width: int | None) -> list[Example]:
    """Unlabelled texts that no model has trained on. Only a narrow student reads them quickly enough."""
    used = {(row.text, row.pair) for row in (*pool.texts, *task.examples.texts, *task.test.texts)}
    return [row for row in task.unlabelled.texts if (row.text, row.pair) not in used][: _MOST_SPARE if width else 0]
