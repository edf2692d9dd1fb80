"""Accuracy against speed: a student and its export, beside its teacher and cheap rivals with the same teacher.

    python benchmarks/tradeoff.py measure tnews runs/tnews-small-0 runs/tnews-small-0-int8 >> runs/tradeoff.jsonl
    python benchmarks/tradeoff.py plot runs/tradeoff.jsonl runs/speed.png

The student is from `classification.py small TASK --peers`. --setfit adds a model that setfit_peer.py saved.
"""

import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import stock_bert
from classification import TASKS, load_task
from common import BERT, arguments, in_turns, json_lines, report
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import bfpf
from bfpf.classification.task import read_task
from bfpf.classification.train import linear_teacher
from bfpf.data.options import ReadOptions
from bfpf.distill.ngrams import ngram_vectorizer
from bfpf.distill.pool import choose_pool, read_unlabelled
from bfpf.distill.recipe import RECIPE
from bfpf.distill.soft_labels import SoftLabels
from bfpf.messages import silenced
from bfpf.storage.folders import read_metrics

OTHERS = ("12-layer BERT", "SetFit", "TF-IDF", "fastText")


def taught_pool(examples: list[dict], pool: list[dict], test: list[dict]) -> SoftLabels:
    """The soft labels that the student was taught with, from the cached features."""
    task = read_task(examples, read_unlabelled(pool, ReadOptions(), None), test, ReadOptions())
    teacher, tokens = linear_teacher(task, [BERT], 128), RECIPE.budget(len(task.labels))
    return teacher.label_pool(
        choose_pool(task.unlabelled, task.examples, task.test, teacher, tokens, RECIPE.made_per_text).texts
    )


def rivals(examples: list[dict], pool: SoftLabels, labels: list[str], folder: Path) -> dict:
    """Each is a function from texts to labels."""
    import fasttext

    texts = [row["text"] for row in examples] + [row.text for row in pool.texts]
    gold = np.eye(len(labels))[[labels.index(row["label"]) for row in examples]]
    targets = np.concatenate([gold, (2 * pool.logits).softmax(1).numpy()])
    tfidf = make_pipeline(ngram_vectorizer(), Ridge()).fit(texts, targets)

    def spaced(text: str) -> str:
        return " ".join("".join(text.split()))

    lines = [f"__label__{target.argmax()} {spaced(text)}\n" for text, target in zip(texts, targets, strict=True)]
    (folder / "fasttext.txt").write_text("".join(random.Random(0).sample(lines, len(lines))), encoding="utf-8")
    fast = fasttext.train_supervised(
        str(folder / "fasttext.txt"), epoch=25, lr=0.5, wordNgrams=2, bucket=200_000, thread=1, verbose=0
    )
    return {
        "TF-IDF": lambda rows: [labels[index] for index in tfidf.predict(rows).argmax(1)],
        "fastText": lambda rows: [labels[int(own[0][9:])] for own in fast.predict(list(map(spaced, rows)))[0]],
    }


def measure(args) -> None:
    examples, pool, test = load_task(args.data, args.task, 0)
    texts, metrics = [row["text"] for row in test], read_metrics(args.models[0])
    models = {path.name if number else "student": bfpf.load(path) for number, path in enumerate(args.models)}
    with tempfile.TemporaryDirectory() as name, silenced():
        soft_labels = taught_pool(examples, pool, test)
        contenders = rivals(examples, soft_labels, models["student"].labels, Path(name))
        if args.setfit:
            from setfit import SetFitModel

            contenders["SetFit"] = SetFitModel.from_pretrained(str(args.setfit)).predict
        contenders |= {
            key: lambda rows, model=model: [own["label"] for own in model.stream(rows)] for key, model in models.items()
        }
        accuracy = {
            key: np.mean([own == row["label"] for own, row in zip(run(texts), test, strict=True)])
            for key, run in contenders.items()
        }
        stock_bert.save(BERT, 12, False, Path(name, "bert"), int8=False)
        contenders["12-layer BERT"] = partial(stock_bert.load(Path(name, "bert"), "torch"), size=8)
        accuracy["12-layer BERT"] = metrics["parent"]["accuracy"]
        sample = random.Random(0).sample(texts, 200)
        seconds = in_turns({key: partial(run, sample) for key, run in contenders.items()}, 3)
    for key in contenders:
        report(
            task=args.task,
            model=key,
            accuracy=round(100 * accuracy[key], 1),
            times_bert=round(seconds["12-layer BERT"] / seconds[key], 1),
        )


def plot(args) -> None:
    rows = json_lines(args.results)
    tasks = list(dict.fromkeys(row["task"] for row in rows))
    figure = Figure(figsize=(5 * len(tasks), 3.4), layout="constrained")
    for task, axes in zip(tasks, figure.subplots(1, len(tasks), squeeze=False)[0], strict=True):
        own = sorted((row for row in rows if row["task"] == task), key=lambda row: row["times_bert"])
        for row in own:
            point = row["times_bert"], row["accuracy"]
            others = (other for other in own if other is not row)
            nearest = min(others, key=lambda other: abs(np.log(other["times_bert"] / point[0])))
            is_below = (row["accuracy"], row["times_bert"]) < (nearest["accuracy"], nearest["times_bert"])
            axes.plot(*point, "o", color="grey" if row["model"] in OTHERS else "C0")
            name = row["model"].replace("-int8", ", int8")
            axes.annotate(
                name, point, xytext=(0, -15 if is_below else 7), textcoords="offset points", ha="center", size=9
            )
        axes.set(
            title=task, xscale="log", xlabel="times the speed of 12-layer BERT, on 2 cores", ylabel="test accuracy %"
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.16, 0.3)
        axes.grid(alpha=0.3)
    figure.savefig(args.picture, dpi=100)


def main() -> None:
    parser = arguments(__doc__)
    parts = parser.add_subparsers(required=True)
    measuring, plotting = parts.add_parser("measure"), parts.add_parser("plot")
    measuring.add_argument("task", choices=TASKS)
    measuring.add_argument("models", type=Path, nargs="+")
    measuring.add_argument("--setfit", type=Path)
    measuring.set_defaults(run=measure)
    plotting.add_argument("results", type=Path)
    plotting.add_argument("picture", type=Path)
    plotting.set_defaults(run=plot)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
