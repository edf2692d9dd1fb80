"""Results as a person reads them in a terminal."""

from typing import Any

from rich.console import Console
from rich.table import Table


def show_scores(metrics: dict[str, Any]) -> None:
    """The scored parts of `metrics` side by side, on standard error."""
    parts = {name: part for name, part in metrics.items() if isinstance(part, dict)}
    if not parts:
        return
    table = Table("", *parts, box=None)
    for metric, value in next(iter(parts.values())).items():
        if isinstance(value, float):
            table.add_row(metric, *(f"{part[metric]:.3f}" for part in parts.values()))
    Console(stderr=True).print(table)
