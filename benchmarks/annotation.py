"""A simulated person labels through `bfpf.Annotation`, answering from the gold labels. Prints JSON lines.

python benchmarks/annotation.py choosing shopping massive tnews cars  answers needed to match 400 random ones
python benchmarks/annotation.py audit shopping                        how often the 95% interval holds the truth
python benchmarks/annotation.py speed shopping                        start-up and the next row, on large sheets
"""

import json
import random
import resource
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np
from classification import fewclue, load_task
from common import arguments, report

import bfpf
from bfpf.data.examples import Example
from bfpf.data.texts import sample
from bfpf.messages import silenced

COUNTS = (40, 80, 160, 200, 250, 320, 400)


def gold_rows(data: Path, task: str, most: int) -> dict:
    """Each text's answer. tnews's pool has no labels, so its training and development files serve."""
    names = ["dev_0", *(f"train_{split}" for split in range(5))]
    rows = fewclue(data / "fewclue/tnews", *names) if task == "tnews" else load_task(data, task, 0, dev=True)[1]
    gold = {row["text"]: row.get("labels", row.get("label")) for row in rows}
    return {row.text: gold[row.text] for row in sample(map(Example, gold), most)[0]}


def opened(gold: dict, texts: list[str], seed: int) -> bfpf.Annotation:
    several = isinstance(next(iter(gold.values())), list)
    labels = sorted({label for own in gold.values() for label in (own if several else [own])})
    work = bfpf.Annotation(texts, labels, multi_label=several, seed=seed)
    work.wait()
    return work


def choosing(gold: dict, seed: int, at_random: bool) -> list[float]:
    """The accuracy of the suggestions on a quarter of the texts, which the audit holds, so none is ever chosen."""
    texts = random.Random(seed).sample(list(gold), len(gold) * 9 // 10)
    with opened(gold, texts, seed) as work:
        held_out = [row["id"] for row in work.audit(len(texts) // 4)]
        others, curve = iter(sorted(set(range(len(texts))) - set(held_out))), []
        for count in range(10, max(COUNTS) + 1, 10):
            for number in [next(others) for _ in range(10)] if at_random else [row["id"] for row in work.next(10)]:
                work.answer(number, gold[texts[number]])
            if count in COUNTS:
                labeller = work._ranked(wait=True).labeller
                given = (set(labels) for labels, _ in labeller.answers(labeller.logits(held_out)))
                curve.append(
                    fmean(own == set(np.atleast_1d(gold[texts[n]])) for own, n in zip(given, held_out, strict=True))
                )
    return curve


def audit(gold: dict, audits: int) -> dict:
    """One model, and many audits of it. Each takes back its answers, so that all draw from the same rows."""
    texts, held, shares = list(gold), [], []
    with opened(gold, texts, 0) as work, tempfile.TemporaryDirectory() as folder:
        for _ in range(15):
            for row in work.next(10):
                work.answer(row["id"], gold[row["text"]])
        rows = list(map(json.loads, work.write(Path(folder, "a.jsonl")).read_bytes().splitlines()))
        right = {
            n: set(np.atleast_1d(row["final_label"])) == set(np.atleast_1d(gold[row["text"]]))
            for n, row in enumerate(rows)
            if row["final_source"] == "model"
        }
        answers = work._answers
        for seed in range(audits):
            work._seed, drawn = seed, []
            for row in work.audit(100):
                work.answer(row["id"], gold[row["text"]])
                drawn.append(row["id"])
            found = work.estimate()
            held.append(found["low"] <= fmean(own for n, own in right.items() if n not in drawn) <= found["high"])
            for label, own in found["shares"].items():
                shares.append(
                    own["low"]
                    <= fmean(label in (a if isinstance(a, list) else [a]) for a in gold.values())
                    <= own["high"]
                )
            for key in list(answers.drawn):
                del answers.drawn[key], answers.answered[key]
    return {
        "accuracy": round(100 * fmean(right.values()), 1),
        "covered": fmean(held),
        "shares_covered": round(fmean(shares), 3),
    }


def speed(gold: dict, count: int) -> dict:
    texts = list(gold)
    rows = [{"text": f"{texts[n % len(texts)]}{n // len(texts) or ''}"} for n in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "a.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
        started = time.perf_counter()
        with bfpf.Annotation(file) as work:
            [row] = work.next()
            first, waits = time.perf_counter() - started, []
            for number in range(1000):
                work.answer(number, gold[texts[number]])
            for _ in range(30):
                time.sleep(0.5)
                started = time.perf_counter()
                work.answer(row["id"], gold[texts[row["id"] % len(texts)]])
                [row], _ = work.next(wait=False), work.status()
                waits.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {
        "rows": count,
        "first_seconds": round(first, 1),
        "next_ms": [round(1000 * own(waits)) for own in (median, max)],
        "peak_gb": round(peak, 1),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["choosing", "audit", "speed"])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--texts", type=int, default=3000)
    args = parser.parse_args()
    for task in args.tasks:
        gold = gold_rows(args.data, task, 10_000 if args.part == "speed" else args.texts)
        with silenced():
            if args.part == "audit":
                report(task=task, **audit(gold, 200))
            for count in (10_000, 100_000) if args.part == "speed" else ():
                report(task=task, **speed(gold, count))
            if args.part == "choosing":
                chosen, drawn = (
                    100 * np.mean([choosing(gold, seed, own) for seed in range(args.seeds)], 0) for own in (False, True)
                )
                needed = next((count for count, own in zip(COUNTS, chosen, strict=True) if own >= drawn[-1]), None)
                report(
                    task=task,
                    answers=COUNTS,
                    chosen=chosen.round(1).tolist(),
                    random=drawn.round(1).tolist(),
                    needed=needed,
                )


if __name__ == "__main__":
    main()
