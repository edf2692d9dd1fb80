"""What `--explain` is worth and costs, and what many rules cost. Prints one JSON line.

python benchmarks/evidence.py shopping runs/shopping-small-0-int8
"""

import random
from functools import partial
from pathlib import Path
from statistics import fmean

from classification import TASKS, load_task
from common import arguments, in_turns, report

import bfpf
from bfpf.messages import silenced


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    model, generator = bfpf.load(args.model), random.Random(0)
    texts = [row["text"] for row in load_task(args.data, args.task, 0, dev=True)[2]]

    def drop(result: dict, start: int, length: int) -> float:
        rest = result["text"][:start] + result["text"][start + length :]
        return result["score"] - model.predict(rest)["scores"][result["label"]]

    first, anywhere = [], []
    for result in (own for own in model.predict(texts[:300], explain=True) if own["evidence"]):
        span = result["evidence"][0]
        first.append(drop(result, span["start"], length := len(span["text"])))
        anywhere.append(drop(result, generator.randint(0, len(result["text"]) - length), length))
    joined = "".join(texts)
    words = ("".join(generator.choices(joined, k=4)) for _ in range(100_000))
    ruled = model.with_rules([{"label": model.labels[0], "word": f"{word}的"} for word in words])
    explain = {size: partial(model.predict, joined[:size], explain=True) for size in (100, 50_000)}
    seconds = in_turns({**explain, "plain": partial(model.predict, texts), "rules": partial(ruled.predict, texts)}, 9)
    report(
        first_span=round(fmean(first), 3),
        random_span=round(fmean(anywhere), 3),
        explain_ms={size: round(1000 * seconds[size]) for size in explain},
        time_with_rules=round(seconds["rules"] / seconds["plain"], 2),
    )


if __name__ == "__main__":
    with silenced():
        main()
