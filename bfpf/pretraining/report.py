"""What a pre-training run records of itself."""

from pathlib import Path

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..inference.masked_lm import measure
from ..storage import cards
from ..storage.checkpoints import link_source_bert, save
from ..storage.download import locate
from ..storage.folders import METRICS, Json, Name, write_json
from ..training import plots
from ..training.trainer import TrainingRecord
from .task import Task


def observe(model: BfpfForPreTraining, tokenizer: BfpfTokenizer, task: Task, pairs: int) -> Json:
    return {
        "train": measure(model, tokenizer, task.train, pairs),
        "held_out": measure(model, tokenizer, task.held_out, pairs),
    }


def report(final: Json, record: TrainingRecord, earlier: Json) -> Json:
    """The content of `metrics.json`. `earlier` is that of the finished run which this one continued."""
    done = earlier.get("steps", 0)
    curve = [
        {"step": point["step"] + done, "train": point["train"], "held_out": point["held_out"]}
        for point in record["curve"]
    ]
    return {
        **final,
        "steps": record["steps"] + done,
        "seconds": record["seconds"] + earlier.get("seconds", 0),
        "curve": earlier.get("curve", []) + curve,
    }


def save_pretrained(
    model: BfpfForPreTraining,
    tokenizer: BfpfTokenizer,
    final: Json,
    record: TrainingRecord,
    earlier: Json,
    base: Name | None,
    folder: Path,
    out: Path,
) -> None:
    """Writes the model, its metrics, its curves and its card into `folder`, which will become `out`."""
    metrics = report(final, record, earlier)
    save(model, tokenizer, folder)
    if base:
        link_source_bert(base, folder, out)
    write_json(folder / METRICS, metrics)
    plots.curves(metrics["curve"], folder / "curves.png")
    cards.write(folder, model.config, "pretrained", metrics, locate(base) if base else None)
