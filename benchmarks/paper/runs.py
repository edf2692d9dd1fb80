"""The models of the BFPF paper's comparison, and one short run of each."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import baselines
from transformers import set_seed

from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masked_lm import measure
from bfpf.inference.masking import TRAINING, Batches
from bfpf.pretraining.recipe import RECIPE
from bfpf.pretraining.scratch import damp_next_sentence, from_scratch, scratch_rate
from bfpf.pretraining.train import restart_next_sentence_head
from bfpf.storage.checkpoints import load_base
from bfpf.training.options import Hyperparameters
from bfpf.training.trainer import TrainingPlan, train_steps

MODELS = ["bfpf", "bert", "bert-cnn", "bert-bilstm", "birnn", "word2vec-lda"]
TEXTS = {"long": (192, 8), "short": (48, 32)}  # tokens in a pair at most, and pairs in a step


@dataclass(frozen=True)
class Entry:
    model: str
    texts: str
    layers: int = 3
    prompt_length: int = 2
    budgets: int = 1
    checkpoint: str | None = None
    next_sentence_gradient: float = 0.05


CLAIMS = [
    *(Entry(f"bfpf-{layers}-layer", "long", layers=layers) for layers in (1, 6, 12)),
    *(Entry("bfpf-no-prompt", texts, prompt_length=0) for texts in TEXTS),
    *(Entry("bfpf-longer", texts, budgets=6) for texts in TEXTS),
]


def new_model(entry: Entry, text: Segments, width: int, passes: int) -> tuple:
    """The model, its tokenizer and its learning rate."""
    set_seed(0)
    if entry.checkpoint:
        model, tokenizer = load_base(entry.checkpoint, whole=True)
        model.config.prompt_length = 0
        return model, tokenizer, 5e-5
    is_baseline = entry.model in MODELS[1:]
    model, tokenizer = from_scratch(
        Counter("".join(map(text.text, range(len(text.size))))), 12 if is_baseline else entry.layers, width
    )
    model.config.prompt_length = entry.prompt_length
    restart_next_sentence_head(model)
    damp_next_sentence(model, entry.next_sentence_gradient)
    if is_baseline:
        seconds = text.split()[0].seconds
        segments = list(map(text.text, sorted({*seconds.tolist(), *(seconds - 1).tolist()})))
        model = baselines.build(entry.model, model, tokenizer(segments, add_special_tokens=False).input_ids, passes)
    # The two that are not transformers bear a higher rate.
    depth = {"birnn": 0.3, "word2vec-lda": 0.3}.get(entry.model, model.config.num_hidden_layers)
    return model, tokenizer, scratch_rate(width, depth)


def run(entry: Entry, corpus: Path, width: int, tokens: int, measured_tokens: int, folder: Path) -> dict:
    limit, batch_size = TEXTS[entry.texts]
    text = Segments([corpus], ReadOptions(), limit // 2, folder / "lore.arrow")
    train, held_out = text.split()
    pair_tokens = 2 * text.size.mean()
    steps = max(1, round(tokens * entry.budgets / pair_tokens / batch_size))

    start = time.perf_counter()  # Word2Vec and LDA are fitted as the model is made
    model, tokenizer, rate = new_model(entry, text, width, max(1, round(2 * steps * batch_size / len(train))))
    making, observing = time.perf_counter() - start, []

    def observe(budget: int = measured_tokens // 12) -> dict:
        start, pairs = time.perf_counter(), max(2, round(budget / pair_tokens))
        found = {
            "train": measure(model, tokenizer, train, pairs),
            "held_out": measure(model, tokenizer, held_out, pairs),
        }
        observing.append(time.perf_counter() - start)
        return found

    plan = TrainingPlan(
        f"{entry.model}, {entry.texts} texts", steps, batch_size, rate, rate_factors=RECIPE.rate_factors
    )
    batches = Batches(train, tokenizer, TRAINING, limit, seed=0)
    record = train_steps(model, tokenizer, batches, plan, Hyperparameters(save_steps=steps + 1), folder, observe)
    return {
        "model": entry.model,
        "texts": entry.texts,
        "steps": steps,
        "train_seconds": round(making + record["seconds"] - sum(observing[:-1]), 1),  # the last follows the clock
        **observe(measured_tokens),
        "predict_seconds": round(observing[-1], 2),
        "curve": record["curve"],
    }
