"""What a pre-training run records of itself."""

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..inference.masked_lm import measure
from ..storage.folders import Json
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
