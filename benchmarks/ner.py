"""Few-shot NER, with default settings. Prints one JSON line a run.

    python benchmarks/ner.py alone weibo resume --size 250 --seeds 0 1

Recipes: default (with the other training sentences as --unlabeled, without their tags); quick and small (the same
with those options); and from BERT's first layers at full width: alone; lexicon (jieba's); pcbert
(CLUENER as the source); and at 12 layers bert, bert-lexicon, bert-pcbert and bert-cluener, which is first
trained on CLUENER. With --taught, that model teaches a `--small` student on the same pool, and their minutes are added.
Models in --out are scored without training again.
"""

import json
import random
import time
from argparse import Namespace
from pathlib import Path

from common import BERT, arguments, isolated, report, runs_folder

import bfpf
from bfpf.data.entities.reading import read_tagged
from bfpf.data.options import ReadOptions
from bfpf.messages import silenced

FILES = {"weibo": "weibo/weiboNER_2nd_conll.{}", "resume": "resume/{}.char.bmes"}
POOLED = ["default", "quick", "small"]
RECIPES = [*POOLED, "alone", "lexicon", "pcbert", "bert", "bert-lexicon", "bert-pcbert", "bert-cluener"]


def sentences(data: Path, task: str, part: str) -> list[dict]:
    with silenced():
        return bfpf.inspect(data / FILES[task].format(part), entities=True)


def trained(out: Path, examples: list[dict], **options) -> dict[str, float]:
    """The cost of the model in `out`, which is trained if it is not there."""
    record = out.with_name(out.name + ".json")
    if not (out.exists() and record.exists()):
        record.write_text(json.dumps(isolated(bfpf.train_ner, examples, out, **options)))
    return json.loads(record.read_text())


def source_tagger(args: Namespace) -> Path:
    """12 layers trained on CLUENER. Every seed, and both ways of using it, share this one."""
    out = args.out / "cluener"
    with silenced():  # A few of its sentences have nested entities, of which `--source` keeps the longest too.
        source = read_tagged(args.data / "cluener/train.json", ReadOptions(), keeps_longest=True)
    rows = [{"text": row.text, "entities": [span._asdict() for span in row.spans]} for row in source]
    trained(out, rows, base=args.base or BERT, layers=12, epochs=1, batch_size=32)
    return out


def run(args: Namespace, task: str, seed: int) -> None:
    rows, dev, test = (sentences(args.data, task, part) for part in ("train", "dev", "test"))
    random.Random(seed).shuffle(rows)
    size = args.size or len(rows)
    out = args.out / f"{task}-{args.recipe}-{size}-{seed}"
    unseen = {row["text"] for row in dev + test}
    pool = [text for row in rows[size:] if (text := row["text"]) not in unseen]
    base, source = args.base or (None if args.recipe in POOLED else BERT), args.data / "cluener/train.json"
    if args.recipe == "bert-cluener":
        base = source_tagger(args)
    elif args.recipe == "bert-pcbert":
        source = source_tagger(args)
    cost = trained(
        out,
        rows[:size],
        base=base,
        seed=seed,
        small=args.recipe == "small",
        quick=args.recipe == "quick",
        unlabeled=pool if args.recipe in POOLED else None,
        layers=12 if args.recipe.startswith("bert") else None,
        lexicon="jieba" if args.recipe.endswith("lexicon") else None,
        source=source if args.recipe.endswith("pcbert") else None,
    )
    if args.taught:
        teacher, out = out, out.with_name(out.name + "-taught")
        taught = trained(
            out, rows[:size], base=args.base or BERT, seed=seed, unlabeled=pool, teacher=teacher, small=True
        )
        minutes = round(cost["minutes"] + taught["minutes"], 1)
        cost = {"minutes": minutes, "peak_gb": max(cost["peak_gb"], taught["peak_gb"])}
    student = out
    if args.exported:
        bfpf.export(out, out := out.with_name(f"{out.name}-int8"))
    tagger = bfpf.load(out)
    for part, gold in {"dev": dev, **({} if args.dev else {"test": test})}.items():
        start = time.perf_counter()
        scores = bfpf.evaluate(tagger, gold)
        speed = round(len(gold) / (time.perf_counter() - start), 1)
        rates = {name: round(100 * scores[name], 1) for name in ("f1", "precision", "recall")}
        for share in args.ask_teacher:
            rates[f"f1_asking_{share:g}"] = round(100 * bfpf.evaluate(student, gold, ask_teacher=share)["f1"], 1)
        report(model=out.name, on=part, **rates, texts_per_second=speed, **cost)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("tasks", nargs="+", choices=list(FILES))
    parser.add_argument("--taught", action="store_true")
    parser.add_argument("--size", type=int, default=250, help="tagged sentences; 0 for all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--base", help="by default, that of the command")
    parser.add_argument("--dev", action="store_true", help="score on the development file alone")
    parser.add_argument("--exported", action="store_true", help="score the int8 export")
    parser.add_argument("--ask-teacher", type=float, nargs="+", default=[], metavar="SHARE", help="1 is the teacher")
    args = parser.parse_args()
    args.out = runs_folder(args)
    if args.taught and not args.size:
        parser.error("--size 0 leaves no sentences to teach on")
    for seed in args.seeds:
        for task in args.tasks:
            run(args, task, seed)


if __name__ == "__main__":
    main()
