"""Few-shot NER, with default settings. Prints one JSON line a run.

    python benchmarks/ner.py alone weibo resume --size 250 --seeds 0 1

Recipes: alone; lexicon; pcbert (CLUENER as the source); taught (the other training sentences, without tags, as
--unlabeled); pcbert-taught; and bert, a 12-layer tagger. With --dev, scores are on the development file.
"""

import json
import random
import time
from pathlib import Path

from common import arguments, isolated, report

import bfpf
from bfpf import conll

FILES = {"weibo": "weibo/weiboNER_2nd_conll.{}", "resume": "resume/{}.char.bmes"}


def sentences(data: Path, task: str, part: str) -> list[dict]:
    rows = [record for _, record in conll.read(data / FILES[task].format(part))]
    # Weibo writes each character with its place in the word: 科0.
    strip = (lambda token: token[0] if token[1:].isdigit() else token[:-1]) if task == "weibo" else str
    return [{"tokens": [strip(token) for token in row["tokens"]], "tags": row["tags"]} for row in rows]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("recipe", choices=["alone", "lexicon", "pcbert", "taught", "pcbert-taught", "bert"])
    parser.add_argument("tasks", nargs="+", choices=list(FILES))
    parser.add_argument("--size", type=int, default=250, help="tagged sentences; 0 for all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--dev", action="store_true")
    args = parser.parse_args()
    for seed in args.seeds:
        for task in args.tasks:
            rows, test = (sentences(args.data, task, part) for part in ("train", "dev" if args.dev else "test"))
            random.Random(seed).shuffle(rows)
            size, unseen = args.size or len(rows), {"".join(row["tokens"]) for row in test}
            pool = [text for row in rows[size:] if (text := "".join(row["tokens"])) not in unseen]
            out = args.out / f"{task}-{args.recipe}-{size}-{seed}"
            cost = isolated(
                bfpf.train_ner,
                rows[:size],
                out,
                seed=seed,
                layers=12 if args.recipe == "bert" else None,
                lexicon="jieba" if args.recipe == "lexicon" else None,
                source=args.data / "cluener/train.json" if "pcbert" in args.recipe else None,
                unlabeled=pool if "taught" in args.recipe else None,
                eval=test,
            )
            metrics = json.loads((out / "metrics.json").read_text(encoding="utf-8"))
            tagger, start = bfpf.load(out), time.perf_counter()
            tagger.predict(test[:100])
            report(
                task=task,
                recipe=args.recipe,
                size=size,
                seed=seed,
                **{name: metrics["child"][name] for name in ("f1", "precision", "recall")},
                parent_f1=metrics.get("parent", {}).get("f1"),
                texts_per_second=round(100 / (time.perf_counter() - start), 1),
                **cost,
            )


if __name__ == "__main__":
    main()
