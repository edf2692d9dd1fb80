"""Pictures of training runs."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from noto_cjk_sans_jp_regular import FONT_PATH  # covers simplified and traditional Chinese too

from ..messages import printable
from ..storage.folders import Json

METRIC_TITLES = {
    "mlm_acc": "MLM accuracy",
    "nsp_acc": "NSP accuracy",
    "mlm_loss": "MLM loss",
    "nsp_loss": "NSP loss",
    "loss": "Total loss",
}
_MOST_LABELS = 40


def curves(points: list[Json], file: Path) -> None:
    figure = Figure(figsize=(16, 3.2), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, len(METRIC_TITLES)), METRIC_TITLES.items(), strict=True):
        for split, name in (("train", "training text"), ("held_out", "held-out text")):
            axes.plot([point["step"] for point in points], [point[split][metric] for point in points], ".-", label=name)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(file, dpi=100)


def confusion(gold: list[str], predicted: list[str], file: Path) -> None:
    """Of many labels, only those most often confused are drawn."""
    from sklearn.metrics import confusion_matrix

    labels = sorted({*gold, *predicted})
    counts = confusion_matrix(gold, predicted, labels=labels)
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_LABELS])
    counts = counts[np.ix_(shown, shown)]

    side = 3 + 0.35 * len(shown)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(counts, cmap="Blues", vmin=0)
    names = [" ".join(printable(labels[index]).split())[:20] for index in shown]
    text: dict[str, Any] = {"fontproperties": FontProperties(fname=str(FONT_PATH)), "parse_math": False}
    axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", rotation_mode="anchor", **text)
    axes.set_yticks(range(len(shown)), names, **text)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if counts[row, column] > counts.max() / 2 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    part = f"The {len(shown)} most confused of {len(labels)} labels" if len(shown) < len(labels) else ""
    axes.set(xlabel="predicted", ylabel="true", title=part)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an emoji in a label is no reason for alarm
        figure.savefig(file, dpi=110)
