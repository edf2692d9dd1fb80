"""Changes one setting of `fit` at a time, and scores it on the development files. Prints one JSON line a change.

    python benchmarks/ablation.py shopping tnews massive cars
    python benchmarks/ablation.py shopping tnews massive --taught --only penalty=3 tokens=100000

A score is the accuracy %, or for cars the micro-F1, as the mean of three splits. With --taught, BERT teaches, a change
applies to its head too, and `tokens` is its budget. The task `thinned` is shopping with a pool that is 2% positive.
"""

from ast import literal_eval
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

from classification import load_task, thinned
from common import BERT, arguments, report

from bfpf.data.options import ReadOptions
from bfpf.evaluation.metrics import answer_scores
from bfpf.fitting.base import FrozenBase
from bfpf.fitting.fit import fit
from bfpf.fitting.settings import SETTINGS
from bfpf.fitting.task import Task
from bfpf.messages import silenced
from bfpf.targets.labels import OneLabel
from bfpf.targets.reading import read_sheet
from bfpf.tasks.task import make_task, read_unlabelled
from bfpf.teaching.frozen import FrozenTeacher, deep_features
from bfpf.teaching.pool import choose_pool
from bfpf.teaching.teach import label_pool

CHANGES = (
    "none alignment_power=0 ngram_weight=0 penalty=0.2 penalty=5 word_weight=0 name_weight=0 pool_texts=0 "
    "rounds=1 pool_ngram_weight=0 pool_penalty=1 pool_examples=9999 gate_loss=0"
)


@cache
def development_task(data: Path, name: str, split: int) -> Task:
    examples, pool, development = load_task(data, "shopping" if name == "thinned" else name, split, dev=True)
    pool = thinned(pool, "好评", 0.02) if name == "thinned" else pool
    sheet = read_sheet(examples, [OneLabel()], ReadOptions())
    return make_task(sheet, read_unlabelled(pool, ReadOptions(), None), development, ReadOptions())


@cache
def readers(data: Path, name: str) -> tuple:
    task = development_task(data, name, 0)
    return FrozenBase.open("bfpf", task), deep_features(task, [BERT])


def score(data: Path, name: str, split: int, change: dict, is_taught: bool) -> float:
    task, (base, deep), taught = development_task(data, name, split), readers(data, name), None
    settings = replace(SETTINGS, **{key: value for key, value in change.items() if key != "tokens"})
    if is_taught:
        teacher = FrozenTeacher(deep, task, base, settings)
        taught = label_pool(teacher, choose_pool(task, teacher, tokens=change.get("tokens"))).real
    model, [target] = fit(base, task, taught, settings), task.targets
    texts, gold = task.test.of(target)
    scores = answer_scores(target, gold, model.answers(target, model.outputs(texts)))
    return 100 * scores[target.metrics[0]]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", help="as in classification.py")
    parser.add_argument("--only", nargs="+", default=CHANGES.split(), help="these changes in place of the usual ones")
    parser.add_argument("--taught", action="store_true")
    args = parser.parse_args()
    for change in args.only:
        values = {name: literal_eval(value) for name, _, value in [change.partition("=")] if value}
        with silenced():
            scores = {
                name: fmean(score(args.data, name, split, values, args.taught) for split in range(3))
                for name in args.tasks
            }
        report(
            change=change,
            **{name: round(own, 1) for name, own in scores.items()},
            mean=round(fmean(scores.values()), 1),
        )


if __name__ == "__main__":
    main()
