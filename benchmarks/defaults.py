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

import bfpf
from bfpf.classification import task as classification_task
from bfpf.classification import train as classification
from bfpf.data.options import ReadOptions
from bfpf.distill.pool import choose_pool, read_unlabelled
from bfpf.distill.recipe import RECIPE, Recipe
from bfpf.evaluation.metrics import label_scores
from bfpf.inference.classifier import to_probabilities
from bfpf.messages import silenced
from bfpf.ner import task as ner_task
from bfpf.ner import train as ner
from bfpf.storage.folders import read_metrics
from bfpf.training.options import Hyperparameters, ModelOptions
from bfpf.training.runs import open_run

TASKS = ["shopping", "tnews", "massive", "csldcp", "cars", "resume"]
BASELINES = Path(__file__).with_name("baselines.json")


@cache
def development_task(data: Path, name: str, split: int):
    """`shopping:0.25` has a pool that is a quarter positive, and `shopping:0` none."""
    name, _, share = name.partition(":")
    if name in FILES:
        rows, development, test = (sentences(data, name, part) for part in ("train", "dev", "test"))
        random.Random(split).shuffle(rows)
        unseen = {row["text"] for row in test}
        pool = read_unlabelled([row["text"] for row in rows[250:] if row["text"] not in unseen], ReadOptions(), None)
        return ner_task.read_task(rows[:250], pool, development, ReadOptions())
    examples, pool, development = load_task(data, name, split, dev=True)
    pool = None if share == "0" else thinned(pool, "好评", float(share)) if share else pool
    return classification_task.read_task(
        examples, read_unlabelled(pool, ReadOptions(), None), development, ReadOptions()
    )


def headline(scores: dict) -> list[float]:
    """Accuracy or F1, and for a classifier its macro-F1."""
    first = next(scores[key] for key in ("f1", "micro_f1", "accuracy") if key in scores)
    return [round(100 * value, 1) for value in (first, scores.get("macro_f1")) if value is not None]


def teacher_scores(data: Path, name: str, recipe: Recipe = RECIPE, splits=(0,), base=BERT) -> list[float]:
    found = []
    for split in splits:
        task = development_task(data, name, split)
        teacher = classification.linear_teacher(task, [base], recipe)
        teacher.label_pool(
            choose_pool(task.unlabelled, task.examples, task.test, teacher, recipe.budget(len(task.labels)), 0).real
        )
        probabilities = to_probabilities(teacher.label(task.test).logits.numpy(), task.multi_label)
        found.append(headline(label_scores(task.test, probabilities, task.labels)))
    return [round(fmean(own), 1) for own in zip(*found, strict=True)]


def student_scores(data: Path, name: str, recipe: Recipe = RECIPE, base=BERT, seed=0, small=True, **options) -> dict:
    task, chosen = development_task(data, name, 0), Hyperparameters(seed)
    model = ModelOptions(base, small=small, **{"max_length": getattr(task, "max_length", 128), **options})
    with tempfile.TemporaryDirectory() as folder:
        if name in FILES:
            with open_run(Path(folder, "model"), "tagger") as run:
                out = ner.train(task, run, model, chosen, ner.default_teacher(task, model, 0), recipe)
            agreement = read_metrics(out)["agreement"]
        else:
            teacher = classification.linear_teacher(task, [base], recipe)
            with open_run(Path(folder, "model"), "classifier") as run:
                out = classification.train(task, run, model, chosen, teacher, recipe)
            own, theirs = bfpf.load(out).logits(task.test), teacher.label(task.test).logits.numpy()
            agreement = (
                ((own > 0) == (theirs > 0)).all(1) if task.multi_label else own.argmax(1) == theirs.argmax(1)
            ).mean()
        metrics = read_metrics(out)
    names = {"child": "student", "parent": "teacher", "tfidf_distilled": "taught_tfidf"}
    scores = {shown: headline(metrics[key]) for key, shown in names.items() if key in metrics}
    return {**scores, "agreement": round(100 * float(agreement), 1), "pool": metrics["unlabeled"]}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--students", action="store_true")
    parser.add_argument("--store", action="store_true")
    args = parser.parse_args()
    baselines, losses = json.loads(BASELINES.read_text()), []
    for name in (name for name in args.tasks if args.students or name not in FILES):
        with silenced():
            found = student_scores(args.data, name) if args.students else {"teacher": teacher_scores(args.data, name)}
        stored = baselines.setdefault(name, {})
        change = {
            role: round(found[role][0] - stored[role][0], 1)
            for role in ("teacher", "student")
            if role in found.keys() & stored.keys()
        }
        report(task=name, **found, change=change)
        losses += [value for value in change.values() if value < -1]
        stored.update(found)
    if args.store:
        BASELINES.write_text(
            "{\n" + ",\n".join(f' "{name}": {json.dumps(own)}' for name, own in baselines.items()) + "\n}\n"
        )
    sys.exit(bool(losses) and not args.store)


if __name__ == "__main__":
    main()
