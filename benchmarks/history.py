"""What a report makes of twelve periods of real texts, into which something is planted. One JSON line a measure.

    python benchmarks/history.py issues alarms costs

issues: a class that the other periods lack is 3% of one. alarms: the periods are alike. costs: one complaint loses a
star, and the others less. The model is simulated, so that its mistakes are known.
"""

import random
import re
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from common import arguments, report
from new_issues import labelled, remembering
from scipy.special import logit
from targets import table

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.model import Model
from bfpf.inference.outputs import Outputs
from bfpf.messages import silenced
from bfpf.reporting.novelty import find_issues
from bfpf.reporting.points import base_reader
from bfpf.targets.labels import SeveralLabels

PERIODS = 12
COMPLAINTS = ["音乐", "验证码|短信", "广告", "客服", "抢", "闪退", "发货|快递|物流", "空调", "路由", "注册"]
LOSSES, SHARES = {"物流": 1.0, "质量": 0.5, "客服": 0.3, "包装": 0.0}, (0.2, 0.2, 0.1, 0.15)


class Simulated(Model):
    """It gives each text the labels that it was told to, and is as `sure` of each as it was told to be."""

    id, columns, needs_pair = "simulated", {}, False

    def __init__(self, guesses: dict[str, np.ndarray], sure: np.ndarray) -> None:
        self._logits = logit(sure.clip(1e-6, 1 - 1e-6))
        self.targets, self.trained_on, self._guesses = (
            [SeveralLabels("问题", has_clause_heads=False).with_labels(LOSSES)],
            frozenset(),
            guesses,
        )

    def outputs(self, rows):
        return Outputs(list(rows), {"问题": np.where([self._guesses[row.text] for row in rows], *self._logits)})


def simulated(
    seed: int, count: int, error: float, is_calibrated: bool = True
) -> tuple[Simulated, list[dict], dict[str, list[str]]]:
    """The model misses this share of each complaint's rows, and gives it to about as many others."""
    generator = np.random.default_rng(seed)
    texts = ["".join(map(chr, generator.integers(0x4E00, 0x9000, 6))) for _ in range(count)]
    truth = generator.random((count, len(SHARES))) < SHARES
    guesses = truth ^ (
        generator.random(truth.shape) < error * np.where(truth, 1, np.divide(SHARES, np.subtract(1, SHARES)))
    )
    means = 4.5 - truth @ list(LOSSES.values())
    stars = 1 + generator.binomial(4, (means - 1) / 4)
    rows = [
        {"text": text, "stars": int(own), "date": f"2026-{number % PERIODS + 1}-1"}
        for number, (text, own) in enumerate(zip(texts, stars, strict=True))
    ]
    answers = {
        text: [label for label, has in zip(LOSSES, own, strict=True) if has]
        for text, own in zip(texts, truth, strict=True)
    }
    doubt = error * is_calibrated * np.stack([np.ones(len(SHARES)), np.divide(SHARES, np.subtract(1, SHARES))])
    return Simulated(dict(zip(texts, guesses, strict=True)), np.stack([1 - doubt[0], doubt[1]])), rows, answers


def complaints(data: Path) -> dict[str, str]:
    """The reviews of apps. A bad one with one of some words is of that complaint, and the others are of none."""
    classes = {}
    for row in table(data / "apps/reviews.csv"):
        text = f"{row['标题']} {row['内容']}".replace("（该条评论已经被删除）", "")
        words = [word for word in COMPLAINTS if re.search(word, text)]
        if not words or (len(words) == 1 and int(row["评级"]) < 3 and len(text) < 200):
            classes[text] = words[0] if words else ""
    return classes


def issues(args) -> None:
    for task in ("apps", "massive", "shopping"):
        classes = complaints(args.data) if task == "apps" else labelled(args.data, task, False)
        read, generator = remembering(base_reader()), random.Random(0)
        common = sorted(name for name, count in Counter(classes.values()).items() if count >= 30 and name)
        found, false = [], []
        for name in generator.sample(common, min(10, len(common))):
            planted, others = (
                [Example(text) for text, own in classes.items() if (own == name) == side] for side in (True, False)
            )
            size, when = min(args.rows, len(others) // PERIODS), generator.randrange(1, PERIODS)
            drawn = generator.sample(others, size * PERIODS)
            periods, count = [drawn[start::PERIODS] for start in range(PERIODS)], round(0.03 * size)
            false.append(bool(find_issues(periods, read)))
            periods[when][:count] = generator.sample(planted, count)
            purities = (
                fmean(period == when and place < count for period, place in issue.rows)
                for issue in find_issues(periods, read)
                if issue.start == when
            )
            found.append(max(purities, default=0) >= 0.5)
        report(
            task=task,
            rows_a_period=size,
            classes=len(found),
            found_and_dated=sum(found),
            histories_with_a_false_issue=sum(false),
        )


def alarms(args) -> None:
    with mock.patch("bfpf.reporting.subject.find_issues", lambda periods: []):
        reports = (bfpf.report(*simulated(seed, 2400, 0.1)[:2], by="date") for seed in range(args.draws))
        report(histories_with_a_false_change=100 * fmean(bool(own["changes"]) for own in reports))


def costs(args) -> None:
    for error, is_calibrated, audited in ((0.2, True, 0), (0.2, False, 0), (0.2, True, 200), (0.2, False, 200)):
        firsts, values, holds = [], [], []
        for seed in range(args.draws):
            model, rows, answers = simulated(seed, 2000, error, is_calibrated)
            with TemporaryDirectory() as folder:
                file = audit(rows, answers, Path(folder), audited) if audited else None
                complaints = bfpf.report(model, rows, rating="stars", reviewed=file)["fix_first"]["complaints"]
            lost = next(own["stars_lost"] for own in complaints if own["label"] == "物流")
            firsts.append(complaints[0]["label"] == "物流")
            values.append(lost["value"])
            holds += [] if lost["low"] is None else [lost["low"] <= LOSSES["物流"] <= lost["high"]]
        report(
            models_error=error,
            is_calibrated=is_calibrated,
            audited=audited,
            ranked_first=100 * fmean(firsts),
            mean_loss=round(fmean(values), 2),
            interval_holds=100 * fmean(holds) if holds else None,
        )


def audit(rows: list[dict], answers: dict[str, list[str]], folder: Path, count: int) -> Path:
    with (
        mock.patch("bfpf.annotation.learner.Learner.read"),
        mock.patch("bfpf.annotation.queue.find_groups", lambda work: []),
        bfpf.Annotation(rows, targets="问题:several", answers=folder / "answers", quick=True) as page,
    ):
        for label in LOSSES:
            page.add_label(label)
        for row in page.audit(count):
            page.answer(row["id"], answers[row["text"]])
    return folder / "answers"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("measures", nargs="+", choices=["issues", "alarms", "costs"])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1000, help="in a period, for issues")
    args = parser.parse_args()
    with silenced():
        for measure in args.measures:
            {"issues": issues, "alarms": alarms, "costs": costs}[measure](args)


if __name__ == "__main__":
    main()
