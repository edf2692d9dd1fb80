"""Finding mislabelled rows, and texts that fit no label. Prints one JSON line a measurement.

python benchmarks/review.py flipped runs/shopping-taught-0 --task shopping
    Flips 10% of the labels of 300 rows, and counts how many of them lead the list of `bfpf review`.
python benchmarks/review.py unfamiliar runs/massive-known
    Trains there, with --quick, on two thirds of MASSIVE's intents, and gives the AUROC of telling the others apart.
"""

import random
from pathlib import Path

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
    results = bfpf.load(args.model).predict(test, flag_unfamiliar=True)
    known = [row["label"] not in withheld for row in test]
    flags = {
        own: [row["unfamiliar"] for row, is_known in zip(results, known, strict=True) if is_known == own]
        for own in (True, False)
    }
    report(
        **{
            f"auroc_{key}": round(roc_auc_score(known, [row[key] for row in results]), 3)
            for key in ("familiarity", "score")
        },
        flagged_of_withheld=round(sum(flags[False]) / len(flags[False]), 3),
        flagged_of_known=round(sum(flags[True]) / len(flags[True]), 3),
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
