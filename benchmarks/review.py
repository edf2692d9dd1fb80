"""Finding mislabelled rows, and texts that fit no label. Prints one JSON line a measurement.

python benchmarks/review.py flipped runs/shopping-taught-0 --task shopping
    Flips 10% of the labels of 300 rows, and counts how many of them lead the list of `bfpf review`.
python benchmarks/review.py unfamiliar runs/massive-known
    Trains there, with --quick, on two thirds of MASSIVE's intents, and gives the AUROC of telling the others apart,
    and that for news headlines.
"""

import random
from pathlib import Path
from statistics import fmean

from classification import TASKS, flipped, load_task
from common import arguments, report
from sklearn.metrics import roc_auc_score

import bfpf


def find_flipped(args) -> None:
    examples, pool, _ = load_task(args.data, args.task, 0)
    rows = examples if len(examples) >= 200 else pool[:300]
    noisy = flipped(rows, seed=0)
    wrong = {number for number, (right, own) in enumerate(zip(rows, noisy, strict=True), 1) if right != own}
    listed = [row["row"] for row in bfpf.review(args.model, noisy) if row["reason"] == "probably mislabelled"]
    leading = len(wrong.intersection(listed[: len(wrong)]))
    report(
        task=args.task,
        rows=len(rows),
        flipped=len(wrong),
        leading=leading,
        listed=len(listed),
        found=len(wrong.intersection(listed)),
    )


def find_unfamiliar(args) -> None:
    examples, _, test = load_task(args.data, "massive", 0, args.dev)
    labels = sorted({row["label"] for row in examples})
    withheld = set(random.Random(0).sample(labels, len(labels) // 3))
    if not args.model.exists():
        bfpf.train_classifier([row for row in examples if row["label"] not in withheld], args.model, quick=True)
    model = bfpf.load(args.model)
    known = model.predict([row for row in test if row["label"] not in withheld], flag_unfamiliar=True)
    others = {
        "withheld intents": [row for row in test if row["label"] in withheld],
        "news headlines": load_task(args.data, "tnews", 0, args.dev)[2],
    }
    for name, rows in others.items():
        unknown = model.predict(rows, flag_unfamiliar=True)
        is_known = [True] * len(known) + [False] * len(unknown)
        report(
            texts=name,
            **{
                f"auroc_{key}": round(roc_auc_score(is_known, [row[key] for row in known + unknown]), 3)
                for key in ("familiarity", "score")
            },
            flagged=round(fmean(row["unfamiliar"] for row in unknown), 3),
            flagged_of_known=round(fmean(row["unfamiliar"] for row in known), 3),
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["flipped", "unfamiliar"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--task", choices=TASKS, default="shopping")
    parser.add_argument("--dev", action="store_true")
    args = parser.parse_args()
    (find_flipped if args.part == "flipped" else find_unfamiliar)(args)


if __name__ == "__main__":
    main()
