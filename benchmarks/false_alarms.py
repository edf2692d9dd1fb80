"""How often the report finds a change or a new issue in two draws from the same texts. One JSON line a distortion.

    python benchmarks/false_alarms.py massive shopping

Each draw has 500 texts, and goes through `bfpf.report` with a `--quick` model of 100 other texts. For a planted issue,
30 of the new draw's texts are of a class that is otherwise left out. It is found if it is 70% of a group. For a
planted change, 100 of them are replaced by texts of one class, and it is found if that class is said to have grown.
"""

import random
from collections import Counter
from collections.abc import Callable
from copy import copy
from statistics import fmean
from unittest import mock

import numpy as np
from common import arguments, report
from new_issues import labelled, remembering

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.model import Model
from bfpf.inference.outputs import Outputs
from bfpf.messages import silenced
from bfpf.reporting.novelty import new_groups
from bfpf.reporting.points import base_reader
from bfpf.storage.trained import example_hash

ROWS, EXAMPLES, ISSUE_ROWS, CHANGED_ROWS = 500, 100, 30, 100
Rows = list[dict[str, str]]  # Each has its `text`, and its true class under `gold`, which the report does not read.


def answered(rows: Rows, names: dict[str, str] | None = None) -> Rows:
    return [{**row, "label": (names or {}).get(row["gold"], row["gold"])} for row in rows]


def repeated(rows: Rows, generator: random.Random) -> Rows:
    return [row for row in rows for _ in range(generator.randint(1, 8))]


def in_shops(rows: Rows, generator: random.Random) -> Rows:
    """Each class is sold in 8 of 60 shops."""
    shops = [random.Random(f"{row['gold']} {generator.randrange(8)}").randrange(60) for row in rows]
    return [{**row, "shop": f"{shop}号店"} for row, shop in zip(rows, shops, strict=True)]


def rewritten(rows: Rows, rewrite: Callable[[str, random.Random], str]) -> Rows:
    return [{**row, "text": rewrite(row["text"], random.Random(row["text"]))} for row in rows]


def in_a_form(text: str, generator: random.Random) -> str:
    channel, level = generator.choice(["手机应用", "网页", "电话"]), generator.choice(["普通会员", "黄金会员"])
    return (
        f"【在线客服工单】编号：K{generator.randrange(10**8)}；来源渠道：{channel}；会员等级：{level}；"
        f"是否需要电话回访：{generator.choice('是否')}；紧急程度：一般；处理状态：等待分配；问题描述：{text}"
    )


def in_a_campaign(text: str, generator: random.Random) -> str:
    link = f"http://t.example/{generator.randbytes(4).hex()}"
    return f"#双十一晒单赢好礼# {text} @星河数码旗舰店 {link}" if generator.random() < 0.25 else text


def renamed(old: Rows, new: Rows) -> tuple[Rows, Rows]:
    [(commonest, _)] = Counter(row["gold"] for row in old).most_common(1)
    return answered(old), answered(new, {commonest: "新名字"})


DISTORTIONS: dict[str, Callable[[Rows, Rows, random.Random], tuple[Rows, Rows]]] = {
    "none": lambda old, new, _: (old, new),
    "people labelled the old sheet": lambda old, new, _: (answered(old), new),
    "and the model knows it by heart": lambda old, new, _: (answered(old), new),
    "repeated rows": lambda old, new, generator: (repeated(old, generator), repeated(new, generator)),
    "60 groups": lambda old, new, generator: (in_shops(old, generator), in_shops(new, generator)),
    "a renamed class": lambda old, new, _: renamed(old, new),
    "a form in both": lambda old, new, _: (rewritten(old, in_a_form), rewritten(new, in_a_form)),
    "a form in the new sheet": lambda old, new, _: (old, rewritten(new, in_a_form)),
    "hashtags and links in the new sheet": lambda old, new, _: (old, rewritten(new, in_a_campaign)),
}


class Reporter:
    """It reads each text once, so that thousands of reports take minutes."""

    def __init__(self, model: Model) -> None:
        self._model, self._logits = model, dict[str, np.ndarray]()

    def __call__(self, old: Rows, new: Rows, is_known_by_heart: bool) -> dict:
        model, known = copy(self._model), {row["text"]: row["gold"] for row in old if is_known_by_heart}
        model.trained_on = model.trained_on | {example_hash(Example(text)) for text in known}

        def outputs(rows: list[Example]) -> Outputs:
            if unread := [row for row in rows if row.text not in self._logits]:
                self._logits.update(
                    zip((row.text for row in unread), self._model.outputs(unread).by_target[""], strict=True)
                )
            memory = [[100 * (label == known.get(row.text)) for label in model.labels] for row in rows]
            return Outputs(rows, {"": np.array([self._logits[row.text] for row in rows]) + memory})

        model.outputs = outputs
        return bfpf.report(model, new, since=old, by=["shop"] * ("shop" in new[0]))


def measure(name: str, rows: Rows, reporter: Reporter, draws: int, planted: int) -> dict[str, float]:
    """In percent of the draws."""
    counts = Counter(row["gold"] for row in rows)
    classes = sorted(label for label, count in counts.items() if count >= 2 * CHANGED_ROWS)
    found: dict[str, list[bool]] = {key: [] for key in ("false_change", "false_issue", "issue_found", "change_found")}

    def reported(seed: int, source: Rows, added: Rows) -> tuple[dict, Rows]:
        generator = random.Random(seed)
        both = generator.sample(source, 2 * ROWS - len(added))
        old, new = DISTORTIONS[name](both[:ROWS], both[ROWS:] + added, generator)
        return reporter(old, new, "by heart" in name), new

    for seed in range(draws):
        result, _ = reported(seed, rows, [])
        found["false_change"].append(bool(result["changes"]))
        found["false_issue"].append(bool(result["new_groups"]))
    for seed in range(planted):
        label = classes[seed % len(classes)]
        own = random.Random(seed).sample([row for row in rows if row["gold"] == label], CHANGED_ROWS)
        result, new = reported(seed, [row for row in rows if row["gold"] != label], own[:ISSUE_ROWS])
        groups = ([new[number - 1]["gold"] for number in group["row_numbers"]] for group in result["new_groups"])
        found["issue_found"].append(any(group.count(label) >= 0.7 * len(group) for group in groups))
        taken = {row["text"] for row in own}
        result, _ = reported(seed, [row for row in rows if row["text"] not in taken], own)
        grown = (change["label"] for change in result["changes"] if change["new"] > change["old"])
        found["change_found"].append(label in grown)
    return {key: round(100 * fmean(values), 1) for key, values in found.items() if values}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", choices=["massive", "shopping"])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--planted", type=int, default=50, help="draws with a planted issue, and with a change")
    parser.add_argument("--only", nargs="+", choices=list(DISTORTIONS), default=list(DISTORTIONS))
    args = parser.parse_args()
    read, found = remembering(base_reader()), dict[int, list[list[int]] | None]()

    def search(old: list[Example], new: list[Example]) -> list[list[int]] | None:
        """Several distortions leave the same plain texts, which are searched once."""
        if (key := hash((tuple(old), tuple(new)))) not in found:
            found[key] = new_groups(old, new, read)
        return found[key]

    for task in args.tasks:
        rows = [{"text": text, "gold": label} for text, label in labelled(args.data, task, False).items()]
        random.Random(0).shuffle(rows)
        if not (folder := args.out / f"false-alarms-{task}").exists():
            bfpf.train_classifier(answered(rows[:EXAMPLES]), folder, quick=True)
        reporter = Reporter(bfpf.load(folder))
        with silenced(), mock.patch("bfpf.reporting.subject.new_groups", search):
            for name in args.only:
                report(task=task, distortion=name, **measure(name, rows[EXAMPLES:], reporter, args.draws, args.planted))


if __name__ == "__main__":
    main()
