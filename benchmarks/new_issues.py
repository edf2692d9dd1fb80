"""Whether the report finds a class that last month lacked, and stays quiet in an ordinary month. One JSON line a task.

    python benchmarks/new_issues.py tnews massive shopping

Each of several classes is held out in turn, and is then 3% of a month of 3,000 rows. It is found if it is the first
group, with at least 70% of that group's texts. `--features bert` uses the teacher's features in place of the base's.
"""

import random
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import torch
from classification import fewclue, massive
from common import BERT, arguments, report
from targets import table

from bfpf.data.examples import Example
from bfpf.messages import silenced
from bfpf.reporting.novelty import new_groups
from bfpf.reporting.points import Reader, base_reader
from bfpf.teaching.features.deep import DeepFeatures

ROWS, NEW_ROWS = 3000, 90


def labelled(data, task: str, has_test: bool) -> dict[str, str]:
    """Each text's class. The labelled rows of tnews are few, so its months are smaller."""
    if task == "shopping":
        return {row["text"]: row["品类"] for row in table(data / "shopping/two_columns.csv") if row["split"] != "test"}
    if task == "massive":
        return {row["text"]: row["label"].split("_")[0] for row in massive(data / task, "train")}
    files = ["dev_0", *(f"train_{split}" for split in range(5)), *["test_public"] * has_test]
    return {row["text"]: row["label"] for row in fewclue(data / "fewclue/tnews", *files)}


def remembering(read: Reader) -> Reader:
    known: dict[str, tuple[torch.Tensor, ...]] = {}

    def remembered(rows: Sequence[Example]) -> list[torch.Tensor]:
        if unread := [row for row in rows if row.text not in known]:
            known.update(zip((row.text for row in unread), zip(*read(unread), strict=True), strict=True))
        return [torch.stack(block) for block in zip(*(known[row.text] for row in rows), strict=True)]

    return remembered


def run(args, task: str) -> None:
    classes = labelled(args.data, task, args.test)
    texts = list(map(Example, classes))
    read = remembering(base_reader() if args.features == "base" else DeepFeatures.open([BERT], False, 128, None).of)

    def groups(old: list[Example], new: list[Example]) -> list[list[int]]:
        return new_groups(old, new, read) or []

    purities, held, false_groups, generator = [], [], 0, random.Random(0)
    common = sorted(name for name, count in Counter(classes.values()).items() if count >= NEW_ROWS)
    for name in generator.sample(common, min(10, len(common))):
        held_out, others = ([row for row in texts if (classes[row.text] == name) == side] for side in (True, False))
        size = min(ROWS, len(others) // 2)
        months, count = generator.sample(others, 2 * size), round(size * NEW_ROWS / ROWS)
        new = generator.sample(held_out, count) + months[size + count :]
        first = next(iter(groups(months[:size], new)), [count])
        purities.append(fmean(place < count for place in first))
        held += [sum(place < count for place in first) / count] * (purities[-1] >= 0.7)
        false_groups += bool(groups(months[:size], months[size:]))
    found = sum(purity >= 0.7 for purity in purities)
    shown = [round(purity, 2) for purity in purities]
    report(
        task=task,
        rows=size,
        classes=len(purities),
        found=found,
        share_of_the_class_in_its_group=round(fmean(held or [0]), 2),
        months_with_a_false_group=false_groups,
        purity=shown,
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", choices=["tnews", "massive", "shopping"])
    parser.add_argument("--features", choices=["base", "bert"], default="base")
    parser.add_argument("--test", action="store_true", help="add the test rows of tnews, for larger months")
    args = parser.parse_args()
    with silenced():
        for task in args.tasks:
            run(args, task)


if __name__ == "__main__":
    main()
