"""The base that ships in the package, on the development files. Prints one JSON line a task.

    python benchmarks/shipped_base.py quick   `--quick`, from the base and from truncated BERT, over three splits
    python benchmarks/shipped_base.py page    the seconds until the labelling page has the base's features

`classification.py small --pool N --base bfpf` and `ner.py small --base bfpf` measure it as a student's start.
"""

import tempfile
import time
from pathlib import Path
from statistics import fmean

from classification import load_task
from common import BERT, arguments, report

import bfpf
from bfpf.messages import silenced


def quick(data: Path, task: str, base: str) -> dict:
    accuracies = []
    for split in range(3):
        examples, _, development = load_task(data, task, split, dev=True)
        with tempfile.TemporaryDirectory() as folder:
            model = bfpf.train_classifier(examples, Path(folder, "model"), base=base, quick=True)
            accuracies.append(100 * bfpf.evaluate(model, development)["accuracy"])
    return {"accuracy": round(fmean(accuracies), 1), "by_split": [round(value, 1) for value in accuracies]}


def page(data: Path) -> dict:
    """From before anything is imported, on 10,000 headlines."""
    texts = list(dict.fromkeys(row["text"] for row in load_task(data, "tnews", 0, dev=True)[1]))[:10_000]
    started, seconds = time.perf_counter(), {}
    with bfpf.Annotation(texts) as work:
        for name, count in (("first_features", 1), ("all_features", len(texts))):
            while work.status()["base_features"] < count and not work.status()["failure"]:
                time.sleep(0.1)
            seconds[name] = round(time.perf_counter() - started, 1)
        return {"rows": work.status()["base_features"], "seconds": seconds}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["quick", "page"])
    parser.add_argument("--bases", nargs="+", default=["bfpf", BERT])
    parser.add_argument("--tasks", nargs="+", default=["tnews", "shopping", "massive"])
    args = parser.parse_args()
    with silenced():
        if args.part == "page":
            report(**page(args.data))
        for base in args.bases if args.part == "quick" else ():
            for task in args.tasks:
                report(task=task, base=base, **quick(args.data, task, base))


if __name__ == "__main__":
    main()
