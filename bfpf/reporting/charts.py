"""The report's charts, as SVG in which text stays text."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from noto_cjk_sans_jp_regular import FONT_PATH

from ..messages import printable
from .contents import Part
from .counting import CountedShare

_COLOURS = ("#1659b5", "#e8710a", "#188038", "#c5221f", "#8430ce", "#007b83", "#b06000", "#5f6368")
_MOST_BARS = 25


def _style() -> dict[Any, object]:
    """The font here only measures the text. A browser draws it in its own."""
    font_manager.fontManager.addfont(str(FONT_PATH))
    family = [font_manager.FontProperties(fname=str(FONT_PATH)).get_name(), "sans-serif"]
    return {
        "svg.fonttype": "none",
        "svg.hashsalt": "bfpf",
        "font.family": family,
        "font.size": 10,
        "text.parse_math": False,
    }


def bars(shares: Mapping[str, CountedShare]) -> str:
    shown = list(shares.items())[:_MOST_BARS][::-1]
    with rc_context(_style()):
        axes = _axes(0.6 + 0.3 * len(shown))
        axes.barh(range(len(shown)), [share["share"] for _, share in shown], 0.62, color=_COLOURS[0])
        for place, (_, share) in enumerate(shown):
            if share["low"] is not None:
                axes.plot(
                    np.array([share["low"], share["high"]]), [place, place], color="#202124", linewidth=1.2, marker="|"
                )
        axes.set_yticks(range(len(shown)), [_short(label) for label, _ in shown])
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        return _svg(axes)


def trends(periods: Mapping[str, Part], labels: Sequence[str]) -> str:
    """A line for each of the commonest labels. It is dotted to a period that the sheet covers only in part."""
    is_whole = ["partial" not in part for part in periods.values()]
    with rc_context(_style()):
        axes, lines = _axes(3.2), []
        for label, colour in zip(labels, _COLOURS, strict=False):
            shares = [
                part["shares"].get(label, CountedShare(rows=0, share=0.0, low=None, high=None))
                for part in periods.values()
            ]
            values = np.array([share["share"] for share in shares])
            axes.plot(values, color=colour, linestyle=":", marker="o", markersize=3.5, markerfacecolor="white")
            lines += axes.plot(np.where(is_whole, values, np.nan), color=colour, marker="o", markersize=3.5)
            if all(share["low"] is not None for share in shares) and len(labels) <= 4:
                low, high = (np.array([share[end] for share in shares], float) for end in ("low", "high"))  # type: ignore[literal-required]
                axes.fill_between(range(len(shares)), low, high, color=colour, alpha=0.1, linewidth=0)
        step = -(-len(periods) // 7)
        axes.set_xticks(range(0, len(periods), step), list(periods)[::step])
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.set_ylim(bottom=0)
        axes.legend(
            lines,
            [f" {_short(label)}" for label in labels[: len(lines)]],
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
        )
        return _svg(axes)


def _axes(height: float) -> Axes:
    axes = Figure(figsize=(8, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _short(label: str) -> str:
    return " ".join(printable(label).split())[:18]


def _svg(axes: Axes) -> str:
    file = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # An emoji in a label is no reason for alarm.
        axes.figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[union-attr]
    return re.sub(r' xmlns(:xlink)?="[^"]*"', "", file.getvalue()[file.getvalue().index("<svg") :], count=2)
