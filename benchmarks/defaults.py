"""Scores the defaults on the development files, beside the figures in baselines.json. Prints one JSON line a task.

    python benchmarks/defaults.py             the teachers alone, in under a minute once their features are cached
    python benchmarks/defaults.py --students  the `--small` students too, in a minute or two each

It exits with status 1 if a score is over a point below its baseline. `--store` records the scores as the baselines.
"""

import json
import random
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import fmean

from classification import load_task, thinned
from common import BERT, arguments, report
from ner import FILES, sentences

from bfpf.data.options import ReadOptions
from bfpf.evaluation.metrics import answer_scores
from bfpf.messages import silenced
from bfpf.storage.folders import read_metrics
from bfpf.targets.entities import Entities
from bfpf.targets.labels import OneLabel
from bfpf.targets.reading import read_sheet
from bfpf.tasks.architecture import kind_for
from bfpf.tasks.defaults import DEFAULTS, Defaults, with_default_base
from bfpf.tasks.task import Task, make_task
from bfpf.tasks.teachers import linear_teacher, plan_teachers
from bfpf.tasks.train import train
from bfpf.teacher.pool import choose_pool, read_unlabelled
from bfpf.training.options import Hyperparameters, ModelOptions
from bfpf.training.runs import open_run

TASKS = ["shopping", "tnews", "massive", "csldcp", "cars", "resume"]
BASELINES = Path(__file__).with_name("baselines.json")


@cache
def development_task(data: Path, name: str, split: int) -> Task:
    """`shopping:0.25` has a pool that is a quarter positive, and `shopping:0` none."""
    name, _, share = name.partition(":")
    if name in FILES:
        rows, development, test = (sentences(data, name, part) for part in ("train", "dev", "test"))
        random.Random(split).shuffle(rows)
        unseen = {row["text"] for row in test}
        examples, pool = rows[:250], [row["text"] for row in rows[250:] if row["text"] not in unseen]
    else:
        examples, pool, development = load_task(data, name, split, dev=True)
        pool = None if share == "0" else thinned(pool, "好评", float(share)) if share else pool
    sheet = read_sheet(examples, [Entities() if name in FILES else OneLabel()], ReadOptions())
    return make_task(sheet, read_unlabelled(pool, ReadOptions(), None), development, ReadOptions())


def headline(scores: dict) -> list[float]:
    """Accuracy or F1, and for a classifier its macro-F1."""
    first = next(scores[key] for key in ("f1", "micro_f1", "accuracy") if key in scores)
    return [round(100 * value, 1) for value in (first, scores.get("macro_f1")) if value is not None]


def teacher_scores(data: Path, name: str, defaults: Defaults = DEFAULTS, splits=(0,), base=BERT) -> list[float]:
    by_split = []
    for split in splits:
        task = development_task(data, name, split)
        teacher, [target] = linear_teacher(task, [base], defaults), task.targets
        budget = defaults.budget(len(target.labels))
        teacher.label_pool(choose_pool(task.unlabelled, task.examples.texts, task.test.texts, teacher, budget, 0).real)
        texts, gold = task.test.of(target)
        by_split.append(headline(answer_scores(target, gold, target.answers(teacher.label(texts).by_target[""]))))
    return [round(fmean(scores), 1) for scores in zip(*by_split, strict=True)]


def student_scores(data: Path, name: str, defaults: Defaults = DEFAULTS, base=None, seed=0, **options) -> dict:
    task, model = development_task(data, name, 0), ModelOptions(base or BERT, **{"small": True, **options})
    model = model if base else with_default_base(model, task)
    with tempfile.TemporaryDirectory() as folder, open_run(Path(folder, "model"), kind_for(task.targets)) as run:
        teachers = plan_teachers(task, model, 0, defaults=defaults)
        metrics = read_metrics(train(task, run, model, Hyperparameters(seed), teachers, defaults))
    names = {"child": "student", "parent": "teacher", "tfidf_distilled": "taught_tfidf"}
    scores = {shown: headline(metrics[key]) for key, shown in names.items() if key in metrics}
    return {**scores, "agreement": round(100 * metrics["agreement"], 1), "pool": metrics["unlabeled"]}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--students", action="store_true")
    parser.add_argument("--store", action="store_true")
    args = parser.parse_args()
    baselines, losses = json.loads(BASELINES.read_text()), []
    for name in (name for name in args.tasks if args.students or name not in FILES):
        with silenced():
            measured = (
                student_scores(args.data, name) if args.students else {"teacher": teacher_scores(args.data, name)}
            )
        stored = baselines.setdefault(name, {})
        change = {
            role: round(measured[role][0] - stored[role][0], 1)
            for role in ("teacher", "student")
            if role in measured.keys() & stored.keys()
        }
        report(task=name, **measured, change=change)
        losses += [value for value in change.values() if value < -1]
        stored.update(measured)
    if args.store:
        BASELINES.write_text(
            "{\n" + ",\n".join(f' "{name}": {json.dumps(scores)}' for name, scores in baselines.items()) + "\n}\n"
        )
    sys.exit(bool(losses) and not args.store)


if __name__ == "__main__":
    main()
