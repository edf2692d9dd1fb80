"""One model for several columns, and with --apart a model for each. Prints one JSON line a model.

    python benchmarks/targets.py commands shopping massive

Scores are of the int8 exports, on the development rows. The teacher's features are cached, so the minutes of two models
can be compared only with `--cold`, which gives each an empty cache. Models in --out are scored without training again.
"""

import csv
import json
import random
from functools import partial
from pathlib import Path

from classification import load_task
from common import arguments, in_turns, isolated, report, runs_folder

import bfpf
from bfpf.messages import silenced

ENTITIES = [f"{name}:entities" for name in ("名称", "菜品", "地点", "时间")]
MODELS = {  # The first of each has all the targets.
    "commands": {"all": ["领域", "意图", *ENTITIES], "domain": ["领域"], "intent": ["意图"], "entities": ENTITIES},
    "shopping": {"all": ["情感", "品类"], "sentiment": ["情感"], "category": ["品类"]},
    "massive": {"all": ["scenario,intent:levels"], "scenario": ["scenario"], "intent": ["intent"]},
}


def table(file: Path) -> list[dict]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def load(data: Path, task: str) -> tuple[list[dict], list[dict], list[dict]]:
    """The examples, the pool and the development rows."""
    if task == "commands":
        return tuple(table(data / task / f"{name}.csv") for name in ("train", "pool", "dev"))
    if task == "massive":
        return tuple(
            [{"text": row["text"], "scenario": row["label"].split("_")[0], "intent": row["label"]} for row in rows]
            for rows in load_task(data, task, 0, dev=True)
        )
    rows = table(data / "shopping/two_columns.csv")
    pool = [row for row in rows if row["split"] == "pool"]
    random.Random(0).shuffle(pool)
    return pool[:100], pool[100:], [row for row in rows if row["split"] == "dev"]


def run(args, task: str) -> None:
    examples, pool, development = load(args.data, task)
    texts, models, lines = [row["text"] for row in development], {}, {}
    for name, targets in list(MODELS[task].items())[: None if args.apart else 1]:
        out = args.out / f"targets-{task}-{name}{'-small' * args.small}{'-quick' * args.quick}"
        record, exported = out.with_suffix(".json"), out.with_name(f"{out.name}-int8")
        if not record.exists():
            options = {
                "targets": targets,
                "unlabeled": [row["text"] for row in pool],
                "small": args.small,
                "quick": args.quick,
            }
            cost = isolated(bfpf.train_model, examples, out, base=args.base, cold=args.cold, **options)
            record.write_text(json.dumps({**cost, "megabytes": bfpf.export(out, exported)["megabytes"]}))
        models[name] = bfpf.load(exported)
        scores = bfpf.evaluate(models[name], development)["targets"]
        headlines = {column: round(100 * score.get("f1", score.get("accuracy")), 1) for column, score in scores.items()}
        lines[name] = {**headlines, **json.loads(record.read_text())}
    if task == "massive":
        answers = [result["targets"] for result in models["all"].predict(texts)]
        parents = (parts["intent"]["label"].split("_")[0] == parts["scenario"]["label"] for parts in answers)
        lines["all"]["levels_disagree"] = len(answers) - sum(parents)
    seconds = in_turns({name: partial(model.predict, texts) for name, model in models.items()}, 9)
    for name, line in lines.items():
        report(task=task, model=name, **line, texts_per_second=round(len(texts) / seconds[name]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", choices=list(MODELS))
    parser.add_argument("--base", help="by default, that of the command")
    parser.add_argument("--apart", action="store_true", help="also train a model for each column")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--cold", action="store_true")
    args = parser.parse_args()
    args.out = runs_folder(args)
    with silenced():
        for task in args.tasks:
            run(args, task)


if __name__ == "__main__":
    main()
