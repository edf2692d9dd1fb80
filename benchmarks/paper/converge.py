"""`compare.py --converge`: BFPF on the lore, until it has the paper's training figures or its time is up."""

import ctypes
import json
import platform
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from objective import Emphasis, Objective
from report import draw_convergence
from runs import TEXTS, Entry, new_model
from soap import Soap

from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masked_lm import measure
from bfpf.inference.torch_backend import cpu_gains_from_bfloat16
from bfpf.pretraining.scratch import damp_next_sentence, scratch_rate
from bfpf.storage.checkpoints import load_base, save
from bfpf.training.options import Hyperparameters
from bfpf.training.trainer import TrainingPlan, train_steps

PAPER = {"long": (0.719, 0.992), "short": (0.825, 0.995)}  # masked-LM and next-sentence accuracy
SECOND_STAGE = "bfpf-second-stage"
MODELS = {"bfpf": {}, SECOND_STAGE: {}, "bfpf-no-prompt": {"prompt_length": 0}, "bert": {}}
FIRST_STAGE_SHARE = 0.1  # of the final weights. It wins back 2 points of masked-LM accuracy for 0.1 of the other.
LEVEL = 0.005  # A run has levelled off if its last fifth adds less than this to both accuracies.


@dataclass(frozen=True)
class Stage:
    emphasis: Emphasis
    rates: float  # times the short comparison's learning rate
    batches: int  # times `Size.batches`
    next_sentence_gradient: float  # the factor on what reaches the encoder


# These settings are for learning a small text by heart, so `bfpf pretrain` does not share them.
FIRST = Stage(
    Emphasis(masked=0.3, true_every=2, successor_weight=0.1, predecessor_weight=0),
    rates=2,
    batches=1,
    next_sentence_gradient=0.5,
)
# After so many masks, a model takes too many false pairs for true when it sees BERT's 15%, so it ends on that share.
# Only now can it bear heavy in-batch losses: from scratch, they keep it from learning the words.
SECOND = Stage(
    Emphasis(masked=0.15, true_every=4, successor_weight=0.7, predecessor_weight=0.7),
    rates=1.5,
    batches=2,
    next_sentence_gradient=3,
)


@dataclass(frozen=True)
class Size:
    width: int
    minutes: float  # the most for a model
    batches: int = 3  # A step has this many times the pairs of the short comparison's.
    pairs: int = 2000  # of each text, on which a model is measured
    second_minutes: float = 0  # the most for BFPF's second stage


def accuracies(scores: dict) -> tuple[float, float]:
    return scores["train"]["mlm_acc"], scores["train"]["nsp_acc"]


@dataclass(frozen=True)
class SoapPlan(TrainingPlan):
    def optimizer(self, model: torch.nn.Module, rate: float, bfloat16: bool) -> Soap:
        groups = []
        for name, parameter in model.named_parameters():
            if parameter.ndim == 2 and (".encoder.layer." in name or ".transform." in name):
                factor, sides = 1, (0, 1)
            elif "word_embeddings" in name:
                factor, sides = 6, (1,)  # The vocabulary is too large for a basis of its own.
            else:
                factor, sides = 30 if "seq_match" in name else 3, ()
            groups.append({"params": [parameter], "lr": factor * rate, "sides": sides})
        return Soap(groups)

    def end(self) -> None:
        """The next step is the last, and its rate is 0."""
        object.__setattr__(self, "steps", 1)


def average_in(model: torch.nn.Module, other: torch.nn.Module, share: float) -> None:
    theirs = other.state_dict()
    model.load_state_dict({name: own.lerp(theirs[name].to(own), share) for name, own in model.state_dict().items()})


def keep_freed_memory() -> None:
    """glibc returns a step's tensors to the system, and the next step spends a tenth of its time getting them back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def converge(model_name: str, texts: str, corpus: Path, size: Size, out: Path) -> dict:
    """The rate decays once, over the whole time. A run that restarts it at full height spends long recovering."""
    limit, batch_size = TEXTS[texts]
    with tempfile.TemporaryDirectory() as folder:
        text = Segments([corpus], ReadOptions(), limit // 2, Path(folder, "lore.arrow"))
        train, held_out = text.split()
        if model_name == SECOND_STAGE:
            model, tokenizer = load_base(out / texts, whole=True)
            stage, rate = SECOND, scratch_rate(model.config.hidden_size, model.config.num_hidden_layers)
            damp_next_sentence(model, stage.next_sentence_gradient)
        else:
            entry = Entry(model_name, texts, next_sentence_gradient=FIRST.next_sentence_gradient, **MODELS[model_name])
            stage, (model, tokenizer, rate) = FIRST, new_model(entry, text, size.width, 1)

        def observe(count: int = size.pairs * 12 // limit) -> dict:
            """The masks are not those of any training step."""
            parts = {"train": train, "held_out": held_out}
            scores = {name: measure(model, tokenizer, own, count) for name, own in parts.items()}
            print(json.dumps({"model": model_name, "texts": texts, **scores}), file=sys.stderr)
            return scores

        def reached(scores: dict) -> bool:
            return all(own >= theirs for own, theirs in zip(accuracies(scores), PAPER[texts], strict=True))

        objective = Objective(model, tokenizer, train, stage.emphasis)
        plan = SoapPlan(
            model_name,
            None,
            stage.batches * size.batches * batch_size,
            stage.rates * rate,
            size.minutes,
            loss=objective.loss,
            cpu_bfloat16=cpu_gains_from_bfloat16(768),  # With so large a batch, it pays at any width.
        )

        def observe_and_stop() -> dict:
            """The second stage is always close to the figures, and checking them would take half of its time."""
            if (scores := observe()) and stage is FIRST and reached(scores) and reached(observe(size.pairs)):
                plan.end()
            return scores

        unsaved = Hyperparameters(save_steps=10**9)  # The folder does not outlast the run.
        record = train_steps(model, tokenizer, objective.batch, plan, unsaved, Path(folder, "run"), observe_and_stop)
        if stage is SECOND:
            average_in(model, load_base(out / texts, whole=True)[0], FIRST_STAGE_SHARE)
        scores, curve = observe(size.pairs), record["curve"]
        gains = (now - before for now, before in zip(accuracies(curve[-1]), accuracies(curve[-3:][0]), strict=True))
        row = {
            "model": model_name,
            "texts": texts,
            "steps": record["steps"],
            "pairs": {"train": min(size.pairs, len(train)), "held_out": min(size.pairs, len(held_out))},
            "passes": round(record["steps"] * plan.batch_size / len(train)),
            "train_seconds": round(record["seconds"]),
            **scores,
            "reached": reached(scores),
            "levelled_off": all(gain < LEVEL for gain in gains),
            "curve": curve,
        }
    if model_name in ("bfpf", SECOND_STAGE):
        save(model, tokenizer, out / texts)
    return row


def minutes(model: str, size: Size, first: dict | None) -> float:
    """`first` is the row of BFPF's first stage on the same texts, if it has run. With 0, the model is passed over."""
    if model == SECOND_STAGE:
        return size.second_minutes if first and not first["reached"] else 0
    return first["train_seconds"] / 60 if model == "bert" and first else size.minutes


def main(corpus: Path, size: Size, out: Path, only: list[str] | None) -> list[dict]:
    """Finished rows are kept."""
    out.mkdir(parents=True, exist_ok=True)
    rows = {}
    for texts, model in ((texts, model) for texts in TEXTS for model in MODELS):
        kept, own = out / f"{model}-{texts}.json", minutes(model, size, rows.get(("bfpf", texts)))
        if own and not kept.exists() and (not only or kept.stem in only):
            kept.write_text(json.dumps(converge(model, texts, corpus, replace(size, minutes=own), out)))
        if kept.exists():
            rows[model, texts] = json.loads(kept.read_text())
    draw_convergence(list(rows.values()), PAPER, SECOND_STAGE, out / "curves.png")
    return list(rows.values())
