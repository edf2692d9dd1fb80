"""The closing report of a run: the student beside its teacher and TF-IDF, and which of them to ship."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..data.formats.json_records import json_line
from ..evaluation.intervals import paired_p_value
from ..evaluation.metrics import answer_agreement
from ..evaluation.outcomes import Outcome, outcomes_of, scores_of
from ..fitting.task import Task
from ..inference.familiarity import Familiarity
from ..inference.outputs import Outputs, run_model
from ..inference.torch_backend import TorchBackend
from ..storage.folders import ERRORS, TEACHER, Json
from ..targets.base import Target
from ..targets.kinds import label_targets
from ..teaching.files import FileTeacher
from ..teaching.teach import Labelled
from ..teaching.teacher import Teacher
from ..training import plots
from .baselines import taught_tfidf, tfidf_baseline

Result = TypeVar("Result")


def closing_report(
    task: Task,
    teacher: Teacher | None,
    labelled: Labelled,
    on_test: Outputs | None,
    student: TorchBackend,
    folder: Path,
) -> Json:
    """The content of `metrics.json`."""
    pool, held_out = labelled.real, labelled.held_out
    _save_familiarity(task, pool, folder)
    columns: dict[str, Json] = {column.name: {} for target in task.targets for column in target.columns}
    by_student = run_model(student, held_out.texts).by_target
    for target in (target for target in task.targets if held_out and target.name in held_out.by_target):
        answers = [
            list(map(target.split, target.answers(outputs[target.name])))
            for outputs in (held_out.by_target, by_student)
        ]
        for level, column in enumerate(target.columns):
            agreement = answer_agreement(column, *([parts[level] or () for parts in given] for given in answers))
            columns[column.name] |= {"agreement": agreement, "agreement_texts": len(held_out)}
    for target in task.targets if isinstance(teacher, FileTeacher) else ():
        gold = {"examples": (task.examples, "the examples"), **({"eval": (task.test, "--eval")} if task.test else {})}
        agreements = {key: teacher.agreement(rows, target, name) for key, (rows, name) in gold.items()}  # type: ignore[union-attr]
        columns[target.columns[-1].name]["teacher_agreement"] = agreements
    metrics: Json = {
        "examples": len(task.examples),
        "unlabeled": len(pool) + len(held_out) if teacher else len(task.pool),
    }
    if task.test:
        metrics["costs"] = _score_test(task, teacher, pool, on_test, student, columns, folder)
    return metrics | ({"targets": columns} if task.targets[0].name else columns[""])


def _score_test(
    task: Task,
    teacher: Teacher | None,
    pool: Outputs,
    on_test: Outputs | None,
    student: TorchBackend,
    columns: dict[str, Json],
    folder: Path,
) -> dict[str, dict[str, float]]:
    """Adds each contender's scores to the `columns`, and returns their sizes and speeds."""
    texts = task.test.texts
    predicted, seconds = _timed(lambda: run_model(student, texts).by_target)
    outputs, costs = {"student": predicted}, {"student": [4 * student.model.num_parameters() / 1e6, seconds]}
    if teacher and on_test:
        outputs["teacher"], costs["teacher"] = (
            on_test.by_target,
            [teacher.megabytes(), 0.0],
        )  # Its outputs may be cached.
    for labelled in label_targets(task.targets):
        baselines = {"tfidf": tfidf_baseline(labelled, task.examples)} if task.examples.of(labelled)[0] else {}
        for key, baseline in (
            baselines
            | (
                {"tfidf_distilled": taught_tfidf(labelled, task.examples, pool)}
                if pool and labelled.name in pool.by_target
                else {}
            )
        ).items():
            outputs.setdefault(key, {})[labelled.name], seconds = _timed(lambda: baseline.logits(texts))  # noqa: B023
            costs[key] = np.add(costs.get(key, 0), [baseline.megabytes, seconds]).tolist()

    with (folder / ERRORS).open("w", encoding="utf-8") as errors:
        for target in task.targets:
            scored = {
                key: _outcomes(task, target, given[target.name])
                for key, given in outputs.items()
                if target.name in given
            }
            for level, column in enumerate(target.columns):
                if rows := scored["student"][level]:
                    columns[column.name] |= {key: scores_of(outcomes[level]) for key, outcomes in scored.items()}
                    better = [key for key, outcomes in scored.items() if _is_clearly_better(outcomes[level], rows)]
                    can_ask = "teacher" in better and (folder / TEACHER).exists()
                    columns[column.name] |= {"ship": "teacher" if can_ask else "student", "clearly_better": better}
                    errors.writelines(json_line(_error(outcome)) + "\n" for outcome in rows if not outcome.is_right)
            if not target.name and target.metrics[0] == "accuracy":
                gold, answers = zip(
                    *((str(*row.gold or ()), str(*row.answer)) for row in scored["student"][0]), strict=True
                )
                plots.confusion(list(gold), list(answers), folder / "confusion.png")
    return {
        key: {"megabytes": round(size, 1)} | ({"texts_per_second": round(len(texts) / seconds)} if seconds else {})
        for key, (size, seconds) in costs.items()
        if size
    }


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _outcomes(task: Task, target: Target, outputs: np.ndarray) -> list[list[Outcome]]:
    return outcomes_of(target, task.test.texts, task.test.answers[target.name], target.decide(task.test.texts, outputs))


def _is_clearly_better(other: Sequence[Outcome], student: Sequence[Outcome]) -> bool:
    """Whether another is right on more rows than chance explains."""
    pairs = [(theirs.is_right, own.is_right) for theirs, own in zip(other, student, strict=True)]
    better, worse = pairs.count((True, False)), pairs.count((False, True))
    return better > worse and paired_p_value(better, worse) < 0.05


def _error(outcome: Outcome) -> Json:
    key = outcome.column.name or outcome.column.key
    answers = {key: outcome.shown(outcome.gold or ()), f"predicted_{key}": outcome.shown(outcome.answer)}
    return {"row": outcome.row.row, **outcome.row.as_json(), **answers}


def _save_familiarity(task: Task, pool: Outputs, folder: Path) -> None:
    for target in label_targets(task.targets)[:1]:
        texts, answers = task.examples.of(target)
        if target.name in pool.by_target:
            texts, answers = texts + pool.texts, answers + target.answers(pool.by_target[target.name])
        Familiarity.fit(texts, [target.split(answer)[0] or () for answer in answers]).save(folder)
