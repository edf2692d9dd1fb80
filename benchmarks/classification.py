"""Few-shot classification, with default settings. Prints one JSON line a run.

    python benchmarks/classification.py taught eprstmt tnews --splits 0 1 2

Modes: taught (--unlabeled), alone (no unlabelled text), quick, zero (no examples), and adapter, which
finds the soft labels of an earlier taught run in the cache.
With --dev, scores are on dev_0 and train_3..4.
"""

import json
import random
from collections import defaultdict
from pathlib import Path

from common import BERT, arguments, isolated, json_lines, report, runs_folder

import bfpf

MODES = ["taught", "alone", "quick", "adapter", "zero"]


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
    """Examples, an unlabelled pool without the test's texts, and the test."""
    if task == "massive":
        pool, test = (massive(data / task, name) for name in ("train", "validation" if dev else "test"))
        unseen = {row["text"] for row in test}
        by_label = defaultdict(list)
        for row in random.Random(split).sample(pool, len(pool)):
            if row["text"] not in unseen:
                by_label[row["label"]].append(row)
        train = [row for rows in by_label.values() for row in rows[:5]]
    else:
        folder = data / "fewclue" / task
        train = fewclue(folder, f"train_{split}")
        test = fewclue(folder, *(("dev_0", "train_3", "train_4") if dev else ("test_public",)))
        others = [f"train_{other}" for other in range(5) if other != split]
        pool = fewclue(folder, *(["unlabeled"] if (folder / "unlabeled.json").exists() else others))
    held_out = {(row["text"], row.get("text_pair")) for row in test}
    pool = [{**row, "label": None} for row in pool if (row["text"], row.get("text_pair")) not in held_out]
    return train, pool, test


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("tasks", nargs="+", choices=["eprstmt", "tnews", "csldcp", "bustm", "massive"])
    parser.add_argument("--splits", nargs="+", type=int, default=[0])
    parser.add_argument("--base", default=BERT)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--peers", action="store_true", help="also score the teacher and TF-IDF; adds to the time")
    parser.add_argument("--first", type=int, help="score on a fixed random sample of this many test rows")
    parser.add_argument("--max-unlabeled", type=int)
    args = parser.parse_args()
    args.out = runs_folder(args)
    for split in args.splits:
        for task in args.tasks:
            examples, pool, test = load_task(args.data, task, split, args.dev)
            test = random.Random(0).sample(test, args.first) if args.first else test
            out = args.out / f"{task}-{args.mode}-{split}"
            zero = args.mode == "zero"
            cost = isolated(
                bfpf.train_classifier,
                None if zero else examples,
                out,
                base=args.base,
                unlabeled=None if args.mode in ("alone", "quick") else pool,
                max_unlabeled=args.max_unlabeled,
                quick=args.mode == "quick",
                adapter=args.mode == "adapter",
                labels=sorted({row["label"] for row in examples}) if zero else None,
                label_words={"Positive": "好", "Negative": "差"} if zero and task == "eprstmt" else None,
                eval=test if args.peers else None,
            )
            metrics = json.loads((out / "metrics.json").read_text(encoding="utf-8"))
            scores = metrics.get("child") or bfpf.load(out).evaluate(test)
            report(
                task=task,
                mode=args.mode,
                split=split,
                accuracy=scores["accuracy"],
                calibration_error=scores["calibration_error"],
                **{peer: metrics[peer]["accuracy"] for peer in ("parent", "tfidf") if peer in metrics},
                unlabeled=metrics["unlabeled"],
                megabytes=round(sum(file.stat().st_size for file in out.iterdir()) / 1e6, 1),
                **cost,
            )


if __name__ == "__main__":
    main()
