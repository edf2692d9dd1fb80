"""The table and the curves of compare.py."""

from pathlib import Path

from matplotlib.figure import Figure

from bfpf.training.plots import METRIC_TITLES

# MLM %, NSP % and loss, from Jiang and Zhang 2026, who do not say on which text they were measured.
PUBLISHED = {
    "bfpf": {"long": "71.9 / 99.2 / 1.10", "short": "82.5 / 99.5 / 0.64"},
    "bert": {"long": "65.0 / 95.5 / 4.65", "short": "69.0 / 92.3 / 3.35"},
    "bert-cnn": {"long": "66.2 / 96.0 / 2.94", "short": "70.2 / 93.0 / 1.98"},
    "bert-bilstm": {"long": "68.4 / 96.0 / 3.90", "short": "75.4 / 96.0 / 2.41"},
    "birnn": {"long": "48.2 / 88.9", "short": "48.4 / 87.2"},
    "word2vec-lda": {"long": "50.1 / 86.8", "short": "55.1 / 88.2"},
    "ChpoBERT": {"long": "72.6 / 98.8 / 3.13", "short": "76.6 / 96.8 / 2.39"},
}
PARTS = {"train": "training text", "held_out": "held-out documents"}


def table(rows: list[dict]) -> str:
    lines = [
        "Each text has MLM % / NSP % / MLM loss / NSP loss / loss. The paper has MLM % / NSP % / loss.\n",
        "| Texts | Model | Training text | Held-out documents | Training s | Prediction s | Paper |",
        "|---" * 7 + "|",
    ]
    for texts in ("long", "short"):
        for row in (row for row in rows if row["texts"] == texts):
            cells = [texts, row["model"], *(_figures(row[part]) for part in PARTS)]
            cells += [f"{row['train_seconds']:.0f}", f"{row['predict_seconds']:.1f}"]
            lines.append(f"| {' | '.join(cells)} | {PUBLISHED.get(row['model'], {}).get(texts, '')} |")
        lines.append(f"| {texts} | ChpoBERT | not run | not run | | | {PUBLISHED['ChpoBERT'][texts]} |")
    return "\n".join(lines) + "\n"


def _figures(found: dict[str, float]) -> str:
    return " / ".join(f"{100 * found[key]:.1f}" if "acc" in key else f"{found[key]:.2f}" for key in METRIC_TITLES)


def draw(rows: list[dict], file: Path) -> None:
    figure = Figure(figsize=(15, 10), layout="constrained")
    views = [(texts, part) for texts in ("long", "short") for part in PARTS]
    for (texts, part), panels in zip(views, figure.subplots(len(views), len(METRIC_TITLES)), strict=True):
        for axes, (metric, title) in zip(panels, METRIC_TITLES.items(), strict=True):
            for row in (row for row in rows if row["texts"] == texts):
                points = [(point["step"], point[part][metric]) for point in row["curve"]]
                axes.plot(*zip(*points, strict=True), label=row["model"])
            axes.set(title=title, xlabel="step")
            axes.grid(alpha=0.3)
        panels[0].set_ylabel(f"{texts}, {PARTS[part]}")
    next((axes for axes in figure.axes if axes.lines), figure.axes[0]).legend()
    figure.savefig(file, dpi=70)


def draw_convergence(rows: list[dict], paper: dict[str, tuple[float, float]], second_stage: str, file: Path) -> None:
    """Accuracies by the minute. The model named `second_stage` goes on from the end of the row before it."""
    figure = Figure(figsize=(11, 7), layout="constrained")
    for (texts, targets), panels in zip(paper.items(), figure.subplots(len(paper), 2), strict=True):
        for axes, metric, target in zip(panels, ("mlm_acc", "nsp_acc"), targets, strict=True):
            axes.axhline(100 * target, color="black", linestyle=":", label="the paper")
            minutes = [0.0]
            for row in (row for row in rows if row["texts"] == texts):
                start = minutes[-1] if row["model"] == second_stage else 0
                whole = row["train_seconds"] / 60 / row["curve"][-1]["done"]
                minutes = [start + whole * point["done"] for point in row["curve"]]
                train, held_out = ([100 * point[part][metric] for point in row["curve"]] for part in PARTS)
                [line] = axes.plot(minutes, train, label=row["model"])
                axes.plot(minutes, held_out, color=line.get_color(), linestyle="--")
            axes.set(title=f"{METRIC_TITLES[metric]}, {texts} texts", xlabel="minutes", ylabel="%")
            axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle("Solid lines: training text. Dashed lines: held-out documents.")
    figure.savefig(file, dpi=70)
