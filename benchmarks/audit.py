"""How often the audit's 95% intervals hold the truth, and how wide they are. Prints one JSON line a situation.

    python benchmarks/audit.py --draws 1000

The sheet, the person and the model are simulated, and the answers go through the real store and the real estimate.
Widths are given beside those of a plain Wilson interval on as many rows. `weeks` and `regions` are parts of a sheet.
"""

import argparse
from itertools import count

import numpy as np
from common import report
from scipy.stats import binomtest

from bfpf.answers.verdicts import Verdicts
from bfpf.evaluation.audit import Audit, draws_of, estimate
from bfpf.evaluation.correction import Confusion
from bfpf.evaluation.intervals import wilson
from bfpf.targets.labels import OneLabel

LABELS = ("物流", "质量", "价格", "客服", "其他", "退款")  # The last is split from 其他, in one situation.
SHARES = (0.3, 0.2, 0.15, 0.1, 0.14, 0.11)


class Simulation:
    """Each text has a true label and a difficulty. A model is wrong on those that are harder than its skill."""

    def __init__(self, seed: int, texts: int) -> None:
        self.random, self.seed, self.times = np.random.default_rng(seed), seed, count(1)
        self.keys = self.random.bytes(8 * texts).hex(" ", 8).split()
        self.numbers = {key: number for number, key in enumerate(self.keys)}
        self.truth = self.random.choice(len(LABELS), texts, p=SHARES)
        self.difficulty, self.skill, self.repeats = self.random.random(texts), 0.85, np.ones(texts, int)
        self.verdicts, self.last_label = Verdicts(OneLabel(), {}), 4
        for label in LABELS[:5]:
            self.record("add", label=label)

    def record(self, event: str, **details: object) -> None:
        time = next(self.times)
        self.verdicts.apply({"id": str(time), "event": event, "time": time, "person": "", **details})

    def answer(self, number: int, how: str, **details: object) -> None:
        label = LABELS[min(self.truth[number], self.last_label)]
        self.record("answer", key=self.keys[number], answer=[label], how=how, **details)

    def state(self) -> Audit:
        draws = draws_of(self.keys, self.repeats, self.seed, 0)
        return Audit.of(self.verdicts, self.keys, self.numbers, self.repeats, draws)

    def audit(self, rows: int = 0) -> None:
        """That many new rows, or those that are owed."""
        state = self.state()
        unasked = [number for number in state.draws.argsort() if self.keys[number] not in self.verdicts.answered]
        for number in unasked[:rows] if rows else state.owed:
            self.answer(number, "audit", round=0, seed=self.seed, draw=state.draws[number], given=0)

    def label(self, rows: int) -> None:
        """Those that the model is least sure of. An audited row that comes up among them leaves the audit."""
        doubt = self.difficulty + self.random.normal(0, 0.2, len(self.keys))
        for number in (number for number in np.argsort(-doubt) if rows and self.repeats[number]):
            if self.verdicts.audited(key := self.keys[number]):
                self.record("release", key=key)
            elif key not in self.verdicts.answered:
                self.answer(number, "label")
                rows -= 1

    def figures(self, part: np.ndarray | None = None) -> tuple[dict, float, dict[str, float]]:
        """The estimate, the true accuracy and the true shares."""
        truth, rows = np.minimum(self.truth, self.last_label), self.repeats * (1 if part is None else part)
        guesses = np.where(self.difficulty > self.skill, truth == 0, truth)  # Most mistakes go to the commonest label.
        given = {self.numbers[key]: answer for key, answer in self.verdicts.answered.items()}
        target, predicted = OneLabel(labels=tuple(self.verdicts.labels)), [(LABELS[guess],) for guess in guesses]
        stated = estimate(target, self.state(), given, predicted, rows, None if part is None else self.repeats)
        rest = rows * ~np.isin(np.arange(len(rows)), list(given))
        shares = {label: rows @ (truth == LABELS.index(label)) / rows.sum() for label in target.labels}
        return stated, rest @ (guesses == truth) / rest.sum(), shares


def simulate(situation: str, seed: int) -> tuple[dict, float, dict[str, float]]:
    sheet = Simulation(seed, {"more answers": 1000, "new rows": 4500}.get(situation, 3000))
    if situation == "stock phrases":  # A few texts fill two fifths of the rows, and the model is wrong on half of them.
        sheet.repeats[:40] = (500 / np.arange(1, 41)).astype(int)
        sheet.difficulty[:40] = sheet.random.uniform(0.7, 1, 40)
    elif situation == "new rows":
        sheet.repeats[3000:], sheet.difficulty[3000:] = 0, sheet.random.uniform(0.82, 1, 1500)
    sheet.label(30)
    sheet.audit({"stock phrases": 60, "weeks": 200, "regions": 200}.get(situation, 100))
    if situation == "new rows":
        sheet.repeats[3000:] = 1
    elif situation == "new label":
        sheet.last_label = 5
        sheet.record("add", label=LABELS[5])
    elif situation == "more answers":
        sheet.label(400)
        sheet.skill = 0.88
    elif situation == "better features":
        sheet.skill = 0.95
    elif situation in ("weeks", "regions"):  # The part's texts are harder than the others, and of other labels.
        chance = (0.25 if situation == "weeks" else 0.1) * (0.5 + sheet.difficulty) * np.where(sheet.truth, 0.8, 1.5)
        return sheet.figures(sheet.random.random(len(chance)) < chance)
    sheet.audit()
    return sheet.figures()


def coverage(situation: str, draws: int) -> dict[str, float]:
    """Of the draws that give a figure, in percent."""
    accuracies, shares, widths = [], {}, []
    for stated, accuracy, true_shares in (simulate(situation, seed) for seed in range(draws)):
        if stated["accuracy"] is not None:
            accuracies.append(stated["low"] <= accuracy <= stated["high"])
            plain = binomtest(round(stated["accuracy"] * stated["rows"]), stated["rows"]).proportion_ci(method="wilson")
            widths.append((stated["high"] - stated["low"], plain.high - plain.low))
            for label, share in stated["shares"].items():
                shares.setdefault(label, []).append(share["low"] <= true_shares[label] <= share["high"])
    figures = {
        "with_a_figure": len(accuracies) / draws,
        "accuracy_holds": np.mean(accuracies),
        "worst_share_holds": min(map(np.mean, shares.values())),
        **dict(zip(("width", "wilson_width"), np.mean(widths, 0), strict=True)),
    }
    return {name: round(100 * float(value), 1) for name, value in figures.items()}


def narrowing(draws: int, share: float, accuracy: float = 0.9, rows: int = 100) -> dict[str, float]:
    """How much narrower a class's interval is than the audit's own, which is Wilson's, and how often it holds."""
    generator = np.random.default_rng(0)
    truth = generator.random((rows, draws)) < share
    guess = truth == (generator.random(truth.shape) < accuracy)
    predicted = np.full(draws, share * accuracy + (1 - share) * (1 - accuracy))
    _, low, high = Confusion.of(truth, guess, np.ones(rows)).shares(predicted)
    alone = np.mean([np.diff(wilson(count, rows)) for count in truth.sum(0)])
    figures = {"narrower": 1 - np.mean(high - low) / alone, "holds": np.mean((low <= share) & (share <= high))}
    return {name: round(100 * float(value), 1) for name, value in figures.items()}


SITUATIONS = ["plain", "stock phrases", "new rows", "new label", "more answers", "better features", "weeks", "regions"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=1000)
    for share, accuracy in ((0.5, 0.9), (0.3, 0.9), (0.05, 0.9), (0.5, 0.5)):
        report(share=share, accuracy=accuracy, **narrowing(20_000, share, accuracy))
    for situation in SITUATIONS:
        report(situation=situation, **coverage(situation, parser.parse_args().draws))
