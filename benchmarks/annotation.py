"""A simulated person labels through `bfpf.Annotation`, answering from the gold labels. Prints JSON lines.

python benchmarks/annotation.py choosing shopping massive tnews cars  answers needed to match 400 random ones
python benchmarks/annotation.py sheet shopping tnews                  the written sheet after 160 answers
python benchmarks/annotation.py entities resume weibo                 the suggestions' F1 after 100 sentences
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
from common import arguments, in_turns, json_lines, report
from ner import sentences

import bfpf
from bfpf.data.examples import Example
from bfpf.data.texts import sample
from bfpf.evaluation.metrics import answer_scores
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
    labels = sorted({label for value in gold.values() for label in (value if several else [value])})
    work = bfpf.Annotation(texts, labels, multi_label=several, seed=seed)
    work.wait()
    return work


def suggestions(work: bfpf.Annotation, texts: list[str]) -> list:
    model = work.work.learned.get().model
    return model.answers(model.targets[0], model.outputs(list(map(Example, texts))))


def sheet(gold: dict, seed: int) -> dict:
    """After 160 answers, ten at a time: the written labels of the other rows, and the saved model's."""
    texts = random.Random(seed).sample(list(gold), min(960, len(gold)))
    with opened(gold, texts, seed) as work, tempfile.TemporaryDirectory() as folder:
        for row in (row for _ in range(16) for row in work.next(10)):
            work.answer(row["id"], gold[row["text"]])
        rows = [row for row in json_lines(work.write(Path(folder, "a.jsonl"))) if row["final_source"] == "model"]
        measured = {"accuracy": 100 * fmean(row["final_label"] == gold[row["text"]] for row in rows)}
        if hasattr(work, "estimate_of"):  # An earlier release trains another model, for minutes.
            started = time.process_time()
            saved = work.train(Path(folder, "model"))
            measured["saving_cpu_seconds"] = time.process_time() - started
            results = zip(rows, bfpf.load(saved).predict(rows), strict=True)
            measured["differing_rows"] = sum(row["final_label"] != result["label"] for row, result in results)
    return measured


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
                given = map(set, suggestions(work, [texts[number] for number in held_out]))
                curve.append(
                    fmean(value == set(np.atleast_1d(gold[texts[n]])) for value, n in zip(given, held_out, strict=True))
                )
    return curve


def entities(data: Path, task: str) -> dict:
    """On the development sentences, which are in the sheet and are never answered. The mean of three draws."""
    train, development, scores, seconds = sentences(data, task, "train"), sentences(data, task, "dev"), [], []
    for seed in range(3):
        rows = list({row["text"]: row for row in [*random.Random(seed).sample(train, 100), *development]}.values())
        with bfpf.Annotation([row["text"] for row in rows], targets="names:entities") as work:
            for number, row in enumerate(rows[:100]):
                work.answer(number, row["entities"])
            started = time.perf_counter()
            work.next()
            seconds.append(time.perf_counter() - started)
            [target] = work.work.targets
            gold = [target.parse(row["entities"], row["text"]) for row in rows[100:]]
            scores.append(answer_scores(target, gold, suggestions(work, [row["text"] for row in rows[100:]]))["f1"])
    return {"f1": round(100 * fmean(scores), 1), "seconds_to_refit": round(median(seconds), 1)}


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
            work.table(wait=False)
            table_seconds = in_turns({"table": lambda: work.table(word="好", doubtful=True, wait=False)}, 5)["table"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {
        "rows": count,
        "first_seconds": round(first, 1),
        "next_ms": [round(1000 * value(waits)) for value in (median, max)],
        "table_ms": round(1000 * table_seconds),
        "peak_gb": round(peak, 1),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["choosing", "sheet", "entities", "speed"])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--texts", type=int, default=3000)
    args = parser.parse_args()
    for task in args.tasks:
        if args.part == "entities":
            with silenced():
                report(task=task, **entities(args.data, task))
            continue
        gold = gold_rows(args.data, task, 10_000 if args.part == "speed" else args.texts)
        with silenced():
            for count in (10_000, 100_000) if args.part == "speed" else ():
                report(task=task, **speed(gold, count))
            if args.part == "sheet":
                draws = [sheet(gold, seed) for seed in range(args.seeds)]
                report(task=task, **{key: round(fmean(draw[key] for draw in draws), 1) for key in draws[0]})
            if args.part == "choosing":
                chosen, drawn = (
                    100 * np.mean([choosing(gold, seed, value) for seed in range(args.seeds)], 0)
                    for value in (False, True)
                )
                needed = next((count for count, value in zip(COUNTS, chosen, strict=True) if value >= drawn[-1]), None)
                report(
                    task=task,
                    answers=COUNTS,
                    chosen=chosen.round(1).tolist(),
                    random=drawn.round(1).tolist(),
                    needed=needed,
                )


if __name__ == "__main__":
    main()
