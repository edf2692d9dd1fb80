"""`bfpf pretrain`."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from .. import cards, plots
from ..backend import cpu_gains_from_bfloat16
from ..checkpoints import DEFAULT_LAYERS, link_parent, load_base, save
from ..folders import DEFAULT_BASE, METRICS, Name, check_out, read_metrics, write_json
from ..messages import InputError, log
from ..rows import Columns, Source
from ..runs import Hyperparameters, Run, fingerprint, require_positive, work_folder
from ..training import Plan, fit, last_checkpoint
from .corpus import PAIR_LENGTH, as_sources
from .metrics import measure, text_limit
from .pairs import TRAINING, Batches, Segments
from .scratch import damp_next_sentence, scratch_rate
from .scratch import from_scratch as new_model

_BATCH_SIZE = 8
BOOSTS = (("prompt_encoder", 3.0), ("seq_match", 100.0), ("cls.predictions", 3.0))
_DEFAULT_MINUTES, _DEFAULT_EPOCHS = 10, 20
_CURVE_PAIRS, _FINAL_PAIRS = 24, 400


def pretrain(
    corpus: Source,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    from_scratch: bool = False,
    layers: int | None = None,
    hidden_size: int = 192,
    prompt_length: int | None = None,
    eval: Source | None = None,
    minutes: float | None = None,
    resume: bool = False,
    max_length: int = PAIR_LENGTH,
    text_column: str | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Pre-trains on `corpus` and returns `out`. The arguments are those of `bfpf pretrain`.

    `corpus` is a path, a list of paths, or documents: strings, rows with `text`, or a `datasets.Dataset`.
    """
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    require_positive(layers=layers, hidden_size=hidden_size, minutes=minutes)
    if not 8 <= max_length <= 512 or not 0 <= (prompt_length or 0) <= 16:
        raise InputError("--max-length must be from 8 to 512, and --prompt-length from 0 to 16.")
    out = check_out(out)
    stopped = last_checkpoint(work_folder(out))
    if stopped and not resume:
        raise InputError(f"{work_folder(out)} holds a stopped run. Pass --resume to go on, or delete that folder.")
    earlier = read_metrics(out) if resume and not stopped else {}
    if resume and not stopped and "curve" not in earlier:
        log.warning(f"No checkpoint to resume for {out}, so the run starts from the beginning.")
        earlier = {}

    out.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".bfpf-corpus-{fingerprint(out.name)[:8]}-"
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=prefix) as scratch:
        columns, longest = Columns(text_column), max_length // 2
        text = Segments(as_sources(corpus), columns, longest, Path(scratch, "train.arrow"))
        if eval is None:
            train, held_out = text.split()
        else:
            train = text.pairs()
            held_out = Segments(as_sources(eval), columns, longest, Path(scratch, "eval.arrow")).pairs()

        inputs = fingerprint(text.fingerprint, len(train), str(base), from_scratch, layers, seed, batch_size)
        if stopped and (work_folder(out) / "inputs.sha256").read_text() != inputs:
            raise InputError(f"{work_folder(out)} was started with another corpus or other options. Repeat those.")

        # With no limit given, a small corpus stops before it is learned by heart.
        if not (max_steps or epochs or minutes):
            minutes = _DEFAULT_MINUTES
            max_steps = chosen.steps(len(train), _BATCH_SIZE, _DEFAULT_EPOCHS)
        elif epochs:
            max_steps = chosen.steps(len(train), _BATCH_SIZE, epochs)
        done = earlier.get("steps", 0)
        if max_steps and done >= max_steps:
            log.info(f"{out} has had its {done} steps already.")
            return out

        set_seed(seed)
        if from_scratch and not earlier:
            model, tokenizer = new_model(text.characters, layers or DEFAULT_LAYERS, hidden_size)
        else:
            model, tokenizer = load_base(out if earlier else base, layers)
        if prompt_length is not None:
            model.config.prompt_length = prompt_length
        restart_next_sentence_head(model)
        if from_scratch:
            damp_next_sentence(model)
        # BERT's embeddings are good already, and updating them would take a third of each step.
        model.get_input_embeddings().requires_grad_(from_scratch)
        log.info(f"{len(train):,} training pairs and {len(held_out):,} held-out pairs.")

        batches = Batches(train, tokenizer, TRAINING, min(max_length, text_limit(model.config)), seed)

        def make_batch(draws: Sequence[int]) -> Any:
            return batches([draw + done * (batch_size or _BATCH_SIZE) for draw in draws])

        def observe(most: int = _CURVE_PAIRS) -> dict[str, Any]:
            return {
                "train": measure(model, tokenizer, train, most),
                "held_out": measure(model, tokenizer, held_out, most),
            }

        run = Run(out, inputs)
        rate = scratch_rate(model.config.hidden_size, model.config.num_hidden_layers) if from_scratch else 3e-4
        steps, faster = max_steps and max_steps - done, cpu_gains_from_bfloat16(model.config.hidden_size)
        plan = Plan("Pre-training", steps, _BATCH_SIZE, rate, minutes, BOOSTS, cpu_bfloat16=faster)
        record = fit(model, tokenizer, make_batch, plan, chosen, run.folder, observe)

        def write(folder: Path) -> None:
            curve = earlier.get("curve", []) + [
                {"step": point["step"] + done, "train": point["train"], "held_out": point["held_out"]}
                for point in record["curve"]
            ]
            metrics = {
                **observe(_FINAL_PAIRS),
                "steps": record["steps"] + done,
                "seconds": record["seconds"] + earlier.get("seconds", 0),
                "curve": curve,
            }
            save(model, tokenizer, folder)
            if not from_scratch:
                link_parent(out if earlier else base, folder, run.out)
            write_json(folder / METRICS, metrics)
            plots.curves(curve, folder / "curves.png")
            cards.write(folder, model.config, "pretrained", metrics)

        run.finish(write)
    for left_by_a_killed_run in out.parent.glob(prefix + "*"):
        shutil.rmtree(left_by_a_killed_run, ignore_errors=True)
    return out


@torch.no_grad()
def restart_next_sentence_head(model: Any) -> None:
    """BERT's head was made for its last layer and misleads a cut, so a new model starts from likeness alone."""
    match = model.cls.seq_match
    if not match.gain.any():
        model.cls.seq_relationship.weight.zero_()
        model.cls.seq_relationship.bias.zero_()
        match.gain.fill_(6.0)
        match.bias.fill_(-0.6)
