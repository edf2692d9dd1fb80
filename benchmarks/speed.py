"""From raw text to answers: BFPF models beside length-sorted 12-layer BERT in torch, timed in turns.

    python benchmarks/speed.py shopping runs/shopping-small-0 runs/shopping-small-0-int8 --rivals

Each MODEL is a checkpoint or an export. Prints one JSON line a contender, with its accuracy on the development texts.
BERT reads a sample of those, at the best of several batch sizes. `--rivals` adds fastText and TF-IDF, which learn from
the first model's teacher, and needs the extra `bench`.
"""

import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import stock_bert
from classification import TASKS, load_task
from common import BERT, arguments, in_turns, report
from ner import FILES, sentences
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import bfpf
from bfpf.data.examples import Example
from bfpf.data.options import ReadOptions
from bfpf.evaluation.tfidf import ngram_vectorizer
from bfpf.inference.batching import by_length, collate, encode
from bfpf.messages import silenced
from bfpf.storage.folders import read_metrics
from bfpf.tasks.task import read_unlabelled

BERT_TEXTS = 50


def rivals(model: Path, examples: list[dict], pool: list[dict], folder: Path) -> dict[str, Callable]:
    """Each is a function from texts to labels. They get as many of the pool's texts as the student did."""
    import fasttext

    def spaced(text: str) -> str:
        return " ".join("".join(text.split()))

    student, unlabelled = bfpf.load(model), read_unlabelled([row["text"] for row in pool], ReadOptions(), None).texts
    taught = student.predict(unlabelled[: read_metrics(model)["unlabeled"]], ask_teacher=1.0)
    labels, texts = student.labels, [row["text"] for row in examples + taught]
    sharpened = np.array([[row["scores"][label] for label in labels] for row in taught]) ** 2
    gold = np.eye(len(labels))[[labels.index(row["label"]) for row in examples]]
    wanted = np.concatenate([gold, sharpened / sharpened.sum(1, keepdims=True)])
    tfidf = make_pipeline(ngram_vectorizer(), Ridge()).fit(texts, wanted)
    lines = [f"__label__{scores.argmax()} {spaced(text)}\n" for text, scores in zip(texts, wanted, strict=True)]
    (file := folder / "fasttext.txt").write_text("".join(random.Random(0).sample(lines, len(lines))), encoding="utf-8")
    fast = fasttext.train_supervised(str(file), epoch=25, lr=0.5, wordNgrams=2, bucket=200_000, thread=1, verbose=0)
    return {
        "TF-IDF": lambda rows: [labels[place] for place in tfidf.predict(rows).argmax(1)],
        "fastText": lambda rows: [labels[int(best[9:])] for [best] in fast.predict(list(map(spaced, rows)))[0]],
    }


def parts_of(model, texts: list[str], rounds: int) -> dict[str, float]:
    """The microseconds that a classifier spends on a text, by part. The rest is reading rows and building results."""
    backend, rows = model.backend, list(map(Example, texts))

    def batches() -> list:
        encoded = encode(backend.tokenizer, rows, backend.max_length)
        return [collate([encoded[place] for place in own]) for own in by_length(encoded, backend.batch_tokens)]

    ready = batches()
    parts = {"all": partial(model.predict, texts), "tokens": batches, "graph": lambda: list(backend.run(ready))}
    return {name: round(1e6 * taken / len(texts), 1) for name, taken in in_turns(parts, rounds).items()}


def compare(args, folder: Path) -> None:
    is_tagging = args.task in FILES
    if is_tagging:
        examples, pool, rows = [], [], sentences(args.data, args.task, "dev")
    else:
        examples, pool, rows = load_task(args.data, args.task, 0, dev=True)
    texts, models = [row["text"] for row in rows], {str(path): bfpf.load(path) for path in args.models}
    others = rivals(args.models[0], examples, pool, folder) if args.rivals else {}
    scores = {name: bfpf.evaluate(model, rows)["f1" if is_tagging else "accuracy"] for name, model in models.items()}
    for name, rival in others.items():
        scores[name] = fmean(label == row["label"] for label, row in zip(rival(texts), rows, strict=True))

    def read(batch: list[str]) -> int:
        return sum(min(len(text) + 2, 512 if is_tagging else 130) for text in batch)

    bert, sample = stock_bert.load(BERT, is_tagging), random.Random(0).sample(texts, BERT_TEXTS)
    trials = in_turns({size: partial(bert, sample[:32], size) for size in (4, 8, 16)}, 1)
    contenders = {name: partial(model.predict, texts) for name, model in models.items()}
    contenders |= {name: partial(rival, texts) for name, rival in others.items()}
    seconds = in_turns({**contenders, "BERT": partial(bert, sample, min(trials, key=trials.get))}, args.rounds)
    seconds["BERT"] *= read(texts) / read(sample)
    for name, taken in seconds.items():
        speed = {"texts_per_second": round(len(texts) / taken, 1), "times_bert": round(seconds["BERT"] / taken)}
        report(task=args.task, model=name, score=round(100 * scores[name], 1) if name in scores else None, **speed)
    for name, model in () if is_tagging else models.items():
        report(task=args.task, model=name, microseconds=parts_of(model, texts, args.rounds))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=[*TASKS, *FILES])
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--rivals", action="store_true")
    with tempfile.TemporaryDirectory() as folder, silenced():
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
