"""`paper.py --converge`: BFPF on the lore, until it has the paper's figures on its training text or levels off."""

import json
import tempfile
from pathlib import Path

from paper_report import draw
from paper_runs import TEXTS, Entry, new_model

from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masked_lm import measure
from bfpf.inference.masking import TRAINING, Batches
from bfpf.pretraining.recipe import RECIPE
from bfpf.storage.checkpoints import save
from bfpf.training.options import Hyperparameters
from bfpf.training.trainer import Plan, fit

PAPER = {"long": (0.719, 0.992), "short": (0.825, 0.995)}  # masked-LM and next-sentence accuracy
MODELS = {"bfpf": {}, "bfpf-no-prompt": {"prompt_length": 0}, "bert": {}}
ROUNDS, BATCHES, LEVEL = 2, 4, 0.005  # A step has `BATCHES` times the pairs of the short comparison's.


def converge(model_name: str, texts: str, corpus: Path, width: int, minutes: float, out: Path, pairs: int) -> dict:
    """Each round warms up and decays its rate, so that the model can be judged, and the run ended, after any."""
    limit, batch_size = TEXTS[texts]
    with tempfile.TemporaryDirectory() as folder:
        text = Segments([corpus], ReadOptions(), limit // 2, Path(folder, "lore.arrow"))
        train, held_out = text.split()
        model, tokenizer, rate = new_model(Entry(model_name, texts, **MODELS[model_name]), text, width, 1)

        def observe(count: int = pairs // 8) -> dict:
            """The masks are not those of any training step."""
            parts = {"train": train, "held_out": held_out}
            return {name: measure(model, tokenizer, own, count) for name, own in parts.items()}

        row, before = {"model": model_name, "texts": texts, "steps": 0, "train_seconds": 0, "curve": []}, (0, 0)
        for number in range(ROUNDS):
            plan = Plan(model_name, None, BATCHES * batch_size, rate, minutes / ROUNDS, RECIPE.rate_factors)
            batches = Batches(train, tokenizer, TRAINING, limit, seed=number)
            record = fit(model, tokenizer, batches, plan, Hyperparameters(), Path(folder, str(number)), observe)
            row["curve"] += [{**point, "step": point["step"] + row["steps"]} for point in record["curve"]]
            row.update(observe(pairs), steps=row["steps"] + record["steps"])
            row["train_seconds"] += round(record["seconds"])
            now = (row["train"]["mlm_acc"], row["train"]["nsp_acc"])
            row["reached"] = all(own >= theirs for own, theirs in zip(now, PAPER[texts], strict=True))
            row["levelled_off"] = all(own - earlier < LEVEL for own, earlier in zip(now, before, strict=True))
            if row["reached"] or row["levelled_off"]:
                break
            before = now
        row["passes"] = round(row["steps"] * plan.batch_size / len(train))
    if model_name == "bfpf":
        save(model, tokenizer, out / texts)
    return row


def main(corpus: Path, width: int, minutes: float, out: Path, only: list[str] | None, pairs: int = 1000) -> list[dict]:
    """Finished rows are kept. 12-layer BERT gets the minutes that BFPF took, if BFPF has run."""
    out.mkdir(parents=True, exist_ok=True)
    rows = {}
    for texts, model in ((texts, model) for texts in TEXTS for model in MODELS):
        kept = out / f"{model}-{texts}.json"
        if not kept.exists() and (not only or kept.stem in only):
            own = rows["bfpf", texts]["train_seconds"] / 60 if model == "bert" and ("bfpf", texts) in rows else 0
            kept.write_text(json.dumps(converge(model, texts, corpus, width, own or minutes, out, pairs)))
        if kept.exists():
            rows[model, texts] = json.loads(kept.read_text())
    draw(list(rows.values()), out / "curves.png")
    return list(rows.values())
