"""A sentiment model and its teacher on model-written checks of negation, contrast and emoji. One JSON line a model.

    python benchmarks/negation.py runs/shopping-small-0

The checks are in negation.csv, and no model trains on them. `plain` holds the sentences that `negation` negates.
"""

import sys
from pathlib import Path
from statistics import fmean

from common import report
from targets import table

import bfpf
from bfpf.messages import silenced


def main() -> None:
    checks = table(Path(__file__).with_name("negation.csv"))
    for folder in sys.argv[1:]:
        model = bfpf.load(folder)
        for role, share in (("student", 0.0), ("teacher", 1.0))[: 1 + bool(model.teacher)]:
            with silenced():
                results = model.predict([row["text"] for row in checks], ask_teacher=share)
            right: dict[str, list[bool]] = {}
            for row, result in zip(checks, results, strict=True):
                for kind in (row["kind"], "all"):
                    right.setdefault(kind, []).append(result["label"] == row["label"])
            report(
                model=Path(folder).name,
                role=role,
                **{kind: round(100 * fmean(right[kind]), 1) for kind in sorted(right)},
            )


if __name__ == "__main__":
    main()
