"""The one training function: fit, teach, tune and narrow."""

from dataclasses import replace
from pathlib import Path

from transformers import set_seed

from ..fitting.architecture import load_backbone
from ..fitting.base import FrozenBase
from ..fitting.fit import fit
from ..fitting.task import Task
from ..messages import log
from ..narrowing.narrow import narrow, own_answers, warn_of_few_texts
from ..targets.kinds import entity_targets
from ..teaching.pool import choose_pool
from ..teaching.teach import Labelled, label_pool, teach
from ..training.adapters import Adapter
from ..training.runs import Run
from ..training.stages import Checkpoint
from ..tuning.run import TuningRun
from ..tuning.teacher import Architecture
from ..tuning.tune import tune
from .plan import Plan
from .teachers import Teachers
from .trained import Trained


def train(task: Task, plan: Plan, teachers: Teachers | None, run: Run) -> Path:
    run.start(task, plan, Checkpoint.of(plan.base), teachers)
    set_seed(plan.hyperparameters.seed)
    base, teacher, labelled = FrozenBase.open(plan.base, task, plan.layers), None, Labelled.nothing(task)
    adapter = None if plan.lora_rank is None else Adapter.on(base.blank, plan.base, plan.layers, plan.lora_rank, run)
    tuning = TuningRun(base.tokenizer, plan.hyperparameters, run.folder, adapter, plan.deadline)

    model = fit(base, task.for_tuning() if plan.is_tuned else task)

    if teachers:
        teacher = teachers.open(task, base, plan, run.folder)
        pool = choose_pool(task, teacher, may_make=plan.is_tuned)
        labelled = label_pool(teacher, pool, plan.deadline) if pool.texts else labelled
        teacher.release()
        _report_pool(task, labelled)
        model = teach(model, labelled)

    # A model that is to be narrowed anyway is cut first, and its teacher's steps are taken then.
    network, is_cut_first = model.network, plan.is_tuned and plan.width and teacher
    if plan.is_tuned and not is_cut_first:
        network = tune(network, task.examples, labelled.with_made, tuning)
    elif adapter:
        network = adapter.attach(network)

    if plan.width:
        warn_of_few_texts(task)
        answers = labelled.with_made if is_cut_first else own_answers(network, task, tuning)
        network = narrow(network, plan.width, task.examples, answers, replace(tuning, folder=run.folder / "narrow"))

    return Trained(network, base.tokenizer, task, plan.base, labelled, teacher, adapter).save(run)


def train_architecture(task: Task, plan: Plan, architecture: Architecture, run: Run) -> Path:
    """A tagger with parts of its own, such as a lexicon, has no closed form, and is only tuned."""
    run.start(task, plan, Checkpoint.of(plan.base), architecture)
    backbone, tokenizer = load_backbone(plan.base, plan.layers, task.max_length, skip_emoji=True)
    backbone.config.columns = task.columns or None
    tuning = TuningRun(tokenizer, plan.hyperparameters, run.folder, deadline=plan.deadline)
    network = architecture.train(backbone, entity_targets(task.targets)[0], task.examples, tuning)
    return Trained(network, tokenizer, task, plan.base, Labelled.nothing(task)).save(run)


def _report_pool(task: Task, labelled: Labelled) -> None:
    if (read := len(labelled.held_out) + len(labelled.real)) < 0.9 * min(
        task.unlabelled.offered, len(task.unlabelled.texts)
    ):
        log.info(
            f"Using {read:,} of the {task.unlabelled.offered:,} unlabelled texts, without repeats. See --max-unlabeled."
        )
    elif made := len(labelled.with_made) - len(labelled.real):
        log.info(f"The teacher also labelled {made:,} texts made from yours. More unlabelled text would help.")
