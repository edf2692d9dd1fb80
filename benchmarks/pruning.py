"""Prunes a trained model on 4,000 pool texts, exports it, and scores all three on the test. Prints one JSON line.

    python benchmarks/pruning.py shopping runs/shopping-taught-0

The results are MODEL-pruned and MODEL-pruned-int8, or with --width, MODEL-128 and so on. A pruned model that is
there already is scored without pruning again. speed.py times them.
"""

import json
import random
from pathlib import Path

from classification import TASKS, load_task
from common import arguments, isolated, report
from ner import FILES, sentences

import bfpf


def pool_and_test(data: Path, task: str, dev: bool = False) -> tuple[list[str], list[dict]]:
    if task in FILES:
        pool, test = (sentences(data, task, part) for part in ("train", "dev" if dev else "test"))
    else:
        _, pool, test = load_task(data, task, 0, dev)
    texts = sorted({row["text"] for row in pool} - {row["text"] for row in test})
    return random.Random(0).sample(texts, min(4000, len(texts))), test


def score(model: Path, test: list[dict]) -> float:
    scores = bfpf.load(model).evaluate(test)
    return round(100 * next(scores[key] for key in ("f1", "micro_f1", "accuracy") if key in scores), 1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=[*TASKS, *FILES])
    parser.add_argument("model", type=Path)
    parser.add_argument("--width", type=int)
    parser.add_argument("--dev", action="store_true")
    args = parser.parse_args()
    texts, test = pool_and_test(args.data, args.task, args.dev)
    pruned = args.model.with_name(f"{args.model.name}-{args.width or 'pruned'}")
    exported = pruned.with_name(f"{pruned.name}-int8")
    cost = {} if pruned.exists() else isolated(bfpf.prune, args.model, texts, pruned, width=args.width)
    pruning = json.loads((pruned / "metrics.json").read_text())["pruning"]
    megabytes = bfpf.export(pruned, exported)["megabytes"]
    scores = {"unpruned": score(args.model, test), "pruned": score(pruned, test), "int8": score(exported, test)}
    report(task=args.task, **scores, megabytes=megabytes, texts=len(texts), **cost, pruning=pruning)


if __name__ == "__main__":
    main()
