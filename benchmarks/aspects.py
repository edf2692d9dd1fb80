"""Aspects, several labels by clause, and ratings, with default settings. Prints one JSON line a run.

    python benchmarks/aspects.py makeup cars several stars --dev

makeup and cars are `:aspects`, and several is the topics of cars as `:several`. Each is the mean of three splits.
stars learns `:rating` from three apps and is scored on the fourth, for each in turn. sentiment adds a few labels to it.
"""

import random
from argparse import Namespace
from collections import defaultdict
from statistics import fmean

from common import arguments, json_lines, report, runs_folder
from targets import table

import bfpf
from bfpf.messages import silenced

TASKS = ["makeup", "cars", "several", "stars", "sentiment"]


def trained(args: Namespace, name: str, rows: list[dict], targets: list[str], pool: list[dict] | None = None):
    out, texts = args.out / f"{name}{'-small' * args.small}", pool and [row["text"] for row in pool]
    bfpf.train_model(
        rows, out, targets=targets, unlabeled=texts, base=args.base, small=args.small, quick="mood" in targets
    )
    if args.exported:
        bfpf.export(out, out := out.with_name(f"{out.name}-int8"))
    return bfpf.load(out)


def by_clause(args: Namespace, task: str, split: int) -> dict[str, float]:
    folder, key = (args.data / "cars", "labels") if task == "several" else (args.data / "aspects" / task, "aspects")
    examples, pool, test = (
        json_lines(folder / f"{name}.jsonl") for name in (f"train_{split}", "pool", "dev" if args.dev else "test")
    )
    examples += random.Random(split).sample(pool, max(0, args.examples - len(examples)))
    answered, gold = ([{"text": row["text"], "answer": row[key]} for row in rows] for rows in (examples, test))
    model = trained(
        args, f"aspects-{task}-{split}", answered, [f"answer:{'several' if key == 'labels' else key}"], pool
    )
    scores = bfpf.evaluate(model, gold)["targets"]["answer"]
    if task == "several":
        return {"micro_f1": scores["micro_f1"], "macro_f1": scores["macro_f1"]}
    found = {
        "aspects": scores["aspect_f1"],
        "with_polarity": scores["micro_f1"],
        "complaints": scores["per_polarity"]["负面"]["f1"],
    }
    holds_opinion = [
        any(
            own["opinion"] and own["opinion"] in row["text"][aspect["start"] : aspect["end"]]
            for own in row["opinions"]
            if own["category"] == aspect["label"]
        )
        for row, result in zip(test, model.predict([row["text"] for row in test]), strict=True)
        for aspect in result["targets"]["answer"]["aspects"]
        if "opinions" in row and aspect["label"] in row["aspects"]
    ]
    return found | ({"clause": fmean(holds_opinion)} if holds_opinion else {})


def by_stars(args: Namespace, task: str, split: int) -> dict[str, float]:
    """Rows of 1 or 2 stars are told from those of 4 or 5."""
    reviews = table(args.data / "apps/reviews.csv")
    app = sorted({row["应用"] for row in reviews})[split]
    rows, test = (
        [
            {"text": f"{row['标题']} {row['内容']}", "stars": int(row["评级"])}
            for row in reviews
            if (row["应用"] == app) == is_held_out
        ]
        for is_held_out in (False, True)
    )
    clear = [row for row in test if row["stars"] != 3]
    texts, is_praise = [row["text"] for row in clear], [row["stars"] > 3 for row in clear]

    def accuracy(guesses) -> float:
        return fmean(guess == truth for guess, truth in zip(guesses, is_praise, strict=True))

    if task == "stars":
        model = trained(args, f"stars-{split}", rows, ["stars:rating"])
        error = bfpf.evaluate(model, test)["targets"]["stars"]["mean_absolute_error"]
        return {
            "accuracy": accuracy(result["targets"]["stars"]["expected"] > 3 for result in model.predict(texts)),
            "stars_off": error / 100,
        }
    for name, stars in (("好评", (4, 5)), ("差评", (1, 2))):
        for row in random.Random(split).sample(
            [row for row in rows if row["stars"] in stars], (args.examples or 8) // 2
        ):
            row["mood"] = name
    models = {
        name: trained(args, f"sentiment-{split}", rows, targets).predict(texts)
        for name, targets in (("alone", ["mood"]), ("with_stars", ["mood", "stars:rating"]))
    }
    return {
        name: accuracy(result["targets"]["mood"]["label"] == "好评" for result in results)
        for name, results in models.items()
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--examples", type=int, default=0, help="add rows of the pool until there are this many")
    parser.add_argument("--base", help="by default, that of the command")
    for flag in ("--dev", "--small", "--exported"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    args.out = runs_folder(args)
    for task in args.tasks:
        measure, splits = (by_stars, 4) if task in ("stars", "sentiment") else (by_clause, 3)
        scores = defaultdict(list)
        with silenced():
            for split in range(splits):
                for name, value in measure(args, task, split).items():
                    scores[name].append(100 * value)
        report(
            task=task,
            examples=args.examples or None,
            **{name: round(fmean(values), 2) for name, values in scores.items()},
        )


if __name__ == "__main__":
    main()
