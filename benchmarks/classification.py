"""Few-shot classification, with default settings. Prints one JSON line a run.

    python benchmarks/classification.py default eprstmt tnews --splits 0 1 2

Modes: default (with --unlabeled), quick and small (the same with those options), alone (no unlabelled text), zero (no
examples), and, where the pool has gold labels: clean (those as --teacher), flipped (the same with 10% of them changed,
as a simulated LLM), and prose (clean, with each text placed in 600 characters of prose). The mode finetuned is stock
12-layer BERT on the examples, for use with --more. Scores are of the int8 export. Features are cached, so a first run
is timed with --cold. With --dev, scores are on the development texts.
"""

import json
import random
from argparse import Namespace
from collections import defaultdict
from functools import partial
from pathlib import Path

from common import BERT, arguments, isolated, json_lines, report, runs_folder
from finetuned import finetuned_scores

import bfpf
from bfpf.data.examples import Example
from bfpf.data.texts import text_hash

MODES = ["default", "quick", "small", "alone", "zero", "clean", "flipped", "prose", "finetuned"]
TASKS = ["eprstmt", "tnews", "csldcp", "bustm", "massive", "shopping", "cars"]


def fewclue(folder: Path, *names: str) -> list[dict]:
    """Rows in BFPF's own form. tnews numbers its labels, so they get their published Chinese names."""
    index = folder / "label_index2en2zh.json"
    chinese = {row["label"]: row["label_zh"] for row in json_lines(index)} if index.exists() else {}
    return [
        {
            "text": next(row[key] for key in ("sentence", "sentence1", "content") if key in row),
            "text_pair": row.get("sentence2"),
            "label": chinese.get(str(row.get("label")), row.get("label")),
        }
        for name in names
        for row in json_lines(folder / f"{name}.json")
    ]


def massive(folder: Path, name: str) -> list[dict]:
    lines = (folder / f"{name}.tsv").read_text(encoding="utf-8").splitlines()[1:]
    return [dict(zip(("label", "text"), line.split("\t"), strict=True)) for line in lines]


def load_task(data: Path, task: str, split: int, dev: bool = False) -> tuple[list[dict], list[dict], list[dict]]:
    """Examples, a pool without the test's texts, and the test. `unlabeled` never reads the pool's labels."""
    if task in ("shopping", "cars"):
        names = (f"train_{split}", "pool", "dev" if dev else "test")
        train, pool, test = (json_lines(data / task / f"{name}.jsonl") for name in names)
    elif task == "massive":
        pool, validation, final = (massive(data / task, name) for name in ("train", "validation", "test"))
        # The training file repeats texts of both. Without those, one model can be scored on either.
        test, unseen = validation if dev else final, {row["text"] for row in validation + final}
        by_label = defaultdict(list)
        for row in random.Random(split).sample(pool, len(pool)):
            if row["text"] not in unseen:
                by_label[row["label"]].append(row)
        pool = [row for row in pool if row["text"] not in unseen]
        train = [row for rows in by_label.values() for row in rows[:5]]
    else:
        folder = data / "fewclue" / task
        train, has_pool = fewclue(folder, f"train_{split}"), (folder / "unlabeled.json").exists()
        development = ["dev_0", "train_3", "train_4"] if has_pool else ["dev_0"]
        others = [f"train_{other}" for other in range(5) if other != split]
        test = fewclue(folder, *(development if dev else ["test_public"]))
        pool = fewclue(folder, *(["unlabeled"] if has_pool else others))
    held_out = {(row["text"], row.get("text_pair")) for row in test}
    pool = [row for row in pool if (row["text"], row.get("text_pair")) not in held_out]
    return train, pool, test


def thinned(pool: list[dict], label: str, share: float = 0.25) -> list[dict]:
    """The pool with only this share of its texts of this label."""
    others = [row for row in pool if row["label"] != label]
    return others + [row for row in pool if row["label"] == label][: round(len(others) * share / (1 - share))]


def flipped(rows: list[dict], seed: int) -> list[dict]:
    """The rows, with a tenth of their labels changed to another."""
    generator, labels = random.Random(seed), sorted({row["label"] for row in rows})
    wrong = set(generator.sample(range(len(rows)), len(rows) // 10))
    return [
        {**row, "label": generator.choice([label for label in labels if label != row["label"]])} if n in wrong else row
        for n, row in enumerate(rows)
    ]


def in_prose(data: Path, rows: list[dict], seed: int) -> list[dict]:
    prose = "".join(file.read_text(encoding="utf-8") for file in sorted(data.glob("prose/*.txt"))).replace("\n", "")
    generator, found = random.Random(seed), []
    for row in rows:
        start, place = generator.randrange(len(prose) - 600), generator.randint(0, 600)
        found.append({**row, "text": prose[start : start + place] + row["text"] + prose[start + place : start + 600]})
    return found


def run(args: Namespace, task: str, split: int) -> None:
    examples, pool, test = load_task(args.data, task, split, args.dev)
    test = random.Random(0).sample(test, args.first) if args.first else test
    pool = sorted(pool, key=lambda row: text_hash(Example(row["text"])))[: args.pool] if args.pool else pool
    pool = thinned(pool, args.thin, args.share) if args.thin else pool
    examples += random.Random(split).sample(pool, args.more)
    if args.mode == "finetuned":
        found = finetuned_scores(args.base or BERT, examples, test)
        bert = [round(100 * found[key], 1) for key in ("accuracy", "macro_f1")]
        return report(task=task, mode=args.mode, split=split, bert=bert, examples=len(examples))
    if args.mode == "prose":
        examples, pool, test = (in_prose(args.data, rows, seed) for seed, rows in enumerate((examples, pool, test)))
    out, zero = (
        args.out / f"{task}-{args.mode}-{split}{'-thinned' * bool(args.thin)}{f'-more-{args.more}' * bool(args.more)}"
        f"{f'-pool-{args.pool}' * bool(args.pool)}{'-tuned' * bool(args.epochs)}",
        args.mode == "zero",
    )
    train = partial(
        bfpf.train_classifier,
        None if zero else examples,
        out,
        base=args.base,
        unlabeled=pool if args.mode in ("default", "quick", "small", "zero") else None,
        teacher=pool if args.mode in ("clean", "prose") else flipped(pool, split) if args.mode == "flipped" else None,
        small=args.mode == "small",
        parent=args.parent,
        minutes=args.minutes,
        max_unlabeled=args.max_unlabeled,
        quick=args.mode == "quick",
        labels=sorted({row["label"] for row in examples}) if zero else None,
        label_words={"Positive": "好", "Negative": "差"} if zero and task == "eprstmt" else None,
        epochs=args.epochs,
        eval=test if args.peers else None,
    )
    cost = {} if args.trained else isolated(train, cold=args.cold)
    metrics = json.loads((out / "metrics.json").read_text(encoding="utf-8"))
    asked = bfpf.evaluate(out, test, ask_teacher=args.ask_teacher) if args.ask_teacher else None
    weights = round((out / "model.safetensors").stat().st_size / 1e6, 1)
    size = bfpf.export(out, out := out.with_name(f"{out.name}-int8"))["megabytes"]
    scores = {"student": bfpf.evaluate(out, test), "teacher": metrics.get("teacher"), "asked": asked}
    scores.update({name: metrics.get(name) for name in ("tfidf", "tfidf_distilled")})
    scores = {name: scores[name] for name in ("student", "asked")} if args.trained else scores
    shown = ("micro_f1", "macro_f1") if task == "cars" else ("accuracy", "macro_f1")
    report(
        task=task,
        mode=args.mode,
        split=split,
        **{name: [round(100 * own[key], 1) for key in shown] for name, own in scores.items() if own},
        calibration_error=scores["student"].get("calibration_error"),
        agreement=metrics.get("agreement"),
        unlabeled=metrics["unlabeled"],
        examples=len(examples),
        weights_mb=weights,
        export_mb=size,
        **cost,
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--splits", nargs="+", type=int, default=[0])
    parser.add_argument("--base", help="by default, that of the command")
    parser.add_argument("--parent", nargs="+")
    parser.add_argument("--epochs", type=float, help="also take the step `tune`")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--thin", metavar="LABEL", help="thin the pool until --share of it has this label")
    parser.add_argument("--share", type=float, default=0.25)
    parser.add_argument("--more", type=int, default=0, help="add this many of the pool's rows to the examples")
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--cold", action="store_true", help="train from an empty cache")
    parser.add_argument("--trained", action="store_true", help="score the model that is in --out already")
    parser.add_argument("--peers", action="store_true", help="also score the teacher and TF-IDF; adds to the time")
    parser.add_argument("--first", type=int, help="score on a fixed random sample of this many test rows")
    parser.add_argument("--pool", type=int, help="have only the first this many unlabelled texts, in a random order")
    parser.add_argument("--ask-teacher", type=float, metavar="SHARE", help="also score the student with that option")
    parser.add_argument("--max-unlabeled", type=int)
    args = parser.parse_args()
    args.out = runs_folder(args)
    for split in args.splits:
        for task in args.tasks:
            run(args, task, split)


if __name__ == "__main__":
    main()
